"""An adapted model's stored answers beside those of its base, in the forms that the repair's tables take."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from countlens.analyses.plan import adapted_name
from countlens.core.parquet import read_parquet
from countlens.core.stamps import Stamp, require_same

_BANDS = [1, 9]  # Counts are reported below, within and above these, as a head's usually are.


def paired_answers(adapter: Stamp, scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each question that the adapted model is scored on."""
    keys = ["dataset", "prompt", "id"]
    before = scored.loc[scored["model"] == adapter["model"], [*keys, "predicted"]]
    after = scored[scored["model"] == adapted_name(adapter["model"], adapter["seed"])]
    both = after.rename(columns={"predicted": "after"}).merge(before, on=keys, validate="one_to_one")
    about = {key: adapter[key] for key in ("model", "train", "method", "seed")}
    return both.assign(**about, test=both["dataset"], before=both["predicted"], generated=both["predicted"]).assign(
        readout="generation"
    )


def side_effect_runs(adapters: Sequence[Stamp], files: Sequence[Path]) -> Iterator[tuple[pd.DataFrame, Stamp]]:
    by_model = {path.stem: path for path in files}
    for adapter in adapters:
        paths = by_model[adapter["model"]], by_model[adapted_name(adapter["model"], adapter["seed"])]
        (before, stamp), (after, other) = map(read_parquet, paths)
        require_same(dict(zip(paths, (stamp, other), strict=True)), "content", "settings")
        both = pd.concat([before, after.assign(method=adapter["method"], seed=adapter["seed"])], ignore_index=True)
        yield both, stamp | {"train": adapter["train"], "counts": _BANDS, "blind": True}


def training_table(adapters: Sequence[Stamp]) -> pd.DataFrame:
    columns = ["model", "train", "seed", "step", "validation_loss", "validation_accuracy", "divergence", "kept"]
    return pd.DataFrame([adapter | check for adapter in adapters for check in adapter["history"]], columns=columns)
