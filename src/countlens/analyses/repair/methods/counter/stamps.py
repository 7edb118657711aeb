"""What a counter's files say of themselves."""

from pydantic import BaseModel, ConfigDict

from countlens.analyses.repair.specs import CounterTraining, DepthProbe
from countlens.analyses.repair.stamps import ModelRepairStamp
from countlens.models.counter.settings import CounterSettings, Scale
from countlens.models.record import ModelStamp

PLAIN = "plain count"
ALL_NEAR_MISSES = "all near misses"
"""Two values of `kind` in counter_gate.csv. The others are the kinds of near miss."""


class Trial(BaseModel):
    """A short training with one choice of blocks and scale."""

    model_config = ConfigDict(frozen=True)

    blocks: tuple[int, ...]
    scale: Scale
    f1: float  # Of the points on held-out images, from 0 to 1


class HeldOutCount(BaseModel):
    """A count in a training photo, by a head and a threshold that had not seen its group."""

    model_config = ConfigDict(frozen=True)

    label: str
    group: int  # A number, since the counter may be shared and the photos' names not
    truth: int
    count: int
    with_half: int  # The same, by a head that learned from half as many groups
    constant: int  # The label's median count in the groups that the head learned from


class FinderTraining(BaseModel):
    model_config = ConfigDict(frozen=True)

    images: int
    left_out: int  # Images beyond `max_tiles`
    trials: tuple[Trial, ...]
    held_out: tuple[HeldOutCount, ...] = ()


class CounterStamp(ModelRepairStamp):
    settings: CounterTraining
    counter: CounterSettings
    trainings: tuple[FinderTraining, ...]  # One for each finder


class DepthStamp(ModelStamp):
    settings: DepthProbe
    dtype: str
