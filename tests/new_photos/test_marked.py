"""The marked folder, from counts that the test itself puts into the store."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from PIL import ExifTags, Image

from countlens.models.counts import Count
from countlens.new_photos.listing import list_photos
from countlens.new_photos.marked import claim_folder, mark_photos
from countlens.new_photos.page import write_page
from countlens.new_photos.results import counted_photos
from countlens.new_photos.store import CountStore, PhotoResult
from tests.new_photos.conftest import add_photos

LABEL = "<b>seeds"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mark(counts):
    """`counts` has each photo's, by its name. Returns what the page's script gets."""
    folder, store = Path("marked").resolve(), CountStore(Path("store"))
    photos = list_photos(Path("photos").resolve()).photos
    for photo in photos:
        store.add(photo.sha256, PhotoResult(counts={LABEL: counts[photo.name]}))
    claim_folder(folder, Path("photos").resolve())
    marked = list(mark_photos(folder, counted_photos(photos, [LABEL], store), store))
    page = write_page(folder, marked, "<i>title", ["<u>total"], has_points=True).read_text()
    assert not re.search("<[biu]>", page)
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


def points_in(file):
    return [point for shape in json.loads(Path(file).read_text())["shapes"] for point in shape["points"]]


def test_the_points_lie_on_the_upright_photo():
    Path("photos").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (200, 100), "navy").save("photos/turned.jpg", exif=exif)
    mark({"turned.jpg": Count(1, points=((20.0, 180.0),))})

    assert Path("marked/photos/turned.jpg").read_bytes() == Path("photos/turned.jpg").read_bytes()
    labels = json.loads(Path("marked/photos/turned.json").read_text())
    assert (labels["imageWidth"], labels["imageHeight"], labels["imagePath"]) == (100, 200, "turned.jpg")
    assert labels["flags"] == {"checked": False} and points_in("marked/photos/turned.json") == [[20, 180]]
    drawn, plain = Image.open("marked/points/turned.jpg"), Image.open("marked/plain/turned.jpg")
    assert drawn.size == (400, 800)
    assert drawn.getpixel((80, 720))[0] > 200 > 50 > max(plain.getpixel((80, 720))[0], drawn.getpixel((80, 80))[0])


def test_the_page_starts_with_reviews_and_then_goes_by_doubt():
    counts = {
        "a.png": Count(1, doubt=1),
        "a.tif": Count(1, doubt=5),
        "b #1?.png": Count(1, doubt=0.1, review="blank"),
        "c<b>.png": Count(1, 0, 3, doubt=2),
    }
    for number, name in enumerate(counts):
        add_photos("photos", [number], name)
    slides = mark(counts)
    assert [slide["name"] for slide in slides] == ["b #1?.png", "a.tif", "c<b>.png", "a.png"]
    assert [slide["counts"][0]["range"] for slide in slides] == ["", "", "0 to 3", ""]
    addresses = {slide[kind] for slide in slides for kind in ("points", "plain", "original")}
    assert len(addresses) == 12 and all(Path("marked", unquote(address)).is_file() for address in addresses)
    assert not any(sign in address for address in addresses for sign in "#?")
    assert len(list(Path("marked/photos").glob("*.json"))) == 4


def test_a_new_model_replaces_only_the_points_that_nobody_has_edited():
    add_photos("photos", [1, 2, 3])
    mark(dict.fromkeys(["1.png", "2.png", "3.png"], Count(1, points=((5.0, 5.0),))))
    ticked, moved = Path("marked/photos/1.json"), Path("marked/photos/2.json")
    ticked.write_text(ticked.read_text().replace("false", "true"))
    moved.write_text(moved.read_text().replace("5.0, 5.0", "6.0, 5.0"))
    edited = ticked.read_bytes(), moved.read_bytes(), Path("marked/photos/2.png").read_bytes()

    add_photos("photos", [9], "2.png")  # Another photo takes the name of a corrected one.
    slides = mark(dict.fromkeys(["1.png", "2.png", "3.png"], Count(1, points=((9.0, 9.0),))))
    assert (ticked.read_bytes(), moved.read_bytes(), Path("marked/photos/2.png").read_bytes()) == edited
    assert points_in("marked/photos/3.json") == points_in("marked/photos/2-2.json") == [[9, 9]]
    assert ["edited" in slide["note"] for slide in slides] == [True, False, False]
