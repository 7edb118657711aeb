"""The mean correlations, from simulated models and raters to the short answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from countlens.analyses.quantifiers.findings import FINDINGS
from countlens.analyses.quantifiers.overall import rows_against_count
from countlens.analyses.quantifiers.scores import Responses
from countlens.analyses.quantifiers.tables import quantifier_tables
from tests.analyses.quantifiers.simulated import DIRECTION, ORDER, scaled, scenes, simulate
from tests.analyses.wording import findings

QUANTIFIERS = ORDER[:5]


@pytest.fixture(scope="module")
def ratings():
    """Six raters of 40 photos, who go by the count."""
    photos = scenes(40).rename(columns={"id": "img_name", "area": "segmentation"})
    rows = photos.merge(pd.DataFrame({"quantifier": ORDER}), how="cross")
    rows = rows.merge(pd.DataFrame({"participant": range(6)}), how="cross")
    liking = rows["quantifier"].map(DIRECTION) * scaled(rows["count"])
    return rows.assign(value=50 + 20 * liking + np.random.default_rng(0).normal(0, 15, len(rows)))


@pytest.fixture(scope="module")
def answers():
    """About 24 of those photos. The probabilities follow the count, and every rating is 85."""
    samples = scenes(40).head(24)
    answers = simulate(samples, scaled(samples["count"]), noise=0.3).query("method in ['logprob', 'rating']")
    return answers.assign(raw="85")


@pytest.fixture(scope="module")
def tables(ratings, answers):
    return quantifier_tables({("m", "vaquum"): answers}, {"vaquum": scenes(40).head(24)}, ratings, {"m": "BLIP-2"})


def test_the_model_the_count_and_the_ceiling_rest_on_the_photos_that_are_there(ratings, answers, tables):
    logprobs = answers.query("method == 'logprob' and not blank").pivot(
        index="id", columns="quantifier", values="logprob"
    )
    shares = np.exp(logprobs).div(np.exp(logprobs).sum(axis=1), axis=0).round(11)
    seen = ratings[ratings["img_name"].isin(shares.index)]
    people = seen.pivot_table(index="img_name", columns="quantifier", values="value")
    counts = seen.groupby("img_name")["count"].first()
    model = [stats.spearmanr(shares[q], people[q]).statistic for q in QUANTIFIERS]
    count = [stats.spearmanr(np.sign(DIRECTION[q]) * counts, people[q]).statistic for q in QUANTIFIERS]
    ceilings = quantifier_tables({}, {}, seen, {})["quantifier_ceiling"].query("level == 'image'")

    row = tables["quantifier_overall"].set_index("score").loc["logprob_normalised"]
    assert row["spearman"] == pytest.approx(np.mean(model))
    assert row["count_only"] == pytest.approx(np.mean(count))
    assert row["over_count"] == pytest.approx(np.mean(model) - np.mean(count))
    agreement = ceilings.set_index("quantifier")["agreement"][QUANTIFIERS].mean()
    assert row["ceiling"] == pytest.approx(np.sqrt(2 * agreement / (1 + agreement)))


def test_every_row_says_how_many_rated_photos_it_lacks(tables):
    rows = pd.concat(table[["photos", "missing_photos"]] for table in tables.values() if len(table))
    assert rows.drop_duplicates().to_numpy().tolist() == [[24, 16]]


def test_the_papers_value_is_marked_where_it_is_for_other_photos(tables):
    alignment = tables["quantifier_alignment"]
    is_marked = alignment["note"].str.contains("the published value is for 1,089 photos, and this row for 24")
    assert is_marked.any() and is_marked.equals(alignment["published"].notna())


def test_the_tables_give_the_short_answer_and_a_constant_score_has_no_correlation(tables):
    found = findings(FINDINGS, quantifier_overall=tables["quantifier_overall"].to_dict("records"))
    (answer,) = found.answers()
    assert answer.answer.startswith("On 24 of the 40 rated photos, m follows people's ratings")
    (finding,) = found.of("m")
    assert finding.headline == "On 24 of the 40 rated photos, its normalised probabilities follow people's ratings."
    assert finding.details[-1].startswith("Its ratings have no correlation")


def row_for(samples, values):
    samples = samples.set_index("id")
    scores = pd.DataFrame(values, index=samples.index, columns=QUANTIFIERS)
    (row,) = rows_against_count(Responses(samples, pd.DataFrame(), {"rating": scores}, None))
    return row


def test_one_image_that_differs_is_no_evidence():
    samples = scenes(10).assign(count=range(10))
    row = row_for(samples, np.outer(np.arange(10) == 9, [-1, -1, -1, 1, 1]))
    assert row.spearman > 0.5
    assert row.p_value == pytest.approx(
        0.2, abs=0.02
    )  # It is the highest or the lowest of ten in a fifth of all orders.


def test_a_quantifier_that_never_varies_counts_as_zero():
    samples = scenes(10)
    assert row_for(samples, np.outer(samples["count"], [0, 0, 0, 1, 1])).spearman == pytest.approx(2 / 5)
