"""The questions that countlens answers, in the order of the report. Each is a folder, and none imports another."""

from importlib import import_module

from countlens.analyses.analysis import Analysis

NAMES = ("counting", "ways", "contrasts", "checkpoints", "probing", "causal", "repair", "quantifiers")

ANALYSES: list[type[Analysis]] = [import_module(f"{__name__}.{name}.plan").ANALYSIS for name in NAMES]
