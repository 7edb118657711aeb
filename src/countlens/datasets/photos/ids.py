"""The ids of a metadata file's rows. A study remembers them, so each stays when other rows come or go."""

import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from countlens.core.files import read_json, write_json
from countlens.core.stamps import reading
from countlens.datasets.file import Row
from countlens.datasets.roles import ids_file

Ids = dict[str, list[str]]


def key(name: str, label: str, question: str | None) -> str:
    return json.dumps([name, label, question])


def name_samples(rows: list[Row], known: Ids) -> None:
    """A new row gets the authors' id or the file's name; then the label and a number, where rows would share it."""
    uses = Counter(row["name"] for row in rows)
    reserved, given = {name for names in known.values() for name in names}, set[str]()
    for row in sorted(rows, key=lambda row: [row.get(column) or "" for column in ("name", "question", "split")]):
        own = known.setdefault(key(row["name"], row["class"], row["question"]), [])
        if given.issuperset(own):
            alone = uses[row["name"]] == 1 and row["name"] not in reserved
            name = base = row.get("id") or (row["name"] if alone else f"{row['name']}#{row['class']}")
            number = 1
            while name in reserved:
                number += 1
                name = f"{base}#{number}"
            own.append(name)
            reserved.add(name)
        row["id"] = next(name for name in own if name not in given)
        given.add(row["id"])


def known_ids(dataset: Path) -> Ids:
    """The first release wrote none down, so there they come from the dataset itself."""
    if ids_file(dataset).is_file() or not dataset.is_file():
        return read_json(ids_file(dataset))
    with reading(dataset):
        rows = pq.ParquetFile(dataset).read(["id", "image.path", "label", "question"]).to_pylist()
    ids: Ids = {}
    for row in sorted(rows, key=lambda row: (len(row["id"]), row["id"])):
        ids.setdefault(key(row["image"]["path"], row["label"], row.get("question")), []).append(row["id"])
    return ids


def keep_ids(dataset: str) -> None:
    write_json(ids_file(Path(dataset)), known_ids(Path(dataset)))
