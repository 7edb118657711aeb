"""The model card of an exported model."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd
from huggingface_hub import metadata_load
from yaml import YAMLError

from countlens.core.stamps import Stamp, peek
from countlens.models.record import ModelRecord
from countlens.plots.templates import render_template

_LICENCE = re.compile("licen[cs]e|notice", re.IGNORECASE)


def write_card(
    head: Stamp, record: ModelRecord, tables: Mapping[str, pd.DataFrame], folder: Path, unmerged: bool
) -> None:
    """The base's licence files go along."""

    def rows(name: str) -> list[dict[str, object]]:
        table = tables[name]
        mine = pd.concat([table[key] == head[key] for key in ("model", "train", "method", "seed")], axis=1).all(axis=1)
        return list(table[mine].to_dict("records"))

    side_effects = rows("side_effects")
    licence_files = sorted(path for path in record.folder().iterdir() if _LICENCE.match(path.name) and path.is_file())
    for path in licence_files:
        shutil.copyfile(path, folder / path.name)
    card = render_template(
        "analyses/repair/card.md.j2",
        head=head,
        record=record,
        unmerged=unmerged,
        licence=_licence(record.folder() / "README.md"),
        licence_files=[path.name for path in licence_files],
        prompts=_prompts(head, (row["test"] for row in rows("repair"))),
        base=re.sub(
            r"[^\w./-]", "_", record.checkpoint.rstrip("/").rsplit("/", 1)[-1] if record.local else record.checkpoint
        ),
        repair=rows("repair"),
        counting=[row for row in side_effects if pd.notna(row["counts"])],
        other=[row for row in side_effects if pd.isna(row["counts"])],
    )
    (folder / "README.md").write_text(card, encoding="utf-8")


def _licence(base_card: Path) -> dict[str, str]:
    """What the header of the base's card says of it."""
    with suppress(OSError, ValueError, YAMLError):
        header = metadata_load(base_card) or {}
        return {key: json.dumps(header[key]) for key in ("license", "license_name", "license_link") if key in header}
    return {}


def _prompts(head: Stamp, tests: Iterable[object]) -> dict[str, list[str]]:
    """As JSON, so that a user's wording stays on its line of the card."""
    files = (Path(f"results/answers/{head['model']}/{test}.parquet") for test in tests)
    tested = dict(pair for file in files if file.is_file() for pair in peek(file)["settings"]["wording"].items())
    return {
        "trained": [json.dumps(text) for text in head.get("examples", [])],
        "tested": [f"{name}: {json.dumps(text)}" for name, text in tested.items()],
    }
