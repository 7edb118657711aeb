"""Running the real workflow on small studies."""

import atexit
import copy
import csv
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache, reduce
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import yaml

from countlens.datasets.scenes.sprites import Objects, render
from tests.server import serve
from tests.tiny import clipseg

ROOT = Path(__file__).resolve().parents[2]
MODEL = "smolvlm-500m"
SCENES = ["baseline", "training", "distractors", "clustered", "scattered", "recognition", "varied-size"]
RATINGS = ROOT.parent / "shared/reference/vaquum/human_ratings.csv"
CHEAP = {
    *("publish", "score_probes", "read_out", "describe_photos", "fit_humans", "diagnose", "write_report"),
    *("counting_tables", "probe_tables", "causal_tables", "repair_tables", "quantifier_tables", "contact_sheet"),
    *("ways_tables", "draw_ways"),
    *("draw_settings", "draw_counting", "draw_layers", "draw_causal", "draw_repair", "draw_quantifier"),
    *("contrasts_tables", "draw_contrasts", "checkpoints_tables", "draw_checkpoints"),
    *("all", "fetch", "datasets", "evaluate", "probe", "causal", "repair", "quantifiers", "report"),
}
SMALL_ADAPTER = {"scenes": 6, "validation_scenes": 2, "anchor_images": 3, "anchor_texts": 5, "rank": 2, "epochs": 1}

# For each job that has finished, Snakemake's rate limiter reviews all waiting jobs once in each timespan, by default a
# second. That can take a third of a study's time. Only a warm Python ends without waiting for the last timespan.
NO_POLLING = ["--max-jobs-per-timespan", "100000/1h"]


@cache
def warm_python():
    folder = tempfile.TemporaryDirectory()
    line = [sys.executable, Path(__file__).with_name("warm.py"), folder.name]
    server = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert server.stdout.readline() == "ready\n"
    atexit.register(lambda: (server.stdin.close(), folder.cleanup()))
    return Path(folder.name, "python")


def checkout_python():
    """A warm Python that has imported this checkout's countlens too, and so can run no other copy."""
    return warm_python().with_name("checkout-python")


def copy_checkout(folder):
    """What a study needs of it, for a test to edit."""
    for name in ("src", "workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Snakefile", folder)
    return folder


def copy_results(folder, to):
    """As `cp -r` does, which keeps links as links."""
    shutil.copytree(folder / "results", to / "results", symlinks=True, copy_function=shutil.copy)
    return to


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


def command(folder, config, *arguments, root=ROOT, python=None, snakefile=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    options = ["-s", str(snakefile or root / "Snakefile"), "-d", str(folder)]
    if python is None:
        python = checkout_python() if root == ROOT and snakefile is None else warm_python()
        options += NO_POLLING
    return [str(python), "-m", "snakemake", *options, *arguments, "--configfile", str(folder / "study.yaml")]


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
    """The jobs of a dry run."""
    return jobs_in(snakemake(folder, config, *arguments, "-n", **where))


def jobs_in(output):
    """The jobs in Snakemake's output, as (rule, wildcard values...), without their keys."""
    jobs = set()
    for rule, body in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)*)", output, re.M):
        wildcards = "".join(re.findall(r"wildcards: (.*)", body))
        jobs.add((rule, *(value for name, value in re.findall(r"(\w+)=([^,]+)", wildcards) if name != "key")))
    return jobs


def expensive(jobs):
    return {job for job in jobs if job[0] not in CHEAP}


def inferred(jobs):
    return {job[1:3] for job in jobs if job[0] == "infer"}


def changed(config, *changes):
    """A copy with each (path, value) set."""
    config = copy.deepcopy(config)
    for path, value in changes:
        *parents, key = path.split(".")
        reduce(lambda place, parent: place.setdefault(parent, {}), parents, config)[key] = value
    return config


@contextmanager
def edited(path, change):
    """The file keeps its time, so that only its content tells."""
    before, times = path.read_bytes(), (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    path.write_bytes(change(before))
    os.utime(path, ns=times)
    try:
        yield
    finally:
        path.write_bytes(before)


def run_every_stage(tiny, folder, scenes, rated, root, *targets, changes=()):
    """A study with every rule and kind of dataset, in `folder`/run. `rated` is how many VAQUUM images it has."""
    config = tiny_study(tiny, datasets=[*scenes, "bpc"])
    config["inference"] |= {"shard_size": 5000, "batch_size": 64}
    config["probes"] |= {"scaling": ["none", "standard"], "splits": ["layout", "object"]}
    config["photos"] = {"orchard": photo_folder(folder / "orchard", [0, 1, 2, 11, 12] * 9)}
    config["quantifiers"] |= {"models": [MODEL], "datasets": ["quantifier-scenes", "orchard"], "bins": 3, "per_bin": 4}
    config["quantifiers"]["segmenter"] = {"checkpoint": str(clipseg(folder / "clipseg")[0])}
    if rated and RATINGS.is_file():
        config["quantifiers"] |= rated_stand_ins(folder, rated)
        config["quantifiers"]["datasets"].append("vaquum")

    with serve() as server:
        config = changed(config, ("bpc", linked_photos(server, folder)), *changes)
        snakemake(folder / "run", config, "fetch", root=root)
    output = snakemake(folder / "run", config, *targets, root=root)
    return SimpleNamespace(
        folder=folder / "run", results=folder / "run/results", root=root, config=config, output=output
    )


def rated_stand_ins(folder, n):
    """The keys for VAQUUM's ratings, with drawings in place of `n` of its images."""
    if not RATINGS.is_file():
        return {}
    (images := folder / "stand-ins").mkdir()
    for index, name in enumerate(pd.read_csv(RATINGS)["img_name"].unique()[:n]):
        (images / name.split("_")[1]).write_bytes(photo(index % 30, index % 3))
    return {"ratings": str(RATINGS), "fsc147": str(images), "visual_genome": str(images)}


def linked_photos(server, folder):
    """The keys for a bpc of 16 links, the last of which is dead."""
    rows = [(split, i) for i, split in enumerate(["train"] * 6 + ["validation"] * 2 + ["test"] * 8)]
    links = [(split, i, "people", 2 + i % 4, server.add(f"/{i}.png", photo(2 + i % 4, i))) for split, i in rows]
    manifest = pd.DataFrame(links, columns=["split", "image_id", "label", "count", "image_url"])
    manifest["image_sha256"] = [sha256(photo(2 + i % 4, i)).hexdigest() for _, i in rows]
    manifest.to_csv(folder / "manifest.csv", index=False)
    del server.routes["/15.png"]
    return {"manifest": str(folder / "manifest.csv")}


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
