"""An expensive output changes only together with its declared version."""

import pytest

from countlens.analyses.probing.plan import PROBES
from countlens.analyses.quantifiers.plan import ANSWERS
from countlens.analyses.repair.plan import GENERATION, TRAINING
from countlens.datasets.roles import DATASETS
from countlens.inference.settings import INFERENCE
from tests.workflow.golden import require_golden

pytestmark = pytest.mark.xdist_group("whole study")

KINDS = {
    "datasets": (DATASETS, ["datasets/*.parquet"]),
    "inference": (INFERENCE, ["answers/*/*", "states/*/*"]),
    "probes": (PROBES, ["probes/*/*/*", "controls/*"]),
    "training": (TRAINING, ["heads/**/*.safetensors", "anchors/*/*"]),
    "generation": (GENERATION, ["generated/*/*/*/*", "side_effects/*/*"]),
    "quantifiers": (ANSWERS, ["quantifiers/*/*"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_output_is_that_of_its_declared_version(study, kind):
    require_golden(study.results, kind, *KINDS[kind])
