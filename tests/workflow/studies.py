"""Running the real workflow on small studies."""

import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from countlens.datasets.scenes.sprites import Objects, render

ROOT = Path(__file__).resolve().parents[2]


def tiny_study(tiny, models=("smolvlm-500m",), **keys):
    """The main chain at its smallest: stimuli, inference in two shards, probes, repair, tables and figures."""
    return {
        "study": "tiny",
        "models": list(models),
        "catalog": {name: tiny(name) | {"billions": 0.1} for name in models},
        "datasets": ["baseline", "training"],
        "stimuli": {
            "baseline": {
                "objects": ["red square", "magenta circle"],
                "counts": [2, 3, 4, 5],
                "chains": 4,
                "image_size": 72,
            },
            "training": {"objects": ["white circle", "blue plus"], "chains": 4},
            "distractors": {"counts": [3], "numbers": [1, 5], "types": ["small red star"]},
            "clustered": {"counts": [2, 5]},
            "scattered": {"counts": [2, 5]},
            "varied-size": {"object_size": [0.5, 1]},
            "side-effects": {"counts": [0, 3, 11]},
            "quantifier-scenes": {"image_size": 160, "counts": [2, 10, 40, 100]},
        },
        "inference": {"dtype": "float32", "device": "cpu", "shard_size": 24, "batch_size": 16},
        "probes": {"datasets": ["baseline"]},
        "repair": {"seeds": [0], "epochs": 3, "learning_rates": [0.1], "anchor_images": 2, "anchor_texts": 8},
        "quantifiers": {"models": [], "rotations": 2, "max_new_tokens": 2},
    } | keys


def command(folder, config, *arguments, root=ROOT, python=sys.executable):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    start = [str(python), "-m", "snakemake", "-s", str(root / "Snakefile"), "-d", str(folder)]
    return [*start, *arguments, "--configfile", str(folder / "study.yaml")]


def snakemake(folder, config, *arguments, cores=1, succeeds=True, env=None, **where):
    """The run's output."""
    line = command(folder, config, *arguments, "--cores", str(cores), **where)
    return run(line, succeeds, env=os.environ | (env or {}))


def run(line, succeeds=True, timeout=1500, **options):
    result = subprocess.run(
        line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=timeout, **options
    )
    logs = re.findall(r"log: (\S+) \(check log", result.stdout) if succeeds and "-d" in line else []
    details = "".join(path.read_text() for log in logs if (path := Path(line[line.index("-d") + 1], log)).is_file())
    assert (result.returncode == 0) == succeeds, result.stdout[-3000:] + details
    return result.stdout


def planned(folder, config, *arguments, **where):
    """The jobs of a dry run, as (rule, wildcard values...)."""
    blocks = re.findall(
        r"^(?:local)?rule (\w+):\n((?:    .*\n)*)", snakemake(folder, config, *arguments, "-n", **where), re.M
    )
    wildcards = (re.search(r"wildcards: (.*)", body) for _, body in blocks)
    return {
        (rule, *re.findall(r"=([^,]+)", found[1] if found else ""))
        for (rule, _), found in zip(blocks, wildcards, strict=True)
    }


def photo(count, index=0):
    cells = [(7 * index + 5 * step) % 36 for step in range(count)]
    return render([Objects("circle", ["red", "green", "blue"][index % 3], 1.0, cells)], 6, 60 + index)


def photo_folder(folder, counts, labels=("m&ms", "=1+1", "bowl/basins <b>")):
    folder.mkdir(parents=True)
    table = io.StringIO()
    rows = [(f"photo é {i}.png", labels[i % len(labels)], count) for i, count in enumerate(counts)]
    csv.writer(table).writerows([("file_name", "label", "count"), *rows])
    (folder / "metadata.csv").write_text(table.getvalue(), encoding="utf-8")
    for index, (name, _, count) in enumerate(rows):
        (folder / name).write_bytes(photo(count, index))
    return {"path": str(folder)}
