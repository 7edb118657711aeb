from pathlib import Path

from countlens.analyses.quantifiers.humans import fit_humans
from countlens.core.jobs import logged
from countlens.core.parquet import read_parquet
from countlens.scoring.writing import write_tables

with logged(snakemake.log[0]):
    ratings, _ = read_parquet(Path(snakemake.input[0]))
    write_tables({"quantifier_humans": fit_humans(ratings)}, snakemake.output)
