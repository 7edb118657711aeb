"""Getting a checkpoint, and refusing one that the adapters can't serve, before any job needs it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, OfflineModeIsEnabled

from countlens.core.digests import digest
from countlens.core.errors import InputError
from countlens.models.record import ADAPTER, ModelRecord, base_of, hash_checkpoint

_UNUSED = ["onnx/*", "*.onnx*", "*.gguf", "*.h5", "*.msgpack", "*.ot", "*.tflite", "*.mlmodel*"]
_PICKLED = ["*.bin", "*.pt", "*.pth"]
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".mp4")
_WEIGHTS = ["*.safetensors", *_PICKLED]


def fetch(entry: Mapping[str, Any], output: Path) -> None:
    fetch_model(output.stem, entry).write(output)


def fetch_model(name: str, entry: Mapping[str, Any]) -> ModelRecord:
    """Download the entry's checkpoint if it is on the hub, and resolve its revision."""
    checkpoint = entry["checkpoint"]
    if entry.get("kind") == "served":
        revision = digest([checkpoint, entry.get("revision") or entry["url"], entry.get("body")])
        return ModelRecord(name, checkpoint, revision, local=False, kind="served", body=entry.get("body", {}))
    folder = Path(checkpoint).expanduser()
    local = folder.is_dir()
    if not local:
        folder = _download(name, checkpoint, entry.get("revision"))
    if not any(fnmatch(file.name, pattern) for file in folder.iterdir() for pattern in _WEIGHTS):
        raise InputError(f"catalog.{name}.checkpoint: {checkpoint} holds no weights. Name a complete checkpoint.")
    _refuse_pointers(name, folder)
    if base := base_of(folder):
        if Path(base["checkpoint"]).expanduser().is_dir() and base_of(Path(base["checkpoint"]).expanduser()):
            raise InputError(f"catalog.{name}: {folder / ADAPTER} names another adapter as its base. Name the model.")
        try:
            entry = {**entry, "base": asdict(fetch_model(name, {**entry, "revision": None, **base}))}
        except InputError as error:
            raise InputError(f"{error} That name is `base_model_name_or_path` in {folder / ADAPTER}.") from None
    revision = hash_checkpoint(folder) if local else folder.name
    record = ModelRecord(**{**entry, "name": name, "revision": revision, "local": local})
    if record.library != "open_clip" and not base:
        _check_config(record, folder / "config.json")
    return record


def _download(name: str, checkpoint: str, revision: str | None) -> Path:
    try:
        files = _listing(checkpoint, revision)
        pickles_needed = files and not any(file.endswith(".safetensors") for file in files)
        unused = _UNUSED if pickles_needed else _UNUSED + _PICKLED
        return Path(snapshot_download(checkpoint, revision=revision, ignore_patterns=unused))
    except GatedRepoError:
        raise InputError(
            f"catalog.{name}: {checkpoint} is gated. Accept its terms at https://huggingface.co/{checkpoint}, "
            "then run `hf auth login` (or set HF_TOKEN) and start again."
        ) from None
    except Exception as error:  # The hub client passes on the errors of whichever HTTP library it uses.
        if getattr(error, "errno", None) and not isinstance(error, OfflineModeIsEnabled):
            raise
        reason = "; ".join(str(one).strip().split("\n")[0] for one in (error.__cause__, error) if one)
        reason = "no valid hub id" if isinstance(error, HFValidationError) else reason
        raise InputError(
            f"catalog.{name}.checkpoint: '{checkpoint}' is no folder here and can't be had from the hub "
            f"({reason}). Check the spelling and `revision`; for a private or gated model run `hf auth login` "
            "with a token that may read it; "
            "without internet, set HF_HUB_OFFLINE=1 to use the cache."
        ) from None


def _listing(checkpoint: str, revision: str | None) -> list[str]:
    """The hub's or, where that can't be had, the cache's. The download then says what is wrong, if anything is."""
    with suppress(Exception):
        if not constants.HF_HUB_OFFLINE:
            return HfApi().list_repo_files(checkpoint, revision=revision)
    with suppress(Exception):
        return [file.path for file in get_cached_repo_tree(checkpoint, revision=revision)]
    return []


def _refuse_pointers(name: str, folder: Path) -> None:
    unused = _UNUSED + (_PICKLED if any(folder.glob("*.safetensors")) else [])
    for file in sorted(filter(Path.is_file, folder.iterdir())):
        needed = not any(fnmatch(file.name, pattern) for pattern in unused) and file.suffix not in _PICTURES
        if needed and file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs"):
            raise InputError(
                f"catalog.{name}: {file} is a git-lfs pointer, not the file itself. Run `git lfs pull` in {folder}."
            )


def _check_config(record: ModelRecord, path: Path) -> None:
    if not path.is_file():
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} has no config.json. For an open_clip checkpoint, set "
            "`kind: dual-encoder` and `library: open_clip`."
        )
    config = json.loads(path.read_text(encoding="utf-8"))
    language_model = config.get("text_config", config).get("model_type", "")
    if record.kind == "generative" and "t5" in language_model:
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} has a T5 language model, whose image and answer sit in "
            "different stacks. countlens needs a decoder-only one, such as the OPT or Vicuna variant."
        )
