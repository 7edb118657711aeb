"""From a way of asking and a sample to the words that a model gets."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from countlens.core.prompts import fill
from countlens.datasets.file import Sample
from countlens.inference.specs import WayOfAsking

Option = int | str

_FEWEST_OPTIONS, _MOST_OPTIONS = 9, 100


def has_users_questions(samples: pd.DataFrame) -> bool:
    """CountBenchQA brings questions too, which are asked as in the counting paper. Only it has captions."""
    return "question" in samples and "captions" not in samples and bool(samples["question"].notna().any())


@dataclass(frozen=True)
class Questions:
    """The ways of asking that apply to one dataset."""

    ways: Sequence[WayOfAsking]
    counts: Sequence[int] = ()  # The options for a sample that brings none
    as_written: bool = False  # Whether a sample's own question goes without the built-in instruction

    @classmethod
    def of(cls, samples: pd.DataFrame, ways: Sequence[WayOfAsking]) -> "Questions":
        """Photographs get a closed question only if they all bring options that are meant to be shown."""
        has_options = "options" in samples and samples["options"].notna().all() and "captions" not in samples
        applicable = [way for way in ways if has_options or not way.needs_options]

        # The counts that occur would be too few options, and would give the answer away.
        true_counts = set(map(int, samples["count"].unique()))
        highest = min(max(*true_counts, _FEWEST_OPTIONS), _MOST_OPTIONS)
        return cls(applicable, sorted(true_counts.union(range(1, highest + 1))), has_users_questions(samples))

    def truth(self, sample: Sample, way: WayOfAsking) -> Option:
        return sample.count if way.factor == "count" else str(sample.factors[way.factor])

    def options(self, sample: Sample, way: WayOfAsking) -> list[Option]:
        if way.factor == "count":
            return list(sample.options or self.counts)
        return list(sample.factors[f"{way.factor}_options"])

    def text(self, sample: Sample, way: WayOfAsking) -> str:
        question = sample.question or fill(way.question, label=sample.label)
        options = ", ".join(map(str, self.options(sample, way)))
        prompt = way.prompt
        if sample.question and way.own_question_prompt:
            prompt = (way.own_question_prompt,)
        elif sample.question and self.as_written and way.has_instruction and way.factor == "count":
            prompt = prompt[1:]
        parts = [fill(part, question=question, label=sample.label, options=options) for part in prompt]
        return " ".join(filter(None, parts))

    def captions(self, sample: Sample, way: WayOfAsking) -> dict[Option, str]:
        """A dual encoder's caption for each option, in ascending order."""
        if sample.captions:
            return dict(zip(sample.options, sample.captions, strict=True))
        options = sorted(self.options(sample, way))
        return {option: fill(way.caption or "", option=option, label=sample.label) for option in options}
