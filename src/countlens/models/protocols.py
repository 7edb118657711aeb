"""What a model can do. An analysis asks for one of these, and the plan knows from the catalog who has it.

Analyses that look inside a model ask for the class `WhiteBox`, in local/generative.py.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from PIL.Image import Image
from torch import Tensor

from countlens.models.counts import Count
from countlens.models.local.runtime import Runtime
from countlens.models.record import ModelRecord
from countlens.models.replies import ServerReply

P = TypeVar("P")  # A batch of prompts, ready to be read
C = TypeVar("C")  # A batch of prompts that has been read

Head = Callable[[Tensor], Tensor]
"""Turns final states [..., width] into logits [..., vocabulary]."""


class Usage(NamedTuple):
    """What one reply cost. The fields are columns of the answers file, and None where a server didn't say."""

    prompt_tokens: int | None  # With the image's
    completion_tokens: int | None  # With the token that ends the reply


class Generation(NamedTuple):
    """The replies to a batch of prompts, with one entry for each row."""

    texts: list[str]
    cut_off: list[bool]  # Whether the token limit ended the reply, and not the model
    states: Sequence[Tensor] = ()  # [steps, width], what the head saw; only a white-box model gives them
    counts: Sequence[Count | None] = ()  # Where a counter gave the reply, its count with the points
    usage: Sequence[Usage] = ()


class Model(Protocol):
    record: ModelRecord
    runtime: Runtime


@runtime_checkable
class Answers(Model, Protocol[P, C]):
    """Gives text for an image and a question."""

    def prepare(self, images: Sequence[Image], questions: Sequence[Sequence[str]], system: str = "") -> P:
        """Build the prompts, in the background. `questions[q][i]` is question q about image i.

        All have the system prompt `system`, if that isn't empty. A model that can't take one raises InputError.
        """

    def read(self, prompts: P, pool: int = 0, groups: Sequence[int] = ()) -> Iterator[C]:
        """Yield a context for each question. `WhiteBox.read` explains `pool` and `groups`, which others ignore."""

    def generate(self, context: C, max_new_tokens: int) -> Generation:
        """Answer each prompt of the context."""


@runtime_checkable
class Served(Answers[P, C], Protocol[P, C]):
    """Answers on a server, whose device and precision are not known."""

    def details(self, context: C) -> list[ServerReply]:
        """What the server said with each answer that `generate` has given for the context."""


@runtime_checkable
class Scores(Answers[P, C], Protocol[P, C]):
    """Gives the log-probabilities of continuations."""

    def log_probs(self, context: C, replies: Sequence[str]) -> list[tuple[float, int]]:
        """For each row, the log-probability of its reply and the reply's length in tokens."""


@runtime_checkable
class Matches(Model, Protocol):
    """Scores how well captions match an image, as a dual encoder does."""

    def prepare(self, images: Sequence[Image]) -> dict[str, Tensor]:
        """Turn images into the vision tower's input, in the background."""

    def look(self, pixels: dict[str, Tensor]) -> dict[str, Tensor]:
        """The embeddings `Enc` [1, batch, width], and each layer's mean state `V_mean` [layers, batch, width]."""

    def similarities(self, embeddings: Tensor, captions: Sequence[Sequence[str]]) -> list[Tensor]:
        """For each image's embedding, its cosine similarity to each of that image's captions."""


@runtime_checkable
class HasCounter(Model, Protocol):
    """Has a counter beside its base model."""

    def counts(self, image: Image, labels: Sequence[str]) -> list[Count | None]:
        """The count of each label, or None for one that the counter doesn't know."""

    def base_model(self) -> Model:
        """Loads it, unless that has been done."""
