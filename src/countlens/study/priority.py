"""Which of the ready jobs start first, so that a run doesn't end with one long job and idle cores."""

from countlens.analyses.plan import Plan

CHECK = 1000  # Takes all cores, so it must outweigh all the jobs that would fit in its place.
SHORT = 3  # Longer jobs wait for it, or it frees disk.
REPAIR = 2  # The longest chain of jobs: states, heads, and generation with those.
LONG = 1


def of_inference(plan: Plan, model: str, dataset: str) -> int:
    if (model, dataset) in plan.trained:
        return REPAIR
    return LONG if plan.is_probed(dataset) and not plan.is_dual(model) else 0
