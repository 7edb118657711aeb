"""Images that a download lost are named beside the results that lack them."""

from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from countlens.analyses.losses import losses_of
from countlens.analyses.plan import Plan
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.report.figures import topics_by_section
from countlens.study import closing
from countlens.study.loading import load_config
from countlens.study.outline import Outline
from tests.report.test_words import ACCURACY, CONFIG

STORED_EARLIER = (
    "Lost 1,000 of 4,000 images (25.0%; 1000 HTTP 404), which leaves 2,190 train, 405 validation, 405 test."
)
NOTE = STORED_EARLIER.replace("), which", "), among them 135 of the 540 test images, which")
LOSS = (
    "The dataset bpc lacks 1,000 of its 4,000 images (25%), among them 135 of its 540 test images (25%), so its "
    "results cover only the rest."
)


@pytest.fixture(autouse=True)
def in_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(name, *notes):
    write_dataset(
        Path(f"results/datasets/{name}.parquet"), pd.DataFrame({"id": ["a"]}), [("", b"")], DatasetStamp(notes=notes)
    )


def test_each_kind_of_note_on_lost_images_is_read_and_no_other():
    store("bpc", "Some other note.", STORED_EARLIER)
    store("vaquum", "3 of the 600 FSC-147 images are missing from x", "40 of the 400 Visual Genome images are missing")
    store("whole", "The metadata leaves out 3 of the folder's photos: Lost 1 of 2 images.png.")
    earlier, vaquum = losses_of(["bpc", "vaquum", "whole", "absent", "bpc"])
    assert earlier == "The dataset bpc lacks 1,000 of its 4,000 images (25%), so its results cover only the rest."
    assert "lacks 3 of its 600 FSC-147 images (0.5%) and 40 of its 400 Visual Genome images (10%)" in vaquum


def test_the_loss_follows_only_the_sentences_about_its_dataset_and_is_a_warning():
    store("bpc", NOTE)
    Path(ACCURACY).parent.mkdir()
    rows = [f"m,{dataset},open,144,20,28,21,37,0,11\n" for dataset in ("baseline", "bpc")]
    Path(ACCURACY).write_text("model,dataset,prompt,n,groups,accuracy,ci_low,ci_high,unparsed,chance\n" + "".join(rows))
    outline = Outline(Plan(load_config(CONFIG | {"datasets": ["baseline", "bpc"]})))
    lines = closing.headlines(outline, {ACCURACY, "results/datasets/bpc.parquet"}).splitlines()
    sentence, warning = (line for line in lines if LOSS in line)
    assert sentence.startswith("  On the photos called bpc") and warning == f"Warning: {LOSS}"


def test_the_loss_stands_under_the_figures_that_show_its_dataset():
    store("bpc", NOTE)
    Path("results/figures/confusion").mkdir(parents=True)
    paths = [Path(f"results/figures/confusion/{model}.png") for model in "mn"]
    for path in paths:
        Image.new("RGB", (8, 8)).save(path, dpi=(100, 100))
    confusion = pd.DataFrame({"model": list("mmn"), "dataset": ["baseline", "bpc", "baseline"]})
    tables = {"confusion": confusion.assign(prompt="open", truth=1, predicted=1, n=1)}
    ((topic,),) = topics_by_section(paths, list("mn"), tables).values()
    assert [figure.losses for figure in topic.figures] == [[LOSS], []]
