"""Each model's results in a few plain sentences."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from countlens.analyses.repair.tables import TRAINED
from countlens.datasets.roles import NOT_TESTS, main_test

MIN_GROUPS = 6  # With fewer, no paired test can reach 5%.

_PLACES = {
    "Enc": "the vision encoder's output",
    "V_mean": "the mean of the image tokens",
    "V_last": "the last image token",
    "H_mean": "the mean of all tokens",
    "H_last": "the prompt's last token",
    "Answer": "the answer position",
}
_HELD_OUT = {"object": "layouts and objects", "layout": "layouts"}


def diagnose(
    models: Sequence[str], probes: Sequence[Mapping[str, Any]], tables: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """A line for each stage. On the baseline where the study has one; otherwise on the first dataset counted."""
    rows = []
    for model in models:
        dataset, lines = _counting(model, probes, tables)
        if lines := [*lines, *_quantifiers(model, tables)]:
            rows.append((model, dataset, "\n".join(lines)))
    return pd.DataFrame(rows, columns=["model", "dataset", "diagnosis"])


def _counting(
    model: str, probes: Sequence[Mapping[str, Any]], tables: Mapping[str, pd.DataFrame]
) -> tuple[str, list[str]]:
    runs = tables.get("accuracy", pd.DataFrame(columns=["model", "dataset"]))
    runs = runs[(runs["model"] == model) & ~runs["dataset"].isin(NOT_TESTS)]
    if runs.empty:
        return "", []
    run = runs.sort_values("dataset", key=lambda names: names != "baseline", kind="stable").iloc[0]
    probe = next((p["best"] for p in probes if (p["model"], p["dataset"]) == (model, run["dataset"])), None)
    others = runs[(runs["dataset"] == run["dataset"]) & (runs["prompt"] != run["prompt"])]
    aside = "".join(f" (and {row.accuracy:.0f}% of {row.prompt} ones)" for row in others.itertuples())
    return run["dataset"], [" ".join(_decoding(run, aside, probe)), *_repair(run, tables.get("repair"))]


def _span(low: float, high: float, digits: int = 0) -> str:
    return "no interval" if math.isnan(low) else f"95% interval {low:z.{digits}f} to {high:z.{digits}f}"


def _decoding(run: pd.Series, aside: str, best: Mapping[str, Any] | None) -> Iterator[str]:
    answers = f"{run['accuracy']:.0f}% of its {run['prompt']} questions on {run['dataset']} correctly"
    if best is None:
        yield f"The model answers {answers} ({_span(run['ci_low'], run['ci_high'])}){aside}."
        yield "No probe ran there, so nothing can be said of where the count is decodable."
        return
    place = _PLACES[best["representation"]] + (f" in layer {best['layer']}" if best["layer"] else "")
    yield (
        f"The count is best decodable from {place}: a linear probe reads it for {best['accuracy']:.0f}% of "
        f"{run['dataset']} images with unseen {_HELD_OUT[best['split']]} ({_span(best['ci_low'], best['ci_high'])})."
    )
    lead = best["lead"]
    if best["groups"] < MIN_GROUPS:
        verdict = f"{best['groups']} independent groups of images are too few to say whether the probe does better"
    elif lead["ci_low"] > 0:
        verdict = (
            f"so more can be decoded than it says ({lead['value']:.0f} points, "
            f"{_span(lead['ci_low'], lead['ci_high'])}), which doesn't show that it uses that information"
        )
    elif lead["ci_high"] < 0:
        verdict = "that is more than a linear probe decodes from these data"
    else:
        verdict = "the data are too few to say whether the probe does better"
    yield f"The model itself answers {best['answers']:.0f}% of {run['prompt']} questions correctly{aside}; {verdict}."


def _repair(run: pd.Series, repair: pd.DataFrame | None) -> Iterator[str]:
    if repair is None:
        return
    heads = repair[(repair["model"] == run["model"]) & (repair["test"] == run["dataset"])]
    heads = heads[heads["method"].isin(TRAINED) & (heads["train"].map(main_test) == run["dataset"])]
    heads = heads.sort_values(["method", "seed"], ascending=[False, True])
    for head in heads.head(1).to_dict("records"):
        text = (
            f"Retraining its output head takes it from {head['before']:.0f}% to {head['after']:.0f}% "
            f"({head['gain']:+.0f} points, {_span(head['ci_low'], head['ci_high'])})"
        )
        if not head["p_value"] < 0.05:
            text += ", though the data are too few to rule out chance"
        if head["readouts_disagree"]:
            text += (
                "; mind that its generated answers often differ from what is read at the answer position, and score "
                f"{head['before_generated']:.0f}% without any repair"
            )
        yield text + "."


def _quantifiers(model: str, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """Against people where there are ratings, otherwise against the count."""
    if "quantifier_alignment" not in tables:
        return
    rows = tables["quantifier_alignment"].query("level == 'image'")
    against, expected = "people's mean ratings", ""
    if not (rows["model"] == model).any():
        rows = tables["quantifier_number_or_area"].query("predictor == 'count'")
        against, expected = "the count", "; the first should be negative and the second positive"
    rows = rows[(rows["model"] == model) & (rows["score"] == "logprob_normalised")].drop_duplicates("quantifier")
    if len(rows):
        few, many = (
            "undefined" if math.isnan(row.spearman) else f"{row.spearman:z.2f} ({_span(row.ci_low, row.ci_high, 2)})"
            for row in rows.set_index("quantifier").loc[["few", "many"]].itertuples()
        )
        yield (
            f"On {rows['dataset'].iloc[0]}, the rank correlation of its normalised probabilities with {against} is "
            f'{few} for "few" and {many} for "many"{expected}.'
        )
