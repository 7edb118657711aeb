"""One study of a served model beside a local one."""

import re

import pandas as pd
import pytest

from tests.models.test_served import KEY, PATH, says
from tests.server import serve
from tests.workflow.studies import MODEL, changed, expensive, photo_folder, planned, snakemake, tiny_study
from tests.workflow.test_evaluate import evaluate, flock

pytestmark = pytest.mark.xdist_group("evaluate")


def reply(body):
    text = body["messages"][0]["content"][1]["text"]
    return says("B" if "letter" in text else str(len(text) % 100) if "scale" in text else "3")


def test_a_served_model_is_compared_with_a_local_one(tiny, tmp_path):
    config = tiny_study(tiny, datasets=["baseline"], photos={"fruit": photo_folder(tmp_path / "fruit", [3, 1, 3])})
    config["models"].append("far")
    config["repair"]["methods"], config["probes"]["splits"], config["quantifiers"]["models"] = [], ["layout"], ["far"]
    with serve() as server:
        server.add(PATH, reply)
        config["catalog"]["far"] = {
            "kind": "served",
            "checkpoint": "seer",
            "url": f"{server.url}/v1",
            "key_variable": "FAR",
        }
        (promised,) = re.findall(r"far will get up to (\d+) requests", snakemake(run := tmp_path / "run", config, "-n"))
        assert server.requests == []
        output = snakemake(run, config, env={"FAR": KEY})
    assert len(server.posts) == int(promised) == 2 * 32 + 3 + 8 * (6 + 2 + 2 + 1)
    assert KEY not in output and not any(KEY.encode() in file.read_bytes() for file in run.rglob("*") if file.is_file())

    def table(name):
        return pd.read_csv(run / f"results/tables/{name}.csv")

    assert list(table("accuracy").query("model == 'far'")["accuracy"]) == pytest.approx([25, 25, 200 / 3])
    assert set(table("model_comparisons")["other"]) == {MODEL} and set(table("probes")["model"]) == {MODEL}
    assert set(table("quantifier_curves")["score"]) == {"rating", "choice", "choice_without_base"}
    page = (run / "results/report.html").read_text()
    assert "a server gives text, and no states" in page and "only its ratings and choices" in page
    assert (
        expensive(planned(run, changed(config, ("catalog.far.concurrency", 2), ("catalog.far.key_variable", "X"))))
        == set()
    )
    assert ("gather", "far", "fruit") in planned(run, changed(config, ("catalog.far.url", f"{server.url}/v2")))


def test_evaluate_takes_a_url(tmp_path):
    with serve() as server:
        server.add(PATH, reply)
        status, output = evaluate(
            "org/Seer:7b", flock(tmp_path / "flock"), "--url", f"{server.url}/v1", "-d", tmp_path / "run", "--limit", 3
        )
    assert (
        status == 0
        and f"{len(server.posts)} questions about 3 photos" in output
        and "seer-7b-served on flock" in output
    )
    assert {body["model"] for _, body in server.posts} == {"org/Seer:7b"}
