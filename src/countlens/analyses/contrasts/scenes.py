"""Which sets of scenes are contrasted, and what differs between the two of each contrast."""

from collections.abc import Iterator

from countlens.analyses.contrasts.specs import SceneContrast
from countlens.analyses.plan import Plan
from countlens.datasets.scenes.objects import background_color, is_picture, plural
from countlens.datasets.scenes.stimuli import BUILT_IN, reference_of
from countlens.datasets.specs import SceneSet

OVERLAP = "overlap"


def own_sets(plan: Plan) -> dict[str, str]:
    """The study's sets of the user's own, each with its reference."""
    stimuli = plan.config.stimuli
    return {name: reference_of(stimuli[name]) for name in plan.datasets if name in stimuli and name not in BUILT_IN}


def scene_contrasts(plan: Plan) -> Iterator[SceneContrast]:
    """A set that only has more or fewer of its reference's layouts gives no contrast."""
    for name, reference_name in own_sets(plan).items():
        if reference_name in plan.datasets:
            scenes, reference = plan.scenes(name), plan.scenes(reference_name)
            contrast = _contrast(plan, scenes, reference)
            if contrast.factors or scenes.seed != reference.seed:
                yield contrast


def _contrast(plan: Plan, scenes: SceneSet, reference: SceneSet) -> SceneContrast:
    """Where another factor differs, objects and counts are held equal, by keeping to those that both sets have."""
    ours, theirs = _factors(plan, scenes), _factors(plan, reference)
    factors = [name for name in ours if ours[name] != theirs[name]]

    targets, reference_targets = _targets(plan, scenes), _targets(plan, reference)
    shared_targets = targets & reference_targets
    labels: list[str] = []
    if shared_targets and (factors or targets == reference_targets):
        labels = sorted(label for label, _ in shared_targets)
    else:
        factors.append("objects")

    shared_counts = set(scenes.counts) & set(reference.counts)
    counts: list[int] = []
    if shared_counts and (factors or scenes.counts == reference.counts):
        counts = sorted(shared_counts)
    else:
        factors.append("counts")

    return SceneContrast(
        dataset=scenes.name,
        reference=reference.name,
        factors=tuple(factors),
        same_grid=scenes.grid == reference.grid,
        labels=tuple(labels),
        counts=tuple(counts),
    )


def _factors(plan: Plan, scenes: SceneSet) -> dict[str, object]:
    """By its name in a sentence, each setting that changes the images, other than the objects, counts and seed."""
    background = scenes.background
    has_distractors = scenes.kind == "distractors"
    return {
        "background": plan.fingerprints.of(background) if is_picture(background) else _spelt_alike(background),
        OVERLAP: scenes.overlap,
        "object size": scenes.object_size,
        "image size": scenes.image_size,
        "grid": scenes.grid,
        "arrangement": "chains" if has_distractors else scenes.kind,
        "distractors": (set(scenes.types), set(scenes.numbers), scenes.placements) if has_distractors else None,
    }


def _spelt_alike(background: str) -> object:
    return background_color(background) or background


def _targets(plan: Plan, scenes: SceneSet) -> set[tuple[str, str]]:
    """The label of each kind of object, with the content of its pictures if it is a cut-out."""
    drawn = {(plural(name), "") for name in scenes.objects}
    return drawn | {(label, plan.fingerprints.of(place)) for label, place in scenes.cutouts.items()}
