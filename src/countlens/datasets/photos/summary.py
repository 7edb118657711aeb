"""What planning has found in a user's photos, before their dataset file is written."""

from pydantic import BaseModel


class FolderSummary(BaseModel):
    content: str  # As the dataset's stamp will have it
    n_questions: int
    n_photos: int
    notes: tuple[str, ...]
    given_splits: tuple[str | None, ...]  # Those that the labels name
    used_splits: tuple[str, ...]  # Those of the dataset, which countlens may have drawn
