"""How much of a run is done, and how long the rest will take at the pace seen so far."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from countlens.analyses.plan import Plan
from countlens.core import events

# Per image and weight, beside a generative model: it sees fewer patches, and writes nothing.
_DUAL_ENCODER = 0.25
_SMALL_JOB_SECONDS = 5  # Until one has been timed.


def announce(plan: Plan, jobs: Iterable[Any], cores: int) -> None:
    """Snakemake's jobs that are about to run. A model's work is its images times its billions of weights."""

    def describe(job: Any) -> dict[str, Any]:
        model, work = job.wildcards.get("model", ""), job.resources.get("images", 0)
        if work:
            model = model.partition("+")[0]
            work *= plan.entry(model).get("billions", 8) * (_DUAL_ENCODER if plan.can(model, "matches") else 1)
        outputs = list(map(str, job.output))
        return {"rule": job.rule.name, "model": model, "work": work, "threads": job.threads, "outputs": outputs}

    if events.followed():
        events.tell(cores=cores, jobs={str(job.log[0]): describe(job) for job in jobs if job.log})


@dataclass
class Job:
    rule: str
    model: str
    work: float
    threads: int
    outputs: list[str]
    start: float | None = None
    seen: float = 0  # When it last told its share
    share: float = 0
    first: tuple[float, float] | None = None  # The first share that it told, and when
    worked: float = 0  # Seconds after its start-up, once it is done

    def core_seconds(self, now: float) -> float:
        return 0 if self.start is None else self.threads * (now - self.start)

    def whole(self) -> float | None:
        """Its core seconds from start to end, once that can be told. Loading and preparing are paid only once."""
        if self.share == 1:
            return self.core_seconds(self.seen)
        if self.first is None or self.share <= self.first[0]:
            return None
        share, time = self.first
        return self.core_seconds(self.seen + (1 - self.share) * (self.seen - time) / (self.share - share))


class Workload:
    """Jobs are known by their logs."""

    def __init__(self, announced: events.Event) -> None:
        self._cores = announced["cores"]
        self.jobs = {log: Job(**job) for log, job in announced["jobs"].items()}

    def note(self, event: events.Event) -> None:
        job = self.jobs[event["job"]]
        job.start = job.start if event["share"] else event["time"]
        job.seen, job.share = event["time"], event["share"]
        job.worked = event.get("worked", 0)
        job.first = (job.first or (job.share, job.seen)) if job.share else None

    def unfinished(self) -> list[str]:
        return [log for log, job in self.jobs.items() if job.start is not None and job.share < 1]

    def timing(self, begun: float) -> str:
        """The finished jobs as a CSV table, in seconds since `begun`."""
        writer = csv.writer(table := io.StringIO(), lineterminator="\n")
        writer.writerow(["rule", "log", "threads", "cores", "start_s", "end_s", "worked_s"])
        for log, job in sorted(self.jobs.items(), key=lambda pair: pair[1].seen):
            if job.share == 1 and job.start is not None:
                seconds = (round(value, 1) for value in (job.start - begun, job.seen - begun, job.worked))
                writer.writerow([job.rule, log, job.threads, self._cores, *seconds])
        return table.getvalue()

    def seconds_left(self, now: float) -> float | None:
        """None until a model has shown its pace."""
        jobs = self.jobs.values()
        timed = [job for job in jobs if job.work and job.whole()]
        if not timed and any(job.work for job in jobs):
            return None
        paces = {model: _pace([job for job in timed if job.model == model]) for model in {job.model for job in timed}}
        pace = _pace(timed) if timed else 0
        small = [job.core_seconds(job.seen) for job in jobs if not job.work and job.share == 1] or [_SMALL_JOB_SECONDS]
        small_job = sum(small) / len(small)

        def left(job: Job) -> float:
            whole = job.whole() or job.work * paces.get(job.model, pace) or small_job
            return max(whole - job.core_seconds(now), small_job)

        rests = [(left(job), job.threads) for job in jobs if job.share < 1]
        longest = max((rest / threads for rest, threads in rests), default=0)
        return float(max(sum(rest for rest, _ in rests) / self._cores, longest))


def _pace(jobs: list[Job]) -> float:
    return sum((job.whole() or 0) * job.share for job in jobs) / sum(job.work * job.share for job in jobs)


def duration(seconds: float) -> str:
    if (minutes := round(seconds / 60)) < 2:
        return "about a minute"
    return f"about {minutes} minutes" if minutes < 120 else f"about {minutes / 60:.1f} hours"
