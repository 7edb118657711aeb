"""The findings of all analyses together, which the terminal, the report and diagnosis.csv show."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from countlens.analyses.analysis import Analysis
from countlens.analyses.findings import Finding, Findings, ShortAnswer
from countlens.analyses.losses import losses_of
from countlens.scoring.words import Tables
from countlens.scoring.writing import read_csv
from countlens.study.outline import Outline

_TABLES = Path("results/tables")


class CurrentTables(Mapping[str, pd.DataFrame]):
    """The tables among the files that are up to date. Each is read when it is first needed, since some are large."""

    def __init__(self, current: Collection[str]) -> None:
        tables = [path for path in map(Path, current) if path.parent == _TABLES and path.suffix == ".csv"]
        self._paths = {path.stem: path for path in tables if path.is_file()}
        self._read: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            self._read[name] = read_csv(self._paths[name])
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def findings_of(analysis: Analysis, tables: Tables) -> Findings:
    findings_class: type[Findings] = analysis.part("findings").FINDINGS
    return findings_class(analysis.plan, tables)


def findings_by_model(outline: Outline, tables: Tables) -> dict[str, list[Finding]]:
    """Each model's findings with their sections, in the order of the analyses. One that has none is left out."""
    analyses = [(analysis, findings_of(analysis, tables)) for analysis in outline.analyses]
    by_model = {}
    for model in outline.models:
        found = []
        for analysis, findings in analyses:
            for finding in findings.of(model):
                headline = " ".join([finding.headline, *losses_of(finding.datasets)])
                found.append(replace(finding, headline=headline, section=finding.section or _first_section(analysis)))
        if found:
            by_model[model] = found
    return by_model


def short_answers(outline: Outline, tables: Tables) -> list[ShortAnswer]:
    """Those of all analyses in their order, each with its section."""
    return [
        replace(answer, section=answer.section or _first_section(analysis))
        for analysis in outline.analyses
        for answer in findings_of(analysis, tables).answers()
    ]


def _first_section(analysis: Analysis) -> str:
    return next(iter(analysis.sections), analysis.name.capitalize())
