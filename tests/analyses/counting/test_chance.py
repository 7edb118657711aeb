import pandas as pd

from countlens.analyses.counting.tables import chance_of


def test_chance_is_that_of_the_questions_that_a_model_is_scored_on():
    samples = pd.DataFrame({"id": list("abcdefgh"), "count": [1, 1, 1, 1, 1, 1, 2, 3]})
    assert chance_of(samples, set("abcdefgh"), "open") == 75
    assert chance_of(samples, set("gh"), "open") == 50
