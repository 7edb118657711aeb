"""What a label says about itself: that a detector made it, or that it is not to be counted on."""

from collections.abc import Mapping
from functools import cache

from countlens.core.errors import InputError

NOT_PREDICTIONS = "Give true labels, not predictions."
PERCENTAGES = range(20, 100)
"""The confidences that a detector reports, if it writes them as whole numbers."""

_CONFIDENCES = {"score", "scores", "confidence", "conf", "probability", "prob", "bboxscore", "detectionscore"}
_IGNORED = "an object is marked `ignore`, so either count could be disputed"
_GROUP = "a box is marked as a group of an unknown number of objects"
_DOUBTS = {
    **dict.fromkeys(("difficult", "isdifficult"), "an object is marked `difficult`, so either count could be disputed"),
    **dict.fromkeys(("ignore", "ignored", "isignore", "isignored"), _IGNORED),
    **dict.fromkeys(("iscrowd", "crowd", "groupof", "isgroupof"), _GROUP),
    "uncertain": "an object is marked `uncertain`, so either count could be disputed",
}
_QUANTITIES = {"count", "objectcount", "quantity", "qty"}
_UNSET = ("", "0", "0.0", "-1", "false", "no", "none", "unspecified", "[]")
_SET = ("1", "1.0", "true", "yes")


def doubt(marks: Mapping[str, object], place: str) -> str | None:
    """Why an object with these keys and values leaves its class's count unknown, if it does. Refuses a prediction."""
    found = None
    for name, value in marks.items():
        key = _key(name)
        if key in _CONFIDENCES and _is_confidence(value):
            raise InputError(
                f"{place}: its {name} of {value!s:.20} is a detector's confidence. {NOT_PREDICTIONS} "
                f"If a person has checked every label, remove `{name}` from them."
            )
        if key in _DOUBTS and is_set(name, value, place):
            found = _DOUBTS[key]
    return found


def several(marks: Mapping[str, object]) -> str | None:
    """Why an object with these keys and values may stand for several, if it may."""
    for name, value in marks.items():
        if _key(name) in _QUANTITIES and str(value).strip().lower() not in ("", "none", "1", "1.0"):
            return f"an object has a `{name}` other than 1, and may stand for several"
    return None


def is_set(name: str, value: object, place: str) -> bool:
    written = str(value).strip().lower()
    if written not in _SET + _UNSET:
        raise InputError(f"{place}: its {name} is {value!r:.60}. Write 0 or 1.")
    return written in _SET


@cache
def _key(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _is_confidence(value: object) -> bool:
    """Some tools give every label that a person drew the score 1, or 0. A small whole number is a person's grade."""
    try:
        score = float(str(value).strip("[]% \t\r\n").replace(",", "."))
    except ValueError:
        return False
    return not score.is_integer() or score in PERCENTAGES
