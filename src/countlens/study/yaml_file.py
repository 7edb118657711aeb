"""Reading a config file, and the slips that YAML lets pass without a word."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from countlens.analyses.plan import Config
from countlens.core.errors import InputError


def read_yaml(path: Path) -> Config:
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        lines = " and ".join(
            dict.fromkeys(str(mark.line + 1) for mark in (error.context_mark, error.problem_mark) if mark)
        )
        raise InputError(
            f"{path}, line {lines}: {error.problem}. Indent with spaces, and put text that starts with {{ or holds a "
            "colon in quotes."
        ) from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} can't be read as YAML in UTF-8: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines, as config/config.yaml does.")
    check_slips(path)
    return content


def check_slips(path: Path) -> None:
    text = path.read_text(encoding="utf-8-sig")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:  # Snakemake also takes JSON, which may hold tabs.
        return
    for keys, node in _walk(path, root, ()):
        is_prompt = "prompts" in keys or keys[-1] == "template"
        comment = re.match(r"[ \t]*(#.*)", text[node.end_mark.index :])
        if is_prompt and comment and not node.style and not node.value.endswith((".", "?", "!")):
            message = (
                f"{path}, line {node.end_mark.line + 1}: # starts a comment, so {'.'.join(keys)} is just "
                f"{node.value!r}. Put the prompt in quotes."
            )
            if re.search(r"\{\w+\}|\?", comment[1]):
                raise InputError(message)
            print(f"Note: {message}", file=sys.stderr)


def _walk(
    path: Path, node: yaml.Node | None, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], yaml.ScalarNode]]:
    if isinstance(node, yaml.ScalarNode) and keys:
        yield keys, node
    lines: dict[str, int] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) and len(keys) < 8 else []:
        name, line = str(key.value), key.start_mark.line + 1
        if name in lines and name != "<<":
            raise InputError(
                f"{path}: {'.'.join([*keys, name])} is given twice, on lines {lines[name]} and {line}, and the first "
                "would be dropped. Make one entry of the two."
            )
        lines[name] = line
        yield from _walk(path, value, (*keys, name))
