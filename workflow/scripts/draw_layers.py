import json
from pathlib import Path

from countlens.analyses.probing.figures import layers
from countlens.core.jobs import logged
from countlens.plots.style import save
from countlens.scoring.writing import read_csv

with logged(snakemake.log[0]):
    summary = json.loads(Path(snakemake.input.summary).read_bytes())
    save(layers(read_csv(snakemake.input.table), summary), list(map(Path, snakemake.output)))
