"""A table with a row for each object, which gives its point or its box."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.detection import marks, namesakes
from countlens.datasets.detection.folder import Folder, split_named, split_of
from countlens.datasets.detection.labels import NO_PLACE, Box, Labels, Photo
from countlens.datasets.detection.matching import Matcher
from countlens.datasets.photos import columns
from countlens.datasets.photos.columns import Table
from countlens.datasets.photos.question import Corners, Frame
from countlens.datasets.photos.wording import spelling_key
from countlens.datasets.tables import PHOTO_NAME, Record, RowLimit, read_table

_LIMIT = RowLimit(1_000_000, "Divide it into several files, with all the rows of a photo in one.")
_LARGEST_SHARE = 1.5  # A box may pass the edge.
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_OBJECT_ID = re.compile(r"(object|instance|group|shape|region|annotation|polygon|track)_?id|instance")
_LAYER = re.compile(r"(annotator|labell?er|rater|observer|user|worker|frame|slice|page)(_?(id|name))?|z")
_TWO_SPELLINGS = "the table names the photo in two ways, for one set of labels or for two"
_CONTRADICTION = "one row says that the photo has no such object, and another gives one"


@dataclass(frozen=True, slots=True)
class _Row:
    record: Record
    file_name: str
    class_name: str | None
    numbers: list[float]
    """Those of the table's place columns. A row without any says that the photo has no such object."""
    split: str | None
    group: str | None
    faults: list[str]

    @property
    def place(self) -> str:
        return self.record.place


def find(folder: Folder) -> list[str]:
    return [file for file in folder.ending_in(*columns.TABLE_SUFFIXES) if folder.table(file).lists_objects]


def read(folder: Folder, files: list[str]) -> Labels:
    labels = Labels()
    with_suffix, without_suffix = Matcher(folder), Matcher(folder, with_suffix=False)
    photos = []
    matches = []
    for file in files:
        for photo in _read_file(folder.table(file), labels):
            matcher = with_suffix if PHOTO_NAME.fullmatch(photo.file) else without_suffix
            photos.append(photo)
            matches.append(matcher.match(photo.file, file))

    found_photos = namesakes.settle(folder, matches)
    spellings = Counter(zip((match.label_file for match in matches), found_photos, strict=True))
    for photo, match, found in zip(photos, matches, found_photos, strict=True):
        if found:
            if spellings[match.label_file, found] > 1:
                photo.uncertain.update(dict.fromkeys(photo.searched_for or (), _TWO_SPELLINGS))
            photo.file = found
            photo.split = photo.split or split_named(match.label_file) or split_of(found)
            labels.photos.append(photo)
        else:
            labels.set_aside.add("Labelled photos that are not in the folder", match.written)
    if len(labels.photos) == len(photos):  # Otherwise a photo without rows may be listed under a wrong name.
        listed = {photo.file for photo in photos}
        classes = set(labels.classes)
        for file in folder.photos:
            if file not in listed:
                labels.photos.append(Photo(file, split_of(file), has_label_file=False, searched_for=classes))
    return labels


def _read_file(table: Table, labels: Labels) -> list[Photo]:
    """The table's photos, under their names as it writes them. Its classes are added to `labels`."""
    records = read_table(table.path, ("file_name", "label", *table.place_columns), table.renamed, _LIMIT)
    has_splits = any(cells.optional_text(record.cells.get("split")) for record in records)
    commas_are_decimal = _has_decimal_commas(records, table.place_columns)
    rows = [_parse(record, table.place_columns, has_splits, commas_are_decimal) for record in records]
    by_photo: dict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        by_photo[row.file_name].append(row)
    for same_photo in by_photo.values():
        _check_agreement(same_photo)
    cells.refuse_faults(rows)

    classes = {row.class_name for row in rows if row.class_name}
    labels.classes += sorted(classes)
    frames = _frames(table, by_photo)
    own_columns = _own_columns(table, by_photo.values())
    photos = []
    for file_name, same_photo in by_photo.items():
        photo = Photo(file_name, _first(row.split for row in same_photo), frame=frames.get(file_name))
        photo.searched_for = classes
        photo.group = _first(row.group for row in same_photo)
        photo.own_columns = {name: cells.optional_text(same_photo[0].record.cells.get(name)) for name in own_columns}
        _add_objects(photo, same_photo, table.place_columns)
        photos.append(photo)
    return photos


def _parse(record: Record, place_columns: tuple[str, ...], has_splits: bool, commas_are_decimal: bool) -> _Row:
    row = cells.RowParser(record)
    file_name = row.parse("file_name", _file_name, "")
    class_name: str | None = None
    numbers = []
    if any(cells.present(record.cells.get(column)) for column in place_columns):
        class_name = row.parse("label", cells.typed_class, None)
        for column in place_columns:
            numbers.append(row.parse(column, partial(_coordinate, commas_are_decimal), 0.0))
    elif cells.present(record.cells.get("label")):
        class_name = row.parse("label", cells.typed_class, None)
    split = None
    if has_splits and cells.optional_text(record.cells.get("split")):
        split = row.parse("split", cells.split, None)
    group = row.parse("group", cells.optional_text, None)
    return _Row(record, file_name, class_name, numbers, split, group, row.faults)


def _file_name(value: object) -> str:
    cells.text(value)  # Only to refuse a blank: the spaces and accents in a file's name must stay as they are.
    return str(value).strip()


def _has_decimal_commas(records: list[Record], place_columns: tuple[str, ...]) -> bool:
    """Whether some place has a comma that can't be one between thousands."""
    for record in records:
        for column in place_columns:
            written = str(record.cells.get(column)).strip()
            if re.fullmatch(r"\d*,\d+", written) and not _THOUSANDS.fullmatch(written):
                return True
    return False


def _coordinate(commas_are_decimal: bool, value: object) -> float:
    written = cells.text(value)
    if _THOUSANDS.fullmatch(written) and not commas_are_decimal:
        raise InputError(f"{written!r} may mean thousands or not; write it with a decimal point, or with no separator")
    try:
        number = float(written.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{written!r:.60} is not a number; write it in digits, without a unit")
    return number


def _check_agreement(same_photo: list[_Row]) -> None:
    """Add a fault to the first row that gives the photo a second split, and to the first that gives a second group."""
    for column in ("split", "group"):
        filled = [row for row in same_photo if getattr(row, column)]
        for row in filled:
            if getattr(row, column) != getattr(filled[0], column):
                row.faults.append(f"{column} differs from that of {filled[0].place}; a photo can have only one")
                break


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _frames(table: Table, by_photo: dict[str, list[_Row]]) -> dict[str, Frame]:
    """The size of the picture that each photo's places refer to, where the table tells it."""
    numbers = []
    for rows in by_photo.values():
        for row in rows:
            numbers += row.numbers
    in_shares = all(number <= _LARGEST_SHARE for number in numbers) and any(0 < number < 1 for number in numbers)
    photo_sizes = _photo_sizes(table, by_photo, ("width", "height"))
    if table.place_columns == columns.POINT and {"width", "height"} <= table.names and not photo_sizes:
        raise InputError(
            f"{table.path} has x, y, width and height, so x and y may be a box's corner or its centre. Call them xmin "
            "and ymin, or x_center and y_center, or say so with `columns`, as in --columns xmin=x,ymin=y."
        )
    if in_shares:
        return dict.fromkeys(by_photo, Frame(1, 1))
    if "width" in table.place_columns:
        photo_sizes = {}
    return _photo_sizes(table, by_photo, ("image_width", "image_height")) or photo_sizes


def _photo_sizes(table: Table, by_photo: dict[str, list[_Row]], names: tuple[str, str]) -> dict[str, Frame]:
    """Two columns give the photos' sizes only if each photo has one size, and its places begin within that."""
    if not table.names.issuperset(names):
        return {}
    frames = {}
    for file_name, rows in by_photo.items():
        objects = [row for row in rows if row.numbers]
        sizes = set()
        for written in {tuple(str(row.record.cells.get(name)) for name in names) for row in objects}:
            sides = cells.numbers(written)
            if sides and all(side > _LARGEST_SHARE for side in sides):
                sizes.add(Frame(*sides))
        if not sizes:
            continue
        size = sizes.pop()
        if sizes or any(row.numbers[0] > size.width or row.numbers[1] > size.height for row in objects):
            return {}
        frames[file_name] = size
    return frames


def _own_columns(table: Table, photos: Iterable[list[_Row]]) -> list[str]:
    """The user's further columns that describe a photo, such as its site, and not each object."""
    ours = {"", "file_name", "label", "split", "group", "image_width", "image_height"}.union(*columns.PLACES)
    names = table.names - ours
    for rows in photos:
        for name in list(names):
            if len({cells.optional_text(row.record.cells.get(name)) for row in rows}) > 1:
                names.remove(name)
    return sorted(names)


def _add_objects(photo: Photo, rows: list[_Row], place_columns: tuple[str, ...]) -> None:
    by_class: dict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        if row.class_name and row.numbers:
            by_class[spelling_key(row.class_name)].append(row)
            photo.boxes.append(Box(row.class_name, _corners(row.numbers, place_columns)))
            if doubt := marks.doubt(row.record.cells, row.place) or marks.several(row.record.cells):
                photo.uncertain[row.class_name] = doubt
        else:
            photo.state_absent([row.class_name] if row.class_name else photo.searched_for or ())

    for same_class in by_class.values():
        class_name = str(same_class[0].class_name)
        if doubt := _CONTRADICTION if photo.is_stated_absent(class_name) else _doubt(same_class):
            photo.uncertain[class_name] = doubt
    if reason := _several_layers(rows):
        photo.uncertain.update(dict.fromkeys(photo.present_classes, reason))


def _doubt(same_class: list[_Row]) -> str | None:
    """Why these rows of one photo need not be one object each."""
    for row in same_class:
        may_be_in_the_corner = len(row.numbers) == 2 and len(same_class) > 1
        if set(row.numbers) == {-1} or (set(row.numbers) == {0} and not may_be_in_the_corner):
            return NO_PLACE
    for column in filter(_OBJECT_ID.fullmatch, same_class[0].record.cells):
        places: dict[str, list[float]] = {}
        for row in same_class:
            object_id = cells.present(row.record.cells.get(column))
            if object_id and places.setdefault(object_id, row.numbers) != row.numbers:
                return f"several rows have one `{column}`, and may be parts of one object"
    return None


def _several_layers(rows: list[_Row]) -> str | None:
    """Two people's marks on one photo, or those on two frames of one file, must not be added up."""
    for column in filter(_LAYER.fullmatch, rows[0].record.cells):
        if len({cells.optional_text(row.record.cells.get(column)) for row in rows}) > 1:
            return f"the photo's rows differ in `{column}`, so one object may have several"
    return None


def _corners(numbers: list[float], place_columns: tuple[str, ...]) -> Corners:
    if place_columns == columns.CORNERS:
        return Corners.around([(numbers[0], numbers[1]), (numbers[2], numbers[3])])
    if len(numbers) == 2:
        return Corners.around([(numbers[0], numbers[1])])
    x, y, width, height = numbers
    if place_columns == columns.CENTRE_AND_SIZE:
        x, y = x - width / 2, y - height / 2
    return Corners.around([(x, y), (x + width, y + height)])
