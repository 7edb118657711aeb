"""FSC-147: photos with a point on each object of one class. No class is in two of its splits."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from countlens.core.errors import InputError
from countlens.datasets.locations import describe, is_url
from countlens.datasets.opening import open_repository
from countlens.datasets.photos.metadata import photo_path
from countlens.datasets.photos.question import Corners, Question
from countlens.datasets.repository import Repository
from countlens.datasets.specs import Benchmark
from countlens.datasets.tables import read_text

IMAGES = "images_384_VarV2"
_SPLITS = "Train_Test_Val_FSC_147.json"
_CLASSES = "ImageClasses_FSC147.txt"
_POINTS = "annotation_FSC147_384.json"


class _Annotation(BaseModel):
    points: list[tuple[float, float]]  # x and y, in the pixels of the image in IMAGES


def read_fsc147(benchmark: Benchmark, repository: Repository) -> list[Question]:
    """A question for each photo of the benchmark's split. Its count is the number of its points."""
    split_file, class_file, point_file = (_find(name, benchmark, repository) for name in (_SPLITS, _CLASSES, _POINTS))
    try:
        splits = TypeAdapter(dict[str, list[str]]).validate_json(read_text(split_file))
    except ValidationError as error:
        raise _malformed(split_file, error) from None
    try:
        annotations = TypeAdapter(dict[str, _Annotation]).validate_json(read_text(point_file))
    except ValidationError as error:
        raise _malformed(point_file, error) from None
    classes = _read_classes(class_file)

    key = "val" if benchmark.split == "validation" else benchmark.split
    if not splits.get(key):
        raise InputError(f"{split_file} lists no photos under {key!r}. Check the benchmark's `source`.")
    questions = []
    for name in dict.fromkeys(splits[key]):
        for listed, file in ((classes, class_file), (annotations, point_file)):
            if name not in listed:
                raise InputError(f"{file} lacks {name}, which {split_file.name} lists. Download both again.")
        points = annotations[name].points
        question = Question(
            place=f"{point_file}, entry {name}",
            id=name,
            file_name=photo_path("", name),
            class_name=classes[name],
            label=classes[name],
            count=len(points),
            boxes=[Corners(x, y, x, y) for x, y in points],
        )
        questions.append(question)
    return questions


def _find(name: str, benchmark: Benchmark, repository: Repository) -> Path:
    if repository.only_table:
        raise InputError(f"{describe(benchmark.source)} is a file. Give the folder with FSC-147's labels and photos.")
    files = repository.tables([name, f"data/{name}"])
    if not files and benchmark.fallback and is_url(benchmark.source):
        files = open_repository(benchmark.fallback).tables([name])
    if not files:
        raise InputError(
            f"{describe(benchmark.source)} has no {name}. FSC-147 needs {_SPLITS}, {_CLASSES} and {_POINTS}, from the "
            f"folder data of cvlab-stonybrook/LearningToCountEverything, and the photos in {IMAGES}."
        )
    return files[0]


def _read_classes(path: Path) -> dict[str, str]:
    """Each line has a photo's name, a tab, and its class."""
    classes = {}
    for line in read_text(path).splitlines():
        if len(words := line.split()) > 1:
            classes[words[0]] = " ".join(words[1:])
    return classes


def _malformed(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    place = "".join(f", {part}" for part in first["loc"])
    return InputError(f"{path}{place} is not as FSC-147 ships it ({first['msg']}). Download it again.")
