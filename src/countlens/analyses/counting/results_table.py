"""The table for a paper: each model on each dataset, beside the constant answer, with the best marked."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

import numpy as np
import pandas as pd

from countlens.analyses.counting.comparisons import same_questions
from countlens.analyses.counting.names import DisplayNames
from countlens.datasets.roles import NOT_TESTS
from countlens.inference.specs import CLOSED, OPEN
from countlens.scoring import intervals
from countlens.scoring.certainty import Change, Interval, holm
from countlens.scoring.metrics import charged_errors, error_cap
from countlens.scoring.results_latex import CONSTANT, MEASURES


@dataclass(frozen=True)
class Result:
    """A row of results.csv, before it gets its display names and its marks."""

    model: str
    dataset: str
    prompt: str
    n: int
    groups: int
    partial: bool  # Whether another model was scored on questions that this one wasn't
    unread: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    mae: float
    mae_low: float
    mae_high: float
    rmse: float
    rmse_low: float
    rmse_high: float


class _Lead(NamedTuple):
    """The model with the best value of a measure, on one dataset and in one way of asking."""

    row: int
    over_models: list[Change]  # Above zero where it is the better one
    over_constant: Change


def results_table(answers: pd.DataFrame, names: DisplayNames) -> pd.DataFrame:
    """results.csv, from the answers of `with_errors`. The rows follow the order of `names`."""
    answers = _with_losses(answers[~answers["dataset"].isin(NOT_TESTS)])
    results: list[Result] = []
    leads: dict[str, list[_Lead]] = defaultdict(list)
    n_pairs = 0
    for _, column in _in_order(answers, names).groupby(["prompt", "dataset"], sort=False):
        runs = [run for _, run in column.groupby("model", sort=False)]
        constant = _constant_answers(column)
        if len(runs) > 1:
            n_pairs += math.comb(len(runs), 2)
            for measure in MEASURES:
                leads[measure].append(_lead(runs, constant, measure, first_row=len(results)))
        results += [_result(run, n_questions=len(constant)) for run in (*runs, constant)]

    table = pd.DataFrame(map(asdict, results), columns=[field.name for field in fields(Result)])
    for measure in MEASURES:
        table[f"best_{measure}"] = table.index.isin(list(_clear_leaders(leads[measure], n_pairs)))
    table["model_name"] = _displayed(table["model"], dict(names.models) | {CONSTANT: "Constant answer"})
    table["dataset_name"] = _displayed(table["dataset"], dict(names.datasets))
    return table


def _with_losses(answers: pd.DataFrame) -> pd.DataFrame:
    """Adds for each measure a column `loss_MEASURE`, whose mean is lower for a better model."""
    cap = answers.groupby("dataset")["truth"].transform(error_cap)
    error = charged_errors(answers, cap)
    return answers.assign(loss_accuracy=~answers["correct"].astype(bool), loss_mae=error, loss_rmse=error**2)


def _constant_answers(column: pd.DataFrame) -> pd.DataFrame:
    """For each question, the losses of the one answer that is best for each measure."""
    questions = column.drop_duplicates("id")[["dataset", "prompt", "id", "group", "truth"]]
    truth = questions["truth"]
    return questions.assign(
        model=CONSTANT,
        parsed=True,
        loss_accuracy=truth != truth.mode().min(),
        loss_mae=(truth - truth.median()).abs(),
        loss_rmse=(truth - truth.mean()) ** 2,
    )


def _in_order(answers: pd.DataFrame, names: DisplayNames) -> pd.DataFrame:
    """The closed and the open question come first. What `names` doesn't list comes last, by the alphabet."""
    orders = {"prompt": [CLOSED, OPEN], "dataset": list(dict(names.datasets)), "model": list(dict(names.models))}

    def positions(values: pd.Series) -> pd.Series:
        order = dict.fromkeys([*orders[str(values.name)], *sorted(values.unique())])
        return values.map({name: position for position, name in enumerate(order)})

    return answers.sort_values(list(orders), key=positions, kind="stable")


def _displayed(names: pd.Series, display_names: Mapping[str, str]) -> list[str]:
    return [display_names.get(name, name) for name in names]


def _result(run: pd.DataFrame, n_questions: int) -> Result:
    groups = run["group"]
    accuracy = intervals.accuracy(~run["loss_accuracy"], groups)
    mae = np.clip(intervals.mean(run["loss_mae"], groups), 0, None)
    rmse = np.sqrt(np.clip(intervals.mean(run["loss_rmse"], groups), 0, None))
    model, dataset, prompt = run[["model", "dataset", "prompt"]].iloc[0]
    unread = int((~run["parsed"].astype(bool)).sum())
    return Result(
        model, dataset, prompt, len(run), groups.nunique(), len(run) < n_questions, unread, *accuracy, *mae, *rmse
    )


def _lead(runs: list[pd.DataFrame], constant: pd.DataFrame, measure: str, first_row: int) -> _Lead:
    """`runs` have the table's rows from `first_row` on."""
    loss = f"loss_{measure}"
    position = int(np.argmin([run[loss].mean() for run in runs]))
    leader = runs[position]
    over_models = [_advantage(same_questions(leader, other), loss) for other in runs if other is not leader]
    with_constant = leader.merge(constant, on=["id", "group"], suffixes=("", "_other"))
    return _Lead(first_row + position, over_models, _advantage(with_constant, loss))


def _advantage(both: pd.DataFrame, loss: str) -> Change:
    """By how much the other's loss is greater, on the questions that both were asked."""
    if both.empty:
        return Change(math.nan, Interval(math.nan, math.nan), math.nan, groups=0)
    return intervals.change(both[f"{loss}_other"], both[loss], both["group"])


def _clear_leaders(leads: list[_Lead], n_pairs: int) -> Iterator[int]:
    """The rows of the leaders that are clearly better than the constant answer and than each other model.

    Any model might have led, so the correction is for all `n_pairs` pairs in the table. Those without the leader
    are not tested, and count with p = 1.
    """
    p_values = [change.p_value for lead in leads for change in lead.over_models]
    corrected = iter(holm(p_values + [1.0] * (n_pairs - len(p_values))))
    for lead in leads:
        over_models = [change.with_p_value(next(corrected)) for change in lead.over_models]
        if all(change.is_clear_gain for change in (*over_models, lead.over_constant)):
            yield lead.row
