"""Tables of points and boxes, LabelMe's JSON and CVAT's XML: the right count and places, none, or a refusal."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from countlens.core.errors import InputError
from countlens.core.stamps import read_stamp
from countlens.datasets.file import read_samples
from countlens.datasets.photos.asked import questions_about
from countlens.datasets.photos.details import DetailsStamp, describe_photos
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.specs import PhotoFolder
from tests.datasets.photos import encode
from tests.datasets.test_detection import jpeg, write
from tests.datasets.test_true_counts import ask, coco, counts, in_format  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("study")

A = {"a.jpg": ""}
AB = {"a.jpg": "", "b.jpg": ""}
POINTS = "file_name,label,x,y\n"
NUCLEI = Path(__file__).parents[3] / "shared/photos/nuclei"


def shape(points, kind="point", label="cat", **keys):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}} | keys


def dots(number, label="cat"):
    return [shape([[10 * n + 5, 5]], label=label) for n in range(number)]


def labelme(shapes, photo="a.jpg", **keys):
    return {"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": photo, "imageData": None} | keys


def marked(shapes, checked=True, **keys):
    return labelme(shapes, flags={"checked": checked}, **keys)


def cvat(*shapes, more=""):
    """Each of `shapes` holds the elements of one photo: a.jpg, b.jpg and so on."""
    images = [f'<image name="{name}.jpg" {more}>{inner}</image>' for name, inner in zip("abc", shapes, strict=False)]
    return f"<annotations><version>1.1</version>{''.join(images)}</annotations>"


def triangle(left, **keys):
    return shape([[left, 0], [left + 10, 0], [left, 10]], "polygon", **keys)


@pytest.fixture
def details(tmp_path):
    """The rows of the details file by id, and its notes."""

    def run(files, **keys):
        spec = PhotoFolder(path=str(write(tmp_path / "photos", files)), **keys)
        build_folder(spec, tmp_path / "set.parquet")
        describe_photos(tmp_path / "set.parquet", spec, tmp_path / "details.parquet")
        table = pd.read_parquet(tmp_path / "details.parquet").merge(read_samples(tmp_path / "set.parquet")[0], on="id")
        for column in ("boxes", "class_names", "absent_labels"):
            table[column] = table[column].map(json.loads)
        return table.set_index("id"), " ".join(read_stamp(tmp_path / "details.parquet", DetailsStamp).notes)

    return run


POINT = [0.2, 0.2, 0.2, 0.2]
BOX = [0.1, 0.0, 0.3, 0.4]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [("p.csv", POINTS + "a.jpg,cat,20,10", POINT), ("metadata.csv", POINTS + "a.jpg,cat,0.2,0.2", POINT),
     ("p.tsv", "Image\tClass\tcx\tcy\na\tcat\t20,0\t10", POINT),
     ("p.csv", "file,label,x,y,width,height\na.jpg,cat,200,100,1000,500", POINT),
     ("p.jsonl", '{"file_name": "a.jpg", "label": "cat", "x": 20, "y": 10}', POINT),
     ("b.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,cat,20,0,60,40", BOX),
     ("b.csv", "file,class,x1,y1,x2,y2,w,h\na.jpg,cat,30,20,10,0,20,20", BOX),
     ("b.csv", "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,10,0,20,20,a.jpg", BOX),
     ("b.csv", "file,class,x_center,y_center,width,height\na.jpg,cat,.2,.2,.2,.4", BOX),
     ("a.json", labelme([shape([[20, 10]])]), POINT),
     ("a.json", labelme([shape([[60, 40], [20, 0]], "rectangle")], imageWidth=200, imageHeight=100), BOX),
     ("a.json", labelme([shape([[20, 10], [26, 18]], "circle")]), BOX),
     ("a.json", labelme([shape([[10, 20], [30, 0]], "line")]), BOX),
     ("a.json", labelme([triangle(10, group_id=0), shape([[30, 20], [25, 15]], "mask", group_id=0)]), BOX),
     ("x.xml", cvat('<points label="cat" points="40,20"/>', more='width="200" height="100"'), POINT),
     ("x.xml", cvat('<box label="cat" xtl="10" ytl="0" xbr="30" ybr="20"/>'), BOX),
     ("x.xml", cvat('<ellipse label="cat" cx="20" cy="10" rx="10" ry="10"/>'), BOX),
     ("x.xml", cvat('<mask label="cat" rle="0, 400" left="10" top="0" width="20" height="20"/>'), BOX),
     ("x.xml", cvat('<skeleton label="cat"><points label="1" points="10,0"/><points label="2" points="30,20"/>'
                    '<points label="3" outside="1" points="90,9"/></skeleton>'), BOX)],
)  # fmt: skip
def test_one_object_reaches_the_details_at_its_place(details, name, content, expected):
    table, notes = details({"a.jpg": jpeg("a"), name: content})
    row = table.loc["a.jpg#cat"]
    assert (row["count"], row["boxes"], row["class_names"]) == (1, [expected], ["cat"])
    assert pd.isna(row["object_size"]) == (expected == POINT)
    assert "outside" not in notes


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_a_point_stays_on_its_object_when_the_photo_is_turned(details, orientation, drawn_on):
    stored = Image.new("L", (40, 20))
    stored.putpixel((30, 4), 255)
    exif = stored.getexif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    # Only a frame of another shape shows that the stored pixels were labelled.
    canvas = stored if drawn_on == "stored" and orientation >= 5 else upright
    x, y = (side + 0.5 for side in canvas.getbbox()[:2])
    labels = labelme([shape([[x, y]])], "a.png", imageWidth=canvas.width, imageHeight=canvas.height)
    table, _ = details({"a.png": encode(stored, exif=exif), "a.json": labels})
    [[left, top, right, bottom]] = table["boxes"].iloc[0]
    assert (left, top) == (right, bottom)
    assert upright.getpixel((int(left * upright.width), int(top * upright.height))) == 255


def test_swapped_axes_are_noticed(details):
    assert "outside their photo" in details({"a.jpg": jpeg("a"), "p.csv": POINTS + "a.jpg,cat,10,90"})[1]


@pytest.mark.skipif(not NUCLEI.is_dir(), reason="The shared data is not here")
def test_the_nuclei_are_read_as_pandas_counts_them():
    expected = pd.read_csv(NUCLEI / "points.csv").groupby(["file_name", "split"]).size()
    questions = questions_about(PhotoFolder(path=str(NUCLEI))).questions
    assert {question.label for question in questions} == {"nuclei"}
    found = {question.photo: question.count for question in questions}
    assert found == expected.droplevel("split").to_dict()
    assert sum(question.split == "test" for question in questions) == 40


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["cat", "dog"])), min_size=1, max_size=12))
def test_every_form_gives_the_same_counts(tmp_path_factory, objects):
    places = {name: [(kind, n + 2) for n, (photo, kind) in enumerate(objects) if photo == name] for name in "abc"}
    forms = [
        {"p.csv": POINTS + "\n".join(f"{photo}.jpg,{kind},{n + 2},5" for n, (photo, kind) in enumerate(objects))},
        {f"{name}.json": labelme([shape([[x, 5]], label=kind) for kind, x in own]) for name, own in places.items()},
        {"x.xml": cvat(*("".join(f'<points label="{k}" points="{x},5"/>' for k, x in own) for own in places.values()))},
    ]
    for labels in forms:
        folder = write(tmp_path_factory.mktemp("form"), labels | {f"{name}.jpg": "" for name in "abc"})
        questions = questions_about(PhotoFolder(path=str(folder), absent=0)).questions
        found = {(question.photo[0], question.class_name): question.count for question in questions}
        assert found == {pair: objects.count(pair) for pair in objects}


def test_a_row_without_a_place_says_that_there_is_none(counts):
    table = POINTS + "a.jpg,cat,5,5\na.jpg,dog,NA,NA\nb.jpg,,,\nc.jpg,dog,5,5\n"
    found = counts(AB | {"c.jpg": "", "unlisted.jpg": "", "p.csv": table})
    assert found == {
        ("a.jpg", "cats"): 1, ("a.jpg", "dogs"): 0, ("b.jpg", "cats"): 0, ("b.jpg", "dogs"): 0, ("c.jpg", "dogs"): 1,
    }  # fmt: skip


def test_the_details_list_every_absent_label_and_none_in_doubt(details):
    rows = "a.jpg,cat,5,5,\nb.jpg,dog,5,5,\nc.jpg,RBC,5,5,\nc.jpg,cat,5,5,1\nc.jpg,dog,,,\n"
    files = {f"{name}.jpg": jpeg(name) for name in "abc"} | {"p.csv": "file_name,label,x,y,difficult\n" + rows}
    wording = {"cat": None, "dog": None, "RBC": "red cells"}
    table, _ = details(files, absent=0.01, labels=wording)
    assert table.loc["a.jpg#cat", "absent_labels"] == ["dogs", "red cells"]
    assert table.loc["c.jpg#RBC", "absent_labels"] == ["dogs"] and table.loc["c.jpg#RBC", "class_names"] == ["RBC"]
    table, _ = details(files, absent=0, labels=wording)
    assert table.loc["a.jpg#cat", "absent_labels"] == [] and table.loc["c.jpg#RBC", "absent_labels"] == ["dogs"]


def test_a_table_gives_splits_groups_and_the_columns_that_describe_a_photo(ask):
    table = "file_name,label,x,y,split,group,site,id\na.jpg,cat,5,5,val,g,north,1\na.jpg,cat,6,5,,g,north,2\n"
    [question] = ask(A | {"p.csv": table}).questions
    assert (question.split, question.group, question.own_columns) == ("validation", "g", {"site": "north"})
    files = AB | {"train.csv": POINTS + "a.jpg,cat,5,5", "test.csv": POINTS + "b.jpg,cat,5,5"}
    assert [question.split for question in ask(files).questions] == ["train", "test"]


def test_columns_names_a_tables_own(ask, counts):
    files = A | {"survey.csv": "Pic;Class;count;GT\na.jpg;cats;9;2"}
    [question] = ask(files, columns={"file_name": "pic", "count": "gt"}).questions
    assert (question.count, question.own_columns) == (2, {"own_count": "9"})
    points = A | {"p.csv": "file,label,y,x\na.jpg,cat,3,4"}
    assert ask(points, columns={"x": "y", "y": "x"}).questions[0].boxes == [(3, 4, 3, 4)]
    with pytest.raises(InputError, match="no column 'truth', which `columns` names"):
        ask(A | {"metadata.csv": "file_name,label,count\na.jpg,cats,1"}, columns={"count": "truth"})
    by_split = {"train.csv": "file,label,count\na.jpg,cats,1", "test.csv": "file,label,count\nb.jpg,cats,2"}
    assert {(q.count, q.split) for q in ask(AB | by_split).questions} == {(1, "train"), (2, "test")}


def test_a_folder_that_was_read_before_is_read_alike_beside_the_new_forms(ask):
    stray = {"a.json": labelme(dots(5)), "p.csv": POINTS + "a.jpg,cat,5,5", "n.csv": "file,label,count\na.jpg,cats,7"}
    for form in ("coco", "voc", "yolo"):
        files = in_format(form, {"a.jpg": ["cat"] * 2}) | stray
        asked = ask(files)
        assert [question.count for question in asked.questions] == [2] and "format: labelme" in " ".join(asked.notes)
    assert ask(files, format="labelme").questions[0].count == 5
    assert ask(files, columns={"count": "count"}).questions[0].count == 7
    assert ask(A | {"a.json": labelme(dots(5)), "classes.txt": "cat"}).questions[0].count == 5


TWO_POINTS = '<points label="cat" points="5,5;9,5"/>'
PIECE = '<polygon label="cat" group_id="{}" points="{},0;9,9;0,9"/>'


@pytest.mark.parametrize(
    "files",
    [{"a.json": labelme([triangle(0, group_id=1), triangle(20, group_id=1), triangle(40, group_id=2)])},
     {"a.json": labelme([*dots(2), *dots(1), triangle(50, label="_background_")], "C:\\old\\renamed.jpg")},
     {"a.json": labelme([{"label": "cat", "points": [[n, 0], [9, 9], [0, 9]]} for n in (1, 2)], flags=None)},
     {"a.json": json.dumps(labelme(dots(2), imageData="A" * 100_000), sort_keys=True)},
     {"labels/a.json": labelme(dots(2), "..\\a.jpg"), "other/a.jpg": ""}, {"renamed.json": labelme(dots(2))},
     {"a.json": labelme(dots(2)), "gone.json": labelme(dots(7))},
     {"x.xml": cvat(TWO_POINTS + '<tag label="cat"/><tag label="night"/>')},
     {"x.xml": cvat(PIECE.format(1, 1) + PIECE.format(1, 2) + PIECE.format(2, 3))},
     {"x.xml": cvat(PIECE.format(0, 1) + PIECE.format(0, 2) + '<points label="cat" outside="1" points="1,1"/>')},
     {"p.csv": POINTS + "a.jpg,cat.,3,3\na.jpg,\uff43at,7,5"},
     {"a.json": labelme([*dots(1), shape([[9, 9]], label="Cat,")])},
     {"p.csv": POINTS + "a.jpg,cat,0,0\na.jpg,Cat,7,5\na.jpg,cat,7.0,5"}],
)  # fmt: skip
def test_two_objects_however_they_are_written(counts, files):
    assert counts(A | files) == {("a.jpg", "cats"): 2}


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"a.json": labelme([shape([[n, 5]], group_id=1) for n in (1, 2)])}, "share a group"),
     ({"a.json": labelme([shape([[2, 2]]), triangle(0)])}, "within a shape"),
     ({"a.json": labelme([*dots(1), shape([], "polygon")])}, "without points"),
     ({"a.json": labelme([shape([[1, 1], [2, 2]], "points")])}, "type `points`"),
     ({"a.json": labelme([shape([[1, 1]], flags={"difficult": True})])}, "difficult"),
     ({"x.xml": cvat(TWO_POINTS, TWO_POINTS, TWO_POINTS)}, "keypoints"),
     ({"x.xml": cvat('<points label="cat" points="1,1"><attribute name="count">5</attribute></points>')}, "several"),
     ({"p.csv": POINTS + "a.jpg,cat,5,5\na.jpg,cat,,"}, "no such object"),
     ({"p.csv": POINTS + "a.jpg,cat,0,0"}, "or for none"),
     ({"p.csv": POINTS + "a.jpg,cat,5,5\n./A.JPG,cat,6,5"}, "in two ways"),
     ({"p.csv": "file,label,x,y,annotator\na.jpg,cat,5,5,Jo\na.jpg,cat,6,5,Al"}, "differ in `annotator`"),
     ({"p.csv": "file,label,x,y,object id\na.jpg,cat,5,5,1\na.jpg,cat,6,5,1"}, "one `object_id`")],
)  # fmt: skip
def test_an_ambiguous_count_is_set_aside_with_its_cause(ask, files, cause):
    with pytest.raises(InputError, match=f"Questions where [^.]*{cause}.*a.jpg#cat"):
        ask(A | files)


@pytest.mark.parametrize(
    ("files", "message"),
    [({"p.csv": POINTS + "a.jpg,cat,5,"}, "line 2: y is empty"), ({"p.csv": POINTS + "a.jpg,,5,5"}, "label is empty"),
     ({"p.csv": POINTS + 'a.jpg,cat,"1,234",5'}, "thousands"), ({"p.csv": POINTS + "a.jpg,cat,5%,5"}, "not a number"),
     ({"p.csv": (POINTS + "a.jpg,cat,5,5").encode("utf-16")}, "not UTF-8"),
     ({"p.csv": "file,label,x,y,split\na.jpg,cat,5,5,train\na.jpg,cat,6,5,test"}, "line 3: split differs"),
     ({"p.csv": "file,label,x,y,w,h\na.jpg,cat,50,5,9,9"}, "corner or its centre"),
     ({"p.csv": "file,label,x,y,score\na.jpg,cat,5,5,0.8"}, "not predictions"),
     ({"p.csv": "file,x,y\na.jpg,5,5"}, "no column named label.*--columns label="),
     ({"n.csv": "file,class,object_count\na.jpg,cats,2"}, "'object_count'.*--columns count="),
     ({"n.csv": "file,label,count,low,high,review\na.jpg,cats,2,1,3,"}, "not predictions"),
     ({"metadata.csv": "file_name,label,count,x,y\na.jpg,cats,1,5,5\na.jpg,cats,1,6,5"}, "If each row is one object"),
     ({"n.csv": "file,label,count\na.jpg,cats,2", "m.csv": "file,label,count\na.jpg,cats,3"}, "rival"),
     ({"a.json": labelme([shape([[1, 1]], score=0.4)])}, "not predictions"),
     ({"a.json": labelme([shape([[1, "left"]])])}, "shapes 1 points 1 2"),
     ({"b.jpg": "", "a.json": labelme(dots(1)), "b.json": ""}, "b.json is not valid JSON"),
     ({"c.json": labelme(dots(1), "c.jpg", imageData="AAAA")}, "photo is not in the folder"),
     ({"a.json": marked(dots(2), checked=False)}, "tick `checked`"),
     ({"x.xml": '<annotations><track label="cat"/></annotations>'}, "CVAT for images"),
     ({"x.xml": cvat('<points label="cat" source="auto" points="1,1"/>')}, "not predictions"),
     ({"x.xml": cvat('<points label="cat" points="1,5,2,5"/>')}, "is no point"),
     ({"x.xml": cvat(TWO_POINTS), "a.json": labelme(dots(1))}, "several formats")],
)  # fmt: skip
def test_a_refusal_names_the_cause(ask, files, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        ask(A | files)


def test_a_tag_is_no_object_and_no_proof_of_absence(counts):
    files = AB | {"c.jpg": "", "x.xml": cvat(TWO_POINTS, '<tag label="cat"/>', "")}
    assert counts(files, absent=0.9, unlabelled="empty") == {("a.jpg", "cats"): 2, ("c.jpg", "cats"): 0}


def test_a_projects_subsets_keep_their_namesakes_apart(ask):
    images = (
        f'<image name="a.jpg" subset="Train">{TWO_POINTS}</image><image name="a.jpg" subset="Test">{PIECE.format(0, 1)}'
    )
    files = {"images/Train/a.jpg": "", "images/Test/a.jpg": "", "x.xml": f"<annotations>{images}</image></annotations>"}
    assert {(question.split, question.count) for question in ask(files).questions} == {("train", 2), ("test", 1)}


def test_only_a_checked_file_is_true_and_an_empty_one_means_none(ask, counts):
    files = AB | {"c.jpg": "", "a.json": marked(dots(2)), "b.json": marked([]), "c.json": marked(dots(3), False)}
    for unlabelled in ("skip", "empty"):
        assert counts(files, absent=0.9, unlabelled=unlabelled) == {("a.jpg", "cats"): 2, ("b.jpg", "cats"): 0}
    assert "tick `checked` under Flags, and save (1): c.json" in " ".join(ask(files).report())
    assert "tick" not in " ".join(ask(files | {"c.json": marked(dots(3))}).report())


def test_the_views_beside_marked_photos_are_neither_namesakes_nor_empty_photos(counts):
    views = {f"fixed/{name}/b.jpg": name for name in ("photos", "points", "plain")}
    files = in_format("voc", {"b.jpg": ["cat"]}) | views | {"fixed/photos/b.json": marked(dots(2))}
    assert counts(files, absent=0.9, unlabelled="empty") == {("b.jpg", "cats"): 1, ("fixed/photos/b.jpg", "cats"): 2}


def test_corrections_join_the_earlier_labels(details):
    files = {f"images/{name}.jpg": jpeg(name) for name in "abc"} | {
        "train.json": coco({"a.jpg": ["RBC", "WBC"]}),
        "test.json": coco({"b.jpg": ["RBC", "WBC", "WBC"], "c.jpg": ["RBC"]}),
        "marked/b.jpg": jpeg("b"),
        "marked/b.json": marked(dots(4, "red cells"), counted=["red cells"]),
        "marked/c.jpg": jpeg("c"),
        "marked/c.json": marked(dots(9, "red cells"), checked=False),
        "marked/a.jpg": jpeg("namesake"),
        "marked/a.json": marked(dots(3, "red cells")),
    }
    table, _ = details(files, labels={"RBC": "red cells", "WBC": None}, absent=0.9)
    assert table["count"].to_dict() == {
        "images/a.jpg#RBC": 1, "images/a.jpg#WBC": 1, "images/b.jpg#WBC": 2, "images/c.jpg#RBC": 1,
        "images/c.jpg#WBC": 0, "marked/a.jpg#RBC": 3, "marked/b.jpg#RBC": 4,
    }  # fmt: skip
    assert table.loc["marked/b.jpg#RBC", "split"] == "test" != table.loc["marked/a.jpg#RBC", "split"]
    assert table.loc["marked/a.jpg#RBC", "absent_labels"] == table.loc["images/b.jpg#WBC", "absent_labels"] == []
