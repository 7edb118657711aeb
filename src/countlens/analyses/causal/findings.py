"""The verdict, for the report."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.analyses.causal.verdict import sentences
from countlens.core.parquet import read_parquet
from countlens.scoring.words import Tables


def describe(model: str, tables: Tables) -> Iterator[str]:
    verdicts, errors = (tables[name][tables[name]["model"] == model] for name in ("causal_verdict", "causal_errors"))
    for row in verdicts.to_dict("records"):
        yield from sentences(row, errors.to_dict("records"))


def skipped(inputs: Inputs) -> Iterator[tuple[str, str, str]]:
    for path in inputs["interventions"]:
        rows = read_parquet(path)[0]
        if missing := rows["id"].nunique() - rows.loc[rows["experiment"] == "patch-equal-area", "id"].nunique():
            yield path.parent.name, "baseline", f"{missing} pairs can't be drawn with equal areas to within 5%"
