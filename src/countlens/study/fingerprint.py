"""Hashes for rule params, since Snakemake sees neither edits to the library nor the files in a folder."""

import ast
import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
# These decide how a job runs or fails, never what a finished job wrote.
_PLUMBING = {"countlens", "countlens.core.errors", "countlens.core.jobs", "countlens.core.files"}


def stable(value: Any) -> str:
    """JSON that doesn't depend on the order of keys."""
    return json.dumps(value, sort_keys=True)


@cache
def code_hash(script: Path, *modules: str) -> str:
    """A hash of the script, of `modules`, and of the library modules that they import at their top level.

    Comments, docstrings and formatting don't count.
    """
    sources = {"": _parse(script)}
    pending = [*sources[""][1], *(f"countlens.{module}" for module in modules)]
    while pending:
        name = pending.pop()
        path = _PACKAGE.parent.joinpath(*name.split(".")).with_suffix(".py")
        if name not in sources and name not in _PLUMBING and path.is_file():
            sources[name] = _parse(path)
            pending += sources[name][1]
    return hashlib.sha256(stable({name: code for name, (code, _) in sources.items()}).encode()).hexdigest()[:16]


@cache
def _parse(path: Path) -> tuple[str, list[str]]:
    """A file's code without its prose, and the names that it imports from the library."""
    tree = ast.parse(path.read_bytes())
    imports = [
        name
        for node in tree.body
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("countlens")
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    ]
    return stable(_shape(tree)), imports


def _shape(node: Any) -> Any:
    """The syntax tree without empty fields, which newer versions of Python add."""
    if isinstance(node, ast.AST):
        fields = {name: _shape(value) for name, value in ast.iter_fields(node) if value is not None and value != []}
        return [type(node).__name__, fields]
    if isinstance(node, list):
        return [
            _shape(item) for item in node if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))
        ]
    return repr(node)


@cache
def list_files(path: str | None) -> list[tuple[str, int, int]]:
    """Name, size and time of a file or of all files in a folder. Hidden ones don't count, and an address has none."""
    root = Path(path or os.devnull).expanduser()
    written = {Path(name).resolve() for name in ("results", "logs", "exports")}
    files = [root] if root.is_file() else []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder).resolve()
        targets = {name: (here / name).resolve() for name in subfolders if not name.startswith(".")}
        # Neither a link back to a parent, nor what the run itself writes.
        subfolders[:] = [name for name, to in targets.items() if not here.is_relative_to(to) and to not in written]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(
        (str(file.relative_to(root)), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()
    )


def files_hash(*paths: str | None) -> str:
    return hashlib.sha256(stable([list_files(path) for path in paths]).encode()).hexdigest()[:16]
