"""The short answer to what each model scores on a public benchmark, by the benchmark's own measures."""

from collections.abc import Sequence

from countlens.analyses.counting.benchmark_wording import METRIC_NAMES, BenchmarkRun, is_share
from countlens.analyses.counting.how_well import MOST_MODELS_IN_FULL, Test, ignored_image
from countlens.analyses.findings import Chart, Mark, ShortAnswer


def benchmark_answer(test: Test, runs: Sequence[BenchmarkRun]) -> ShortAnswer:
    """`runs` has one for each model. Of many models, it gives the range of the benchmark's first measure."""
    if len(runs) <= MOST_MODELS_IN_FULL:
        results = "; ".join(f"{run.model} scores {run.figures()}{run.way()}" for run in runs)
    else:
        results = _range(runs)
    prompts = {run.model: run.pooled.prompt for run in runs}
    quoted = [run for run in test.runs if run.prompt == prompts.get(run.model)]
    return ShortAnswer(
        question=test.how_well_question,
        answer=f"On {runs[0].title}, {results}.",
        addition=ignored_image(test, quoted) or _standing(runs),
        chart=_chart(runs),
        datasets=(test.dataset,),
    )


def _range(runs: Sequence[BenchmarkRun]) -> str:
    metric = runs[0].benchmark.metrics[0]
    lowest, *_, highest = sorted(runs, key=lambda run: run.pooled.value(metric))
    start, end = (f"{run.pooled.phrase(metric)} ({run.model}{run.way()})" for run in (lowest, highest))
    return f"{len(runs)} models score from {start} to {end}"


def _standing(runs: Sequence[BenchmarkRun]) -> str:
    first, *others = dict.fromkeys(run.standing() for run in runs)
    return "The report says for each model whether its result is comparable with published ones." if others else first


def _chart(runs: Sequence[BenchmarkRun]) -> Chart:
    metric = runs[0].benchmark.metrics[0]
    marks = [Mark(run.model, run.pooled.value(metric), run.pooled.interval(metric), run.model) for run in runs]
    if is_share(metric):
        return Chart(METRIC_NAMES[metric], marks)
    return Chart(METRIC_NAMES[metric], marks, unit="", digits=1, limits=None)
