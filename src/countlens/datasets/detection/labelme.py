"""LabelMe's JSON: a file for each photo, with a list of shapes."""

import json
import math
import posixpath
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.detection import marks, namesakes, sidecars
from countlens.datasets.detection.folder import Folder, folded, split_of, stem
from countlens.datasets.detection.labels import Labels, Photo
from countlens.datasets.detection.matching import Match, Matcher
from countlens.datasets.detection.shapes import Kind, Shape, add_objects
from countlens.datasets.photos.question import Frame
from countlens.datasets.tables import read_text

_OPENING = rb'(?s)\A(?![^\w{\[]*\[).*"(shapes|imagePath|imageData)"\s*:'  # No list, as CVAT's backups are
_BACKGROUND = "_background_"  # LabelMe's own name for a hole in an outline
_KINDS = {
    "point": Kind.POINTS,
    **dict.fromkeys(("polygon", "mask"), Kind.OUTLINE),
    **dict.fromkeys(("rectangle", "circle", "line", "linestrip", "rotation", "oriented_rectangle"), Kind.WHOLE),
}

_Flags = Annotated[dict[str, JsonValue], BeforeValidator(lambda flags: flags or {})]


class _Shape(BaseModel):
    """Further keys are kept, since other tools write a `score` or `difficult` there."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)

    label: str = Field(pattern=r"\S")
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: str | None = None
    flags: _Flags = {}
    attributes: _Flags = {}
    mask: str | None = None


class LabelFile(BaseModel):
    shapes: list[_Shape]
    flags: _Flags = {}
    image_path: str | None = Field(None, alias="imagePath")
    image_width: float | None = Field(None, alias="imageWidth")
    image_height: float | None = Field(None, alias="imageHeight")
    counted: list[str] | None = None
    """The classes that `countlens count` looked for. LabelMe keeps a key that it doesn't know."""

    @classmethod
    def at(cls, path: Path) -> "LabelFile":
        try:
            return cls.model_validate(json.loads(read_text(path), object_pairs_hook=_without_repeats))
        except ValidationError as error:
            fault = error.errors()[0]
            place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
            raise InputError(f"{path} is not as LabelMe writes it ({place}: {fault['msg']}). Correct it.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON ({error}). Save it again from LabelMe.") from None


def _without_repeats(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    content: dict[str, JsonValue] = {}
    for key, value in pairs:
        if content.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} has two values")
    return content


def find(folder: Folder) -> list[str]:
    """LabelMe's files, and beside them any other that is named after a photo, so that a damaged one is refused."""
    files = folder.ending_in(".json")
    recognised = {file for file in files if folder.opens_with(file, _OPENING, within=2**16)}
    label_folders = {posixpath.dirname(file) for file in recognised}
    photo_names = {folded(stem(posixpath.basename(photo))) for photo in folder.photos} if recognised else set()
    found = []
    for file in files:
        is_named_after_photo = folded(stem(posixpath.basename(file))) in photo_names
        if file in recognised or (posixpath.dirname(file) in label_folders and is_named_after_photo):
            found.append(file)
    return found


def read(folder: Folder, files: list[str]) -> Labels:
    labels = Labels()
    matchers = Matcher(folder), Matcher(folder, with_suffix=False)
    contents = [LabelFile.at(folder.root / file) for file in files]
    matches = []
    for file, content in zip(files, contents, strict=True):
        if photo := photo_beside(folder, file, content):
            matches.append(Match(photo, file, photo))
        else:
            matches.append(sidecars.match_photo(*matchers, file, content.image_path or ""))

    found_photos = namesakes.settle(folder, sidecars.drop_stale(matches))
    for file, content, found in zip(files, contents, found_photos, strict=True):
        if found:
            labels.photos.append(read_photo(found, content, folder.root / file, labels))
        else:
            labels.set_aside.add(sidecars.NO_PHOTO, file)
            labels.unused_files.append(file)
    labelled = {photo.file for photo in labels.photos}
    for file in folder.photos:
        if file not in labelled:
            labels.photos.append(Photo(file, split_of(file), has_label_file=False))
    return labels


def photo_beside(folder: Folder, file: str, content: LabelFile) -> str | None:
    """The photo of the label file's own name: next to it, or else where its `imagePath` leads."""
    written = (content.image_path or "").replace("\\", "/")
    in_written_folder = posixpath.join(posixpath.dirname(file), posixpath.dirname(written), posixpath.basename(file))
    for name in (file, posixpath.normpath(in_written_folder)):
        photos = folder.photos_by_stem.get(folded(stem(name)), [])
        if len(photos) > 1:
            photos = [photo for photo in photos if posixpath.basename(photo) == posixpath.basename(written)]
        if photos:
            return photos[0]
    return None


def read_photo(file: str, content: LabelFile, path: Path, labels: Labels) -> Photo:
    """The photo `file` with the objects of the label file at `path`. Their classes are added to `labels`."""
    photo = Photo(file, split_of(file))
    if content.image_width and content.image_height:
        photo.frame = Frame(content.image_width, content.image_height)
    shapes = []
    for number, written in enumerate(content.shapes, 1):
        if written.label == _BACKGROUND:
            continue
        shape = _shape(written)
        shapes.append(shape)
        said = (written.model_extra or {}) | written.attributes | written.flags
        if doubt := marks.doubt(said, f"{path}, shape {number}") or marks.several(said) or _doubt_of_type(written):
            photo.uncertain[shape.class_name] = doubt
    add_objects(photo, shapes, labels)
    return photo


def _type(written: _Shape) -> str:
    """Early versions had only polygons, and no key for the type."""
    return (written.shape_type or "polygon").strip().lower()


def _shape(written: _Shape) -> Shape:
    points = written.points
    if _type(written) == "circle" and len(points) == 2:  # Its centre, and a point on its edge
        (x, y), radius = points[0], math.dist(*points)
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    kind = _KINDS.get(_type(written), Kind.WHOLE)
    return Shape(
        cells.typed_class(written.label), kind, tuple(points), cells.present(written.group_id), hash(written.mask)
    )


def _doubt_of_type(written: _Shape) -> str | None:
    has_several_points = _type(written) == "point" and len(written.points) > 1
    if _type(written) not in _KINDS or has_several_points:
        return f"a shape of the type `{_type(written):.30}` may be one object or several"
    return None
