"""The placeholders in a prompt."""

import re
from typing import Any

from countlens.core.errors import InputError

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill(template: str, **values: Any) -> str:
    """Replace each {name} in one pass, so that braces in a user's label stay text."""
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), template)


def check_placeholders(place: str, text: str, names: set[str]) -> None:
    """A misspelt placeholder would reach the model as it stands."""
    if odd := re.search(r"\{\s+\w+\s*\}|\{\w+\s+\}|\{\{\s*\w+\s*\}\}", text):
        raise InputError(
            f"{place}: write {odd[0]} as {{{odd[0].strip('{ }')}}}, with one pair of braces and no spaces."
        )
    found = set(_PLACEHOLDER.findall(text))
    if unknown := found - names:
        options = ", ".join(f"{{{name}}}" for name in sorted(names)) or "none"
        raise InputError(f"{place}: unknown placeholder {{{min(unknown)}}}. This prompt can have: {options}.")
    if missing := names - found - {"label"}:
        raise InputError(f"{place}: add the placeholder {{{min(missing)}}}.")
