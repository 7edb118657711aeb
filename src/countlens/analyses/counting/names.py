"""What the table for a paper calls each model and dataset."""

from collections import Counter
from collections.abc import Mapping

from countlens.analyses.plan import Plan
from countlens.core.specs import Spec
from countlens.datasets.specs import Benchmark, PhotoFolder, SceneKeys

NamePairs = tuple[tuple[str, str], ...]


class DisplayNames(Spec):
    """Pairs of a name and its display name, in the order of the study."""

    models: NamePairs = ()
    datasets: NamePairs = ()


def display_names(plan: Plan) -> DisplayNames:
    """A repaired model is named after its base, as in "SmolVLM + counter-0"."""
    models = {}
    for model in plan.models:
        base, *repairs = model.split("+")
        models[model] = " + ".join([plan.entry(model).display_name or base, *repairs])

    entries: dict[str, SceneKeys | Benchmark | PhotoFolder]
    entries = {**plan.config.stimuli, **plan.config.benchmarks, **plan.config.photos}
    datasets = {name: entries[name].display_name or name for name in plan.datasets}
    return DisplayNames(models=_told_apart(models), datasets=_told_apart(datasets))


def _told_apart(shown: Mapping[str, str]) -> NamePairs:
    """Where several have one display name, each also gets its own name in brackets."""
    uses = Counter(shown.values())
    return tuple((name, text if uses[text] == 1 else f"{text} ({name})") for name, text in shown.items())
