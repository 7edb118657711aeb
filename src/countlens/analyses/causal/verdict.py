"""A model's row of causal_verdict.csv in plain words. Light enough for planning."""

import math
from collections.abc import Iterator, Sequence

from countlens.scoring.certainty import MIN_GROUPS, Cells, change, is_clear, number, share, span

CAUSES = ("never seen", "lost on the way", "held and misread")

_PLACES = {"vision": "the vision encoder", "connector": "the connector"}
_PLACES |= {third: f"the {third} decoder" for third in ("early", "middle", "late")}


def sentences(row: Cells, errors: Sequence[Cells]) -> Iterator[str]:
    yield " ".join([passage(row), *_details(row)])
    yield " ".join(_wrong_answers(row, errors))
    yield from _steering(row)
    yield from _places(row)


def passage(row: Cells) -> str:
    if number(row["groups"]) < MIN_GROUPS:
        return (
            f"The evidence is too weak to say where the count passes to the answer: it rests on "
            f"{_whole(row['groups'])} chains, and needs {MIN_GROUPS}."
        )
    if not _has(row, "first_layer"):
        return (
            f"The evidence is too weak to say where the count passes to the answer: one more object does not clearly "
            f"move the answer up ({number(row['gap']):+z.2f} logits; {span(row, 2)})."
        )
    first, last = _whole(row["first_layer"]), _whole(row["last_layer"])
    layers = f"layer {first}" if first == last else f"layers {first} to {last}"
    return f"The count passes from the image to the answer in {layers} of {_whole(row['layers'])}."


def cause(row: Cells) -> Iterator[str]:
    if _is_true(row["probes_work"]) and _is_true(row["cause_is_clear"]):
        yield f"Where it answers wrongly, the count was most often {row['cause']}."


def _details(row: Cells) -> Iterator[str]:
    if not _has(row, "first_layer"):
        return
    left, arrived = (
        "{} (95% interval {} to {})".format(*(_whole(row[f"half_{way}{end}"]) for end in ("", "_low", "_high")))
        for way in ("left", "arrived")
    )
    yield (
        f"Half of an added object's effect has left the image tokens after layer {left}, and half has reached the "
        f"answer position after layer {arrived}. The question's tokens carry up to "
        f"{100 * number(row['question_peak']):z.0f}% of it."
    )
    if number((equal := _part(row, "equal_area_"))["pairs"]):
        reading = "so it follows number, not only ink" if is_clear(equal) and number(equal["gap"]) > 0 else None
        yield (
            f"The object moves the answer by {number(row['gap']):.2f} logits ({span(row, 2)}), and by "
            f"{number(equal['gap']):z.2f} ({span(equal, 2)}) when the total area stays the same, "
            f"{reading or 'so what passes may be ink and not number'}."
        )


def _wrong_answers(row: Cells, errors: Sequence[Cells]) -> Iterator[str]:
    wrong, right = ({one["cause"]: one for one in errors if one["answers"] == kind} for kind in ("wrong", "right"))
    if not wrong:
        yield "No closed answer is wrong." if right else "The baseline is too small to probe its wrong answers."
        return
    parts = [f"{cause} in {share(wrong[cause], 'share')}" for cause in CAUSES]
    n = _whole(wrong[CAUSES[0]]["n"])
    yield f"By the probes, among {n} wrong closed answers the count was {parts[0]}, {parts[1]}, and {parts[2]}."
    if not _is_true(row["probes_work"]):
        yield "That evidence is too weak to name a cause: the probes read the count no better than chance allows."
    elif _is_true(row["cause_is_clear"]):
        yield f"So it is most often {row['cause']}."
    else:
        yield "No cause leads clearly."
    if _has(row, "loss_layer"):
        yield (
            f"The count is destroyed in layer {_whole(row['loss_layer'])}: the best probe falls from "
            f"{number(row['loss_before']):.0f}% before it to {number(row['loss_after']):.0f}% from there on."
        )
    if right:
        yield (
            f"Among the right answers the probes find the count at the answer position in "
            f"{number(right[CAUSES[2]]['share']):.0f}%. Their misses inflate the first two causes."
        )


def _steering(row: Cells) -> Iterator[str]:
    if number((steer := _part(row, "steer_"))["n"]):
        yield (
            f"As a diagnosis, since it uses the true count: steering after layer {_whole(steer['layer'])} mends "
            f"{number(steer['mended']):.0f}% of {_whole(steer['n'])} wrong answers, and random directions of the same "
            f"length {number(steer['random']):.0f}%, a difference of {change(steer, 'lead')}."
        )


def _places(row: Cells) -> Iterator[str]:
    if not _has(row, "best_place"):
        return
    lead = "clearly" if _is_true(row["best_place_is_clear"]) else "not clearly"
    parts = [f"Of the adapters of equal size, that in {_PLACES[row['best_place']]} did best, {lead} ahead of the next."]
    for tool in ("probes", "patches"):
        if not _has(row, key := f"{tool}_predict"):
            parts.append(f"The {tool} pointed to no place.")
        elif row[key] == row["best_place"].replace("connector", "vision"):  # No probe lies between the two.
            parts.append(f"The {tool} predicted that.")
        else:
            parts.append(f"The {tool} did not predict that: they pointed to {_PLACES[row[key]]}.")
    yield " ".join(parts)


def _part(row: Cells, prefix: str) -> Cells:
    return {key.removeprefix(prefix): value for key, value in row.items() if key.startswith(prefix)}


def _has(row: Cells, key: str) -> bool:
    return row[key] not in ("", None) and not (isinstance(row[key], float) and math.isnan(row[key]))


def _is_true(cell: object) -> bool:
    return str(cell) == "True"


def _whole(cell: object) -> int:
    return round(number(cell))
