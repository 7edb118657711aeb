import json
from pathlib import Path

from countlens.core.jobs import logged
from countlens.report.diagnosis import diagnose
from countlens.scoring.notes import skipped_table
from countlens.scoring.writing import read_tables, write_tables

with logged(snakemake.log[0]):
    probes = [json.loads(Path(path).read_bytes()) for path in snakemake.input.probes]
    tables = {
        "diagnosis": diagnose(snakemake.params.models, probes, read_tables(snakemake.input.tables)),
        "skipped": skipped_table(snakemake.input.datasets, probes, snakemake.input.readouts, snakemake.params.left_out),
    }
    write_tables(tables, snakemake.output)
