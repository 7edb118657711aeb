"""Tables under `photos`, in the forms that benchmarks ship in."""

import json
import random
from pathlib import Path

import pytest

from countlens.core.errors import InputError
from countlens.datasets.photos.embedded import EmbeddedPhoto, PhotoReader
from countlens.datasets.photos.folder import build_folder, summarise_folder
from countlens.datasets.photos.size import most_images
from countlens.datasets.photos.subject import subject_of
from countlens.datasets.specs import PhotoFolder
from tests.datasets import shipped
from tests.datasets.photos import photo, read_back
from tests.datasets.shipped import hub_image, parquet, write_files

pytestmark = pytest.mark.usefixtures("study")
HERE = Path("photos")


def read(path, **keys):
    """Each question as (image, label, question, count), and the notes."""
    spec = PhotoFolder(path=str(path), **keys)
    planned = summarise_folder("out", spec)
    build_folder(spec, Path("out.parquet"), planned.content)
    rows, stamp = read_back("out.parquet")
    found = [(row["image"]["bytes"], row["label"], row.get("question"), row["count"]) for row in rows]
    return found, " ".join(stamp["notes"])


def test_a_parquet_file_needs_no_label_and_takes_its_columns_by_name():
    rows = [{"Pic": photo(n), "Prompt": f"How many cats are black?\nSay {{{n}}}.", "GT": n} for n in (3, 4)]
    found, notes = read(parquet(Path("set.parquet"), rows), columns={"question": "Prompt", "count": "GT"})
    assert found == [(photo(n), "cats that are black", f"How many cats are black?\nSay {{{n}}}.", n) for n in (3, 4)]
    assert "no column of labels" in notes


def test_parallel_lists_give_a_question_each_and_a_contradiction_is_only_noted():
    found, notes = read(shipped.countqa(HERE), columns={"count": "answers"})
    expected = [(0, "pens", 10), (1, "cups", 20), (1, "red jars", 0), (2, "nails", 400), (0, "pens", 14)]
    assert [(image, label, count) for image, label, _, count in found] == [(photo(n), *rest) for n, *rest in expected]
    assert "another count, and each is scored: test-3-0" in notes
    assert most_images(PhotoFolder(path=str(HERE))) == 4


def test_a_sample_of_a_parquet_file_keeps_each_photo_with_its_count():
    file = parquet(Path("set.parquet"), [{"image": hub_image(n), "label": "cats", "count": n} for n in range(30)])
    found, _ = read(file, sample=5)
    assert len(found) == 5 and all(image == photo(count) for image, _, _, count in found)


def test_photos_come_out_of_a_file_in_any_order():
    file = parquet(Path("set.parquet"), [{"image": hub_image(n)} for n in range(60)], row_group_size=19)
    rows, reader = random.Random(0).choices(range(60), k=80), PhotoReader()
    assert [reader.read(EmbeddedPhoto(file, "image", row)) for row in rows] == list(map(photo, rows))


def test_vlms_are_biased_needs_a_choice_of_split_and_loses_its_yes_or_no_questions():
    for number, split in enumerate(["main", "original"]):
        rows = [{"image": hub_image(number), "prompt": "Count the legs.", "ground_truth": gt} for gt in ("5", "No")]
        parquet(HERE / f"data/{split}-00000-of-00001.parquet", rows)
    columns = {"question": "prompt", "count": "ground_truth"}
    with pytest.raises(InputError, match=r"several sets of questions.*--table 'data/main-\*.parquet'"):
        read(HERE, columns=columns)
    found, notes = read(HERE, columns=columns, table="data/main-*.parquet")
    assert found == [(photo(0), "Count the legs.", "Count the legs.", 5)] and "yes or no (1): row-1" in notes


def test_capture_is_read_from_the_json_file_that_is_chosen():
    rows = [{"image_file": "1.jpg", "object": "cans", "ground_truth": 24, "bbox": [1, 2, 3, 4]}]
    write_files(HERE, {"real_metadata.json": rows, "synthetic_metadata.json": rows, "real_dataset/1.jpg": photo(1)})
    columns = {"label": "object", "count": "ground_truth"}
    with pytest.raises(InputError, match="several sets of questions"):
        read(HERE, columns=columns)
    assert read(HERE, columns=columns, table="real_metadata.json")[0] == [(photo(1), "cans", None, 24)]


def test_pairtally_counts_the_points_of_the_column_that_is_named():
    entry = {"points": [[1, 1]] * 3, "negative_points": [], "positive_prompt": "nuts", "negative_prompt": "bolts"}
    write_files(HERE, {"annotations/simple.json": {"a.jpg": entry}, "images/a.jpg": photo(1)})
    assert read(HERE, columns={"count": "points", "label": "positive_prompt"})[0] == [(photo(1), "nuts", None, 3)]
    negative = {"count": "negative_points", "label": "negative_prompt"}
    assert read(HERE, columns=negative)[0] == [(photo(1), "bolts", None, 0)]


@pytest.mark.parametrize("table", ["problems.jsonl", "prompts/problems.jsonl"])
def test_superclevr_is_read_from_json_lines_without_labels(table):
    question = "How many different items are there in the image?"
    row = {"image_path": "./images/a.png", "question": question, "ground_truth": 4}
    write_files(HERE, {table: json.dumps(row), "images/a.png": photo(1)})
    assert read(HERE, columns={"count": "ground_truth"})[0] == [(photo(1), "different items", question, 4)]


def test_a_table_of_counts_needs_a_label_only_in_rows_without_a_question():
    table = "file_name,label,question,count\na.png,,How many pears are ripe?,2\na.png,pears,,5\n"
    found, _ = read(write_files(HERE, {"metadata.csv": table, "a.png": photo(1)}))
    assert [(label, count) for _, label, _, count in found] == [("pears that are ripe", 2), ("pears", 5)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"image": hub_image(0), "label": "cats", "gt": 1}, "no column named count.*'gt'.*--columns count=NAME"),
        ({"image": hub_image(0), "count": 1}, "no column named question"),
        ({"image": hub_image(0), "label": 3, "count": 1}, "row 1: label 3 is not text"),
        (
            {"image": hub_image(0), "question": ["a", "b"], "count": [1]},
            "row 1: count and question must be lists",
        ),
        ({"image": hub_image(0), "label": "cats", "count": [1, 2]}, "row 1: count .* is not a whole number"),
        ({"image": {"bytes": None, "path": "a.jpg"}, "label": "cats", "count": 1}, "holds no image file"),
        ({"image": b"text", "label": "cats", "count": 1}, "row 1: .*not a JPEG"),
        ({"left": photo(0), "right": photo(1), "label": "cats", "count": 1}, "images in the columns left, right"),
        ({"image_url": "http://127.0.0.1:1/a.jpg", "label": "cats", "count": 1}, "holds links"),
        ({"file_name": "a.jpg", "label": "cats", "count": 1}, "holds no images. Give the folder"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(row, message):
    with pytest.raises(InputError, match=message):
        read(parquet(Path("set.parquet"), [row]))


def test_a_clone_without_its_large_files_is_told_so():
    write_files(HERE, {"data/test-00000-of-00001.parquet": "version https://git-lfs.github.com/spec/v1\n"})
    with pytest.raises(InputError, match="git lfs pull"):
        read(HERE)


@pytest.mark.parametrize(
    ("question", "label"),
    [
        ("How many cats are there?", "cats"),
        ("How many red cars can be seen in this picture? Answer briefly.", "red cars"),
        ("How many people are wearing hats?", "people that are wearing hats"),
        ("How many cups are there on the table?", "cups on the table"),
        ("How many dogs that are wet are there?", "dogs that are wet"),
        ("How many are there?", "How many are there?"),
    ],
)
def test_a_label_from_a_question_keeps_its_condition(question, label):
    assert subject_of(question) == label
