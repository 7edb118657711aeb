import pytest

from countlens.analyses.probing.findings import FINDINGS
from tests.analyses.counting.test_findings import run
from tests.analyses.wording import findings, in_full

BEST = {"model": "m", "dataset": "baseline", "representation": "V_mean", "layer": 3, "split": "object", "counts": 9}
BEST |= {"groups": 20, "peak": 65, "accuracy": 61, "ci_low": 55, "ci_high": 66, "said": 40, "chance": 11}
BEST |= {"lead": 21, "lead_low": 12, "lead_high": 30, "lead_p_value": 0.01}


@pytest.mark.parametrize(
    ("cells", "words", "claims"),
    [
        ({}, "+21 points (95% interval 12 to 30; 20 groups; clear)", True),
        ({"groups": 4}, "+21 points (from 4 groups, too few to tell from chance)", False),
        ({"lead_low": -3}, "not clear)", False),
        ({"lead_p_value": 0.06}, "not clear)", False),
        ({"lead": -21, "lead_low": -30, "lead_high": -12}, "-21 points (95% interval -30 to -12;", False),
    ],
)
def test_it_claims_no_more_than_the_data_show(cells, words, claims):
    (finding,) = findings(FINDINGS, probe_summary=[BEST | cells]).of("m")
    text = in_full([finding])
    assert "reads the count from its layers in 61% (55 to 66)" in finding.headline
    assert "the highest score of a linear probe is 65%, at the mean of the image tokens in layer 3." in text
    assert words in text
    assert ("which is clearly more" in finding.headline) == ("more can be decoded" in text) == claims


def test_probes_on_photos_give_no_verdict():
    accuracy = [run("bpc", "open")]
    (finding,) = findings(FINDINGS, probe_summary=[BEST | {"dataset": "bpc"}], accuracy=accuracy).of("m")
    assert not finding.in_verdict and "On bpc images" in finding.details[0]


def test_without_a_best_probe_nothing_is_said():
    none = dict.fromkeys(BEST) | {"model": "m", "dataset": "baseline"}
    assert not list(findings(FINDINGS, probe_summary=[none]).of("m"))
