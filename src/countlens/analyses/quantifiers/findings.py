"""How a model uses quantifiers, in words."""

import math
from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.scoring.certainty import span
from countlens.scoring.words import Tables


def describe(model: str, tables: Tables) -> Iterator[str]:
    """Against people where there are ratings, otherwise against the count."""
    rows = tables["quantifier_alignment"].query("level == 'image'")
    against, expected = "people's mean ratings", ""
    if not (rows["model"] == model).any():
        rows = tables["quantifier_number_or_area"].query("predictor == 'count'")
        against, expected = "the count", "; the first should be negative and the second positive"
    rows = rows[(rows["model"] == model) & (rows["score"] == "logprob_normalised")].drop_duplicates("quantifier")
    if len(rows):
        few, many = (
            "undefined" if math.isnan(row.spearman) else f"{row.spearman:z.2f} ({span(row._asdict(), 2)})"
            for row in rows.set_index("quantifier").loc[["few", "many"]].itertuples()
        )
        yield (
            f"On {rows['dataset'].iloc[0]}, the rank correlation of its normalised probabilities with {against} is "
            f'{few} for "few" and {many} for "many"{expected}.'
        )


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return []
