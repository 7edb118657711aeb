from pathlib import Path

from countlens.jobs import logged
from countlens.parquet import write_parquet
from countlens.repair.readout import read_out

with logged(snakemake.log[0]):
    files = (list(map(Path, snakemake.input[name])) for name in ("heads", "train", "test", "generated"))
    write_parquet(Path(snakemake.output[0]), *read_out(Path(snakemake.input.original), *files))
