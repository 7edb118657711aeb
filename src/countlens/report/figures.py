"""The figures as the report shows them: by topic, each topic with one caption, and each figure with its numbers."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from PIL import Image

from countlens.analyses import ANALYSES
from countlens.analyses.analysis import Numbers
from countlens.analyses.losses import losses_of
from countlens.datasets.roles import BASELINE
from countlens.plots.style import figure_name, narrow_file
from countlens.plots.templates import embed
from countlens.report.numbers import NumberTables, number_tables
from countlens.report.terms import WORDS
from countlens.scoring.words import Tables
from countlens.study.outline import CAPTIONS, SECTIONS, topic_of

_LARGEST = (1800, 16383)  # In pixels. WebP allows no more rows.
_PIXELS_PER_INCH = 105  # On the page, so that all figures have letters of one size.
_MODELS_SHOWN = 3
_FOLDED_TOPICS = ("confusion",)


@dataclass(frozen=True)
class Figure:
    subject: str  # Such as "smolvlm-500m on baseline", where its topic has several figures
    alt: str
    source: str  # The image, as a data URL
    narrow_source: str  # The same with its panels stacked, for a phone
    width: int  # In pixels on the page
    folded: bool
    numbers: NumberTables | None
    losses: list[str]  # A sentence for each of its datasets that lost images


@dataclass(frozen=True)
class Topic:
    title: str
    caption: str
    figures: list[Figure]


def topics_by_section(results: Sequence[Path], models: Sequence[str], tables: Tables) -> dict[str, list[Topic]]:
    """For each of the report's questions, the topics for which `results` has figures."""
    paths = {figure_name(path): path for path in results if path.suffix == ".png"}
    found: dict[str, list[Topic]] = {}
    for question, topics in SECTIONS.items():
        for topic in topics:
            if own := {name: path for name, path in paths.items() if topic_of(name) == topic}:
                found.setdefault(question, []).append(_topic(topic, own, models, tables))
    return found


def _topic(topic: str, paths: dict[str, Path], models: Sequence[str], tables: Tables) -> Topic:
    """A figure's name is its topic, and may go on to say what it shows, as in "layers/smolvlm-500m/baseline"."""
    analysis = next(one for one in ANALYSES if any(topic in topics for topics in one.sections.values()))
    title = analysis.titles.get(topic, topic.replace("_", " ").capitalize())
    figures = []
    for name, path in paths.items():
        stem, *subjects = name.split("/")
        subject = " on ".join(subjects) or stem.removeprefix(topic).replace("_", " ").strip()
        entry = analysis.numbers.get(name) or analysis.numbers.get(topic)
        numbers = Numbers.of(entry) if entry else None
        rows = _shown_rows(numbers, subjects, tables) if numbers else pd.DataFrame()
        image = Image.open(path)
        figure = Figure(
            subject=subject,
            alt=f"{title}: {subject}" if subject else title,
            source=embed(image, _LARGEST),
            narrow_source=_narrow_source(path),
            width=round(_PIXELS_PER_INCH * image.width / image.info["dpi"][0]),
            folded=not _starts_open(topic, subjects, models),
            numbers=number_tables(rows, numbers, {**WORDS, **analysis.words}) if numbers and len(rows) else None,
            losses=losses_of(_datasets(rows)),
        )
        figures.append(figure)
    return Topic(title, CAPTIONS[topic].read_text(encoding="utf-8"), figures)


def _narrow_source(png: Path) -> str:
    """It is empty if the file is gone, and a phone then gets the wide figure."""
    path = narrow_file(png)
    return f"data:image/webp;base64,{base64.b64encode(path.read_bytes()).decode()}" if path.is_file() else ""


def _starts_open(topic: str, subjects: Sequence[str], models: Sequence[str]) -> bool:
    """Of the figures that come once for each model, only the main ones of the first few models start open."""
    if not subjects or subjects[0] not in models:
        return True
    is_main = topic not in _FOLDED_TOPICS and subjects[1:] in ([], [BASELINE])
    return is_main and subjects[0] in models[:_MODELS_SHOWN]


def _shown_rows(numbers: Numbers, subjects: Sequence[str], tables: Tables) -> pd.DataFrame:
    table = tables.get(numbers.table, pd.DataFrame())
    if table.empty:
        return table

    # The subjects are a model and then a dataset, or only a dataset in a figure that shows all models.
    keys = ["dataset"] if "model" in numbers.columns.split() else ["model", "dataset"]
    for key, subject in zip(keys, subjects, strict=False):
        if key in table:
            table = table[table[key] == subject]
    return numbers.pick(table) if numbers.pick else table


def _datasets(rows: pd.DataFrame) -> list[str]:
    """Those that the rows were measured or trained on."""
    names = rows.filter(["dataset", "test", "train"]).to_numpy().ravel()
    return sorted({name for name in names if isinstance(name, str)})
