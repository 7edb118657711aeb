"""`countlens count` with its jobs run in this process, and a server whose count of a photo is known."""

import base64
import io
import pkgutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

from countlens.cli import count as command
from countlens.cli import main
from countlens.models.load import connect, load_model
from countlens.models.record import ModelRecord
from countlens.new_photos.run import DONE, TASKS
from tests.models.test_served import PATH, says
from tests.server import serve


def run_jobs(run, _options):
    """What workflow/count.smk has done, without a process for each job."""

    def load():
        if run.connection:
            return connect(ModelRecord.read(Path(run.record)), run.connection, None)
        return load_model(Path(run.record), "cpu", "float32")

    job = pkgutil.resolve_name(f"countlens.{run.function}")
    if run.settings.way:
        own = {"load": load, "batch_size": run.batch_size}
    else:
        own = {"record": Path(run.record), "device": "cpu"}
    for shard in run.shards:
        files = {"tasks": Path(TASKS.format(shard=shard)), "done": Path(DONE.format(shard=shard))}
        job(settings=run.settings, store=run.store, **files, **own)


@pytest.fixture
def count(tmp_path, monkeypatch, capsys):
    """Runs the command in `tmp_path`, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "_run_workflow", run_jobs)

    def count(*arguments, status=0):
        capsys.readouterr()
        returned = main(["count", *map(str, arguments)])
        said = capsys.readouterr()
        assert returned == status, said.err
        return said.err if status else said.out

    return count


def add_photos(folder, numbers, name="{}.png"):
    """The server's model counts n in photo n, whose width is 40 + n."""
    for number in numbers:
        file = Path(folder, name.format(number))
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40 + number, 40), "teal").save(file)


def by_width(body):
    image, _ = body["messages"][0]["content"]
    number = Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].split(",")[1]))).width - 40
    return says("I can't tell." if number == 99 else str(number))


@pytest.fixture
def served():
    with serve() as server:
        server.add(PATH, by_width)
        yield SimpleNamespace(server=server, posts=server.posts, url=f"{server.url}/v1")


def table(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)
