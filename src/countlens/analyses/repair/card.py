"""The model card of an exported model."""

import json
import math
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from huggingface_hub import metadata_load
from yaml import YAMLError

from countlens.analyses.paths import answers_file
from countlens.analyses.repair.stamps import RepairStamp
from countlens.core.prompts import fill
from countlens.core.stamps import read_stamp
from countlens.inference.specs import AnswersStamp, WayOfAsking
from countlens.models.local.export import Usage
from countlens.models.record import ModelRecord
from countlens.plots.templates import render_template
from countlens.scoring.writing import read_tables

TABLES = {"repair": "results/tables/repair.csv", "side_effects": "results/tables/side_effects.csv"}
"""The study's tables that a card quotes."""

_USUAL_TOKENS = 32
_LICENCE_FILE = re.compile("licen[cs]e|notice", re.IGNORECASE)
_LICENCE_KEYS = ("license", "license_name", "license_link")


@dataclass(frozen=True)
class Description:
    """What a card says of the repair itself. Its gains and harms come from the study's tables."""

    title: str  # Completes "MODEL with ... for counting"
    paragraphs: Sequence[str]  # In Markdown: what the export is, and how it was trained
    training_prompts: Sequence[str] = ()  # A few, if training used other wordings than the tests
    library: str = "transformers"  # That loads the export
    dtype: str | None = None  # To load it in, if that is not the precision of the study
    usage: str | None = None  # In Markdown, how to use an export that plain transformers doesn't load
    only_prompt: str | None = None  # The way of asking of the gains in a table of release 0.1.0, which names none


def base_name(base: ModelRecord) -> str:
    """The hub id, or a folder's own name without the path to it, in characters that are safe in Markdown and YAML."""
    name = Path(base.checkpoint).name if base.local else base.checkpoint
    return re.sub(r"[^\w./-]", "_", name)


@dataclass(frozen=True)
class Card:
    """All that a card needs besides the study's tables."""

    repair: RepairStamp
    description: Description
    base: ModelRecord
    usage: Usage | None  # None if the description has its own
    warnings: Sequence[str]
    n_learned_photos: int


def write_card(study: Path, contents: Card, folder: Path) -> None:
    """Write README.md into `folder`, and copy the base model's licence files there."""
    repair, description, base = contents.repair, contents.description, contents.base
    tables = read_tables(study / path for path in TABLES.values())
    gains = _rows_of(repair, tables["repair"])
    if "prompt" not in gains:
        gains = gains.assign(prompt=description.only_prompt)
    if "lead" not in gains:  # In a table of an earlier release
        gains = gains.assign(guess=gains.get("blind", math.nan), lead=math.nan, lead_low=math.nan, lead_high=math.nan)
    side_effects = _rows_of(repair, tables["side_effects"])
    is_counting = side_effects["counts"].notna()
    other_tasks = side_effects[~is_counting]
    ways = _tested_ways(study, repair.model, gains)
    card = render_template(
        "analyses/repair/card.md.j2",
        description=description,
        base=base_name(base),
        on_hub=not base.local,
        dtype=repair.dtype,
        remote_code=base.trust_remote_code,
        usage=contents.usage,
        prompt=repr(contents.usage.prompt) if contents.usage else "",
        max_new_tokens=max((way.max_new_tokens for way in ways), default=_USUAL_TOKENS),
        gigabytes=sum(file.stat().st_size for file in folder.iterdir()) / 1e9,
        warnings=[" ".join(text.split()) for text in contents.warnings],
        n_learned_photos=contents.n_learned_photos,
        licence=_licence(base.folder() / "README.md"),
        licence_files=_copy_licence_files(base.folder(), folder),
        # As JSON, so that a prompt with a line break stays on its line of the card.
        training_prompts=[json.dumps(text) for text in description.training_prompts],
        test_prompts={way.name: json.dumps(_prompt_of(way)) for way in ways},
        gains=gains.to_dict("records"),
        at_answer_position=(gains["readout"] == "answer position").any(),
        readouts_disagree=gains["readouts_disagree"].any(),
        counting=side_effects[is_counting].to_dict("records"),
        other_tasks=other_tasks.to_dict("records"),
        held_out="blind" in other_tasks and other_tasks["blind"].eq(True).any(),
    )
    (folder / "README.md").write_text(card, encoding="utf-8")


def _rows_of(repair: RepairStamp, table: pd.DataFrame) -> pd.DataFrame:
    for column in ("model", "train", "method", "seed"):
        table = table[table[column] == getattr(repair, column)]
    return table


def _copy_licence_files(source: Path, destination: Path) -> list[str]:
    names = sorted(path.name for path in source.iterdir() if _LICENCE_FILE.match(path.name) and path.is_file())
    for name in names:
        shutil.copyfile(source / name, destination / name)
    return names


def _licence(base_card: Path) -> dict[str, str]:
    """What the header of the base model's card says of its licence, with each value as JSON."""
    try:
        header = metadata_load(base_card) or {}
    except (OSError, ValueError, YAMLError):
        return {}
    return {key: json.dumps(header[key]) for key in _LICENCE_KEYS if key in header}


def _tested_ways(study: Path, model: str, gains: pd.DataFrame) -> list[WayOfAsking]:
    """The ways of asking that `gains` names."""
    ways = {}
    for test, rows in gains.groupby("test"):
        answers = study / answers_file(model, test)
        if not answers.is_file():
            continue
        for way in read_stamp(answers, AnswersStamp).settings.ways:
            if way.name in set(rows["prompt"]):
                ways[way.name] = way
    return list(ways.values())


def _prompt_of(way: WayOfAsking) -> str:
    """It still holds {label} and {options}."""
    parts = [fill(part, question=way.question) for part in way.prompt]
    parts.append(way.caption or "")
    return " ".join(filter(None, parts))


def warnings_about(repair: RepairStamp, warnings: Sequence[str], models: Collection[str]) -> list[str]:
    """All of a study's warnings but those that name only others of its `models` than this repair and its base."""
    own = {repair.model, f"{repair.model}+{repair.method}-{repair.seed}"}
    kept = []
    for warning in warnings:
        words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", warning)}
        named = words.intersection(models)
        if named & own or not named:
            kept.append(warning)
    return kept
