"""How a served model is reached. None of it is stored with the answers. Light enough for planning."""

import re
from collections.abc import Mapping
from typing import Any, TypedDict

from countlens.core.errors import InputError

_ONLY_SERVED = ("url", "key_variable", "concurrency", "retries", "body")
_ONLY_LOCAL = (
    "library",
    "architecture",
    "processor",
    "template",
    "template_options",
    "text_first",
    "dtype",
    "device",
    "gpus",
)


class Connection(TypedDict):
    url: str
    key_variable: str | None
    concurrency: int
    retries: int


def connection_of(entry: Mapping[str, Any]) -> Connection | None:
    if entry.get("kind") != "served":
        return None
    return Connection(
        url=entry["url"],
        key_variable=entry.get("key_variable"),
        concurrency=entry.get("concurrency", 8),
        retries=entry.get("retries", 5),
    )


def check_entry(name: str, entry: Mapping[str, Any]) -> None:
    """No message repeats a value, which may be a key in the wrong place."""
    served = entry.get("kind") == "served"
    if key := next((key for key in (_ONLY_LOCAL if served else _ONLY_SERVED) if key in entry), None):
        fix = (
            "The server decides that; options for it go under `body`."
            if served
            else "Add `kind: served`, or remove it."
        )
        raise InputError(f"catalog.{name}.{key} has no effect on this kind of model. {fix}")
    if served and not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", entry.get("url", "")):
        raise InputError(
            f"catalog.{name}.url: give the server's address, such as http://localhost:8000/v1, with no password or "
            "query in it. A key goes in an environment variable, which `key_variable` names."
        )
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", entry.get("key_variable") or "_"):
        raise InputError(
            f"catalog.{name}.key_variable: give the name of an environment variable, in capitals, such as MY_API_KEY. "
            "The key itself must not be in the config."
        )
    if taken := entry.get("body", {}).keys() & {"model", "messages", "stream", "max_tokens", "n"}:
        raise InputError(
            f"catalog.{name}.body.{min(taken)} is set by countlens. Remove it; for the length, set `max_new_tokens`."
        )
