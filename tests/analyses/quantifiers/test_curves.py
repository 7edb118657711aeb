import numpy as np
import pandas as pd
import pytest

from countlens.analyses.quantifiers.curves import curve_rows


@pytest.mark.parametrize("seed", range(5))
def test_equal_counts_leave_no_bin_too_small_for_an_interval_within_the_scale(seed):
    rng = np.random.default_rng(seed)
    images = {"id": range(48), "group": range(48), "count": rng.integers(10, 30, 48)}
    ratings = pd.DataFrame(images).assign(quantifier="few", value=rng.choice([0, 100], 48))
    curve = pd.DataFrame(curve_rows(ratings, "people"))
    assert curve["n"].sum() == 48 and curve["n"].min() >= 4 and len(curve) > 4
    assert curve["ci_low"].min() >= 0 and curve["ci_high"].max() <= 100
