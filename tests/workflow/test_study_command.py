"""`countlens study`, which is what `make run` runs."""

import re
import sys

import pandas as pd
import pytest
import yaml

from countlens.cli import main
from tests.report.reading import report_text
from tests.tiny import reciting
from tests.workflow.studies import checkout_python, tiny_study


@pytest.fixture
def study(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "executable", str(checkout_python()))
    config = tiny_study(tiny, (), datasets=["baseline"], probes={"datasets": []}, repair={"methods": []})
    config |= {"models": ["three"], "catalog": {"three": {"checkpoint": str(reciting(tmp_path / "m", " 3</s>"))}}}
    capsys.readouterr()  # Saving the model draws a progress bar, which is not the command's output.

    def run(**keys):
        (file := tmp_path / "study.yaml").write_text(yaml.safe_dump(config | keys))
        return main(["study", str(file), "-d", str(tmp_path / "run"), "--cores", "1"]), *capsys.readouterr()

    return run


def test_it_prints_accuracies_as_they_come_and_ends_with_the_verdict(study, tmp_path):
    status, printed, line = study()
    assert status == 0 and "rule " not in printed + line and "rule infer" in (tmp_path / "run/logs/run.log").read_text()
    early, verdict = printed.split("Study 'tiny':")
    assert re.findall(r"three on baseline, (\w+) questions: 25%", early) == ["closed", "open"]  # One of four counts
    answer = "On the drawn scenes called baseline, three counts right in 25% of 32 questions with options"
    assert f"How well does it count?\n  {answer}" in verdict
    assert "The answers of three show no sign of following the image, so that is no evidence" in verdict
    assert verdict.endswith(f"See {tmp_path / 'run/results/report.html'}\n")
    page = report_text(tmp_path / "run/results")
    assert page.index(answer) < page.index("The short answers")
    assert "to show any difference clearly, and this test has only 4." in page
    timing = pd.read_csv(tmp_path / "run/logs/timing.csv")
    assert timing["rule"].iloc[-1] == "write_report" and "\r" not in line
    assert (timing["worked_s"] <= timing["end_s"] - timing["start_s"] + 0.2).all()
    assert study()[:2] == (0, "\nStudy 'tiny':" + verdict)


def test_a_job_that_breaks_shows_its_own_words(study, tmp_path):
    (tmp_path / "m/config.json").write_text("{")
    status, _, said = study()
    assert status == 2 and "config.json" in said.split("Error: ")[1]
