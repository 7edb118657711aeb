"""People's ratings from VAQUUM (Wong, Nouwen and Gatt). Unlicensed, so fetched and not shipped."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from countlens.analyses.quantifiers.measures import bounded, size_norm
from countlens.analyses.quantifiers.vocabulary import STATEMENTS
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.datasets import cells
from countlens.datasets.download import download_file
from countlens.datasets.file import Row
from countlens.datasets.sources import describe, is_url
from countlens.datasets.tables import read_table

_COMMIT = "fbc168291b5d81a4b68c2ed72dfa0bf4f29b698b"
RATINGS_URL = f"https://raw.githubusercontent.com/hughmee/vaquum/{_COMMIT}/data/human_ratings.csv"
RATINGS_SHA256 = "f9e511f9c85b31fb4b62c56e4463c103bfe01f91b7c22ac2805cbbccc4697a1f"

_OF_THE_IMAGE = ("object", "count", "segmentation", "size_norm")


def fetch_ratings(source: str | None, output: Path, cache: Path) -> None:
    """Check a human_ratings.csv (a path, a URL, or the authors' for None) and write it as Parquet."""
    source, sha256 = (RATINGS_URL, RATINGS_SHA256) if source is None else (source, None)
    path = download_file(source, cache / "human_ratings.csv", sha256) if is_url(source) else Path(source).expanduser()
    try:
        ratings = _read(path)
    except InputError as error:  # The user knows a download by its address.
        raise InputError(str(error).replace(str(path), source)) from None
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    write_parquet(output, ratings, {"source": describe(source), "sha256": digest})


def _read(path: Path) -> pd.DataFrame:
    parsers: cells.Parsers = {
        "participant": cells.text,
        "img_name": cells.text,
        "quantifier": _quantifier,
        "value": partial(bounded, 100),
        "object": cells.label,
        "count": cells.count,
        "segmentation": partial(bounded, 1),
        "size_norm": size_norm,
    }
    rows = cells.parse_rows(read_table(path, list(parsers)), parsers)
    _compare_rows([row for row in rows if not row["faults"]])
    cells.refuse_faults(rows)
    ratings = pd.DataFrame(rows, columns=list(parsers))
    if absent := [name for name in STATEMENTS if name not in set(ratings["quantifier"])]:
        raise InputError(f"{path} has no rating of {absent[0]!r}. Give a file with all six statements.")
    return ratings


def _quantifier(value: Any) -> str:
    if (name := cells.text(value).lower()) not in STATEMENTS:
        raise InputError(f"{name!r:.60} is unknown; write one of {', '.join(STATEMENTS)}")
    return name


def _compare_rows(rows: list[Row]) -> None:
    images: dict[str, Row] = {}
    ratings: dict[tuple[str, str, str], Row] = {}
    for row in rows:
        image = images.setdefault(row["img_name"], row)
        for name in _OF_THE_IMAGE:
            if str(row[name]) != str(image[name]):  # As text, so that two blanks agree.
                row["faults"].append(f"{name} contradicts {image['place']}; give an image the same throughout")
        earlier = ratings.setdefault((row["participant"], row["img_name"], row["quantifier"]), row)
        if earlier is not row:
            row["faults"].append(f"the participant rated this statement at {earlier['place']} too; keep one")
