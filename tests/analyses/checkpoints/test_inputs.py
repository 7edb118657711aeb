"""Which files a training run's curves are made from."""

from countlens.analyses.checkpoints.plan import Checkpoints
from countlens.analyses.plan import Plan
from countlens.study.loading import load_config
from tests.study.test_training_runs import save


def test_a_benchmark_comes_with_the_file_that_says_which_questions_are_held_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(20)
    catalog = {"run": {"checkpoint": "out/checkpoint-*", "base": "smolvlm-500m"}}
    plan = Plan(load_config({"models": ["smolvlm-500m", "run"], "datasets": ["fsc147-train"], "catalog": catalog}))
    assert Checkpoints(plan).inputs()["details"] == ["results/photos/fsc147-train.parquet"]
