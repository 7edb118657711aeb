"""A finished study in the working directory, whose answers, probes, patches and repairs are made up.

The datasets, the counting tables and the repairs' gains come from the real code. The figures are blank.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from countlens.analyses.counting.tables import make
from countlens.analyses.paths import PHOTO_DETAILS, answers_file, dataset_file
from countlens.analyses.plan import Plan
from countlens.analyses.repair.gains import gain_tables
from countlens.analyses.steps import INFERENCE
from countlens.core.parquet import write_parquet
from countlens.datasets.boxes import true_boxes
from countlens.datasets.file import read_samples
from countlens.datasets.jobs import draw_scenes
from countlens.datasets.photos.details import describe_photos
from countlens.datasets.photos.folder import build_folder
from countlens.plots.style import narrow_file
from countlens.report.diagnosis import diagnose
from countlens.report.page import write_report
from countlens.scoring.writing import write_tables
from countlens.study.loading import load_config
from countlens.study.outline import Outline
from countlens.study.steps import DIAGNOSIS
from tests.analyses.causal.test_findings import ROW, SHARES
from tests.analyses.probing.test_findings import BEST
from tests.analyses.repair.test_findings import on_counts, on_other_tasks
from tests.inference.stamps import answers_stamp

CURVES = ("V_mean", "V_last", "H_mean", "H_last", "Answer")
SCENES = {"objects": ["red square"], "counts": [2, 5, 7], "chains": 15, "image_size": 90}


def write_study(models, **keys):
    """Writes results/report.html, and gives the study's outline. Each model is right more often than the one before."""
    usual = {"study": "made-up", "models": models, "catalog": {name: {"checkpoint": f"org/{name}"} for name in models}}
    usual |= {"stimuli": {"baseline": SCENES, "training": {"objects": ["white circle"], "chains": 2}}}
    usual |= {"probes": {"datasets": []}, "repair": {"methods": []}, "quantifiers": {"models": []}}
    outline = Outline(Plan(load_config(usual | keys)))
    plan = outline.plan
    for name in plan.datasets:
        _write_dataset(plan, name)
    for model, dataset in plan.evaluated:
        _write_answers(plan, model, dataset)

    tables = make(outline.analysis("counting").input_paths(), {})
    tables |= _probes(outline.analysis("probing").probed()) | _patching(plan.config.causal.models) | _repairs(plan)
    results = [Path(path) for path in outline.summaries() if path.endswith(".png") or Path(path).stem in tables]
    results = [path for path in results if path.suffix in (".png", ".csv")]
    write_tables(tables, [path for path in results if path.suffix == ".csv"])
    for path in results:
        if path.suffix == ".png":
            _write_figure(path)

    datasets = [Path(dataset_file(name)) for name in plan.datasets]
    diagnosis = list(map(Path, DIAGNOSIS))
    with pytest.MonkeyPatch.context() as patch:  # What the jobs skipped is read from files that are not made up here.
        patch.setattr("countlens.report.diagnosis._analysis_notes", lambda *_: [])
        diagnose(results, [], datasets, plan.config, diagnosis)
    write_report(diagnosis + results, datasets, plan.config, Path("results/report.html"))
    return outline


def _write_dataset(plan, name):
    path = Path(dataset_file(name))
    if name not in plan.config.photos:
        draw_scenes(plan.scenes(name), path)
        return
    build_folder(plan.config.photos[name], path)
    describe_photos(dataset=path, settings=plan.config.photos[name], output=Path(PHOTO_DETAILS.format(dataset=name)))


def _write_answers(plan, model, dataset):
    """A wrong answer is one too high. The first model also gives no count now and then."""
    samples, stamp = read_samples(Path(dataset_file(dataset)))
    has_counter = plan.kind(model).has_counter
    skill = 1 if has_counter else (plan.models.index(model) + 1) / (len(plan.models) + 1)
    is_right = np.random.default_rng(0).random(len(samples)) < skill
    raw = (samples["count"] + ~is_right).astype(str)
    if model == plan.models[0]:
        raw.iloc[-1] = "<b>`lots`</b>"
    answers = samples[["id"]].assign(question="How many?", truth=samples["count"], raw=raw, cut_off=False)
    if has_counter:
        boxes = true_boxes(samples, stamp, None)
        centres = [[[(a + c) / 2, (b + d) / 2] for a, b, c, d in boxes[name]] for name in samples["id"]]
        answers["points"] = list(map(json.dumps, centres))
    asking = plan.inference(model, dataset)
    prompts = ["open"] if stamp.photos else [way.name for way in asking.ways]
    rows = pd.concat(answers.assign(prompt=prompt) for prompt in prompts)
    fields = {"model": model, "checkpoint": f"org/{model}", "content": stamp.content, "settings": asking}
    write_parquet(
        Path(answers_file(model, dataset)), rows, answers_stamp(**fields, prompt=prompts[0], version=INFERENCE.number)
    )


def _probes(probed):
    places = [("Enc", 0)] + [(name, layer) for name in CURVES for layer in range(1, 33)]
    rows = [
        {"model": model, "dataset": dataset, "representation": name, "layer": layer, "split": "object"}
        for model, dataset in probed
        for name, layer in places
    ]
    probes = pd.DataFrame(rows).assign(scaling="none", accuracy=61.25, ci_low=55.5, ci_high=66.75)
    summary = pd.DataFrame([BEST | {"model": model, "dataset": dataset, "answers": 40} for model, dataset in probed])
    return {"probes": probes, "probe_summary": summary}


def _patching(models):
    passage = {"first_layer": 3, "last_layer": 5, "half_left": 3, "half_left_low": 2, "half_left_high": 4}
    passage |= {"half_arrived": 5, "half_arrived_low": 4, "half_arrived_high": 6}
    effects = [
        {"model": model, "experiment": "patch", "site": site, "layer": layer, "n": 48}
        for model in models
        for site in ("image", "question", "answer")
        for layer in range(7)
    ]
    return {
        "causal": pd.DataFrame(effects).assign(effect=0.5, ci_low=0.25, ci_high=0.75),
        "causal_verdict": pd.DataFrame([ROW | passage | {"model": model} for model in models]),
        "causal_errors": pd.DataFrame([share | {"model": model} for model in models for share in SHARES]),
    }


def _repairs(plan):
    """Each repair makes the first two of every three answers right, and the counter all."""
    if not plan.config.repair.methods:
        return {}
    samples, _ = read_samples(Path(dataset_file("baseline")))
    truth, position = samples["count"], np.arange(len(samples))
    before = truth.where(position % 4 == 0, 0)
    paired, side_effects = [], []
    for model in plan.named:
        for method in plan.config.repair.methods:
            train = "crowded" if method == "counter" else "training"
            repair = {"model": model, "train": train, "method": method, "seed": 0}
            after = truth if method == "counter" else truth.where(position % 4 != 1, 0)
            answers = samples[["label", "group"]].assign(truth=truth, before=before, after=after, generated=before)
            paired.append(
                answers.assign(
                    **repair, test="baseline", prompt="closed", readout="generation", clamped=before, blind=0
                )
            )
            if method != "counter":
                costs = [on_counts("1 to 9", 50, 37.5), on_other_tasks(58.3, prompt="reading a clock", n=12)]
                side_effects += [row | repair for row in [*costs, on_other_tasks(93)]]
    gains = gain_tables(pd.concat(paired, ignore_index=True), {})
    return gains | {"side_effects": pd.DataFrame(side_effects)}


def _write_figure(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (240, 40), "grey").save(path, dpi=(20, 20))  # Twelve inches, which is wider than the page
    Image.new("RGB", (60, 60), "grey").save(narrow_file(path))
