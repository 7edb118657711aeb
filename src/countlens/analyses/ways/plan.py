"""Which tables and figures compare the ways of asking."""

from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.paths import PHOTO_DETAILS, answers_file, dataset_files
from countlens.inference.specs import WayOfAsking
from countlens.inference.tiles import N_TILES
from countlens.inference.ways import BUILT_IN

QUESTION = "Does the way of asking matter?"


class Ways(Analysis):
    name, target = "ways", "evaluate"
    tables = dict.fromkeys(["ways", "way_comparisons", "way_points"], False)
    sections: ClassVar = {QUESTION: ["ways", "way_comparisons"]}
    numbers: ClassVar = {
        "ways": "ways model dataset prompt accuracy ci_low ci_high unread images completion_tokens n",
        "way_comparisons": "way_comparisons model dataset prompt other difference ci_low ci_high p_holm n",
    }
    titles: ClassVar = {"ways": "Each way of asking, and its cost", "way_comparisons": "Ways of asking compared"}
    words: ClassVar = {"completion_tokens": "tokens written", "p_holm": "p, corrected"}
    terms: ClassVar = {
        "Token": "A word or a piece of one, as a model reads and writes text. Time and price grow with their number.",
    }

    def inputs(self) -> dict[str, list[str]]:
        asked = sorted(self._added_ways())
        if not asked:
            return {}
        datasets = {dataset for _, dataset in asked}
        return {
            "answers": [answers_file(model, dataset) for model, dataset in asked],
            "datasets": dataset_files(datasets),
            "details": [PHOTO_DETAILS.format(dataset=name) for name in self.plan.described if name in datasets],
        }

    def needs(self) -> dict[str, object]:
        readings = {way.read for ways in self._added_ways().values() for way in ways}
        return {"way_points": "points" in readings}

    def figures(self) -> list[str]:
        return ["ways", "way_comparisons"]

    def images(self, model: str) -> int:
        """The tiles. What a long reply takes is not known beforehand."""
        tiled = []
        for (asked, dataset), ways in self._added_ways().items():
            if asked == model and any(way.tiles for way in ways):
                tiled.append(dataset)
        return N_TILES * sum(map(self.plan.size, tiled))

    def _added_ways(self) -> dict[tuple[str, str], list[WayOfAsking]]:
        """By model and dataset, the ways from `asking`. A pair that is asked in none is missing."""
        added = {}
        for model, dataset in self.plan.evaluated:
            if ways := [way for way in self.plan.further_ways(model, dataset) if way.name not in BUILT_IN]:
                added[model, dataset] = ways
        return added


ANALYSIS = Ways
