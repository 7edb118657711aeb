"""From a model as a command names it to a catalog entry."""

import re
from collections.abc import Collection
from pathlib import Path

from countlens.analyses.plan import Config
from countlens.core.errors import InputError


def catalog_entry(model: str, catalog: Config) -> tuple[str, Config]:
    """Its name, and the entry that the catalog still lacks. A checkpoint that it has keeps the catalog's settings."""
    if model in catalog:
        return model, {}
    folder = Path(model).expanduser()
    if "/" not in model and not folder.is_dir():
        raise InputError(f"unknown model '{model}'. Give a hub id, a folder, or one of: {', '.join(catalog)}.")
    checkpoint = str(folder.resolve()) if folder.is_dir() else model
    known = (name for name, entry in catalog.items() if entry["checkpoint"] == checkpoint and "url" not in entry)
    if name := next(known, None):
        return name, {}
    return free_name(Path(checkpoint).name, catalog), {"checkpoint": checkpoint}


def served_entry(model: str, url: str, key_variable: str | None, catalog: Config) -> tuple[str, Config]:
    """Its answers may be long, since a model that thinks says nothing within a few tokens."""
    key = {"key_variable": key_variable} if key_variable else {}
    for name, entry in catalog.items():
        if (entry["checkpoint"], entry.get("url")) == (model, url):
            return name, entry | key
    entry = {"kind": "served", "checkpoint": model, "url": url, "max_new_tokens": 1024}
    return free_name(f"{Path(model).name}-served", catalog), entry | key


def free_name(text: str, taken: Collection[str]) -> str:
    """One that can be part of a file's name."""
    name = re.sub(r"[^a-z0-9._]+", "-", text.lower()).strip("-._")[:60] or "unnamed"
    numbered = (f"{name}-{number}" if number > 1 else name for number in range(1, len(taken) + 2))
    return next(one for one in numbered if one not in taken)
