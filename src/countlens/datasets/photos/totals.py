"""Add up the rows of a table whose classes are asked about in the same words, such as apples and pears as fruits."""

from collections import defaultdict
from dataclasses import replace

from countlens.datasets.photos.question import Question
from countlens.datasets.photos.wording import spelling_key


def add_up(questions: list[Question]) -> tuple[list[Question], list[str]]:
    """One question for each photo and wording, in the place of its first row, and a note on what was added up.

    A row with a question of its own asks for its own count, and stays as it is.
    """
    positions: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, question in enumerate(questions):
        if not question.faults and not question.text:
            positions[question.photo, spelling_key(question.label)].append(position)

    kept = dict(enumerate(questions))
    sums = set()
    for same in positions.values():
        rows = [questions[position] for position in same]
        if len({spelling_key(row.class_name) for row in rows}) == 1:
            continue
        total = _total(rows)
        sums.add(f'{total.class_name} as "{total.label}"')
        kept[same[0]] = total
        for position in same[1:]:
            del kept[position]
    notes = [f"A photo's rows with one wording are added up: {', '.join(sorted(sums))}."] if sums else []
    return list(kept.values()), notes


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
