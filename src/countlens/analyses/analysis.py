"""All that the Snakefile, the plan and the report know of an analysis."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from countlens.analyses.paths import figure_files, table_files
from countlens.analyses.plan import Plan
from countlens.core.specs import Spec
from countlens.core.steps import StepMaker, Version

if TYPE_CHECKING:
    import pandas as pd

Inputs = Mapping[str, list[Path]]


class Numbers(NamedTuple):
    """The rows and columns of a table that a topic's figures show. The report lists them under each figure.

    Where a figure shows all rows, the string "TABLE COLUMN COLUMN ..." says the same.
    """

    table: str
    columns: str  # With spaces between them: first those that name a row, then values, each followed by its interval
    pick: "Callable[[pd.DataFrame], pd.DataFrame] | None" = None  # Leaves out the rows that the figures don't show
    across: str = ""  # A column whose values stand side by side, as the curves of one panel do

    @classmethod
    def of(cls, entry: "str | Numbers") -> "Numbers":
        if isinstance(entry, Numbers):
            return entry
        table, _, columns = entry.partition(" ")
        return cls(table, columns)


class Blocks(NamedTuple):
    """An analysis's own HTML for the report."""

    opening: str = ""  # Stands before the short answers
    sections: Mapping[str, str] = {}  # By question. One that is not among the analysis's `sections` follows them.


@dataclass(frozen=True)
class Analysis(ABC):
    """Lives in the `plan.py` of its folder, and imports nothing heavy. Beside it lie:

    specs.py      its section of the config, and the specs of its jobs
    tables.py     make(inputs, published) -> its tables, by name
    figures.py    draw(name, tables, models) -> a figure
    findings.py   FINDINGS, which puts its tables into words
    page.py       optional: blocks(analysis, tables, models) -> Blocks, its own HTML for the report
    captions/     {topic}.rst, free of markup. A figure's name begins with its topic
    """

    plan: Plan

    name: ClassVar[str]  # Of its folder
    target: ClassVar[str]  # The rule that asks for all its results
    tables: ClassVar[Mapping[str, bool]]  # True for the counting paper's own, which are also written as LaTeX
    sections: ClassVar[Mapping[str, list[str]]]  # The report's questions, with the topics that answer each
    numbers: ClassVar[Mapping[str, str | Numbers]] = {}  # The table behind a topic's figures, or behind one
    titles: ClassVar[Mapping[str, str]] = {}  # Of a topic's figures, where its name won't do
    words: ClassVar[Mapping[str, str]] = {}  # What the report writes for the columns and codes of those tables
    terms: ClassVar[Mapping[str, str]] = {}  # For the glossary. The report links and lists those that its text uses.
    steps: ClassVar[Mapping[str, StepMaker]] = {}  # By the pattern of its path, how each of its own results is made
    versions: ClassVar[tuple[Version, ...]] = ()  # Of those results

    @abstractmethod
    def inputs(self) -> dict[str, list[str]]:
        """The results that its tables are made from. Empty where the study leaves the analysis out."""

    @abstractmethod
    def figures(self) -> list[str]:
        """The names of its figures in this study."""

    def results(self) -> list[str]:
        """The files of its tables and figures."""
        if not self.inputs():
            return []
        return self.table_files() + figure_files(self.figures())

    def options(self) -> Spec | None:
        """What its tables need to know of the config. If there is any, `make` gets it as its argument `options`."""
        return None

    def check(self) -> None:  # noqa: B027
        """Raise InputError if keys of the config don't go together."""

    def models(self) -> list[str]:
        """Those that it runs beyond the study's `models`."""
        return []

    def datasets(self) -> list[str]:
        """Those that it uses beyond the study's `datasets`."""
        return []

    def downloads(self) -> list[str]:
        """The files that it needs the network for."""
        return []

    def images(self, model: str) -> int:
        """Its work for a model, in units of the time that counting one image takes."""
        return 0

    def left_out(self) -> Iterable[tuple[str, str]]:
        """Each model whose kind rules the analysis out, with the reason."""
        return []

    def needs(self) -> Mapping[str, object]:
        """For some tables, whether the study has what they are about. A table that would be empty is not written."""
        return {}

    def table_files(self) -> list[str]:
        needs = self.needs()
        return table_files({name: latex for name, latex in self.tables.items() if needs.get(name, True)})

    def input_paths(self) -> Inputs:
        """`inputs` as paths. A result in parts comes as those that are there."""
        return {name: [path for file in files for path in _paths(file)] for name, files in self.inputs().items()}

    @classmethod
    def folder(cls) -> Path:
        return Path(__file__).with_name(cls.name)

    @classmethod
    def part(cls, module: str) -> Any:
        """One of the modules in its folder."""
        return import_module(f"countlens.analyses.{cls.name}.{module}")


def _paths(file: str) -> list[Path]:
    if "{part}" in file:
        return sorted(Path().glob(file.format(part="[0-9]*")))
    return [Path(file)]
