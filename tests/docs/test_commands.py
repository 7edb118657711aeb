"""The walk-through runs from start to end at a tiny size. The other pages' studies are planned, and the rest parsed."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from countlens import cli
from countlens.study.loading import merge
from countlens.study.yaml_file import read_yaml
from tests.workflow.studies import MODEL, ROOT, copy_checkout, photo_folder, run, tiny_study, warm_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "config/README.md", ROOT / "results/README.md"]
WALK = ROOT / "docs/walkthrough.md"


def commands(page):
    text = re.sub(r"```\w+\n.*?```", "", page.read_text(), flags=re.S)
    if shared := re.search(r'STUDY="(.*)"', text):
        text = text.replace("$STUDY", shared[1])
    lines = re.findall(r"^    ((?:make|snakemake|countlens) .*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


def of(program):
    found = {shlex.join(line): line for page in PAGES for line in commands(page) if line[0] == program}
    return [pytest.param(line, id=name) for name, line in found.items()]


def checkout(folder):
    copy_checkout(folder)
    return {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder / "src")}}


@pytest.mark.parametrize("line", of("make"))
def test_make_has_the_target(line):
    assert ".venv/bin/" in run([*line, "--dry-run", "--always-make"], cwd=ROOT)


@pytest.mark.parametrize("line", of("countlens"))
def test_countlens_takes_the_arguments(line, monkeypatch):
    monkeypatch.setattr(getattr(cli, line[1]), "run", lambda **_: 7)
    assert cli.main(line[1:]) == 7


def studies():
    for case in of("countlens"):
        if (line := case.values[0])[1] == "study":
            yield pytest.param(["snakemake", "--cores", "1", "--configfile", *line[2:]], id=case.id)


@pytest.mark.parametrize("line", [*of("snakemake"), *studies()])
def test_the_study_can_be_planned(line, tmp_path):
    if "conda" in line and not shutil.which("conda"):
        pytest.skip("conda is not installed")
    line = [word for word in line if word != "--conda-create-envs-only"]  # It builds them even in a dry run.
    if "--sdm" in line:  # These differ only in their options. test_planning.py plans the papers' large study.
        line = [word.replace("config/paper.yaml", "config/first.yaml") for word in line]
    orchard = photo_folder(tmp_path / "orchard", [1, 2, 3])["path"]
    photo_folder(tmp_path / "photos/cells", [1, 2, 3], labels=["RBC"])
    for page in PAGES:
        for text, name in re.findall(r"```yaml\n(study: (\w+)\n.*?)```", page.read_text(), re.S):
            (tmp_path / f"{name}.yaml").write_text(text.replace("/full/path/to/orchard", orchard))
    said = run([str(warm_python()), "-m", *line, "--dry-run", "--quiet", "rules"], **checkout(tmp_path))
    assert re.search(r"^total +\d+", said, re.M)


@pytest.mark.slow
def test_the_walk_through_leads_to_an_exported_model(tiny, tmp_path):
    where, small = checkout(tmp_path), tiny_study(tiny, datasets=["baseline", "training"])
    small["repair"] |= {"methods": ["rows", "counter"], "counter": {"scenes": 6, "validation_scenes": 2, "steps": 3}}
    small["repair"]["counter"] |= {"max_count": 6}
    small["stimuli"]["side-effects"] |= {"chains": 1}
    for name, keys in (("catalog", {"catalog": small.pop("catalog")}), ("first", small)):
        file = tmp_path / f"config/{name}.yaml"
        file.write_text(yaml.safe_dump(merge(read_yaml(file), keys)))
    photo_folder(tmp_path / "photos/aquarium", [1, 2, 3, 4])
    for program, *arguments in commands(WALK):
        if program == "countlens":
            run([str(warm_python()), str(Path(sys.executable).with_name(program)), *arguments], **where)
    assert read_yaml(tmp_path / "mine.yaml")["models"] == [MODEL]
    assert (tmp_path / "runs/aquarium/results/report.html").is_file()
    assert {"README.md", "model.safetensors"} <= {file.name for file in (tmp_path / "exports/repaired").iterdir()}
    assert (tmp_path / "exports/shapes/counter.safetensors").is_file()
