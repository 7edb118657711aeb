"""The table of results.csv as a paper shows it: models by datasets, with each way of asking apart."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from countlens.scoring import latex
from countlens.scoring.words import when_asked

CONSTANT = "(constant)"
"""Stands in the column `model` for always giving the same answer. No model can have this name."""

MEASURES = {"accuracy": r"Acc.\,$\uparrow$", "mae": r"MAE\,$\downarrow$", "rmse": r"RMSE\,$\downarrow$"}
"""The columns of results.csv that hold a measure, with their headings."""

_DATASETS_ACROSS = 3  # More would not fit across a page.
_OPENING = r"""% Needs the package booktabs. With graphicx, a tabular that is too wide is scaled to the line.
\par\smallskip\begingroup\footnotesize\setlength{\tabcolsep}{2.5pt}
\def\fitted{}
\ifdefined\resizebox\def\fitted{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}}\fi"""
_NOTE = (
    r"Accuracy is in percent, and brackets hold 95\% intervals. The constant answer is the best one for each measure: "
    "the commonest, the median and the mean of the true counts. Bold marks a model that is clearly better than the "
    "constant answer and than every other model, by paired tests that are corrected for all pairs of models in the "
    "table (Holm)."
)
_UNREAD_NOTE = (
    r"$^\dagger$Some answers held no readable count. Each is wrong, and counts as off by the dataset's largest count "
    "(at least 10)."
)
_PARTIAL_NOTE = r"$^\ddagger$Scored on only some of the questions."

Result = Mapping[Any, Any]


def results_to_latex(results: pd.DataFrame) -> str:
    """Tabulars for the booktabs package, and a note on how to read them. It goes inside a `table` or in the text."""
    if results.empty:
        return "% No model was scored on a test of counting.\n"
    parts = [_OPENING]
    for prompt, of_way in results.groupby("prompt", sort=False):
        datasets = list(of_way["dataset"].unique())
        for start in range(0, len(datasets), _DATASETS_ACROSS):
            shown = of_way[of_way["dataset"].isin(datasets[start : start + _DATASETS_ACROSS])]
            parts.append("\n".join(_tabular(shown, str(prompt))))

    notes = [_NOTE]
    if (results["unread"] > 0).any():
        notes.append(_UNREAD_NOTE)
    if results["partial"].any():
        notes.append(_PARTIAL_NOTE)
    parts.append(rf"{{\scriptsize\raggedright\noindent {' '.join(notes)}\par}}")
    return "\n".join([*parts, r"\endgroup"]) + "\n"


def _tabular(results: pd.DataFrame, prompt: str) -> Iterator[str]:
    datasets = dict(zip(results["dataset"], results["dataset_name"], strict=True))
    width = len(MEASURES)
    title = latex.escape("Asked" + when_asked(prompt).removeprefix("when asked"))
    headings = [rf"\multicolumn{{{width}}}{{c}}{{{latex.escape(name)}}}" for name in datasets.values()]
    rules = [rf"\cmidrule(lr){{{2 + width * index}-{1 + width * (index + 1)}}}" for index in range(len(datasets))]

    yield rf"\noindent\fitted{{\begin{{tabular}}{{l{'c' * width * len(datasets)}}}"
    yield latex.row([rf"\multicolumn{{{1 + width * len(datasets)}}}{{l}}{{\itshape {title}}}"])
    yield r"\toprule"
    yield latex.row(["", *headings])
    yield "".join(rules)
    yield latex.row(["Model", *list(MEASURES.values()) * len(datasets)])
    is_constant = results["model"] == CONSTANT
    for rows in (results[~is_constant], results[is_constant]):
        yield r"\midrule"
        for _, of_model in rows.groupby("model", sort=False):
            yield from _model_rows(of_model, list(datasets))
    yield r"\bottomrule"
    yield r"\end{tabular}}\par\medskip"


def _model_rows(results: pd.DataFrame, datasets: list[str]) -> Iterator[str]:
    """One row of values, and one of their intervals."""
    by_dataset = {result["dataset"]: result for result in results.to_dict("records")}
    values, intervals = [], []
    for dataset in datasets:
        for measure in MEASURES:
            result = by_dataset.get(dataset)
            values.append(_value(result, measure) if result else "--")
            intervals.append(_interval(result, measure) if result else "")
    yield latex.row([latex.escape(results["model_name"].iloc[0]), *values])
    yield latex.row(["", *intervals])


def _value(result: Result, measure: str) -> str:
    text = _number(result[measure], measure)
    if result[f"best_{measure}"]:
        text = rf"\textbf{{{text}}}"
    marks = ""
    if result["unread"] and measure != "accuracy":
        marks += r"\dagger"
    if result["partial"]:
        marks += r"\ddagger"
    return rf"{text}\rlap{{$^{{{marks}}}$}}" if marks else text


def _interval(result: Result, measure: str) -> str:
    low, high = result[f"{measure}_low"], result[f"{measure}_high"]
    if pd.isna(low):
        return ""
    return rf"\raisebox{{2pt}}{{\tiny[{_number(low, measure)},\,{_number(high, measure)}]}}"


def _number(value: float, measure: str) -> str:
    if value >= 100_000:  # A runaway answer has had its say.
        digits, exponent = f"{value:.1e}".split("e")
        return rf"{digits}$\cdot10^{{{int(exponent)}}}$"
    decimals = 1 if measure == "accuracy" or value >= 100 else 2
    return f"{value:.{decimals}f}"
