"""Errors and comparisons in words, for the terminal and the report alike. Light enough for planning."""

import math
from collections.abc import Iterator, Sequence

from countlens.scoring.certainty import MIN_GROUPS, Cells, change, is_clear, number, rough, share, span

_WAYS = {"closed": "with options to choose from", "open": "with no options", "reworded": "in other words"}


def accuracy(row: Cells) -> str:
    result = share(row, "accuracy") if number(row["unparsed"]) < 100 else "no answer could be read"
    return f"{row['model']} on {row['dataset']}, {row['prompt']} questions: {result}"


def verdict(where: str, runs: Sequence[Cells]) -> str:
    """From a model's rows of accuracy.csv on one dataset."""
    if not (read := [run for run in runs if number(run["unparsed"]) < 100]):
        return f"None of its answers about {where} could be read."
    ways = (rough(run, "accuracy") + f" when asked {_WAYS[run['prompt']]}" * (len(runs) > 1) for run in read)
    said = f"On {where}, it counts right in {', and '.join(ways)}. A guess gets {number(read[0]['chance']):.0f}%."
    if (groups := number(read[0]["groups"])) < MIN_GROUPS:
        said += (
            f" It takes {MIN_GROUPS} groups of images to show any difference clearly, "
            f"and this test has only {groups:.0f}."
        )
    return said


def errors(row: Cells) -> Iterator[str]:
    """From a row of errors.csv."""
    if not math.isnan(error := number(row["error"])):
        left_out = number(row["unread"]) + number(row["runaway"])
        yield (
            f"Mean absolute error {error:.2f} ({span(_part(row, 'error'), 2)}), and bias {number(row['bias']):+z.2f} "
            f"({span(_part(row, 'bias'), 2)}){f', without {left_out:.0f} unread or runaway answers' * (left_out > 0)}."
        )
        median = "" if math.isnan(number(row["median_error"])) else f"Median error {number(row['median_error']):g}. "
        yield f"{median}On average an answer is off by {number(row['relative_error']):.0f}% of the true count."
    worse = ", which is less than the model's" * (number(row["commonest_error"]) < error)
    yield (
        f"Always answering {number(row['commonest']):.0f}, the commonest count, would get "
        f"{number(row['commonest_accuracy']):.0f}% right, with a mean absolute error of "
        f"{number(row['commonest_error']):.2f}{worse}."
    )


def comparison(row: Cells) -> str:
    """From a row of model_comparisons.csv."""
    error = by_error(row)
    how = f"{span(error, 2)}; {'clear' if is_clear(error) else 'not clear'}"
    return (
        f"{row['model']} minus {row['other']} on {row['dataset']}, question by question: accuracy "
        f"{change(row, 'difference')}, and capped error {number(row['error_difference']):+z.2f} "
        f"({how if number(row['groups']) >= MIN_GROUPS else 'likewise'}). Only the first is right on "
        f"{row['only_model']} of {row['n']} questions, and only the second on {row['only_other']}."
    )


def by_error(row: Cells) -> Cells:
    """The comparison as if it were about the capped error, with the sign that makes more better."""
    return {
        **row,
        **_part(row, "error"),
        "p_value": row["error_p_value"],
        "difference": -number(row["error_difference"]),
    }


def _part(row: Cells, name: str) -> Cells:
    return {"ci_low": row[f"{name}_low"], "ci_high": row[f"{name}_high"]}
