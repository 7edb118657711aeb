"""Ways of asking, what a model's job is told to do, and the stamps of what it writes."""

from typing import Literal

from pydantic import ConfigDict, Field, model_validator

from countlens.core.prompts import fill
from countlens.core.specs import Device, Dtype, Names, Positive, PositiveNumber, Precision, Spec, Text, Tokens
from countlens.models.record import ModelStamp

CLOSED, OPEN, REWORDED = "closed", "open", "reworded"

SERVED_TOKENS = 1024
"""The default length of a served model's answer. A model that thinks says nothing within a few tokens."""

Factor = Literal["count", "shape", "color"]

Read = Literal["number", "points"]
"""What is taken as a reply's count: the number that it states, or how many points or boxes it lists."""

Keep = Literal["nothing", "encoder", "answer", "layers"]
"""Which states are stored: none, the vision encoder's, the final ones along the true answer, or those of all layers."""


class WayOfAsking(Spec):
    """One way to put a question about an image to a model. Its name appears in every `prompt` column."""

    name: str
    factor: Factor = "count"  # What it asks for

    prompt: tuple[str, ...] = ()
    """The parts of the prompt, which are joined by spaces. They may hold {question}, {label} and {options}."""

    question: str = ""  # Fills {question}, unless a photograph brings its own
    max_new_tokens: int = 0
    caption: str | None = None  # What a dual encoder gets for each {option}, in place of a prompt
    needs_options: bool = False  # Whether it is left out on photographs that bring no options to show
    system: str = ""  # The system prompt
    tiles: bool = False  # Whether each of the image's 2 x 2 tiles is asked about too
    own_question_prompt: str = ""  # If set, it takes the place of `prompt` for a photograph with its own question

    read: Read = "number"
    scale: float | None = None  # The coordinate of the image's right and lower edge, if the prompt names it

    @property
    def as_asked(self) -> "WayOfAsking":
        """Without how its replies are read. Two ways that are equal in this have the same stored replies."""
        return self.model_copy(update={"read": "number", "scale": None})

    @property
    def has_instruction(self) -> bool:
        """Whether the prompt's first part is `prompts.instruction`. A prompt from the config is all one part."""
        return len(self.prompt) > 1

    @property
    def template(self) -> str:
        """The whole prompt for a photograph without a question of its own. It still holds {label}."""
        return " ".join(filter(None, (fill(part, question=self.question) for part in self.prompt)))

    @property
    def lists_options(self) -> bool:
        """Whether the model chooses among given answers."""
        return self.caption is not None or any("{options}" in part for part in self.prompt)


class Showing(Precision):
    """Which of a dataset's images a model is shown."""

    split: Literal["test"] | None = None  # None for all


class Asking(Showing):
    """What a model is asked about each image of a dataset. States are kept for the first way that applies."""

    ways: tuple[WayOfAsking, ...]
    keep: Keep = "nothing"

    def way(self, name: str) -> WayOfAsking:
        return {way.name: way for way in self.ways}[name]


class Captions(Spec):
    """A dual encoder's caption for each option."""

    count: Text
    shape: Text
    color: Text


class PromptParts(Spec):
    """The parts of the built-in ways of asking."""

    instruction: Text
    count: Text
    shape: Text
    color: Text
    choices: Text
    reworded: Text | None
    captions: Captions


class AskingKeys(Spec):
    """An entry under `asking` looks like brief: {prompt: "{question} Answer with a number."}, or closed: false."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "boolean", "null"]})

    prompt: Text | None = None  # A shipped way of asking has its own
    system: Text | None = None
    max_new_tokens: Tokens | None = None
    read: Read | None = None
    scale: PositiveNumber | None = None
    tiles: bool | None = None
    datasets: Names | None = None
    enabled: bool = True

    @model_validator(mode="before")
    @classmethod
    def _read_switch(cls, entry: object) -> object:
        """`NAME: false` switches a way off, and `NAME: true` or a bare `NAME:` switches it on."""
        if entry is None or isinstance(entry, bool):
            return {"enabled": entry is not False}
        return entry


class InferenceSettings(Spec):
    """How models are run, unless their catalog entry says otherwise."""

    device: Device
    dtype: Dtype
    batch_size: Positive
    shard_size: Positive
    max_new_tokens: Tokens
    long_served_answers: bool
    check: bool


class RunStamp(ModelStamp):
    """Of what a model gave on a dataset."""

    dtype: str
    device: str
    batch_size: int
    content: str  # Of the dataset
    seed: int | None = None
    rendered_prompt: str = ""  # A prompt as the chat template renders it
    set_aside: dict[str, str] = Field(default_factory=dict)  # By id, why a photograph was not shown to the model
    split: str | None = None  # The only one that the model was shown
    as_written: bool = False  # Whether it has a user's own questions, asked with no instruction in front


class AnswersStamp(RunStamp):
    """Of a file of answers, or of the states that go with them."""

    settings: Asking
    prompt: str  # The name of the way of asking whose states are kept

    way_versions: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each way that was added later with other libraries than `versions`, those libraries."""
