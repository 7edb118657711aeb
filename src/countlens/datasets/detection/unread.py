"""Forms of labels that countlens doesn't read. Each is refused by its name, with what to give instead."""

import posixpath
from typing import NamedTuple

from countlens.core.errors import InputError
from countlens.datasets.detection.folder import Folder
from countlens.datasets.detection.marks import NOT_PREDICTIONS
from countlens.datasets.photos.splits import listing

_TABLE = "a metadata.csv with the columns file_name, label and count"
_EXPORT = f"Export the labels as COCO JSON, Pascal VOC or YOLO, or give the counts in {_TABLE}."
_POINTS = "a CSV file with the columns file_name, label, x and y, and a row for each object"
_COUNT = f"Write the points into {_POINTS}, or the counts into {_TABLE}."
_AS_SHIPPED = (
    "For FSC-147 itself, run `countlens evaluate MODEL fsc147 --source FOLDER`. Where such a file names each photo's "
    f"class, as PairTally's does, add --columns count=points,label=positive_prompt. {_COUNT}"
)
_TABLES = (".csv", ".tsv")
_JSON = (".json", ".jsonl", ".ndjson")
_NUMBER = rb"-?[\d.]+[ ,]+"
_MOST_TRIED = 20  # Files of each suffix in each folder
_HEAD = 2**16


class _Form(NamedTuple):
    """It is known by a file with one of the `suffixes`, whose first bytes hold all the `patterns`."""

    name: str
    suffixes: tuple[str, ...]
    patterns: tuple[bytes, ...]
    advice: str = _EXPORT


_FORMS = (
    _Form(
        "VGG Image Annotator (VIA) labels",
        _JSON + _TABLES,
        (rb"shape_attributes|_via_",),
        f"Export boxes or polygons from VIA as COCO JSON. {_COUNT}",
    ),
    _Form("CreateML JSON", _JSON, (rb'"annotations?"', rb'"coordinates"')),
    _Form("FSC-147's JSON of points", _JSON, (rb'"box_examples_(coordinates|path)"',), _AS_SHIPPED),
    _Form(
        "Label Studio's own export",
        _JSON + _TABLES,
        (rb"(rectangle|polygon|keypoint|brush|ellipse)labels",),
        f"Export boxes or polygons from Label Studio as COCO. {_COUNT}",
    ),
    _Form("a backup of a CVAT task", _JSON, (rb'"shapes"', rb'"tracks"'), f'Export it as "CVAT for images". {_COUNT}'),
    _Form("Supervisely JSON", _JSON, (rb'"classTitle"',)),
    _Form("Datumaro JSON", _JSON, (rb'"items"', rb'"label_id"')),
    _Form("Labelbox JSON", _JSON, (rb'"data_row"|"Labeled Data"',)),
    _Form("a SageMaker Ground Truth manifest", (*_JSON, ".manifest"), (rb'"source-ref"',)),
    _Form("COCO's panoptic labels", _JSON, (rb'"segments_info"',), "Give the instances_*.json instead."),
    _Form("COCO's captions", _JSON, (rb'"image_id"', rb'"caption"'), "Give the instances_*.json instead."),
    _Form("a detector's results", _JSON, (rb'"image_id"', rb'"score"'), NOT_PREDICTIONS),
    _Form("Hugging Face's metadata with a list of objects", _JSON, (rb'"objects"', rb'"bbox')),
    _Form("CrowdHuman's ODGT", (".odgt",), ()),
    _Form("ImageJ's Cell Counter XML", (".xml",), (rb"<CellCounter_Marker_File",), _COUNT),
    _Form(
        "DOTA's oriented boxes (YOLOv5 OBB, labelTxt)",
        (".txt",),
        (rb"(?m)^(" + _NUMBER + rb"){8}[^\W\d]",),
        f"Export the labels as YOLOv8 oriented boxes or as COCO JSON, or give the counts in {_TABLE}.",
    ),
    _Form("KITTI's labels", (".txt",), (rb"\A[A-Za-z]\S* (" + _NUMBER + rb"){13}",)),
    _Form("MOT's or VisDrone's rows of boxes", (".txt",), (rb"\A(-?[\d.]+,){7,9}-?[\d.]+,?\s",)),
    _Form("a list of boxes for Keras YOLO", (".txt",), (rb"(?i)\A[^\n]*\.(jpe?g|png) (\d+,){4}\d",)),
    _Form("a MATLAB file, such as ShanghaiTech's points", (".mat",), (), _COUNT),
    _Form("arrays, such as density maps or points", (".npy", ".npz", ".h5", ".hdf5"), (), _COUNT),
    _Form("TFRecord labels", (".tfrecord", ".tfrecords", ".record"), ()),
    _Form("a spreadsheet", (".xlsx", ".xls", ".ods"), (), f'Save it as "CSV UTF-8", as {_TABLE}, or as {_POINTS}.'),
)
_NAMELESS_YOLO = _Form(
    "YOLO labels without the classes' names",
    (".txt",),
    (rb"\A\W*\d+( +[01]?\.\d+){4}",),
    "Add a classes.txt with a name on each line, or a data.yaml with `names`.",
)


def refuse_known_form(folder: Folder, files: list[str] | None = None, has_names: bool = True) -> None:
    """Raise if one of the `files`, or else of the folder's, has labels in a form that is not read."""
    tried = _a_few_of_each(folder.files) if files is None else files
    for form in _FORMS if has_names else (*_FORMS, _NAMELESS_YOLO):
        _refuse(form, folder, tried)


def refuse_table(folder: Folder) -> None:
    """Raise if the folder has a table, with what keeps the likeliest one from being read."""
    tables = [folder.table(file) for file in _a_few_of_each(folder.ending_in(*_TABLES))]
    if not tables:
        return
    table = max(tables, key=lambda table: (-len(table.lacking), len(table.names & {"file_name", "label", "count"})))
    if table.lists_counts:
        raise InputError(
            f"{table.path} is a table of counts. Such a table is read at the top of the folder or in each split's "
            "subfolder, if the photos have no `format` in the config."
        )
    if not table.lists_objects:
        raise table.why_unread()


def other_files(folder: Folder) -> str:
    """A sentence that names the files which may hold labels, if there are any."""
    files = folder.ending_in(*_TABLES, *_JSON, ".xml", ".txt", ".parquet", ".zip")
    return f"These files are in no form that it knows: {listing(files)}. " if files else ""


def _refuse(form: _Form, folder: Folder, files: list[str]) -> None:
    for file in files:
        if not file.lower().endswith(form.suffixes):
            continue
        if all(folder.opens_with(file, pattern, _HEAD) for pattern in form.patterns):
            raise InputError(f"{folder.root / file} holds {form.name}, which countlens doesn't read. {form.advice}")


def _a_few_of_each(files: list[str]) -> list[str]:
    kinds: dict[tuple[str, str], list[str]] = {}
    for file in files:
        kinds.setdefault((posixpath.dirname(file), posixpath.splitext(file)[1]), []).append(file)
    few = []
    for same_kind in kinds.values():
        few += same_kind[:_MOST_TRIED]
    return few
