"""What `countlens evaluate` writes and plans. No job runs here; tests/workflow/ has the runs."""

import random
import shutil
from pathlib import Path

import pytest
import yaml

from countlens.analyses.plan import Plan
from countlens.cli import evaluate, main
from countlens.cli.naming import name_model
from countlens.cli.scope import narrow_to
from countlens.core.errors import InputError
from countlens.datasets.photos.coverage import choose_split
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.specs import PhotoFolder
from countlens.study.loading import load_config
from tests.datasets import shipped
from tests.workflow.studies import photo_folder

HOSTED, LOCAL = "http://127.0.0.1:1/hosted", "http://127.0.0.1:1/local"  # Nothing is ever sent.
CONFIG = Path("study/config.yaml")
EVALUATE = evaluate._evaluate


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluate, "_evaluate", lambda *_: None)
    for parent, counts in {"a": [1, 2, 3], "b": [4, 5, 6], "c": [2, 2, 1]}.items():
        photo_folder(tmp_path / parent / "photos", counts)


def run(model, photos, *options):
    return main(["evaluate", model, photos, "-d", "study", *options])


def read_config():
    return yaml.safe_load(CONFIG.read_text())


def edit_config(**keys):
    CONFIG.write_text("# Mine\n" + yaml.safe_dump(read_config() | keys))


def asked(keys):
    """Each (checkpoint, server, parent of the photos, sample) that `countlens study` would run."""
    plan = Plan(load_config(keys))
    found = set()
    for model, dataset in plan.evaluated:
        entry, photos = plan.entry(model), plan.config.photos[dataset]
        found.add((entry.checkpoint, entry.url, photos.folder.parent.name, photos.sample))
    return found


@pytest.mark.parametrize("seed", range(4))
def test_after_any_commands_the_study_asks_only_what_one_of_them_named(seed):
    rng, named = random.Random(seed), set()
    for _ in range(6):
        model, url = rng.choice([("m", HOSTED), ("m", LOCAL), ("n", HOSTED), ("org/mine", None)])
        parent, limit = rng.choice("ab"), rng.choice([None, None, 1, 2])
        options = (["--url", url] if url else []) + (["--limit", str(limit)] if limit else [])
        assert run(model, f"{parent}/photos", *options) == 0
        named.add((model, url, parent, limit))
        assert (model, url, parent, limit) in asked(read_config()) <= named


def test_columns_are_kept_in_the_config_until_others_are_given():
    assert run("m", "a/photos", "--url", LOCAL, "--columns", "count=gt, label=my class", "--columns", "x=X") == 0
    assert run("n", "a/photos", "--url", LOCAL) == 0
    assert read_config()["photos"]["photos"]["columns"] == {"count": "gt", "label": "my class", "x": "X"}
    assert run("n", "a/photos", "--url", LOCAL, "--columns", "count=n") == 0
    assert read_config()["photos"]["photos"]["columns"] == {"count": "n"}
    with pytest.raises(SystemExit):
        run("m", "a/photos", "--columns", "gt=count")


def test_photos_and_scenes_that_are_added_by_hand_reach_no_server(tmp_path):
    run("m", "a/photos", "--url", HOSTED)
    run("org/mine", "a/photos")
    edit_config(photos=read_config()["photos"] | {"new": {"path": str(tmp_path / "b/photos")}}, datasets=["baseline"])
    assert set(Plan(load_config(read_config())).evaluated) == {
        ("m-served", "photos"),
        *(("mine", dataset) for dataset in ("photos", "new", "baseline")),
    }


def test_a_command_runs_no_unfinished_work_of_other_models_or_photos(tmp_path, monkeypatch):
    run("m", "a/photos", "--url", HOSTED)
    run("m", "c/photos", "--url", HOSTED)
    run("n", "a/photos", "--url", LOCAL)
    run("n", "b/photos", "--url", LOCAL)
    edit_config(quantifiers={"models": ["m-served"], "datasets": ["photos"]})
    shutil.rmtree("c")
    keys = read_config()
    monkeypatch.chdir("study")
    scope = narrow_to(keys, "n-served", "photos-3", "config.yaml")
    assert asked(scope.keys) == {("n", LOCAL, "b", None)}
    assert scope.keys["quantifiers"]["models"] == [] and not scope.is_answered
    assert "there is no folder" in scope.notes[0] and len(scope.notes) == 4


def test_two_folders_of_one_name_get_a_study_each():
    for photos in ("a/photos", "b/photos", "a/photos", "b/photos"):
        assert main(["evaluate", "m", photos, "--url", HOSTED]) == 0
    studies = {path.parent.name: asked(yaml.safe_load(path.read_text())) for path in Path().glob("runs/*/config.yaml")}
    assert studies == {"photos": {("m", HOSTED, "a", None)}, "photos-2": {("m", HOSTED, "b", None)}}


def test_a_limit_holds_for_its_command_and_a_sample_in_the_config_for_all():
    run("org/one", "a/photos", "--limit", "2")
    run("org/one", "a/photos")
    assert list(read_config()["photos"]) == ["photos"] and asked(read_config()) == {("org/one", None, "a", None)}
    edit_config(photos={"photos": read_config()["photos"]["photos"] | {"sample": 2}})
    run("org/two", "a/photos")
    assert asked(read_config()) == {("org/one", None, "a", 2), ("org/two", None, "a", 2)}


def test_other_spellings_of_a_folder_or_an_address_add_nothing():
    run("m", "a/photos", "--url", HOSTED)
    edit_config(photos={"photos": {"path": "../a/photos"}})
    text = CONFIG.read_text()
    Path("link").symlink_to("a/photos")
    assert run("m", "link", "--url", HOSTED.replace("http", "HTTP") + "/") == 0
    assert CONFIG.read_text() == text


def test_a_moved_folder_keeps_its_entry_and_other_photos_do_not_take_it(tmp_path, monkeypatch):
    run("m", "a/photos", "--url", HOSTED)
    with monkeypatch.context() as inside:
        inside.chdir("study")
        build_folder(PhotoFolder(path=str(tmp_path / "a/photos")), Path("results/datasets/photos.parquet"))
    Path("a").rename("moved")
    run("org/mine", "b/photos")
    run("m", "moved/photos", "--url", HOSTED)
    assert asked(read_config()) == {("m", HOSTED, "moved", None), ("org/mine", None, "b", None)}


def test_a_failed_command_leaves_the_config_as_it_was(monkeypatch, capsys):
    def fail(*_):
        raise InputError("a fault.")

    run("m", "a/photos", "--url", HOSTED)
    edit_config()
    text = CONFIG.read_bytes()
    monkeypatch.setattr(evaluate, "_evaluate", fail)
    assert run("n", "b/photos", "--url", LOCAL) == 2 and CONFIG.read_bytes() == text
    assert "failed.yaml" in capsys.readouterr().err and LOCAL in Path("study/failed.yaml").read_text()


def test_a_key_in_the_wrong_place_reaches_no_file():
    assert run("m", "a/photos", "--url", HOSTED, "--key-variable", "sk-secret") == 2
    assert not list(Path("study").glob("*.yaml"))


def test_a_second_command_is_refused_even_between_the_runs_of_the_first(tmp_path, monkeypatch, capsys):
    def meanwhile(*_):
        text = Path("config.yaml").read_text()
        assert main(["evaluate", "n", str(tmp_path / "b/photos"), "-d", ".", "--url", LOCAL]) == 2
        assert Path("config.yaml").read_text() == text

    monkeypatch.setattr(evaluate, "_evaluate", meanwhile)
    assert run("m", "a/photos", "--url", HOSTED) == 0
    assert "Another run is at work" in capsys.readouterr().err


def checkpoint(path):
    path.mkdir(parents=True)
    (path / "config.json").write_text("{}")
    return path


def test_a_name_of_both_a_folder_and_a_catalog_entry_is_refused(tmp_path):
    catalog = load_config({}).catalog
    (tmp_path / "clip").mkdir()  # Such as the folder of a study
    assert name_model("clip", catalog).name == "clip"
    export = checkpoint(tmp_path / "smolvlm-500m")
    with pytest.raises(InputError, match=r"Write \./smolvlm-500m for the folder"):
        name_model("smolvlm-500m", catalog)
    (export / "countlens.json").write_text('{"entry": {"text_first": true}}')
    assert name_model("./smolvlm-500m", catalog).entry == {"checkpoint": str(export), "text_first": True}


def test_a_second_checkpoint_of_one_name_is_never_taken_for_the_first(tmp_path, monkeypatch):
    first, second = checkpoint(tmp_path / "1/checkpoint-500"), checkpoint(tmp_path / "2/checkpoint-500")

    def status(model):
        return main(["evaluate", model, str(tmp_path / "a/photos"), "-d", str(tmp_path / "study")])

    monkeypatch.chdir(first.parent)
    assert status("checkpoint-500") == status("checkpoint-500") == 0
    monkeypatch.chdir(second.parent)
    assert status("checkpoint-500") == 2 and status("./checkpoint-500") == 0
    monkeypatch.chdir(tmp_path)
    assert {row[0] for row in asked(read_config())} == {str(first), str(second)}


def test_a_split_means_the_labels_own_where_they_have_it():
    given, used = ["train", "train", "validation"], ["train", "validation", "test"]
    assert choose_split("x", None, given, used) == ([True] * 3, "train and validation splits together")
    assert choose_split("x", "validation", given, used) == ([False, False, True], "validation split only")
    assert choose_split("x", "test", given, used) == ([False, False, True], "only the test split that countlens chose")
    assert choose_split("x", None, [None] * 3, used).words == ""
    with pytest.raises(InputError, match="Choose one of test"):
        choose_split("x", "train", ["test"], ["test"])


@pytest.fixture
def started(monkeypatch, capsys):
    """For each start of Snakemake, what the command had printed before it."""
    printed = []
    monkeypatch.setattr(evaluate, "_evaluate", EVALUATE)
    monkeypatch.setattr(evaluate, "run_quietly", lambda *_: printed.append(capsys.readouterr().out))
    monkeypatch.setattr(evaluate.closing, "headlines", lambda *_: "")
    return printed


def test_snakemake_starts_once_and_only_after_the_announcement(started):
    assert run("m", "a/photos", "--url", LOCAL) == 0
    (before,) = started
    assert "3 questions about 3 photos." in before and "Split by group" in before and f"sent to {LOCAL}" in before


def test_a_missing_split_or_a_damaged_photo_is_refused_before_snakemake_starts(started, capsys):
    photo_folder(Path("one"), [1])
    assert run("m", "one", "--url", LOCAL, "--split", "train") == 2
    assert "is in the train split" in capsys.readouterr().err
    next(Path("a/photos").glob("*.*g")).write_text("no photo")
    assert run("m", "a/photos", "--url", LOCAL) == 2
    assert "not a JPEG" in capsys.readouterr().err and not started


def test_a_benchmark_goes_by_its_name_and_each_limit_and_split_is_a_dataset_of_its_own(started):
    shipped.fsc147(Path("copy"))
    assert run("m", "fsc147", "--url", LOCAL, "--source", "copy") == 0
    assert run("n", "fsc147", "--url", LOCAL, "--limit", "2") == 0
    assert run("n", "fsc147", "--url", LOCAL, "--split", "val") == 0
    assert [text.partition(" questions about")[0][-1] for text in started] == ["3", "2", "1"]
    pairs = [("m-served", "fsc147"), ("n-served", "fsc147-limit-2"), ("n-served", "fsc147-validation-split")]
    assert Plan(load_config(read_config())).evaluated == pairs


def test_a_bad_copy_or_split_of_a_benchmark_is_refused_before_snakemake_starts(started, capsys):
    assert run("m", "countqa", "--url", LOCAL, "--source", "a") == 2
    assert "has no file like data/test-" in capsys.readouterr().err
    assert run("m", "countqa", "--url", LOCAL, "--source", "a", "--split", "train") == 2
    assert "only on its test split" in capsys.readouterr().err and not started


def test_a_parquet_file_is_an_entry_under_photos(started):
    file = shipped.tallyqa_on_hub(Path("copy")) / "data/test-00000-of-00001.parquet"
    assert run("m", str(file), "--url", LOCAL, "--columns", "count=answer") == 0
    assert "3 questions about 2 photos" in started[0]
    assert [entry["path"] for entry in read_config()["photos"].values()] == [str(file.resolve())]
