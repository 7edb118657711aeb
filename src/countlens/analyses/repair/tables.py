"""All the tables of the repairs, from their stored files."""

from collections.abc import Mapping, Sequence
from itertools import product

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.repair.gains import gain_tables
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.pairs import load_paired, without_copies
from countlens.analyses.repair.side_effects import (
    REPAIR,
    replies_of_heads,
    replies_of_repaired_model,
    side_effects_table,
)
from countlens.analyses.repair.stamps import HeadStamp, ModelRepairStamp, RepairStamp, why_skipped
from countlens.core.stamps import read_stamp
from countlens.datasets.photos.copies import shared_photos
from countlens.datasets.roles import SIDE_EFFECTS
from countlens.scoring.answers import Datasets, load_datasets, load_scored


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    datasets = load_datasets(inputs["datasets"])
    heads = [read_stamp(path, HeadStamp) for path in inputs["heads"]]
    repairs = {path: read_stamp(path, ModelRepairStamp) for path in inputs["repairs"]}
    repair_stamps = list(repairs.values())
    scored = load_scored(inputs["answers"], datasets)

    shared = _shared_photos(inputs, repair_stamps, datasets)
    paired = load_paired(inputs["readouts"], repair_stamps, scored, datasets)

    tables = gain_tables(without_copies(paired, shared, repair_stamps), published)
    tables["learning_rates"] = _learning_rates(heads)
    tables["side_effects"] = _side_effects(inputs, heads, repair_stamps, datasets)
    tables["shared_photos"] = shared
    for method in MODEL_REPAIRS.values():
        if method.tables:
            weights = [path for path, stamp in repairs.items() if stamp.method == method.name]
            if weights:
                tables |= method.module("tables").make(weights, inputs)
    return tables


def _learning_rates(heads: Sequence[HeadStamp]) -> pd.DataFrame:
    """The paper's Table S2: what validation chose for each head."""
    trained = [head for head in heads if not head.skipped]
    return _stamp_table(trained, [*REPAIR, "learning_rate", "epoch", "validation_accuracy"])


def _side_effects(
    inputs: Inputs, heads: Sequence[HeadStamp], repairs: Sequence[ModelRepairStamp], datasets: Datasets
) -> pd.DataFrame:
    replies = [replies_of_heads(path) for path in inputs["side_effects"] if not why_skipped(path)]
    files_by_model = {path.stem: path for path in inputs["other_tasks"]}
    for repair in repairs:
        if MODEL_REPAIRS[repair.method].model_name(repair.model, repair.seed) in files_by_model:
            replies.append(replies_of_repaired_model(repair, files_by_model))
    table = side_effects_table(replies, datasets[SIDE_EFFECTS].samples)
    # A stored file may have the replies of more heads than the study has now.
    return table.merge(_stamp_table([*heads, *repairs], REPAIR), on=REPAIR)


def _stamp_table(stamps: Sequence[RepairStamp], fields: list[str]) -> pd.DataFrame:
    return pd.DataFrame([dict(stamp) for stamp in stamps], columns=fields)


def _shared_photos(inputs: Inputs, repairs: Sequence[ModelRepairStamp], datasets: Datasets) -> pd.DataFrame:
    """The test photos that are copies of a photo that a repair was trained on."""
    photo_files = {path.stem: path for path in inputs["datasets"] if datasets[path.stem].stamp.photos}
    cases = set()  # A training set, a test set, and whether the same repair also learned from the test set
    for readout in inputs["readouts"]:
        train, test = readout.parent.name, readout.stem
        cases.add((train, test, train == test))
    for repair in repairs:
        for train, test in product(repair.contents, photo_files):
            cases.add((train, test, test in repair.contents))

    rows = []
    for train, test, learned_from_test_set in sorted(cases):
        if train in photo_files and test in photo_files:
            split = "test" if learned_from_test_set else datasets[test].stamp.scored_split
            for train_id, test_id in shared_photos(photo_files[train], photo_files[test], split):
                rows.append((train, test, train_id, test_id))
    return pd.DataFrame(rows, columns=["train", "test", "train_id", "test_id"]).drop_duplicates(ignore_index=True)
