"""Tables as CSV and LaTeX, in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from countlens.core.files import write_text

_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"} | {c: "\\" + c for c in "&%$#_{}"}
_TEXT_COLUMNS = ("model", "other", "dataset", "label", "train", "test", "column", "id", "file", "raw")


def write_tables(tables: Mapping[str, pd.DataFrame], paths: Iterable[str | Path]) -> None:
    """Each path gets the table that its stem names, in the format of its suffix."""
    for path in map(Path, paths):
        write_text(path, (to_latex if path.suffix == ".tex" else to_csv)(tables[path.stem]))


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.astype(object).map(lambda cell: _FORMULA.sub("'", cell) if isinstance(cell, str) else cell)
    write = partial(safe.to_csv, index=False, float_format="%.10g", lineterminator="\n")
    # The csv module can leave a lone carriage return unquoted, where it would end the row.
    return str(write(quoting=csv.QUOTE_NONNUMERIC) if "\r" in (text := write()) else text)


def read_tables(paths: Iterable[str | Path]) -> dict[str, pd.DataFrame]:
    return {Path(path).stem: read_csv(path) for path in paths if Path(path).suffix == ".csv"}


def read_csv(path: str | Path) -> pd.DataFrame:
    text = dict.fromkeys([*_TEXT_COLUMNS, *["value"] * str(path).endswith("errors_by.csv")], str)
    table = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""], low_memory=False)
    return table.replace(r"^'(?='*[=+\-@\t\r])", "", regex=True)


def to_latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    align = "".join("r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in table.dtypes) or "l"
    header = " & ".join(_escape(str(name).replace("_", " ")) for name in table.columns)
    rows = (" & ".join(map(_cell, table.columns, row)) for row in table.itertuples(index=False))
    body = "".join(f"{row} \\\\\n" for row in rows)
    return f"\\begin{{tabular}}{{{align}}}\n\\toprule\n{header} \\\\\n\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n"


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return "--"
    if not isinstance(value, float):
        return _escape(str(value))
    return f"{value:g}" if column.endswith("_rate") else f"${value:.{3 if column in ('mae', 'rmse') else 2}f}$"


def _escape(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)
