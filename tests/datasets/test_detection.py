"""One small collection, written in each layout that the usual tools export."""

import io
import json
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from countlens.core.errors import InputError
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp, read_files, read_samples
from countlens.datasets.photos.asked import questions_about
from countlens.datasets.photos.details import describe_photos
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.photos.plurals import plural
from countlens.datasets.specs import PhotoFolder

CLASSES = ["cat", "dog", "person"]
OBJECTS = {"a": ["cat", "cat", "dog"], "b": ["person"] * 3, "c.v2": ["dog"]}
TRUE = {("a", "cats"): 2, ("a", "dogs"): 1, ("b", "people"): 3, ("c.v2", "dogs"): 1}
NAMES = "names: [cat, dog, person]\n"


def jpeg(name, size=(100, 50), orientation=1):
    (exif := Image.Exif())[0x0112] = orientation
    Image.new("RGB", size, (ord(name[0]), 9 * len(name), 0)).save(data := io.BytesIO(), "JPEG", exif=exif)
    return data.getvalue()


def coco(names, prefix="", first=1, **changes):
    annotations = [
        {"image_id": 7 * i, "category_id": first + CLASSES.index(kind), "bbox": [10 * n, 5, 10, 20]}
        for i, name in enumerate(names)
        for n, kind in enumerate(OBJECTS[name])
    ]
    return {
        "images": [
            {"id": 7 * i, "file_name": f"{prefix}{name}.jpg", "width": 100, "height": 50}
            for i, name in enumerate(names)
        ],
        "annotations": [one | {"id": i, "segmentation": [[0, 0, 1, 1, 2, 0]] * 2} for i, one in enumerate(annotations)],
        "categories": [{"id": first + i, "name": name} for i, name in enumerate(CLASSES)],
    } | changes


def voc(name, more=""):
    box = "<bndbox><xmin>{}</xmin><ymin>5.5</ymin><xmax>90</xmax><ymax>25</ymax></bndbox>"
    part = f"<part><name>hand</name>{box.format(1)}</part>"
    objects = "".join(
        f"<object>{part}<name>{kind}</name>{box.format(n)}</object>" for n, kind in enumerate(OBJECTS[name])
    )
    return f"<annotation><filename>old.jpg</filename><owner><name>x</name></owner>{objects}{more}</annotation>"


def yolo(name, row="0.{} 0.5 0.1 0.2", first=0):
    return "\n".join(f"{first + CLASSES.index(kind)} {row.format(n + 1)}" for n, kind in enumerate(OBJECTS[name]))


def each(pattern, content=jpeg, names=OBJECTS):
    return {pattern.format(name): content(name) for name in names}


def by_split(pattern, content=jpeg, splits=("train", "valid", "test")):
    return {pattern.format(split, name): content(name) for split, name in zip(splits, OBJECTS, strict=True)}


YOLO = each("images/{}.jpg") | each("labels/{}.txt", yolo) | {"data.yaml": NAMES}
VOC = each("JPEGImages/{}.jpg") | each("Annotations/{}.xml", voc)
PARENT = [{"id": 0, "name": "dog"}, *coco("a")["categories"]]
SPLIT = {
    "coco": by_split("{}2017/{}.jpg", splits=("train", "val", "test"))
    | {f"annotations/instances_{s}2017.json": coco([n]) for s, n in zip(("train", "val", "test"), OBJECTS, strict=True)}
    | {"annotations/captions_val2017.json": coco("b"), "annotations/person_keypoints_val2017.json": coco("b")},
    "coco, Roboflow": by_split("{}/{}.jpg")
    | by_split("{}/_annotations.coco.json", lambda n: coco([n], categories=PARENT)),
    "voc": VOC | by_split("ImageSets/Main/{}.txt", str, ("train", "val", "test")) | each("SegmentationClass/{}.png")
    | {"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/cat_train.txt": "a 1\nb -1"},
    "voc, Roboflow": by_split("{}/{}.jpg") | by_split("{}/{}.xml", voc),
    "yolo": by_split("images/{}/{}.jpg", splits="xyz") | by_split("labels/{}/{}.txt", yolo, "xyz")
    | {"pets.yml": "path: /home/x/pets\ntrain: images/x\nval: [images/y]\ntest: images/z\n"
       "names: {0: cat, 1: dog, 2: person}"},
    "yolo, Roboflow": by_split("{}/images/{}.jpg") | by_split("{}/labels/{}.txt", yolo)
    | {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 3\n" + NAMES},
    "yolo, lists": YOLO | by_split("{}.txt", "data/images/{}.jpg".format)
    | {"data.yaml": "train: train.txt\nval: valid.txt\ntest: test.txt\n" + NAMES},
}  # fmt: skip
UNSPLIT = {
    "coco, CVAT": each("images/default/{}.jpg") | {"annotations/instances_default.json": coco(OBJECTS)},
    "coco, Label Studio": each("images/{}.jpg") | {"result.json": coco(OBJECTS, "..\\upload\\1\\", first=0)},
    "coco, labelled twice": each("images/{}.jpg") | {"result.json": coco([*OBJECTS, "a"], "images/")},
    "voc, CVAT": VOC | {"ImageSets/Main/default.txt": "a\r\nb\r\nc.v2", "labelmap.txt": "background:0,0,0::"},
    "voc, FiftyOne": each("data/{}.JPG") | each("labels/{}.xml", voc) | each("__MACOSX/data/{}.JPG", str),
    "yolo, Label Studio": each("images/{}.jpg") | each("labels/{}.txt", yolo)
    | {"classes.txt": "cat\ndog\nperson\n", "notes.json": {"categories": []}},
    "yolo, darknet": each("obj_train_data/{}.jpg") | each("obj_train_data/{}.txt", yolo)
    | {"obj.names": "cat\r\ndog\r\nperson"},
    "yolo, from 1": YOLO | each("labels/{}.txt", lambda n: yolo(n, first=1))
    | {"data.yaml": "names: {1: cat, 2: dog, 3: person}"},
    "yolo, a gap": each("{}.jpg") | each("{}.txt", lambda n: yolo(n, first=1)) | {"classes.txt": "\ncat\ndog\nperson"},
    "yolo, polygons": YOLO | each("labels/{}.txt", lambda n: yolo(n, "0.{} 0.1 0.9 0.1 0.9 0.9 0.5 1.01") + "\n\n"),
    "yolo, one split twice": YOLO | {"data.yaml": "train: images\nval: images\n" + NAMES},
    "yolo, a box twice": YOLO | {"labels/c.v2.txt": "1.0 0.1 0.5 0.1 0.2\n1 0.1 0.5 0.1 0.2"},
}  # fmt: skip


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def build(tmp_path, study):
    def run(files, **keys):
        build_folder(
            PhotoFolder(path=str(write(tmp_path / "pets", files)), **{"absent": 0} | keys),
            path := tmp_path / "datasets/out.parquet",
        )
        samples = read_samples(path)[0].assign(name=[Path(file).stem for file in read_files(path)])
        assert not samples.duplicated(["name", "label"]).any()
        return samples.set_index(["name", "label"]), " ".join(read_stamp(path, DatasetStamp).notes)

    return run


@pytest.mark.parametrize("layout", SPLIT | UNSPLIT)
def test_every_layout_gives_the_same_counts(build, layout):
    samples, notes = build((SPLIT | UNSPLIT)[layout])
    assert dict(samples["count"]) == TRUE and layout.split(",")[0].upper() in notes
    if layout in SPLIT:
        assert list(samples.sort_index()["split"]) == ["train", "train", "validation", "test"]
        assert "Set aside" not in notes
    else:
        assert "Split by group" in notes


def with_annotation(**keys):
    labels = coco(OBJECTS)
    labels["annotations"].append({"id": 99, "image_id": 0, "category_id": 1, "bbox": [1, 1, 2, 2]} | keys)
    return each("{}.jpg") | {"labels.json": labels}


@pytest.mark.parametrize(
    ("files", "note"),
    [(with_annotation(iscrowd=1), r"crowd region .* \(1\): a.jpg#cat\."),
     (VOC | {"Annotations/a.xml": voc("a", "<object><name>cat</name><difficult>1</difficult></object>")},
     "difficult.*a.jpg#cat"),
     (with_annotation() | {"second.json": coco("a")}, "give different counts.*a.jpg#cat")],
)  # fmt: skip
def test_a_count_that_is_not_known_is_neither_asked_nor_taken_for_zero(build, files, note):
    samples, notes = build(files, absent=0.9)
    assert ("a", "cats") not in samples.index and samples["count"]["a", "dogs"] == 1 and re.search(note, notes)
    assert samples["count"]["b", "cats"] == 0


def test_lvis_gives_a_zero_only_where_it_says_so(build):
    labels = coco(OBJECTS)
    for image, lacks, partial in zip(labels["images"], ([3], [], []), ([2], [], []), strict=True):
        image |= {"neg_category_ids": lacks, "not_exhaustive_category_ids": partial}
        image["coco_url"] = f"http://example.org/all/{image.pop('file_name')}"
    samples, _ = build(each("{}.jpg") | {"lvis.json": labels}, absent=0.9)
    assert dict(samples["count"]) == {key: TRUE[key] for key in TRUE if key != ("a", "dogs")} | {("a", "people"): 0}


def test_photos_without_labels_are_zeros_only_on_request(build):
    files = YOLO | {
        "images/none.jpg": jpeg("none"),
        "images/empty.jpg": jpeg("empty"),
        "labels/empty.txt": "",
        "labels/lost.txt": yolo("a"),
    }
    samples, notes = build(files, absent=0.9)
    assert set(samples.index.get_level_values(0)) == set(OBJECTS)
    for note in (
        "no label file (1): images/none.jpg",
        "no object (1): images/empty.jpg",
        "folder (1): labels/lost.txt",
    ):
        assert note in notes
    samples, notes = build(files, absent=0.9, unlabelled="empty")
    assert (
        samples["count"]["none"].tolist() == samples["count"]["empty"].tolist() == [0] * 3 and "taken as empty" in notes
    )


def test_classes_are_selected_worded_and_joined(build):
    samples, notes = build(YOLO, labels={"CAT": "pets", "dog": "pets"})
    assert dict(samples["count"]) == {("a", "pets"): 3, ("c.v2", "pets"): 1} and 'cat+dog as "pets"' in notes
    assert list(build(YOLO, labels=["person"])[0]["id"]) == ["images/b.jpg#person"]
    with pytest.raises(InputError, match="Did you mean 'person'"):
        build(YOLO, labels=["persons"])


def test_copies_stay_in_one_split(build):
    versions = {
        f"images/x_{kind}.rf.{digit * 32}.jpg": jpeg(digit) for kind, digit in (("jpg", "1"), ("jpeg_jpg", "f"))
    }
    samples, _ = build(
        YOLO | versions | {name.replace("images", "labels")[:-3] + "txt": yolo("b") for name in versions}
    )
    assert list(samples["group"]).count("x") == 2


def test_a_validation_split_that_repeats_train_is_split_anew(build):
    twice = {
        f"{split}/{name}": data
        for split in ("train", "val")
        for name, data in (each("{}.jpg") | {"x.json": coco(OBJECTS)}).items()
    }
    samples, notes = build(twice)
    assert dict(samples["count"]) == TRUE and samples["split"].nunique() == 3 and "twice (4)" in notes


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Each of 100 photos has one of 10 classes."""
    files = {f"{i}.jpg": "" for i in range(100)} | {f"{i}.txt": f"{i % 10} 0.5 0.5 0.1 0.1" for i in range(100)}
    return write(
        tmp_path_factory.mktemp("many"), files | {"classes.txt": "\n".join(letter * 2 for letter in "ABCDEFGHIJ")}
    )


@given(st.sampled_from([0, 0.1, 0.2, 0.5]), st.sampled_from([None, ["AA"]]), st.integers(0, 99), st.integers(1, 10))
def test_zeros_have_their_share_and_a_larger_sample_holds_a_smaller(many, share, labels, seed, size):
    def asked(sample):
        folder = PhotoFolder(path=str(many), seed=seed, labels=labels, sample=sample, absent=share)
        return {row.id: row for row in questions_about(folder).questions}

    whole, small, large = asked(None), asked(size), asked(size + 5)
    assert sum(row.count == 0 for row in whole.values()) == pytest.approx(share * len(whole), abs=0.5)
    assert all(row.count == (name[-1] == "ABCDEFGHIJ"[int(name.split(".")[0]) % 10]) for name, row in whole.items())
    assert small.keys() <= large.keys() <= whole.keys() and len({row.photo for row in small.values()}) == size


@pytest.mark.parametrize(
    ("files", "message"),
    [(YOLO | {"labels/b.txt": "0 .1 .1 .1 .1\n3 .1 .1 .1 .1"}, r"b.txt, line 2: class 3 has no name.*start at 1"),
     (YOLO | {"labels/b.txt": "0 .1 .1 .1 .1 .9"}, "b.txt, line 1: .* not predictions"),
     (YOLO | {"labels/b.txt": "cat .1 .1 .1 .1"}, "b.txt, line 1"), (YOLO | {"labels/b.txt": "0 10 10 50 50"},
     "from 0 to 1"),
     (YOLO | {"data.yaml": "nc: 3"}, "no word for a name"), (YOLO | {"data.yaml": "nc: 4\n" + NAMES}, "`nc` is 4"),
     (YOLO | {"data.yaml": "names: [cat\n"}, "data.yaml is not valid YAML.*line 1"),
     (YOLO | {"images/b.jpg": "no image"}, "images/b.jpg: .*not a JPEG"), (YOLO | VOC, "several formats"),
     (VOC | {"Annotations/b.xml": ""}, "b.xml is not valid XML"),
     (VOC | {"JPEGImages/b.png": "", "Annotations/b.xml": "<annotation/>"}, "fit both"),
     (VOC | {"Annotations/b.xml": voc("b", "\n&")}, r"b.xml is not valid XML .*line 2"),
     (VOC | {"Annotations/b.xml": "<!DOCTYPE x>" + voc("b")}, "DOCTYPE"),
     (VOC | {"Annotations/b.xml": voc("b", "<object/>")}, "b.xml, object 4"),
     (with_annotation(category_id=4), "labels.json, entry 8 of `annotations`: its category_id 4"),
     (with_annotation(bbox=[1]), "entry 8"), (each("{}.jpg") | {"x.json": '{"images":\n ['},
     "x.json, line 2, column 3"),
     ({"x.json": coco(OBJECTS)}, "no label belongs to any photo"), (each("{}.jpg"), "no other labels")],
)  # fmt: skip
def test_broken_labels_are_refused_with_the_file_and_the_place(build, files, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        build(files)


@pytest.mark.parametrize(
    ("size", "orientation", "box"),
    [((100, 50), 1, [0, 0.1, 0.1, 0.5]), ((50, 100), 6, [0, 0.1, 0.1, 0.5]), ((100, 50), 6, [0.5, 0, 0.9, 0.1]),
     ((100, 50), 8, [0.1, 0.9, 0.5, 1])],
)  # fmt: skip
def test_boxes_follow_a_photo_that_exif_turns(build, tmp_path, size, orientation, box):
    """The labels say 100 x 50, which is either the stored shape or the upright one."""
    build({"c.v2.jpg": jpeg("c", size, orientation), "x.json": coco(["c.v2"])})
    describe_photos(
        tmp_path / "datasets/out.parquet", PhotoFolder(path=str(tmp_path / "pets")), tmp_path / "details.parquet"
    )
    (row,) = pd.read_parquet(tmp_path / "details.parquet").itertuples()
    assert (json.loads(row.boxes), row.object_size) == ([box], "large")


def test_plurals():
    expected = {
        "person": "people", "knife": "knives", "sheep": "sheep", "wine glass": "wine glasses", "skis": "skis",
        "bus": "buses",
        "scissors": "scissors", "RBC": "RBCs", "Platelets": "platelets", "Traffic_Light": "traffic lights",
        "fish": "fish",
        "bow_(weapon)": "bows (weapon)", "diningtable": "dining tables", "people": "people", "PERSON": "people",
        "CAR": "cars",
        "jellyfish": "jellyfish", "mouse": "mice", "bottle of water": "bottles of water", "sandwich": "sandwiches",
        "猫": "猫", "cat\0": "cats",
    }  # fmt: skip
    assert {name: plural(name) for name in expected} == expected


def published_counts(folder):
    if folder.name == "coco":
        labels = COCO(folder / "annotations/instances.json")
        pairs = {(one["image_id"], one["category_id"]) for one in labels.anns.values()}
        return {
            (Path(labels.imgs[image]["file_name"]).stem, labels.cats[kind]["name"]): len(labels.getAnnIds(image, kind))
            for image, kind in pairs
            if not labels.getAnnIds(image, kind, iscrowd=True)
        }
    if folder.name == "voc":
        found = ((file, re.findall(r"<object>\s*<name>(\w+)", file.read_text())) for file in folder.rglob("*.xml"))
    else:
        names = ["fish", "jellyfish", "penguin", "puffin", "shark", "starfish", "stingray"]
        found = (
            (file, [names[int(row[0])] for row in file.read_text().splitlines()]) for file in folder.glob("*/labels/*")
        )
    return dict(Counter((file.stem, name) for file, objects in found for name in objects))


@pytest.mark.parametrize(("name", "pairs"), [("coco", 478 - 15), ("voc", 151), ("yolo", 46)])
def test_real_labels_give_the_counts_of_other_readers(reference, name, pairs):
    folder = reference.parent / "photos" / name
    rows = questions_about(PhotoFolder(path=str(folder), absent=0)).questions
    ours = {(Path(row.photo).stem, row.id.partition("#")[2]): row.count for row in rows}
    assert len(ours) == pairs and ours == published_counts(folder)


def asked(folder, files, **keys):
    found = questions_about(PhotoFolder(path=str(write(folder, files)), **{"absent": 0} | keys))
    return {row.id: (row.count, row.split) for row in found.questions}, found.set_aside.by_reason


def test_labels_never_go_to_a_namesake_in_another_folder(tmp_path):
    by_split = {"train/a.jpg": "", "test/b.jpg": "", "instances_train.json": coco("ab")}
    by_camera = {"one/a.jpg": "", "two/b.jpg": "", "x.json": coco("ab", "one/")}
    for index, files in enumerate([by_split, by_camera]):
        rows, aside = asked(tmp_path / str(index), files)
        assert (
            not any("b.jpg" in name for name in rows) and len(aside["Labelled photos that are not in the folder"]) == 1
        )
    subsets = {f"images/{name}/b.jpg": "" for name in ("north", "south")}
    rows, _ = asked(
        tmp_path / "cvat", subsets | {f"annotations/instances_{n}.json": coco("b") for n in ("north", "south")}
    )
    assert list(rows) == [f"{name}#person" for name in subsets]
    rows, _ = asked(tmp_path / "masks", {"Annotations/b.xml": voc("b"), "images/x/b.jpg": "", "masks/b.png": ""})
    assert list(rows) == ["images/x/b.jpg#person"]


def test_a_class_that_a_photos_file_lacks_is_not_taken_for_absent(tmp_path):
    people = coco("b", categories=[{"id": 3, "name": "person"}])
    rows, _ = asked(tmp_path, each("{}.jpg") | {"pets.json": coco("a"), "people.json": people}, absent=0.9)
    assert list(rows) == ["a.jpg#cat", "a.jpg#dog", "a.jpg#person", "b.jpg#person"]


def test_given_splits_are_kept_across_years_and_despite_an_overlap(tmp_path):
    years = {}
    for year, name, split in (("2007", "b", "test"), ("2012", "c.v2", "test")):
        own = {f"JPEGImages/{name}.jpg": "", f"Annotations/{name}.xml": voc(name), f"ImageSets/Main/{split}.txt": name}
        years |= {f"VOC{year}/{path}": content for path, content in own.items()}
    assert list(asked(tmp_path / "voc", years)[0].values()) == [(3, "test"), (1, "test")]
    rows, _ = asked(tmp_path / "coco", each("{}.jpg") | {"train.json": coco(["b", "c.v2"]), "test.json": coco("b")})
    assert rows == {"b.jpg#person": (3, "test"), "c.v2.jpg#dog": (1, "train")}
