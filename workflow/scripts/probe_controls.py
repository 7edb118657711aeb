import json
from pathlib import Path

from countlens.analyses.probing.layers import probe_controls
from countlens.core.jobs import logged

with logged(snakemake.log[0]):
    probe_controls(Path(snakemake.input[0]), json.loads(snakemake.params.settings), Path(snakemake.output[0]))
