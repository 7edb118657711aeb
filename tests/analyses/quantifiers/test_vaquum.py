import io

import pandas as pd
import pytest
from PIL import Image

from countlens.analyses.quantifiers.vaquum import build_vaquum
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.datasets.download import Limits
from countlens.datasets.file import read_rows, read_samples
from tests.server import serve


def jpeg(width):
    buffer = io.BytesIO()
    Image.new("RGB", (width, 2)).save(buffer, "JPEG")
    return buffer.getvalue()


def build(folder, fsc147, visual_genome, names=("tqa_1.jpg", "fsc_3.jpg", "fsc_2.jpg", "fsc_1.jpg")):
    images = {"img_name": names, "object": "cups", "count": [5, 30, 20, 10], "segmentation": 0.5}
    ratings = pd.concat([pd.DataFrame(images).assign(size_norm=206.0)] * 2)
    write_parquet(folder / "r.parquet", ratings, {"source": "r.csv", "sha256": "0"})
    output = folder / "vaquum.parquet"
    build_vaquum(folder / "r.parquet", output, folder / "cache", str(fsc147), str(visual_genome), Limits())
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
    assert [row["image"]["bytes"] for row in read_rows(output, [0, 1])] == [jpeg(1), jpeg(9)]
    (note,) = stamp["notes"]
    assert note.startswith("2 of the 3 FSC-147 images are missing")
    assert stamp["missing"] == ["fsc_2.jpg", "fsc_3.jpg"]
    assert "fsc_3.jpg is left out: no such file" in caplog.text


def test_no_images_a_wrong_folder_and_foreign_names_are_errors(tmp_path):
    with pytest.raises(InputError, match="No VAQUUM image was found"):
        build(tmp_path, tmp_path, tmp_path)
    with pytest.raises(InputError, match=r"quantifiers\.visual_genome is .*typo, which is no folder"):
        build(tmp_path, tmp_path, tmp_path / "typo")
    with pytest.raises(InputError, match=r"r\.csv names the image 'a'"):
        build(tmp_path, tmp_path, tmp_path, list("abcd"))
