"""The settings of the scenes that a repair of the whole model learns from."""

from countlens.analyses.config import narrowed
from countlens.analyses.plan import Plan
from countlens.core.specs import Spec
from countlens.datasets.roles import BASELINE, NOT_TESTS, QUANTIFIER_SCENES, TRAINING
from countlens.datasets.specs import PracticeScenes


def practice_scenes(plan: Plan, section: Spec) -> PracticeScenes:
    """No scene has an object that a test could have, whichever of the tests the study runs today.

    `section` is the method's section of the config, which has the numbers of scenes and of objects.
    """
    held_out: set[str] = set()
    for name in plan.config.stimuli.keys() - {*NOT_TESTS, QUANTIFIER_SCENES}:
        test = plan.scenes(name)
        held_out.update(test.objects)
        held_out.update(distractor.split(" ", 1)[1] for distractor in test.types)  # Without its size
    return narrowed(
        PracticeScenes,
        section,
        held_out=sorted(held_out),
        image_size=plan.scenes(BASELINE).image_size,
        seed=plan.scenes(TRAINING).seed,
    )
