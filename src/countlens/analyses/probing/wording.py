"""A row of probe_summary.csv in words. Light enough for planning."""

from countlens.scoring.certainty import Cells, is_clear, number, rough

_PLACES = {
    "Enc": "the vision encoder's output",
    "V_mean": "the mean of the image tokens",
    "V_last": "the last image token",
    "H_mean": "the mean of all tokens",
    "H_last": "the prompt's last token",
    "Answer": "the answer position",
}


def place(best: Cells) -> str:
    layer = number(best["layer"])
    return _PLACES[best["representation"]] + f" in layer {layer:.0f}" * (layer > 0)


def lead(best: Cells) -> Cells:
    """The probe's lead over the model's own answers, as a difference like any other."""
    return {**best, "ci_low": best["lead_low"], "ci_high": best["lead_high"], "p_value": best["lead_p_value"]}


def verdict(best: Cells) -> str:
    more = "clearly" if is_clear(lead(best)) and number(best["lead"]) > 0 else "not clearly"
    return (
        f"The count is best read off {place(best)}. A simple classifier on its layers gets {rough(best, 'accuracy')}, "
        f"which is {more} more than its own answers get."
    )
