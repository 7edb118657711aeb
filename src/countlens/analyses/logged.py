"""A logged model in a study: the step that reads its answers, and what a reader must know about them."""

from collections.abc import Collection, Iterator
from pathlib import Path

from countlens.analyses.paths import answers_file, dataset_file
from countlens.analyses.plan import Plan
from countlens.core.digests import remembered
from countlens.core.errors import InputError, require_known
from countlens.core.parquet import read_frame
from countlens.core.stamps import read_stamp
from countlens.core.steps import Step, Version
from countlens.datasets.roles import NOT_TESTS
from countlens.inference.logged import LoggedStamp, LogReading
from countlens.inference.specs import CLOSED, OPEN, REWORDED
from countlens.models.logged import Log
from countlens.scoring.words import counted


def check_logs(plan: Plan) -> None:
    """Refuse a log about a dataset that the study lacks, or under an unknown way of asking."""
    ways = dict.fromkeys([OPEN, CLOSED, REWORDED, *plan.config.asking])
    tests = [name for name in plan.countable_datasets if name not in NOT_TESTS]
    for model in plan.named:
        if not plan.kind(model).logged:
            continue
        logs = plan.logs(model)
        require_known(f"catalog.{model}.log", logs, tests, "dataset")
        require_known(f"catalog.{model}.prompt", [log.prompt for log in logs.values()], ways, "way of asking")
        if not plan.shown_to(model):
            raise InputError(f"catalog.{model}.log: the study runs none of {', '.join(logs)}. Add one to `datasets`.")


def logged_step(plan: Plan, model: str, dataset: str, version: Version) -> Step | None:
    """The log is read here too, so that a faulty one stops the run before any job. Its ids need the dataset."""
    log = plan.logs(model).get(dataset)
    if log is None:
        return None
    split = plan.showing(model, dataset).split
    photos = plan.config.photos.get(dataset)
    (way,) = plan.main_ways(model, dataset)
    reading = LogReading(
        log=log,
        content=_content(log, plan),
        checkpoint=plan.entry(model).checkpoint,
        way=way,
        split=split,
        required_split="test" if photos and photos.split == "test" else split,
    )
    return Step("read_log", [answers_file(model, dataset)], reading, {"dataset": dataset_file(dataset)}, version)


def _content(log: Log, plan: Plan) -> str:
    """The hash of a log that can be read. One that is out of reach counts as unchanged since the last run."""
    file = Path(log.file).expanduser()
    if file.is_dir():
        raise InputError(f"{log.place}: {log.file} is a folder. Name the file of answers in it.")
    content = plan.fingerprints.of(log.file)
    if content == log.file:
        raise InputError(f"{log.place}: there is no file {log.file}. Relative paths start at {Path.cwd()}.")

    def count_rows() -> str:
        from countlens.scoring.logs.model import read_rows  # Slow to import, and most plans have no new log

        rows, _ = read_rows(log)
        return str(len(rows))

    if file.is_file():
        remembered(["log", log.columns.identity()], [file], count_rows)
    return content


def logged_warnings(plan: Plan, current: Collection[str]) -> Iterator[str]:
    """`current` are the files that are up to date."""
    answered = [
        pair for pair in plan.evaluated if answers_file(*pair) in current and Path(answers_file(*pair)).is_file()
    ]
    for model, dataset in answered:
        if not plan.kind(model).logged:
            continue
        stamp = read_stamp(Path(answers_file(model, dataset)), LoggedStamp)
        others = [other for other, name in answered if name == dataset and other != model]
        sentences = [
            f"The answers of {model} on {dataset} come from a log, and stand under the prompt `{stamp.prompt}`."
        ]
        if any(_has_way(other, dataset, stamp.prompt) for other in others):
            sentences.append("How that tool worded the questions and fed the images is part of every comparison.")
        elif others:
            sentences.append("No other model is asked in that way there, so none is compared with it.")
        if stamp.prompt in plan.config.asking and stamp.prompt not in (OPEN, CLOSED):
            sentences.append("Each is read as the number that it states.")
        if stamp.n_missing:
            sentences.append(f"The log lacks {counted(stamp.n_missing, 'answer')}, counted as wrong.")
        if stamp.n_extra:
            sentences.append(f"It has {counted(stamp.n_extra, 'row')} for no question of the dataset, left out.")
        if stamp.truth_column is None:
            sentences.append("Only its ids tie it to the questions: no true counts were checked.")
        if _repeats_truth(model, dataset):
            sentences.append("Every answer is the bare true count: check that `columns.answer` doesn't name the truth.")
        yield " ".join(sentences)


def _repeats_truth(model: str, dataset: str) -> bool:
    """In some tools' logs, the column called `answer` holds the truth."""
    answers = read_frame(Path(answers_file(model, dataset)))
    return bool(answers["raw"].str.removesuffix(".0").eq(answers["truth"].astype(str)).all())


def _has_way(model: str, dataset: str, name: str) -> bool:
    prompts = read_frame(Path(answers_file(model, dataset)))["prompt"]
    return bool(prompts.eq(name).any())
