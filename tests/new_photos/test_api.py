"""`countlens.load`."""

import subprocess
import sys

import pytest
from PIL import ExifTags, Image

import countlens
from countlens.core.errors import InputError
from tests.tiny import reciting


def test_importing_the_package_loads_no_heavy_library():
    check = "import sys, countlens; sys.exit(bool({'torch', 'pandas', 'PIL'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_path_and_a_pil_image_are_both_turned_upright(served, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (47, 43)).save(file := tmp_path / "turned.jpg", exif=exif)
    model = countlens.load("seer", url=served.url)  # It counts the width above 40.
    with Image.open(file) as image:
        assert [model.count(one, "dots").value for one in (file, str(file), image)] == [3, 3, 3]
        assert model.ask(image, "What is this?") == "3" and image.size == (47, 43)
    assert served.posts[-1][1]["messages"][0]["content"][-1]["text"] == "What is this?"

    unread = model.count(Image.new("RGB", (139, 40)), "dots")
    assert (unread.value, unread.low, unread.high, unread.points) == (None, None, None, ()) and unread.review


def test_a_local_model_replies_and_counts(tmp_path):
    model = countlens.load(reciting(tmp_path / "model", " 42</s>"))
    image = Image.new("RGBA", (64, 64))
    assert model.ask(image, "Well?") == "42" and model.count(image, "dots").value == 42
    (tmp_path / "bad.jpg").write_text("no photo")
    with pytest.raises(InputError, match=r"bad\.jpg: not a JPEG"):
        model.count(tmp_path / "bad.jpg", "dots")
