"""From the stored logits to effects, with intervals over chains."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from countlens.scoring import intervals
from countlens.scoring.metrics import Row, table_by

KEYS = ["experiment", "site", "layer"]
EFFECT = "n effect ci_low ci_high groups"
_ROUNDING = 1e-5  # Of a logit. Below it, two scenes get the same answer and a ratio would be noise.


def leanings(rows: pd.DataFrame) -> pd.DataFrame:
    """The patches, with how far each `moved` the model towards the donor's count, and the `gap` to the donor."""
    patches = rows[rows["experiment"].str.startswith("patch")]
    index = np.arange(len(patches))

    def leaning(column: str) -> intervals.Floats:
        logits = np.stack(patches[column]).astype(float)
        return np.asarray(logits[index, patches["other"]] - logits[index, patches["count"]])

    return patches.assign(moved=leaning("logits") - leaning("own"), gap=leaning("donor") - leaning("own"))


def patch_effects(patches: pd.DataFrame) -> pd.DataFrame:
    """Sums are divided, since one pair's gap can be near zero."""
    added = patches[patches["experiment"] == "patch"]
    one_way = added.assign(experiment=np.where(added["other"] > added["count"], "patch-up", "patch-down"))

    def effect(part: pd.DataFrame) -> Iterator[Row]:
        gaps = part["gap"] * (part["gap"].abs().max() > _ROUNDING)
        yield _effect(part, intervals.ratio(part["moved"], gaps, part["group"]))

    return table_by(pd.concat([patches, one_way]), KEYS, EFFECT, effect)


def gap(patches: pd.DataFrame, experiment: str) -> Row:
    """How much more the model leans to the larger count when it sees the larger one, in logits."""
    pairs = patches[patches["experiment"] == experiment].drop_duplicates("id")
    if pairs.empty:
        return {"pairs": 0, "groups": 0}
    gaps, groups = pairs["gap"].where(pairs["gap"].abs() > _ROUNDING, 0), pairs["group"]
    found = intervals.difference(gaps / 100, groups, 0 * gaps, groups)
    return {"pairs": len(pairs), "groups": groups.nunique(), **found._asdict(), "gap": found.value}


def steered(rows: pd.DataFrame, counts: Sequence[int]) -> pd.DataFrame:
    """The pushes, with whether each `mended` the answer, and its `margin` over the best wrong count."""
    pushes = rows[rows["experiment"].str.startswith("steer")]
    logits = np.reshape(pushes["logits"].to_list(), (-1, 10))[:, counts]
    true = pushes["count"].to_numpy()[:, None] == counts
    margin = logits[true] - np.where(true, -np.inf, logits).max(1)
    return pushes.assign(mended=margin > 0, margin=margin, scene=pushes["id"] + "/" + pushes["count"].astype(str))


def steering_effects(pushes: pd.DataFrame, *by: str) -> pd.DataFrame:
    def effect(part: pd.DataFrame) -> Iterator[Row]:
        scenes = part.groupby(["group", "scene"], as_index=False)["mended"].mean()  # Over the random directions
        yield _effect(scenes, [value / 100 for value in intervals.accuracy(scenes["mended"], scenes["group"])])

    return table_by(pushes, [*KEYS, *by], EFFECT, effect)


def chosen_elsewhere(pushes: pd.DataFrame, choose: list[str], within: list[str]) -> pd.DataFrame:
    """Each chain's pushes at the values of `choose` that mended most answers in the other chains."""
    towards, kept = pushes[pushes["experiment"] == "steer"], [pushes[:0]]
    for chain, own in pushes.groupby("group"):
        tried = towards[towards["group"] != chain].groupby(within + choose, as_index=False)[["mended", "margin"]].mean()
        best = tried.sort_values(["mended", "margin"]).drop_duplicates(within, keep="last")
        kept.append(own.merge(best[within + choose]))
    return pd.concat(kept)


def best_steering(pushes: pd.DataFrame) -> Row:
    """Against the random directions, with the layer and the strength both chosen on other chains."""
    chosen = chosen_elsewhere(pushes, ["layer", "strength"], ["site"])
    towards, random = (chosen[chosen["experiment"] == name] for name in ("steer", "steer-random"))
    if towards.empty:
        return {"n": 0}
    lead = intervals.difference(towards["mended"], towards["group"], random["mended"], random["group"])
    shares = {"mended": 100 * towards["mended"].mean(), "random": 100 * random["mended"].mean(), "lead": lead.value}
    about = {"n": len(towards), "groups": towards["group"].nunique(), "layer": towards["layer"].mode().min()}
    return about | shares | lead._asdict()


def _effect(part: pd.DataFrame, estimate: Sequence[float]) -> Row:
    values = dict(zip(("effect", "ci_low", "ci_high"), estimate, strict=True))
    return {"n": len(part), **values, "groups": part["group"].nunique()}
