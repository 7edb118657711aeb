"""The settings of the repairs."""

from typing import Annotated, Literal

from pydantic import Field

from countlens.core.specs import (
    Bounded,
    Count,
    Distinct,
    Names,
    Numeric,
    Positive,
    Precision,
    Rate,
    Seed,
    Spec,
    Weight,
)
from countlens.inference.specs import Keep

_Depth = Annotated[float, Field(ge=0, le=1, description="Give shares of the depth, such as [0.5, 1]."), Numeric]
Stretch = Annotated[
    tuple[_Depth, ...],
    Field(description="Give a stretch of the depth, such as [0.5, 1] for the upper half, or [] for none."),
]
PlaceName = Literal["vision", "connector", "early", "middle", "late"]


class HeadTraining(Spec):
    """How one head is trained. Of several learning rates, validation picks one."""

    epochs: int
    batch_size: int
    learning_rates: tuple[float, ...]
    anchor_weight: float = 0


class Anchoring(Precision):
    """How many prompts that aren't about counting hold a head still."""

    anchor_images: int
    anchor_texts: int


class AdapterSettings(Spec):
    """Where an adapter sits, and how it is trained."""

    vision: Stretch
    connector: bool
    decoder: Stretch
    rank: Annotated[int, Field(ge=1, le=1024), Numeric]
    epochs: Annotated[int, Field(ge=1, le=1000), Numeric]
    batch_size: Positive
    learning_rate: Rate
    patience: Positive
    anchor_weight: Weight
    anchor_images: Annotated[int, Field(ge=1, le=10_000), Numeric]
    anchor_texts: Annotated[int, Field(ge=1, le=10_000), Numeric]


class AdapterTraining(AdapterSettings, Precision):
    """The training of one model's adapter."""


class Sweep(AdapterTraining):
    """The training of small adapters of equal size in several places."""

    places: tuple[PlaceName, ...]
    scenes: int
    parameters: int


class SweepKeys(Spec):
    """`repair.adapter.sweep` in the config."""

    places: Annotated[tuple[PlaceName, ...], Distinct]
    scenes: Bounded
    parameters: Positive
    choose: bool


class AdapterSection(AdapterSettings):
    """`repair.adapter` in the config."""

    scenes: Bounded
    validation_scenes: Bounded
    max_count: Annotated[int, Field(ge=1, le=100), Numeric]
    photos: Names
    sweep: SweepKeys


class CounterTraining(Precision):
    """The training of one model's counter."""

    steps: Bounded
    max_tiles: Bounded


class DepthProbe(Precision):
    """A short training of a counter on each block of an encoder."""

    scenes: int
    steps: int
    keep: Keep = "nothing"  # "encoder" gives the encoder random weights


class CounterSection(Spec):
    """`repair.counter` in the config."""

    scenes: Annotated[int, Field(ge=2, le=100_000), Numeric]
    validation_scenes: Bounded
    max_count: Annotated[int, Field(ge=1, le=200), Numeric]
    datasets: Names | None = Field(description="List `crowded` and sets of photos, or write null for the default.")
    steps: Bounded
    max_tiles: Bounded
    probe_scenes: Annotated[int, Field(ge=0, le=1000, description="0 switches the probe off."), Numeric]
    other_answers: bool


class RepairSection(Spec):
    """`repair` in the config."""

    methods: Annotated[tuple[str, ...], Field(description="[] switches repair off."), Distinct]
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1), Distinct]
    epochs: Bounded
    batch_size: Positive
    learning_rates: Annotated[tuple[Rate, ...], Field(min_length=1), Distinct]
    anchor_weight: Weight
    anchor_images: Count
    anchor_texts: Bounded
    adapter: AdapterSection
    counter: CounterSection
