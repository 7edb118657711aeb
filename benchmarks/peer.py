"""A whole evaluation, from the command to the scores, against lmms-eval."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import pandas as pd
import yaml
from snakemake.utils import available_cpu_count
from transformers import AutoProcessor

from benchmarks.photos import write_photos
from benchmarks.subjects import NEW_TOKENS
from benchmarks.timing import Result, share_equal, timed
from countlens.core.errors import InputError
from countlens.models.local.fetch import fetch_model
from countlens.models.local.runtime import choose_runtime
from countlens.models.specs import ModelSource

PEER = Path(".venv-peer/bin/python").absolute()  # `make bench` installs it.
_BATCH = 8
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


def peer(source: ModelSource, case: str, photos: Path, n_images: int, n_labels: int) -> Iterator[Result]:
    """Both tools run in the dtype that `auto` takes here, and each begins with an empty folder."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_photos(photos, folder / "photos", n_images, n_labels)
        _warm_up_peer()
        model = folder / "model"
        _copy_checkpoint(source, model)
        for file in model.glob("*.safetensors"):  # The first tool shall not pay for cold weights.
            file.read_bytes()

        _, ours_s = timed(partial(_run_ours, model, folder))
        asked = _our_answers(folder)
        theirs, peer_s = timed(partial(_theirs, model, folder, asked[["path", "question", "count"]]))
    note = f"{n_images} photos, {len(asked)} questions, {choose_runtime().dtype_name}"
    yield Result(case, peer_s, ours_s, share_equal(list(asked["answer"]), theirs), note)


@cache
def _warm_up_peer() -> None:
    """Its first imports read cold files. Ours are warm."""
    if not PEER.is_file():
        raise InputError(f"This case needs lmms-eval, and there is no {PEER}. Run `make .venv-peer/installed`.")
    _run(PEER, "-c", _SET_UP)


def _copy_checkpoint(source: ModelSource, folder: Path) -> None:
    """lmms-eval takes no settings for the processor, so both tools get a copy that has them built in."""
    original = fetch_model("benchmark", source).folder()
    processor = AutoProcessor.from_pretrained(original, padding_side="left", **source.processor)
    processor.save_pretrained(folder)
    for pattern in ("config.json", "generation_config.json", "*.safetensors*"):
        for file in original.glob(pattern):
            (folder / file.name).symlink_to(file.resolve())


def _run_ours(model: Path, folder: Path) -> None:
    study = folder / "study"
    study.mkdir()
    config = {
        "datasets": [],
        "repair": {"methods": []},
        "quantifiers": {"models": []},
        "inference": {"dtype": choose_runtime().dtype_name, "batch_size": _BATCH, "max_new_tokens": NEW_TOKENS},
    }
    (study / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    countlens = Path(sys.executable).with_name("countlens")
    _run(countlens, "evaluate", model, folder / "photos", "-d", study)


def _our_answers(folder: Path) -> pd.DataFrame:
    """A row for each question that `countlens evaluate` asked, with its photo's path, the count and the answer."""
    answers = pd.read_parquet(folder / "study/results/answers/model/photos.parquet")
    photos = pd.read_parquet(folder / "study/results/datasets/photos.parquet", columns=["id", "image", "count"])
    asked = photos.merge(answers[["id", "question", "raw"]], on="id")
    asked["path"] = [str(folder / "photos" / Path(image["path"]).name) for image in asked["image"]]
    asked["answer"] = asked["raw"].str.strip()
    return asked


def _theirs(model: Path, folder: Path, asked: pd.DataFrame) -> list[str]:
    """Run lmms-eval, and return its answers in the order of `asked`."""
    _write_task(folder / "task", asked)
    runtime = choose_runtime()
    options = {
        "model": "huggingface",
        "model_args": f"pretrained={model},device_map={runtime.device}",
        "device": runtime.device,
        "batch_size": _BATCH,
        "include_path": folder / "task",
        "tasks": "counts",
        "output_path": folder / "logs",
    }
    variables = {
        "HF_DATASETS_CACHE": str(folder / "cache"),
        "PEER_DTYPE": runtime.dtype_name,
        "OMP_NUM_THREADS": str(available_cpu_count()),  # As many as countlens takes
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    printed = _run(PEER, "-c", _LAUNCH, *flags, "--log_samples", **variables)

    logs = list(folder.glob("logs/**/*samples_counts.jsonl"))
    if not logs:  # It exits with 0 after an error.
        raise RuntimeError(printed)
    samples = pd.read_json(logs[0], lines=True, dtype=False).sort_values("doc_id")
    return list(samples["filtered_resps"].str.strip())


def _write_task(folder: Path, asked: pd.DataFrame) -> None:
    folder.mkdir()
    questions = folder / "questions.jsonl"
    asked.to_json(questions, orient="records", lines=True)
    task = _TASK.format(questions=json.dumps(str(questions)), tokens=NEW_TOKENS)
    (folder / "counts.yaml").write_text(task, encoding="utf-8")
    (folder / "helpers.py").write_text(_HELPERS, encoding="utf-8")


def _run(*command: str | Path, **variables: str) -> str:
    """Run a command with further environment variables, and return all that it printed."""
    environment = os.environ | variables
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout)
    return done.stdout
