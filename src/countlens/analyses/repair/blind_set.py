"""What side effects are measured on: tasks and images that training never meets, not even as anchors.

The anchors ask to describe or name what a scene shows, for facts about a topic, and for arithmetic. These ask to read,
to locate and to rewrite. Half of them call for digits, since that is where a change to the digits' rows shows.
"""

import io
import math
from collections.abc import Callable, Iterator

import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from countlens.datasets.file import Row

PHOTO_QUESTIONS = ["Was this taken indoors or outdoors?", "Guess the photographer's profession."]
_PHOTOS = 24
_SIDE = 384
_PAPERS = ["#fdf6e3", "#dbeafe", "#fde2e4", "#e2f0cb", "#eeeeee", "#ffe8b3"]
_INK = "#1f2937"


def _sign(pen: ImageDraw.ImageDraw, text: str) -> None:
    pen.rounded_rectangle((30, 120, 354, 264), 18, "white", _INK, 6)
    pen.text((192, 192), text, _INK, ImageFont.load_default(72), "mm")


def _clock(pen: ImageDraw.ImageDraw, hour: str) -> None:
    def at(turn: float, radius: int) -> tuple[float, float]:
        return 192 + radius * math.sin(turn * math.tau), 192 - radius * math.cos(turn * math.tau)

    pen.circle((192, 192), 170, "white", _INK, 6)
    for mark in range(1, 13):
        pen.text(at(mark / 12, 140), str(mark), _INK, ImageFont.load_default(32), "mm")
    pen.line([at(int(hour) / 12, 80), (192, 192), at(0, 115)], _INK, 9)


def _chart(pen: ImageDraw.ImageDraw, heights: str) -> None:
    for index, (city, height) in enumerate(zip(("Oslo", "Lima", "Cairo"), map(int, heights.split()), strict=True)):
        left, top = 40 + 110 * index, 330 - 3 * height
        pen.rectangle((left, top, left + 80, 330), "#64748b")
        for y, text in ((top - 18, str(height)), (355, city)):
            pen.text((left + 40, y), text, _INK, ImageFont.load_default(26), "mm")


_PICTURES: dict[str, tuple[Callable[[ImageDraw.ImageDraw, str], None], list[str], list[str]]] = {
    "reading words": (_sign, ["EXIT", "Bakery", "OPEN", "Dentist", "Taxi", "SLOW"],
                      ["Transcribe the sign.", "Would a driver need to obey this?"]),
    "reading digits": (_sign, ["Gate 7", "1984", "$4.50", "Bus 62", "0800", "No. 13"],
                       ["Transcribe the sign.", "Which numeral does the sign end with?"]),
    "reading a clock": (_clock, ["1", "3", "4", "7", "9", "10"], ["What time is it?", "Is it still morning?"]),
    "reading a chart": (_chart, ["20 55 80", "90 14 37", "42 75 9", "63 28 51", "7 33 18", "86 70 94"],
                        ["Which city has the tallest bar?", "What value does Lima have?"]),
}  # fmt: skip

_SENTENCES = [
    "The soup was cold again",
    "My sister loves her new job",
    "Our flight leaves at dawn",
    "Nobody fixed the roof",
]
_TEXTS = {
    "rewriting": {
        "Translate into French: {}.": _SENTENCES,
        "Does this sound happy or sad? {}.": _SENTENCES,
        "Rephrase more politely: {}.": _SENTENCES,
        "Correct the grammar: {}.": ["She go home", "Him and me was late", "They has no dog", "I seen it"],
        "What is the opposite of {}?": ["narrow", "generous", "early", "noisy"],
        "Spell {} backwards.": ["lamp", "river", "honey", "desk"],
    },
    "rewriting with digits": {
        "Reformat as YYYY-MM-DD: {}": ["3 May 1999", "July 14, 2021", "28.2.1870", "1st of October 2005"],
        "Express {} in Arabic numerals.": ["XIV", "VII", "MCMLX", "XXIX"],
        "Complete this Python code: {}": ["for i in range(", "x = items[", "sys.exit(", "port ="],
        "Extract the postcode: {}": ["Elm Road, Dover 19901", "75008 Paris", "Via Po, 10124 Turin", "Ames IA 50010"],
        "Which HTTP status means {}?": ["not found", "success", "forbidden", "server error"],
        "Encode as JSON: {}": ["Mia, aged 6", "size 42, in stock", "page 3 of 9", "version 2.1"],
    },
}


def blind_pictures() -> Iterator[Row]:
    """Each has its `task` and two `questions`. The questions about one picture are a `group`."""
    for task, (draw, contents, questions) in _PICTURES.items():
        for paper, content in zip(_PAPERS, contents, strict=True):
            image = Image.new("RGB", (_SIDE, _SIDE), paper)
            draw(ImageDraw.Draw(image), content)
            image.save(data := io.BytesIO(), "PNG")
            name = f"{task}: {content}"
            yield {"id": name, "group": name, "task": task, "questions": questions, "image": {"bytes": data.getvalue()}}


def blind_texts() -> Iterator[Row]:
    """The prompts of one form are a `group`."""
    for task, forms in _TEXTS.items():
        for form, fillings in forms.items():
            for text in map(form.format, fillings):
                yield {"id": text, "group": form, "task": task, "questions": [text]}


def blind_photos(samples: pd.DataFrame, among: int) -> list[int]:
    """The positions of a dataset's share of the photographs: from its test split, and one of each group."""
    tested = samples[samples["split"] == "test"] if "split" in samples else samples
    return sorted(tested.drop_duplicates("group").sample(frac=1, random_state=0).index[: -(-_PHOTOS // among)])
