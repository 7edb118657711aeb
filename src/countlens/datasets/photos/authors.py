"""The folder formats of the counting paper's authors (DeRe-VLM), as metadata rows."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.datasets.tables import Record, limit_rows, read_text

_CLOSED = re.compile(r"(.*?)\s*Choose from \[(\d+(?:,\s*\d+)*)\]\.?\s*", re.DOTALL)


def read_questions(path: Path) -> list[Record]:
    """questions.json and answers.json, both {image: {target: {question type: ...}}}."""
    return limit_rows(_questions(path), path)


def read_samples_json(path: Path) -> list[Record]:
    """One split of their Balanced Pixmo-Count."""
    return limit_rows(_samples(path), path)


def _questions(path: Path) -> Iterator[Record]:
    answers = _leaves(path.with_name("answers.json"))
    questions = _leaves(path)
    splits = _splits(path.parent)
    for (image, target, kind), question in questions.items():
        # The workflow asks the open form of a closed question itself.
        if kind != "count_closed" and (image, target, "count_closed") in questions:
            continue
        place = f"{path}, image {image}, {target}"
        if not kind.startswith("count") or not isinstance(question, str):
            yield Record(place, {}, f"{kind} is not a single counting question; remove it")
        elif (image, target, kind) not in answers:
            yield Record(place, {}, f"answers.json has no {kind} for it; add the answer")
        else:
            label = target.replace("_", " ")
            cells = {"file_name": f"images/{image}.png", "label": label, "count": answers[image, target, kind]}
            cells["sample_id"] = f"{image}-{target}-{kind}"
            if closed := _CLOSED.fullmatch(question):
                question = closed[1]
                cells["closed_options"] = [int(option) for option in closed[2].split(",")]
            cells["question"] = None if question == f"How many {label} are there?" else question
            yield Record(place, {**cells, "split": splits.get(image, "test")} if splits else cells)


def _samples(path: Path) -> Iterator[Record]:
    for number, sample in enumerate(_load(path, list), 1):
        place = f"{path}, record {number}"
        if isinstance(sample, dict) and isinstance(sample.get("image_path"), str):
            name = "images/" + sample["image_path"].rpartition("/")[2]
            yield Record(place, {"file_name": name, "label": sample.get("label"), "count": sample.get("count")})
        else:
            yield Record(place, {}, "no image_path; add it")


def _leaves(path: Path) -> dict[tuple[str, str, str], Any]:
    try:
        return {
            (image, target, kind): value
            for image, targets in _load(path, dict).items()
            for target, kinds in targets.items()
            for kind, value in kinds.items()
        }
    except AttributeError:
        raise InputError(
            f'{path} is nested wrongly. Write it as {{"0": {{"red_squares": {{"count_closed": ...}}}}}}.'
        ) from None


def _splits(folder: Path) -> dict[str, str]:
    files = {"train": folder / "train_ids.json", "validation": folder / "valid_ids.json"}
    return {str(image): split for split, path in files.items() if path.exists() for image in _load(path, list)}


def _load(path: Path, kind: type) -> Any:
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it there.") from None
    if not isinstance(content, kind):
        raise InputError(f"{path} must hold a JSON {'list' if kind is list else 'object'}. Correct it.")
    return content
