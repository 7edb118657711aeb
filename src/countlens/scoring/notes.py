"""What a study skipped or left out, with the reasons that its plan and its jobs recorded."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from countlens.core.parquet import read_stamp


def skipped_table(
    datasets: Iterable[str],
    probes: Iterable[Mapping[str, Any]],
    readouts: Iterable[str],
    left_out: Iterable[Sequence[str]],
) -> pd.DataFrame:
    rows = [
        ("dataset", "", path.stem, note) for path in map(Path, datasets) for note in read_stamp(path).get("notes", [])
    ]
    rows += [("probe", probe["model"], probe["dataset"], note) for probe in probes for note in probe["notes"]]
    stamps = (read_stamp(Path(path)) for path in readouts)
    rows += [("repair", stamp["model"], stamp["train"], stamp["skipped"]) for stamp in stamps if "skipped" in stamp]
    rows += [(stage, model, "", reason) for stage, model, reason in left_out]
    return pd.DataFrame(rows, columns=["stage", "model", "dataset", "reason"]).drop_duplicates()
