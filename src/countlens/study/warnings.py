"""What a reader must know before trusting a study's numbers. The terminal and the report say the same."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pydantic import Field

from countlens.analyses.logged import logged_warnings
from countlens.analyses.losses import losses_of
from countlens.analyses.paths import dataset_file, model_file
from countlens.core.stamps import STAMPED, Stamp, read_stamp
from countlens.models.families import PINNED_CODE
from countlens.models.feeding import fed_differently
from countlens.models.record import ModelRecord
from countlens.scoring.words import Tables
from countlens.study.corrections import corrections
from countlens.study.findings import findings_of
from countlens.study.outline import Outline

_LIBRARIES_THAT_ROUND = ("torch", "transformers", "open_clip")


class Conditions(Stamp):
    """What a file was made with. It reads any stamp, and is empty for a file that no model had a part in."""

    model: str = ""
    revision: str = ""
    dtype: str = ""
    device: str = ""  # Only where the model itself ran
    way_versions: dict[str, dict[str, str]] = Field(default_factory=dict)

    def must_agree(self) -> list[tuple[str, str]]:
        """The names and values of what must be the same in all of a model's files. A name can have several values."""
        conditions = [("revision", self.revision), ("dtype", self.dtype)]
        if self.device:
            for versions in [self.versions, *self.way_versions.values()]:
                conditions += [(library, versions.get(library, "")) for library in _LIBRARIES_THAT_ROUND]
        return [(name, value) for name, value in dict.fromkeys(conditions) if value]


def warnings(outline: Outline, tables: Tables, current: Collection[str]) -> list[str]:
    """The gravest first, since the report folds a long list. `current` are the files that are up to date."""
    found = [*corrections(outline), *_mixed_runs(outline, current), *_unpinned(outline)]
    found.extend(fed_differently(Path(model_file(model)) for model in outline.fetched))
    found.extend(logged_warnings(outline.plan, current))
    found += losses_of(name for name in outline.datasets if dataset_file(name) in current)
    for analysis in outline.analyses:
        found.extend(findings_of(analysis, tables).warnings())
    return found


def _mixed_runs(outline: Outline, current: Collection[str]) -> Iterator[str]:
    """Other weights, another precision or another library change the answers, which looks like an effect."""
    files = [file for file in sorted(outline.sources()) if file in current and file.endswith(STAMPED)]

    # For a model and a condition such as "dtype", the files that were made with each of its values
    made_with: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if not Path(file).is_file():
            continue
        stamp = read_stamp(Path(file), Conditions)
        if not stamp.model:
            continue
        base = stamp.model.partition("+")[0]
        for condition, value in stamp.must_agree():
            # A repaired model has other weights than its base, and is compared with it in all else.
            model = stamp.model if condition == "revision" else base
            made_with[model, condition][value].append(file)

    for (model, condition), by_value in sorted(made_with.items()):
        if len(by_value) > 1:
            values = "; ".join(f"{value} in {_first_and_more(names)}" for value, names in by_value.items())
            yield (
                f"The results of {model} differ in {condition}: {values}. Comparisons and repairs across them mix "
                f"that with the effect. Settle on one {condition}, and redo the others with --forcerun FILE."
            )


def _unpinned(outline: Outline) -> Iterator[str]:
    for model in outline.fetched:
        entry = outline.plan.entry(model)
        path = Path(model_file(model))
        is_pinned = entry.revision or entry.checkpoint in PINNED_CODE
        if not entry.trust_remote_code or is_pinned or not path.is_file():
            continue
        record = ModelRecord.read(path)
        if not record.local:
            yield (
                f"{model} runs code from the hub, which a new study would take in its newest form. To hold it as it "
                f'ran here, add `revision: "{record.revision}"` to its entry; that redoes nothing.'
            )


def _first_and_more(files: Sequence[str]) -> str:
    if len(files) == 1:
        return files[0]
    return f"{files[0]} and {len(files) - 1} more"
