"""Jobs on a cluster: what one with a model asks for, and what Snakemake's SLURM plugin leaves undone.

The plugin waits without end for some jobs that will never finish. It has no setting for that, so
workflow/rules/cluster.smk wraps its query for the states of jobs.
"""

import time
from collections.abc import Awaitable, Callable
from typing import Any

_REQUEUE_SECONDS = 300
_MAY_BE_REQUEUED = ("PREEMPTED", "NODE_FAIL")

States = dict[str, str]  # By the id of a job
Query = Callable[..., Awaitable[tuple[States | None, Any]]]


def model_megabytes(billions: float, attempt: int) -> int:
    return round(attempt * (6500 + 2500 * billions))


def model_minutes(billions: float, images: float, attempt: int) -> int:
    seconds_an_image = 0.2 + 0.3 * billions
    return round(attempt * (10 + billions + images * seconds_an_image / 60))


def giving_up_on_lost_jobs(query: Query, clock: Callable[[], float] = time.monotonic) -> Query:
    """A job that SLURM took off its node and doesn't requeue has failed, and is retried. So has a cancelled one."""
    waiting_since: dict[str, float] = {}

    async def corrected_query(*arguments: Any) -> tuple[States | None, Any]:
        reported, duration = await query(*arguments)
        if reported is None:
            return None, duration
        states = {job: state.partition(" ")[0] for job, state in reported.items()}  # sacct says "CANCELLED by 1000".
        for job, state in states.items():
            if state in _MAY_BE_REQUEUED:
                waiting_since.setdefault(job, clock())
            else:
                waiting_since.pop(job, None)
        for job, since in waiting_since.items():
            if clock() - since > _REQUEUE_SECONDS:  # By then squeue may have forgotten the job.
                states[job] = "FAILED"
        return states, duration

    return corrected_query
