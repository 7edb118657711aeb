"""Which column of a user's table is which, and so whether it lists counts, points or boxes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from countlens.core.errors import InputError
from countlens.datasets.specs import ColumnName
from countlens.datasets.tables import column_name, column_names

Wanted = Mapping[ColumnName, str] | None
"""The config's `columns`, from our name to the file's."""

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
CORNERS = ("xmin", "ymin", "xmax", "ymax")
CORNER_AND_SIZE = ("xmin", "ymin", "width", "height")
CENTRE_AND_SIZE = ("x_center", "y_center", "width", "height")
CENTRE = ("x_center", "y_center")
POINT = ("x", "y")
PLACES = (CORNERS, CORNER_AND_SIZE, CENTRE_AND_SIZE, CENTRE, POINT)
"""The ways in which a row can give its object's place. The first of which a table has all columns is read."""

_OTHER_NAMES = {
    "file_name": "file file_path filepath image image_name image_path image_file imageid img path photo",
    "label": "class class_name classname category category_name label_name labelname",
    "xmin": "x_min x1 left xtl bbox_x",
    "ymin": "y_min y1 top ytl bbox_y",
    "xmax": "x_max x2 right xbr",
    "ymax": "y_max y2 bottom ybr",
    "x_center": "cx xc center_x centre_x x_centre centroid_x",
    "y_center": "cy yc center_y centre_y y_centre centroid_y",
    "width": "w box_width bbox_width bbox_w",
    "height": "h box_height bbox_height bbox_h",
    "image_width": "img_width",
    "image_height": "img_height",
}
"""What tools call our columns. Such a name is used only where the table lacks ours."""
_OF_COUNTS = ("file_name", "label")
_COUNTLENS_PREDICTIONS = {"count", "low", "high", "review"}


@dataclass(frozen=True)
class Table:
    """A user's table, as far as its header tells."""

    path: Path
    written: list[str]
    """Its columns as it names them."""
    renamed: dict[str, str]
    """From its names to ours, where they differ."""
    lacking: list[str]
    """What `columns` names and the table doesn't have."""

    @classmethod
    def at(cls, path: Path, wanted: Wanted) -> "Table":
        chosen: dict[str, str] = {ours: column_name(theirs) for ours, theirs in (wanted or {}).items()}
        if "image" in chosen:
            chosen["file_name"] = chosen.pop("image")
        known = {"count", "question", *POINT, *chosen.values(), *_OTHER_NAMES, *" ".join(_OTHER_NAMES.values()).split()}
        written = column_names(path, known)
        lacking = [theirs for theirs in chosen.values() if theirs not in written]
        return cls(path, written, _renamed(written, chosen), lacking)

    @property
    def names(self) -> set[str]:
        return {self.renamed.get(name, name) for name in self.written}

    @property
    def place_columns(self) -> tuple[str, ...]:
        """Empty if its rows have no places."""
        return next((columns for columns in PLACES if self.names.issuperset(columns)), ())

    @property
    def is_predicted(self) -> bool:
        """Whether `countlens count` wrote it."""
        return _COUNTLENS_PREDICTIONS.issubset(self.written)

    @property
    def lists_counts(self) -> bool:
        says_what = not self.names.isdisjoint(("label", "question"))
        return not self.lacking and says_what and self.names >= {"file_name", "count"} and not self.is_predicted

    @property
    def lists_objects(self) -> bool:
        return self._names_photos_and_classes and "count" not in self.names and bool(self.place_columns)

    @property
    def _names_photos_and_classes(self) -> bool:
        return not self.lacking and self.names.issuperset(_OF_COUNTS)

    def why_unread(self) -> InputError:
        """For a table that lists neither counts nor objects."""
        if self.is_predicted:
            return InputError(
                f"{self.path} holds the counts of `countlens count`. Give true labels, not predictions. "
                "If a person has checked every count, remove the columns low, high and review."
            )
        found = ", ".join(repr(name) for name in self.written if name)[:200] or "nothing"
        if self.lacking:
            return InputError(f"{self.path} has no column {self.lacking[0]!r}, which `columns` names (found: {found}).")
        missing = [name for name in _OF_COUNTS if name not in self.names]
        if "label" in missing and "question" in self.names and not self.place_columns:
            missing.remove("label")
        if "count" not in self.names and not self.place_columns:
            missing.append("count")
        return InputError(
            f"{self.path} has no column named {', '.join(missing)} (found: {found}). A table needs file_name, label "
            "(or question), and either count, or x and y, or xmin, ymin, xmax and ymax. Add or rename the columns, "
            f"or say which is which: --columns {missing[0]}=NAME on the command line, or "
            f"columns: {{{missing[0]}: NAME}} in a config."
        )


def other_names(ours: str) -> list[str]:
    """What tools call one of our columns."""
    return _OTHER_NAMES[ours].split()


def _renamed(written: list[str], chosen: dict[str, str]) -> dict[str, str]:
    """A column that has our name, but isn't the chosen one, is kept as own_NAME."""
    renamed = {theirs: ours for ours, theirs in chosen.items()}
    for ours in chosen:
        renamed.setdefault(ours, f"own_{ours}")
    names = {renamed.get(name, name) for name in written}
    # In a table of counts, a column such as `w` or `left` is the user's own.
    for ours in _OF_COUNTS if "count" in names else _OTHER_NAMES:
        candidates = [name for name in other_names(ours) if name in names]
        if ours not in names and len(candidates) == 1:
            renamed[candidates[0]] = ours
    return renamed
