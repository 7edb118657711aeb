"""Filling a template, which is named by its path in the package."""

import base64
import io
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from PIL import Image


def render_template(name: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parents[1]),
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


def embed(image: Image.Image, most: tuple[int, int], quality: int = 90) -> str:
    """Small enough to be mailed. A palette would be too, but it turns faint interval bands white."""
    image = image.convert("RGB")
    image.thumbnail(most, Image.Resampling.LANCZOS)
    image.save(data := io.BytesIO(), "WEBP", quality=quality, method=2)
    return f"data:image/webp;base64,{base64.b64encode(data.getvalue()).decode()}"
