"""Counting photos that have no labels: what `countlens count` and `countlens.load` do."""
