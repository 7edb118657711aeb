"""One tiny study with every experiment and kind of dataset."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from countlens.analyses import ANALYSES
from countlens.analyses.plan import Plan
from countlens.cli import main
from countlens.core.parquet import read_parquet, write_parquet
from countlens.inference.specs import AnswersStamp
from countlens.scoring.writing import read_tables
from countlens.study.loading import load_config
from tests.report.labels import collisions
from tests.report.reading import report_text
from tests.workflow.studies import MODEL, ROOT, SCENES, copy_results, snakemake, warm_python

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("whole study")]


def table(study, name):
    return pd.read_csv(study.results / f"tables/{name}.csv")


def test_the_promised_files_have_the_promised_columns(study):
    promised = {
        "tables/accuracy.csv": "model dataset prompt n accuracy ci_low ci_high mae rmse unparsed",
        "tables/repair.csv": "model train test method seed n before_generated before after gain ci_low ci_high p_value",
        f"probes/{MODEL}/baseline.csv": "representation layer split scaling accuracy std",
        f"answers/{MODEL}/baseline.parquet": "id prompt question truth raw",
        "datasets/baseline.parquet": "id image label count group shape color cells",
    }
    for name, columns in promised.items():
        read = pd.read_csv if name.endswith(".csv") else pd.read_parquet
        assert set(columns.split()) <= set(read(study.results / name))
    assert not list(study.results.glob("store/*/shards"))
    assert re.search(
        rf"How well does it count.*\n  On the drawn scenes called baseline, .*{MODEL}.*\n(.*\n)*See .*report.html",
        study.output,
    )


def test_accuracy_is_what_the_raw_answers_say(study, tmp_path):
    """A random model is never right, so its answers are replaced: of every four, two are right and one is no count."""
    copy_results(study.folder, tmp_path)
    answers, stamp = read_parquet(
        path := (tmp_path / f"results/answers/{MODEL}/baseline.parquet").resolve(), AnswersStamp
    )
    forms = ["{0}", " There are {0}.", "{1}", "lots"]
    closed = answers["prompt"] == "closed"
    answers.loc[closed, "raw"] = [forms[i % 4].format(n, n + 3) for i, n in enumerate(answers.loc[closed, "truth"])]
    write_parquet(path, answers.assign(cut_off=False).iloc[::-1], stamp)
    snakemake(tmp_path, study.config, "results/tables/accuracy.csv", root=study.root)
    row = pd.read_csv(tmp_path / "results/tables/accuracy.csv").query("dataset == 'baseline' and prompt == 'closed'")
    assert list(row[["n", "groups", "accuracy", "mae", "unparsed", "chance"]].iloc[0]) == [32, 4, 50, 1, 25, 25]


def test_the_summary_says_what_the_tables_and_the_figure_show(study):
    (text,) = table(study, "diagnosis")["diagnosis"]
    curves = pd.read_csv(study.results / f"probes/{MODEL}/baseline.csv").query("split == 'object'")
    peak = curves[~curves["representation"].isin(["pixels", "area"])]["accuracy"].max()
    head = table(study, "repair").query("train == 'training' and test == 'baseline' and method == 'rows'").iloc[0]
    assert f"the highest score of a linear probe is {peak:.0f}%" in text
    assert f"takes baseline (32 closed questions) from {head['before']:.0f}% to {head['after']:.0f}%" in text
    page = report_text(study.results)
    assert all(line in page for line in text.splitlines() if line.startswith(("Retraining", "It falls", "It changes")))
    assert "Where is the count lost?" in study.output and "Is a repair worth using?" in study.output


def test_probes_come_with_their_controls(study):
    probes = pd.read_csv(study.results / f"probes/{MODEL}/baseline.csv")
    names = "Enc V_mean V_last H_mean H_last Answer Lens Lens_digits Out area pixels"
    assert set(probes["representation"]) == set(names.split())
    assert sorted(probes.query("representation == 'H_last' and split == 'layout'")["layer"]) == [1, 1, 2, 2, 3, 3]


def test_heads_are_tested_everywhere_and_by_generation_where_counts_pass_nine(study):
    repair = table(study, "repair").query("method == 'rows'").set_index(["train", "test"])
    tests = {*SCENES, "bpc", "orchard"} - {"training", "recognition"}
    assert set(repair.index) == {(train, test) for train in ("training", "orchard") for test in tests}
    by_generation = repair[repair["readout"] == "generation"]
    assert set(by_generation.index) == {pair for pair in repair.index if "orchard" in pair}
    assert (by_generation["before"] == by_generation["before_generated"]).all()
    assert (repair.loc[("orchard", "orchard"), "n"], repair.loc[("training", "orchard"), "n"]) == (9, 45)


def test_tables_give_the_real_n_and_say_what_was_skipped(study):
    assert table(study, "accuracy").set_index("dataset").loc["bpc", "n"] == 7
    reasons = table(study, "skipped").query("dataset == 'bpc'").set_index("stage")["reason"]
    assert "repair needs 18 training samples" in reasons["repair"]
    assert "'=1+1" in set(table(study, "accuracy_by_label")["label"])


PAPERS_SLOPES = {
    "few": (-0.37, -0.07, -0.13),
    "a few": (-0.38, -0.10, -0.11),
    "some": (-0.20, -0.05, -0.07),
    "many": (0.38, 0.08, 0.14),
    "a lot of": (0.42, 0.06, 0.17),
}


def test_the_fit_of_the_human_ratings_matches_lme4_and_the_paper(study, reference):
    fit = table(study, "quantifier_humans")
    lme4 = pd.read_csv(reference / "vaquum/lme4_fit.csv").set_index(["kind", "term"]).sort_index()
    pd.testing.assert_frame_equal(fit.set_index(["kind", "term"]).sort_index(), lme4, rtol=0, atol=0.001)
    estimates = fit.set_index("term")["estimate"]
    for quantifier, values in PAPERS_SLOPES.items():
        terms = [f"quantifier{quantifier}:{name}" for name in ("count", "segmentation", "size_norm")]
        assert list(estimates[terms]) == pytest.approx(values, abs=0.01)
    assert round(estimates["conditional"], 3) == 0.503


def test_the_quantifier_branch_runs_on_the_real_ratings(study, reference):
    alignment = table(study, "quantifier_alignment").query("score == 'logprob' and level == 'image'")
    assert set(alignment["n"]) == {len(pd.read_parquet(study.results / "datasets/vaquum.parquet"))}
    assert alignment["spearman"].notna().all()
    assert set(table(study, "quantifier_curves")["dataset"]) == {"vaquum", "quantifier-scenes", "orchard-sample"}


def test_the_report_opens_offline_with_every_image_and_users_text_as_text(study, tmp_path):
    page = (study.results / "report.html").read_text()
    assert "<b>?" not in page and "<b> are there" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --enable-logging=stderr --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    # The page allows no script, so a copy gets one that counts the images that decoded.
    count = "onload = () => document.title = [...document.images].filter(image => image.naturalWidth).length"
    (tmp_path / "page.html").write_text(
        page.replace("style-src", "script-src 'unsafe-inline'; style-src") + f"<script>{count}</script>"
    )
    line = [chromium, *flags.split(), f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert f"<title>{page.count('<img ')}</title>" in shown.stdout
    assert ":CONSOLE" not in shown.stderr


@pytest.mark.parametrize("analysis", ANALYSES)
def test_no_labels_collide_with_twelve_models(study, analysis):
    models = [f"llava-interleave-{size}b" for size in range(1, 13)]
    planned = analysis(Plan(load_config(study.config)))
    if not planned.inputs():
        pytest.skip(f"this study has no figures of {analysis.name}")
    names = planned.figures()
    tables = read_tables(study.results.glob("tables/*.csv"))
    for name, rows in tables.items():
        if "model" in rows:
            own = rows["model"] == MODEL
            tables[name] = pd.concat([rows[~own], *(rows[own].assign(model=model) for model in models)])
    draw = analysis.part("figures").draw
    for name in set(names) - {"quantifier_curves_vaquum", "quantifier_curves_photos", "quantifier_alignment_ratings"}:
        figure = draw(name.replace(MODEL, models[0]), tables, models)
        assert collisions(figure) == [], name
        if figure.axes:
            figure.stack()
            assert collisions(figure) == [], f"{name} on a phone"


def test_snakemakes_report_has_each_figure_under_its_question(study, tmp_path):
    snakemake(study.folder, study.config, "--report", str(tmp_path / "report.html"), root=study.root)
    page = (tmp_path / "report.html").read_text()
    results, categories = (
        json.loads(re.search(f'var {name} = ({{".*);', page)[1]) for name in ("results", "categories")
    )
    assert {str(path.relative_to(study.folder)) for path in study.results.glob("figures/**/*.png")} < set(results)
    assert all(result["caption"] and "system-message" not in result["caption"] for result in results.values())
    layers = f"results/figures/layers/{MODEL}/baseline.png"
    (question,) = [name for name, files in categories.items() if layers in files["Other"]]
    assert re.fullmatch(r"\d+\. Where is the count lost\?", question)
    assert "linear probe" in results[layers]["caption"]


def test_an_export_generates_the_studys_answers_without_countlens(study, tmp_path, capsys):
    assert main(["export", "-d", str(study.folder), "--train", "orchard", "-o", str(tmp_path / "model")]) == 0
    assert "| `baseline` | closed | 32 | generation |" in (tmp_path / "model/README.md").read_text()
    assert main(["export", "-d", str(study.folder), "-o", str(tmp_path / "model")]) == 2
    assert main(["export", "-d", str(study.folder), "--train", "bpc", "-o", str(tmp_path / "other")]) == 2
    assert re.search("already exists.*\n.*was not trained", capsys.readouterr().err)

    files = [
        tmp_path / "model",
        study.results / "datasets/baseline.parquet",
        study.results / f"answers/{MODEL}/baseline.parquet",
    ]
    printed = subprocess.check_output([warm_python(), Path(__file__).with_name("plain_transformers.py"), *files])
    predicted = pd.read_parquet(study.results / f"readouts/{MODEL}/orchard/baseline.parquet").query("method == 'rows'")
    generated = predicted["id"].map(json.loads(printed))
    assert len(generated) == 32
    for ours, theirs in zip(predicted["raw"], generated, strict=True):
        assert ours.startswith(theirs) if theirs[-1:].isdigit() else ours == theirs  # Ours finishes a number.


def test_the_notebook_runs(study, monkeypatch, capsys):
    cells = json.loads((ROOT / "docs/explore.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: None)
    exec(code.replace('FOLDER = ".."', f"FOLDER = {str(study.folder)!r}"), names := {})
    assert names["points"].shape == (32, 2) and names["picture"].size == (72, 72)
    assert "The truth is" in capsys.readouterr().out
