import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from countlens.cli import main
from countlens.core.parquet import write_parquet
from countlens.core.stamps import Stamp
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.models.record import ModelStamp


def scored(path, capsys):
    assert main(["score", str(path), "--json"]) == 0
    return without_intervals(json.loads(capsys.readouterr().out))


def without_intervals(result):
    return {name: value for name, value in result.items() if not name.endswith(("_low", "_high", "groups"))}


def test_the_authors_nested_form(reference, capsys):
    path = reference / "counting/sample_results_internvl3.json"
    records = [
        r for image in json.loads(path.read_text()).values() for target in image.values() for r in target.values()
    ]
    errors = np.array([record["pred"] - record["target"] for record in records])
    expected = {
        "n": 32,
        "accuracy": 100 * (errors == 0).mean(),
        "mae": abs(errors).mean(),
        "rmse": (errors**2).mean() ** 0.5,
        "unparsed": 0,
    }
    assert scored(path, capsys) == pytest.approx(expected)


def test_the_authors_flat_form(reference, capsys):
    result = scored(reference / "counting/sample_results_bpc_internvl3.json", capsys)
    assert (result["n"], round(result["accuracy"], 2), result["unparsed"]) == (471, 67.09, pytest.approx(300 / 471))


def test_raw_text_overrules_the_authors_parser(tmp_path, capsys):
    records = {
        "0": {"target": 16, "original_pred": "sixteen", "pred": 6},
        "1": {"target": 1, "original_pred": "someone", "pred": 1},
    }
    (tmp_path / "results.json").write_text(json.dumps(records), encoding="utf-8-sig")
    assert scored(tmp_path / "results.json", capsys) == {"n": 2, "accuracy": 50, "mae": 0, "rmse": 0, "unparsed": 50}


def test_our_own_file_is_scored_for_each_prompt_too(tmp_path, capsys):
    answers = pd.DataFrame({"prompt": ["closed", "open"], "truth": [3, 3], "raw": [" 3.", " 5."]})
    write_parquet(tmp_path / "a.parquet", answers, Stamp())
    assert main(["score", str(tmp_path / "a.parquet")]) == 0
    assert "accuracy 50.000 100.000 0.000" in " ".join(capsys.readouterr().out.split())


def test_a_view_of_the_store_is_read_with_its_datasets_labels(tmp_path, capsys):
    samples = pd.DataFrame({"id": ["a"], "label": "cats", "count": 3})
    write_dataset(tmp_path / "results/datasets/d.parquet", samples, [("", b"")], DatasetStamp())
    answers = pd.DataFrame({"id": ["a"], "prompt": "open", "truth": 3, "raw": "There are 2 dogs and 3 cats."})
    stored = tmp_path / "results/store/key/answers/m/d.parquet"
    write_parquet(stored, answers, Stamp())
    view = tmp_path / "results/answers/m/d.parquet"
    view.parent.mkdir(parents=True)
    view.symlink_to("../../store/key/answers/m/d.parquet")
    (tmp_path / "link.parquet").symlink_to(view)
    assert scored(view, capsys)["accuracy"] == scored(tmp_path / "link.parquet", capsys)["accuracy"] == 100


def test_long_names_of_ways_of_asking_stay_apart(tmp_path, capsys):
    answers = pd.DataFrame({"prompt": ["closed", "step-by-step"], "truth": 3, "raw": "3"})
    write_parquet(tmp_path / "a.parquet", answers, Stamp())
    assert main(["score", str(tmp_path / "a.parquet")]) == 0
    assert capsys.readouterr().out.split()[:3] == ["all", "closed", "step-by-step"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("a.json", "{", "can't be read"), ("a.json", "{}", "holds no answers"),
     ("a.json", '{"7": {"pred": 1}}', "record 7"), ("a.parquet", "id,raw", "is damaged")],
)  # fmt: skip
def test_a_wrong_file_gets_one_message(tmp_path, capsys, name, text, message):
    (tmp_path / name).write_text(text)
    assert main(["score", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err


LOG = pd.DataFrame(
    {
        "Model Output": ['I see 2 dogs.\n\nThere are "3" cats.', "None.", "NA", "", "6"],
        "GT": ["three", "<answer> 0 </answer>", "1", "2.0", "4"],
        "thing": "cats",
    }
)
RECORDS = LOG.to_dict("records")
COLUMNS = ["--answer", "model_output", "--truth", "gt", "--label", "Thing"]
EXPECTED = {"n": 5, "accuracy": 40, "mae": 2 / 3, "rmse": (4 / 3) ** 0.5, "unparsed": 40}
FORMS = {
    "a.csv": lambda path: LOG.to_csv(path, index=False),
    "a.tsv": lambda path: LOG.to_csv(path, sep="\t"),
    "lists.csv": lambda path: LOG.map(lambda cell: [cell]).to_csv(path),
    "a.xlsx": lambda path: LOG.to_excel(path, index=False),
    "titled.xlsx": lambda path: LOG.to_excel(path, startrow=2, startcol=1),
    "a.parquet": LOG.to_parquet,
    "lists.parquet": LOG.map(lambda cell: [[cell]]).to_parquet,
    "a.jsonl.gz": lambda path: LOG.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: LOG.to_json(path, orient="records", lines=True),
    "list.json": lambda path: LOG.to_json(path, orient="records", indent=2),
    "by_id.json": lambda path: LOG.to_json(path, orient="index"),
    "pandas.json": LOG.to_json,
    "columns.json": lambda path: path.write_text(json.dumps({"run": 1, "data": LOG.to_dict("list")})),
    "results.json": lambda path: path.write_text(json.dumps({"args": {"gt": "a.txt"}, "results": RECORDS})),
}


def score_log(path, capsys, *options):
    assert main(["score", str(path), "--json", *options]) == 0
    out, err = capsys.readouterr()
    return without_intervals(json.loads(out)), err


@pytest.mark.parametrize("name", FORMS)
def test_a_log_scores_the_same_in_every_form(tmp_path, capsys, name):
    FORMS[name](tmp_path / name)
    result, notes = score_log(tmp_path / name, capsys, *COLUMNS)
    assert result == pytest.approx(EXPECTED)
    assert "would read 1 of 5 answers differently" in notes
    assert "No count was read in 2 of 5" in notes
    assert "'NA'" in notes


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_nested_fields_and_numbers(tmp_path, capsys, name):
    log = pd.DataFrame({"doc": [{"answer": 3.0}] * 4, "filtered_resps": [[3.0], [-1.0], [2.5], []]})
    log.to_parquet(tmp_path / "a.parquet")
    log.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    result, _ = score_log(tmp_path / name, capsys, "--answer", "filtered_resps", "--truth", "doc.answer")
    assert (result["accuracy"], result["unparsed"]) == (25, 75)


def test_a_very_long_thought_fits_in_a_cell(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(f"a,t\n<think>{'hm ' * 50_000}</think>3,3\n")
    assert score_log(tmp_path / "a.csv", capsys, "--answer", "a", "--truth", "t")[0]["accuracy"] == 100


def test_a_log_with_no_readable_answer_says_so(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("a,t\n<think>I see 3,3\n")
    assert "No answer could be read" in score_log(tmp_path / "a.csv", capsys, "--answer", "a", "--truth", "t")[1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "reply,t\n3,3", "no column named a (found: 'reply', 't')"),
        ("a.json", '{"results": [{"doc": {"t": 3}, "a": 3}]}', "no column named t (found: doc.t, a)"),
        ("a.csv", "a,t\n3,3\n3,3 cats", "a.csv, line 3: t '3 cats' is not a whole number"),
        ("a.csv", "a,t\n3,3\n3,NA", "line 3: t 'na'"),
        ("a.csv", "a,t\n3,3\n3,#REF!", "line 3: t '#ref!'"),
        ("a.csv", "a,t\n3,cats\n3,dogs", "line 2: the truth 'cats' is no count, nor is any other"),
        ("a.tsv", 'a\tt\n"I see 2\t2\n7\t7\nnine"\t9\n', 'line 2: a " opens a cell that swallows the 2 lines'),
        ("a.csv", 't,a\n2,"I see 2\n9,nine"\n1,1', 'line 2: a " opens a cell'),
        ("a.json", '{"x": {"a": 1, "t": 1}, "y": {"id": 7}}', "record y: t is empty"),
        ("a.xlsx", "a,t", "not a readable workbook"),
        ("a.csv", "a,t\n0,None", "line 2: t 'none'"),
        ("a.csv", "a,t\nYes, 3,3", "line 2: more cells"),
        ("a.csv", "id,a,t\n1,3,3\n2,4,4\nTotal,,7", "line 4: this is the total"),
        ("a.jsonl", '{"a": 3, "t": 3}\n\n{"a": 3}', "line 3: t is empty"),
        ("a.jsonl", '{"a": 3, "t": 3}\n{"a": 3, "t', "from line 2: not valid JSON"),
        ("a.json", '[{"a": 1, "t": true}]', "record 1: the truth True is no count"),
        ("a.json", '[{"a": ["1", "2"], "t": 1}]', "record 1: a holds 2 values"),
        ("a.json", '{"7": {"a": 1, "t": 1}, "7": {"a": 2, "t": 1}}', "'7' appears twice"),
        ("a.json", '{"old": [{"a": 1, "t": 1}], "new": [{"a": 2, "t": 1}]}', "several tables (old, new)"),
        ("a.json", "[]", "has no rows"),
        ("a.parquet", "a,t", "not a readable Parquet file"),
    ],
)
def test_a_wrong_log_gets_a_message_with_the_place(tmp_path, capsys, name, text, message):
    (tmp_path / name).write_text(text)
    assert main(["score", str(tmp_path / name), "--answer", "a", "--truth", "t"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--answer", "a"], "add --truth"), (["--truth", "t"], "add --answer"), (["--label", "l"], "add --answer"),
     (["--answer", "a", "--truth", "A"], "both name")],
)  # fmt: skip
def test_a_log_needs_two_columns(capsys, options, message):
    assert main(["score", "a.csv", *options]) == 2
    assert message in capsys.readouterr().err


A_AND_T = ["--answer", "a", "--truth", "t"]


@pytest.mark.parametrize("failed", [{"error": "timeout"}, {"t": 2}, {"a": "None", "t": 0}, None, "timed out"])
def test_a_failed_call_in_a_dictionary_of_records_is_unanswered(tmp_path, capsys, failed):
    (tmp_path / "a.json").write_text(json.dumps({"model": "m", "q1": {"a": "3", "t": 3}, "q2": failed}))
    result, notes = score_log(tmp_path / "a.json", capsys, *A_AND_T)
    assert result == {"n": 2, "accuracy": 50, "mae": 0, "rmse": 0, "unparsed": 50}
    assert "record q2: no answer" in notes
    assert "Left out" not in notes


def test_a_summary_beside_the_records_is_named(tmp_path, capsys):
    (tmp_path / "a.json").write_text(json.dumps({"summary": {"accuracy": 1}, "q1": {"a": "3", "t": 3}}))
    result, notes = score_log(tmp_path / "a.json", capsys, *A_AND_T)
    assert (result["n"], result["left_out"]) == (1, 1)
    assert "record summary: it holds settings or a summary" in notes


def test_other_questions_are_left_out_and_counted(tmp_path, capsys):
    path = tmp_path / "a.csv"
    path.write_text("filename,a,t\nplums,2,2\nplums,Yes,yes\nplums,5,4\nplums,B,C\n")
    result, notes = score_log(path, capsys, *A_AND_T, "--label", "filename")
    assert (result["n"], result["accuracy"], result["left_out"]) == (2, 50, 2)
    assert "Left out 2 of 4 rows" in notes
    assert "line 3: the truth 'yes' is no count" in notes

    path.write_text("a,t\n2,2\n0.5,0.5\n30,30 cm\n")
    result, _ = score_log(path, capsys, *A_AND_T, "--only-counts")
    assert (result["n"], result["left_out"]) == (1, 2)


def test_the_manuals_command_reads_a_log_of_lmms_eval(tmp_path, capsys):
    manual = (Path(__file__).parents[2] / "docs/answers.md").read_text()
    [command] = [line.split() for line in manual.splitlines() if line.startswith("    countlens score samples.jsonl")]
    record = {"doc_id": 0, "target": "3", "filtered_resps": ["2 figs and 3 pears"], "input": "How many pears?"}
    (tmp_path / "samples.jsonl").write_text(json.dumps(record))
    assert score_log(tmp_path / "samples.jsonl", capsys, *command[3:])[0]["accuracy"] == 100


def test_of_a_chat_only_the_models_last_message_is_read(tmp_path, capsys):
    question = {"role": "user", "content": "There are 9 dogs. How many cats?"}
    replies = [{"role": "assistant", "content": content} for content in ("3", [{"type": "text", "text": "3"}])]
    records = [{"a": [question, reply], "t": 3} for reply in replies] + [{"a": [question], "t": 9}]
    (tmp_path / "a.json").write_text(json.dumps(records))
    result, _ = score_log(tmp_path / "a.json", capsys, *A_AND_T)
    assert (result["accuracy"], result["unparsed"]) == pytest.approx((200 / 3, 100 / 3))


def test_a_workbook_with_two_logs_is_refused(tmp_path, capsys):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        for sheet in ("old", "new"):
            LOG.to_excel(workbook, sheet_name=sheet)
    assert main(["score", str(tmp_path / "a.xlsx"), *COLUMNS]) == 2
    assert "several tables (old, new)" in capsys.readouterr().err


def test_a_huge_parquet_log_is_refused_before_its_rows_are_read(tmp_path, capsys, monkeypatch):
    pd.DataFrame({"a": np.ones(200_001, "int8"), "t": 1}).to_parquet(tmp_path / "a.parquet")
    monkeypatch.delattr("pyarrow.parquet.ParquetFile.read")
    assert main(["score", str(tmp_path / "a.parquet"), *A_AND_T]) == 2
    assert "200,001 rows" in capsys.readouterr().err


@pytest.mark.parametrize(("trained_on", "n", "accuracy"), [(("d",), 2, 50), (("other",), 4, 75), ((), 4, 75)])
def test_rows_that_a_model_was_trained_on_are_left_out(tmp_path, capsys, trained_on, n, accuracy):
    splits = ["train", "validation", "test", "test"]
    samples = pd.DataFrame({"id": list("abcd"), "label": "cats", "count": 3, "split": splits})
    write_dataset(tmp_path / "results/datasets/d.parquet", samples, [("", b"")] * 4, DatasetStamp())
    answers = pd.DataFrame({"id": list("abcd"), "prompt": "open", "truth": 3, "raw": list("3335")})
    stamp = ModelStamp(model="m", checkpoint="c", revision="r", trained_on=trained_on)
    write_parquet(tmp_path / "results/answers/m/d.parquet", answers, stamp)
    result, notes = score_log(tmp_path / "results/answers/m/d.parquet", capsys)
    assert (result["n"], result["accuracy"]) == (n, accuracy)
    assert ("Left out 2 of 4 answers" in notes) == (n == 2)

    write_parquet(tmp_path / "copy.parquet", answers, stamp)
    assert main(["score", str(tmp_path / "copy.parquet")]) == (2 if trained_on else 0)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.json"])
@pytest.mark.parametrize("column", ["Question", "remark"])
def test_the_question_is_found_without_an_option(tmp_path, capsys, name, column):
    log = pd.DataFrame({column: ["How many pears are there?"] * 2, "a": ["2 figs on 3 pears", "3"], "t": 3})
    write = {"a.csv": log.to_csv, "a.parquet": log.to_parquet, "a.json": log.to_json}[name]
    write(tmp_path / name)
    result, notes = score_log(tmp_path / name, capsys, *A_AND_T)
    assert result["accuracy"] == (100 if column == "Question" else 50)
    assert ("1 of 2 answers have several numbers and no question" in notes) == (column == "remark")


def test_numbers_as_numpy_and_spreadsheets_write_them(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("a,t\n1.200e+01,1.2e+01\n#DIV/0!,0\n")
    result, _ = score_log(tmp_path / "a.csv", capsys, *A_AND_T)
    assert (result["accuracy"], result["unparsed"]) == (50, 50)
