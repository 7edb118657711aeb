"""The words in which a study asked a model, which an export of its repair takes along."""

from pathlib import Path

from countlens.analyses.paths import answers_file
from countlens.core.stamps import read_stamp, stamp_fields
from countlens.inference.specs import OPEN, AnswersStamp
from countlens.models.provenance import Wording
from countlens.models.record import ModelRecord


def measured_wording(study: Path, model: ModelRecord) -> Wording | None:
    """That of its latest answers to the open question. Those of a dataset that the study has dropped may be older."""
    views = [view for view in study.glob(answers_file(model.name, "*")) if view.is_file()]
    for view in sorted(views, key=lambda view: view.lstat().st_mtime, reverse=True):
        if stamp_fields(view).get("skipped"):
            continue
        for way in read_stamp(view, AnswersStamp).settings.ways:
            if way.name == OPEN and way.prompt:
                return Wording(prompt=way.template, max_new_tokens=way.max_new_tokens)
    return None
