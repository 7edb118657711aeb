"""The three sources of a dataset: a set of scenes, a public benchmark, and a user's folder of photos."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, StrictInt, model_validator

from countlens.core.errors import InputError
from countlens.core.prompts import check_placeholders, placeholders
from countlens.core.specs import (
    Count,
    DisplayName,
    Distinct,
    Location,
    Loss,
    Numeric,
    Positive,
    PositiveNumber,
    Seed,
    Spec,
    Text,
)
from countlens.datasets.locations import is_url, local_place
from countlens.datasets.scenes.objects import BLACK, is_picture
from countlens.datasets.scenes.values import Background, Cutouts, Overlap
from countlens.datasets.tables import column_name


def _lower_case(value: object) -> object:
    """People type " Red" for red."""
    return " ".join(value.lower().split()) if isinstance(value, str) else value


_LowerCase = BeforeValidator(_lower_case)
_Word = Annotated[str, Field(pattern=r"^\S+$", description="Write one word for each."), _LowerCase]
_Object = Annotated[
    str, Field(pattern=r"^\S+ \S+$", description="Write a colour and a shape, such as red square."), _LowerCase
]
_Distractor = Annotated[
    str,
    Field(pattern=r"^\S+ \S+ \S+$", description="Write a size, a colour and a shape, such as small red star."),
    _LowerCase,
]
_Words = Annotated[
    tuple[_Word, ...],
    Field(min_length=1, description="Write a list in brackets. Every shape appears in every colour."),
    Distinct,
]
_Share = Annotated[float, Field(gt=0, le=1), Numeric]

SceneKind = Literal["chains", "training", "distractors", "clustered", "scattered", "recognition", "independent"]
"""How a set of scenes is laid out. `countlens.datasets.scenes` has a design for each."""


class SceneKeys(Spec):
    """An entry under `stimuli`. What it leaves out is as in the baseline."""

    kind: SceneKind = "chains"
    objects: Annotated[tuple[_Object, ...], Field(min_length=1), Distinct] | None = None
    shapes: _Words | None = None
    colors: _Words | None = None
    counts: Annotated[tuple[Count, ...], Field(min_length=1), Distinct] | None = Field(
        default=None, description="List each count, such as [1, 2, 3]."
    )
    chains: Positive | None = Field(default=None, description="The number of layouts for each count.")
    grid: Annotated[int, Field(ge=3, le=20), Numeric] | None = Field(
        default=None, description="The number of cells along a side."
    )
    image_size: Annotated[int, Field(ge=16, le=4096), Numeric] | None = Field(
        default=None, description="The side of the image in pixels."
    )
    object_size: _Share | tuple[_Share, _Share] | None = Field(
        default=None,
        description="Give the share of its cell that an object's tile takes (up to 1), or a range [low, high].",
    )
    seed: Seed | None = None
    types: Annotated[tuple[_Distractor, ...], Field(min_length=1), Distinct] | None = None
    numbers: Annotated[tuple[Positive, ...], Field(min_length=1), Distinct] | None = Field(
        default=None, description="List the numbers of distractors."
    )
    placements: Positive | None = None
    background: Background = None
    overlap: Overlap | None = None
    cutouts: Cutouts | None = None
    differs_from: str | None = Field(default=None, description="The set that takes the baseline's place for this one.")
    display_name: DisplayName | None = None


class SceneSet(Spec):
    """All that decides a set of drawn scenes."""

    name: str  # Seeds the draws of sizes and options, so that two sets don't share them
    kind: SceneKind
    objects: tuple[str, ...] = ()  # Empty where there are `cutouts`
    counts: tuple[int, ...]
    chains: int
    grid: int
    image_size: int
    object_size: float | tuple[float, float]
    seed: int

    # Of the kind `distractors`
    types: tuple[str, ...] = ()
    numbers: tuple[int, ...] = ()
    placements: int = 1
    options: tuple[int, ...] | None = None  # What a closed question lists in place of `counts`

    # Of the kind `training`: the seed of the layouts to keep away from
    baseline_seed: int | None = None

    # Of a set of the user's own
    background: str = BLACK
    overlap: float = 0
    cutouts: Mapping[str, str] = {}  # By label, a picture or a folder of pictures
    draws_of: str | None = None  # Takes the place of `name` as a seed, so that this set shares the draws of that one

    def identity(self, fingerprint: Callable[[str], str] = str) -> dict[str, JsonValue]:
        """The user's pictures count by their content."""
        values = super().identity(fingerprint)
        if is_picture(self.background):
            values["background"] = fingerprint(self.background)
        if self.cutouts:
            values["cutouts"] = {label: fingerprint(place) for label, place in self.cutouts.items()}
        return values

    @property
    def targets(self) -> tuple[str, ...]:
        """What is counted: the drawn objects, or the labels of the cut-outs."""
        return self.objects or tuple(sorted(self.cutouts))

    @property
    def is_plain(self) -> bool:
        """Whether it has drawn objects in their own cells on black, as the counting paper's scenes do."""
        return self.background == BLACK and not self.overlap and not self.cutouts

    @property
    def size(self) -> int:
        """The number of scenes."""
        plain = len(self.targets) * len(self.counts) * self.chains
        if self.kind == "distractors":
            return plain * len(self.types) * len(self.numbers) * self.placements
        return plain


class PracticeScenes(Spec):
    """The varied scenes that an adapter or a counter learns from."""

    scenes: int
    validation_scenes: int
    max_count: int
    held_out: tuple[str, ...]  # The objects of the tests, which these scenes never show
    image_size: int
    seed: int


class PhotoCuts(Spec):
    """Cuts from the libraries' sample photographs."""

    cuts: int


def _none_for_false(value: object) -> object:
    return 0 if value is False else value


ColumnName = Literal[
    "file_name", "image", "label", "count", "question", "split", "group", "area", "size_norm",
    "x", "y", "xmin", "ymin", "xmax", "ymax", "x_center", "y_center", "width", "height", "image_width", "image_height",
]  # fmt: skip
"""The columns that mean something in a table of counts, points or boxes."""


def _refuse_shared_column(columns: dict[ColumnName, str]) -> dict[ColumnName, str]:
    names = [column_name(name) for name in columns.values()]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"the column {name!r} is given twice")
    return columns


_Columns = Annotated[dict[ColumnName, str], AfterValidator(_refuse_shared_column)]
_COLUMNS_HELP = "Give the table's own name for each of our columns, such as {count: gt}."

Split = Literal["train", "validation", "test"]


class PhotoFolder(Spec):
    """An entry under `photos`, which looks like orchard: {path: data/orchard}."""

    user_files = frozenset({"path"})
    not_in_key = frozenset({"probe", "from_limit", "contrast", "display_name"})

    path: str = Field(min_length=1, description="A folder, a Parquet file, or a dataset as hf://datasets/OWNER/NAME.")
    table: str | None = Field(None, min_length=1, description="The only tables that are read, such as test-*.parquet.")
    seed: Seed = 0
    labels: dict[str, str | None] | tuple[str | int, ...] | None = Field(
        default=None, description="List the classes, or word each, such as {RBC: red blood cells}."
    )
    sample: Positive | None = Field(default=None, description="The most photos that are used.")
    from_limit: bool = Field(False, description="Whether `sample` is the --limit of a `countlens evaluate`.")
    split: Split | None = Field(None, description="The only split that is scored.")
    evaluation: Literal["all", "test", "cross-validation"] = Field(
        default="all", description="Ask models about all photos, or the test split alone, or hold out no test split."
    )
    absent: Annotated[float, Field(ge=0, le=0.9), Numeric, BeforeValidator(_none_for_false)] = Field(
        default=0.2, description="Give the share of questions about absent classes, from 0 to 0.9."
    )
    unlabelled: Literal["skip", "empty"] = "skip"
    format: Literal["coco", "voc", "yolo", "labelme", "cvat", "table"] | None = None
    columns: _Columns | None = Field(default=None, description=_COLUMNS_HELP)
    masks: Literal["auto", "count", "skip"] = "auto"
    probe: bool = True
    contrast: str | dict[str, str | StrictInt] | None = Field(
        default=None, description="Name a column, or give each with its reference in quotes, such as {flash: 'no'}."
    )
    display_name: DisplayName | None = None

    @property
    def folder(self) -> Path:
        """The folder or the Parquet file. For a dataset on the hub, the place that it is downloaded to."""
        return local_place(self.path)

    @property
    def is_there(self) -> bool:
        return is_url(self.path) or self.folder.exists()

    def check(self, name: str) -> None:
        """Raise InputError unless `path` can hold photos."""
        place = f"photos.{name}.path"
        if not self.is_there:
            raise InputError(f"{place}: there is no folder {self.path}. Relative paths start at {Path.cwd()}.")
        if self.folder.is_file() and self.folder.suffix.lower() != ".parquet":
            raise InputError(f"{place}: {self.path} is a file. Give the folder that holds it and the photos.")


class CheckedPhotos(Spec):
    """A user's folder as planning found it. Its key is that of its questions and photos, however they are saved."""

    not_in_key = frozenset({"folder"})

    folder: PhotoFolder
    content: str


class BenchmarkKeys(Spec):
    """Where a public benchmark is read from."""

    source: Location | None = None
    manifest: Location | None = None
    images: str | None = Field(default=None, description="A folder of images that are already downloaded.")
    seed: Seed | None = None
    max_loss: Loss | None = None


Metric = Literal["accuracy", "within_5", "within_10", "mae", "rmse", "smape"]

_READ_BY_QUESTION = ("table", "fsc147")
_NOT_OF_OTHER_READERS = ("files", "columns", "split", "labels", "most_labels", "hold_out", "fallback", "metrics")


class Subsets(Spec):
    """The parts of a benchmark that are scored apart."""

    columns: Annotated[tuple[str, ...], Field(min_length=1)]  # The first of these that a copy has tells the parts apart
    names: dict[str, str] = Field(default_factory=dict, description="A name for each value, such as {'true': simple}.")


class BenchmarkScoring(Spec):
    """What decides how a benchmark's answers are scored, and not what a model is shown."""

    split: Split = Field(default="test", description="The official split that is read.")
    split_sizes: dict[Split, Positive] = Field(default_factory=dict, description="The questions in each split.")
    subsets: Subsets | None = None
    sample: Positive | None = Field(default=None, description="The most questions that are asked.")
    hold_out: bool = Field(default=False, description="Whether to divide the split, to train and to test a repair.")

    @property
    def official_size(self) -> int | None:
        """The number of questions that published figures rest on."""
        return None if self.hold_out else self.split_sizes.get(self.split)


class Benchmark(BenchmarkScoring):
    """An entry under `benchmarks` in the catalog."""

    user_files = frozenset({"source", "manifest"})
    not_in_key = frozenset(
        {"images", "max_loss", "size", "largest_count", "trains"}
        | {"display_name", "title", "prompt", "metrics", "remark", "split_sizes", "subsets"}
    )

    reader: Literal["table", "fsc147", "pixmo-count", "countbenchqa"] = Field(description="The layout of its files.")
    source: Location
    size: Positive | None = Field(None, description="The most questions that it has, unless `split_sizes` says that.")
    largest_count: Positive | None = None
    trains: bool = Field(default=False, description="Whether it has a train split that a repair can learn from.")
    manifest: Location | None = None
    images: str | None = Field(default=None, description="A folder of images that are already downloaded.")
    seed: Seed = 0
    max_loss: Loss = 0
    display_name: DisplayName | None = None

    files: Annotated[tuple[str, ...], Field(min_length=1)] = Field(
        default=("data/{split}-*.parquet",), description="Patterns for its tables. The first that matches is read."
    )
    columns: _Columns | None = Field(default=None, description=_COLUMNS_HELP)
    fallback: Location | None = Field(default=None, description="Where to get labels that a downloaded `source` lacks.")
    labels: tuple[str, ...] = Field(default=(), description="The only classes that are asked about.")
    most_labels: Positive | None = Field(default=None, description="Without `labels`, keep so many of the commonest.")

    title: str | None = None
    prompt: Text | None = Field(default=None, description="Its wording of the open question, around {question}.")
    metrics: tuple[Metric, ...] = Field(default=(), description="Those that its published results are given in.")
    remark: str = Field(default="", description="What to bear in mind beside published figures.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.is_read_by_question:
            for name in _NOT_OF_OTHER_READERS:
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"the reader {self.reader} takes no `{name}`")
        if not (self.size or self.split in self.split_sizes):
            raise ValueError(f"give the number of its questions, as in split_sizes: {{{self.split}: 500}}")
        if self.prompt is not None:
            try:
                check_placeholders("prompt", self.prompt, set(), optional={"question", "label"})
            except InputError as error:
                raise ValueError(str(error).rstrip(".")) from None
            if not placeholders(self.prompt):
                raise ValueError("add {question} or {label} to its prompt, so that the model learns what to count")
        return self

    @property
    def is_read_by_question(self) -> bool:
        """False for the counting paper's two benchmarks, whose readers follow that paper and take no further keys."""
        return self.reader in _READ_BY_QUESTION

    @property
    def has_places(self) -> bool:
        """Whether its labels say where the objects are."""
        return self.reader == "fsc147"

    @property
    def planned_size(self) -> int:
        """The most questions that it can have."""
        whole = self.size or self.split_sizes[self.split]
        return min(whole, self.sample or whole)

    def identity(self, fingerprint: Callable[[str], str] = str) -> dict[str, JsonValue]:
        """Where images are found by their names, the folder `images` decides what a model sees."""
        values = super().identity(fingerprint)
        if self.images and self.is_read_by_question:
            values["images"] = fingerprint(self.images)
        return values


class Downloads(Spec):
    """How patiently images are downloaded."""

    workers: Annotated[int, Field(ge=1, le=1000), Numeric]
    timeout: PositiveNumber
    retries: Annotated[int, Field(ge=0, le=1000), Numeric]
    max_megabytes: PositiveNumber
    accept_passing_faults: bool
