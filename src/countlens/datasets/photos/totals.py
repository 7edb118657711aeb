"""Add up the rows of a table whose classes are asked about in the same words, such as apples and pears as fruits."""

from collections import defaultdict
from dataclasses import replace

from countlens.core.errors import InputError
from countlens.datasets.photos.question import Question, SetAside
from countlens.datasets.photos.wording import class_key, spelling_key

_PARTIAL = "Sums for which the photo lacks a row of one class; add that row, with the count 0 if there is none"


def add_up(questions: list[Question], set_aside: SetAside) -> tuple[list[Question], list[str]]:
    """One question for each photo and wording, in the place of its first row, and a note on what was added up.

    A row with a question of its own asks for its own count, and stays as it is. A photo that lacks a row for one
    of a wording's classes has no known sum, and is set aside.
    """
    positions: dict[tuple[str, str], list[int]] = defaultdict(list)
    classes: dict[str, set[str]] = defaultdict(set)  # By wording
    for position, question in enumerate(questions):
        if not question.faults and not question.text:
            positions[question.photo, spelling_key(question.label)].append(position)
            classes[spelling_key(question.label)].add(question.class_name)

    kept = dict(enumerate(questions))
    sums = set()
    for (photo, wording), same in positions.items():
        rows = [questions[position] for position in same]
        if _lacks_a_class(rows, classes[wording]):
            set_aside.add(_PARTIAL, f"{photo}#{rows[0].label}")
            for position in same:
                del kept[position]
            continue
        if len({spelling_key(row.class_name) for row in rows}) == 1:
            continue
        total = _total(rows)
        sums.add(f'{total.class_name} as "{total.label}"')
        kept[same[0]] = total
        for position in same[1:]:
            del kept[position]
    if not kept:
        raise InputError(f"No photo has a known count. {' '.join(set_aside.notes())}")
    notes = [f"A photo's rows with one wording are added up: {', '.join(sorted(sums))}."] if sums else []
    return list(kept.values()), notes


def _lacks_a_class(rows: list[Question], class_names: set[str]) -> bool:
    """A row of "apple" serves for "Apples" too."""
    given = {row.class_name for row in rows}
    return given != class_names and set(map(class_key, given)) != set(map(class_key, class_names))


def _total(rows: list[Question]) -> Question:
    """Each class counts once. Further cells are kept where all rows agree on them."""
    first = rows[0]
    by_class: dict[str, Question] = {}
    faults = []
    for row in rows:
        earlier = by_class.setdefault(spelling_key(row.class_name), row)
        if row.count != earlier.count:
            faults.append(f"{row.place} contradicts {earlier.place}, for the same photo and label; keep the right one")
        if (row.split, row.group) != (first.split, first.group):
            faults.append(f"it is added up with {row.place}, which has another split or group; give both the same")
    own_columns = {}
    for column, value in first.own_columns.items():
        own_columns[column] = value if all(row.own_columns[column] == value for row in rows) else None
    return replace(
        first,
        class_name="+".join(sorted(row.class_name for row in by_class.values())),
        class_names=tuple(sorted(row.class_name for row in by_class.values())),
        count=sum(row.count for row in by_class.values()),
        id=None,
        options=None,
        measures={},
        own_columns=own_columns,
        faults=tuple(faults),
    )
