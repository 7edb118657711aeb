"""All that the Snakefile, the plan and the report know of an analysis."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from countlens.analyses.plan import Plan
from countlens.core.recipes import Version

Inputs = Mapping[str, list[Path]]

Rows = Callable[[str], list[dict[str, str]]]
"""From a table's name to its rows as text."""


@dataclass(frozen=True)
class Analysis(ABC):
    """Lives in the `plan.py` of its folder, and imports nothing heavy. Beside it lie:

    schema.yaml   its part of the config
    tables.py     make(inputs, published) -> its tables, by name
    figures.py    draw(name, tables, models) -> a figure
    findings.py   describe(model, tables) -> sentences, and skipped(inputs) -> what its jobs left out
    page.py       optional: blocks(inputs, tables, models) -> HTML for the top and the bottom of the report
    captions/     {topic}.rst, free of markup. A figure's name begins with its topic
    """

    plan: Plan

    name: ClassVar[str]
    target: ClassVar[str]
    rules: ClassVar[tuple[str, str]]  # Of its tables and of its figures
    tables: ClassVar[Mapping[str, bool]]  # True for the counting paper's own, which are also written as LaTeX
    sections: ClassVar[Mapping[str, list[str]]]  # The report's questions, with the topics that answer each
    numbers: ClassVar[Mapping[str, str]] = {}  # For a topic, the table behind its figures and the columns to show
    terms: ClassVar[Mapping[str, str]] = {}  # For the report's glossary
    versions: ClassVar[tuple[Version, ...]] = ()
    gpu_rules: ClassVar[tuple[str, ...]] = ()  # These get what a profile gives `infer`
    served_rule: ClassVar[str] = ""  # The one that asks a served model

    @abstractmethod
    def inputs(self) -> dict[str, list[str]]:
        """The files that its tables are made from. None where the study leaves it out."""

    @abstractmethod
    def figures(self) -> list[str]: ...

    def input_paths(self) -> Inputs:
        return {name: list(map(Path, files)) for name, files in self.inputs().items()}

    def results(self) -> list[str]:
        return self.table_files() + figure_files(self.figures()) if self.inputs() else []

    def check(self) -> None:  # noqa: B027
        """The rules of its config that the schema can't state."""

    def models(self) -> list[str]:
        """Beyond the study's `models`."""
        return []

    def datasets(self) -> list[str]:
        """Beyond the study's `datasets`."""
        return []

    def downloads(self) -> list[str]:
        return []

    def images(self, model: str) -> int:
        """Its work for a model, in the time that counting one image takes."""
        return 0

    def requests(self, model: str, dataset: str) -> int:
        """How many its `served_rule` sends for each row of the dataset."""
        return 0

    def left_out(self) -> Iterable[tuple[str, str]]:
        """(model, reason) for what a model's kind rules out."""
        return []

    def early(self, written: Path) -> Iterable[str]:
        """For the terminal, about a file that a job has just written."""
        return []

    def headlines(self, rows: Rows) -> Iterable[str]:
        """For the terminal, at the end."""
        return []

    def verdict(self, model: str, rows: Rows) -> Iterable[str]:
        """Its answer in a sentence or two that need no glossary."""
        return []

    def warnings(self, rows: Rows) -> Iterable[str]:
        """What a reader must know before trusting a number. For the terminal and the top of the report."""
        return []

    def needs(self) -> Mapping[str, object]:
        """For some tables, whether the study has what they are about. A table that would be empty is not written."""
        return {}

    def table_files(self) -> list[str]:
        needs = self.needs()
        return table_files({name: latex for name, latex in self.tables.items() if needs.get(name, True)})

    @classmethod
    def folder(cls) -> Path:
        return Path(__file__).with_name(cls.name)

    @classmethod
    def part(cls, module: str) -> Any:
        return import_module(f"countlens.analyses.{cls.name}.{module}")


def table_files(tables: Mapping[str, bool]) -> list[str]:
    return [f"results/tables/{name}.{suffix}" for name in tables for suffix in ("csv", "tex")[: 1 + tables[name]]]


def figure_files(names: Iterable[str]) -> list[str]:
    return [f"results/figures/{name}.{suffix}" for name in names for suffix in ("png", "pdf")]


def dataset_files(names: Iterable[str]) -> list[str]:
    return [f"results/datasets/{name}.parquet" for name in sorted(names)]
