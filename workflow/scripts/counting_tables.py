import json

from countlens.analyses.counting.tables import counting_tables
from countlens.core.jobs import logged
from countlens.scoring.answers import load_datasets, load_scored
from countlens.scoring.writing import write_tables

with logged(snakemake.log[0]):
    datasets = load_datasets(snakemake.input.datasets)
    scored = load_scored(snakemake.input.answers, datasets)
    samples = {name: frame for name, (frame, _) in datasets.items()}
    write_tables(counting_tables(scored, samples, json.loads(snakemake.params.published)), snakemake.output)
