import io

import numpy as np
import pandas as pd
import pytest

from countlens.analyses.quantifiers.figures import FIGURES
from countlens.analyses.quantifiers.tables import quantifier_tables
from countlens.plots.style import PALETTE
from tests.analyses.quantifiers.simulated import ORDER, scaled, scenes, simulate


def through_csv(tables):
    return {name: pd.read_csv(io.StringIO(table.to_csv(index=False))) for name, table in tables.items()}


@pytest.fixture(scope="module")
def tables():
    """One model that rates everything 85, on the same images under three names, and four raters."""
    samples = scenes(12)
    amount = scaled(samples["count"])
    answers = simulate(samples, amount, samples["count"][::-1], noise=0.3)
    answers.loc[answers["method"] == "rating", "raw"] = "85"
    raters = [simulate(samples, amount, noise=0.3, seed=i).assign(participant=i) for i in range(1, 5)]
    ratings = pd.concat(raters).query("method == 'rating'").merge(samples, on="id")
    ratings = ratings.assign(value=ratings["raw"].astype(float), img_name=ratings["id"], segmentation=0.5)
    tables = quantifier_tables({("m", "vaquum"): answers}, {"vaquum": samples}, ratings, {"m": "BLIP-2"})
    for name in ("quantifier_curves", "quantifier_number_or_area", "quantifier_true_or_own_count"):
        own = tables[name].query("model == 'm'")
        tables[name] = pd.concat([tables[name], *(own.assign(dataset=d) for d in ("quantifier-scenes", "orchard"))])
    return through_csv(tables)


def line(panel, label):
    return next(line for line in panel.lines if line.get_label() == label)


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_without_data_says_why(name):
    figure = FIGURES[name](through_csv(quantifier_tables({}, {}, None, {})), [])
    assert not figure.axes and "quantifier" in figure.texts[0].get_text()


def test_alignment_shows_the_tables_values_and_no_zero_for_undefined_ones(tables):
    figure = FIGURES["quantifier_alignment_images"](tables, ["other", "m"])
    figure.draw_without_rendering()
    panels = {panel.get_title(): panel for panel in figure.axes}
    rows = tables["quantifier_alignment"].query("score == 'logprob' and level == 'image'")
    drawn = line(panels["Log-probability"], "m")
    assert list(drawn.get_ydata()) == list(rows.set_index("quantifier")["spearman"][ORDER[:5]])
    assert drawn.get_color() == PALETTE[1]
    assert np.isnan(line(panels["Rating"], "m").get_ydata()).all()
    legend = {text.get_text() for text in figure.legends[0].texts}
    assert legend == {"people's ceiling", "count alone", "published, on all 1,089 photos", "m", "undefined"}


def test_curves_put_people_above_the_models(tables):
    axes = FIGURES["quantifier_curves_photos"](tables, ["m"]).axes
    rows = tables["quantifier_curves"].query("quantifier == 'many'")
    assert list(axes[3].lines[0].get_ydata()) == list(rows.query("score == 'people'")["mean"])
    own = rows.query("score == 'logprob_normalised' and dataset == 'orchard'")
    assert line(axes[9], "m").get_xydata().tolist() == own[["count", "mean"]].to_numpy().tolist()


@pytest.mark.parametrize(("name", "rival"), [("number_or_area", "area"), ("true_or_own_count", "estimate")])
def test_the_count_is_on_the_left_and_its_rival_on_the_right(tables, name, rival):
    axes = FIGURES[f"quantifier_{name}"](tables, ["m"]).axes
    rows = tables[f"quantifier_{name}"].query("dataset == 'quantifier-scenes' and score == 'logprob_normalised'")
    for panel, predictor in zip(axes, ("count", rival), strict=False):
        assert list(line(panel, "m").get_ydata()) == list(rows[rows["predictor"] == predictor]["partial"][:5])


def test_a_title_says_how_many_photos_there_were_only_if_some_are_missing(tables):
    draw = FIGURES["quantifier_alignment_images"]
    assert "photos" not in draw(tables, ["m"]).get_suptitle()
    lacking = tables | {"quantifier_alignment": tables["quantifier_alignment"].assign(missing_photos=1077)}
    assert "on 12 of 1,089 photos" in draw(lacking, ["m"]).get_suptitle()
