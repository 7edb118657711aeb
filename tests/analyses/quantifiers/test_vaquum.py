import io
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from countlens.analyses.plan import Plan
from countlens.analyses.quantifiers.plan import replies_step
from countlens.analyses.quantifiers.specs import VaquumImages
from countlens.analyses.quantifiers.stamps import RatingsStamp, VaquumStamp
from countlens.analyses.quantifiers.vaquum import build_vaquum
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.core.stamps import read_stamp
from countlens.datasets.file import read_samples, stream_samples
from countlens.study.loading import load_config
from tests.datasets.photos import patience
from tests.server import Reply, serve
from tests.study.test_keys import graph_of


def jpeg(width):
    buffer = io.BytesIO()
    Image.new("RGB", (width, 2)).save(buffer, "JPEG")
    return buffer.getvalue()


def build(
    folder, fsc147, visual_genome, names=("tqa_1.jpg", "fsc_3.jpg", "fsc_2.jpg", "fsc_1.jpg"), max_loss=0.25, **limits
):
    images = {"img_name": names, "object": "cups", "count": [5, 30, 20, 10], "segmentation": 0.5}
    ratings = pd.concat([pd.DataFrame(images).assign(size_norm=206.0)] * 2)
    write_parquet(folder / "r.parquet", ratings, RatingsStamp(source="r.csv", sha256="0"))
    output = folder / "vaquum.parquet"
    settings = VaquumImages(fsc147=str(fsc147), visual_genome=str(visual_genome), max_loss=max_loss)
    build_vaquum(folder / "r.parquet", output, folder / "cache", settings, patience(retries=0, **limits))
    return output


def test_images_come_from_folders_and_urls_and_missing_ones_are_reported(tmp_path, caplog):
    (folder := tmp_path / "images_384_VarV2").mkdir()
    (folder / "1.jpg").write_bytes(jpeg(1))
    (folder / "2.jpg").write_bytes(b"not an image")
    with serve() as server:
        server.add("/VG_100K_2/1.jpg", jpeg(9))
        output = build(tmp_path, tmp_path, server.url + "/")
    samples, stamp = read_samples(output)
    assert samples.to_numpy().tolist() == [
        ["fsc_1.jpg", "cups", 10, "fsc_1.jpg", 0.5, 206],
        ["tqa_1.jpg", "cups", 5, "tqa_1.jpg", 0.5, 206],
    ]
    assert [sample.image for sample in stream_samples(output, [0, 1])] == [jpeg(1), jpeg(9)]
    (note,) = stamp.notes
    assert note.startswith("2 of the 3 FSC-147 images are missing")
    assert read_stamp(output, VaquumStamp).missing == ("fsc_2.jpg", "fsc_3.jpg")
    assert "fsc_3.jpg is left out: no such file" in caplog.text


def test_no_images_a_wrong_folder_and_foreign_names_are_errors(tmp_path):
    with pytest.raises(InputError, match="No VAQUUM image was found"):
        build(tmp_path, tmp_path, tmp_path)
    with pytest.raises(InputError, match=r"quantifiers\.visual_genome is .*typo, which is no folder"):
        build(tmp_path, tmp_path, tmp_path / "typo")
    with pytest.raises(InputError, match=r"r\.csv names the image 'a'"):
        build(tmp_path, tmp_path, tmp_path, list("abcd"))


def test_a_throttled_download_is_not_finished_unless_the_user_says_so(tmp_path):
    with serve() as server:
        for path in ("/fsc/1.jpg", "/fsc/2.jpg", "/vg/1.jpg"):
            server.add(path, jpeg(1))
        server.add("/fsc/3.jpg", Reply(status=429, headers={"RateLimit": '"resolvers";r=0;t=3600'}))
        sources = server.url + "/fsc", tmp_path
        with pytest.raises(InputError, match=r"HTTP 429.*Run again to resume"):
            build(tmp_path, *sources, max_loss=1, workers=1)
        assert not (tmp_path / "vaquum.parquet").exists()
        output = build(tmp_path, *sources, max_loss=0.5, accept_passing_faults=True)
    assert read_stamp(output, VaquumStamp).missing == ("fsc_3.jpg", "tqa_1.jpg")


def test_max_loss_holds_for_each_downloaded_collection(tmp_path):
    with serve() as server:
        for number in (1, 2, 3):
            server.add(f"/fsc/{number}.jpg", jpeg(1))
        with pytest.raises(InputError, match=r"1 of the 1 Visual Genome .*quantifiers\.max_loss"):
            build(tmp_path, server.url + "/fsc", server.url + "/vg")


def folder_of(path, n_photos):
    path.mkdir(parents=True)
    for number in range(n_photos):
        (path / f"{number}.jpg").touch()
    (path / "cover.jpg").touch()


@pytest.mark.parametrize(
    ("fsc147", "visual_genome", "photos", "jobs"),
    [
        (None, None, 1089, 18),
        ("http://localhost/fsc", "empty", 1020, 17),
        ("some", "some", 48, 1),
        ("archive", "empty", 48, 1),
        ("some", None, 48 + 69, 2),
        ("all", "empty", 1020, 17),
        ("unmounted", "empty", 1020, 17),
    ],
)
def test_the_work_is_divided_by_the_photos_that_are_there(tmp_path, monkeypatch, fsc147, visual_genome, photos, jobs):
    monkeypatch.chdir(tmp_path)
    for name, n_photos in {"some": 48, "archive/images_384_VarV2": 48, "all": 1100, "empty": 0}.items():
        folder_of(tmp_path / name, n_photos)
    section = {"datasets": ["vaquum"], "fsc147": fsc147, "visual_genome": visual_genome}
    step = replies_step(Plan(load_config({"quantifiers": section})), "smolvlm-500m", "vaquum")
    assert (step.rows, step.shards.count) == (photos, jobs)


def test_work_that_was_begun_in_18_jobs_keeps_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder_of(tmp_path / "some", 48)
    config = {"quantifiers": {"datasets": ["vaquum"], "fsc147": "some", "visual_genome": "some"}}

    def shards(**more):
        (replies,) = graph_of(config | more).files("results/quantifiers/smolvlm-500m/vaquum.parquet")
        return [file.stored for file in replies.job.inputs["shards"]]

    assert len(shards()) == 1
    begun = shards(inference={"shard_size": 11})
    assert len(begun) == 18
    Path(begun[0]).parent.mkdir(parents=True)
    Path(begun[0]).touch()
    assert shards() == begun
