"""The effects of all interventions, and for each model one row of verdict with what they come to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.causal import effects, places, steering_effects
from countlens.analyses.causal.effects import Effect, Gap
from countlens.analyses.causal.errors import CauseShare, Excess, LeadingCause, Loss, Readings
from countlens.analyses.causal.passage import Passage, find_passage
from countlens.analyses.causal.places import PlaceRow, Predictions
from countlens.analyses.causal.stamps import InterventionsStamp
from countlens.analyses.causal.steering_effects import BestSteering, StrengthEffect
from countlens.core.parquet import read_frame, read_parquet
from countlens.core.stamps import Stamp, require_same
from countlens.datasets.roles import BASELINE
from countlens.inference.specs import CLOSED
from countlens.scoring.answers import load_datasets, load_scored

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class _ProbesOrigin(Stamp):
    """The part of a probe file's stamp that says which dataset and weights it was made from."""

    content: str
    revision: str


@dataclass(frozen=True)
class _Results:
    """All that was found for one model. A part is empty or None where the study has nothing to base it on."""

    model: str
    n_layers: int
    effects: list[Effect]
    strength_effects: list[StrengthEffect]
    cause_shares: list[CauseShare]
    places: list[PlaceRow]
    gap: Gap
    passage: Passage | None
    question_is_clear: bool | None
    equal_area_gap: Gap
    cause: LeadingCause | None
    loss: Loss | None
    steering: BestSteering
    predictions: Predictions | None


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """Read the stored interventions, answers, probes and adapter sweeps, and make all the tables."""
    datasets = load_datasets(inputs["datasets"])
    samples = datasets[BASELINE].samples
    answers = load_scored(inputs["answers"], datasets)
    answers = answers[answers["prompt"] == CLOSED]

    results = []
    for path in inputs["interventions"]:
        model = path.parent.name
        probe_files = [part for part in inputs["probes"] if part.parent.parent.name == model]
        sweep_files = [sweep for sweep in inputs["places"] if sweep.stem == model]
        results.append(_analyse(model, path, probe_files, sweep_files, samples, answers[answers["model"] == model]))
    return {
        "causal": _table(Effect, {one.model: one.effects for one in results}),
        "causal_steering": _table(StrengthEffect, {one.model: one.strength_effects for one in results}),
        "causal_errors": _table(CauseShare, {one.model: one.cause_shares for one in results}),
        "causal_places": _table(PlaceRow, {one.model: one.places for one in results}),
        "causal_verdict": pd.DataFrame([_verdict_row(one) for one in results], dtype=object),
    }


def _analyse(
    model: str,
    path: Path,
    probe_files: Sequence[Path],
    sweep_files: Sequence[Path],
    samples: pd.DataFrame,
    answers: pd.DataFrame,
) -> _Results:
    interventions, stamp = read_parquet(path, InterventionsStamp)
    probe_parts = []
    for probe_file in probe_files:
        part, probe_stamp = read_parquet(probe_file, _ProbesOrigin)
        require_same({path: stamp, probe_file: probe_stamp}, "content", "revision")
        probe_parts.append(part)
    probes = pd.concat(probe_parts)

    patches = effects.with_logit_differences(interventions)
    patch_effects = effects.patch_effects(patches)
    gap = effects.mean_gap(patches, "patch")
    passage, question_is_clear = None, None
    if gap.is_clearly_positive:
        passage = find_passage(pd.DataFrame([effect for effect in patch_effects if effect.experiment == "patch"]))
        question_is_clear = effects.question_carries_count(patches)

    one_digit_counts = sorted({count for count in samples["count"] if count <= 9})
    pushes = steering_effects.with_outcomes(interventions, one_digit_counts)

    cause_shares, cause, loss = [], None, None
    if not probes.empty:
        readings = Readings.of(answers.set_index("id").loc[samples["id"]], probes)
        cause_shares, cause, loss = readings.cause_shares(), readings.leading_cause(), readings.loss()

    place_rows, predictions = [], None
    if sweep_files:
        sweep = read_frame(sweep_files[0])
        place_rows = places.place_rows(sweep)
        loss_layer = loss.layer if loss else None
        half_left = passage.half_left if passage else None
        predictions = places.predictions(sweep, stamp.layers, cause, loss_layer, half_left)

    return _Results(
        model=model,
        n_layers=stamp.layers,
        effects=patch_effects + steering_effects.effects_by_layer(pushes),
        strength_effects=steering_effects.effects_by_strength(pushes),
        cause_shares=cause_shares,
        places=place_rows,
        gap=gap,
        passage=passage,
        question_is_clear=question_is_clear,
        equal_area_gap=effects.mean_gap(patches, "patch-equal-area"),
        cause=cause,
        loss=loss,
        steering=steering_effects.best_steering(pushes),
        predictions=predictions,
    )


def _table(row_type: "type[DataclassInstance]", rows: Mapping[str, Iterable["DataclassInstance"]]) -> pd.DataFrame:
    """Each model's `rows`, under the columns `model` and the fields of `row_type`."""
    records = []
    for model, of_model in rows.items():
        records += [{"model": model, **asdict(row)} for row in of_model]
    columns = ["model", *(field.name for field in fields(row_type))]
    return pd.DataFrame(records, columns=columns, dtype=object)


def _verdict_row(results: _Results) -> dict[str, object]:
    cause = _cells(LeadingCause, results.cause)
    del cause["excess"]
    return {
        "model": results.model,
        "layers": results.n_layers,
        **_cells(Gap, results.gap),
        **_cells(Passage, results.passage),
        **_cells(Gap, results.equal_area_gap, prefix="equal_area_"),
        **cause,
        **_cells(Loss, results.loss, prefix="loss_"),
        **_cells(BestSteering, results.steering, prefix="steer_"),
        **_cells(Predictions, results.predictions),
        **_cells(Excess, results.cause.excess if results.cause else None, prefix="excess_"),
        "question_is_clear": results.question_is_clear,
    }


def _cells(part_type: "type[DataclassInstance]", part: object | None, prefix: str = "") -> dict[str, object]:
    """A cell for each field of `part_type`. All are empty if `part` is None."""
    cells = {}
    for field in fields(part_type):
        cells[prefix + field.name] = math.nan if part is None else getattr(part, field.name)
    return cells
