"""Questions that are asked twice: in a repeated row, or about the same bytes under two names."""

from collections import defaultdict

from countlens.core.errors import InputError
from countlens.datasets.cells import label_key
from countlens.datasets.photos.files import PhotoFiles
from countlens.datasets.photos.question import Question, SetAside
from countlens.datasets.photos.splits import listing, split_rank


def drop_repeated_rows(questions: list[Question]) -> tuple[list[Question], list[str]]:
    """Drop each row of a table that repeats an earlier one, since it would weigh double. Also name their photos."""
    first: dict[tuple[str, str, str | None], Question] = {}
    kept = []
    repeated_photos = []
    for question in questions:
        if question.faults:
            kept.append(question)
            continue
        earlier = first.setdefault((question.photo, question.label, question.text), question)
        agree = (earlier.count, earlier.split, earlier.group) == (question.count, question.split, question.group)
        if earlier is not question and agree:
            repeated_photos.append(question.photo)
        else:
            kept.append(question)
    return kept, repeated_photos


def compare_twins(questions: list[Question], files: PhotoFiles) -> tuple[list[Question], list[str]]:
    """Compare the rows of a table that ask the same about the same bytes, under another name or spelling.

    One that contradicts an earlier count gets a fault. The photos of those that agree within a split are named.
    """
    first: dict[tuple[str, str, str], Question] = {}
    checked = list(questions)
    twin_photos = []
    for index, question in enumerate(questions):
        if question.faults:
            continue
        key = files[question.file_name].sha256, label_key(question.label), label_key(question.text or "")
        earlier = first.setdefault(key, question)
        if earlier.count != question.count:
            fault = f"its count contradicts {earlier.place}, for the same photo and label; keep the right one"
            checked[index] = question.with_fault(fault)
        elif earlier is not question and earlier.split == question.split:
            twin_photos.append(question.photo)
    return checked, twin_photos


def note_contradictions(questions: list[Question], files: PhotoFiles) -> list[str]:
    """A published dataset is scored as it is, so rows that give one question two answers are only named."""
    compared, _ = compare_twins(questions, files)
    later_rows = [str(question.id) for question in compared if question.faults]
    if not later_rows:
        return []
    return [f"Rows give an earlier photo and question another count, and each is scored: {listing(later_rows)}."]


def drop_copies(questions: list[Question], files: PhotoFiles) -> tuple[list[Question], SetAside]:
    """Ask once about a photo that detection labels list under several names: in its latest split.

    If the copies' counts differ, none of them is asked about.
    """
    same: dict[tuple[str, str], list[Question]] = defaultdict(list)
    for question in questions:
        same[files[question.file_name].sha256, question.label].append(question)

    set_aside = SetAside()
    dropped: set[tuple[str, str]] = set()
    for copies in same.values():
        copies.sort(key=lambda copy: split_rank(copy.split))
        if len({copy.count for copy in copies}) == 1:
            reason, surplus = "Questions whose photo is in the folder twice", copies[:-1]
        else:
            reason, surplus = "Questions whose photo has a copy with another count", copies
        for copy in surplus:
            set_aside.add(reason, str(copy.id))
            dropped.add((copy.file_name, copy.label))

    kept = [question for question in questions if (question.file_name, question.label) not in dropped]
    if not kept:
        example = files[questions[0].file_name].path
        raise InputError(f"{example} and all other photos have copies with other counts. Keep one of each.")
    return kept, set_aside
