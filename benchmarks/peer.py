"""A whole evaluation, from the command to the scores, against lmms-eval."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from snakemake.utils import available_cpu_count
from transformers import AutoProcessor

from benchmarks.models import CONFIG, scenes
from benchmarks.timing import Result, share_equal, timed
from countlens.inference.questions import Questions
from countlens.models.local.fetch import fetch_model
from countlens.models.local.runtime import choose_runtime

PEER = Path(".venv-peer/bin/python").absolute()  # `make bench` installs it.
LABELS = ["magenta circles", "red squares", "green triangles", "yellow stars"]
_BATCH, _TOKENS = 8, 5
# Left alone, its loader for any transformers model takes the class that has no output head, always in bfloat16, and it
# hands the processor an empty `audios`, which our release of transformers refuses.
_SET_UP = """import os
from lmms_eval.__main__ import cli_evaluate
from lmms_eval.models.chat import huggingface
from transformers import AutoModelForImageTextToText, ProcessorMixin
class Loader(AutoModelForImageTextToText):
    @staticmethod
    def from_pretrained(name, torch_dtype, **options):
        return AutoModelForImageTextToText.from_pretrained(name, dtype=os.environ["PEER_DTYPE"], **options)
huggingface.AutoModel = huggingface.AutoModelForImageTextToText = Loader
check = ProcessorMixin.validate_inputs
ProcessorMixin.validate_inputs = lambda *args, audios=None, **kwargs: check(*args, **kwargs)
"""
_LAUNCH = _SET_UP + "cli_evaluate()\n"
_HELPERS = """from PIL import Image


def visual(row):
    return [Image.open(row["path"]).convert("RGB")]


def score(row, replies):
    return {"right": replies[0].strip(" .") == str(row["count"])}
"""
_TASK = """task: counts
dataset_path: json
dataset_kwargs: {{data_files: {{test: {questions}}}}}
test_split: test
output_type: generate_until
doc_to_visual: !function helpers.visual
doc_to_text: question
doc_to_target: count
process_results: !function helpers.score
generation_kwargs: {{max_new_tokens: {tokens}, temperature: 0}}
metric_list: [{{metric: right, aggregation: mean, higher_is_better: true}}]
"""


def peer(entry: dict[str, Any], n_images: int = 48) -> Iterator[Result]:
    """Both tools run in the dtype that `auto` takes here."""
    _run(PEER, "-c", _SET_UP)  # Its first imports read cold files. Ours are warm.
    with tempfile.TemporaryDirectory() as name:
        model = _checkpoint(entry, Path(name, "model"))
        for file in model.glob("*.safetensors"):  # Nor shall the first tool pay for cold weights.
            file.read_bytes()
        for case, labels in (("peer", LABELS), ("peer-one-question", LABELS[:1])):
            folder, asked = _questions(Path(name, case), n_images, labels)
            theirs, baseline_s = timed(lambda: _theirs(model, folder, asked))  # noqa: B023
            ours, ours_s = timed(lambda: _ours(model, folder, asked))  # noqa: B023
            note = f"{n_images} images, {len(asked)} questions, {choose_runtime().dtype_name}"
            yield Result(case, baseline_s, ours_s, share_equal(ours, theirs), note)


def _checkpoint(entry: dict[str, Any], folder: Path) -> Path:
    """lmms-eval takes no settings for the processor, so both tools get a copy that has them built in."""
    source = fetch_model("benchmark", {"checkpoint": entry["checkpoint"]}).folder()
    processor = AutoProcessor.from_pretrained(source, padding_side="left", **entry.get("processor", {}))
    processor.save_pretrained(folder)
    for pattern in ("config.json", "generation_config.json", "*.safetensors*"):
        for file in source.glob(pattern):
            (folder / file.name).symlink_to(file.resolve())
    return folder


def _questions(folder: Path, n_images: int, labels: list[str]) -> tuple[Path, pd.DataFrame]:
    (photos := folder / "photos").mkdir(parents=True)
    wording, rows = Questions(["open"], CONFIG["prompts"], []), []
    for index, scene in enumerate(scenes("baseline", n_images, objects=["magenta circle"], chains=8)):
        (file := photos / f"{index}.png").write_bytes(scene["image"]["bytes"])
        for label in labels:
            row = {"file_name": file.name, "label": label, "count": scene["count"] * (label == scene["label"])}
            rows.append(row | {"path": str(file), "question": wording.text(row, "open")})
    asked = pd.DataFrame(rows)
    asked[["file_name", "label", "count"]].to_csv(photos / "metadata.csv", index=False)
    return folder, asked


def _ours(model: Path, folder: Path, asked: pd.DataFrame) -> list[object]:
    (study := folder / "study").mkdir()
    config = {"datasets": [], "repair": {"methods": []}, "quantifiers": {"models": []}}
    inference = {"dtype": choose_runtime().dtype_name, "batch_size": _BATCH, "max_new_tokens": _TOKENS}
    (study / "config.yaml").write_text(yaml.safe_dump(config | {"inference": inference}), encoding="utf-8")
    _run(Path(sys.executable).with_name("countlens"), "evaluate", model, folder / "photos", "-d", study)
    answers = pd.read_parquet(study / "results/answers/model/photos.parquet")
    rows = pd.read_parquet(study / "results/datasets/photos.parquet", columns=["id", "image"]).merge(answers, on="id")
    said = {(Path(row.image["path"]).name, row.question): row.raw.strip() for row in rows.itertuples()}
    return [said[key] for key in zip(asked["file_name"], asked["question"], strict=True)]


def _theirs(model: Path, folder: Path, asked: pd.DataFrame) -> list[object]:
    (task := folder / "task").mkdir()
    asked.to_json(questions := task / "questions.jsonl", orient="records", lines=True)
    (task / "helpers.py").write_text(_HELPERS, encoding="utf-8")
    (task / "counts.yaml").write_text(_TASK.format(questions=json.dumps(str(questions)), tokens=_TOKENS), "utf-8")
    device = choose_runtime().device
    options = {"model": "huggingface", "model_args": f"pretrained={model},device_map={device}", "device": device}
    options |= {"batch_size": _BATCH, "include_path": task, "tasks": "counts", "output_path": folder / "logs"}
    flags = [f"--{key}={value}" for key, value in options.items()]
    variables = {"HF_DATASETS_CACHE": str(folder / "cache"), "PEER_DTYPE": choose_runtime().dtype_name}
    variables["OMP_NUM_THREADS"] = str(available_cpu_count())  # As many as countlens takes.
    printed = _run(PEER, "-c", _LAUNCH, *flags, "--log_samples", **variables)
    if not (logs := list(folder.glob("logs/**/*samples_counts.jsonl"))):  # It exits with 0 after an error.
        raise RuntimeError(printed)
    return list(pd.read_json(logs[0], lines=True, dtype=False).sort_values("doc_id")["filtered_resps"].str.strip())


def _run(*command: object, **variables: str) -> str:
    done = subprocess.run(
        list(map(str, command)), env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stdout)
    return done.stdout
