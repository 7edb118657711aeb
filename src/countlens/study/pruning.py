"""The parts of the store that a config doesn't use."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from countlens.analyses.paths import REPORT
from countlens.analyses.plan import Plan
from countlens.core.records import key_behind
from countlens.study.folder import remove_dangling_views
from countlens.study.graph import Graph
from countlens.study.migration.moving import WAITING, Migration
from countlens.study.outline import Outline
from countlens.study.store import STORE, Store, is_key


@dataclass(frozen=True)
class Unused:
    path: Path  # A key's folder, or one file of an earlier release
    name: str  # The documented path of what it holds, below results/
    size: int  # In bytes


def find_unused(plan: Plan) -> list[Unused]:
    """In the current folder, by name. What unfinished work of this config will need counts as used."""
    store, outline = Store(), Outline(plan)
    migration = Migration(plan, store, move=False)
    graph = Graph(outline, store, migration)
    used = {job.key for job in graph.upstream([REPORT, *outline.downloads()])}
    used |= _not_yet_replaced(graph)

    unused = []
    for folder in STORE.glob("*"):
        if is_key(folder.name) and folder.name not in used:
            files = _files_in(folder)
            results = [file.relative_to(folder) for file in files if file.parent != folder]
            name = str(min(results, key=lambda path: (".partial" in str(path), path), default="(nothing finished)"))
            unused.append(Unused(folder, name, sum(file.stat().st_size for file in files)))
    for folder in STORE.glob(WAITING):
        for file in _files_in(folder):
            if not migration.claims(file):
                unused.append(Unused(file, str(file.relative_to(folder)), file.stat().st_size))
    return sorted(unused, key=lambda one: (one.name, one.path))


def delete(unused: list[Unused]) -> None:
    """With the views that show them."""
    for one in unused:
        if one.path.is_dir():
            shutil.rmtree(one.path)
        else:
            one.path.unlink()
    remove_dangling_views()


def _not_yet_replaced(graph: Graph) -> set[str]:
    """The keys that the documented paths show while the results that this config wants there are still to be made."""
    shown = [key_behind(Path(path)) for job in graph.to_run_for_tables() for path in job.outputs]
    return set(filter(None, shown))


def _files_in(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))
