"""Each model's results in a few plain sentences, and what the study left out."""

from pathlib import Path
from typing import Any

import pandas as pd

from countlens.analyses.plan import Plan
from countlens.core.stamps import peek
from countlens.datasets.photos.details import current_notes
from countlens.scoring.words import main_runs
from countlens.scoring.writing import read_tables, write_tables
from countlens.study.outline import Outline
from countlens.study.warnings import warnings


def diagnose(
    results: list[Path], sources: list[Path], datasets: list[Path], settings: dict[str, Any], outputs: list[Path]
) -> None:
    outline, tables = Outline(Plan(settings["config"])), read_tables(results)
    findings = [(analysis, analysis.part("findings")) for analysis in outline.analyses if analysis.inputs()]
    rows = [
        (model, next(iter(main_runs(model, tables)["dataset"]), ""), "\n".join(lines))
        for model in outline.models
        if (lines := [line for _, part in findings for line in part.describe(model, tables)])
    ]
    skipped: list[tuple[str, ...]] = [
        ("dataset", "", path.stem, note) for path in datasets for note in current_notes(path)
    ]
    for path in (path for path in sources if path.suffix == ".parquet"):
        aside = peek(path).get("set_aside", {}).items()
        skipped += [("inference", path.parent.name, path.stem, f"{name} is set aside: {why}") for name, why in aside]
    skipped += [(analysis.target, *row) for analysis, part in findings for row in part.skipped(analysis.input_paths())]
    skipped += [
        (analysis.target, model, "", why) for analysis in outline.analyses for model, why in analysis.left_out()
    ]
    made = {
        "warnings": pd.DataFrame({"warning": warnings(outline, set(map(str, results + sources)))}),
        "diagnosis": pd.DataFrame(rows, columns=["model", "dataset", "diagnosis"]),
        "skipped": pd.DataFrame(skipped, columns=["stage", "model", "dataset", "reason"]).drop_duplicates(),
    }
    write_tables(made, outputs)
