"""A served model that a study began to ask with short answers goes on so.

Release 0.2 gave it the length of a local model's answers. The length is part of each request, so today's default
would send all of them again, and the user would pay for them twice.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.core.steps import Step
from countlens.models.record import ModelRecord
from countlens.models.specs import Fetching
from countlens.study.jobs import Inputs
from countlens.study.outline import Outline
from countlens.study.steps import Steps
from countlens.study.store import Store


class ServedLength:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store

    def as_begun(self, step: Step, inputs: Inputs) -> Step:
        """The step as it is with `long_served_answers` off, if its model's record is from before that key."""
        if not self._has_earlier_record(inputs):
            return step
        return self._short_steps.making(step.outputs[0]) or step

    def _has_earlier_record(self, inputs: Inputs) -> bool:
        for record in inputs.get("record", []):
            spec = record.job.spec
            is_served = isinstance(spec, Fetching) and spec.source.model_kind.served
            if is_served and self._store.has(record.stored):
                return not ModelRecord.read(Path(self._store.locate(record.stored))).long_answers
        return False

    @cached_property
    def _short_steps(self) -> Steps:
        config = self._plan.config
        inference = config.inference.model_copy(update={"long_served_answers": False})
        return Steps(Outline(replace(self._plan, config=config.model_copy(update={"inference": inference}))))
