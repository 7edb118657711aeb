"""Loads stored raw answers, reads them, and marks each as correct or not."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import pandas as pd

from countlens.core.parquet import read_frame, read_parquet
from countlens.core.stamps import require_same
from countlens.datasets.file import DatasetStamp, read_samples
from countlens.inference.specs import RunStamp
from countlens.inference.tiles import TileReply, decode_tiles, encode_tiles
from countlens.scoring.learned import learned_copies
from countlens.scoring.parsing import after_thought, opened_thought, parse_count, parse_option
from countlens.scoring.reading import read_answer
from countlens.scoring.reading.labels import names_what_is_counted
from countlens.scoring.reading.places import Pointing, read_pointing

FACTORS = ["label", "group", "split", "shape", "color", "distractor_type", "distractor_count", "eccentricity"]
"""The columns of a dataset that scored answers get. Those that it lacks are empty."""

OWN_QUESTION = "photo_question"
"""A dataset's column `question` beside answers, whose own column of that name holds the whole prompt."""

ReadingRule = Callable[[pd.DataFrame], pd.Series]
"""Gives the count in each of a table's raw answers, or NaN."""

NumberReader = Callable[[str, str, bool], int | None]
"""Gives the number that a reply states, from its text, what is counted, and whether the reply was cut off."""


class _Reply(NamedTuple):
    raw: str
    label: str
    cut_off: bool
    as_points: bool
    tiles: list[TileReply]


class Dataset(NamedTuple):
    samples: pd.DataFrame
    stamp: DatasetStamp
    file: Path = Path()


Datasets = Mapping[str, Dataset]


class HasRenderedPrompt(Protocol):
    @property
    def rendered_prompt(self) -> str: ...


def with_thought(answers: pd.DataFrame, stamp: HasRenderedPrompt) -> pd.DataFrame:
    """Some chat templates end the prompt with "<think>". Each answer then begins in a thought, and gets that tag."""
    tag = opened_thought(stamp.rendered_prompt)
    if not tag:
        return answers
    is_counted = answers.reindex(columns=["points"])["points"].notna()  # A counter doesn't think.
    answers = answers.assign(raw=answers["raw"].where(is_counted, tag + answers["raw"].astype("str")))
    if "tile_replies" in answers:
        tagged = answers["tile_replies"].map(lambda cell: _tiles_with_tag(cell, tag), na_action="ignore")
        answers["tile_replies"] = answers["tile_replies"].where(is_counted, tagged)
    return answers


def _tiles_with_tag(cell: str, tag: str) -> str:
    return encode_tiles(TileReply(tag + tile.raw, tile.cut_off) for tile in decode_tiles(cell))


def read_counts(answers: pd.DataFrame) -> pd.Series:
    """Our reading rule, `read_count`. It uses `raw`, and those other columns of `_replies` that the table has."""
    return _counts(answers, read_answer)


def pointings(answers: pd.DataFrame) -> pd.Series:
    """For the answers that are read as points, the `Pointing` in the reply about the whole image."""
    pointed = answers[_is_read_as_points(answers)]
    found: list[Pointing] = [read_pointing(reply.raw, reply.label, reply.cut_off) for reply in _replies(pointed)]
    return pd.Series(found, pointed.index, object)


def mean_with_tiles(whole: int | None, tiles: Sequence[int | None]) -> int | None:
    """The mean of the whole image's count and the sum of its tiles', or None if any of them is unread.

    A half is rounded towards the whole image's count, so that rounding pushes neither up nor down.

    >>> mean_with_tiles(4, [2, 2, 2, 1]), mean_with_tiles(7, [1, 1, 1, 1])
    (5, 6)
    """
    read = [count for count in tiles if count is not None]
    if whole is None or len(read) < len(tiles):
        return None
    return whole + math.trunc((sum(read) - whole) / 2)


def _counts(answers: pd.DataFrame, read_number: NumberReader) -> pd.Series:
    """The count of each answer, as its way of asking has it read."""

    @cache  # Most replies occur many times.
    def count(raw: str, label: str, cut_off: bool, as_points: bool) -> int | None:
        return read_pointing(raw, label, cut_off).count if as_points else read_number(raw, label, cut_off)

    counts = []
    for reply in _replies(answers):
        value = count(reply.raw, reply.label, reply.cut_off, reply.as_points)
        if reply.tiles:
            of_tiles = [count(tile.raw, reply.label, tile.cut_off, reply.as_points) for tile in reply.tiles]
            value = mean_with_tiles(value, of_tiles)
        counts.append(value)
    return pd.Series(counts, answers.index, float)


def _replies(answers: pd.DataFrame) -> Iterator[_Reply]:
    names = ["raw", "label", "question", OWN_QUESTION, "cut_off", "tile_replies"]
    columns = answers.reindex(columns=names).astype(object)
    texts = columns[["label", "question", OWN_QUESTION]].fillna("")
    labels = [_what_is_counted(*row) for row in texts.itertuples(index=False)]
    tiles = map(decode_tiles, columns["tile_replies"])
    return map(_Reply, columns["raw"], labels, columns["cut_off"].eq(True), _is_read_as_points(answers), tiles)


def _is_read_as_points(answers: pd.DataFrame) -> pd.Series:
    """A counter's reply is a number, and its points have the column `points`."""
    columns = answers.reindex(columns=["read_as", "points"])
    return columns["read_as"].eq("points") & columns["points"].isna()


def _what_is_counted(label: str, prompt: str, own_question: str) -> str:
    """A photo's own question, if it was asked. "How many apples are rotten?" asks for less than its label says."""
    if own_question and own_question in prompt and names_what_is_counted(own_question):
        return own_question
    return label


def asked_alike(paired: pd.DataFrame) -> pd.DataFrame:
    """Of two models' merged answers, those to the same words. The second model's prompt is `question_other`.

    Stored answers may have had an instruction in front of a photo's own question, which newer ones lack. A dual
    encoder's prompt never holds that question, so it is compared with either.
    """
    texts = paired.reindex(columns=[OWN_QUESTION, "question", "question_other"]).astype(object).fillna("")
    is_alike = []
    for own_question, prompt, other_prompt in texts.itertuples(index=False):
        both_ask_it = bool(own_question) and own_question in prompt and own_question in other_prompt
        is_alike.append(prompt == other_prompt or not both_ask_it)
    is_logged = paired.reindex(columns=["logged", "logged_other"]).eq(True).any(axis=1)  # Its prompt is not known.
    return paired.loc[is_logged | pd.Series(is_alike, paired.index, bool)]


def for_reading(samples: pd.DataFrame, columns: Iterable[str] = ("label",)) -> pd.DataFrame:
    """The samples' `id`, own question and `columns`, to be merged with answers before those are read."""
    renamed = samples.rename(columns={"question": OWN_QUESTION})
    return renamed.reindex(columns=["id", OWN_QUESTION, *columns])


def first_numbers(answers: pd.DataFrame) -> pd.Series:
    """The counting paper's reading rule: the first number in each answer."""
    return _counts(answers, lambda text, label, cut_off: parse_count(text))


def score(answers: pd.DataFrame, rule: ReadingRule = read_counts) -> pd.DataFrame:
    """Adds the columns `predicted`, `parsed` and `correct`, and `stated` if some answers are read as points.

    Where the questions ask for a shape or a colour, `truth` and `predicted` become NaN, since they hold only counts.
    """
    if pd.api.types.is_numeric_dtype(answers["truth"]):
        predicted = rule(answers)
        if "read_as" in answers:
            stated = pointings(answers).map(lambda pointing: pointing.stated)
            answers = answers.assign(stated=stated.astype(float))
        return answers.assign(predicted=predicted, parsed=predicted.notna(), correct=predicted == answers["truth"])

    named = _named_options(answers, skip_thoughts=rule is read_counts)
    correct = named == answers["truth"]
    return answers.assign(predicted=float("nan"), parsed=named.notna(), correct=correct, truth=float("nan"))


def _named_options(answers: pd.DataFrame, skip_thoughts: bool) -> pd.Series:
    """The shape or colour that each answer names. A question's options are all the truths that it has."""
    options = {prompt: list(part["truth"].unique()) for prompt, part in answers.groupby("prompt")}
    replies = answers["raw"].map(after_thought) if skip_thoughts else answers["raw"]
    named = [parse_option(reply, options[prompt]) for reply, prompt in zip(replies, answers["prompt"], strict=True)]
    return pd.Series(named, answers.index)


def load_datasets(paths: Iterable[Path]) -> Datasets:
    """Each dataset under its name, without its images."""
    return {path.stem: Dataset(*read_samples(path), path) for path in paths}


def read_answers(paths: Iterable[Path], datasets: Datasets) -> Iterator[tuple[Path, pd.DataFrame, RunStamp]]:
    """Reads files named MODEL/DATASET.parquet.

    It refuses answers about another version of their dataset, and files from two revisions of one model.
    """
    first_file_of: dict[str, tuple[Path, RunStamp]] = {}
    for path in paths:
        model, dataset = path.parent.name, path.stem
        answers, stamp = read_parquet(path, RunStamp)
        require_same({path: stamp, Path("results/datasets", path.name): datasets[dataset].stamp}, "content")
        first_path, first_stamp = first_file_of.setdefault(model, (path, stamp))
        require_same({first_path: first_stamp, path: stamp}, "revision", "family_options")
        yield path, with_thought(answers, stamp), stamp


def in_chosen_splits(scored: pd.DataFrame, details: Iterable[Path]) -> pd.DataFrame:
    """The answers without those that a folder's `split` leaves out. `details` has a file for each folder."""
    for path in details:
        questions = read_frame(path)
        if "scored" in questions:
            left_out = questions.loc[~questions["scored"], "id"]
            scored = scored[~((scored["dataset"] == path.stem) & scored["id"].isin(left_out))]
    return scored


def load_scored(paths: Iterable[Path], datasets: Datasets, rule: ReadingRule = read_counts) -> pd.DataFrame:
    """All the files as one table of scored answers, with `model`, `dataset` and each sample's FACTORS.

    A model that was trained on a dataset is scored only on its test split, and on no copy of a photo that it learned.
    """
    frames = []
    for path, answers, stamp in read_answers(paths, datasets):
        model, name = path.parent.name, path.stem
        dataset = datasets[name]
        factors = for_reading(dataset.samples, FACTORS).astype({"group": str})
        scored = score(answers.merge(factors, on="id", validate="many_to_one"), rule)

        split = "test" if name in stamp.trained_on else dataset.stamp.scored_split
        if split:
            scored = scored[scored["split"] == split]
        scored = scored[~scored["id"].isin(learned_copies(dataset.file, stamp.trained_on))]
        frames.append(scored.assign(model=model, dataset=name))
    return pd.concat(frames, ignore_index=True)
