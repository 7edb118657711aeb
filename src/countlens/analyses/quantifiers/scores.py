"""From a model's raw answers to how appropriate it finds each statement of each image."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.parsing import parse_choice, parse_rating
from countlens.analyses.quantifiers.vocabulary import BASE, QUANTIFIERS, STATEMENTS
from countlens.core.errors import InputError
from countlens.scoring.metrics import Row
from countlens.scoring.parsing import after_thought
from countlens.scoring.reading import read_answer

CHOICES = {"choice": STATEMENTS, "choice_without_base": QUANTIFIERS}
CONTROLS = ("blank", "blank_normalised", "blank_per_token_softmax")

# Rounding error must not rank scores that are equal.
_DECIMALS = 9


@dataclass(frozen=True)
class Responses:
    """One model on one dataset. `samples`, `scores` and `estimates` are indexed alike, by image id."""

    samples: pd.DataFrame
    parsed: pd.DataFrame
    """A row per question: `id`, `method`, and `value` or, for a choice, `chosen` and `letter`."""
    scores: dict[str, pd.DataFrame]
    """A column per statement, NaN where no answer parsed."""
    estimates: pd.Series | None
    """The model's own counts, if it was asked."""

    def image_scores(self) -> dict[str, pd.DataFrame]:
        return {name: table for name, table in self.scores.items() if name not in CONTROLS}


def read_responses(answers: pd.DataFrame, samples: pd.DataFrame, name: str) -> Responses:
    samples = samples.set_index("id")
    if odd := sorted(set(answers.loc[~answers["blank"], "id"]) ^ set(samples.index)):
        raise InputError(
            f"The quantifier answers of {name} and their dataset differ in {len(odd)} images, such as "
            f"{odd[0]!r}. Delete the answers and run again."
        )
    parsed = _parse(answers)
    asked = dict(list(parsed.groupby("method")))

    def wide(method: str, key: str, values: str = "value") -> pd.DataFrame:
        table = asked[method].pivot(index=key, columns="quantifier", values=values)
        keys = samples.index if key == "id" else samples[key]
        return table.reindex(index=keys, columns=list(STATEMENTS)).set_axis(samples.index)

    scores = {}
    for method, key in (("logprob", "id"), ("blank", "label")):
        if method in asked:
            scores[method] = wide(method, key)
            scores[f"{method}_normalised"] = _softmax(wide(method, key, "whole"))
            scores[f"{method}_per_token_softmax"] = _softmax(scores[method])
    if "logprob" in scores and "blank" in scores:
        scores["logprob_minus_blank"] = scores["logprob"] - scores["blank"]
    if "rating" in asked:
        scores["rating"] = wide("rating", "id")
    for method, options in CHOICES.items():
        if method in asked:
            rows = asked[method].dropna(subset="chosen")
            picks = pd.DataFrame({option: 100.0 * (rows["chosen"] == option) for option in options})
            scores[method] = picks.groupby(rows["id"]).mean().reindex(samples.index)
    estimates = asked["count"].set_index("id")["value"].reindex(samples.index) if "count" in asked else None
    return Responses(samples, parsed, {k: v.round(_DECIMALS) for k, v in scores.items()}, estimates)


def _softmax(table: pd.DataFrame) -> pd.DataFrame:
    odds = np.exp(table.sub(table.max(axis=1), axis=0))
    return 100 * odds.div(odds.sum(axis=1, skipna=False), axis=0)


def _parse(answers: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in answers.assign(cut_off=answers.reindex(columns=["cut_off"]).eq(True)).itertuples():
        method, value, chosen, letter = row.method, None, None, None
        if method == "logprob":
            method = "blank" if row.blank else method
            value = row.logprob / row.tokens if np.isfinite(row.logprob) else None
        elif method == "choice":
            options = list(row.options)
            method = "choice" if BASE in options else "choice_without_base"
            if chosen := parse_choice(after_thought(row.raw), options, list(row.statements)):
                letter = chr(ord("A") + options.index(chosen))
        elif method == "rating":
            value = parse_rating(after_thought(row.raw))
        else:
            value = read_answer(row.raw, row.label, row.cut_off)
        rows.append((row.id, row.label, method, row.quantifier, value, chosen, letter, row.cut_off))
    columns = ["id", "label", "method", "quantifier", "value", "chosen", "letter", "cut_off"]
    parsed = pd.DataFrame(rows, columns=columns).astype({"value": float})
    whole = answers["logprob"].to_numpy(float)
    known = "cut_off" in answers
    return parsed.assign(
        whole=np.where(np.isfinite(whole), whole, np.nan), cut_off=parsed["cut_off"] if known else np.nan
    )


def answer_rows(responses: Responses) -> Iterator[Row]:
    """How many answers were unreadable, and whether the rest are all one number or letter."""
    for method, rows in responses.parsed.groupby("method", sort=False):
        values = rows["letter" if method in CHOICES else "value"]
        row = {"method": method, "n": len(rows), "unparsed": 100 * values.isna().mean()}
        row["cut_off"] = 100 * rows["cut_off"].mean()
        if method not in ("logprob", "blank") and values.notna().any():
            shares = values.value_counts(normalize=True)
            commonest = shares.index[0] if method in CHOICES else f"{shares.index[0]:g}"
            row |= {"commonest": commonest, "commonest_share": 100 * shares.iloc[0]}
        yield row
