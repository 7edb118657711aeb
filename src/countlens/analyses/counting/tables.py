"""Makes all the tables of how well the models count."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting.benchmarks import benchmark_table
from countlens.analyses.counting.comparisons import comparisons_table, model_comparisons
from countlens.analyses.counting.errors import errors_table, with_errors
from countlens.analyses.counting.names import DisplayNames
from countlens.analyses.counting.paper import dataset_sizes, paper_tables
from countlens.analyses.counting.photos import photo_answers, questions_table, split_table
from countlens.analyses.counting.readability import readability_table
from countlens.analyses.counting.results_table import results_table
from countlens.analyses.counting.splits import with_splits
from countlens.analyses.paths import PHOTO_DETAILS, dataset_file
from countlens.core.stamps import read_stamp
from countlens.inference.specs import AnswersStamp, WayOfAsking
from countlens.scoring import metrics
from countlens.scoring.answers import Datasets, first_numbers, in_chosen_splits, load_datasets, load_scored
from countlens.scoring.image_dependence import image_dependence_table
from countlens.scoring.published import beside_published


def make(inputs: Inputs, published: Mapping[str, str], options: object = None) -> dict[str, pd.DataFrame]:
    """The tables by name. `published` maps our names of models to the paper's, and `options` are `DisplayNames`."""
    datasets = load_datasets(inputs["datasets"])
    stamps = {(path.parent.name, path.stem): read_stamp(path, AnswersStamp) for path in inputs["answers"]}
    scored = in_chosen_splits(load_scored(inputs["answers"], datasets), inputs["details"])
    scored_as_paper = in_chosen_splits(load_scored(inputs["answers"], datasets, first_numbers), inputs["details"])
    counts = with_errors(scored)

    # The paper's tables have averages over their models, which a repaired one, such as MODEL+adapter-0, would lift.
    is_repaired = scored_as_paper["model"].str.contains("+", regex=False)
    of_paper = paper_tables(scored_as_paper[~is_repaired])

    tables = of_paper | {
        "accuracy": _accuracy_with_chance(scored, datasets, stamps),
        "accuracy_by_count": metrics.by_count_table(scored),
        "accuracy_by_label": metrics.accuracy_table(scored, "label"),
        "confusion": metrics.confusion_table(scored),
        "errors": errors_table(counts),
        "image_dependence": image_dependence_table(counts, datasets),
        "readability": readability_table(scored, scored_as_paper, stamps),
        "comparisons": comparisons_table(scored),
        "model_comparisons": model_comparisons(counts),
        "results": results_table(counts, DisplayNames.model_validate(options or {})),
        "dataset_sizes": dataset_sizes(datasets),
        "published_counting": beside_published(of_paper, published),
    }
    if any(dataset.stamp.photos for dataset in datasets.values()):
        photos = photo_answers(counts, inputs["datasets"], inputs["details"])
        tables["accuracy"] = with_splits(tables["accuracy"], datasets, inputs["details"], stamps)
        tables["questions"] = questions_table(photos)
        tables["benchmark_scores"] = benchmark_table(scored, inputs["details"])
        tables["errors_by"] = split_table(photos)
    return tables


def accuracies_of(answers: Path) -> pd.DataFrame:
    """The rows of accuracy.csv for one file of answers, without `chance`."""
    datasets = load_datasets([Path(dataset_file(answers.stem))])
    details = filter(Path.is_file, [Path(PHOTO_DETAILS.format(dataset=answers.stem))])
    return metrics.accuracy_table(in_chosen_splits(load_scored([answers], datasets), details))


def _accuracy_with_chance(
    scored: pd.DataFrame, datasets: Datasets, stamps: Mapping[tuple[str, str], AnswersStamp]
) -> pd.DataFrame:
    accuracy = metrics.accuracy_table(scored)
    scored_ids = scored.groupby(metrics.RUN)["id"].agg(set)
    chances = []
    for model, dataset, prompt in accuracy[metrics.RUN].itertuples(index=False):
        way = stamps[model, dataset].settings.way(prompt)
        chances.append(chance_of(datasets[dataset].samples, scored_ids[model, dataset, prompt], way))
    return accuracy.assign(chance=chances)


def chance_of(samples: pd.DataFrame, scored_ids: set[str], way: WayOfAsking) -> float:
    """The accuracy of a guess on the samples that are scored.

    Where the question lists each sample's own options, the guess is one of them at random. Otherwise it is always the
    commonest count.
    """
    samples = samples[samples["id"].isin(scored_ids)]
    column = "options" if way.factor == "count" else f"{way.factor}_options"
    if way.lists_options and column in samples and samples[column].notna().all():
        return float((100 / samples[column].map(len)).mean())
    return float(100 * samples["count"].value_counts(normalize=True).max())
