"""The tables, figures and sentences about ways of asking, from made-up answers."""

import json
import math

import pandas as pd
import pytest
from scipy import stats

from countlens.analyses.counting.warnings import ReadabilityRow, unreadable
from countlens.analyses.plan import Plan
from countlens.analyses.ways.figures import draw
from countlens.analyses.ways.findings import FINDINGS
from countlens.analyses.ways.plan import Ways
from countlens.analyses.ways.tables import make
from countlens.core.parquet import write_parquet
from countlens.core.stamps import Stamp, read_stamp
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.inference.specs import AnswersStamp, Asking, WayOfAsking
from countlens.study.loading import load_config
from tests.analyses.wording import findings, in_full
from tests.workflow.studies import photo

N = 12
BOXES = [[0.1, 0.6, 0.3, 0.8], [0.6, 0.1, 0.8, 0.3]]  # Two cats in each photo
SPARSE = {"datasets": ["mine"], "stimuli": {"mine": {"kind": "chains", "counts": [5, 20, 50]}}}


def tables(folder, by_way, checkpoint="org/seer", scale=None, boxes=BOXES, counts=2):
    """`by_way` has the cells of each way's answers: a list of N, or one value for all."""
    ids = [str(index) for index in range(N)]
    dataset, details, answers = (
        folder / "baseline.parquet",
        folder / "d/baseline.parquet",
        folder / "m/baseline.parquet",
    )
    samples = pd.DataFrame({"id": ids, "label": "cats", "count": counts, "group": ids})
    write_dataset(dataset, samples, [("a.png", photo(2))] * N, DatasetStamp(photos=True))
    write_parquet(details, pd.DataFrame({"id": ids, "boxes": json.dumps(boxes)}), Stamp())
    usual = {"id": ids, "question": "How many?", "truth": 2, "cut_off": False}
    frames = [pd.DataFrame(usual | {"prompt": name} | cells) for name, cells in by_way.items()]
    stamp = AnswersStamp(
        model="m",
        checkpoint=checkpoint,
        revision="r",
        dtype="float32",
        device="cpu",
        batch_size=1,
        content=read_stamp(dataset, DatasetStamp).content,
        settings=Asking(dtype="float32", ways=[WayOfAsking(name=name, scale=scale) for name in by_way]),
        prompt="open",
    )
    write_parquet(answers, pd.concat(frames), stamp)
    return make({"datasets": [dataset], "answers": [answers], "details": [details]}, {})


def right_in(n, wrong="5"):
    return {"raw": ["2"] * n + [wrong] * (N - n)}


def worded(made, plan=None):
    return findings(FINDINGS, plan, **made)


def test_pairs_get_mcnemars_test_with_holms_correction_and_their_cost(tmp_path):
    tiles = json.dumps([{"raw": raw, "cut_off": False} for raw in "1100"])
    made = tables(
        tmp_path,
        {
            "open": right_in(2),  # Stored before tokens were recorded
            "steps": right_in(8) | {"completion_tokens": [10, 30] * (N // 2)},
            "tiles": right_in(12) | {"tile_replies": tiles, "completion_tokens": 10},
        },
    )
    ways = made["ways"].set_index("prompt")
    assert list(ways["images"]) == [1, 1, 5] and list(ways["completion_tokens"].fillna(-1)) == [-1, 20, 10]

    pairs = made["way_comparisons"].set_index(["prompt", "other"])
    assert list(pairs.index) == [("steps", "open"), ("tiles", "open"), ("tiles", "steps")]
    assert list(pairs["difference"]) == pytest.approx([100 * 6 / N, 100 * 10 / N, 100 * 4 / N])
    assert list(pairs["error_difference"]) == pytest.approx([-3 * 6 / N, -3 * 10 / N, -3 * 4 / N])
    p_values = [stats.binomtest(n, n).pvalue for n in (6, 10, 4)]
    assert list(pairs["p_holm"]) == pytest.approx([2 * p_values[0], 3 * p_values[1], p_values[2]])
    assert p_values[0] < 0.05 and list(pairs["clear"]) == [False, True, False]
    assert list(pairs["added_tokens"].fillna(-1)) == [-1, -1, -10] and list(pairs["added_images"]) == [0, 4, 4]

    (answer,) = worded(made).answers()
    assert answer.text.endswith("for m on baseline, where tiles (100% right) beats open (17%).")
    text = in_full(worded(made).of("m"))
    assert "An answer takes 10 tokens and 5 images." in text and text.count("were not recorded") == 1
    assert "steps minus open: +50 points" in text and text.count("groups; clear)") == 1
    notes = [note.get_text() for note in draw("ways", made, ["m"]).axes[0].texts]
    assert list(filter(None, notes)) == ["20 tokens", "10 tokens, 5 images"]
    assert len(draw("way_comparisons", made, ["m"]).axes[0].get_yticks()) == 3


@pytest.mark.parametrize(
    ("steps", "opening"),
    [
        (right_in(3), "This study can't tell: no two ways of asking differ clearly"),
        (right_in(2, wrong="3"), "Not clearly in accuracy, but for m on baseline, steps comes nearer than open"),
    ],
)
def test_no_way_is_said_to_win_without_a_clear_difference(tmp_path, steps, opening):
    found = worded(tables(tmp_path, {"open": right_in(2), "steps": steps}))
    (answer,) = found.answers()
    assert answer.text.startswith(opening) and "beats" not in in_full(found.of("m"))


def test_a_way_that_gives_no_counts_does_not_hide_the_others_or_pass_for_bad_counting(tmp_path):
    silent = {"raw": "Cats."}
    (answer,) = worded(tables(tmp_path, {"open": right_in(2), "steps": right_in(11), "mute": silent})).answers()
    assert "steps (92% right) beats open (17%)" in answer.text and "mute" not in answer.text
    (answer,) = worded(tables(tmp_path, {"steps": right_in(11), "mute": silent})).answers()
    assert answer.text.endswith("In the way mute, 100% of its answers can't be counted.")


@pytest.mark.parametrize(("cut_off", "lists_none"), [(5, True), (90, False)])
def test_more_tokens_are_advised_only_where_lists_of_points_were_cut_off(cut_off, lists_none):
    plan = Plan(load_config({"asking": {"point-then-count": {}}}))
    run = ReadabilityRow(
        dataset="baseline", prompt="point-then-count", n=100, unread=100, cut_off=cut_off, rules_disagree=0
    )
    (warning,) = unreadable("smolvlm-500m", [run], plan)
    assert ("most of its replies list none" in warning) == lists_none
    assert ("raise `max_new_tokens`" in warning) != lists_none


def test_a_closed_question_with_sparse_options_wins_no_comparison(tmp_path):
    made = tables(tmp_path, {"closed": right_in(12), "open": right_in(0), "tiles": right_in(1)})
    keys = {"models": ["m"], "catalog": {"m": {"checkpoint": "org/m"}}, "asking": {"tiles": {}}}
    for counts, wins in (([1, 2, 3], True), ([2, 5, 9], False)):
        plan = Plan(load_config(keys | {"datasets": ["baseline"], "stimuli": {"baseline": {"counts": counts}}}))
        (answer,) = worded(made, plan).answers()
        assert ("closed (100% right) beats" in answer.text) == wins


@pytest.mark.parametrize(
    ("keys", "run", "is_warned"),
    [
        (SPARSE, ("smolvlm-500m", "mine", "closed"), True),
        (SPARSE, ("smolvlm-500m", "mine", "open"), False),
        ({}, ("smolvlm-500m", "baseline", "closed"), False),
    ],
)
def test_sparse_options_are_named_with_the_switch(keys, run, is_warned):
    accuracy = [dict(zip(["model", "dataset", "prompt"], run, strict=True))]
    text = " ".join(findings(FINDINGS, Plan(load_config(keys)), accuracy=accuracy).warnings())
    assert ("(5, 20, 50 for mine)" in text and "`asking: {closed: false}`" in text) if is_warned else not text


@pytest.mark.parametrize(
    ("asking", "advice"),
    [
        ({"tiles": {"prompt": "{question}"}}, ["tiles: true"]),
        ({"point-then-count": {"prompt": "{question}"}}, ["read: points"]),
        ({"tiles": {"prompt": "{question}", "tiles": True}, "point-then-count": {}}, []),
    ],
)
def test_an_own_prompt_under_a_shipped_name_is_told_what_it_lacks(asking, advice):
    warnings = findings(FINDINGS, Plan(load_config({"asking": asking}))).warnings()
    assert [text.split("`")[1] for text in warnings] == advice


def pointing(reply, **cells):
    return {"points-way": {"raw": reply, "read_as": "points"} | cells}


# Each has a point on the lower left cat, a second on the same cat, and one beside both.
@pytest.mark.parametrize(
    ("checkpoint", "scale", "answers"),
    [
        ("allenai/Molmo-7B-D-0924", None, pointing('<points x1="20" y1="70" x2="21" y2="71" x3="5" y3="5">')),
        ("allenai/Molmo2-8B", None, pointing('<points coords="1 1 200 700 2 210 710 3 050 050">')),
        ("Qwen/Qwen3-VL-8B-Instruct", None, pointing('{"point_2d": [[200, 700], [210, 710], [50, 50]]}')),
        ("gemini-2.5-pro", None, pointing('{"point": [700, 200]} {"point": [710, 210]} {"point": [700, 500]}')),
        ("org/seer", 10, pointing("(2, 7), (2.1, 7.1), (0.5, 0.5)")),
        (
            "Qwen/Qwen2.5-VL-7B-Instruct",
            None,
            pointing('{"point_2d": [[56, 392], [57, 393], [5, 5]]}', resized_width=280, resized_height=560),
        ),
    ],
)
def test_places_are_scored_on_each_familys_own_scale(tmp_path, checkpoint, scale, answers):
    (row,) = tables(tmp_path, answers, checkpoint, scale)["way_points"].to_dict("records")
    assert [row["precision"], row["recall"], row["f1"]] == pytest.approx([100 / 3, 100 / 2, 100 * 2 / 5])


@pytest.mark.parametrize(
    ("checkpoint", "scale", "boxes", "reason"),
    [
        ("org/seer", None, BOXES, "the scale of the coordinates is not known"),
        ("Qwen/Qwen2.5-VL-7B-Instruct", None, BOXES, "the scale of the coordinates is not known"),  # As on a server
        ("Qwen/Qwen3-VL-8B-Instruct", 100, BOXES, "the scale of the coordinates is not known"),
        ("Qwen/Qwen3-VL-8B-Instruct", None, [], "the labels give no places"),
    ],
)
def test_points_are_counted_but_not_placed_where_that_cannot_be_known(tmp_path, checkpoint, scale, boxes, reason):
    reply = '[{"point_2d": [200, 700]}, {"point_2d": [700, 200]}] There are 3 cats.'
    made = tables(tmp_path, pointing(reply), checkpoint, scale, boxes)
    (row,) = made["way_points"].to_dict("records")
    assert (row["points_right"], row["stated_right"], row["agree"]) == (100, 0, 0) and math.isnan(row["f1"])
    text = in_full(worded(made).of("m"))
    assert f"not scored, since {reason}." in text and "F1" not in text


@pytest.mark.parametrize(
    ("asking", "names"),
    [
        ({}, []),
        ({"closed": False, "tiles": False}, []),
        ({"tiles": {}}, ["ways", "way_comparisons"]),
        ({"point-then-count": {}}, ["ways", "way_comparisons", "way_points"]),
    ],
)
def test_the_analysis_runs_only_where_a_way_is_added(asking, names):
    results = Ways(Plan(load_config({"asking": asking}))).results()
    assert [path for path in results if path.endswith(".csv")] == [f"results/tables/{name}.csv" for name in names]


def test_photos_with_a_count_of_zero_do_not_pass_for_labels_with_places(tmp_path):
    made = tables(tmp_path, pointing("(2, 7), (7, 2)"), scale=10, boxes=[], counts=[0, 2] * (N // 2))
    assert list(made["way_points"]["why_unscored"]) == ["the labels give no places"]


def test_a_benchmarks_points_and_held_out_split_are_read():
    plan = Plan(load_config({"datasets": ["fsc147-train"], "asking": {"point-then-count": {}}}))
    assert Ways(plan).inputs()["details"] == ["results/photos/fsc147-train.parquet"]
