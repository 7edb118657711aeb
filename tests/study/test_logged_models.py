"""A logged model in the plan of a study."""

from pathlib import Path

import pytest

from countlens.analyses.paths import REPORT
from countlens.analyses.plan import Plan
from countlens.core.errors import InputError
from countlens.study.loading import load_config
from countlens.study.session import dry_graph

ENTRY = {"kind": "logged", "log": "log.csv", "columns": {"id": "id", "answer": "said"}}


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("id,said\na,1\n")


def planned(entry=ENTRY, **keys):
    config = {"models": ["theirs"], "datasets": ["baseline"], "quantifiers": {"models": []}} | keys
    return dry_graph(Plan(load_config(config | {"catalog": {"theirs": entry}})))


def key(entry=ENTRY):
    (file,) = planned(entry).files("results/answers/theirs/baseline.parquet")
    return file.job.key


def test_no_job_loads_a_model_and_each_analysis_that_needs_one_says_why():
    graph = planned(ENTRY | {"log": {"baseline": "log.csv"}}, datasets=["baseline", "training"])
    jobs = graph.upstream([REPORT, *graph.outline.downloads()])
    assert {job.rule for job in jobs if not job.is_cheap} == {"draw_scenes", "read_log"}
    for name in ("probing", "repair", "quantifiers"):
        assert "come from a log" in dict(graph.outline.analysis(name).left_out())["theirs"]


def test_a_log_counts_by_its_content():
    before = key()
    Path("log.csv").rename("moved.csv")
    assert key(ENTRY | {"log": "moved.csv"}) == before
    Path("log.csv").write_text("id,said\na,2\n")
    assert key() != before


@pytest.mark.parametrize(
    ("entry", "keys", "message"),
    [
        (ENTRY, {"datasets": ["baseline", "clustered"]}, "say which dataset"),
        (ENTRY | {"log": {"baselin": "log.csv"}}, {}, "Did you mean 'baseline'"),
        (ENTRY | {"log": {"clustered": "log.csv"}}, {}, "the study runs none of clustered"),
        (ENTRY | {"log": {"baseline": {"path": "log.csv"}}}, {}, "the log of baseline is neither a path nor like"),
        (ENTRY | {"log": "gone.csv"}, {}, "there is no file gone.csv"),
        (ENTRY | {"columns": {"id": "id", "answer": "reply"}}, {}, "no column named reply"),
        (ENTRY | {"columns": None}, {}, "name the log's columns"),
        (ENTRY | {"prompt": "opne"}, {}, "Did you mean 'open'"),
        (ENTRY | {"dtype": "float32"}, {}, "dtype has no effect on a logged model"),
        ({"log": "log.csv"}, {}, "Add `kind: logged`"),
        ({"kind": "logged"}, {}, "name the file of answers"),
        (ENTRY, {"quantifiers": {"models": ["theirs"]}}, "is a log of answers"),
    ],
)
def test_a_mistake_is_refused_before_any_job(entry, keys, message):
    with pytest.raises(InputError, match=message):
        planned(entry, **keys).upstream([REPORT])
