"""Which tables and figures contrast the conditions of the user's own experiment."""

from collections.abc import Iterator
from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.contrasts.photos import check_photo_contrast, photo_contrasts
from countlens.analyses.contrasts.scenes import own_sets, scene_contrasts
from countlens.analyses.contrasts.specs import Contrasting
from countlens.analyses.paths import PHOTO_DETAILS, answers_file, dataset_files

QUESTION = "Do your own conditions matter?"


class Contrasts(Analysis):
    name, target = "contrasts", "evaluate"
    tables: ClassVar = {"contrasts": False}
    sections: ClassVar = {QUESTION: ["contrasts"]}
    numbers: ClassVar = {
        "contrasts": "contrasts model dataset prompt condition reference differs paired groups accuracy "
        "reference_accuracy difference ci_low ci_high p_holm error_difference error_low error_high error_p_holm"
    }
    titles: ClassVar = {"contrasts": "Each condition against its reference"}
    words: ClassVar = {"p_holm": "corrected p", "error_p_holm": "corrected p of the error", "differs": "what differs"}
    terms: ClassVar = {
        "Contrast": "A set of scenes of your own against its reference, or one value of a column of your photos "
        "against another. It is paired if both have the same layouts, or the same groups of photos.",
    }

    def options(self) -> Contrasting:
        """Only the contrasts of which some model sees both sides."""
        scenes = [one for one in scene_contrasts(self.plan) if self._models_shown(one.dataset, one.reference)]
        photos = [one for one in photo_contrasts(self.plan) if self._models_shown(one.dataset)]
        return Contrasting(scenes=tuple(scenes), photos=tuple(photos))

    def inputs(self) -> dict[str, list[str]]:
        contrasts = self.options()
        photos = {contrast.dataset for contrast in contrasts.photos}
        datasets = set(photos)
        for contrast in contrasts.scenes:
            datasets |= {contrast.dataset, contrast.reference}
        if not datasets:
            return {}
        return {
            "answers": [answers_file(model, name) for model, name in sorted(self.plan.evaluated) if name in datasets],
            "datasets": dataset_files(datasets),
            "details": [PHOTO_DETAILS.format(dataset=name) for name in sorted(photos)],
        }

    def figures(self) -> list[str]:
        return ["contrasts"] if self.inputs() else []

    def check(self) -> None:
        for contrast in photo_contrasts(self.plan):
            check_photo_contrast(contrast, self.plan.config.photos[contrast.dataset])

    def left_out(self) -> Iterator[tuple[str, str]]:
        for name, reference in own_sets(self.plan).items():
            both = self._models_shown(name, reference)
            for model in self._models_shown(name):
                if model not in both:
                    yield model, f"{name} is contrasted with nothing, since the model is not asked about {reference}"

    def _models_shown(self, *datasets: str) -> list[str]:
        evaluated = self.plan.evaluated
        return [model for model in self.plan.models if all((model, name) in evaluated for name in datasets)]


ANALYSIS = Contrasts
