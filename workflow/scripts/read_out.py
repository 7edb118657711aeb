from pathlib import Path

from countlens.analyses.repair.readout import read_out
from countlens.core.jobs import logged
from countlens.core.parquet import write_parquet

with logged(snakemake.log[0]):
    files = (list(map(Path, snakemake.input[name])) for name in ("heads", "train", "test", "generated"))
    write_parquet(Path(snakemake.output[0]), *read_out(Path(snakemake.input.original), *files))
