"""A model's entry in the catalog, and its two parts: what the model is, and how a server of it is reached."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, model_validator
from pydantic.json_schema import SkipJsonSchema

from countlens.core.digests import digest
from countlens.core.errors import InputError, require_known
from countlens.core.specs import (
    Count,
    Device,
    DisplayName,
    Distinct,
    Dtype,
    Name,
    Numeric,
    Positive,
    PositiveNumber,
    Rate,
    Spec,
    Tokens,
)
from countlens.models.kinds import KINDS, ModelKind, find_kind
from countlens.models.logged import Log, LogColumns, LogFile, Missing, refuse_faulty_files

_ONLY_SERVED = ("url", "key_variable", "concurrency", "retries", "timeout", "body", "longest_side")
_ONLY_LOCAL = (
    *("library", "architecture", "processor", "template", "template_options", "text_first"),
    *("dtype", "device", "gpus", "base", "base_checkpoint", "base_revision", "steps"),
)
_ONLY_LOGGED = ("log", "columns", "prompt", "missing")
_NOT_LOGGED = (*_ONLY_SERVED, *_ONLY_LOCAL, "revision", "trust_remote_code", "batch_size", "max_new_tokens")
_INHERITED = {
    *("kind", "library", "architecture", "processor", "template", "template_options", "text_first"),
    *("trust_remote_code", "dtype", "device", "gpus", "batch_size", "max_new_tokens", "billions", "learning_rates"),
}
_SET_BY_US = {"model", "messages", "stream", "max_tokens", "n"}

PublishedName = Literal[
    "CLIP", "CoCa", "InternVL3", "LLaVA-Interleave", "LLaVA-OneVision", "PaliGemma 2", "Qwen2-VL",
    "BLIP-2", "InstructBLIP", "LLaVA-NeXT", "Molmo",
]  # fmt: skip


class ModelSource(Spec):
    """The keys of a catalog entry that make it the model that it is."""

    checkpoint: str = Field(min_length=1, description="A hub id or a folder.")
    revision: str | None = Field(default=None, description="A commit or tag on the hub; quote it if it is all digits.")
    kind: str = "generative"
    library: str = "transformers"
    architecture: str | None = Field(default=None, description="The name of the architecture in open_clip.")
    processor: dict[str, JsonValue] = Field(default={}, description="Options for the processor.")
    template: Annotated[str, Field(pattern=r"\{text\}")] | None = Field(
        default=None, description="The prompt form, which holds {text}."
    )
    template_options: dict[str, JsonValue] = Field(
        default={}, description="Variables of the chat template, such as {enable_thinking: false}."
    )
    text_first: bool = False
    trust_remote_code: bool = False
    url: str | None = None
    body: dict[str, JsonValue] = Field(
        default={}, description="Further fields of each request, such as {reasoning_effort: low}."
    )
    longest_side: Positive | None = Field(default=None, description="The most pixels on a side of a sent image.")

    # Filled in from the entry that `base` names
    base_checkpoint: SkipJsonSchema[str | None] = None
    base_revision: SkipJsonSchema[str | None] = None

    @property
    def model_kind(self) -> ModelKind:
        return find_kind(self.kind, self.library)

    def recorded_options(self) -> dict[str, Any]:
        """The keys that the model's record holds as they are."""
        return self.model_dump(exclude={"revision", "url", "base_checkpoint", "base_revision"})

    def served_revisions(self) -> list[str]:
        """A served model's revision, and after it those that the same model has where its entry is spelt otherwise.

        A URL may end in a slash, and an empty `body` may be written or left out. Journals rest on these hashes.
        """
        places = [self.revision or self.url]
        if self.url and not self.revision:
            places += [self.url.rstrip("/"), self.url.rstrip("/") + "/"]
        bodies = [self.body if "body" in self.model_fields_set else None, self.body or None, self.body]
        scaling = [self.longest_side] if self.longest_side else []
        revisions = [digest([self.checkpoint, place, body, *scaling]) for place, body in product(places, bodies)]
        return list(dict.fromkeys(revisions))


class Fetching(Spec):
    """A model to be fetched. A folder counts by its files, so that moving it changes no key."""

    source: ModelSource
    files: str | None = None  # The hash of a folder's files
    base_files: str | None = None  # And that of its base's, if that is a folder too

    def identity(self, fingerprint: object = None) -> dict[str, JsonValue]:
        values = self.source.identity()
        if self.files:
            values["checkpoint"] = self.files
        if self.base_files:
            values["base_checkpoint"] = self.base_files
        return values


class Connection(Spec):
    """How a served model is reached. None of it is stored with the answers."""

    url: str
    key_variable: str | None = None
    concurrency: int = 8
    retries: int = 5
    timeout: float = 300  # In seconds


class LearningRates(Spec):
    """Fixed rates for the `full` repair."""

    scenes: Rate | None = None
    photos: Rate | None = None


class CatalogEntry(ModelSource):
    """An entry looks like mine: {checkpoint: org/name}."""

    key_variable: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=256, description="The most requests at a time."), Numeric] = 8
    retries: Annotated[int, Field(ge=0, le=100), Numeric] = 5
    timeout: Annotated[float, Field(gt=0, le=86_400, description="The most seconds for a reply."), Numeric] = 300
    gpus: Positive = Field(default=1, description="The GPUs that a cluster job asks for.")
    dtype: Dtype | None = None
    device: Device | None = None
    batch_size: Positive | None = None
    max_new_tokens: Tokens | None = None
    billions: PositiveNumber = Field(default=8, description="The number of parameters in billions.")
    learning_rates: LearningRates = LearningRates()
    display_name: DisplayName | None = None
    published: PublishedName | None = Field(default=None, description="The name of the model in one of the two papers.")

    # Of a fine-tuned model, or of a training run
    base: Name | None = Field(default=None, description="The model that it was trained from, by its name here.")
    steps: Annotated[tuple[Count, ...], Field(min_length=1), Distinct] | None = Field(
        default=None, description="List the steps to take of those that the * in `checkpoint` matches."
    )
    passed_over: SkipJsonSchema[dict[str, str]] = Field(
        default={}, description="Filled in: by folder, why a match of the * is no checkpoint of the run."
    )

    # Of a logged model
    log: Annotated[str | dict[Name, str | LogFile] | None, BeforeValidator(refuse_faulty_files)] = Field(
        default=None, description="Give the file of answers, or one for each dataset, as {cells: answers.csv}."
    )
    columns: LogColumns | None = None
    prompt: Name = Field(default="open", description="The name of the way of asking that the answers stand under.")
    missing: Missing = "refuse"

    @model_validator(mode="before")
    @classmethod
    def _name_logged_model(cls, entry: object) -> object:
        """A logged model needs no `checkpoint`, which for it is only a name in the report."""
        if isinstance(entry, dict) and (entry.get("kind") == "logged" or "log" in entry):
            return {"checkpoint": "another tool's log"} | entry
        return entry

    @property
    def is_pattern(self) -> bool:
        """Whether it stands for all the checkpoints of a training run."""
        return "*" in self.checkpoint and self.model_kind.is_local

    def inheriting(self, base: "CatalogEntry") -> "CatalogEntry":
        """With the settings of `base` wherever it has none of its own."""
        own = self.model_dump(exclude_unset=True)
        keys = base.model_dump(exclude_unset=True, include=_INHERITED) | own
        for options in keys.keys() & {"processor", "template_options"}:
            keys[options] = getattr(base, options) | getattr(self, options)
        return CatalogEntry.model_validate(keys | {"base_checkpoint": base.checkpoint, "base_revision": base.revision})

    def logs(self, name: str, tests: Sequence[str]) -> dict[str, Log]:
        """A logged model's logs by dataset. `tests` are the study's datasets that it can have answers about."""
        place, files = f"catalog.{name}.log", self.log or {}
        if isinstance(files, str):
            if len(tests) != 1:
                raise InputError(
                    f"{place}: say which dataset the answers are about, as `log: {{DATASET: {files}}}`. "
                    f"This study has {', '.join(tests) or 'none'}."
                )
            files = {tests[0]: files}
        logs = {}
        for dataset, file in files.items():
            own = LogFile(file=file) if isinstance(file, str) else file
            columns = own.columns or self.columns
            if columns is None:
                raise InputError(
                    f"catalog.{name}: name the log's columns, as `columns: {{id: file_name, answer: prediction}}`."
                )
            prompt = own.prompt or self.prompt
            logs[dataset] = Log(place=place, file=own.file, columns=columns, prompt=prompt, missing=self.missing)
        return logs

    @property
    def source(self) -> ModelSource:
        """Unless a served model has a `revision`, only its address tells it from another of the same name."""
        values = {name: getattr(self, name) for name in ModelSource.model_fields.keys() & self.model_fields_set}
        if self.revision:
            values["url"] = None
        return ModelSource(**values)

    @property
    def connection(self) -> Connection | None:
        if self.url is None:
            return None
        return Connection(**{name: getattr(self, name) for name in Connection.model_fields})

    def check(self, name: str) -> None:
        """Refuse keys that don't go together. No message repeats a value, which may be a key in the wrong place."""
        place = f"catalog.{name}"
        require_known(f"{place}.kind", [self.kind], dict.fromkeys(kind.name for kind in KINDS), "kind")
        if any(kind.logged for kind in KINDS if kind.name == self.kind):
            self._check_log(place)
            return
        if keys := self.model_fields_set.intersection(_ONLY_LOGGED):
            raise InputError(f"{place}.{min(keys)} is for another tool's answers. Add `kind: logged`, or remove it.")
        served = any(kind.served for kind in KINDS if kind.name == self.kind)
        for key in _ONLY_LOCAL if served else _ONLY_SERVED:
            if key in self.model_fields_set:
                fix = "Add `kind: served`, or remove it."
                if served:
                    fix = "The server decides that; options for it go under `body`."
                raise InputError(f"{place}.{key} has no effect on this kind of model. {fix}")
        self._check_library(place)
        if served:
            self._check_server(place)
        elif self.checkpoint.count("*") > 1:
            raise InputError(f"{place}.checkpoint: write one *, where the step stands, as in out/checkpoint-*.")
        elif self.steps and not self.is_pattern:
            raise InputError(f"{place}.steps needs a * in `checkpoint` where the step stands, as in out/checkpoint-*.")

    def _check_log(self, place: str) -> None:
        if keys := self.model_fields_set.intersection(_NOT_LOGGED):
            raise InputError(f"{place}.{min(keys)} has no effect on a logged model, which is never run. Remove it.")
        files = self.log.values() if isinstance(self.log, dict) else [self.log]
        if not (self.log and all(files)):
            raise InputError(f"{place}.log: name the file of answers, or one for each dataset, as {{cells: a.csv}}.")

    def _check_library(self, place: str) -> None:
        require_known(f"{place}.library", [self.library], dict.fromkeys(kind.library for kind in KINDS), "library")
        kinds = [kind.name for kind in KINDS if kind.library == self.library]
        if self.kind not in kinds:
            raise InputError(f"{place}: a model of {self.library} needs `kind: {kinds[0]}`.")

    def _check_server(self, place: str) -> None:
        if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", self.url or ""):
            raise InputError(
                f"{place}.url: give the server's address, such as http://localhost:8000/v1, with no password or "
                "query in it. A key goes in an environment variable, which `key_variable` names."
            )
        if self.key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise InputError(
                f"{place}.key_variable: give the name of an environment variable, in capitals, such as MY_API_KEY. "
                "The key itself must not be in the config."
            )
        if taken := self.body.keys() & _SET_BY_US:
            raise InputError(
                f"{place}.body.{min(taken)} is set by countlens. Remove it; for the length, set `max_new_tokens`."
            )


def checkpoint_name(run: str, step: int) -> str:
    """The name of the model that a training run's checkpoint is."""
    return f"{run}-{step}"


def written_name(model: str, catalog: Mapping[str, CatalogEntry]) -> str:
    """The entry in which a user changes a model's settings: a repaired model's base, or a checkpoint's run."""
    name = model.partition("+")[0]
    run = name.rpartition("-")[0]
    steps = catalog[run].steps if run in catalog else None
    return run if name in [checkpoint_name(run, step) for step in steps or ()] else name
