"""The effects of all interventions, and one row for each model with what they come to."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.causal import effects, places
from countlens.analyses.causal.errors import Readings
from countlens.core.parquet import read_parquet
from countlens.core.stamps import require_same
from countlens.scoring.answers import load_datasets, load_scored
from countlens.scoring.certainty import is_clear
from countlens.scoring.metrics import Row

_TEST = "ci_low ci_high p_value groups"
_COLUMNS = {
    "causal": f"experiment site layer {effects.EFFECT}",
    "causal_steering": f"experiment site layer strength {effects.EFFECT}",
    "causal_errors": "answers cause n groups share ci_low ci_high",
    "causal_places": places.COLUMNS,
    "causal_verdict": " ".join(
        [
            f"layers pairs gap {_TEST} first_layer last_layer question_peak",
            *(f"half_{way} half_{way}_low half_{way}_high" for way in ("left", "arrived")),
            *(f"equal_area_{name}" for name in f"pairs gap {_TEST}".split()),
            "probes_work cause cause_is_clear loss_layer loss_before loss_after",
            *(f"steer_{name}" for name in f"n layer mended random lead {_TEST}".split()),
            "best_place best_place_is_clear probes_predict patches_predict",
        ]
    ),
}
_NEARLY_ALL = 0.9


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    datasets = load_datasets(inputs["datasets"])
    samples, scored = datasets["baseline"][0], load_scored(inputs["answers"], datasets).query("prompt == 'closed'")
    found: dict[str, list[Row]] = defaultdict(list)
    for path in inputs["interventions"]:
        model, (rows, stamp) = path.parent.name, read_parquet(path)
        parts = {part: read_parquet(part) for part in inputs["probes"] if part.parent.parent.name == model}
        require_same({path: stamp} | {part: about for part, (_, about) in parts.items()}, "content", "revision")
        tables, verdict = _interventions(rows, sorted({count for count in samples["count"] if count <= 9}))
        if len(probes := pd.concat([frame for frame, _ in parts.values()])):
            readings = Readings.of(scored[scored["model"] == model].set_index("id").loc[samples["id"]], probes)
            tables["causal_errors"] = list(readings.shares())
            verdict |= readings.summary()
        if (swept := Path(f"results/places/{model}.parquet")) in inputs["places"]:
            tried = read_parquet(swept)[0]
            tables["causal_places"] = list(places.place_rows(tried))
            verdict |= places.predictions(tried, verdict, stamp["layers"])
        for name, records in (tables | {"causal_verdict": [verdict | {"layers": stamp["layers"]}]}).items():
            found[name] += [record | {"model": model} for record in records]
    return {
        name: pd.DataFrame(found[name], columns=["model", *_COLUMNS[name].split()], dtype=object) for name in _COLUMNS
    }


def _interventions(rows: pd.DataFrame, counts: list[int]) -> tuple[dict[str, list[Row]], Row]:
    patches, pushes = effects.leanings(rows), effects.steered(rows, counts)
    curves = effects.patch_effects(patches)
    steering = effects.steering_effects(effects.chosen_elsewhere(pushes, ["strength"], ["layer"]))
    verdict = effects.gap(patches, "patch")
    if is_clear(verdict) and verdict["gap"] > 0:
        verdict |= _passage(curves[curves["experiment"] == "patch"])
    verdict |= {f"equal_area_{key}": value for key, value in effects.gap(patches, "patch-equal-area").items()}
    verdict |= {f"steer_{key}": value for key, value in effects.best_steering(pushes).items()}
    tables = {
        "causal": curves.to_dict("records") + steering.to_dict("records"),
        "causal_steering": effects.steering_effects(pushes, "strength").to_dict("records"),
    }
    return tables, verdict


def _passage(curves: pd.DataFrame) -> Row:
    """The image tokens' effect starts at 1 and ends at 0, and that of the answer position goes the other way."""
    image, question, answer = (curves[curves["site"] == s].set_index("layer") for s in ("image", "question", "answer"))
    left = 1 - image[["effect", "ci_high", "ci_low"]].set_axis(["effect", "ci_low", "ci_high"], axis=1)
    # A model that adds more of the image after its first layers has all of it in the image tokens only from then on.
    left = left.loc[(left["effect"] <= max(1 - _NEARLY_ALL, left["effect"].min())).idxmax() :]
    leaving = (left["effect"] > 1 - _NEARLY_ALL).idxmax()
    row = {
        "first_layer": max(image.index[image.index < leaving], default=0) + 1,
        "last_layer": (answer["effect"] >= _NEARLY_ALL).idxmax(),
        "question_peak": question["effect"].max(),
    }
    for way, curve in (("left", left), ("arrived", answer)):
        low, half, high = ((curve[name] >= 0.5).idxmax() for name in ("ci_high", "effect", "ci_low"))
        row |= {
            f"half_{way}": half,
            f"half_{way}_low": low,
            f"half_{way}_high": max(high, half) if high else image.index[-1],
        }
    return row
