import json
from pathlib import Path

from countlens.analyses.probing.layers import probe_layers
from countlens.core.jobs import logged

with logged(snakemake.log[0]):
    part = (int(snakemake.wildcards.part), snakemake.params.parts)
    states, dataset = Path(snakemake.input.states), Path(snakemake.input.dataset)
    probe_layers(states, dataset, json.loads(snakemake.params.settings), part, Path(snakemake.output[0]))
