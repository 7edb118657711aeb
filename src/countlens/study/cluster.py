"""Two things that Snakemake's SLURM plugin leaves undone."""

import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

from countlens.analyses.plan import Plan

_REQUEUE_SECONDS = 300

Query = Callable[..., Awaitable[tuple[dict[str, str] | None, Any]]]


def for_each_model(plan: Plan, evaluate: Callable[..., Any]) -> Callable[..., int | str]:
    """A profile's `gpu` or `gres`, with the number that the job's model has as `gpus`, if it has one."""

    def resource(wildcards: Any, input: Any, attempt: int, threads: int, rulename: str, async_run: Any) -> int | str:
        value: int | str = evaluate(wildcards, input, attempt, threads, rulename, async_run).value
        gpus = plan.entry(model).get("gpus") if (model := wildcards.get("model")) else None
        if not gpus or not value:
            return value
        return re.sub(r"(:\d+)?$", f":{gpus}", value, count=1) if isinstance(value, str) else int(gpus)

    return resource


def giving_up_on_preempted(query: Query, clock: Callable[[], float] = time.monotonic) -> Query:
    """The plugin waits for a preempted job without end. One that SLURM doesn't requeue has failed, and is retried."""
    since: dict[str, float] = {}

    async def patient(*arguments: Any) -> tuple[dict[str, str] | None, Any]:
        states, duration = await query(*arguments)
        for job, state in (states or {}).items():
            if state != "PREEMPTED":
                since.pop(job, None)
            elif states and clock() - since.setdefault(job, clock()) > _REQUEUE_SECONDS:
                states[job] = "FAILED"
        return states, duration

    return patient
