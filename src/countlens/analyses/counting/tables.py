"""How well the models count: the general tables, and the paper's I-V, S1 and S3-S5."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting.comparisons import closed, comparisons_table, model_comparisons, same_scenes
from countlens.analyses.counting.errors import errors_table, with_errors
from countlens.analyses.counting.photos import photo_answers, questions_table, split_table
from countlens.analyses.counting.readability import readability_table
from countlens.analyses.plan import ADAPTED
from countlens.core.stamps import peek
from countlens.scoring import metrics
from countlens.scoring.answers import first_numbers, load_datasets, load_scored
from countlens.scoring.metrics import Row, with_average
from countlens.scoring.published import beside_published


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    datasets = load_datasets(inputs["datasets"])
    scored = load_scored(inputs["answers"], datasets)
    as_paper = load_scored(inputs["answers"], datasets, first_numbers)
    # The paper's tables have averages over their models, which a repaired one would lift.
    paper = paper_tables(as_paper[~as_paper["model"].str.contains(ADAPTED, regex=False)])
    accuracy = metrics.accuracy_table(scored)
    asked = scored.groupby(["model", "dataset", "prompt"])["id"].agg(set)
    chance = [
        chance_of(datasets[run.dataset][0], asked[run.model, run.dataset, run.prompt], run.prompt)
        for run in accuracy.itertuples()
    ]
    stamps = {(path.parent.name, path.stem): peek(path) for path in inputs["answers"]}
    counts = with_errors(scored)
    if any(stamp.get("photos") for _, stamp in datasets.values()):
        photos = photo_answers(counts, inputs["datasets"], inputs["details"])
        of_photos = {"questions": questions_table(photos), "errors_by": split_table(photos)}
    else:
        of_photos = {}
    return (
        paper
        | of_photos
        | {
            "errors": errors_table(counts),
            "accuracy": accuracy.assign(chance=chance),
            "readability": readability_table(scored, as_paper, stamps),
            "model_comparisons": model_comparisons(counts),
            "accuracy_by_count": metrics.by_count_table(scored),
            "accuracy_by_label": metrics.accuracy_table(scored, "label"),
            "confusion": metrics.confusion_table(scored),
            "comparisons": comparisons_table(scored),
            "dataset_sizes": _sizes({name: frame for name, (frame, _) in datasets.items()}),
            "published_counting": beside_published(paper, published),
        }
    )


def accuracies_of(answers: Path) -> list[Row]:
    """One file's rows of accuracy.csv."""
    scored = load_scored([answers], load_datasets([Path("results/datasets", answers.name)]))
    return [row.to_dict() for _, row in metrics.accuracy_table(scored).iterrows()]


def paper_tables(scored: pd.DataFrame) -> dict[str, pd.DataFrame]:
    baseline = closed(scored, "baseline")
    overall = metrics.accuracy_table(baseline)
    by_shape, by_color = _accuracies(baseline, "model", "shape"), _accuracies(baseline, "model", "color")
    spread = pd.DataFrame({"shape_std": by_shape.std(axis=1, ddof=1), "color_std": by_color.std(axis=1, ddof=1)})
    by_target = (
        (100 * baseline.groupby(["color", "shape", "model"])["correct"].mean()).groupby(["color", "shape"]).mean()
    )
    arranged = pd.concat([closed(scored, "clustered"), closed(scored, "scattered")])
    return {
        "baseline": overall[["model", "accuracy", "ci_low", "ci_high"]].join(spread, on="model"),
        "baseline_errors": overall[["model", "accuracy", "mae", "rmse"]],
        "baseline_by_target": by_target.unstack().reset_index(),
        "baseline_by_shape": by_shape.reset_index(),
        "baseline_by_color": by_color.reset_index(),
        "distractors": _distractors(scored),
        "clustered_scattered": _accuracies(arranged, "model", "dataset").reset_index(),
        "recognition": _accuracies(scored[scored["dataset"] == "recognition"], "model", "prompt").reset_index(),
    }


def chance_of(samples: pd.DataFrame, scored: set[str], prompt: str) -> float:
    """A guess among the options; without options, always the commonest count."""
    samples = samples[samples["id"].isin(scored)]
    options = samples.get({"closed": "options"}.get(prompt, f"{prompt}_options"))
    if options is not None and options.notna().all():
        return float((100 / options.map(len)).mean())
    return float(100 * samples["count"].value_counts(normalize=True).max())


def _accuracies(scored: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    return 100 * scored.groupby([rows, columns])["correct"].mean().astype(float).unstack()


def _distractors(scored: pd.DataFrame) -> pd.DataFrame:
    """Each `_delta` is the change from the same scenes without distractors."""

    def cells(answers: pd.DataFrame) -> Iterator[tuple[str, float]]:
        distractors, baseline = closed(answers, "distractors"), closed(answers, "baseline")
        kinds = dict(list(distractors.groupby("distractor_type", sort=False)))
        initials = ["".join(word[0] for word in kind.split()).upper() for kind in kinds]
        parts = list(zip(initials if len(set(initials)) == len(kinds) else kinds, kinds.values(), strict=True))
        for name, part in parts + [(f"{number:g}", part) for number, part in distractors.groupby("distractor_count")]:
            first, second = same_scenes(part, baseline)
            yield name, 100 * part["correct"].mean()
            yield f"{name}_delta", 100 * (first["correct"].mean() - second["correct"].mean())

    rows = [{"model": model, **row} for model, answers in scored.groupby("model") if (row := dict(cells(answers)))]
    return with_average(pd.DataFrame(rows, columns=None if rows else ["model"]))


def _sizes(samples: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    def row(name: str, frame: pd.DataFrame) -> Row:
        split = frame.get("split", pd.Series("test", frame.index))
        parts = {part: frame[split == part] for part in ("train", "validation", "test")}
        sizes = {f"{part}_samples": len(rows) for part, rows in parts.items()}
        return {
            "dataset": name,
            **sizes,
            **{f"{part}_targets": rows["label"].nunique() for part, rows in parts.items()},
        }

    return pd.DataFrame([row(name, frame) for name, frame in samples.items()])
