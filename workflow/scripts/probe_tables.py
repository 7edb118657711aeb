import json
from pathlib import Path

from countlens.analyses.probing.tables import published_probes
from countlens.core.jobs import logged
from countlens.scoring.writing import read_csv, write_tables

with logged(snakemake.log[0]):
    tables = {path.parent.name: read_csv(path) for path in map(Path, snakemake.input) if path.stem == "baseline"}
    table = published_probes(tables, json.loads(snakemake.params.published))
    write_tables({"published_probes": table}, snakemake.output)
