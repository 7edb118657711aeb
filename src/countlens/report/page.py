"""results/report.html: the whole study in one file that needs no network."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from countlens.analyses import ANALYSES
from countlens.analyses.plan import Plan
from countlens.core.files import write_text
from countlens.core.stamps import peek
from countlens.datasets.file import read_files, read_samples
from countlens.plots.style import figure_name, model_styles
from countlens.plots.templates import embed, render_template
from countlens.scoring.certainty import RULE
from countlens.scoring.words import Tables
from countlens.scoring.writing import read_tables
from countlens.study.closing import verdicts
from countlens.study.outline import CAPTIONS, SECTIONS, Outline, topic_of

_LARGEST = (1800, 16383)  # WebP allows no more rows.
_MOST_ROWS = 1000
_NUMBERS = {topic: columns for analysis in ANALYSES for topic, columns in analysis.numbers.items()}
_PIXELS_PER_INCH = 105  # On the page, so that all figures have letters of one size.


def write_report(results: list[Path], datasets: list[Path], settings: dict[str, Any], output: Path) -> None:
    config, tables = settings["config"], read_tables(results)
    outline = Outline(Plan(config))
    models, active = outline.models, [analysis for analysis in outline.analyses if analysis.inputs()]
    figures = {figure_name(path): path for path in results if path.suffix == ".png"}
    sections = [
        {
            "question": question,
            "figures": [
                _figure(n, figures[n], models, tables) for topic in topics for n in figures if topic_of(n) == topic
            ],
        }
        for question, topics in SECTIONS.items()
    ]
    blocks = [
        a.part("page").blocks(a.input_paths(), tables, models) for a in active if (a.folder() / "page.py").is_file()
    ]
    stamps = [peek(path) for analysis in active for path in analysis.input_paths().get("answers", [])]
    page = render_template(
        "report/page.html.j2",
        config=config,
        config_text=json.dumps(config, indent=1, ensure_ascii=False, sort_keys=True),
        colors={model: style["color"] for model, style in model_styles(models).items()},
        verdicts=verdicts(outline, set(map(str, results))),
        diagnoses=tables["diagnosis"].to_dict("records"),
        sections=sections,
        top="".join(top for top, _ in blocks),
        bottom="".join(bottom for _, bottom in blocks),
        runs=list({(stamp["model"], stamp["dtype"], stamp["device"]): stamp for stamp in stamps}.values()),
        versions=sorted({pair for stamp in stamps for pair in stamp["versions"].items()}),
        sizes=list(map(_size, datasets)),
        warnings=list(tables["warnings"]["warning"]),
        terms={term: meaning for analysis in active for term, meaning in analysis.terms.items()},
        rule=RULE,
        skipped=tables["skipped"].fillna("").to_dict("records"),
    )
    write_text(output, page)


def _size(dataset: Path) -> dict[str, Any]:
    samples = read_samples(dataset)[0]
    images = len(set(read_files(dataset))) if peek(dataset).get("photos") else len(samples)
    return {"name": dataset.stem, "images": images, "n": len(samples), "groups": samples["group"].nunique()}


def _figure(name: str, path: Path, models: Sequence[str], tables: Tables) -> dict[str, Any]:
    """Of the figures that come once for each model, only the main ones start open."""
    image, caption = Image.open(path), CAPTIONS[topic_of(name)].read_text(encoding="utf-8")
    shown = [f"{topic}/{model}{of}" for model in models[:3] for topic, of in (("layers", "/baseline"), ("causal", ""))]
    return {
        "name": name,
        "caption": caption,
        "alt": " ".join([caption.split(".")[0], *name.split("/")[1:]]).replace("\n", " "),
        "numbers": _numbers(name, tables),
        "source": embed(image, _LARGEST),
        "width": round(_PIXELS_PER_INCH * image.width / image.info["dpi"][0]),
        "folded": "/" in name and not name.startswith(("errors_by/", *shown)),
    }


def _numbers(figure: str, tables: Tables) -> dict[str, Any] | None:
    """The rows behind a figure. Its name may go on to say of which model, unless it shows all, and on which dataset."""
    if topic_of(figure) not in _NUMBERS:
        return None
    name, *columns = _NUMBERS[topic_of(figure)].split()
    table = tables[name]
    for column, value in zip(("model", "dataset")[("model" in columns) :], figure.split("/")[1:], strict=False):
        table = table[table[column] == value]
    cells = table[columns][:_MOST_ROWS].map(lambda cell: f"{cell:.4g}" if isinstance(cell, float) else cell, "ignore")
    return {
        "table": name,
        "columns": columns,
        "rows": cells.fillna("").to_numpy().tolist(),
        "more": len(table) > _MOST_ROWS,
    }
