"""checkpoints.csv: each checkpoint's accuracy and error, and its difference from the run's first and last."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.checkpoints.plan import Runs
from countlens.models.specs import checkpoint_name
from countlens.scoring import intervals
from countlens.scoring.answers import in_chosen_splits, load_datasets, load_scored
from countlens.scoring.metrics import charged_errors, error_cap
from countlens.scoring.writing import write_tables


@dataclass(frozen=True)
class Point:
    """A row of checkpoints.csv. The points of one run, dataset and prompt make a curve, and share their questions."""

    run: str
    dataset: str
    prompt: str
    step: int
    model: str
    is_base: bool
    n: int
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    unparsed: float
    mae: float  # As in results.csv, an unread answer is off by the cap.
    mae_low: float
    mae_high: float

    # Its accuracy minus that of the curve's first point
    gain: float
    gain_low: float
    gain_high: float
    gain_p_value: float

    # Its accuracy minus that of the curve's last point
    over_last: float
    over_last_low: float
    over_last_high: float
    over_last_p_value: float


def write(inputs: Inputs, runs: Runs, outputs: list[Path]) -> None:
    """The job. Which model is which step stands in the config alone, so the rule passes that on as `runs`."""
    scored = in_chosen_splits(load_scored(inputs["answers"], load_datasets(inputs["datasets"])), inputs["details"])
    write_tables({"checkpoints": checkpoints_table(scored, runs)}, outputs)


def checkpoints_table(scored: pd.DataFrame, runs: Runs) -> pd.DataFrame:
    points: list[Point] = []
    for run, by_step in runs.items():
        of_run = scored[scored["model"].isin(list(by_step.values()))]
        for _, answers in of_run.groupby(["dataset", "prompt"]):
            points.extend(_curve(run, by_step, answers))
    return pd.DataFrame(map(asdict, points), columns=[field.name for field in fields(Point)])


def _curve(run: str, by_step: Mapping[int, str], answers: pd.DataFrame) -> Iterator[Point]:
    n_models = answers["model"].nunique()
    shared = answers[answers.groupby("id")["model"].transform("nunique") == n_models]
    if n_models < 2 or shared.empty:
        return
    of_model = dict(list(shared.sort_values("id").groupby("model")))
    steps = {step: of_model[model] for step, model in by_step.items() if model in of_model}
    first, last = steps[min(steps)], steps[max(steps)]
    cap = error_cap(answers["truth"])

    for step, own in steps.items():
        accuracy = intervals.accuracy(own["correct"], own["group"])
        mae = intervals.mean(charged_errors(own, cap), own["group"])
        gain, over_last = _difference(own, first), _difference(own, last)
        yield Point(
            run=run,
            dataset=own["dataset"].iloc[0],
            prompt=own["prompt"].iloc[0],
            step=step,
            model=by_step[step],
            is_base=by_step[step] != checkpoint_name(run, step),
            n=len(own),
            groups=own["group"].nunique(),
            accuracy=accuracy.value,
            ci_low=accuracy.ci_low,
            ci_high=accuracy.ci_high,
            unparsed=100 * (1 - own["parsed"].mean()),
            mae=mae.value,
            mae_low=np.maximum(mae.ci_low, 0),
            mae_high=mae.ci_high,
            gain=gain.value,
            gain_low=gain.ci_low,
            gain_high=gain.ci_high,
            gain_p_value=gain.p_value,
            over_last=over_last.value,
            over_last_low=over_last.ci_low,
            over_last_high=over_last.ci_high,
            over_last_p_value=over_last.p_value,
        )


def _difference(own: pd.DataFrame, other: pd.DataFrame) -> intervals.Difference:
    """A point's difference from itself has neither an interval nor a test."""
    if own is other:
        return intervals.Difference(0, np.nan, np.nan, np.nan)
    return intervals.difference(
        own["correct"].astype(bool), own["group"], other["correct"].astype(bool), other["group"]
    )
