"""Asking a model that is no counter how many of some things a photo shows."""

from collections.abc import Sequence
from dataclasses import replace

from countlens.datasets.file import Picture, Sample
from countlens.inference.predictions import Prediction, predictor_for
from countlens.inference.questions import Questions
from countlens.inference.screening import refusal
from countlens.inference.specs import WayOfAsking
from countlens.models.local.generative import WhiteBox
from countlens.models.protocols import Model
from countlens.new_photos.specs import CAPTION_COUNTS
from countlens.new_photos.store import Reply
from countlens.scoring.parsing import opened_thought


def picture(name: str, image: bytes, labels: Sequence[str]) -> Picture:
    """An image's file, with a question for each label."""
    return Picture(image, [Sample(id=name, label=label) for label in labels])


class Asker:
    """It takes the route by which a study measures the model. `prepare` and `compute` are those of `in_batches`."""

    def __init__(self, model: Model, way: WayOfAsking) -> None:
        self._way = way
        self._predictor = predictor_for(model, Questions([way], CAPTION_COUNTS), keep="nothing")
        # Some chat templates end the prompt with "<think>", so that each reply begins in a thought.
        self._thought_tag = opened_thought(model.prompter.render("")) if isinstance(model, WhiteBox) else ""

    def refusal(self, picture: Picture) -> str | None:
        """Why the model can't be shown this picture, if it can't."""
        sample = replace(picture.samples[0], image=picture.image)
        return refusal(sample, lambda samples: self.prepare(list(map(Picture.of, samples))))

    def prepare(self, pictures: list[Picture]) -> object:
        return self._predictor.prepare(pictures)

    def compute(self, pictures: list[Picture], prepared: object) -> list[dict[str, Reply]]:
        """For each picture, the reply by label."""
        replies = []
        for one, predictions in zip(pictures, self._predictor.compute(pictures, prepared), strict=True):
            labels = [sample.label for sample in one.samples]
            replies.append(dict(zip(labels, map(self._reply, predictions), strict=True)))
        return replies

    def _reply(self, prediction: Prediction) -> Reply:
        answer = prediction.answers[self._way.name]
        highest_option = CAPTION_COUNTS[-1] if self._way.caption else None
        return Reply(raw=self._thought_tag + answer.raw, cut_off=answer.cut_off, highest_option=highest_option)
