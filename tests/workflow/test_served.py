"""One study of a served model beside a local one."""

import re

import pandas as pd
import pytest

from tests.models.test_served import KEY, PATH, says
from tests.report.reading import report_text
from tests.server import serve
from tests.workflow.studies import MODEL, changed, expensive, photo_folder, planned, snakemake, tiny_study
from tests.workflow.test_evaluate import evaluate, flock

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("evaluate")]


def reply(body):
    text = body["messages"][0]["content"][-1]["text"]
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
    page = report_text(run / "results")
    assert "a server gives text, and no states" in page and "only its ratings and choices" in page
    assert (
        expensive(planned(run, changed(config, ("catalog.far.concurrency", 2), ("catalog.far.key_variable", "X"))))
        == set()
    )
    assert ("gather", "far", "fruit") in planned(run, changed(config, ("catalog.far.url", f"{server.url}/v2")))


def test_evaluate_sends_only_the_photos_that_it_names_to_the_server_that_it_names(tmp_path):
    run, public, private = tmp_path / "run", flock(tmp_path / "flock"), tmp_path / "private"
    photo_folder(private, [3, 1, 3, 2])
    table = pd.read_csv(private / "metadata.csv").assign(split=["train", "train", "test", "test"])
    table.assign(question="Count them.").to_csv(private / "metadata.csv", index=False)
    with serve() as hosted, serve() as own:
        hosted.add(PATH, reply)
        own.add(PATH, reply)
        status, output = evaluate("org/Seer:7b", public, "--url", f"{hosted.url}/v1", "-d", run, "--limit", 3)
        sent = len(hosted.posts)
        assert status == 0 and {body["model"] for _, body in hosted.posts} == {"org/Seer:7b"}
        assert output.index(f"from {public} will be sent to {hosted.url}/v1") < output.index("On the photos called")
        assert "questions about 3 photos" in output and "called flock, seer-7b-served counts" in output

        status, output = evaluate("mine", private, "--url", f"{own.url}/v1", "-d", run, "--split", "test")
    assert status == 0 and len(hosted.posts) == sent and hosted.url not in output
    assert {body["messages"][0]["content"][-1]["text"] for _, body in own.posts} == {"Count them."}
    assert "called private (test split only), mine-served counts right in 50%" in output
    questions = pd.read_csv(run / "results/tables/questions.csv")
    assert set(zip(questions["model"], questions["dataset"], strict=True)) == {
        ("seer-7b-served", "flock"),
        ("mine-served", "private"),
    }
