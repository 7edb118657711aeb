"""A fetched model: its catalog entry and the exact revision that every job loads."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from countlens.core.digests import hash_files, is_system_file
from countlens.core.errors import InputError
from countlens.core.files import read_json, write_json
from countlens.core.fingerprints import Fingerprints
from countlens.core.stamps import Stamp
from countlens.models.counter.file import COUNTER_FILE, is_counter, read_base
from countlens.models.families import Feeding, processor_folder
from countlens.models.kinds import ModelKind, find_kind
from countlens.models.specs import Fetching, ModelSource

ADAPTER, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"

_TRAINING_STATE = re.compile(
    r"(optimizer|scheduler|scaler|rng_state|trainer_state|training_args)\b.*|rng_state_\d+\.pth"
)


class ModelStamp(Stamp):
    """Of a file that was made with a model."""

    model: str
    checkpoint: str
    revision: str
    trained_on: tuple[str, ...] = ()  # The datasets that a repaired model learned from
    family_options: Feeding | None = None  # As in the model's record


@dataclass(frozen=True)
class AttachedRepair:
    """What a study trained to turn a model into a repaired one."""

    folder: str  # By its documented path in the file, and by its real one once the record is read
    hash: str  # Of the file `weights` in that folder
    trained_on: tuple[str, ...]
    method: str = "adapter"
    weights: str = ADAPTER_WEIGHTS


@dataclass(frozen=True)
class ModelRecord:
    """`revision` is a commit on the hub or, for a folder, a hash of its files. For a served model, of where it is."""

    name: str
    checkpoint: str
    revision: str
    local: bool
    kind: str = "generative"
    library: str = "transformers"
    architecture: str | None = None
    processor: dict[str, Any] = field(default_factory=dict)
    template: str | None = None
    text_first: bool = False
    trust_remote_code: bool = False
    template_options: dict[str, Any] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=dict)  # Further fields of a served model's requests
    base: "ModelRecord | None" = None  # The model that a PEFT folder adapts, or that an exported counter joins
    inherits_from: "ModelRecord | None" = None  # The model that its entry names as `base`
    files: str | None = None  # The hash of a folder, where `revision` took in hidden files and the model card too
    repair: AttachedRepair | None = None
    learned_photos: tuple[str, ...] = ()  # Of an export: the hashes of the photos that it was trained on
    learned_sketches: tuple[str, ...] = ()  # And their sketches
    longest_side: int | None = None  # Of the images that a served model is sent
    other_revisions: tuple[str, ...] = ()  # Under which the journal may hold a served model's replies too
    long_answers: bool = False  # Off for a served model that a study met before `long_served_answers` existed

    family_options: Feeding | None = None
    """What the model gets from its family, where its entry is silent.

    They are no part of a key. They are settled when the model is fetched, and hold for all results that rest on this
    record, so a study's stored answers are never joined by differently fed ones.
    """

    @classmethod
    def of(cls, name: str, source: ModelSource, revision: str, local: bool) -> "ModelRecord":
        return cls(name=name, revision=revision, local=local, **source.recorded_options())

    @classmethod
    def read(cls, path: Path) -> "ModelRecord":
        """A repair lies in the same folder of the store as its record."""
        record = TypeAdapter(cls).validate_json(path.read_bytes())
        if record.repair is None:
            return record
        folder = path.resolve().parents[1] / Path(record.repair.folder).relative_to("results")
        return replace(record, repair=replace(record.repair, folder=str(folder)))

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    @property
    def model_kind(self) -> ModelKind:
        return find_kind(self.kind, self.library)

    @property
    def feeding(self) -> Feeding:
        """The entry's options together with the family's."""
        family = self.family_options or Feeding()
        return Feeding(
            processor=family.processor | self.processor,
            template=self.template or family.template,
            template_options=family.template_options | self.template_options,
        )

    def stamp(self) -> ModelStamp:
        return ModelStamp(
            model=self.name,
            checkpoint=self.checkpoint,
            revision=f"{self.revision}+{self.repair.hash}" if self.repair else self.revision,
            trained_on=self.repair.trained_on if self.repair else (),
            family_options=self.family_options,
        )

    def folder(self) -> Path:
        """Where the files lie. Never uses the network, so that compute nodes can be offline."""
        if self.local:
            folder = Path(self.checkpoint).expanduser()
            advice = "Put them back, or correct its `checkpoint`."
        else:
            from huggingface_hub import constants

            repository = f"models--{self.checkpoint.replace('/', '--')}"
            folder = Path(constants.HF_HUB_CACHE, repository, "snapshots", self.revision)
            advice = (
                "On a machine with internet access and the same HF_HOME, run `snakemake --cores 1 fetch`. If the "
                f"cache was emptied since then, `hf download {self.checkpoint} --revision {self.revision}` restores it "
                "and reruns nothing."
            )
        if not folder.is_dir():
            raise InputError(f"The files of model '{self.name}' are not at {folder}. {advice}")
        return folder

    def base_folder(self) -> Path:
        return self.base.base_folder() if self.base else self.folder()

    def processor_folder(self) -> Path:
        inherited = self.inherits_from.folder() if self.inherits_from else None
        return processor_folder(self.folder(), self.base_folder(), inherited)

    def as_base_keys(self) -> tuple[str, str | None]:
        """The checkpoint and the revision by which another folder names exactly this model."""
        return (str(self.folder().absolute()), None) if self.local else (self.checkpoint, self.revision)

    def repair_adapter(self) -> Path | None:
        """The folder of the study's own repair, if that is a PEFT adapter, which the backend then loads."""
        if self.repair and self.repair.weights == ADAPTER_WEIGHTS:
            return Path(self.repair.folder)
        return None

    def counter_folder(self) -> Path | None:
        """Where its counter lies, if it has one: the study's own, or an exported one."""
        if self.repair and self.repair.weights == COUNTER_FILE:
            return Path(self.repair.folder)
        if self.base and is_counter(self.folder()):
            return self.folder()
        return None

    def without_counter(self) -> "ModelRecord":
        """The base model of a model that has a counter."""
        if self.repair:
            return replace(self, name=self.name.partition("+")[0], repair=None)
        assert self.base is not None
        return self.base

    def as_peft_base(self) -> dict[str, str | None]:
        """The keys by which an adapter_config.json names this model."""
        checkpoint, revision = self.as_base_keys()
        return {"base_model_name_or_path": checkpoint, "revision": revision}

    def require_unchanged(self) -> None:
        """Refuse weights that are not those which the record was made for."""
        if self.repair and hash_weights(Path(self.repair.folder, self.repair.weights)) != self.repair.hash:
            raise InputError(
                f"{self.repair.folder} no longer holds the {self.repair.method} of '{self.name}'. Put it back, or "
                f"train it again with --forcerun results/models/{self.name}.json."
            )
        if self.local and not self.is_in(self.folder()):
            raise InputError(
                f"The files in {self.checkpoint} are no longer those that the study of '{self.name}' began with. "
                "Put those back, or run the study again to redo this model's results."
            )
        if self.inherits_from:
            self.inherits_from.require_unchanged()

    def is_in(self, folder: Path) -> bool:
        """Whether a folder holds the files of this local model."""
        known = self.files or self.revision
        if self.inherits_from:
            return known == hash_trained(folder)
        return known == hash_checkpoint(folder) or known == hash_checkpoint(folder, every_file=True)


def base_of(folder: Path) -> ModelSource | None:
    """The model that a folder adapts, if it holds only an adapter or a counter."""
    if is_counter(folder):
        return read_base(folder)
    if (folder / "config.json").is_file():
        return None
    adapter = read_json(folder / ADAPTER)
    if not adapter.get("base_model_name_or_path"):
        return None
    return ModelSource(checkpoint=adapter["base_model_name_or_path"], revision=adapter.get("revision") or None)


def hash_checkpoint(folder: Path, every_file: bool = False) -> str:
    """Of the files at its top, and of those of an adapter's base where that is a folder too.

    Hidden files, the licence and the model card are left out, unless `every_file` is set.
    """
    folders = [folder]
    if base := base_of(folder):
        folders.append(Path(base.checkpoint).expanduser())
    files = []
    for one in dict.fromkeys(folders):
        if one.is_dir():
            files += sorted(filter(Path.is_file, one.iterdir()))
    return hash_files(file for file in files if every_file or _affects_model(file.name))


def hash_trained(folder: Path) -> str:
    """Of a checkpoint whose entry has a `base`. The optimizer's state is left out, since people delete it."""
    files = sorted(file for file in folder.iterdir() if file.is_file() and _affects_model(file.name))
    return hash_files(file for file in files if not _TRAINING_STATE.fullmatch(file.name))


def fetching(source: ModelSource, fingerprints: Fingerprints) -> Fetching:
    """A checkpoint that is a folder comes with the hash of its files, and so does its base."""

    def files_of(place: str, hash_folder: Callable[[Path], str]) -> str | None:
        folder = Path(place).expanduser()
        found = fingerprints.of(place, lambda _: hash_folder(folder) if folder.is_dir() else place)
        return None if found == place else found

    if not source.model_kind.is_local:
        return Fetching(source=source)
    if source.base_checkpoint is None:
        return Fetching(source=source, files=files_of(source.checkpoint, hash_checkpoint))
    files, base_files = files_of(source.checkpoint, hash_trained), files_of(source.base_checkpoint, hash_checkpoint)
    return Fetching(source=source, files=files, base_files=base_files)


def hash_weights(file: Path) -> str:
    """Of a repair's weights. A missing file has a hash too, which matches no record."""
    return hash_files([file] if file.is_file() else [])


def _affects_model(name: str) -> bool:
    is_text = name.lower().endswith(".md") or name.lower().startswith(("licen", "readme", "notice"))
    return not (is_system_file(name) or is_text)
