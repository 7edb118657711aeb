"""results/report.html: the whole study in one file that needs no network."""

import base64
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from countlens.core.parquet import read_parquet, read_stamp
from countlens.datasets.file import read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.plots.style import model_styles
from countlens.plots.templates import render_template
from countlens.report.sections import SECTIONS, topic_of
from countlens.scoring.answers import score

_ERRORS_PER_MODEL = 4
_LARGEST = (1800, 16383)  # WebP allows no more rows.
_PIXELS_PER_INCH = 105  # On the page, so that all figures have letters of one size.


def report_page(
    config: Mapping[str, Any],
    models: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
    figures: Sequence[Path],
    captions: Mapping[str, str],
    answers: Sequence[Path],
    datasets: Mapping[str, Path],
) -> str:
    named = {
        path.relative_to("results/figures").with_suffix("").as_posix(): path
        for path in figures
        if path.suffix == ".png" and path.parent != Path("results/figures/datasets")
    }
    sections = []
    for question, topics in SECTIONS.items():
        shown = [
            _figure(name, path, models) | {"caption": captions[topic]}
            for topic in topics
            for name, path in named.items()
            if topic_of(name) == topic
        ]
        sections.append({"question": question, "figures": shown})
    stamps: list[dict[str, Any]] = [read_stamp(path) | {"dataset": path.stem} for path in answers]
    counting = [path for path in answers if path.parent.parent.name == "answers"]
    return render_template(
        "page.html.j2",
        config=config,
        config_text=json.dumps(config, indent=1, ensure_ascii=False),
        colors={model: style["color"] for model, style in model_styles(models).items()},
        diagnoses=tables["diagnosis"].to_dict("records"),
        ranking=_ranking(tables),
        sections=sections,
        gallery=[
            error
            for model in models
            for error in _worst_errors([p for p in counting if p.parent.name == model], datasets)
        ],
        runs=list({(stamp["model"], stamp["dtype"], stamp["device"]): stamp for stamp in stamps}.values()),
        versions=sorted({pair for stamp in stamps for pair in stamp["versions"].items()}),
        sizes=[
            {"name": name, "n": len(s := read_samples(path)[0]), "groups": s["group"].nunique()}
            for name, path in datasets.items()
        ],
        skipped=tables["skipped"].fillna("").to_dict("records"),
    )


def _figure(name: str, path: Path, models: Sequence[str]) -> dict[str, Any]:
    """Of the figures that come once for each model, only the main ones start open."""
    image = Image.open(path)
    return {
        "name": name,
        "source": embed(image, _LARGEST),
        "width": round(_PIXELS_PER_INCH * image.width / image.info["dpi"][0]),
        "folded": "/" in name and name not in [f"layers/{model}/baseline" for model in models[:3]],
    }


def _ranking(tables: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """On the dataset of the diagnoses, with one kind of question where all models got it."""
    if "accuracy" not in tables:
        return []
    runs = (
        tables["accuracy"]
        .merge(tables["diagnosis"][["model", "dataset"]])
        .sort_values("prompt")
        .drop_duplicates("model")
    )
    return list(runs.sort_values("accuracy", ascending=False, kind="stable").to_dict("records"))


def _worst_errors(files: Sequence[Path], datasets: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    """A model's largest misses, at most one for each dataset. An answer with no number counts as the worst."""
    worst = []
    for path in files:
        wrong = score(read_parquet(path)[0]).query("not correct and truth == truth")
        wrong = wrong.assign(miss=(wrong["predicted"] - wrong["truth"]).abs().fillna(float("inf")))
        worst += [
            row | {"model": path.parent.name, "dataset": path.stem}
            for row in wrong.nlargest(1, "miss").to_dict("records")
        ]
    for error in sorted(worst, key=lambda row: -row["miss"])[:_ERRORS_PER_MODEL]:
        dataset = datasets[error["dataset"]]
        row = next(read_rows(dataset, [list(read_samples(dataset)[0]["id"]).index(error["id"])]))
        yield error | {"source": embed(decode_image(row["image"]["bytes"]), (360, 720))}


def embed(image: Image.Image, most: tuple[int, int]) -> str:
    """Small enough to be mailed. A palette would be too, but it turns faint interval bands white."""
    image = image.convert("RGB")
    image.thumbnail(most, Image.Resampling.LANCZOS)
    image.save(data := io.BytesIO(), "WEBP", quality=90, method=2)
    return f"data:image/webp;base64,{base64.b64encode(data.getvalue()).decode()}"
