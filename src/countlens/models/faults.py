"""Which results of the first release are wrong because of their checkpoint. Light enough for planning."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from countlens.core.ask import ask_library
from countlens.core.digests import remembered
from countlens.core.errors import InputError
from countlens.core.stamps import Stamp


def wrong_answers(stamp: Stamp) -> str:
    if not (found := _audit(stamp["model"])):
        return (
            "its answers are wrong if the checkpoint has a PEFT adapter beside it, or ends its turn with a token that "
            "its generation config lacks. That can't be checked without the checkpoint and transformers"
        )
    if found["adapter"]:
        return "it measured the base model, without the PEFT adapter that lies beside it"
    return "its answers run on past the model's end of turn" if found.get("missed_stop") else ""


def wrong_end_token(stamp: Stamp) -> str:
    wrong = _audit(stamp["model"]).get("end_token", stamp["end_token"]) != stamp["end_token"]
    return "`full` heads learn from it to end a reply with a token that doesn't stop the model" if wrong else ""


@cache
def _audit(model: str) -> dict[str, Any]:
    record = Path(f"results/models/{model}.json")
    try:
        found = remembered("audit", [record], lambda: ask_library("models.local.audit:audit", [str(record)]))
        return dict(json.loads(found or "{}"))
    except (InputError, OSError):
        return {}
