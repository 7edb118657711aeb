"""The catalog's benchmarks, from local copies in their own layouts and from loopback servers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from countlens.core.errors import InputError
from countlens.datasets.jobs import download_photos
from countlens.datasets.specs import Benchmark
from countlens.datasets.streaming import stream_file
from countlens.study.loading import default_keys
from tests.datasets import shipped
from tests.datasets.photos import patience, photo, read_back
from tests.server import Reply

pytestmark = pytest.mark.usefixtures("study")
COPY = Path("copy")


def entry(name, source, **keys):
    return Benchmark(**default_keys()["benchmarks"][name] | {"source": str(source), "fallback": None} | keys)


def build(name, source, **keys):
    download_photos(entry(name, source, **keys), patience(retries=0), Path(f"{name}.parquet"))
    rows, stamp = read_back(f"{name}.parquet")
    return pd.DataFrame(rows).set_index("id"), " ".join(stamp["notes"])


def host(server, folder, prefix="", headers=None):
    names = [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")]
    for name in names:
        server.add(f"{prefix}/{name}", Reply((folder / name).read_bytes(), headers=headers or {}))
    return names


def test_countqa_keeps_every_question_and_does_not_pair_its_objects_with_them():
    rows, notes = build("countqa", shipped.countqa(COPY))
    assert rows["count"].to_dict() == {"test-0-0": 10, "test-1-0": 20, "test-1-1": 0, "test-2-0": 400, "test-3-0": 14}
    assert rows.loc["test-1-1", "question"] == "How many red jars are there?"
    assert list(rows.loc[["test-1-0", "test-1-1"], "own/objects"]) == ["jar, cup"] * 2
    assert rows.loc["test-0-0", "group"] == rows.loc["test-3-0", "group"] and rows["group"].nunique() == 3
    assert "test-3-0" in notes


@pytest.mark.parametrize("layout", [shipped.tallyqa_on_hub, shipped.tallyqa_archive])
def test_tallyqa_is_the_same_from_the_hub_and_from_its_archive(layout):
    rows, _ = build("tallyqa", layout(COPY))
    found = {(row.image["bytes"], row.question, row["count"]) for _, row in rows.iterrows()}
    assert found == {(photo(number), question, count) for number, question, count, _ in shipped.TALLYQA}
    assert rows["group"].nunique() == 2


def test_images_in_another_folder_are_found_and_are_part_of_the_key():
    (shipped.tallyqa_archive(COPY) / "genome").rename("elsewhere")
    with pytest.raises(InputError, match=r"Lost 2 of 2 images.*benchmarks\.tallyqa\.images"):
        build("tallyqa", COPY)
    assert len(build("tallyqa", COPY, images="elsewhere")[0]) == 3
    assert entry("tallyqa", COPY, images="elsewhere").identity(str.upper)["images"] == "ELSEWHERE"


@pytest.mark.parametrize("is_served", [False, True])
def test_fsc147_has_its_test_split_with_a_point_for_each_object(server, is_served):
    host(server, shipped.fsc147(COPY) / "data")
    rows, _ = build("fsc147", server.url if is_served else COPY)
    assert {name: (row.label, row["count"]) for name, row in rows.iterrows()} == shipped.FSC147["test"]
    assert json.loads(rows.loc["200.jpg", "boxes"])[1] == [6 / 200, 0.25, 6 / 200, 0.25]
    assert not server.times("/images_384_VarV2/0.jpg")


def test_a_file_of_labels_that_a_mirror_lacks_comes_from_the_fallback(server):
    host(server, shipped.fsc147(COPY) / "data")
    server.routes["/official/ImageClasses_FSC147.txt"] = server.routes.pop("/ImageClasses_FSC147.txt")
    with pytest.raises(InputError, match=r"has no ImageClasses_FSC147\.txt"):
        build("fsc147", server.url)
    assert len(build("fsc147", server.url, fallback=f"{server.url}/official")[0]) == 3


def test_the_counters_part_of_fsc147_holds_only_training_photos_of_the_commonest_classes():
    rows, _ = build("fsc147-train", shipped.fsc147(COPY), most_labels=2)
    assert set(rows.index) == {name for name, (label, _) in shipped.FSC147["train"].items() if label != "cups"}
    assert set(rows["split"]) == {"train", "validation", "test"}


def test_a_lost_photo_is_refused_unless_the_entry_allows_it():
    (shipped.fsc147(COPY) / "data/images_384_VarV2/201.jpg").write_text("damaged")
    with pytest.raises(InputError, match=r"Lost 1 of 3 images, such as '201\.jpg'"):
        build("fsc147", COPY)
    rows, notes = build("fsc147", COPY, max_loss=0.5)
    assert list(rows.index) == ["200.jpg", "202.jpg"] and "Lost 1 of 3 images" in notes


def test_pixmo_count_keeps_the_count_ten_and_names_its_dead_links(server):
    urls = [server.add(f"/{number}.png", photo(number)) for number in range(3)]
    rows, notes = build("pixmo-count", shipped.pixmo_count(COPY, [*urls, f"{server.url}/gone.png"]))
    assert rows["count"].to_dict() == {"test-0": 10, "test-1": 9, "test-2": 8}
    assert rows.loc["test-2", "image"]["bytes"] == photo(2) and "Lost 1 of 4 images" in notes


def test_a_larger_sample_holds_a_smaller_one():
    shipped.countqa(COPY)
    small, large = (set(build("countqa", COPY, sample=size)[0].index) for size in (2, 4))
    assert (len(small), len(large)) == (2, 4) and small < large


def test_a_copy_of_another_split_is_not_taken_for_the_test():
    with pytest.raises(InputError, match="holds the train split"):
        build("tallyqa", shipped.tallyqa_archive(COPY) / "train.json")


def test_shards_on_a_plain_server_are_found_by_their_number_and_fetched_once(server):
    host(server, shipped.countqa(COPY))
    for _ in range(2):
        assert len(build("countqa", server.url, files=["data/{split}-*-of-00002.parquet"])[0]) == 5
    assert len(server.requests) == 2


def test_a_download_that_breaks_off_goes_on_from_there(server):
    data, tag = bytes(range(256)) * 1000, {"ETag": '"1"'}
    cut = Reply(data[: 2**17], headers=tag | {"Content-Length": len(data)})
    url = server.add("/large", cut, Reply(data[2**17 :], status=206, headers=tag))
    assert stream_file(url, Path("large")) and Path("large").read_bytes() == data
    url = server.add("/changed", cut, Reply(b"new"))
    assert stream_file(url, Path("changed")) and Path("changed").read_bytes() == b"new"


# The library reads HF_ENDPOINT when it is imported.
ON_HUB = """
import pathlib, sys
from countlens.datasets.jobs import download_photos
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.specs import Benchmark, Downloads, PhotoFolder
limits = Downloads.model_validate_json(sys.argv[1])
for number, entry in enumerate(sys.argv[2:]):
    download_photos(Benchmark.model_validate_json(entry), limits, pathlib.Path(f"{number}.parquet"))
photos = PhotoFolder(path="hf://datasets/org/tally", columns={"count": "answer"})
build_folder(photos, pathlib.Path("2.parquet"))
"""


def test_datasets_on_the_hub_are_read_at_one_commit_and_only_their_split_is_fetched(server, tmp_path):
    commit = "ab" * 20
    copies = {"tally": shipped.tallyqa_on_hub(COPY / "tally"), "fsc": shipped.fsc147(COPY / "fsc") / "data"}
    for name, folder in copies.items():
        files = host(server, folder, f"/datasets/org/{name}/resolve/{commit}", {"X-Repo-Commit": commit, "ETag": '"1"'})
        info = json.dumps({"id": f"org/{name}", "sha": commit, "siblings": [{"rfilename": file} for file in files]})
        for revision in ("", f"/revision/{commit}"):
            server.add(f"/api/datasets/org/{name}{revision}", info.encode())
    pinned = f"https://huggingface.co/datasets/org/fsc/resolve/{commit}"
    entries = [entry("tallyqa", "hf://datasets/org/tally"), entry("fsc147", pinned)]
    environment = os.environ | {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
    arguments = [spec.model_dump_json() for spec in (patience(), *entries)]
    subprocess.run([sys.executable, "-c", ON_HUB, *arguments], env=environment, check=True)

    counts = [sorted(row["count"] for row in read_back(f"{number}.parquet")[0]) for number in range(3)]
    assert counts == [[0, 1, 2], [8, 13, 40], [0, 1, 2]]
    assert len(server.times("/api/datasets/org/tally")) == 1
    assert not [path for path, _ in server.requests if path.endswith("/0.jpg")]
