"""What the repair gains, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.analyses.repair.methods import METHODS
from countlens.core.stamps import peek
from countlens.datasets.roles import main_test
from countlens.scoring.words import Tables, main_runs, span


def describe(model: str, tables: Tables) -> Iterator[str]:
    heads = tables["repair"].merge(
        main_runs(model, tables)[["model", "dataset"]][:1], left_on=["model", "test"], right_on=["model", "dataset"]
    )
    heads = heads[heads["method"].isin(METHODS) & (heads["train"].map(main_test) == heads["test"])]
    heads = heads.sort_values(["method", "seed"], ascending=[False, True])
    for head in heads.head(1).to_dict("records"):
        text = (
            f"Retraining its output head takes it from {head['before']:.0f}% to {head['after']:.0f}% "
            f"({head['gain']:+.0f} points, {span(head['ci_low'], head['ci_high'])})"
        )
        if not head["p_value"] < 0.05:
            text += ", though the data are too few to rule out chance"
        if head["readouts_disagree"]:
            text += (
                "; mind that its generated answers often differ from what is read at the answer position, and score "
                f"{head['before_generated']:.0f}% without any repair"
            )
        yield text + "."


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return [(one["model"], one["train"], one["skipped"]) for one in map(peek, inputs["readouts"]) if "skipped" in one]
