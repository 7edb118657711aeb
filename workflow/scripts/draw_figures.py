from importlib import import_module

from countlens.core.jobs import logged
from countlens.plots.style import save_all
from countlens.scoring.writing import read_tables

with logged(snakemake.log[0]):
    draw = import_module(f"countlens.report.{snakemake.params.stage}_figures").draw
    tables = read_tables(snakemake.input)
    save_all(lambda name: draw(name, tables, snakemake.params.models), snakemake.output)
