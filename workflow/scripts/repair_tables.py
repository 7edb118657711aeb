import json

from countlens.analyses.repair.side_effects import side_effects_table
from countlens.analyses.repair.tables import load_paired, repair_tables
from countlens.core.jobs import logged
from countlens.scoring.answers import load_datasets, load_scored
from countlens.scoring.writing import write_tables

with logged(snakemake.log[0]):
    datasets = load_datasets(snakemake.input.datasets)
    paired = load_paired(snakemake.input.readouts, load_scored(snakemake.input.answers, datasets), datasets)
    tables = repair_tables(paired, snakemake.input.heads, json.loads(snakemake.params.published))
    tables["side_effects"] = side_effects_table(snakemake.input.side_effects, datasets["side-effects"][0])
    write_tables(tables, snakemake.output)
