"""The one route from a result to its sentences. The terminal, the report and diagnosis.csv all show these findings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from countlens.analyses.analysis import Inputs
from countlens.analyses.plan import Plan
from countlens.inference.specs import CLOSED
from countlens.scoring.certainty import Interval
from countlens.scoring.words import WORDED_WAYS, TableRow, Tables

RowType = TypeVar("RowType", bound=TableRow)


@dataclass(frozen=True)
class Finding:
    """One result of one model, in words. The model is "it", since whoever shows the finding names the model."""

    headline: str
    """The result, in a sentence or two."""

    details: tuple[str, ...] = ()
    """What the headline rests on, and its caveats. Each is a line of its own."""

    in_verdict: bool = True
    """A model's verdict is the headlines that the report shows unfolded. Side results lie folded with the details."""

    datasets: tuple[str, ...] = ()
    """Those that its numbers rest on. Where one has lost images, that is added to the headline."""

    section: str = ""
    """The key of an analysis's `sections` under which the report shows it; by default the first of this analysis."""


@dataclass(frozen=True)
class Mark:
    """A row of a chart: a label, and a dot for the value on a bar for its 95% interval."""

    label: str
    value: float
    interval: Interval | None = None
    model: str = ""  # Gives the mark that model's colour. Without one it is grey, as suits a control.
    reference: float | None = None  # Drawn as a tick, for chance or for no change


@dataclass(frozen=True)
class Chart:
    """The small picture of a short answer. The report draws it, and writes each value beside its mark."""

    title: str  # What the values are, such as "Right answers"
    marks: Sequence[Mark]  # From top to bottom. A dozen at most, or one for each model.
    unit: str = "%"  # Follows each value
    digits: int = 0
    limits: tuple[float, float] | None = (0, 100)  # Of the axis. With None, it takes in zero and every mark.
    reference: str = ""  # What the marks' ticks stand for, such as "chance"


@dataclass(frozen=True)
class ShortAnswer:
    """The answer to one question that the study ran. The report opens with these, and the terminal ends with them.

    There is one for the whole study, however many models it has, so it names the models that it speaks of. With
    many models it names the best or groups them (see `listed`), and leaves the rest to its chart. It needs no
    glossary, and has only the few numbers that the answer rests on. Where the data can't tell, it says why, and what
    would. For example:

        ShortAnswer(
            question="Does the way of asking matter?",
            answer="Yes: smolvlm-500m is right in 58% of the scenes with options, and in 27% without.",
            addition="No other way of asking makes a clear difference.",
            chart=Chart("Right answers", [Mark("With options", 58, Interval(45, 70), "smolvlm-500m"), ...]),
            datasets=("baseline",),
        )
    """

    question: str
    answer: str  # One sentence
    addition: str = ""  # At most one more
    chart: Chart | None = None

    section: str = ""
    """The key of an analysis's `sections` under which the evidence lies; by default the first of this analysis.

    The answer links to that section, and the section opens with it. A section needs no figure for that.
    """

    datasets: tuple[str, ...] = ()
    """Those that its numbers rest on. Where one has lost images, that is shown beside the answer."""

    at_top: bool = True
    """False for the answer to a side question, which only opens its section."""

    @property
    def text(self) -> str:
        return f"{self.answer} {self.addition}".rstrip()


class Skipped(NamedTuple):
    """Something that a job left out."""

    model: str
    dataset: str
    reason: str


@dataclass(frozen=True)
class Findings(ABC):
    """Puts one analysis's tables into words. The `findings.py` of each analysis has a subclass as `FINDINGS`.

    `tables` has the tables of all analyses that are up to date. After a run of only some targets, any may be missing.
    """

    plan: Plan
    tables: Tables

    @abstractmethod
    def of(self, model: str) -> Iterable[Finding]:
        """What the analysis found out about one model, in full. The report shows it in the analysis's section."""

    def answers(self) -> Iterable[ShortAnswer]:
        """A short answer to each of its questions. It gives none to a question whose tables are missing."""
        return []

    def warnings(self) -> Iterable[str]:
        """What a reader must know before trusting a number. For the terminal and the top of the report."""
        return []

    def skipped(self, inputs: Inputs) -> Iterable[Skipped]:
        """What the jobs that made the analysis's `inputs` left out."""
        return []

    def early(self, written: Path) -> Iterable[str]:
        """Lines for the terminal about a file that a job has just written, long before there are tables."""
        return []

    def rows(self, table: str, row_type: type[RowType], model: str | None = None) -> list[RowType]:
        """The rows of a table, or only those of one model. A table that is missing has none."""
        if table not in self.tables:
            return []
        frame = self.tables[table]
        if model is not None:
            frame = frame[frame["model"] == model]
        return row_type.from_table(frame)


def asked(prompt: str) -> str:
    """A way of asking in few words, such as "with options" or "with no options"."""
    if prompt == CLOSED:
        return "with options"
    return WORDED_WAYS.get(prompt, f"in the way called {prompt}")


def listed(names: Sequence[str], most: int = 3) -> str:
    """For example, "a", "a and b" or "a, b and c". A longer list is cut short, as in "a, b and 8 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"
