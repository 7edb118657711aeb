"""Balanced Pixmo-Count: an equal number of training photos for each count from 0 to 9."""

import hashlib
import logging
from collections import Counter
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.datasets.photos.linked import LinkedPhotos
from countlens.datasets.photos.splits import draw_sample, drop_overlap
from countlens.datasets.sources import describe, local_copy, split_file
from countlens.datasets.specs import Benchmark, Downloads
from countlens.datasets.tables import read_table

PER_COUNT = 300
_LARGEST_COUNT = 9
_SMALLEST_TESTED_COUNT = 2
_COLUMNS: cells.Parsers = {
    "label": cells.label,
    "count": cells.count,
    "image_url": cells.text,
    "image_sha256": cells.sha256,
}

logger = logging.getLogger(__name__)


def build_bpc(benchmark: Benchmark, limits: Downloads, cache: Path, output: Path) -> None:
    """Choose the rows, by the manifest or else by the paper's recipe, and download the photos that they link to."""
    name = output.stem
    if benchmark.manifest:
        chosen = read_manifest(local_copy(benchmark.manifest, cache))
    else:
        train, validation, test = [_read_split(benchmark.source, split, cache) for split in cells.SPLITS]
        chosen = balance(train, validation, test, benchmark.seed)
    if chosen.empty:
        raise InputError(
            f"{benchmark.source} has no rows with the counts of Balanced Pixmo-Count. Check `{name}: source`."
        )
    # Before the download, so that the training set doesn't depend on which test links are alive.
    chosen, overlap_notes = drop_overlap(chosen)
    if benchmark.sample:
        test_ids = chosen.loc[chosen["split"] == "test", "id"]
        chosen = chosen[chosen["id"].isin(draw_sample(list(test_ids), benchmark.sample, benchmark.seed))]
        overlap_notes = [f"A sample of {len(chosen):,} of the {len(test_ids):,} test questions is used."]
    samples, loss_notes = LinkedPhotos(name, benchmark, limits, cache).fetch(chosen)
    notes = (*overlap_notes, *loss_notes)
    for note in notes:
        logger.warning(note)

    table = samples.assign(group=samples["image_sha256"])[["id", "label", "count", "group", "split"]]
    images = zip(samples["id"], map(Path.read_bytes, samples["path"]), strict=True)
    source = describe(benchmark.manifest or benchmark.source)
    stamp = DatasetStamp(source=source, seed=benchmark.seed, photos=True, notes=notes, scored_split="test")
    write_dataset(output, table, images, stamp)


def read_manifest(path: Path) -> pd.DataFrame:
    """A fixed choice of rows. Its `image_id`, or else the position in the split, makes the sample's id."""
    required = {**_COLUMNS, "split": cells.split}
    rows = cells.parse_rows(read_table(path, list(required)), {**required, "image_id": cells.optional_text})
    rows_in_split: Counter[str] = Counter()
    places: dict[str, str] = {}  # By id
    for row in rows:
        if row.faults:
            continue
        split = row.values["split"]
        sample_id = f"{split}-{row.values['image_id'] or rows_in_split[split]}"
        rows_in_split[split] += 1
        if sample_id in places:
            row.faults.append(f"image_id repeats that of {places[sample_id]}; give it its own")
        else:
            places[sample_id] = row.place
    cells.refuse_faults(rows)
    samples = pd.DataFrame([row.values for row in rows], columns=list(required))
    samples.insert(0, "id", list(places))
    return samples


def balance(train: pd.DataFrame, validation: pd.DataFrame, test: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The paper's recipe: for each count, go round the evaluation splits' classes, taking a row from each."""
    classes = {*validation.loc[validation["count"] <= _LARGEST_COUNT, "label"], *test["label"]}
    pool = train[train["label"].isin(classes) & (train["count"] <= _LARGEST_COUNT)]
    pool = pool.assign(
        row_order=_random_order(pool[["image_sha256", "label"]], seed),
        class_order=_random_order(pool[["count", "label"]], seed),
    )
    pool = pool.sort_values(["row_order", "id"])
    pool["round"] = pool.groupby(["count", "label"]).cumcount()
    chosen = pool.sort_values(["count", "round", "class_order"]).groupby("count").head(PER_COUNT)
    tested = [rows[rows["count"].between(_SMALLEST_TESTED_COUNT, _LARGEST_COUNT)] for rows in (validation, test)]
    return pd.concat([chosen[train.columns], *tested], ignore_index=True)


def _random_order(table: pd.DataFrame, seed: int) -> list[str]:
    """A sort key for each row, the same for equal rows. Hashes shuffle alike in every version of every library."""
    keys = []
    for values in table.itertuples(index=False, name=None):
        text = " ".join(str(value) for value in (seed, *values))
        keys.append(hashlib.sha256(text.encode()).hexdigest())
    return keys


def _read_split(source: str, split: str, cache: Path) -> pd.DataFrame:
    # Most rows go unused, so a bad link or hash is left to show as a lost image.
    parsers: cells.Parsers = {**_COLUMNS, "image_url": str, "image_sha256": str}
    rows = cells.parse_rows(read_table(split_file(source, split, cache), list(parsers)), parsers)
    cells.refuse_faults(rows)
    samples = pd.DataFrame([row.values for row in rows])
    return samples.assign(split=split, id=[f"{split}-{position}" for position in range(len(rows))])
