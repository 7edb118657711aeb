"""The two jobs that every analysis has."""

from importlib import import_module
from pathlib import Path

from countlens.analyses.analysis import Inputs
from countlens.analyses.specs import Drawing, Tabulating
from countlens.scoring.writing import read_tables, write_tables


def make_tables(inputs: Inputs, settings: Tabulating, outputs: list[Path]) -> None:
    make = import_module(f"countlens.analyses.{settings.analysis}.tables").make
    further = {} if settings.options is None else {"options": settings.options}
    write_tables(make(inputs, settings.published, **further), outputs)


def draw_figures(tables: list[Path], settings: Drawing, outputs: list[Path]) -> None:
    from countlens.plots.style import save_all

    draw = import_module(f"countlens.analyses.{settings.analysis}.figures").draw
    by_name = read_tables(tables)
    save_all(lambda name: draw(name, by_name, list(settings.models)), outputs)
