"""What a reader must know before trusting a study's numbers. The terminal and the report say the same."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from countlens.core.files import read_json
from countlens.core.stamps import STAMPED, peek
from countlens.study.outline import Outline

_MUST_AGREE = ("dtype", "torch", "transformers", "open_clip")


def warnings(outline: Outline, current: Collection[str]) -> list[str]:
    """The gravest first, since the report folds a long list. `current` are the files that are up to date."""
    own = [text for analysis in outline.analyses for text in analysis.warnings(partial(rows_of, current))]
    return [*corrections(outline), *_mixed_runs(outline, current), *_unpinned(outline), *own]


def rows_of(current: Collection[str], table: str) -> list[dict[str, str]]:
    if (path := f"results/tables/{table}.csv") not in current or not Path(path).is_file():
        return []
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def corrections(outline: Outline, redone: Collection[str] = ()) -> Iterator[str]:
    """Stored results that a later release found to be wrong. They are named, and redone only on request."""
    files = defaultdict(list)
    for correction in (c for analysis in outline.analyses for one in analysis.versions for c in one.corrections):
        for path in sorted(Path("results").glob(correction.files)):
            ours = path.parent.name in outline.models or (
                path.parent.name == "datasets" and path.stem in outline.datasets
            )
            old = (
                ours and path.name[0] != "." and str(path) not in redone and peek(path)["version"] < correction.version
            )
            if why := old and correction.why(peek(path)):
                files[why].append(str(path))
    for why, paths in files.items():
        yield (
            f"An earlier release made {paths[0]}{f' and {len(paths) - 1} more' * (len(paths) > 1)}, and {why}. "
            f"It stays as it is until you add this to the command: --forcerun {' '.join(paths)}"
        )


def _unpinned(outline: Outline) -> Iterator[str]:
    for model in outline.fetched:
        entry, record = outline.plan.entry(model), read_json(Path(f"results/models/{model}.json"))
        if entry.get("trust_remote_code") and not entry.get("revision") and record and not record["local"]:
            yield (
                f"{model} runs code from the hub, which a new study would take in its newest form. To hold it as it "
                f'ran here, add `revision: "{record["revision"]}"` to its entry; that redoes nothing.'
            )


def _mixed_runs(outline: Outline, current: Collection[str]) -> Iterator[str]:
    """Another precision or library rounds differently, which a comparison would take for an effect."""
    found: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    files = {path for analysis in outline.analyses for paths in analysis.inputs().values() for path in paths}
    for path in (Path(name) for name in sorted(files) if name in current and name.endswith(STAMPED)):
        if path.is_file() and "dtype" in (stamp := peek(path)):
            ran = {"dtype": stamp["dtype"], **(stamp["versions"] if "device" in stamp else {})}
            for key in ran.keys() & _MUST_AGREE:
                found[stamp["model"], key][ran[key]].append(str(path))
    for (model, key), by_value in sorted(found.items()):
        if len(by_value) > 1:
            yield (
                f"The results of {model} differ in {key}: "
                + "; ".join(
                    f"{value} in {paths[0]}{f' and {len(paths) - 1} more' * (len(paths) > 1)}"
                    for value, paths in by_value.items()
                )
                + f". Comparisons and repairs across them mix that with the effect. Settle on one {key}, and redo "
                "the others with --forcerun FILE."
            )
