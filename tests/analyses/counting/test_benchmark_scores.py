"""From a benchmark's copy and a model's answers to its table and its sentences."""

from pathlib import Path

import pandas as pd
import pytest

from countlens.analyses.counting.benchmark_wording import benchmark_findings
from countlens.analyses.counting.benchmarks import benchmark_table
from countlens.analyses.counting.findings import FINDINGS
from countlens.analyses.plan import Plan
from countlens.analyses.repair.methods.counter.examples import read_photos
from countlens.analyses.repair.methods.counter.plan import objects_step, training_sets
from countlens.analyses.steps import details_step
from countlens.core.errors import InputError
from countlens.datasets.file import Sample, read_samples
from countlens.datasets.jobs import download_photos
from countlens.datasets.photos.details import describe_photos
from countlens.inference.questions import Questions
from countlens.models.counter.gate import plain_count
from countlens.models.counter.vocabulary import PhotoClass, Vocabulary
from countlens.scoring.answers import score
from countlens.study.loading import load_config
from tests.analyses.counting.test_findings import run
from tests.datasets import shipped
from tests.datasets.photos import patience

MODEL = "smolvlm-500m"
COMPARABLE = "can stand beside published"
COUNTER = {"methods": ["counter"], "seeds": [0]}


@pytest.fixture(autouse=True)
def in_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(name, layout, **entry):
    """The plan, the dataset and its details, for a small copy of the benchmark."""
    entry["source"] = str(layout(Path("copy")))
    datasets = sorted({name, "fsc147-train"})
    plan = Plan(load_config({"datasets": datasets, "benchmarks": {name: entry}, "repair": COUNTER}))
    dataset, details = Path(f"datasets/{name}.parquet"), Path(f"photos/{name}.parquet")
    download_photos(plan.benchmark(name), patience(), dataset)
    describe_photos(dataset, details_step(plan, name).spec, details)
    return plan, dataset, details


def scored(name, layout, replies, model=MODEL, prompt="open", **entry):
    """The table by subset, and all that is said. A question with the reply None was not asked."""
    plan, dataset, details = study(name, layout, **entry)
    answers = read_samples(dataset)[0].rename(columns={"count": "truth"}).assign(raw=replies).dropna(subset="raw")
    table = benchmark_table(score(answers).assign(model=model, dataset=name, prompt=prompt), [details])
    (finding,) = benchmark_findings(FINDINGS(plan, {"benchmark_scores": table}), model)
    return table.set_index("subset"), " ".join([finding.headline, *finding.details])


def test_fsc147_charges_an_unread_answer_as_zero_and_a_runaway_in_full():
    table, said = scored("fsc147", shipped.fsc147, ["Many.", "43", "1013"], split_sizes={"test": 3})
    assert table.loc["all", "mae"] == pytest.approx((8 + 3 + 1000) / 3)
    assert table.loc["all", "rmse"] == pytest.approx(((64 + 9 + 1000**2) / 3) ** 0.5)
    assert table.loc["all", "smape"] == pytest.approx((100 + 300 / 83 + 100_000 / 1026) / 3)
    assert "MAE 337.00" in said and COMPARABLE in said and "counts as 0" in said and "1 gave none" in said


@pytest.mark.parametrize(
    ("replies", "keys", "reason"),
    [
        (["8", "40", "13"], {}, "has 1,190 questions, and 3 were scored"),
        (["8", "40", None], {"split_sizes": {"test": 3}}, "has 3 questions, and 2 were scored"),
        (["8", "40"], {"split_sizes": {"test": 3}, "sample": 2}, "has 3 questions, and 2 were scored"),
        (["8", "40", "13"], {"split_sizes": {"test": 3}, "model": "siglip-base"}, "dual encoder"),
        (["8", "40", "13"], {"split_sizes": {"test": 3}, "prompt": "tiles"}, "not in the benchmark's own wording"),
    ],
)
def test_nothing_but_the_whole_split_is_set_beside_published_results(replies, keys, reason):
    _, said = scored("fsc147", shipped.fsc147, replies, **keys)
    assert reason in said and COMPARABLE not in said


def short_answer(*replies_of_models, **entry):
    """What the terminal ends with, for models that give these replies to the three test photos of FSC-147."""
    plan, dataset, details = study("fsc147", shipped.fsc147, **entry)
    questions = read_samples(dataset)[0].rename(columns={"count": "truth"}).assign(dataset="fsc147", prompt="open")
    models = [MODEL, "smolvlm-256m", "smolvlm2-500m"][: len(replies_of_models)]
    of_models = [questions.assign(model=model, raw=raw) for model, raw in zip(models, replies_of_models, strict=True)]
    scores = benchmark_table(score(pd.concat(of_models, ignore_index=True).dropna(subset="raw")), [details])
    accuracy = pd.DataFrame([run("fsc147", "open", model=model) for model in models])
    return next(FINDINGS(plan, {"benchmark_scores": scores, "accuracy": accuracy}).answers())


def test_the_short_answer_is_in_the_benchmarks_own_measures():
    answer = short_answer(["Many.", "43", "1013"], split_sizes={"test": 3})  # 8, 40 and 13
    assert answer.answer.startswith(f"On FSC-147, {MODEL} scores MAE 337.00") and "RMSE 577.37" in answer.answer
    assert COMPARABLE in answer.addition and [mark.value for mark in answer.chart.marks] == [337]


def test_the_short_answer_gives_the_range_of_many_models():
    answer = short_answer(["9", "41", "14"], ["8", "40", "13"], ["8", "40", "22"])
    assert answer.answer == "On FSC-147, 3 models score from MAE 0.00 (smolvlm-256m) to MAE 3.00 (smolvlm2-500m)."
    assert "has 1,190 questions, and 3 were scored" in answer.addition and COMPARABLE not in answer.text


def test_the_short_answer_vouches_for_no_model_if_one_missed_a_question():
    assert COMPARABLE not in short_answer(["8", "40", "13"], ["8", "40", None], split_sizes={"test": 3}).text


def test_another_tools_answers_are_not_vouched_for():
    table, _ = scored("fsc147", shipped.fsc147, ["8", "40", "13"], split_sizes={"test": 3})
    Path("log.csv").write_text("id,answer\n")
    entry = {"kind": "logged", "log": "log.csv", "columns": {"id": "id", "answer": "answer"}}
    plan = Plan(load_config({"models": ["theirs"], "datasets": ["fsc147"], "catalog": {"theirs": entry}}))
    scores = table.reset_index().assign(model="theirs")
    (finding,) = benchmark_findings(FINDINGS(plan, {"benchmark_scores": scores}), "theirs")
    assert "another tool asked" in finding.headline and COMPARABLE not in finding.headline


def test_countqa_is_scored_exactly_and_within_5_and_10_percent():
    table, said = scored("countqa", shipped.countqa, ["11", "21", "I can't tell.", "400", "16"])  # 10, 20, 0, 400, 14
    assert list(table.loc["all", ["accuracy", "within_5", "within_10", "groups"]]) == [20, 40, 60, 3]
    assert "40.0% within 5%" in said


@pytest.mark.parametrize("layout", [shipped.tallyqa_on_hub, shipped.tallyqa_archive])
def test_tallyqa_is_scored_on_simple_and_complex_questions_apart(layout):
    table, said = scored("tallyqa", layout, ["2", "1", "5"], split_sizes={"test": 3})  # By photo: 2, 1, and then 0
    assert table["accuracy"].round().to_dict() == {"all": 67, "complex": 100, "simple": 50}
    assert table.loc["all", "groups"] == 2 and "on the 2 simple questions" in said and COMPARABLE in said


def prompt_of(plan, name, sample):
    samples = pd.DataFrame({"count": [1], "question": [sample.question]})
    questions = Questions.of(samples, plan.main_ways(MODEL, name))
    (way,) = questions.ways
    return questions.text(sample, way)


def test_each_benchmark_has_its_own_wording_and_a_counter_understands_that_of_fsc147():
    plan = Plan(load_config({"datasets": ["tallyqa", "fsc147-train"]}))
    asked = prompt_of(plan, "tallyqa", Sample("a", "dogs", question="How many dogs?"))
    assert asked == "How many dogs? Answer the question using a single number."
    asked = prompt_of(plan, "fsc147-train", Sample("a", "geese"))
    assert asked == "How many geese are there? Answer with only an integer."
    assert plain_count(asked, Vocabulary(classes=(PhotoClass(label="geese"),)))


def test_a_counter_learns_from_the_points_of_fsc147_and_never_from_its_held_out_photos():
    plan, dataset, _ = study("fsc147-train", shipped.fsc147)
    assert training_sets(plan) == ["fsc147-train"]
    describe_photos(dataset, objects_step(plan, "fsc147-train").spec, Path("objects.parquet"))
    (data,) = read_photos([dataset], [Path("objects.parquet")])
    samples, _ = read_samples(dataset)
    learned = samples[samples["split"] != "test"]
    assert [one.label for one in data.classes] == ["bricks", "cups", "geese"] and len(learned) < len(samples)
    n_points = {one.position: sum(map(len, one.boxes.values())) for one in data.examples}
    assert n_points == learned["count"].to_dict()


def test_a_counter_is_not_credited_with_the_answers_of_its_base():
    _, said = scored("fsc147", shipped.fsc147, ["8", "40", "13"], f"{MODEL}+counter-0")
    assert "The counter gave 0 of these answers" in said


def test_a_counter_is_refused_the_test_split_of_fsc147():
    with pytest.raises(InputError, match="List fsc147-train instead"):
        load_config({"datasets": ["fsc147"], "repair": COUNTER | {"counter": {"datasets": ["fsc147"]}}})


def test_a_counter_is_refused_more_classes_than_its_tiles_leave_room_for():
    with pytest.raises(InputError, match="room for 15 of its classes"):
        study("fsc147-train", shipped.fsc147, most_labels=89)


def test_a_users_photos_keep_a_name_that_the_catalog_has_too():
    config = load_config({"photos": {"countqa": {"path": "."}}})
    assert "countqa" not in config.benchmarks and "fsc147" in config.benchmarks
