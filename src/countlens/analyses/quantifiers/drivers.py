"""What a model's quantifiers follow: the number of objects, the area they cover, or its own count."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.resampling import (
    correlation_interval,
    interval,
    mean_interval,
    named,
    partial_correlation,
    spearman,
    why_undefined,
)
from countlens.analyses.quantifiers.scores import CHOICES, Responses
from countlens.analyses.quantifiers.vocabulary import STATEMENTS
from countlens.scoring.intervals import accuracy
from countlens.scoring.metrics import Row

_MOST_BINS = 11
_IMAGES_PER_BIN = 4


def rival_rows(responses: Responses, rival: pd.Series) -> Iterator[Row]:
    """Correlate each score with the true count and with `rival`: alone, and with the other held fixed."""
    samples = responses.samples
    for score, table in responses.image_scores().items():
        for quantifier in table:
            values = pd.DataFrame({"score": table[quantifier], "count": samples["count"], rival.name: rival})
            cells, draws, n_groups = spearman(values, samples["group"])
            n = cells["n"]
            lead = interval(draws[0, 1] - draws[0, 2], n_groups)
            for own, other, margin in ((1, 2, lead), (2, 1, (-lead[0], -lead[2], -lead[1]))):
                partial = partial_correlation(draws[0, own], draws[0, other], draws[1, 2])
                note = why_undefined(values.dropna())
                if not note and np.isnan(partial[0]):
                    note = "partial undefined: two of the three variables rank the images alike"
                yield {
                    "score": score,
                    "quantifier": quantifier,
                    "predictor": values.columns[own],
                    "n": n,
                    **named("spearman", correlation_interval(draws[0, own], n_groups, n), main=True),
                    **named("partial", correlation_interval(partial, n_groups, n - 1)),
                    **named("lead", margin),
                    "note": note or cells["note"],
                }


def counting_row(samples: pd.DataFrame, estimates: pd.Series) -> Row:
    """How good the model's own counts are. An unparsed one is wrong, and is left out of the errors."""
    cells, _, _ = spearman(pd.DataFrame({"estimate": estimates, "count": samples["count"]}), samples["group"])
    errors = (estimates - samples["count"]).dropna()
    return cells | {
        "n": len(samples),
        "unparsed": 100 * estimates.isna().mean(),
        **named("accuracy", accuracy(estimates == samples["count"], samples["group"])),
        **named("mae", mean_interval(errors.abs(), samples.loc[errors.index, "group"])),
        "bias": errors.mean(),
    }


def curve_rows(long: pd.DataFrame, score: str) -> Iterator[Row]:
    """Mean `value` for each statement in bins of `count` that hold about equally many images."""
    counts = long.drop_duplicates("id")["count"]
    edges = np.unique(counts)
    if len(edges) > _MOST_BINS:
        bins = min(_MOST_BINS, len(counts) // _IMAGES_PER_BIN)
        edges = np.unique(np.quantile(counts, np.arange(1, bins + 1) / bins, method="inverted_cdf"))
    answered = long.dropna(subset="value")
    for quantifier in STATEMENTS:
        rows = answered[answered["quantifier"] == quantifier]
        for _, part in rows.groupby(np.searchsorted(edges, rows["count"])):
            estimate: tuple[float, float, float]
            if score in CHOICES:  # A statement that no image of a bin drew still needs an interval.
                estimate = accuracy(part["value"] / 100, part["group"])
            else:
                estimate = mean_interval(part["value"], part["group"])
                if score == "rating" or score.endswith(("_normalised", "_softmax")):
                    mean, low, high = np.clip(estimate, 0, 100)
                    estimate = (mean, low, high)
            yield {
                "quantifier": quantifier,
                "count": part["count"].mean(),
                "count_min": part["count"].min(),
                "count_max": part["count"].max(),
                "n": len(part),
                **named("mean", estimate, main=True),
            }
