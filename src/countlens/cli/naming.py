"""From a model as a command names it to a name in the catalog."""

import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from countlens.core.errors import InputError
from countlens.inference.specs import SERVED_TOKENS
from countlens.models.provenance import Provenance
from countlens.models.specs import CatalogEntry
from countlens.study.yaml_file import Keys

_LONGEST_NAME = 60
LOCAL_TOKENS = 32  # Enough for a count in a whole sentence


@dataclass(frozen=True)
class NamedModel:
    name: str
    entry: Keys = field(default_factory=dict)  # The keys that its catalog entry still lacks

    def as_keys(self) -> Keys:
        """What a config needs in order to know the model."""
        return {"catalog": {self.name: self.entry}} if self.entry else {}


def name_model(model: str, catalog: Mapping[str, CatalogEntry], study: Path = Path()) -> NamedModel:
    """`model` is a name, a hub id or a folder. A checkpoint that the catalog has keeps the catalog's settings.

    The catalog's relative paths start at the folder `study`.
    """
    folder = Path(model).expanduser()
    if model in catalog:
        if _holds_model(folder) and not _is_in(catalog[model], folder, study):
            raise InputError(
                f"'{model}' is both the folder {folder.resolve()} and the catalog's name for "
                f"{catalog[model].checkpoint}. Write ./{model} for the folder, or {catalog[model].checkpoint}."
            )
        return NamedModel(model)
    if folder.is_dir():
        return _name_folder(folder.resolve(), catalog, study)
    if model.startswith((".", "/", "~")):
        raise InputError(f"there is no folder {model}. Give the folder that holds the model's config.json.")
    if "/" not in model:
        raise InputError(f"unknown model '{model}'. Give a hub id, a folder, or one of: {', '.join(catalog)}.")
    for name, entry in catalog.items():
        if entry.checkpoint == model and entry.url is None:
            return NamedModel(name)
    return NamedModel(free_name(Path(model).name, catalog), {"checkpoint": model})


def _name_folder(folder: Path, catalog: Mapping[str, CatalogEntry], study: Path) -> NamedModel:
    for name, entry in catalog.items():
        if _is_in(entry, folder, study):
            return NamedModel(name)
    of_export = Provenance.read(folder).entry.model_dump(exclude_defaults=True)
    return NamedModel(free_name(folder.name, catalog), {"checkpoint": str(folder)} | of_export)


def _holds_model(folder: Path) -> bool:
    return any(folder.glob("*config.json"))


def _is_in(entry: CatalogEntry, folder: Path, study: Path) -> bool:
    checkpoint = study / Path(entry.checkpoint).expanduser()
    return entry.url is None and checkpoint.is_dir() and checkpoint.samefile(folder)


def name_served_model(
    model: str, url: str, key_variable: str | None, catalog: Mapping[str, CatalogEntry]
) -> NamedModel:
    """`model` is the server's name for it."""
    if not model:
        raise InputError("MODEL is empty. Give the server's name for the model.")
    address = _plain_url(url)
    key = {"key_variable": key_variable} if key_variable else {}
    keys = {"kind": "served", "checkpoint": model, "url": address, "max_new_tokens": SERVED_TOKENS}
    new_name = free_name(f"{Path(model).name}-served", catalog)
    CatalogEntry.model_validate(keys | key).check(new_name)  # A key in the wrong place must reach no file.
    for name, entry in catalog.items():
        if entry.url and (entry.checkpoint, _plain_url(entry.url)) == (model, address):
            return NamedModel(name, key)
    return NamedModel(new_name, keys | key)


def _plain_url(url: str) -> str:
    """One spelling for each address: the scheme and the host in lower case, and no final slash."""
    return re.sub(r"^\w+://[^/]+", lambda start: start[0].lower(), url.strip()).rstrip("/")


def free_name(text: str, taken: Collection[str]) -> str:
    """A name like `text` that is not taken, and that can be part of a file's name."""
    name = re.sub(r"[^a-z0-9._]+", "-", text.lower()).strip("-._")[:_LONGEST_NAME] or "unnamed"
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if candidate not in taken)
