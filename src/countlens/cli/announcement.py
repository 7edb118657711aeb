"""What `countlens evaluate` says and checks before any job starts."""

from collections.abc import Iterator

from countlens.analyses.plan import Plan
from countlens.core.errors import InputError
from countlens.datasets.locations import describe, is_url
from countlens.datasets.photos.checked import summary_of
from countlens.datasets.photos.coverage import choose_split
from countlens.datasets.specs import Benchmark, PhotoFolder


def announcement(plan: Plan, model: str, dataset: str, is_answered: bool) -> Iterator[str]:
    """What will be asked, and where the photos go, before any of them does. Raises InputError for bad labels."""
    if dataset in plan.config.photos:
        location = plan.config.photos[dataset].path
        yield from _own_photos(dataset, plan.config.photos[dataset])
    else:
        location = plan.benchmark(dataset).source
        yield from _benchmark(dataset, plan.benchmark(dataset), is_answered)

    entry = plan.entry(model)
    origin = describe(location) if is_url(location) else location
    if entry.url and is_answered:
        yield f"The answers from {entry.url} are stored, so no photo is sent."
    elif entry.url:
        yield f"These photos from {origin} will be sent to {entry.url}, for its model {entry.checkpoint}."
    else:
        yield f"The model {model} is {entry.checkpoint}, and runs on this machine."


def _own_photos(dataset: str, photos: PhotoFolder) -> Iterator[str]:
    try:
        summary = summary_of(dataset, photos)
    except InputError as refusal:  # Planning lets this pass only where an earlier release's dataset is stored.
        yield f"The stored questions are asked, since the labels can't be read any more. {refusal}"
        return
    choose_split(dataset, photos.split, summary.given_splits, summary.used_splits)  # Refuses one that is not there
    yield f"{summary.n_questions:,} questions about {summary.n_photos:,} photos."
    yield from summary.notes
    if photos.sample and not photos.from_limit:
        yield f"The config asks for that sample. To use all photos, delete photos.{dataset}.sample from it."
    if photos.split:
        yield f"The model is asked about every split, and the {photos.split} split is scored."


def _benchmark(dataset: str, benchmark: Benchmark, is_answered: bool) -> Iterator[str]:
    """Its tables are fetched and read now, so that a fault in them stops the command before a model is loaded."""
    title = benchmark.title or dataset
    if is_answered:
        return
    if not benchmark.is_read_by_question:
        yield f"Up to {benchmark.planned_size:,} questions of {title}."
        return
    from countlens.datasets.photos.official import read_split  # The network's libraries are slow to import.

    split = read_split(dataset, benchmark)
    n_photos = len({question.file_name for question in split.questions})
    yield f"{len(split.questions):,} questions about {n_photos:,} photos, from the {benchmark.split} split of {title}."
    yield from split.notes
    if benchmark.prompt:
        yield f"Its wording of the open question is {benchmark.prompt!r}."
