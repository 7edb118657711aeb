import json
from pathlib import Path

from countlens.jobs import logged
from countlens.probing.layers import probe_controls

with logged(snakemake.log[0]):
    probe_controls(Path(snakemake.input[0]), json.loads(snakemake.params.settings), Path(snakemake.output[0]))
