"""Filling the templates that lie beside this file."""

from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape


def render_template(name: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": _number, "interval": _interval}
    return environment.get_template(name).render(values)


def _number(value: float, sign: str = "") -> str:
    return "undefined" if pd.isna(value) else f"{value:{sign}.1f}"


def _interval(low: float, high: float) -> str:
    return "no interval" if pd.isna(low) else f"{low:.1f} to {high:.1f}"
