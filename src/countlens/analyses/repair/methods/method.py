"""The two sorts of repair method. Each describes a method without importing it, so planning needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from countlens.datasets.roles import BASELINE
from countlens.models.kinds import ModelKind


@dataclass(frozen=True)
class RepairMethod:
    name: str  # In `repair.methods`, and of its module or folder beside this file
    title: str  # Begins a sentence, such as "An adapter"

    def module(self, part: str = "") -> ModuleType:
        """The method's module, or one in its folder."""
        return import_module(".".join(filter(None, [__package__, self.name, part])))

    def has_module(self, part: str) -> bool:
        return Path(__file__).with_name(self.name).joinpath(f"{part}.py").is_file()


@dataclass(frozen=True)
class HeadRepair(RepairMethod):
    """Retrains the output head on stored states. Its module has the function `fit`."""

    anchors: bool = False  # Whether it holds the head still on other prompts
    gpu: bool = False
    papers_rates: bool = False  # Whether a catalog entry's `learning_rates` take the place of a search


class OwnResults(NamedTuple):
    """What a study has of one `ModelRepair`, beyond what all repairs share."""

    tables: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    inputs: Mapping[str, list[str]] = {}  # The further results that those tables are made from
    other_tasks: bool = True  # Whether the repaired models and their bases answer the held-out tasks


@dataclass(frozen=True)
class ModelRepair(RepairMethod):
    """Trains something that joins the model. The result is the model MODEL+NAME-SEED, which is studied like any other.

    Its folder holds:

    plan.py     STEPS, which make its weights and the repaired model's record; check(plan); training_sets(plan), the
                datasets that it learns from; and own_results(plan) -> OwnResults
    attach.py   attach(model, folder) -> the repaired model. A PEFT adapter and a counter need none, since `models`
                loads those
    export.py   export(weights, base record, folder) -> card.Description, which writes it for use elsewhere
    tables.py   make(weights, inputs) -> its own `tables` by name, if it has any
    figures.py  draw(name, tables, models), if it has figures of its own
    findings.py FINDINGS, if it has more to say than its gains and side effects

    Its training job stamps the weights with a `ModelRepairStamp`, and then calls `write_repaired_record`.
    """

    train: str  # The scenes that it learns from, which its STEPS make
    weights: str  # The path of its weights, with the placeholders {model} and {seed}
    tables: tuple[str, ...] = ()  # The names of its own tables
    peft: bool = False  # Whether its export.py also has export_unmerged, which writes a PEFT folder
    is_counter: bool = False  # Whether it stands beside the model, and needs only its vision encoder

    def applies_to(self, kind: ModelKind) -> bool:
        return kind.has_states if self.is_counter else kind.white_box

    def main_test(self, train: str) -> str:
        """The test set that it is judged by. `train` names the datasets that it learned from, joined by plus signs."""
        first = train.partition("+")[0]
        return BASELINE if first == self.train else first

    def model_name(self, base: str, seed: int) -> str:
        return f"{base}+{self.name}-{seed}"
