"""The base class of all settings, and the types of values that they share.

A spec is frozen and typed. The config is parsed into specs once, a job gets the spec of its own work, and the key of a
stored result is a hash of that spec.
"""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

T = TypeVar("T")


class Spec(BaseModel):
    """Settings that can't change once they are made.

    Give a field a default only if that value behaves as the code did before the field existed. Such a field is left
    out of the key, so adding it redoes nobody's work. Every other default belongs in config/config.yaml.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    not_in_key: ClassVar[frozenset[str]] = frozenset()
    """Fields that decide how a result is made, but not what it is."""

    user_files: ClassVar[frozenset[str]] = frozenset()
    """Fields that may name a file or folder of the user's. Its content goes into the key, and its place doesn't."""

    def identity(self, fingerprint: Callable[[str], str] = str) -> dict[str, JsonValue]:
        """The values that the key is a hash of. `fingerprint` gives the content of a user's file."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.not_in_key))
        for name in self.user_files & values.keys():
            if values[name] is not None:
                values[name] = fingerprint(values[name])
        return values


def _read_number(value: object) -> object:
    """YAML reads 1e3 as text and `yes` as true. The first is meant as a number, and the second is not."""
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is no number")
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            return value
    return value


def _refuse_repeats(values: tuple[T, ...]) -> tuple[T, ...]:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise ValueError(f"{value!r} is listed twice")
    return values


Numeric = BeforeValidator(_read_number)
Distinct = AfterValidator(_refuse_repeats)

Count = Annotated[int, Field(ge=0), Numeric]
Positive = Annotated[int, Field(ge=1), Numeric]
Bounded = Annotated[int, Field(ge=1, le=100_000), Numeric]
Weight = Annotated[float, Field(ge=0), Numeric]
PositiveNumber = Annotated[float, Field(gt=0), Numeric]
Seed = Annotated[int, Field(ge=0, le=2**32 - 1, description="The seed of the random draws."), Numeric]
Rate = Annotated[float, Field(gt=0, description="A learning rate."), Numeric]
Loss = Annotated[float, Field(ge=0, le=1, description="The share of images that may be lost."), Numeric]
Tokens = Annotated[int, Field(ge=1, le=100_000, description="The most tokens of an answer."), Numeric]

NAME_RULE = "A name has letters, digits, dots, hyphens and underscores, and becomes part of file names."
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", description=NAME_RULE)]
Names = Annotated[tuple[str, ...], Field(description="Write a list of names, such as [one, two]."), Distinct]
Text = Annotated[str, Field(description="Put text that starts with { or holds a colon in quotes.")]
DisplayName = Annotated[str, Field(min_length=1, max_length=100, description="Its name in the table of results.")]
Location = Annotated[str, Field(description="A path or a URL.")]

Dtype = Annotated[Literal["auto", "float32", "bfloat16", "float16"], Field(description="The precision of the model.")]
Device = Annotated[
    str,
    Field(
        pattern=r"^(auto|cpu|mps|cuda(:[0-9]+)?|spread)$",
        description="Use auto, cpu, mps, cuda, cuda:N, or spread for all visible GPUs.",
    ),
]


class Precision(Spec):
    """The part of its spec that every job with a model has."""

    dtype: Dtype
