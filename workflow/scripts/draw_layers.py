import json
from pathlib import Path

from countlens.jobs import logged
from countlens.report.layer_figures import layers
from countlens.report.style import save
from countlens.scoring.writing import read_csv

with logged(snakemake.log[0]):
    summary = json.loads(Path(snakemake.input.summary).read_bytes())
    save(layers(read_csv(snakemake.input.table), summary), list(map(Path, snakemake.output)))
