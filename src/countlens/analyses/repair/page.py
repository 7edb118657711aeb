"""The repairs' block in the report: what each one loses."""

from collections.abc import Sequence

from countlens.analyses.analysis import Analysis, Blocks
from countlens.analyses.repair.findings import RepairFindings
from countlens.analyses.repair.worth import SECTION, name_of
from countlens.plots.templates import render_template
from countlens.scoring.words import Tables


def blocks(analysis: Analysis, tables: Tables, models: Sequence[str]) -> Blocks:
    findings = RepairFindings(analysis.plan, tables)
    costs = {}
    for model in models:
        for summary in findings.lowest_seeds(model):
            main = summary.main
            costs[f"{model}, {name_of(main.method)} (trained on {main.train})"] = summary.costs()
    return Blocks(sections={SECTION: render_template("analyses/repair/costs.html.j2", costs=costs)})
