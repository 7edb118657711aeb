"""docs/explore.ipynb on studies that lack what the quick study has."""

import json
from pathlib import Path

import pandas as pd
import pytest

from countlens.core.parquet import write_parquet
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp, write_dataset
from tests.inference.stamps import answers_stamp
from tests.workflow.studies import photo

NOTEBOOK = Path(__file__).parents[1] / "docs/explore.ipynb"
CELLS = [cell for cell in json.loads(NOTEBOOK.read_text())["cells"] if cell["cell_type"] == "code"]


@pytest.mark.parametrize(
    ("raw", "said"),
    [("2", "The truth is 3, and the answer was '2'."), ("3", "There is no miss"), (None, "has no answers")],
)
def test_it_runs_without_tables_states_misses_or_answers(tmp_path, capsys, raw, said):
    dataset = tmp_path / "results/datasets/yard.parquet"
    samples = pd.DataFrame({"id": ["a"], "label": "cats", "count": 3, "group": 0})
    write_dataset(dataset, samples, [("a.png", photo(3))], DatasetStamp(photos=True))
    if raw:
        answers = pd.DataFrame({"id": ["a"], "prompt": "open", "question": "How many?", "truth": 3, "raw": raw})
        stamp = answers_stamp(content=read_stamp(dataset, DatasetStamp).content)
        write_parquet(tmp_path / "results/answers/m/yard.parquet", answers, stamp)
    code = "\n".join("".join(cell["source"]) for cell in CELLS)
    exec(code.replace('FOLDER = ".."', f"FOLDER = {str(tmp_path)!r}"), {})
    printed = capsys.readouterr().out
    assert said in printed
    assert "No states to show" in printed


def test_it_is_stored_with_its_output():
    assert all(cell["outputs"] for cell in CELLS)
    assert {output["output_type"] for cell in CELLS for output in cell["outputs"]}.isdisjoint({"error"})
