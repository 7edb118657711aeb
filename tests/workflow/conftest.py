import pytest

from tests.workflow.studies import SCENES, copy_checkout, run_every_stage


@pytest.fixture(scope="session")
def study(tiny, tmp_path_factory):
    """It runs from a copy of the checkout, which the tests may edit. They are the group "whole study"."""
    folder = tmp_path_factory.mktemp("whole study")
    return run_every_stage(tiny, folder, SCENES, 100, copy_checkout(folder / "checkout"))
