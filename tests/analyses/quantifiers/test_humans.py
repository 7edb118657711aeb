from types import SimpleNamespace

import pandas as pd
import pytest

from countlens.analyses.quantifiers import humans
from countlens.core.errors import InputError


def test_a_fit_that_does_not_converge_is_an_error(reference, monkeypatch):
    monkeypatch.setattr(humans.MixedLM, "fit", lambda *_, **__: SimpleNamespace(converged=False))
    with pytest.raises(InputError, match="did not converge"):
        humans.fit_humans(pd.read_csv(reference / "vaquum/human_ratings.csv", nrows=500))


@pytest.mark.parametrize("keep", ["quantifier != 'some'", "count == 42", "size_norm != size_norm"])
def test_ratings_that_leave_effects_open_are_an_error(reference, keep):
    with pytest.raises(InputError, match="don't determine"):
        humans.fit_humans(pd.read_csv(reference / "vaquum/human_ratings.csv").query(keep))
