"""Which of the models that a study compares are fed differently, though they are of one family."""

import json
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.models.families import FAMILY_FEEDING, Feeding, model_type, saved_processor_options
from countlens.models.record import ModelRecord


def fed_differently(record_files: Iterable[Path]) -> Iterator[str]:
    """A warning for each such pair. The records say how the stored answers were made, whatever the config says now."""
    records = [ModelRecord.read(file) for file in record_files if file.is_file()]
    for first, second in combinations(records, 2):
        if first.model_kind.served != second.model_kind.served:
            yield from _served_beside_local(first, second)
        elif first.model_kind.served:
            yield from _scaled_differently(first, second)
        elif differences := _local_differences(first, second):
            yield (
                f"{first.name} and {second.name} are of one family, but are fed differently: {'; '.join(differences)}. "
                "A comparison of the two mixes that with the models. To feed them alike, write the same values in "
                "both catalog entries."
            )


def _served_beside_local(first: ModelRecord, second: ModelRecord) -> Iterator[str]:
    if Path(first.checkpoint).name.lower() == Path(second.checkpoint).name.lower():
        yield (
            f"{first.name} and {second.name} name the same checkpoint, but may be fed differently, since a server "
            "prepares an image in its own way. A comparison of the two measures that too."
        )


def _scaled_differently(first: ModelRecord, second: ModelRecord) -> Iterator[str]:
    if first.longest_side != second.longest_side:
        difference = _contrast("longest_side", first.longest_side, second.longest_side)
        yield (
            f"{first.name} and {second.name} are fed differently: {difference}. On larger images, a comparison of "
            "the two mixes that with the models."
        )


def _local_differences(first: ModelRecord, second: ModelRecord) -> list[str]:
    try:
        family = model_type(first.base_folder())
        if not family or family != model_type(second.base_folder()):
            return []
        names = {*FAMILY_FEEDING.get(family, Feeding()).processor, *first.feeding.processor, *second.feeding.processor}
        ones, others = _settings(first, names), _settings(second, names)
    except InputError:  # The files of one are out of reach.
        return []
    differing = sorted(key for key in ones.keys() | others.keys() if ones.get(key) != others.get(key))
    return [_contrast(key, ones.get(key), others.get(key)) for key in differing]


def _settings(record: ModelRecord, processor_options: Iterable[str]) -> dict[str, Any]:
    """By their keys in a catalog entry, the values in force. An option that no entry sets is the checkpoint's own."""
    feeding = record.feeding
    in_force = saved_processor_options(record.processor_folder()) | feeding.processor
    settings = {f"processor.{name}": in_force.get(name) for name in processor_options}
    settings |= {f"template_options.{name}": value for name, value in feeding.template_options.items()}
    return settings | {"template": feeding.template, "text_first": record.text_first}


def _contrast(key: str, first: object, second: object) -> str:
    one, other = ("not set" if value is None else json.dumps(value) for value in (first, second))
    return f"`{key}` is {one} for the first and {other} for the second"
