"""Labels that could give a wrong count without a word. Each gives the right one, none, or a refusal."""

import io
import json
import os
import random
import unicodedata

import pytest
from PIL import Image

from countlens.core.errors import InputError
from countlens.datasets.cells import refuse_faults
from countlens.datasets.detection import matching
from countlens.datasets.file import read_samples
from countlens.datasets.photos.asked import questions_about
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.photos.plurals import plural
from countlens.datasets.specs import PhotoFolder
from tests.datasets.photos import photo
from tests.datasets.test_detection import write

pytestmark = pytest.mark.usefixtures("study")


def coco(objects, classes=None, **keys):
    """`objects` lists the classes of each photo's objects. `keys` go into every annotation."""
    classes = classes or sorted({name for names in objects.values() for name in names})
    annotations = []
    for image_id, names in enumerate(objects.values()):
        for n, name in enumerate(names):
            own = {key: value(n) if callable(value) else value for key, value in keys.items()}
            annotations.append({"image_id": image_id, "category_id": classes.index(name), "bbox": [n, 1, 5, 5]} | own)
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(objects)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes)],
        "annotations": annotations,
    }


def voc(names, more="", filename=""):
    box = "<bndbox><xmin>{}</xmin><ymin>1</ymin><xmax>90</xmax><ymax>9</ymax></bndbox>"
    objects = "".join(f"<object><name>{name}</name>{more}{box.format(n)}</object>" for n, name in enumerate(names))
    return f"<annotation><filename>{filename}</filename>{objects}</annotation>"


def rows(class_ids):
    return "\n".join(f"{class_id} 0.{n + 1} 0.5 0.1 0.1" for n, class_id in enumerate(class_ids))


def in_format(name, objects):
    """The photos and their labels in one of the three formats."""
    photos = dict.fromkeys(objects, "")
    classes = sorted({name for names in objects.values() for name in names})
    if name == "coco":
        return photos | {"labels.json": coco(objects)}
    if name == "voc":
        return photos | {file[:-3] + "xml": voc(names) for file, names in objects.items()}
    labels = {file[:-3] + "txt": rows(map(classes.index, names)) for file, names in objects.items()}
    return photos | labels | {"classes.txt": "\n".join(classes)}


def yolo(text, description=""):
    return {"images/a.jpg": "", "labels/a.txt": text, "data.yaml": "names: [cat, dog]\n" + description}


@pytest.fixture
def ask(tmp_path):
    def run(files, **keys):
        folder = write(tmp_path / str(len(list(tmp_path.iterdir()))), files)
        asked = questions_about(PhotoFolder(path=str(folder), **{"absent": 0} | keys))
        refuse_faults(asked.questions)
        return asked

    return run


@pytest.fixture
def counts(ask):
    def run(files, **keys):
        questions = ask(files, **keys).questions
        found = {(question.photo, question.label): question.count for question in questions}
        assert len(found) == len(questions)
        return found

    return run


FORMATS = pytest.mark.parametrize("form", ["coco", "voc", "yolo"])
TWO_CATS = {"a.jpg": ["cat", "cat"]}


@FORMATS
@pytest.mark.parametrize(
    "names",
    [("dog", "Dog", "DOG"), ("dog", "dogs", "Dogs"), ("RBC", "rbc", "Rbc"),
     ("traffic light", "Traffic-Light", "TrafficLight"), ("café cup", "cafe\u0301_cup", "café  cup")],
)  # fmt: skip
def test_all_spellings_of_a_class_count_together(counts, form, names):
    files = in_format(form, {"a.jpg": names, "b.jpg": names[1:], "c.jpg": names[:1]})
    for labels in (None, names[:1], {names[0]: "targets"}):
        assert list(counts(files, labels=labels, absent=0.5).values()) == [3, 2, 1]


def test_spellings_that_are_worded_apart_stay_apart(counts):
    found = counts(in_format("voc", {"a.jpg": "Kkk"}), labels={"K": "white kings", "k": "black kings"})
    assert found == {("a.jpg", "white kings"): 1, ("a.jpg", "black kings"): 2}
    found = counts(
        in_format("voc", {"a.jpg": ["glass", "glasses", "Glasses"]}), labels={"glass": "cups", "glasses": None}
    )
    assert found == {("a.jpg", "cups"): 1, ("a.jpg", "glasses"): 2}
    with pytest.raises(InputError, match="words the class 'DOG' both"):
        counts(in_format("voc", {"a.jpg": ["DOG"]}), labels={"dog": "pets", "Dog": "hounds"})


def test_two_files_give_each_class_its_own_count(counts):
    files = {"a.jpg": "", "cats.json": coco(TWO_CATS), "dogs.json": coco({"a.jpg": ["dog"] * 3})}
    assert counts(files) == {("a.jpg", "cats"): 2, ("a.jpg", "dogs"): 3}
    assert counts(files, labels={"cat": "pets", "dog": "pets"}) == {("a.jpg", "pets"): 5}
    assert counts(files | {"more.json": coco({"a.jpg": ["Cats"] * 2})})["a.jpg", "cats"] == 2
    assert counts(files | {"more.json": coco({"a.jpg": ["Cats"]})}) == {("a.jpg", "dogs"): 3}


def clips(layout, truth):
    """The labels of frames that are named alike in every clip, and where each frame's photo belongs."""
    files, places = {}, {}
    for (clip, frame), count in truth.items():
        places[clip, frame] = f"{clip}/images/{frame}.jpg" if "deep" in layout else f"{clip}/{frame}.jpg"
        if layout == "voc":
            files[f"{clip}/{frame}.xml"] = voc(["cat"] * count, filename=f"{frame}.jpg")
        elif layout == "voc, apart":
            files[f"Annotations/{clip}/{frame}.xml"] = voc(["cat"] * count, filename=f"{frame}.jpg")
    if layout.startswith("one file"):
        files["labels.json"] = coco({f"D:/old/{places[key]}": ["cat"] * count for key, count in truth.items()})
    elif layout.endswith(".json"):
        for name in {clip for clip, _ in truth}:
            own = {f"{frame}.jpg": ["cat"] * count for (clip, frame), count in truth.items() if clip == name}
            files[layout.format(name)] = coco(own)
    return files, places


@pytest.mark.parametrize(
    "layout", ["one file", "one file, deep", "{}/labels.json", "{}/deep.json", "instances_{}.json", "voc", "voc, apart"]
)
def test_whichever_photos_are_missing_each_other_keeps_its_own_count(counts, layout):
    truth = {(clip, frame): 1 + 3 * n + frame for n, clip in enumerate(("oak", "elm", "fir")) for frame in range(3)}
    labels, places = clips(layout, truth)
    for seed in range(8):
        kept = random.Random(seed).sample(sorted(truth), 1 + seed)
        expected = {(places[key], "cats"): truth[key] for key in kept}
        assert counts(labels | {places[key]: "" for key in kept}) == expected


def test_an_unlabelled_namesake_gets_no_labels_but_a_renamed_folder_does(counts):
    labels = {"x.json": coco({"oak/1.jpg": ["cat"] * 7, "elm/2.jpg": ["cat"] * 2})}
    assert counts(labels | {"elm/1.jpg": "", "elm/2.jpg": ""}) == {("elm/2.jpg", "cats"): 2}
    assert list(counts(labels | {"all/1.jpg": "", "all/2.jpg": ""}).values()) == [7, 2]
    with pytest.raises(InputError, match=r"not in the folder \(1\): vid1/1.jpg"):
        counts({"x.json": coco({"vid1/1.jpg": ["cat"]}), "vid2/1.jpg": ""})


def test_a_stale_filename_takes_no_other_photos_labels(counts):
    files = in_format("voc", TWO_CATS) | {"gone.xml": voc(["cat"] * 5, filename="a.jpg")}
    assert counts(files) == {("a.jpg", "cats"): 2}


@pytest.mark.parametrize("layout", ["one file", "{}/labels.json", "instances_{}.json"])
def test_the_work_of_matching_grows_with_the_number_of_clips_and_no_faster(counts, monkeypatch, layout):
    calls = []
    monkeypatch.setattr(matching, "split_of", calls.append)

    def work(n_clips):
        labels, places = clips(layout, {(f"clip{n}", frame): 1 for n in range(n_clips) for frame in range(2)})
        calls.clear()
        assert len(counts(labels | dict.fromkeys(list(places.values())[:n_clips], ""))) == n_clips
        return len(calls)

    assert work(100) <= 11 * work(10)


def square(n):
    return [[10 * n, 0, 10 * n + 5, 0, 10 * n + 5, 5, 10 * n, 5]]


def bitmap(n):
    return {"size": [9, 9], "counts": [n, 2, 79 - n]}


CVAT_MASKS = {"iscrowd": 1, "segmentation": bitmap, "attributes": {"occluded": False}}


@pytest.mark.parametrize(
    "keys",
    [{"bbox": [0, 0, 0, 0], "area": 0, "segmentation": square}, {"bbox": [-1] * 4}, {"area": [25]}, {"score": 1.0},
     {"bbox": [0, 0, 9, 9], "segmentation": bitmap}, {"bbox": [0, 0, 9, 9], "keypoints": lambda n: [n, 1, 2]},
     {"ignore": 0, "attributes": {"difficult": False}}, CVAT_MASKS],
)  # fmt: skip
def test_coco_objects_count_however_they_are_drawn(counts, keys):
    assert counts({"a.jpg": "", "x.json": coco(TWO_CATS, **keys)}) == {("a.jpg", "cats"): 2}


@pytest.mark.parametrize(
    "files",
    [{"a.jpg": "", "person_keypoints_default.json": coco(TWO_CATS)},
     {"a b.jpg": "", "x.json": coco({"/data/local-files/?d=pets%2Fa%20b.jpg": ["cat"] * 2})},
     {"a.jpg": "", "x.json": coco({"https://example.org/a.jpg?token=1": ["cat"] * 2})},
     {"JPEGImages/a.jpg": "", "labels/a.txt": rows([0, 0]), "obj.names": "cat"},
     {"images/été.jpg": "", "labels/%C3%A9t%C3%A9.txt": rows([0, 0]), "classes.txt": "cat"},
     {"été.jpg": "", unicodedata.normalize("NFD", "été.txt"): rows([0, 0]), "classes.txt": '"cat",'},
     {"a.jpg": "", "a.jpg.txt": rows([1, 1]), "classes.txt": "0 dog\n1 cat"},
     yolo(rows([0, 0])) | {"a-model.yaml": "nc: 80", "labels/classes.txt": "Cat"},
     yolo(rows([0, 0])) | {"data.yaml": "train: images\nnc: 1", "classes.txt": "cat"},
     yolo("0 .1 .1 .1 .1 0\n0 .2 .1 .1 .1 7"), yolo("0 .1 .1 .1 .1 .1 .1 2\n0 .2 .1 .1 .1 .2 .1 0"),
     yolo("0 .1 .1 .1 .1 .1 .1 2\n0 .2 .1 .1 .1 .2 .1 0", "kpt_shape: [1, 3]"),
     {"a.jpg": "", "a.xml": voc(["cat"] * 2).replace("<annotation>", '<annotation xmlns="urn:x">')}],
)  # fmt: skip
def test_layouts_and_names_that_are_read(counts, files):
    assert [(label, count) for (_, label), count in counts(files).items()] == [("cats", 2)]


@pytest.mark.parametrize("name", ["Ã©tÃ©_8.txt", "1a2b3c4d-été_8.txt", "été 8.txt", "été_8.xml"])
def test_a_photo_whose_label_file_is_misnamed_is_not_taken_for_empty(counts, name):
    files = yolo(rows([0])) | {"images/été_8.jpg": "", f"labels/{name}": rows([0]), "images/none.jpg": ""}
    assert counts(files, unlabelled="empty", absent=0.9) == {
        ("images/a.jpg", "cats"): 1,
        ("images/none.jpg", "cats"): 0,
    }


def test_a_name_that_is_not_utf8_is_named(ask):
    try:
        asked = ask(in_format("voc", TWO_CATS | {os.fsdecode(b"\xe9t\xe9.jpg"): ["cat"]}), absent=0.5)
    except OSError:
        pytest.skip("This file system takes only UTF-8")
    assert len(asked.questions) == 1 and "not UTF-8 (rename them) (1): ?t?.jpg" in " ".join(asked.report())


@pytest.mark.parametrize(
    "files",
    [{"x.json": coco(TWO_CATS, score=0.06)}, {"x.json": coco(TWO_CATS, attributes={"Confidence": "87"})},
     {"x.json": json.dumps(coco(TWO_CATS, score=0.5)["annotations"])},
     {"a.xml": voc(["cat"], "<confidence>0.4</confidence>")},
     {"a.xml": voc(["cat"], "<attributes><attribute><name>score</name><value>0.4</value></attribute></attributes>")},
     yolo("0 .1 .1 .3 .1 .3 .3 .26"), yolo("0 .1 .1 .3 .1 .3 .3 .1 .3 .26"), yolo("0 .1 .1 .1 .1 1"),
     yolo("0 .1 .1 .1 .1 87\n0 .2 .1 .1 .1 45"), yolo("0 .1 .1 .1 .1 9\n0 .2 .1 .1 .1 9"), yolo("0 .1 .1 .1 .1 .9 3"),
     yolo("0 .1 .1 .1 .1 .1 .1 .9", "kpt_shape: [1, 3]"), yolo("0 .1 .1 .1 .1 .1 .1 .9", "kpt_shape: [1, 2]")],
)  # fmt: skip
def test_predictions_are_refused(ask, files):
    with pytest.raises(InputError, match="not predictions"):
        ask({"a.jpg": ""} | files)


@pytest.mark.parametrize(
    "files",
    [{"x.json": coco(TWO_CATS, ignore=lambda n: n)}, {"x.json": coco(TWO_CATS, attributes={"difficult": True})},
     {"x.json": coco(TWO_CATS, iscrowd=1, segmentation=bitmap)}, {"a.xml": voc(["cat"], "<ignore>1</ignore>")},
     {"x.json": coco(TWO_CATS, iscrowd=1, attributes={"occluded": False})}, yolo("0 0 0 0 0")],
)  # fmt: skip
def test_a_flagged_object_gives_no_count_and_the_refusal_says_why(ask, files):
    with pytest.raises(InputError, match=r"no photo has a known number of cats.*Questions where .*a.jpg#cat") as caught:
        ask({"a.jpg": ""} | files)
    assert "Choose other" not in str(caught.value)


@FORMATS
def test_a_photo_with_an_ignored_region_is_set_aside(counts, form):
    files = in_format(form, TWO_CATS | {"b.jpg": ["cat", "ignored regions"]})
    assert counts(files, absent=0.5) == {("a.jpg", "cats"): 2}


def test_the_key_that_a_refusal_names_gives_counts(counts):
    buffer = io.BytesIO()
    Image.new("RGB", (200, 100)).save(buffer, "JPEG")
    traced = "0 .1 .1 .2 .1 .2 .3\n0 .5 .1 .6 .1 .6 .3"
    cvat = {"images/a.jpg": buffer.getvalue(), "train.txt": "data/images/a.jpg"}
    for files in (
        {"a.jpg": "", "x.json": coco(TWO_CATS, iscrowd=1, segmentation=bitmap)},
        {"a.jpg": "", "result_coco.json": coco(TWO_CATS, segmentation=square)},
        yolo(traced, "path: .\ntrain: train.txt") | cvat,
    ):
        with pytest.raises(InputError, match="`masks: count`"):
            counts(files)
        assert list(counts(files, masks="count").values()) == [2]
    for by_hand in (
        {"a.jpg": "", "result_coco.json": coco(TWO_CATS, segmentation=[[0, 0, 7, 2, 3, 9]])},
        yolo(traced.replace(".3", ".3012"), "path: .\ntrain: train.txt") | cvat,
    ):
        assert list(counts(by_hand).values()) == [2]
    with pytest.raises(InputError, match="crowd region"):
        counts({"a.jpg": "", "x.json": coco(TWO_CATS, **CVAT_MASKS)}, masks="skip")


def test_notes_on_masks_appear_only_where_they_hold(ask):
    def notes(files):
        return " ".join(ask(files).report())

    assert "outline" in notes(yolo("0 .1 .1 .2 .1 .2 .3")) and "outline" not in notes(yolo(rows([0])))
    assert "CVAT" in notes({"a.jpg": "", "x.json": coco(TWO_CATS, **CVAT_MASKS)})
    assert "CVAT" not in notes({"a.jpg": "", "x.json": coco(TWO_CATS, attributes={"occluded": False})})


def test_label_studios_joined_keypoints_are_no_class(counts):
    labels = coco({"a.jpg": ["cat", "cat", "default"]})
    labels["categories"][1]["keypoints"] = ["nose"]
    assert counts({"a.jpg": "", "result.json": labels}) == {("a.jpg", "cats"): 2}


@pytest.mark.parametrize(
    ("files", "message"),
    [({"data.yaml": "names:\n  0: cat\n  00: dog"}, "line 3 gives 0 a second"),
     ({"data.yaml": "names: [cat]\nNames: [dog]"}, "line 2 gives names a second"),
     ({"labels/classes.txt": "dog\ncat"}, "0 is 'cat' in one and 'dog'"), ({"obj.names": "cat\ncow"}, "1 is 'dog'"),
     ({"data.yaml": "", "classes.txt": "cat\n\ndog"}, "classes.txt, line 2"),
     ({"data.yaml": "", "classes.txt": "# Pets\ncat"}, "classes.txt, line 1"),
     ({"data.yaml": "", "classes.txt": "names\ncat"}, "classes.txt, line 1"),
     ({"data.yaml": "train: images\nnc: 1", "classes.txt": "Pets\ncat"}, "`nc` is 1"),
     ({"data.yaml": "", "x.json": '{"images": [], "annotations": [1], "annotations": []}'}, "two values")],
)  # fmt: skip
def test_names_that_contradict_or_shift_are_refused(ask, files, message):
    with pytest.raises(InputError, match=message):
        ask(yolo(rows([0])) | files)


@FORMATS
def test_a_class_that_nearly_every_photo_has_is_not_taken_for_absent(counts, form):
    objects = {f"{n}.jpg": ["cell", "cell", "speck"][: 2 + n % 2] for n in range(12)} | {"bare.jpg": ["speck"]}
    files = in_format(form, objects | {"empty.jpg": []})
    found = counts(files, absent=0.9, unlabelled="empty")
    assert ("bare.jpg", "cells") not in found and found["0.jpg", "specks"] == found["empty.jpg", "cells"] == 0
    assert ("bare.jpg", "things") not in counts(files, labels={"cell": "things", "speck": "things"})


def test_rows_with_one_wording_are_added_up(counts):
    table = "file_name,label,count\na.jpg,apples,3\na.jpg,pears,3\nb.jpg,pears,1\na.jpg,Apples,3\nb.jpg,apples,4\n"
    fruits = {"apples": "fruits", "pears": "fruits"}
    assert counts({"metadata.csv": table}, labels=fruits) == {("a.jpg", "fruits"): 6, ("b.jpg", "fruits"): 5}
    with pytest.raises(InputError, match=r"line 7 contradicts .*line 3"):
        counts({"metadata.csv": table + "a.jpg,pears,2"}, labels=fruits)


def test_a_photo_that_lacks_a_row_has_no_sum(ask, counts):
    table = "file_name,label,count\na.jpg,apples,3\na.jpg,pears,0\nb.jpg,pears,1\nc.jpg,Apple,2\nc.jpg,pears,2\n"
    fruits = {"apples": "fruits", "apple": "fruits", "pears": "fruits"}
    assert counts({"metadata.csv": table}, labels=fruits) == {("a.jpg", "fruits"): 3, ("c.jpg", "fruits"): 4}
    assert "if there is none (1): b.jpg#fruits" in " ".join(ask({"metadata.csv": table}, labels=fruits).report())
    with pytest.raises(InputError, match=r"No photo has a known count.*lacks a row"):
        counts({"metadata.csv": "file_name,label,count\na.jpg,apples,3\nb.jpg,pears,1\nc.jpg,apple,1"}, labels=fruits)


def test_no_false_plural():
    unchanged = ["bacteria", "nuclei", "larvae", "fungi", "stomata", "dice", "firemen", "menus", "bikinis", "livestock"]
    expected = {name: name for name in unchanged} | {
        "Bluetooth": "bluetooths", "tooth": "teeth", "specimen": "specimens", "german": "germans", "slice": "slices",
        "larva": "larvae",
        "nucleus": "nuclei", "cell_nuclei": "cell nuclei", "luggage": "pieces of luggage", "ripe": "ripe objects",
        "person-sitting": "people-sitting", "class A": "class As", "sundae": "sundaes", "camera": "cameras",
    }  # fmt: skip
    assert {name: plural(name) for name in expected} == expected


def test_every_listed_split_is_kept(ask):
    files = {f"images/{name}/a.jpg": "" for name in "xyz"} | {f"labels/{name}/a.txt": rows([0]) for name in "xyz"}
    asked = ask(files | {"data.yaml": "names: [cat]\ntrain: images/x\nval: images/y\nvalid: images/z"})
    assert [question.split for question in asked.questions] == ["train", "validation", "validation"]
    lists = {"Train": "a", "north side": "b", "Test 2": "c", "cat_train": "a 1\nd -1"}
    files = in_format("voc", {f"{name}.jpg": ["cat"] for name in "abcd"})
    asked = ask(files | {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    assert [question.split for question in asked.questions] == ["train", None, "test"]


@pytest.mark.parametrize("splits", [[""], ["train/", "val/", "test/"], ["train/", "train/", "val/"]])
@pytest.mark.parametrize("form", ["yolo", "table"])
def test_a_sampled_photo_keeps_the_split_and_group_that_it_has_in_the_whole(tmp_path, splits, form):
    objects = {f"{splits[n % len(splits)]}{n}.png": ["cat"] * (1 + n % 2) for n in range(18)}
    files = {"metadata.csv": "file_name,label,count\n" + "\n".join(f"{k},cats,{len(v)}" for k, v in objects.items())}
    if form == "yolo":
        files = in_format(form, objects)
    write(tmp_path / "photos", files | {name: photo(n % 16) for n, name in enumerate(objects)})

    def built(sample):
        build_folder(PhotoFolder(path=str(tmp_path / "photos"), sample=sample), tmp_path / "out.parquet")
        samples, _ = read_samples(tmp_path / "out.parquet")
        return set(zip(samples["id"], samples["split"], samples["group"], strict=True))

    small, large, whole = built(3), built(9), built(None)
    assert small and small < large < whole


@pytest.mark.parametrize(
    ("files", "name"),
    [({"x.json": '[{"version": 0, "shapes": [], "tracks": []}]'}, "backup of a CVAT task"),
     ({"x.json": '[{"image": "a.jpg", "annotations": [{"coordinates": {}}]}]'}, "CreateML"),
     ({"x.json": '[{"annotations": [{"result": [{"type": "rectanglelabels"}]}]}]'}, "Label Studio"),
     ({"x.json": {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}}, "VIA"),
     ({"x.json": {"a.jpg": {"box_examples_coordinates": []}}}, "FSC-147"),
     ({"gt/a.mat": ""}, "MATLAB"),
     ({"labelTxt/a.txt": "1 1 2 1 2 2 1 2 cat 0", "data.yaml": "names: [cat]"}, "DOTA"),
     ({"a.txt": "1 1 2 1 2 2 1 2 cat 0", "data.yaml": "names: [cat]"}, "DOTA"),
     ({"a.txt": "Car" + " 0.5" * 14}, "KITTI"), ({"a.txt": rows([0])}, "without the classes' names"),
     ({"x.json": {"what": 1}}, "no form that it knows: x.json")],
)  # fmt: skip
def test_a_form_that_is_not_read_is_named_with_what_to_give_instead(ask, files, name):
    with pytest.raises(InputError, match=f"{name}.*(metadata.csv|classes.txt)"):
        ask({"a.jpg": ""} | files)
