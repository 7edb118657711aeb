"""Which classes of a user's photos are asked about, and in which words."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from countlens.core.errors import InputError, suggestion
from countlens.datasets.cells import label_key

Wanted = Mapping[str, str | None] | Sequence[str] | None

_PASCAL = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "TV monitor", "tv": "TV"}
_UNCHANGED = re.compile(
    r"(.*(?<![sui])s|skis|taxis|kiwis|emus|.*people|men|women|children|feet|teeth|mice|geese|cattle)"
)
_SINGULAR = {
    "lens": "lenses",
    "gas": "gases",
    "canvas": "canvases",
    "atlas": "atlases",
    "broccoli": "pieces of broccoli",
}


def phrases(classes: Collection[str], wanted: Wanted, default: Callable[[str], str]) -> dict[str, str]:
    """For each class that is asked about. A class is named in any letter case."""
    if not wanted:
        return {name: default(name) for name in classes}
    chosen: dict[str, str] = {}
    for key in wanted:
        same = [name for name in classes if name == str(key)] or [
            n for n in classes if label_key(n) == label_key(str(key))
        ]
        if not same:
            raise InputError(
                f"`labels` names the class '{key}', which the photos' labels lack. {suggestion(str(key), classes)}"
            )
        given = wanted[key] if isinstance(wanted, Mapping) else None
        chosen |= {name: " ".join(given.split()) if given else default(name) for name in same}
    return chosen


def plural(name: str) -> str:
    """A name that is plural already stays as it is."""
    import inflect  # It takes seconds to import.

    if not re.search(r"[^\W\d_]", name):
        raise InputError(
            f"The class '{name}' has no word for a name, so no question can be asked about it. Name the classes under "
            f"the photos' `labels` in the config, such as labels: {{{name}: apples}}."
        )
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    noun, bracket, rest = " ".join(_PASCAL.get(name.lower(), name).replace("_", " ").split()).partition(" (")
    # Capitals with no vowel are an abbreviation.
    noun = " ".join(word if re.fullmatch(r"[B-DF-HJ-NP-TV-XZ]{1,5}s?", word) else word.lower() for word in noun.split())
    last = re.split(r"[ -]", noun)[-1]
    if not (last.isascii() and last.isalpha()):  # Not an English word.
        return noun + bracket + rest
    if last.isupper():
        noun += "s"
    elif last in _SINGULAR:
        noun = noun.removesuffix(last) + _SINGULAR[last]
    elif not _UNCHANGED.fullmatch(last) and not re.search(r"s (of|with|in|on) ", noun):
        noun = inflect.engine().plural_noun(noun)
    return noun + bracket + rest
