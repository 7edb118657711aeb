"""Makes contrasts.csv."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.contrasts.pairing import Sides, photo_sides, scene_sides
from countlens.analyses.contrasts.photos import level
from countlens.analyses.contrasts.specs import SEPARATOR, Contrasting, PhotoContrast, SceneContrast
from countlens.core.parquet import read_frame
from countlens.core.stamps import read_stamp
from countlens.inference.specs import AnswersStamp
from countlens.scoring import intervals
from countlens.scoring.answers import Datasets, load_datasets, load_scored
from countlens.scoring.certainty import holm
from countlens.scoring.metrics import capped_errors, error_cap


@dataclass(frozen=True)
class ContrastRow:
    """A row of contrasts.csv: a `condition` minus its `reference`, in accuracy and in capped error."""

    model: str
    dataset: str
    prompt: str
    condition: str
    reference: str
    differs: str
    paired: bool
    n: int
    reference_n: int
    unread: int
    reference_unread: int
    groups: int  # Without pairs, those of the side that has fewer
    accuracy: float
    reference_accuracy: float
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    error: float
    reference_error: float
    error_difference: float
    error_low: float
    error_high: float
    error_p_value: float


class _Compared(NamedTuple):
    """A measure's mean under the condition and under the reference, and their `Difference`."""

    mean: float
    reference_mean: float
    difference: float
    low: float
    high: float
    p_value: float


def make(inputs: Inputs, published: Mapping[str, str], options: object) -> dict[str, pd.DataFrame]:
    """`options` are a `Contrasting`.

    `p_holm` and `error_p_holm` are the two p-values, each corrected for all rows of the table.
    """
    contrasts = Contrasting.model_validate(options)
    datasets = load_datasets(inputs["datasets"])
    scored = load_scored(inputs["answers"], datasets)
    details = {path.stem: path for path in inputs.get("details", [])}
    stamps = {(path.parent.name, path.stem): read_stamp(path, AnswersStamp) for path in inputs["answers"]}

    rows: list[ContrastRow] = []
    for of_scenes in contrasts.scenes:
        rows += _scene_rows(of_scenes, scored, datasets, stamps)
    for of_photos in contrasts.photos:
        rows += _photo_rows(of_photos, scored, details[of_photos.dataset])
    table = pd.DataFrame(map(asdict, rows), columns=[field.name for field in fields(ContrastRow)])
    return {"contrasts": table.assign(p_holm=holm(table["p_value"]), error_p_holm=holm(table["error_p_value"]))}


def _scene_rows(
    contrast: SceneContrast, scored: pd.DataFrame, datasets: Datasets, stamps: Mapping[tuple[str, str], AnswersStamp]
) -> Iterator[ContrastRow]:
    of_both = scored[scored["dataset"].isin([contrast.dataset, contrast.reference])]
    cap = error_cap(of_both["truth"])
    for (model, prompt), answers in of_both.groupby(["model", "prompt"]):
        if answers["dataset"].nunique() == 2:
            way = stamps[model, contrast.dataset].settings.way(prompt)
            yield from _compare(scene_sides(contrast, answers, datasets, way.lists_options), cap)


def _photo_rows(contrast: PhotoContrast, scored: pd.DataFrame, details: Path) -> Iterator[ContrastRow]:
    """Questions with an empty cell in the column are left out."""
    column = f"own/{contrast.column}"
    questions = read_frame(details).query("scored").reindex(columns=["id", column])
    of_photos = scored[scored["dataset"] == contrast.dataset].merge(questions)
    with_level = of_photos.dropna(subset=column)
    if with_level.empty:
        return
    with_level = with_level.assign(level=with_level[column].map(level))
    reference = contrast.reference or with_level.drop_duplicates("id")["level"].mode().min()
    for _, answers in with_level.groupby(["model", "prompt"]):
        for sides in photo_sides(contrast, reference, answers):
            yield from _compare(sides, error_cap(of_photos["truth"]))


def _compare(sides: Sides, cap: float) -> Iterator[ContrastRow]:
    """Its row, unless a side has no answers."""
    ours, theirs = sides.answers, sides.reference_answers
    if ours.empty or theirs.empty:
        return
    accuracy = _measure(sides, ours["correct"].astype(bool), theirs["correct"].astype(bool))
    # The differences come multiplied by 100, and errors are counted in objects.
    error = _measure(sides, capped_errors(ours, cap) / 100, capped_errors(theirs, cap) / 100)
    model, dataset, prompt = ours[["model", "dataset", "prompt"]].iloc[0]
    yield ContrastRow(
        model=model,
        dataset=dataset,
        prompt=prompt,
        condition=sides.condition,
        reference=sides.reference,
        differs=SEPARATOR.join(sides.differs),
        paired=sides.paired,
        n=len(ours),
        reference_n=len(theirs),
        unread=int(ours["predicted"].isna().sum()),
        reference_unread=int(theirs["predicted"].isna().sum()),
        groups=min(ours["group"].nunique(), theirs["group"].nunique()),
        accuracy=accuracy.mean,
        reference_accuracy=accuracy.reference_mean,
        difference=accuracy.difference,
        ci_low=accuracy.low,
        ci_high=accuracy.high,
        p_value=accuracy.p_value,
        error=error.mean,
        reference_error=error.reference_mean,
        error_difference=error.difference,
        error_low=error.low,
        error_high=error.high,
        error_p_value=error.p_value,
    )


def _measure(sides: Sides, ours: pd.Series, theirs: pd.Series) -> _Compared:
    """From a value for each answer of the two sides. All but the p-value are multiplied by 100."""
    groups, reference_groups = sides.answers["group"], sides.reference_answers["group"]
    if not sides.paired:
        difference = intervals.unpaired_difference(ours, groups, theirs, reference_groups)
    elif _weigh_alike(groups, reference_groups):
        difference = intervals.difference(ours, groups, theirs, reference_groups)
    else:
        # Each group counts once. An easy group with many photos by day and few by night would otherwise favour the day.
        are_rates = ours.dtype == bool
        ours, theirs = ours.groupby(groups).mean(), theirs.groupby(reference_groups).mean()
        difference = intervals.difference(ours, ours.index, theirs, theirs.index, are_rates=are_rates)
    return _Compared(100 * ours.mean(), 100 * theirs.mean(), *difference)


def _weigh_alike(groups: pd.Series, reference_groups: pd.Series) -> bool:
    """Whether each group has the same share of the answers on both sides."""
    shares, reference_shares = (side.value_counts(normalize=True).sort_index() for side in (groups, reference_groups))
    return bool(np.allclose(shares, reference_shares))
