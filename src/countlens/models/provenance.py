"""countlens.json, in which an export says what a later study must know of it."""

import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, PositiveInt, ValidationError

from countlens.core.errors import InputError
from countlens.core.files import write_text

PROVENANCE = "countlens.json"


class PromptKeys(BaseModel):
    """The keys of a catalog entry that shape its prompts, and that a checkpoint's own files can't hold."""

    template: str | None = None
    template_options: dict[str, JsonValue] = {}
    text_first: bool = False


class Wording(BaseModel):
    """How a study asked a model for a count without options."""

    prompt: str  # It holds {label}.
    max_new_tokens: PositiveInt


class Provenance(BaseModel):
    learned_photos: tuple[str, ...] = ()
    """The `photo_hash` of each photo that a repair was trained or validated on."""

    learned_sketches: tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]{171}=$")], ...] = ()
    """Their sketches, by which a resized or re-encoded copy is known. See `countlens.datasets.photos.sketches`."""

    entry: PromptKeys = PromptKeys()

    wording: Wording | None = None
    """That in which the export was measured. `countlens count` asks it in the same."""

    @classmethod
    def read(cls, folder: Path) -> "Provenance":
        """Empty for a checkpoint that is no export."""
        file = folder / PROVENANCE
        if not file.is_file():
            return cls()
        try:
            return cls.model_validate_json(file.read_bytes())
        except ValidationError:
            raise InputError(f"{file} is damaged. Restore it, or export the model again.") from None

    def write(self, folder: Path) -> None:
        write_text(folder / PROVENANCE, self.model_dump_json(indent=1) + "\n")


def photo_hash(image_file: bytes) -> str:
    """It knows a file under any name, but not a resized or re-encoded copy."""
    return hashlib.sha256(image_file).hexdigest()
