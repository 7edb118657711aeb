"""The quantifier study's short answer, on one dataset and for all models."""

from collections.abc import Collection, Sequence

from countlens.analyses.findings import Chart, Mark, ShortAnswer, listed
from countlens.analyses.quantifiers.following import Following, best_of
from countlens.analyses.quantifiers.vocabulary import PEOPLE, SCENES
from countlens.scoring.certainty import MIN_GROUPS


def short_answer(rows: Sequence[Following], ignoring_image: Collection[str]) -> ShortAnswer:
    """`rows` are those of one dataset. `ignoring_image` are the models whose own counts don't follow its images."""
    first = rows[0]
    question = "Do “few” and “many” follow the count?"
    if first.against == PEOPLE:
        question = "Are “few” and “many” used as people use them?"
    answer, clauses = _verdict(rows, ignoring_image)
    addition = "; ".join(clauses) + "." if clauses else ""
    return ShortAnswer(question, answer, addition, _chart(rows), datasets=first.datasets)


def _verdict(rows: Sequence[Following], ignoring_image: Collection[str]) -> tuple[str, list[str]]:
    """The first sentence, and the clauses of the second."""
    first = rows[0]
    testable = [row for row in rows if row.is_defined and row.groups >= MIN_GROUPS]
    if not testable:
        return f"On {first.place}, this study can't tell: {_why_untestable(rows)}.", []
    best = best_of(testable)
    if best.follows:
        return _some_follow(rows, best), _after_some_follow(rows, best, ignoring_image)
    return _none_follows(rows, best), _after_none_follows(rows, best, ignoring_image)


def _why_untestable(rows: Sequence[Following]) -> str:
    if all(row.groups < MIN_GROUPS for row in rows):
        return f"that takes readable answers about at least {MIN_GROUPS} independent images"
    return "the answers or the counts never vary, or too few answers could be read"


def _some_follow(rows: Sequence[Following], best: Following) -> str:
    followers = _models([row for row in rows if row.follows])
    number = f"a mean rank correlation of {best.spearman:.2f}"
    if len(followers) == 1:
        result = f"{best.model} follows {best.target}, at best with {number} (its {best.way})"
    else:
        result = f"{listed(followers)} follow {best.target}, at best with {number} (the {best.way} of {best.model})"
    return f"On {best.place}, {result}{best.beside_controls()}."


def _after_some_follow(rows: Sequence[Following], best: Following, ignoring_image: Collection[str]) -> list[str]:
    if best.blank_does_as_well:
        clauses = ["A blank image does as well, so the nouns alone may explain that"]
    elif best.model in ignoring_image and best.dataset != SCENES:
        clauses = [f"The nouns alone may explain that, since the own counts of {best.model} don't follow the image"]
    elif best.against == PEOPLE:
        clauses = [f"That is {best.against_count_alone()}"]
    else:
        clauses = ["Comparing it with people takes the rated photos of the dataset vaquum"]
    followers = _models([row for row in rows if row.follows])
    others = [model for model in _models(rows) if model not in followers]
    if others:
        clauses.append(f"there is no clear sign that {_follow(others)} {best.target}")
    return clauses


def _none_follows(rows: Sequence[Following], best: Following) -> str:
    return (
        f"On {best.place}, there is no clear sign that {_follow(_models(rows))} {best.target}: the best mean "
        f"rank correlation is {best.spearman:z.2f}{best.beside_controls()}."
    )


def _after_none_follows(rows: Sequence[Following], best: Following, ignoring_image: Collection[str]) -> list[str]:
    ignoring = [model for model in _models(rows) if model in ignoring_image]
    if ignoring:
        return [f"Nor is there a sign that the own counts of {listed(ignoring)} follow the image"]
    if best.lead.is_clear_loss:
        return [f"That is {best.against_count_alone()}"]
    if best.missing_photos or best.against != PEOPLE:
        return ["It would take more images to rule out a weak relation"]
    return []


def _follow(models: Sequence[str]) -> str:
    return f"{listed(models)} {'follows' if len(models) == 1 else 'follow'}"


def _models(rows: Sequence[Following]) -> list[str]:
    return list(dict.fromkeys(row.model for row in rows))


def _chart(rows: Sequence[Following]) -> Chart | None:
    """Each model's best way of asking, and below them the two controls on the images of the very best."""
    defined = [row for row in rows if row.is_defined]
    if not defined:
        return None
    marks = []
    for model in _models(defined):
        row = best_of([row for row in defined if row.model == model])
        marks.append(Mark(f"{model}, {row.way}", row.spearman, row.correlation.interval, model))
    best = best_of(defined)
    for label, value in (("The count alone", best.count_only), ("People's ceiling", best.ceiling)):
        if value is not None:
            marks.append(Mark(label, value))
    title = f"Rank correlation with {best.target}, averaged over the five quantifiers"
    reaches_below_zero = any(mark.value < 0 or (mark.interval and mark.interval.low < 0) for mark in marks)
    return Chart(title, marks, unit="", digits=2, limits=(-1 if reaches_below_zero else 0, 1))
