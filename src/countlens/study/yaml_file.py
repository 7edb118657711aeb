"""Reading a config file, and the mistakes that YAML lets pass without a word."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from countlens.core.errors import InputError

Keys = dict[str, Any]
"""A config as it is written, before it is parsed."""

_DEEPEST = 8  # An anchor can make a map hold itself.
_PASSED_ON = frozenset({"processor", "template_options", "body"})  # No schema checks what stands under these.
_PLAIN_WHOLE_NUMBER = re.compile(r"0|[1-9]\d*")
_MISLEADING_NUMBER = re.compile(r"0+[1-7]\d+|[1-9]\d{0,2}\.000")  # 010 is octal, and 1.000 may mean a thousand.


def read_yaml(path: Path) -> Keys:
    try:
        content = yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    except yaml.MarkedYAMLError as error:
        marks = filter(None, (error.context_mark, error.problem_mark))
        lines = " and ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
        raise InputError(
            f"{path}, line {lines}: {error.problem}. Indent with spaces, and put text that starts with {{ or holds a "
            "colon in quotes."
        ) from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} can't be read as YAML in UTF-8: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines, as config/config.yaml does.")
    check_silent_mistakes(path)
    return content


def check_silent_mistakes(path: Path) -> None:
    """Refuse a key that is given twice, a text that a # cuts short, and a value that isn't read as it looks."""
    text = path.read_text(encoding="utf-8-sig")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:  # Snakemake also takes JSON, which may hold tabs.
        return
    for keys, value in _scalars(path, root, ()):
        if "prompts" in keys or keys[-1] in ("template", "prompt"):
            _check_comment(path, ".".join(keys), value, text[value.end_mark.index :])
        if keys[0] == "photos" and keys[2:3] == ("labels",):
            _check_cut_name(path, ".".join(keys), value, text[value.end_mark.index :])
        if fault := _misreading(keys, value):
            raise InputError(f"{path}, line {value.start_mark.line + 1}: in {'.'.join(keys)}, {fault}")


def _misreading(keys: tuple[str, ...], scalar: yaml.ScalarNode) -> str:
    """How YAML takes a key or a value for something else than it seems to be, if it does."""
    text, kind = scalar.value, scalar.tag.rpartition(":")[2]
    is_passed_on = not _PASSED_ON.isdisjoint(keys)
    if kind == "str":
        if is_passed_on and text.lower() in ("true", "false"):
            return f"{text!r} is text, which is taken for true whatever it says. Remove the quotes."
        if is_passed_on and text == keys[-1] and ":" in text:
            return f"{text!r} is a key without a value. Put a space after its colon."
        return ""
    is_class = keys[0] == "photos" and keys[2:3] == ("labels",)
    if is_class and kind not in ("null", "merge") and not _PLAIN_WHOLE_NUMBER.fullmatch(text):
        return f"{text} is not read as a name. Put it in quotes."
    if kind in ("int", "float") and _MISLEADING_NUMBER.fullmatch(text) and keys[-1] != "revision":
        return f"{text} is read as {yaml.safe_load(text):g}. Write the number plainly, or put a name in quotes."
    return ""


def _check_comment(path: Path, place: str, prompt: yaml.ScalarNode, following: str) -> None:
    """A comment after a quoted prompt or a whole sentence is meant. One with a placeholder or a question is not."""
    comment = re.match(r"[ \t]*(#.*)", following)
    if not comment or prompt.style or prompt.value.endswith((".", "?", "!")):
        return
    message = (
        f"{path}, line {prompt.end_mark.line + 1}: # starts a comment, so {place} is just {prompt.value!r}. "
        "Put the prompt in quotes."
    )
    if re.search(r"\{\w+\}|\?", comment[1]):
        raise InputError(message)
    print(f"Note: {message}", file=sys.stderr)


def _check_cut_name(path: Path, place: str, name: yaml.ScalarNode, following: str) -> None:
    """No rule tells every comment from the rest of a wording, so only "size #8 screws" is refused.

    "size # 8" and "signs with #tags" get a note. Any other comment passes, and so does all after two spaces.
    """
    if name.style or not re.match(r" #([^\s#]| \d)", following):
        return
    message = (
        f"{path}, line {name.end_mark.line + 1}: # starts a comment, so {place} is just {name.value!r}. "
        "Put the whole text in quotes. If a comment is meant, put two spaces before the #."
    )
    if re.match(r" #\d", following):
        raise InputError(message)
    print(f"Note: {message}", file=sys.stderr)


def _scalars(
    path: Path, node: yaml.Node | None, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], yaml.ScalarNode]]:
    """Each key and plain value, with the keys that lead to it. Raises InputError at a key that is given twice."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    for item in items:
        if isinstance(item, yaml.ScalarNode) and keys:
            yield keys, item
    if not isinstance(node, yaml.MappingNode) or len(keys) >= _DEEPEST:
        return
    line_of: dict[str, int] = {}
    for key, value in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        if name in line_of and name != "<<":
            raise InputError(
                f"{path}: {'.'.join([*keys, name])} is given twice, on lines {line_of[name]} and {line}, and the first "
                "would be dropped. Make one entry of the two."
            )
        line_of[name] = line
        if isinstance(key, yaml.ScalarNode):
            yield (*keys, name), key
        yield from _scalars(path, value, (*keys, name))
