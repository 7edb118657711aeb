"""From a config and planted answers to contrasts.csv and its sentences."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from countlens.analyses.contrasts.figures import draw
from countlens.analyses.contrasts.findings import FINDINGS
from countlens.analyses.contrasts.plan import Contrasts
from countlens.analyses.contrasts.tables import make
from countlens.analyses.plan import Plan
from countlens.analyses.steps import photos_origin
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.datasets.file import DatasetStamp, read_samples, write_dataset
from countlens.datasets.scenes.settings import design
from countlens.inference.specs import AnswersStamp
from countlens.scoring.intervals import unpaired_difference
from countlens.study.loading import load_config
from tests.analyses.wording import findings, in_full
from tests.report.labels import collisions

MODEL = "smolvlm-500m"
BASELINE = {"objects": ["red square", "green star"], "counts": [1, 2, 3, 4], "chains": 8}


@pytest.fixture(autouse=True)
def in_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_of(baseline=None, **sets):
    stimuli = {"baseline": BASELINE | (baseline or {}), **sets}
    return Plan(load_config({"models": [MODEL], "datasets": list(stimuli), "stimuli": stimuli}))


def store(plan, name, samples, said):
    """The dataset without its images, and the answers to its first way of asking."""
    dataset = Path(f"results/datasets/{name}.parquet")
    write_dataset(dataset, samples, [("", b"")] * len(samples), DatasetStamp())
    asking = plan.main_asking(MODEL, name)
    run = {"model": MODEL, "checkpoint": "c", "revision": "r", "dtype": "float32", "device": "cpu", "batch_size": 1}
    stamp = AnswersStamp(**run, content=read_samples(dataset)[1].content, settings=asking, prompt="closed")
    answers = samples[["id"]].assign(prompt="closed", question="How many?", truth=samples["count"], raw=said)
    write_parquet(Path(f"results/answers/{MODEL}/{name}.parquet"), answers.astype({"raw": str}), stamp)


def table_of(plan):
    analysis = Contrasts(plan)
    return make(analysis.input_paths(), {}, analysis.options().model_dump(mode="json"))["contrasts"]


def contrasted(plan, largest_answer=2):
    """The model counts the baseline right, and the other sets only up to `largest_answer`."""
    for name in plan.datasets:
        samples = design(plan.scenes(name))
        store(plan, name, samples, samples["count"].clip(upper=None if name == "baseline" else largest_answer))
    return table_of(plan)


def words(plan, table):
    found = findings(FINDINGS, plan, contrasts=table)
    (answer,) = found.answers()
    return answer.text, in_full(found.of(MODEL))


def test_a_planted_loss_is_found_and_put_down_to_its_one_factor():
    plan = plan_of(noisy={"background": "noise"}, small={"object_size": 0.5})
    table = contrasted(plan)
    expected = {"n": 64, "groups": 8, "accuracy": 50, "reference_accuracy": 100, "difference": -50}
    expected |= {"error_difference": (1 + 2) / 4, "p_value": 2 / 2**8, "p_holm": 2 * 2 / 2**8}
    assert dict(table.iloc[0][list(expected)]) == pytest.approx(expected)
    assert list(table["differs"]) == ["background", "object size"]

    answer, in_detail = words(plan, table)
    assert answer.startswith(f"Yes: {MODEL} is right in 50% on noisy, and 100% on baseline")
    assert "differ only in the background; accuracy differs clearly in 2 of the 2" in answer
    assert "-50 points" in in_detail and "not clear" not in in_detail
    figure = draw("contrasts", {"contrasts": table}, [MODEL])
    assert figure.axes[0].get_yticklabels()[0].get_text() == "noisy against baseline, closed\n(background)"
    assert collisions(figure) == []


@pytest.mark.parametrize(
    ("keys", "differs", "paired", "sizes"),
    [
        ({"overlap": 0.3, "chains": 6}, "overlap", True, (48, 48)),
        ({"overlap": 0.3, "objects": ["green star"]}, "overlap", True, (32, 32)),
        ({"objects": ["blue plus", "cyan plus", "cyan star"]}, "objects", True, (96, 64)),
        ({"kind": "distractors", "types": ["small red star"], "numbers": [1, 2]}, "distractors", True, (128, 64)),
        ({"overlap": 0.3, "background": "grey"}, "background; overlap", True, (64, 64)),
        ({"overlap": 0.3, "counts": [3, 4, 5]}, "overlap; options", True, (32, 32)),
        ({"overlap": 0.3, "seed": 1}, "overlap; layouts", False, (64, 64)),
        ({"counts": [3, 4, 5]}, "counts; options", False, (48, 64)),
        ({"kind": "clustered"}, "arrangement", False, (64, 64)),
        ({"grid": 5}, "grid", False, (64, 64)),
    ],
)
def test_all_that_differs_is_named_and_only_equal_layouts_are_paired(keys, differs, paired, sizes):
    plan = plan_of(mine=keys)
    table = contrasted(plan)
    assert tuple(table.iloc[0][["differs", "paired", "n", "reference_n"]]) == (differs, paired, *sizes)
    answer, in_detail = words(plan, table)
    has_one_cause = paired and ";" not in differs
    assert answer.startswith("Yes") == ("differ only in" in in_detail) == has_one_cause
    assert ("paired by layout" in in_detail) == paired != ("not paired" in in_detail)


def test_a_set_is_contrasted_with_the_one_that_it_differs_from():
    plan = plan_of({"kind": "independent"}, grey={"background": "grey"}, both={"differs_from": "grey", "overlap": 0.3})
    row = contrasted(plan).iloc[1]
    assert tuple(row[["reference", "differs", "paired", "difference", "groups"]]) == ("grey", "overlap", True, 0, 64)


@pytest.mark.parametrize(
    ("chains", "largest_answer", "beginning"),
    [(6, 2, "This study can't tell: with 2 contrasts, a difference can be clear only from 7"), (7, 9, "No condition")],
)
def test_too_few_layouts_are_told_from_no_difference(chains, largest_answer, beginning):
    plan = plan_of({"chains": chains}, noisy={"background": "noise"}, grey={"background": "grey"})
    answer, in_detail = words(plan, contrasted(plan, largest_answer))
    assert answer.startswith(beginning) and "; clear" not in in_detail


def test_a_study_with_nothing_to_contrast_leaves_the_analysis_out():
    assert not Contrasts(Plan(load_config({}))).results()
    assert not Contrasts(plan_of(more={"chains": 9}, same={"background": "#000000"})).results()
    alone = Contrasts(Plan(load_config({"datasets": ["mine"], "stimuli": {"mine": {"overlap": 0.3}}})))
    assert not alone.results() and "not asked about baseline" in dict(alone.left_out())[MODEL]


def photo_plan(contrast):
    Path("park").mkdir(exist_ok=True)
    for name in "ab":
        Image.new("RGB", (8, 8)).save(f"park/{name}.png")
    Path("park/metadata.csv").write_text("file_name,label,count,Light,site\na.png,cats,1,Day,x\nb.png,cats,1,night,x\n")
    photos = {"park": {"path": "park", "contrast": contrast}}
    return Plan(load_config({"models": [MODEL], "datasets": [], "photos": photos}))


def contrasted_photos(rows, contrast="light"):
    """Each row has a photo's group, its light and the model's answer. The true count is 1."""
    plan = photo_plan(contrast)
    photos = pd.DataFrame(rows, columns=["group", "own/light", "said"]).assign(label="cats", count=1, scored=True)
    photos["id"] = photos.index.astype(str)
    store(plan, "park", photos[["id", "label", "count", "group"]], photos["said"])
    write_parquet(Path("results/photos/park.parquet"), photos[["id", "own/light", "scored"]], DatasetStamp())
    table = table_of(plan)
    return table.iloc[0], words(plan, table)


def test_photos_of_the_same_groups_are_paired_and_no_group_weighs_more_on_one_side():
    # The light makes no difference within any group, but the easy groups have more photos by day.
    rows = [("only by day", "day", 1), ("unknown", None, 5)]
    for group in range(8):
        rows += [(f"easy {group}", light, 1) for light in ("day", "Day ", "day", "night")]
        rows += [(f"hard {group}", light, 2) for light in ("day", "night", "night", "night")]
    row, (answer, in_detail) = contrasted_photos(rows)
    assert tuple(row[["condition", "reference", "differs"]]) == ("light = night", "light = day", "light")
    assert tuple(row[["paired", "groups", "n", "reference_n", "accuracy", "difference"]]) == (True, 16, 32, 32, 50, 0)
    assert answer.startswith("No condition") and "paired by group" in in_detail


def test_photos_of_different_groups_are_not_paired_and_their_column_is_not_blamed():
    rows = [(f"day {n}", "day", 1 + (n < 1)) for n in range(8)] + [(f"night {n}", "night", 2) for n in range(6)]
    row, (answer, in_detail) = contrasted_photos(rows, {"Light": "Night"})
    assert tuple(row[["condition", "paired", "groups", "difference"]]) == ("light = day", False, 6, 87.5)
    assert row["p_value"] == pytest.approx(2 * stats.fisher_exact([[7, 1], [0, 6]], "greater").pvalue)
    assert answer.startswith("There is a difference") and "the light need not be the cause" in answer
    assert "paired by" not in in_detail


@pytest.mark.parametrize(
    ("contrast", "message"),
    [("ligt", "Did you mean 'light'"), ("site", "'site' has 1"), ({"light": "dusk"}, "no row has the light 'dusk'")],
)
def test_a_column_that_gives_no_contrast_is_refused(contrast, message):
    with pytest.raises(InputError, match=f"photos.park.contrast: .*{message}"):
        photo_plan(contrast)


def test_contrasting_a_column_changes_no_key():
    assert photos_origin(photo_plan("light"), "park") == photos_origin(photo_plan(None), "park")


def test_an_unpaired_interval_is_newcombes():
    # Newcombe (1998), Statistics in Medicine 17, 873, Table II, method 10: 56/70 - 48/80 gives 0.0524 to 0.3339.
    # Ours is a little wider, since it takes its variance from the groups, with Student's t.
    first, second = np.arange(70) < 56, np.arange(80) < 48
    value, low, high, _ = unpaired_difference(first, range(70), second, range(80))
    assert (value, low, high) == pytest.approx((20, 5.24, 33.39), abs=0.8)
