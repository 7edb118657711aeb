"""`countlens.load`: a model to ask, and to count with, from Python."""

import io
import os
from functools import cached_property
from pathlib import Path

from PIL.Image import Image

from countlens.cli.choosing import choose_model
from countlens.core.errors import InputError
from countlens.datasets.images import ImageError, decode_image, refuse_shallow, upright_rgb
from countlens.models.counter.counter import Counter, load_counter
from countlens.models.counter.gate import plain_count
from countlens.models.counter.vocabulary import Subject
from countlens.models.counts import Count
from countlens.models.load import build_model, connect
from countlens.models.local.runtime import Runtime, choose_runtime
from countlens.models.protocols import Answers, Model
from countlens.new_photos.asking import Asker, picture
from countlens.new_photos.labels import clean_label, known_subject
from countlens.new_photos.model import ChosenModel, vocabulary_of

ImageOrPath = Image | str | os.PathLike[str]

_ANSWER_TOKENS = 128


def load(
    model: str | os.PathLike[str],
    *,
    url: str | None = None,
    key_variable: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> "LoadedModel":
    """An export or another folder, a hub id, or a name in the catalog. The options are those of `countlens count`.

        counter = countlens.load("exports/cells")
        count = counter.count("smear.jpg", "red blood cells")
        print(count.value, count.low, count.high)

    The weights are loaded when they are first needed.
    """
    config_file = Path(config).expanduser() if config else None
    return LoadedModel(choose_model(os.fspath(model), url, key_variable, config_file))


class LoadedModel:
    """An image is a path or a PIL image. Either is turned upright by its EXIF orientation."""

    def __init__(self, chosen: ChosenModel) -> None:
        self._chosen = chosen
        self._record = chosen.fetch()
        self._settings = chosen.counting(self._record)
        self._vocabulary = vocabulary_of(self._record)

    def __repr__(self) -> str:
        return f"<countlens model {self._chosen.entry.checkpoint}>"

    def count(self, image: ImageOrPath, label: str) -> Count:
        """How many of `label`, which is a plural such as "apples". Only a counter gives a range and points."""
        label = clean_label(label)
        if self._vocabulary:
            return self._counted(_upright(image), known_subject(label, self._vocabulary))

        assert self._settings.way is not None
        file = io.BytesIO()
        _upright(image).save(file, "BMP")
        asked = picture("image", file.getvalue(), [label])
        asker = Asker(self._model, self._settings.way)
        if problem := asker.refusal(asked):
            raise InputError(f"the image can't be counted: {problem}.")
        (replies,) = asker.compute([asked], asker.prepare([asked]))
        return replies[label].read(label)

    def ask(self, image: ImageOrPath, question: str, max_new_tokens: int | None = None) -> str:
        """The reply to any question, as it is written. It ends after `max_new_tokens`, by default 128 or more."""
        upright = _upright(image)
        if self._vocabulary and (request := plain_count(question, self._vocabulary)):
            count = self._counted(upright, request.subject)
            assert count.value is not None
            return request.reply(count.value)

        model = self._model
        if not isinstance(model, Answers):
            raise InputError(f"{self._chosen.name} can't be asked: {model.record.model_kind.limitation}. Use `count`.")
        limit = max_new_tokens or max(self._chosen.plan.max_new_tokens(self._chosen.name), _ANSWER_TOKENS)
        context = next(model.read(model.prepare([upright], [[question]])))
        return model.generate(context, limit).texts[0].strip()

    def _counted(self, image: Image, subject: Subject) -> Count:
        try:
            return self._counter.count(image, [subject])[0]
        except FloatingPointError:
            raise InputError(
                "the model's states are NaN or infinite for this image. "
                "Try `config` with a file that holds `inference: {dtype: float32}`."
            ) from None

    @cached_property
    def _runtime(self) -> Runtime:
        return choose_runtime(self._chosen.plan.device(self._chosen.name), self._settings.dtype)

    @cached_property
    def _counter(self) -> Counter:
        return load_counter(self._record, self._runtime)

    @cached_property
    def _model(self) -> Model:
        """Of a counter, its base model."""
        if connection := self._chosen.entry.connection:
            return connect(self._record, connection, None)
        record = self._record.without_counter() if self._vocabulary else self._record
        return build_model(record, self._runtime)


def _upright(image: ImageOrPath) -> Image:
    if isinstance(image, Image):
        return upright_rgb(image)
    try:
        data = Path(image).expanduser().read_bytes()
        decoded = decode_image(data)
        refuse_shallow(data)
    except ImageError as error:
        raise InputError(f"{image}: {error}.") from None
    return decoded
