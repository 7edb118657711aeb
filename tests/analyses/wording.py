"""Findings from tables that a test writes by hand."""

import io
from functools import cache

import pandas as pd

from countlens.analyses.plan import Plan
from countlens.scoring.writing import read_csv, to_csv
from countlens.study.loading import load_config


@cache
def default_plan():
    return Plan(load_config({}))


def plan_of(*models, **keys):
    catalog = {name: {"checkpoint": f"org/{name}"} for name in models}
    usual = {"models": list(models), "catalog": catalog, "quantifiers": {"models": []}}
    return Plan(load_config(usual | keys))


def findings(kind, plan=None, **tables):
    """Each table is a list of rows. It goes through CSV, so its empty cells are as a study's are."""
    frames = {name: read_csv(io.StringIO(to_csv(pd.DataFrame(rows)))) for name, rows in tables.items()}
    return kind(plan or default_plan(), frames)


def in_full(found):
    """The headlines and details of some findings, as one text."""
    return " ".join(" ".join([finding.headline, *finding.details]) for finding in found)
