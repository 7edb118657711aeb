import pandas as pd
import pytest

from countlens.core.errors import InputError
from countlens.datasets.jobs import download_photos
from countlens.datasets.photos.countbenchqa import rival_captions
from countlens.datasets.specs import Benchmark
from tests.datasets.photos import patience, photo, read_back

pytestmark = pytest.mark.usefixtures("study")

FILE = "data/test-00000-of-00001.parquet"
TABLE = pd.DataFrame(
    {
        "image": [{"bytes": photo(n), "path": "three-cats.jpg"} for n in range(2)],
        "text": ["Three cats asleep", "A pair of boots"],
        "question": ["How many cats are there in the image?", "How many rubber boots?"],
        "number": [3, 2],
    }
)


def build(output, source):
    """By its reader, whatever the dataset is called."""
    download_photos(Benchmark(reader="countbenchqa", source=source, size=2), patience(), output)


@pytest.mark.parametrize(
    ("caption", "count", "last"),
    [
        ("Tennis, often with FOUR balls", 4, "Tennis, often with TEN balls"),
        ("Two-tone set of five chairs", 5, "Two-tone set of ten chairs"),
        ("Six hens, six eggs, sixty days", 6, "Ten hens, ten eggs, sixty days"),
    ],
)
def test_rivals_differ_in_the_count_alone(caption, count, last):
    captions = rival_captions(caption, count)
    assert (captions[count - 2], captions[-1], len(set(captions))) == (caption, last, 9)


def test_only_the_rival_captions_hold_the_answer(tmp_path):
    (tmp_path / "copy" / "data").mkdir(parents=True)
    TABLE.to_parquet(tmp_path / "copy" / FILE)
    build(tmp_path / "out.parquet", str(tmp_path / "copy"))
    (cats, boots), stamp = read_back(tmp_path / "out.parquet")
    assert dict(zip(cats["options"], cats.pop("captions"), strict=True))[7] == "Seven cats asleep"
    assert "three" not in str(cats).lower()
    assert (cats["label"], cats["count"], cats["split"]) == ("cats", 3, "test")
    assert (boots["image"]["bytes"], boots["question"]) == (photo(1), "How many rubber boots?")
    assert boots["captions"][0] == "a photo of two rubber boots"
    assert "1 of 2 images" in stamp["notes"][0]


def test_a_bad_download_is_named_and_not_kept(server, tmp_path):
    server.add(f"/{FILE}", b"junk", TABLE.assign(number=[3, 11]).to_parquet())
    for message in ("not a Parquet file", "row 2: number 11"):
        with pytest.raises(InputError, match=message):
            build(tmp_path / "out.parquet", server.url)


def test_a_sample_keeps_each_photo_with_its_count(server, tmp_path):
    server.add(f"/{FILE}", TABLE.to_parquet())
    found = set()
    for seed in range(6):
        benchmark = Benchmark(reader="countbenchqa", source=server.url, size=2, sample=1, seed=seed)
        download_photos(benchmark, patience(), tmp_path / "out.parquet")
        (row,), _ = read_back(tmp_path / "out.parquet")
        found.add((row["image"]["bytes"], row["count"]))
    assert found == {(photo(0), 3), (photo(1), 2)}
