"""From the entries under `stimuli` to complete sets of scenes.

Each set has a *reference*: the set that `differs_from` names, or else the baseline. What the set leaves out is as in
its reference, so that the two stay comparable.
"""

from collections.abc import Mapping
from itertools import product

from countlens.core.errors import InputError, suggestion
from countlens.datasets.roles import BASELINE, NOT_TESTS, QUANTIFIER_SCENES, SCENES, SIDE_EFFECTS
from countlens.datasets.specs import SceneKeys, SceneSet

Stimuli = Mapping[str, SceneKeys]

BUILT_IN = (*SCENES, SIDE_EFFECTS, QUANTIFIER_SCENES)

_INHERITED = {"counts", "chains", "grid", "image_size", "object_size", "seed", "background", "overlap"}
_TARGETS = {"objects", "cutouts"}
_OF_DISTRACTORS = {"types", "numbers", "placements"}
_ONLY_IN_OWN_SETS = ("background", "overlap", "cutouts", "differs_from")


def reference_of(keys: SceneKeys) -> str:
    return keys.differs_from or BASELINE


def completed(stimuli: Stimuli) -> dict[str, SceneKeys]:
    """Each entry with all that it takes from its reference."""
    for name in stimuli:
        _check_entry(name, stimuli)
    return {name: _complete(name, stimuli) for name in stimuli}


def scene_set(name: str, stimuli: Stimuli) -> SceneSet:
    """The spec of one set. `stimuli` are `completed`."""
    keys, baseline = stimuli[name], stimuli[BASELINE]
    values = keys.model_dump(exclude_none=True, exclude={"differs_from", "display_name"}) | {
        "name": name,
        "kind": keys.kind,
    }
    if keys.kind == "training":
        values["baseline_seed"] = baseline.seed
    if keys.kind == "distractors":
        values["options"] = sorted({*(baseline.counts or ()), *(keys.counts or ())})
    scenes = SceneSet.model_validate(values)

    # A scene and its partner in the reference get the same random size and the same order of options. Plain sets that
    # name no reference are stored with draws of their own, and keep them.
    if keys.differs_from or not scenes.is_plain:
        reference = scene_set(reference_of(keys), stimuli)
        return scenes.model_copy(update={"draws_of": reference.draws_of or reference.name})
    return scenes


def _check_entry(name: str, stimuli: Stimuli) -> None:
    keys = stimuli[name]
    for key in _ONLY_IN_OWN_SETS:
        if name in BUILT_IN and getattr(keys, key) is not None:
            raise InputError(
                f"stimuli.{name}.{key}: only a set of your own takes this key, since the other analyses rest on the "
                "built-in sets as they are. Put it under another name, and list that under `datasets`."
            )
    if keys.cutouts and (keys.objects or keys.shapes or keys.colors):
        raise InputError(f"stimuli.{name}: `cutouts` take the place of `objects`, `shapes` and `colors`. Give one.")

    possible = [other for other in stimuli if other not in (*NOT_TESTS, SIDE_EFFECTS, QUANTIFIER_SCENES)]
    path = [name]
    while reference := stimuli[path[-1]].differs_from:
        place = f"stimuli.{path[-1]}.differs_from"
        if reference not in possible:
            raise InputError(f"{place}: '{reference}' is no set that tests counting. {suggestion(reference, possible)}")
        if reference in path:
            raise InputError(f"{place}: that leads in a circle ({' to '.join([*path, reference])}). Remove one step.")
        path.append(reference)


def _complete(name: str, stimuli: Stimuli) -> SceneKeys:
    keys = stimuli[name]
    reference = keys if name == BASELINE else _complete(reference_of(keys), stimuli)
    own = _with_objects(keys, reference).model_dump(exclude_none=True)
    if "kind" not in keys.model_fields_set:
        own["kind"] = reference.kind

    values = reference.model_dump(exclude_none=True, include=_INHERITED)
    if not own.keys() & _TARGETS:
        values |= reference.model_dump(exclude_none=True, include=_TARGETS)
    if own["kind"] == "distractors":
        with_distractors = reference if reference.kind == "distractors" else stimuli["distractors"]
        values |= with_distractors.model_dump(exclude_none=True, include=_OF_DISTRACTORS)
    values |= own
    values["counts"] = sorted(values["counts"])
    if not (values.get("objects") or values.get("cutouts")):
        raise InputError(f"stimuli.{name}: its reference has cut-outs, so give both `shapes` and `colors`.")
    return SceneKeys.model_validate(values)


def _with_objects(keys: SceneKeys, reference: SceneKeys) -> SceneKeys:
    """Turn `shapes` and `colors` into `objects`. If only one is given, the other is that of the default objects."""
    if not (keys.shapes or keys.colors):
        return keys
    defaults = [name.split() for name in keys.objects or reference.objects or ()]
    colors = keys.colors or dict.fromkeys(color for color, _ in defaults)
    shapes = keys.shapes or dict.fromkeys(shape for _, shape in defaults)
    objects = tuple(f"{color} {shape}" for shape, color in product(shapes, colors))
    return keys.model_copy(update={"objects": objects, "shapes": None, "colors": None})
