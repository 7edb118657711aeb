"""Getting a checkpoint, and refusing one that no backend can serve, before any job needs it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, constants, get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, OfflineModeIsEnabled

from countlens.core.errors import InputError
from countlens.core.files import read_json
from countlens.core.stamps import read_stamp
from countlens.models.counter.file import BASE_FILE, COUNTER_FILE, is_counter, read_base
from countlens.models.families import PINNED_CODE, family_feeding, has_whole_processor, model_type, processor_folder
from countlens.models.provenance import Provenance
from countlens.models.record import ADAPTER, ModelRecord, ModelStamp, base_of, hash_checkpoint, hash_trained
from countlens.models.specs import Fetching, ModelSource

_OTHER_FORMATS = ["onnx/*", "*.onnx*", "*.gguf", "*.h5", "*.msgpack", "*.ot", "*.tflite", "*.mlmodel*"]
_PICKLED = ["*.bin", "*.pt", "*.pth"]
_WEIGHTS = ["*.safetensors", *_PICKLED]
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".mp4")


def fetch(settings: Fetching, output: Path) -> None:
    """The job that writes a model's record. The model is named after the file."""
    fetch_model(output.stem, settings.source).write(output)


def fetch_model(name: str, source: ModelSource) -> ModelRecord:
    """Download the checkpoint if it is on the hub, and resolve its revision."""
    if source.model_kind.logged:
        raise InputError(f"catalog.{name}: {source.model_kind.limitation}. List it under `models` in a study.")
    if source.model_kind.served:
        revision, *others = source.served_revisions()
        record = ModelRecord.of(name, source, revision, local=False)
        return replace(record, other_revisions=tuple(others), long_answers=True)

    folder = Path(source.checkpoint).expanduser()
    local = folder.is_dir()
    if not local and "*" in source.checkpoint:
        raise InputError(f"catalog.{name} is a whole training run. Name the folder of one of its checkpoints.")
    if not local:
        folder = _download(name, source)
    if not any(_matches(file, _WEIGHTS) for file in folder.iterdir()):
        raise InputError(
            f"catalog.{name}.checkpoint: {source.checkpoint} holds no weights. Name a complete checkpoint."
        )
    _refuse_pointers(name, folder)
    if is_counter(folder):
        return _fetch_counter(name, source, folder)

    inherits_from = _fetch_named_base(name, source, folder)
    if inherits_from is None:
        base = _fetch_base(name, source, folder)
    elif _is_adapter(folder):
        base = inherits_from
    else:
        base = None
    hash_folder = hash_trained if inherits_from else hash_checkpoint
    revision = hash_folder(folder) if local else folder.name  # The hub's cache names a folder after its commit.
    provenance, ancestor = Provenance.read(folder), inherits_from or base
    base_folder = base.folder() if base else folder
    processor = processor_folder(folder, base_folder, inherits_from.folder() if inherits_from else None)
    record = replace(
        ModelRecord.of(name, source, revision, local),
        family_options=family_feeding(source, folder, base_folder, processor),
        base=base,
        inherits_from=inherits_from,
        learned_photos=provenance.learned_photos + (ancestor.learned_photos if ancestor else ()),
        learned_sketches=provenance.learned_sketches + (ancestor.learned_sketches if ancestor else ()),
    )
    if record.library != "open_clip" and base is None:
        _check_config(record, folder / "config.json")
    return record


def _fetch_counter(name: str, source: ModelSource, folder: Path) -> ModelRecord:
    """An exported counter says which model it belongs to, and how that is fed."""
    if not Path(source.checkpoint).expanduser().is_dir():
        raise InputError(
            f"catalog.{name}: {source.checkpoint} is a counter, which must be a folder here. Run "
            f"`hf download {source.checkpoint} --local-dir FOLDER`, and name that."
        )
    try:
        base = fetch_model(name, read_base(folder).model_copy(update={"trust_remote_code": source.trust_remote_code}))
    except InputError as error:
        raise InputError(f"{error} That is the counter's base model, which {folder / BASE_FILE} names.") from None
    trained_on = read_stamp(folder / COUNTER_FILE, ModelStamp).revision
    # An earlier release's revision of a folder took in all its files.
    is_same = base.revision == trained_on or (base.local and replace(base, revision=trained_on).is_in(base.folder()))
    if not is_same:
        raise InputError(
            f"catalog.{name}: the counter was trained on other weights than those now in {base.checkpoint}, and would "
            f"count wrongly. Put them back, or name their folder in {folder / BASE_FILE}."
        )
    provenance = Provenance.read(folder)
    return replace(
        base,
        checkpoint=source.checkpoint,
        revision=hash_checkpoint(folder),
        local=True,
        base=base,
        learned_photos=provenance.learned_photos + base.learned_photos,
        learned_sketches=provenance.learned_sketches + base.learned_sketches,
    )


def _fetch_base(name: str, source: ModelSource, folder: Path) -> ModelRecord | None:
    """If the folder holds only an adapter, fetch the model that it adapts, with the options of the adapter's entry."""
    base = base_of(folder)
    if base is None:
        return None
    base_folder = Path(base.checkpoint).expanduser()
    if base_folder.is_dir() and base_of(base_folder):
        raise InputError(f"catalog.{name}: {folder / ADAPTER} names another adapter as its base. Name the model.")
    base_source = source.model_copy(update={"checkpoint": base.checkpoint, "revision": base.revision})
    try:
        return fetch_model(name, base_source)
    except InputError as error:
        raise InputError(f"{error} That name is `base_model_name_or_path` in {folder / ADAPTER}.") from None


def _is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER).is_file() and not (folder / "config.json").is_file()


def _fetch_named_base(name: str, source: ModelSource, folder: Path) -> ModelRecord | None:
    """The model that the entry names as `base`, unless the checkpoint in `folder` shows that it comes from another."""
    if source.base_checkpoint is None:
        return None
    keys = {"checkpoint": source.base_checkpoint, "revision": source.base_revision}
    try:
        base = fetch_model(name, source.model_copy(update=keys | {"base_checkpoint": None, "base_revision": None}))
    except InputError as error:
        raise InputError(f"{error} That is the checkpoint of its `base`.") from None
    place = f"catalog.{name}.base"
    if base.base:
        raise InputError(f"{place}: {base.checkpoint} holds only an adapter or a counter. Name a whole model.")

    if _is_adapter(folder):
        adapted = base_of(folder)
        if adapted and _is_other_model(adapted.checkpoint, base):
            raise InputError(
                f"{place}: {folder / ADAPTER} says that it adapts {adapted.checkpoint}, not {base.checkpoint}. "
                "Name that model as `base`, or correct `base_model_name_or_path` if the two have the same weights."
            )
    elif model_type(folder) not in ("", model_type(base.folder())):
        raise InputError(
            f"{place}: {folder} is of the family '{model_type(folder)}', and {base.checkpoint} of "
            f"'{model_type(base.folder())}'. Name the model that it was trained from."
        )
    if not has_whole_processor(folder) and _has_other_tokenizer(folder, base.folder()):
        raise InputError(
            f"{place}: {folder} has other tokens or another chat template than {base.checkpoint}, whose processor "
            "would feed it wrongly. Save the run's own processor into it, with processor.save_pretrained()."
        )
    return base


def _is_other_model(adapted: str, base: ModelRecord) -> bool:
    """An adapter names its base as the machine that trained it did. A path that is not here says nothing."""
    folder = Path(adapted).expanduser()
    if folder.is_dir():
        return not (folder.samefile(base.folder()) or hash_checkpoint(folder) == hash_checkpoint(base.folder()))
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", adapted) is not None
    return is_hub_id and not base.local and folder.name.lower() != Path(base.checkpoint).name.lower()


def _has_other_tokenizer(folder: Path, base_folder: Path) -> bool:
    """As far as the files that both have can show it."""
    vocabularies = [_vocabulary_size(one) for one in (folder, base_folder)]
    templates = [one / "chat_template.jinja" for one in (folder, base_folder)]
    if all(vocabularies) and len(set(vocabularies)) > 1:
        return True
    return all(map(Path.is_file, templates)) and len({file.read_bytes().strip() for file in templates}) > 1


def _vocabulary_size(folder: Path) -> int | None:
    config = read_json(folder / "config.json")
    size: int | None = (config.get("text_config") or {}).get("vocab_size") or config.get("vocab_size")
    return size


def _download(name: str, source: ModelSource) -> Path:
    checkpoint = source.checkpoint
    source = source.model_copy(update={"revision": source.revision or PINNED_CODE.get(checkpoint)})
    try:
        files = _list_files(source)
        only_pickles = bool(files) and not any(file.endswith(".safetensors") for file in files)
        unused = _unused_patterns(only_pickles)
        return Path(snapshot_download(checkpoint, revision=source.revision, ignore_patterns=unused))
    except GatedRepoError:
        raise InputError(
            f"catalog.{name}: {checkpoint} is gated. Accept its terms at https://huggingface.co/{checkpoint}, "
            "then run `hf auth login` (or set HF_TOKEN) and start again."
        ) from None
    except Exception as error:  # The hub client passes on the errors of whichever HTTP library it uses.
        from_the_system = getattr(error, "errno", None) and not isinstance(error, OfflineModeIsEnabled)
        if from_the_system:  # Such as a full disk
            raise
        raise InputError(
            f"catalog.{name}.checkpoint: '{checkpoint}' is no folder here and can't be had from the hub "
            f"({_reason(error)}). Check the spelling and `revision`; for a private or gated model run `hf auth login` "
            "with a token that may read it; without internet, set HF_HUB_OFFLINE=1 to use the cache."
        ) from None


def _list_files(source: ModelSource) -> list[str]:
    """Ask the hub or, where that fails, the cache. The download then says what is wrong, if anything is."""
    if not constants.HF_HUB_OFFLINE:
        with suppress(Exception):
            return HfApi().list_repo_files(source.checkpoint, revision=source.revision)
    with suppress(Exception):
        return [file.path for file in get_cached_repo_tree(source.checkpoint, revision=source.revision)]
    return []


def _reason(error: Exception) -> str:
    """The first line of a download's error, after that of its cause."""
    if isinstance(error, HFValidationError):
        return "no valid hub id"
    errors = [error.__cause__, error] if error.__cause__ else [error]
    return "; ".join(str(one).strip().split("\n")[0] for one in errors)


def _unused_patterns(only_pickles: bool) -> list[str]:
    """The files that no backend reads. Pickled weights are read only where there are no others."""
    return _OTHER_FORMATS if only_pickles else _OTHER_FORMATS + _PICKLED


def _matches(file: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch(file.name, pattern) for pattern in patterns)


def _refuse_pointers(name: str, folder: Path) -> None:
    """A clone without git-lfs has a small text in place of each large file."""
    unused = _unused_patterns(only_pickles=not any(folder.glob("*.safetensors")))
    for file in sorted(folder.iterdir()):
        if not file.is_file() or _matches(file, unused) or file.suffix in _PICTURES:
            continue
        if file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs"):
            raise InputError(
                f"catalog.{name}: {file} is a git-lfs pointer, not the file itself. Run `git lfs pull` in {folder}."
            )


def _check_config(record: ModelRecord, path: Path) -> None:
    if not path.is_file():
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} has no config.json. For an open_clip checkpoint, set "
            "`kind: dual-encoder` and `library: open_clip`."
        )
    config = read_json(path)
    language_model = config.get("text_config", config).get("model_type", "")
    if record.kind == "generative" and "t5" in language_model:
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} has a T5 language model, whose image and answer sit in "
            "different stacks. countlens needs a decoder-only one, such as the OPT or Vicuna variant."
        )
