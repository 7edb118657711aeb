"""Where the count is decodable, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.analyses.probing import wording
from countlens.core.files import read_json
from countlens.scoring.certainty import change, is_clear, share
from countlens.scoring.words import Tables, main_runs

_HELD_OUT = {"object": "layouts and objects", "layout": "layouts"}


def describe(model: str, tables: Tables) -> Iterator[str]:
    summary = tables["probe_summary"].dropna(subset="split")
    for best in summary.merge(main_runs(model, tables)[["model", "dataset"]][:1]).to_dict("records"):
        place, lead = wording.place(best), wording.lead(best)
        more = " So more can be decoded than it says, which doesn't show that it uses that information."
        yield (
            f"The count is best decodable from {place}: a linear probe reads it for {best['peak']:.0f}% of "
            f"{best['dataset']} images with unseen {_HELD_OUT[best['split']]}, as the figure shows. The best of many "
            f"probes is also lucky; chosen on one half of the groups and scored on the other, it gets "
            f"{share(best, 'accuracy')}. Held to the same {best['counts']:.0f} counts, the model's own answers get "
            f"{best['said']:.0f}%, so the probe's lead is {change(lead, 'lead')}."
            + more
            * (is_clear(lead) and best["lead"] > 0)
        )


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return [
        (one["model"], one["dataset"], _explained(note))
        for one in map(read_json, inputs["json"])
        for note in one["notes"]
    ]


def _explained(note: str) -> str:
    return f"the probes ran without one of their splits: {note}" if "object split" in note else note
