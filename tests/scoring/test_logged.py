"""Another tool's log as a model's answers: the job, on a dataset file and a log."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countlens.core.digests import digest_tree
from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.inference.logged import LoggedStamp, LogReading
from countlens.inference.specs import WayOfAsking
from countlens.models.logged import Log
from countlens.scoring.answers import OWN_QUESTION, asked_alike
from countlens.scoring.logs.matching import Question, Row, match
from countlens.scoring.logs.model import write_answers

SHELF = pd.DataFrame(
    [
        ("img/a.jpg#RBC", "img/a.jpg", "red blood cells", 1),
        ("img/a.jpg#cells", "img/a.jpg", "cells", 2),
        ("img/007.jpg", "img/007.jpg", "cells", 3),
    ],
    columns=["id", "file", "label", "count"],
)
BENCHMARK = pd.DataFrame({"id": ["2.jpg", "0.jpg", "1.jpg"], "label": "cats", "count": [4, 5, 6]})


@pytest.fixture
def imported(tmp_path):
    def run(text, samples=SHELF, name="log.csv", missing="refuse", scored_split=None, **columns):
        dataset, file, output = tmp_path / "d.parquet", tmp_path / name, tmp_path / "answers.parquet"
        images = [(file_name, b"") for file_name in samples.get("file", samples["id"])]
        stamp = DatasetStamp(scored_split=scored_split)
        write_dataset(dataset, samples.drop(columns="file", errors="ignore"), images, stamp)
        file.write_text(text)
        columns = {"id": "id", "answer": "said"} | columns
        log = Log(place="catalog.m.log", file=str(file), columns=columns, prompt="open", missing=missing)
        keys = {"checkpoint": "c", "way": WayOfAsking(name="open"), "split": None, "required_split": None}
        write_answers(dataset, LogReading(log=log, content=digest_tree(str(file)), **keys), "m", output)
        answers, stamp = read_parquet(output, LoggedStamp)
        return list(answers["raw"]), stamp

    return run


@pytest.mark.parametrize(
    "rows",
    [
        "img/007.jpg,cells,C\nimg/a.jpg,cells,B\nimg/a.jpg,red blood cells,A",
        "007.png,Cells,C\na,cells,B\n./a.JPG,red_blood_cells,A",
        "C:\\data\\img\\007.jpg,cells,C\n/data/img/a.jpg,cells,B\n/data/img/a.jpg,RBC,A",
        "007.jpg,Count the cells.,C\na.jpg,How many cells?,B\na.jpg,How many red blood cells? Be brief.,A",
        "007.jpg,cells,C\n007.jpg,cells,C\n007.jpg,white cells,X\nb.jpg,cells,X\na.jpg,cells,B\na.jpg,RBC,A",
        "old/007.jpg,cells,X\nimg/007.jpg,cells,C\na.jpg,cells,B\na.jpg,RBC,A",
    ],
)
def test_a_photo_and_a_label_find_their_question_however_they_are_spelt(imported, rows):
    answers, stamp = imported(f"id,what,said\n{rows}", label="what")
    assert (answers, stamp.n_extra) == (["A", "B", "C"], rows.count("X"))


def test_our_own_ids_need_no_label_and_may_be_the_keys_of_a_dictionary(imported):
    records = {"summary": {"accuracy": 1}} | {name: {"said": name[-1]} for name in SHELF["id"]}
    assert imported(json.dumps(records), name="log.json", id="_key")[0] == ["C", "s", "g"]


@pytest.mark.parametrize(
    ("numbers", "expected"), [([0, 1, 2], "ABC"), ([1, 2, 3], "ABC"), ([2, 0, 1], "ABC"), ([2.0, 0.0, 1.0], "ABC")]
)
def test_true_counts_tell_row_numbers_from_file_names(imported, numbers, expected):
    records = [
        {"doc_id": number, "target": str(count), "filtered_resps": [raw]}
        for number, count, raw in zip(numbers, [4, 5, 6], "ABC", strict=True)
    ]
    text = "\n".join(map(json.dumps, reversed(records)))
    answers, stamp = imported(text, BENCHMARK, "samples.jsonl", id="doc_id", answer="filtered_resps")
    assert ("".join(answers), stamp.truth_column) == (expected, "target")


def test_a_benchmark_that_lost_rows_is_matched_by_the_number_in_its_test_split(imported):
    samples = pd.DataFrame({"id": ["train-0", "test-0", "test-2"], "label": "cats", "count": [9, 4, 6]})
    samples["split"] = ["train", "test", "test"]
    answers, stamp = imported("id,answer,said\n0,4,A\n1,5,X\n2,6,B", samples, scored_split="test")
    assert (answers, stamp.n_extra) == (["A", "B"], 1)


@pytest.mark.parametrize(
    ("text", "samples", "keys", "message"),
    [
        ("id,said\na.jpg,1\n007.jpg,3", SHELF, {}, "line 2: 'a.jpg' fits 'img/a.jpg#RBC' and"),
        ("id,said\n0.jpg,1\n1.jpg,1", BENCHMARK, {}, "no row for 1 of the questions of d:\n  '2.jpg'"),
        ("id,said\n0.jpg,1\n1.jpg,1\n3.jpg,1", BENCHMARK, {"missing": "wrong"}, "such as '3.jpg'"),
        ("id,said\n0.jpg,1\n1.jpg,1\n2.jpg,1\n2.jpg,2", BENCHMARK, {}, "two different answers"),
        ("id,said,GT\n0.jpg,1,5\n1.jpg,1,6\n2.jpg,1,7", BENCHMARK, {}, "line 4: 7, but '2.jpg' has 4"),
        ("id,said,gt\n0,1,6\n1,1,5\n2,1,4", BENCHMARK, {}, "disagrees with the true counts"),
        ("id,said\n0,1\n1,1\n2,1", BENCHMARK, {}, "may fit a question by accident"),
        ("id,said\nold/007.jpg,1", SHELF[2:], {}, "may fit a question by accident"),
        ("id,said,what\n007.jpg,1,platelets", SHELF[2:], {"label": "what"}, "with the label 'platelets'"),
        ("id,said\n,1", BENCHMARK, {}, "line 2: id is empty"),
        ("id,said\n0.jpg,1", BENCHMARK, {"truth": "Said"}, "names one column twice"),
    ],
)
def test_a_log_that_could_give_a_wrong_number_is_refused(imported, text, samples, keys, message):
    with pytest.raises(InputError) as refusal:
        imported(text, samples, **keys)
    assert message in str(refusal.value)


def test_the_user_can_vouch_for_ids_and_count_missing_answers_as_wrong(imported):
    answers, stamp = imported("id,said,count\n0,B,99\n1,C,99", BENCHMARK, missing="wrong", truth=False)
    assert (answers, stamp.n_missing, stamp.truth_column) == (["", "B", "C"], 1, None)


@given(st.permutations(range(6)), st.permutations(range(6)))
def test_no_order_of_rows_or_questions_changes_whose_answer_is_whose(row_order, question_order):
    files = [f"{folder}/{stem}.jpg" for folder in ("train", "test") for stem in ("1", "01a", "b")]
    questions = [Question(files[index], files[index], "cats", index) for index in question_order]
    rows = [Row(str(index), f"/data/{files[index]}", str(index)) for index in row_order]
    matching = match(rows, questions, files)
    assert [matching.answers[file].raw for file in files] == list("012345")
    assert not (matching.n_faults or matching.unconfirmed)


def test_a_logged_answer_is_paired_though_the_other_models_prompt_says_more():
    texts = {OWN_QUESTION: "How many cats?", "question": "How many cats?", "question_other": "Be brief. How many cats?"}
    paired = pd.DataFrame(texts | {"logged": [True, None], "logged_other": None})
    assert list(asked_alike(paired).index) == [0]
