"""Small copies of public benchmarks, each in the layout in which it ships."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.datasets.photos import encode, photo, sha256

FSC147 = {
    "train": {f"{number}.jpg": (("geese", "bricks", "cups")[number % 5 // 2], 2 + number % 3) for number in range(30)},
    "val": {"100.jpg": ("ants", 9)},
    "test": {"200.jpg": ("sea shells", 8), "201.jpg": ("apples", 40), "202.jpg": ("apples", 13)},
}


def hub_image(number):
    return {"bytes": photo(number), "path": "image.jpeg"}


def parquet(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)
    return path


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def countqa(folder):
    """Two shards. The last row has the first one's image and question, with another answer."""

    def row(number, answers, objects):
        questions = [f"How many {things} are there?" for things in answers]
        return {
            "image": hub_image(number),
            "questions": questions,
            "answers": list(answers.values()),
            "objects": objects,
            "is_focused": number == 0,
        }

    first = [row(0, {"pens": "10"}, ["pen"]), row(1, {"cups": "20", "red jars": "0"}, ["jar", "cup"])]
    parquet(folder / "data/test-00000-of-00002.parquet", first)
    parquet(folder / "data/test-00001-of-00002.parquet", [row(2, {"nails": "400"}, []), row(0, {"pens": "14"}, [])])
    return folder


TALLYQA = [
    (7, "How many dogs are there?", 2, True),
    (8, "How many cars?", 0, True),
    (7, "How many dogs are wet?", 1, False),
]


def tallyqa_on_hub(folder):
    rows = []
    for number in (7, 8):
        qa = [
            {"question": text, "answer": str(n), "is_simple": simple}
            for own, text, n, simple in TALLYQA
            if own == number
        ]
        rows.append({"image": hub_image(number), "qa": qa})
    parquet(folder / "data/test-00000-of-00001.parquet", rows)
    return folder


def tallyqa_archive(folder):
    rows = [
        {"image": f"VG_100K_2/{number}.jpg", "image_id": number, "question": text, "answer": n, "issimple": simple}
        for number, text, n, simple in TALLYQA
    ]
    photos = {f"genome/VG_100K_2/{number}.jpg": photo(number) for number in (7, 8)}
    return write_files(folder, {"test.json": rows, "train.json": rows[:1]} | photos)


def fsc147(folder):
    """Each photo is 200 x 100 pixels, and its point number n lies at (4 n + 2, 25)."""
    photos = {name: subject for split in FSC147.values() for name, subject in split.items()}
    points = {
        name: {"points": [[4 * n + 2, 25] for n in range(count)], "box_examples_coordinates": [[[0, 0]] * 4] * 3}
        for name, (_, count) in photos.items()
    }
    files = {
        "data/Train_Test_Val_FSC_147.json": {split: list(own) for split, own in FSC147.items()} | {"test_coco": []},
        "data/ImageClasses_FSC147.txt": "".join(f"{name}\t{label}\n" for name, (label, _) in photos.items()),
        "data/annotation_FSC147_384.json": points,
    }
    for number, name in enumerate(photos):
        files[f"data/images_384_VarV2/{name}"] = encode(Image.new("RGB", (200, 100), (7 * number, 0, 0)))
    return write_files(folder, files)


def pixmo_count(folder, urls):
    rows = [
        {
            "image_url": url,
            "image_sha256": sha256(photo(n)),
            "count": 10 - n,
            "points": {"x": [], "y": []},
            "label": "cats",
        }
        for n, url in enumerate(urls)
    ]
    parquet(folder / "data/test-00000-of-00001.parquet", rows)
    return folder
