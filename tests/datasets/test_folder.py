import json
import re
import struct
import unicodedata
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from countlens.core.errors import InputError
from countlens.datasets import tables
from countlens.datasets.jobs import read_photos
from countlens.datasets.photos.folder import build_folder, summarise_folder
from countlens.datasets.specs import CheckedPhotos, PhotoFolder
from tests.datasets.photos import encode, photo, read_back

pytestmark = pytest.mark.usefixtures("study")

HEADER = "file_name,label,count"
CLEAN = f"{HEADER}\n0.png,NA,3\n1.png,m&ms,0\n2.png,=1+1,12\n"
RECORDS = [("0.png", "NA", 3), ("1.png", "m&ms", 0), ("2.png", "=1+1", 12)]
FRAME = pd.DataFrame(RECORDS, columns=HEADER.split(","))


@pytest.fixture
def build(tmp_path):
    """Build from a folder with the given files, beside the photos 0.png to 9.png."""

    def run(files):
        for name, content in {**{f"{n}.png": photo(n) for n in range(10)}, **files}.items():
            path = tmp_path / "orchard" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        build_folder(PhotoFolder(path=str(tmp_path / "orchard"), seed=1), tmp_path / "results/datasets/out.parquet")
        rows, stamp = read_back(tmp_path / "results/datasets/out.parquet")
        assert len({row["id"] for row in rows}) == len(rows)
        assert str(tmp_path) not in json.dumps(stamp)
        return {row["id"]: row for row in rows}, " ".join(stamp["notes"])

    return run


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": CLEAN},
        {"metadata.csv": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n").replace(";3", ";3,0")},
        {"Metadata.CSV": "Orchard, 2024\n\n" + CLEAN.replace(",", "\t")},
        {"metadata.csv": CLEAN.replace(HEADER, "File Name,LABEL,Count").replace(",", " , ")},
        {"metadata.csv": CLEAN.replace("\n", ",,\n,,,,\n\n").replace(",3", ",3.0")},
        {"metadata.jsonl": FRAME.to_json(orient="records", lines=True) + "\n"},
        {"metadata.parquet": FRAME.astype({"count": float}).to_parquet()},
    ],
)
def test_metadata_as_people_save_it(build, files):
    rows, _ = build(files)
    assert [(row["id"], row["label"], row["count"]) for row in rows.values()] == RECORDS
    assert [row["image"]["bytes"] for row in rows.values()] == [photo(0), photo(1), photo(2)]
    assert set(rows["0.png"]) == {"id", "image", "label", "count", "group", "split"}


def test_one_message_lists_every_row_at_fault(build, tmp_path):
    lines = {
        "0.png,a,2.5": "'2.5' is not a whole number",
        "1.png,a,-1": "'-1' is not a whole number",
        "2.png,a,1.000": "thousands",
        "3.png,,1": "label is empty",
        "4.png,a,1,5": "more cells",
        "gone.png,a,1": "no such file",
        "bad.png,a,1": "not a JPEG",
        "../x.png,a,1": "outside the folder",
        f"{tmp_path}/x.png,a,1": "outside the folder",
        "5.png,a,2": "contradicts .*line 2",
    }
    (tmp_path / "x.png").write_bytes(photo(50))
    with pytest.raises(InputError) as caught:
        build({"metadata.csv": "\n".join([HEADER, "5.png,a,1", "", *lines]), "bad.png": "text"})
    listed = str(caught.value).splitlines()[1:]
    for number, (line, reason) in enumerate(zip(listed, lines.values(), strict=True), 4):
        assert re.search(f"metadata.csv, line {number}: .*{reason}", line)
    assert not (tmp_path / "results/datasets/out.parquet").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no metadata.csv"),
        ({"metadata.csv": HEADER}, "no rows"),
        ({"metadata.csv": CLEAN.replace("count", "n")}, "no column named count"),
        ({"metadata.csv": CLEAN.replace("count", "count,Count")}, "'count' appears twice"),
        ({"metadata.csv": CLEAN.replace("NA", "pâtés").encode("cp1252")}, "Save it as UTF-8"),
        ({"metadata.csv": f'{HEADER},note\n0.png,a,1,"open\n1.png,a,1,\n'}, "line 2: a quoted cell"),
        ({"metadata.csv": f"{HEADER},split\n0.png,a,1,test\n1.png,a,1,\n"}, "line 3: split"),
        ({"metadata.jsonl": '{"file_name": "0.png", "label": "a", "count": true}'}, "line 1: count"),
        ({"metadata.jsonl": "\n[1]"}, "line 2: not a JSON object"),
        ({"metadata.parquet": FRAME.assign(label=0).to_parquet()}, "row 1: label 0 is not text"),
        ({"metadata.parquet": "text"}, "not a readable Parquet"),
        ({"metadata.csv": CLEAN, "metadata.jsonl": ""}, "rival"),
        ({"train/metadata.csv": CLEAN, "test/0.png": ""}, "test has no metadata"),
        ({"train/metadata.csv": CLEAN, "holdout/metadata.csv": CLEAN}, "holdout has metadata but is no split"),
        ({"questions.json": '{"0": {"a": {"count_open": "?"}}}', "answers.json": "{}"}, "answers.json has no"),
    ],
)
def test_unusable_metadata_is_named(build, files, message):
    with pytest.raises(InputError, match=message):
        build(files)


def test_too_many_rows_are_refused(build, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        build({"metadata.csv": CLEAN})


def test_groups_ids_and_optional_columns(build):
    text = f"""{HEADER},group,question,area,size_norm,camera
        0.png,apples,1,,,0.5,big,x
        0.png,pears,2,,Pears?
        0.png,pears,3,,Ripe pears?
        sub\\café 1.png,apples,1,tree
        1.png,apples,4,tree,NA,n/a
        2.png,apples,5
        2.png,apples,5"""
    rows, notes = build({"metadata.csv": text, unicodedata.normalize("NFD", "sub/café 1.png"): photo(0)})
    assert {name: (row["group"], row["question"], row["area"]) for name, row in rows.items()} == {
        "0.png#apples": ("tree", None, 0.5),
        "0.png#pears": ("tree", "Pears?", None),
        "0.png#pears#2": ("tree", "Ripe pears?", None),
        "sub/café 1.png": ("tree", None, None),
        "1.png": ("tree", None, None),
        "2.png": ("2.png", None, None),
    }
    assert "only split the scores: camera, size_norm (not all plain numbers)." in notes
    assert "count once: 2.png" in notes


@pytest.mark.parametrize("at_top", [False, True])
def test_split_subfolders_lose_their_overlap_and_gain_validation(build, caplog, at_top):
    photos = {f"train/{n}.png": photo(n) for n in range(6)} | {"Testing/a.png": photo(5)}
    files = {}
    for name in photos:
        subfolder, short = ("", name) if at_top else name.split("/")
        key = f"./{subfolder}/metadata.csv"
        files[key] = files.get(key, HEADER) + f"\n{short},apples,1"
    rows, notes = build(photos | files)
    assert sorted(row["split"] for row in rows.values()) == ["test", *["train"] * 4, "validation"]
    assert rows["Testing/a.png"]["split"] == "test"
    assert "train/5.png" in notes
    assert "train/5.png" in caplog.text


def test_the_authors_sample(reference, tmp_path):
    build_folder(
        PhotoFolder(path=str(reference / "counting/sample_dataset")), tmp_path / "results/datasets/out.parquet"
    )
    rows, _ = read_back(tmp_path / "results/datasets/out.parquet")
    results = json.loads((reference / "counting" / "sample_results_internvl3.json").read_text())
    assert len(rows) == 32
    for row in rows:
        image, target, kind = row["id"].split("-")
        theirs = results[image][target][kind]
        assert row["count"] == theirs["target"]
        assert f"How many {row['label']} are there? Choose from {row['options']}." == theirs["input"]


def test_the_authors_id_lists_and_own_questions(build):
    asked = [{"count_closed": "Dots? Choose from [2, 1].", "count_open": "Dots?"}]
    asked += [{"count_open": "How many red dots are there?"}] * 2
    files = {
        "questions.json": json.dumps({n: {"red_dots": kinds} for n, kinds in enumerate(asked)}),
        "answers.json": json.dumps({n: {"red_dots": dict.fromkeys(k, n + 1)} for n, k in enumerate(asked)}),
        "train_ids.json": '["1"]',
        "valid_ids.json": '["0"]',
    }
    rows, _ = build(files | {f"images/{n}.png": photo(n) for n in range(3)})
    assert [[row[key] for key in ("count", "split", "question", "options")] for row in rows.values()] == [
        [1, "validation", "Dots?", [2, 1]],
        [2, "train", None, None],
        [3, "test", None, None],
    ]


def test_the_authors_photo_split(build):
    samples = json.dumps([{"image_path": "7.jpg", "label": "bowl/basins", "count": 4, "points": {}}])
    rows, _ = build({"test/samples.json": samples, "test/images/7.jpg": photo(7)})
    assert [(row["label"], row["count"], row["split"]) for row in rows.values()] == [("bowl/basins", 4, "test")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (',notes\n0.png,a,1,x\n1.png,a,2,"\n2.png,a,3,\n3.png,a,4,"', "line 3: .*line 5"),
        (',notes\n0.png,a,1,"big\n1.png,a,2,12"', "line 2: .*line 3"),
        (',notes,by\n0.png,a,1,"\n1.png,a,2,,"', "line 2: .*line 3"),
        ('\n0.png,a,1\n1.png,",2\n2.png,",3', "line 3: .*line 4"),
        (",notes\n0.png,a,1,200\n1.png,a,2,\n2.png,a,3", "line 2: .*1,200"),
        (",notes\n0.png,a,2,dark\n1.png,a,12,000", "line 3: .*12,000"),
        ("\n0.png,apples,1\ncopy.png,apples,4", "line 3: .*contradicts .*line 2"),
        ("\n0.png,red apples,1\n0.png,Red_Apples,4", "line 3: .*contradicts .*line 2"),
        (",question\n0.png,a,1,Ripe?\n0.png,a,4,ripe?", "line 3: .*contradicts .*line 2"),
        (",split\n0.png,a,1,train\ncopy.png,a,4,test", "line 3: .*contradicts .*line 2"),
        (",question\n0.png,a,1,How many {label}?", "line 2: question .*{label}"),
        (",question\n0.png,a,1,How many { Label }?", "line 2: question .*{ Label }"),
    ],
)
def test_mistakes_of_typing_are_named(build, rows, message):
    with pytest.raises(InputError, match=message):
        build({"metadata.csv": HEADER + rows, "copy.png": photo(0)})


@pytest.mark.parametrize(
    "rows",
    [
        ',notes\n0.png,a,1,"like\n1.png, but darker"\n1.png,a,2,',
        ",area\n0.png,a,1,200\n1.png,a,2,350",
        ",area\n0.png,a,1,200\n1.png,a,2,35",
        ',question\n0.png,a,1,"Put it in \\boxed{N}"\n1.png,a,2,',
    ],
)
def test_what_only_looks_like_a_mistake_is_read(build, rows):
    assert [row["count"] for row in build({"metadata.csv": HEADER + rows})[0].values()] == [1, 2]


def test_a_photo_that_weighs_double_is_noted(build):
    rows, notes = build({"metadata.csv": f"{HEADER}\n0.png,a,1\ncopy.png,A,1", "copy.png": photo(0)})
    assert len(rows) == 2
    assert "each counts: copy.png" in notes


def deep(top, format="PNG"):
    return encode(Image.fromarray(np.array([[0, top]], np.uint16)), format)


def deep_colour(top):
    """Pillow writes no 16-bit colour."""
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(struct.pack(">x3H", top, 0, 0)),
        b"IEND",
    )
    return photo(0)[:8] + b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)


@pytest.mark.parametrize(
    "data", [deep(1), deep(255), deep(4095), deep(4095, "TIFF"), deep_colour(255), deep_colour(4095)], ids=len
)
def test_shallow_values_in_a_16_bit_file_are_named(build, data):
    with pytest.raises(InputError, match=r"line 2: .*black.*save it with 8 bits"):
        build({"metadata.csv": CLEAN, "0.png": data})


@pytest.mark.parametrize("data", [deep(0), deep(4096), deep(65535, "TIFF"), deep_colour(4096)], ids=len)
def test_other_16_bit_files_are_kept(build, data):
    assert build({"metadata.csv": CLEAN, "0.png": data})[0]["0.png"]["image"]["bytes"] == data


def test_photos_that_the_metadata_leaves_out_are_noted(build, tmp_path):
    (tmp_path / "orchard").mkdir()
    (tmp_path / "orchard" / "loop").symlink_to(".")
    ignored = ["Thumbs.db", "._0.png", ".cache/a.png", "results/a.png", "run/logs/a.png", "exports/a.png", "a.txt"]
    metadata = "\n".join([HEADER, *(f"./{n}.png,a,1" for n in range(9))])
    _, notes = build({"metadata.csv": metadata, "sub/b.HEIC": "", **dict.fromkeys(ignored, "")})
    assert "leaves out 2 of the folder's photos: 9.png, sub/b.HEIC." in notes
    assert (
        "leaves out"
        not in build({"metadata.csv": metadata + "\n9.png,a,1\nsub/b.HEIC,a,1", "sub/b.HEIC": photo(11)})[1]
    )


def test_a_folders_content_is_known_without_building_it(build, tmp_path):
    folder = tmp_path / "orchard"
    build({"metadata.csv": CLEAN})
    before = sorted(tmp_path.rglob("*"))
    content = summarise_folder("out", PhotoFolder(path=str(folder), seed=1)).content
    assert content == read_back(tmp_path / "results/datasets/out.parquet")[1]["content"]
    assert sorted(tmp_path.rglob("*")) == before
    (folder / "0.png").write_bytes(photo(77))
    assert summarise_folder("out", PhotoFolder(path=str(folder), seed=1)).content != content
    (folder / "0.png").unlink()
    with pytest.raises(InputError, match=r"line 2: .* no such file"):
        summarise_folder("out", PhotoFolder(path=str(folder), seed=1))


def test_a_folder_that_changed_after_planning_is_refused(build, tmp_path):
    build({"metadata.csv": CLEAN})
    folder = PhotoFolder(path=str(tmp_path / "orchard"))
    planned = CheckedPhotos(folder=folder, content=summarise_folder("new", folder).content)
    read_photos(planned, tmp_path / "before/new.parquet")
    (tmp_path / "orchard/1.png").write_bytes(photo(77))
    with pytest.raises(InputError, match="changed during the run"):
        read_photos(planned, tmp_path / "after/new.parquet")
    assert list((tmp_path / "after").iterdir()) == []


def test_the_record_of_ids_is_written_only_when_it_changes(build, tmp_path):
    record = tmp_path / "results/records/ids/out.json"
    build({"metadata.csv": CLEAN})
    written = record.stat().st_ino
    build({"metadata.csv": CLEAN.replace("12", "13")})
    assert record.stat().st_ino == written


def test_a_message_lists_the_first_30_faults(build):
    with pytest.raises(InputError, match=r"line 31: [^\n]*\n  and 2 more$"):
        build({"metadata.csv": HEADER + "\n0.png,a,x" * 32})


def test_photos_that_are_not_all_in_split_subfolders_are_split_anew(build):
    _, notes = build({"metadata.csv": f"{CLEAN}test/a.png,a,1", "test/a.png": photo(20)})
    assert "Split by group" in notes


def test_a_linked_photo_is_read_and_the_separator_may_be_a_bar(build, tmp_path):
    (tmp_path / "far.png").write_bytes(photo(20))
    (tmp_path / "orchard").mkdir()
    (tmp_path / "orchard" / "link.png").symlink_to(tmp_path / "far.png")
    rows, _ = build({"metadata.csv": "file_name|label|count\nlink.png|a|1"})
    assert rows["link.png"]["image"]["bytes"] == photo(20)


def test_a_question_keeps_its_id_when_others_come_and_go(build, tmp_path):
    def ids(*rows):
        return list(build({"metadata.csv": "\n".join(["file_name,label,count", *rows])})[0])

    assert ids("0.png,apples,1", "1.png,apples,2", "1.png,pears,3") == ["0.png", "1.png#apples", "1.png#pears"]
    (tmp_path / "results/records/ids/out.json").unlink()  # As the first release left it.
    assert ids("0.png,pears,4", "0.png,apples,1", "1.png,pears,3") == ["0.png#pears", "0.png", "1.png#pears"]
    assert ids("0.png,plums,1", "1.png,apples,2") == ["0.png#plums", "1.png#apples"]
