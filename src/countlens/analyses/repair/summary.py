"""A repair's gain together with its costs, in the words that the terminal and the report share."""

from collections.abc import Callable, Iterator, Sequence

from countlens.analyses.repair.methods import ADAPTER, METHODS, REPAIRS
from countlens.datasets.roles import main_test
from countlens.scoring.certainty import Cells, change, is_clear, number, share

ALL_OTHER = "all other prompts"

_NAMES = {ADAPTER: "An adapter", "rows": "Retraining the digits' rows of its output layer"}
_NAMES |= {"full": "Retraining its whole output layer"}


def summary(model: str, rows: Callable[[str], Sequence[Cells]]) -> Iterator[str]:
    """Of each training set and method, the repair with the lowest seed."""
    results = [row for row in rows("repair") if row["model"] == model]
    if adapted := [row for row in results if row["method"] == ADAPTER]:
        first = min(adapted, key=lambda row: number(row["seed"]))
        tests = sorted(_like(first, adapted, "seed"), key=lambda row: row["test"] != "baseline")
        gains = (
            f"{row['prompt']} questions on {row['test']} from {_both(row)}, {change(row, 'gain')}" for row in tests
        )
        yield f"An adapter takes {'; '.join(gains)}."
        effects = _like(first, rows("side_effects"), "model", "train", "method", "seed")
        yield f"Besides, with the adapter {'; '.join(_costs(effects))}."
    heads = [row for row in results if row["method"] in METHODS and row["test"] == main_test(row["train"])]
    for head in (head for head in heads if number(head["seed"]) == min(number(one["seed"]) for one in heads)):
        text = (
            f"Retraining its head ({head['method']}, on {head['train']}) takes {head['test']} from {_both(head)}: "
            f"{change(head, 'gain')}."
        )
        for row in _like(head, results, "train", "test"):
            text += f" A mere bias for each count gives {number(row['after']):.0f}%." * (row["method"] == "bias")
        asked = [row for row in rows("accuracy") if (row["model"], row["dataset"]) == (model, head["test"])]
        for row in (row for row in asked if row["prompt"] == "open" and len(asked) > 1):
            other_images = f" (on all {row['n']} images, not just the test split)" * (row["n"] != head["n"])
            text += f" With no repair, the open question gives {number(row['accuracy']):.0f}%{other_images}."
        if str(head["readouts_disagree"]) == "True":
            text += (
                " Mind that its generated answers often differ from what is read at the answer position, and score "
                f"{number(head['before_generated']):.0f}% without any repair."
            )
        yield text
        others = [row for row in _like(head, results, "train", "method", "seed") if row is not head]
        if others:
            yield (
                "On other sets: "
                + "; ".join(f"{row['test']} {_both(row)}, {change(row, 'gain')}" for row in others)
                + "."
            )
        if costs := list(_costs(_like(head, rows("side_effects"), "model", "train", "method", "seed"))):
            yield "Its costs: " + "; ".join(costs) + "."


def verdict(model: str, rows: Callable[[str], Sequence[Cells]]) -> Iterator[str]:
    """Of each method, one repair: its gain on its main test, its largest loss anywhere, and what else it changes."""
    results = [row for row in rows("repair") if row["model"] == model]
    for method in reversed(REPAIRS):
        if not (own := [row for row in results if row["method"] == method]):
            continue
        main = min(own, key=lambda row: (row["test"] != _main_test(row), number(row["seed"]), row["prompt"]))
        sure = "a clear change" if is_clear(main) else "a change that these data can't tell from chance"
        name = _NAMES.get(method, f"The repair {method}")
        yield f"{name} takes {_case(main)} from {_both(main)}, {sure}."
        effects = _like(main, rows("side_effects"), "model", "train", "method", "seed")
        counted = _like(main, own, "train", "seed") + [row for row in effects if row["counts"]]
        losses = [row for row in counted if row is not main and number(row["gain"]) < 0]
        worst = min(losses, key=lambda row: number(row["gain"]), default=None)
        cost = f"Its worst loss is on {_case(worst)}, from {_both(worst)}" if worst else "No other test gets worse"
        for row in (row for row in effects if row["prompt"] == ALL_OTHER and str(row["blind"]) == "True"):
            cost += f", and {number(row['unchanged']):.0f}% of the answers to other tasks stay the same"
        yield f"{cost}."


def _main_test(row: Cells) -> str:
    return "baseline" if row["method"] == ADAPTER else main_test(row["train"])


def _case(row: Cells) -> str:
    where = row.get("test") or ("empty scenes" if row["counts"] == "below 1" else f"counts {row['counts']}")
    return f"{where} ({number(row['n']):.0f} {row['prompt']} questions)"


def _costs(effects: Sequence[Cells]) -> Iterator[str]:
    for row in effects:
        if str(row["counts"]).startswith(("below", "above")):
            counts = "zero objects" if row["counts"] == "below 1" else f"counts {row['counts']}"
            yield f"{row['prompt']} questions on {counts} go from {_both(row)} ({number(row['n']):.0f} images)"
        elif row["prompt"] == ALL_OTHER:
            same = share({**row, "ci_low": row["unchanged_low"], "ci_high": row["unchanged_high"]}, "unchanged")
            caveat = ", but these resemble what training held still, so that is no blind test" * (
                str(row["blind"]) != "True"
            )
            yield f"of {number(row['n']):.0f} answers to other tasks, {same} stay the same{caveat}"


def _like(head: Cells, rows: Sequence[Cells], *keys: str) -> list[Cells]:
    return [row for row in rows if all(row[key] == head[key] for key in keys)]


def _both(row: Cells) -> str:
    return f"{number(row['before']):.0f}% to {number(row['after']):.0f}%"
