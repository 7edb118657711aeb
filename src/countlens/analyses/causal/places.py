"""Where an adapter works best, beside where the probes and the patches would have put it."""

from collections.abc import Iterator

import pandas as pd

from countlens.analyses.causal.verdict import CAUSES
from countlens.scoring import intervals
from countlens.scoring.certainty import is_clear
from countlens.scoring.metrics import Row

COLUMNS = "place first_layer last_layer rank parameters n effect ci_low ci_high accuracy_before accuracy_after"


def place_rows(tried: pd.DataFrame) -> Iterator[Row]:
    """`tried` has a row for each place and validation scene. The effect is the share of the loss that went."""
    for place, part in tried.groupby("place", sort=False):
        estimate = intervals.ratio(part["loss_before"] - part["loss_after"], part["loss_before"], part["id"])
        yield {
            **part.iloc[0][["first_layer", "last_layer", "rank", "parameters"]],
            **dict(zip(("effect", "ci_low", "ci_high"), estimate, strict=True)),
            **{
                f"accuracy_{at}": 100 * part[f"right_{at}"].sum() / part["questions"].sum()
                for at in ("before", "after")
            },
            "place": place,
            "n": len(part),
        }


def predictions(tried: pd.DataFrame, verdict: Row, n_layers: int) -> Row:
    ranked = [part for _, part in sorted(tried.groupby("place"), key=lambda item: item[1]["loss_after"].sum())]
    row = {"best_place": ranked[0]["place"].iloc[0], "best_place_is_clear": False}
    if len(ranked) > 1:
        lead = intervals.difference(ranked[1]["loss_after"], ranked[1]["id"], ranked[0]["loss_after"], ranked[0]["id"])
        row["best_place_is_clear"] = is_clear(lead._asdict() | {"groups": len(ranked[0])})

    def third(layer: int | None) -> str | None:
        bounds = {"early": round(n_layers / 3), "middle": round(2 * n_layers / 3), "late": n_layers}
        return next((name for name, last in bounds.items() if layer and layer <= last), None)

    by_cause = dict(zip(CAUSES, ("vision", third(verdict.get("loss_layer")), "late"), strict=True))
    firm = verdict.get("probes_work") and verdict.get("cause_is_clear")
    return row | {
        "probes_predict": by_cause[verdict["cause"]] if firm else None,
        "patches_predict": third(verdict.get("half_left")),
    }
