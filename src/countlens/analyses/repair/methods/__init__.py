"""The repairs. A way to retrain a head is a module here with a `fit`, and a line in METHODS."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, NotRequired, Protocol, TypedDict

if TYPE_CHECKING:
    from countlens.analyses.repair.examples import Fit, Lesson


class Settings(TypedDict):
    epochs: int
    batch_size: int
    learning_rates: list[float]
    anchor_weight: NotRequired[float]


class Method(Protocol):
    def fit(self, lesson: Lesson, settings: Settings, seed: int) -> Fit: ...


class Needs(NamedTuple):
    anchors: bool = False
    gpu: bool = False
    papers_rates: bool = False  # A catalog entry's `learning_rates`, in place of a search


METHODS = {"rows": Needs(anchors=True), "full": Needs(gpu=True, papers_rates=True)}

ADAPTER = "adapter"
REPAIRS = [*METHODS, ADAPTER]
