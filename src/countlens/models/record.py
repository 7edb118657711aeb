"""A fetched model: its catalog entry and the exact revision that every job loads."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.core.files import Stamp, write_text


@dataclass(frozen=True)
class ModelRecord:
    """`revision` is a commit on the hub or, for a folder, a hash of its files."""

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

    @classmethod
    def read(cls, path: Path) -> "ModelRecord":
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(asdict(self), indent=2, sort_keys=True) + "\n")

    def stamp(self) -> Stamp:
        return {"model": self.name, "checkpoint": self.checkpoint, "revision": self.revision}

    def folder(self) -> Path:
        """Where the files lie. Never uses the network, so that compute nodes can be offline."""
        from huggingface_hub import constants

        snapshot = f"models--{self.checkpoint.replace('/', '--')}/snapshots/{self.revision}"
        folder = Path(self.checkpoint).expanduser() if self.local else Path(constants.HF_HUB_CACHE, snapshot)
        if not folder.is_dir():
            raise InputError(
                f"The files of model '{self.name}' are not at {folder}. On a machine with internet access and "
                "the same HF_HOME, run `snakemake --cores 1 fetch`. If the cache was emptied since then, "
                f"`hf download {self.checkpoint} --revision {self.revision}` restores it and reruns nothing."
            )
        return folder
