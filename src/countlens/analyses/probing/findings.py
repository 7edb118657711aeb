"""Where the count is decodable, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.core.files import read_json
from countlens.scoring.words import MIN_GROUPS, Tables, main_runs, span

_PLACES = {
    "Enc": "the vision encoder's output",
    "V_mean": "the mean of the image tokens",
    "V_last": "the last image token",
    "H_mean": "the mean of all tokens",
    "H_last": "the prompt's last token",
    "Answer": "the answer position",
}
_HELD_OUT = {"object": "layouts and objects", "layout": "layouts"}


def describe(model: str, tables: Tables) -> Iterator[str]:
    for best in (
        tables["probe_summary"]
        .dropna(subset="split")
        .merge(main_runs(model, tables)[["model", "dataset"]][:1])
        .itertuples()
    ):
        place = _PLACES[best.representation] + (f" in layer {best.layer:.0f}" if best.layer else "")
        if best.groups < MIN_GROUPS:
            verdict = f"{best.groups:.0f} independent groups of images are too few to say whether the probe does better"
        elif best.lead_low > 0:
            verdict = (
                f"so more can be decoded than it says ({best.lead:.0f} points, "
                f"{span(best.lead_low, best.lead_high)}), which doesn't show that it uses that information"
            )
        elif best.lead_high < 0:
            verdict = "that is more than a linear probe decodes from these data"
        else:
            verdict = "the data are too few to say whether the probe does better"
        yield (
            f"The count is best decodable from {place}: a linear probe reads it for {best.accuracy:.0f}% of "
            f"{best.dataset} images with unseen {_HELD_OUT[best.split]} ({span(best.ci_low, best.ci_high)}). "
            f"The model itself answers {best.said:.0f}% correctly; {verdict}."
        )


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return [(one["model"], one["dataset"], note) for one in map(read_json, inputs["json"]) for note in one["notes"]]
