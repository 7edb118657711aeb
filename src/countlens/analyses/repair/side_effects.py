"""What a repaired head does beyond the counts that it was trained on."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from countlens.core.parquet import read_parquet
from countlens.scoring import intervals
from countlens.scoring.answers import parse_counts
from countlens.scoring.metrics import Row, table_by

ALL_OTHER = "all other prompts"

_KEYS = ["model", "train", "method", "seed"]
_COLUMNS = "prompt counts n before after gain ci_low ci_high p_value unchanged unchanged_low unchanged_high"


def side_effects_table(files: Iterable[str | Path], scenes: pd.DataFrame) -> pd.DataFrame:
    frames = []
    for answers, stamp in (read_parquet(Path(path)) for path in files):
        if "skipped" in stamp:
            continue
        original = answers["method"] == "original"
        frame = answers[~original].merge(
            answers[original][["id", "prompt", "raw"]], on=["id", "prompt"], suffixes=("", "_before")
        )
        low, high = min(stamp["counts"]), max(stamp["counts"])
        counts = np.select(
            [frame["truth"] < low, frame["truth"] > high], [f"below {low}", f"above {high}"], f"{low} to {high}"
        )
        group = frame["id"].map(scenes.set_index("id")["group"].astype(str)).fillna(frame["id"])
        frames.append(frame.assign(model=stamp["model"], train=stamp["train"], counts=counts, group=group))
    return table_by(pd.concat(frames or [pd.DataFrame(columns=_KEYS)]), _KEYS, _COLUMNS, _rows)


def _rows(head: pd.DataFrame) -> Iterator[Row]:
    counting = head["prompt"].isin(["closed", "open"])
    for (prompt, counts), part in head[counting].groupby(["prompt", "counts"]):
        after, before = (parse_counts(part[column]) == part["truth"] for column in ("raw", "raw_before"))
        gain = intervals.difference(after, part["group"], before, part["group"])
        accuracies = {"before": 100 * before.mean(), "after": 100 * after.mean(), "gain": gain.value}
        yield {"prompt": prompt, "counts": counts, "n": len(part), **accuracies, **gain._asdict()}
    for prompt, part in [*head[~counting].groupby("prompt"), (ALL_OTHER, head[~counting])]:
        same = intervals.accuracy(part["raw"] == part["raw_before"], part["group"])
        yield {
            "prompt": prompt,
            "n": len(part),
            "unchanged": same.value,
            "unchanged_low": same.ci_low,
            "unchanged_high": same.ci_high,
        }
