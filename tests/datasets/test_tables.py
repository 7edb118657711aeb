import csv
import itertools

import pytest

from countlens.core.errors import InputError
from countlens.datasets.tables import read_table

ANSWERS = [
    "I see apples, pears, and plums.\n\nIn all, then, 3.",
    "1,2,3\n4,5,6\n7,8,9",
    "\n3\n",
    "\n1, 2,",
    "\nFirst,then,",
    ", so\nwe have, I think,",
    '```csv\nfile,count,"note"\na.png,3,x\nb.png,4,y\n```',
]


@pytest.mark.parametrize("columns", list(itertools.permutations(["id", "truth", "answer"])))
def test_answers_of_many_lines_are_read_whole(tmp_path, columns):
    with (tmp_path / "log.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({"id": n, "truth": 3, "answer": answer} for n, answer in enumerate(ANSWERS))
    records = read_table(tmp_path / "log.csv", ["answer", "truth"])
    assert [(record.cells["answer"], record.problem) for record in records] == [(answer, None) for answer in ANSWERS]


def test_a_very_long_answer_is_read(tmp_path):
    (tmp_path / "log.csv").write_text("truth,answer\n3," + "so " * 100_000)
    assert len(read_table(tmp_path / "log.csv", ["answer"])[0].cells["answer"]) == 300_000


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
@pytest.mark.parametrize("columns", list(itertools.permutations(["label", "size", "notes"])))
def test_ditto_marks_are_named_in_any_table(tmp_path, columns, separator):
    rows = [{"label": "cups", "size": "2.5", "notes": note} for note in ("guess", '"', "", '"')]
    lines = [columns, *([row[name] for name in columns] for row in rows)]
    (tmp_path / "t.csv").write_text("\n".join(map(separator.join, lines)))
    with pytest.raises(InputError, match=r"line 3: .*line 5.*ditto"):
        read_table(tmp_path / "t.csv", ["label", "size"])
