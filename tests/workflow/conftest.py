import shutil

import pytest

from tests.workflow.studies import ROOT, SCENES, run_every_stage


@pytest.fixture(scope="session")
def study(tiny, tmp_path_factory):
    """It runs from a copy of the checkout, which the tests may edit. They are the group "whole study"."""
    folder = tmp_path_factory.mktemp("whole study")
    root = folder / "checkout"
    for name in ("src", "workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "Snakefile", root)
    return run_every_stage(tiny, folder, SCENES, 100, root)
