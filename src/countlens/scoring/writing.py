"""Tables as CSV and LaTeX, in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from countlens.core.files import write_text
from countlens.scoring import latex
from countlens.scoring.results_latex import results_to_latex

# A spreadsheet runs a cell that starts with one of these characters, unless an apostrophe stands in front.
_FORMULA = r"(?='*[=+\-@\t\r])"
_START_OF_FORMULA = re.compile(f"^{_FORMULA}")
_ADDED_APOSTROPHE = f"^'{_FORMULA}"
_TEXT_COLUMNS = (
    "model", "other", "dataset", "prompt", "label", "train", "test", "column",
    "file", "raw", "id", "train_id", "test_id", "set_aside", "constant_classes", "worse_classes",
    "model_name", "dataset_name", "condition", "reference", "differs",
)  # fmt: skip


def write_tables(tables: Mapping[str, pd.DataFrame], paths: Iterable[str | Path]) -> None:
    """Each path gets the table that its stem names, in the format of its suffix."""
    for path in map(Path, paths):
        table = tables[path.stem]
        if path.suffix != ".tex":
            write_text(path, to_csv(table))
        else:
            write_text(path, results_to_latex(table) if path.stem == "results" else to_latex(table))


def read_tables(paths: Iterable[str | Path]) -> dict[str, pd.DataFrame]:
    """The CSV files among `paths`, each under its stem."""
    return {path.stem: read_csv(path) for path in map(Path, paths) if path.suffix == ".csv"}


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.astype(object).map(_defuse_formula).rename(columns=_defuse_formula)
    text = _csv_text(safe, csv.QUOTE_MINIMAL)
    if "\r" in text:  # The csv module can leave a lone carriage return unquoted, where it would end the row.
        return _csv_text(safe, csv.QUOTE_NONNUMERIC)
    return text


def _defuse_formula(cell: object) -> object:
    return _START_OF_FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def without_added_apostrophe(cell: str) -> str:
    """A text cell as it was before `to_csv`."""
    return re.sub(_ADDED_APOSTROPHE, "", cell)


def _csv_text(table: pd.DataFrame, quoting: int) -> str:
    return str(table.to_csv(index=False, float_format="%.10g", lineterminator="\n", quoting=quoting))


def read_csv(path: str | Path) -> pd.DataFrame:
    """Reads what `to_csv` wrote. Names such as "007" and "NA" stay text."""
    text_columns = list(_TEXT_COLUMNS)
    if str(path).endswith("errors_by.csv"):  # Elsewhere `value` is a number.
        text_columns.append("value")
    types = dict.fromkeys(text_columns, str)
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""], low_memory=False)
    table = table.rename(columns=without_added_apostrophe)
    return table.replace(_ADDED_APOSTROPHE, "", regex=True)


def to_latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    alignment = "".join("r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in table.dtypes)
    headings = [latex.escape(str(name).replace("_", " ")) for name in table.columns]

    lines = [rf"\begin{{tabular}}{{{alignment or 'l'}}}", r"\toprule", latex.row(headings), r"\midrule"]
    for row in table.itertuples(index=False):
        cells = [_latex_cell(column, value) for column, value in zip(table.columns, row, strict=True)]
        lines.append(latex.row(cells))
    lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _latex_cell(column: str, value: object) -> str:
    if pd.isna(value):
        return "--"
    if not isinstance(value, float):
        return latex.escape(str(value))
    if column.endswith("_rate"):
        return f"{value:g}"
    decimals = 3 if column in ("mae", "rmse") else 2
    return f"${value:.{decimals}f}$"
