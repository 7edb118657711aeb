"""What a repaired head does beyond the counts that it was trained on."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from countlens.analyses.repair.summary import ALL_OTHER
from countlens.core.stamps import Stamp
from countlens.scoring import intervals
from countlens.scoring.answers import read_counts, with_thought
from countlens.scoring.metrics import Row, table_by

_KEYS = ["model", "train", "method", "seed"]
_COLUMNS = (
    "prompt counts n before after gain ci_low ci_high p_value unchanged unchanged_low unchanged_high groups blind"
)


def side_effects_table(runs: Iterable[tuple[pd.DataFrame, Stamp]], scenes: pd.DataFrame) -> pd.DataFrame:
    """Each run has the answers of the `original` and of its repairs. Those stored by 0.1.0 are not `blind`."""
    frames = []
    for answers, stamp in runs:
        if "skipped" in stamp:
            continue
        answers = with_thought(answers, stamp)
        answers = answers.assign(
            count=read_counts(answers.assign(label=answers["id"].map(scenes.set_index("id")["label"])))
        )
        original, keys = answers["method"] == "original", ["id", "prompt", "question"]
        frame = answers[~original].merge(answers[original][[*keys, "raw", "count"]], on=keys, suffixes=("", "_before"))
        low, high = min(stamp["counts"]), max(stamp["counts"])
        counts = np.select(
            [frame["truth"] < low, frame["truth"] > high], [f"below {low}", f"above {high}"], f"{low} to {high}"
        )
        group = frame["id"].map(scenes.set_index("id")["group"].astype(str)).fillna(frame.get("group", frame["id"]))
        frame = frame.assign(blind=stamp.get("blind", stamp["version"] > 1))
        frames.append(frame.assign(model=stamp["model"], train=stamp["train"], counts=counts, group=group))
    return table_by(pd.concat(frames or [pd.DataFrame(columns=_KEYS)]), _KEYS, _COLUMNS, _rows)


def _rows(head: pd.DataFrame) -> Iterator[Row]:
    counting = head["prompt"].isin(["closed", "open"])
    for (prompt, counts), part in head[counting].groupby(["prompt", "counts"]):
        after, before = (part[column] == part["truth"] for column in ("count", "count_before"))
        gain = intervals.difference(after, part["group"], before, part["group"])
        accuracies = {"before": 100 * before.mean(), "after": 100 * after.mean(), "gain": gain.value}
        yield {
            "prompt": prompt,
            "counts": counts,
            "n": len(part),
            "groups": part["group"].nunique(),
            **accuracies,
            **gain._asdict(),
        }
    for prompt, part in [*head[~counting].groupby("prompt"), (ALL_OTHER, head[~counting])]:
        same = intervals.accuracy(part["raw"] == part["raw_before"], part["group"])
        yield {
            "prompt": prompt,
            "n": len(part),
            "groups": part["group"].nunique(),
            "blind": part["blind"].all(),
            "unchanged": same.value,
            "unchanged_low": same.ci_low,
            "unchanged_high": same.ci_high,
        }
