"""How many requests a run will send to its served models."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.core.ask import ask_library
from countlens.core.digests import list_files, remembered
from countlens.study.outline import Outline


def planned_requests(outline: Outline, jobs: Iterable[tuple[str, str, str, tuple[int, int]]]) -> Iterator[str]:
    """A job is its rule, model, dataset, and which of how many shards it has."""
    analyses, requests = {analysis.served_rule: analysis for analysis in outline.analyses}, Counter[str]()
    size = cache(lambda dataset: _rows(outline.plan, dataset))
    for rule, model, dataset, (shard, shards) in jobs:
        rows = size(dataset) * (shard + 1) // shards - size(dataset) * shard // shards
        requests[model] += rows * analyses[rule].requests(model, dataset)
    for model, n in sorted(requests.items()):
        saved = " Those that it has answered before are not sent again." * Path(f"results/served/{model}").exists()
        yield f"{model} will get up to {n:,} requests at {outline.plan.entry(model)['url']}.{saved}"


def _rows(plan: Plan, dataset: str) -> int:
    """The labels of a user's photos say how many questions there are. A sample of them has no more."""
    if (name := dataset.removesuffix("-sample")) not in plan.config["photos"]:
        return plan.size(dataset)
    case = [json.dumps(settings := plan.photos(name))]
    found = remembered(case, list_files(settings["path"]), lambda: ask_library("datasets.jobs:n_questions", case))
    return int(found or plan.size(name))
