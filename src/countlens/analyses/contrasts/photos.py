"""Which columns of the user's photos are contrasted, and whether they can be."""

import json
from collections import defaultdict
from collections.abc import Iterator

from countlens.analyses.contrasts.specs import PhotoContrast
from countlens.analyses.plan import Plan
from countlens.core.digests import list_files, remembered
from countlens.core.errors import InputError, suggestion
from countlens.datasets.specs import PhotoFolder
from countlens.datasets.tables import column_name

_MOST_LEVELS = 20


def photo_contrasts(plan: Plan) -> Iterator[PhotoContrast]:
    for name, folder in sorted(plan.config.photos.items()):
        if isinstance(folder.contrast, str):
            yield PhotoContrast(dataset=name, column=column_name(folder.contrast))
        elif folder.contrast:
            for column, reference in folder.contrast.items():
                yield PhotoContrast(dataset=name, column=column_name(column), reference=level(str(reference)))


def level(value: str) -> str:
    """A column's value as it is compared: people type "Day" in one row and "day " in the next."""
    return " ".join(value.lower().split())


def check_photo_contrast(contrast: PhotoContrast, folder: PhotoFolder) -> None:
    place = f"photos.{contrast.dataset}.contrast"
    columns = _levels_by_column(folder)
    if contrast.column not in columns:
        advice = suggestion(contrast.column, columns) if columns else "Add it to the table that holds the labels."
        raise InputError(f"{place}: the labels have no column '{contrast.column}' of your own with values. {advice}")

    levels = columns[contrast.column]
    if not 2 <= len(levels) <= _MOST_LEVELS:
        raise InputError(
            f"{place}: a contrast takes a column with 2 to {_MOST_LEVELS} different values, such as day and night, "
            f"and '{contrast.column}' has {len(levels):,}."
        )
    if contrast.reference is not None and contrast.reference not in levels:
        raise InputError(
            f"{place}: no row has the {contrast.column} '{contrast.reference}'. "
            f"{suggestion(contrast.reference, levels)}"
        )


def _levels_by_column(folder: PhotoFolder) -> dict[str, list[str]]:
    """The values in each column of the user's own. An untouched folder is read only once."""

    def read() -> str:
        from countlens.datasets.photos.asked import questions_about

        levels = defaultdict(set)
        for question in questions_about(folder).questions:
            for column, value in question.own_columns.items():
                if value:
                    levels[column].add(level(value))
        return json.dumps({column: sorted(values) for column, values in levels.items()})

    columns: dict[str, list[str]] = json.loads(remembered(["levels", folder.identity()], list_files(folder.path), read))
    return columns
