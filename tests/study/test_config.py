import json
import re

import jsonschema
import pytest

from countlens.analyses.plan import Plan
from countlens.core.digests import list_files
from countlens.core.errors import InputError
from countlens.study.loading import load_config, workflow_root
from countlens.study.schema import config_schema
from countlens.study.yaml_file import read_yaml


def baseline(**keys):
    return {"stimuli": {"baseline": keys}}


def adapter(**keys):
    return {"repair": {"methods": ["adapter"], "adapter": keys}}


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ({"modles": []}, "unknown key 'modles'. Did you mean 'models'?"),
        ({"probes": {"Folds": 3}}, "unknown key 'probes.Folds'. Did you mean 'folds'?"),
        ({"models": ["smolvlm-500M"]}, "models: unknown model 'smolvlm-500M'. Did you mean 'smolvlm-500m'?"),
        ({"models": "clip"}, "Write a list of names"),
        ({"catalog": {"mine": {"kind": "dual-encoder"}}}, "catalog.mine: 'checkpoint' is a required property"),
        ({"catalog": {"a/b": {"checkpoint": "x"}}}, "becomes part of file names"),
        (baseline(colors=["mauve"]), "stimuli.baseline: unknown colour 'mauve'"),
        (baseline(counts=[1, 82]), "82 objects don't fit in the 81 cells"),
        (baseline(chains=82), "has 81 chains, not 82"),
        (baseline(objects=["white circle"]), "both have the white circle"),
        ({"stimuli": {"training": {"objects": ["cyan triangle"]}}}, "stimuli.side-effects both have"),
        (baseline(objects=["red star"], shapes=["star"]), "not both"),
        ({"stimuli": {"scattered": {"counts": [30]}}}, "stimuli.scattered: 30 objects don't fit 3 cells apart"),
        ({"stimuli": {"distractors": {"types": ["small magenta circle"]}}}, "both target and distractor"),
        ({"stimuli": {"quantifier-scenes": {"chains": 10**7}}}, "the limit is 1,000,000"),
        ({"prompts": {"count": "How many {lable}?"}}, "prompts.count: unknown placeholder {lable}"),
        ({"prompts": {"captions": {"count": "some {label}"}}}, "add the placeholder {option}"),
        ({"photos": {"orchard": {"path": "no/such"}}}, "photos.orchard.path: there is no folder no/such"),
        ({"photos": {"bpc": {"path": "."}}}, "taken by a built-in dataset"),
        ({"stimuli": {"basline": {"seed": 1}}}, "unknown key 'stimuli.basline'. Did you mean 'baseline'?"),
        ({"stimuli": {"baseline": {"kind": "independent"}}}, "independent scenes have no chains"),
        ({"stimuli": {"clustered": {"kind": "chains"}}}, "stimuli.clustered.kind can't be changed"),
        ({"asking": {"open": {"prompt": "{question}"}}}, "asking.open: that is a built-in way"),
        ({"asking": {"mine": {"prompt": "Count."}}}, "asking.mine.prompt: add {question} or {label}"),
        ({"asking": {"mine": {"prompt": "{label}", "datasets": ["bpc"]}}}, "asking.mine.datasets: unknown dataset"),
        ({"repair": {"seeds": [True]}}, "repair.seeds: true is no number"),
        ({"repair": {"seeds": [1, 1]}}, "repair.seeds: 1 is listed twice"),
        ({"inference": {"dtype": "fp16"}}, "inference.dtype: 'fp16' is not one of 'auto', 'float32'"),
        (adapter(vision=[9, 12]), "shares of the depth"),
        (adapter(decoder=[1, 0.5]), "a larger end"),
        (adapter(vision=[], connector=False, decoder=[]), "all off"),
        (adapter(photos=["baseline"]), "repair.adapter.photos: unknown photo dataset"),
        ({"quantifiers": {"models": ["clip"]}}, "clip is a dual encoder"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_the_fix(user, message):
    with pytest.raises(InputError, match=r"^mine\.yaml: .*" + re.escape(message)):
        load_config(user, "mine.yaml")


def test_a_config_as_people_type_it():
    typed = baseline(shapes=["Star", "SQUARE"], colors=[" Red"], chains=6.0) | {
        "repair": {"learning_rates": ["1e-3"], "epochs": "5"}
    }
    clean = baseline(objects=["red star", "red square"], chains=6) | {
        "repair": {"learning_rates": [0.001], "epochs": 5}
    }
    assert load_config(typed | {"photos": None}) == load_config(clean)


def test_a_dataset_takes_what_it_leaves_out_from_the_baseline():
    stimuli = load_config(baseline(grid=7, seed=5)).stimuli
    assert (stimuli["distractors"].grid, stimuli["distractors"].seed, stimuli["training"].seed) == (7, 5, 43)


def test_the_config_readme_explains_every_key():
    root = workflow_root()
    readme = (root / "config/README.md").read_text()

    schema = config_schema()
    keys = {key for part in [schema, *schema["$defs"].values()] for key in part.get("properties", {})}
    documented = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", readme))))
    assert keys - documented == set()


def test_the_schema_file_is_current_and_takes_the_projects_configs():
    schema = json.loads((workflow_root() / "workflow/schemas/config.schema.json").read_text())
    assert schema == config_schema(), "Write it again: make schema"
    for file in (workflow_root() / "config").glob("*.yaml"):
        jsonschema.validate(read_yaml(file), schema)
    with pytest.raises(jsonschema.ValidationError, match="modles"):
        jsonschema.validate({"modles": []}, schema)


def test_a_config_is_frozen_and_reads_back_as_it_was_written():
    config = load_config(read_yaml(workflow_root() / "config/paper.yaml"))
    assert type(config).model_validate(json.loads(json.dumps(config.as_written()))) == config
    with pytest.raises(ValueError, match="frozen"):
        config.probes.folds = 4


def test_a_set_of_scenes_and_a_benchmark_are_entries():
    config = load_config(
        {
            "datasets": ["baseline", "crowded", "mirror"],
            "stimuli": {"crowded": {"kind": "distractors", "numbers": [20]}},
            "benchmarks": {"mirror": {"reader": "countbenchqa", "source": "/copy", "size": 10}},
        }
    )
    crowded = config.stimuli["crowded"]
    assert (crowded.objects, crowded.types) == (config.stimuli["baseline"].objects, config.stimuli["distractors"].types)


def test_listing_files_survives_a_link_to_a_parent(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.png").write_text("x")
    (tmp_path / ".DS_Store").write_text("x")
    (tmp_path / "sub/up").symlink_to(tmp_path)
    assert list_files(str(tmp_path)) == [tmp_path / "sub/a.png"]


def test_colours_alone_keep_the_baselines_shapes():
    stimuli = load_config({"stimuli": {"recognition": {"colors": ["cyan"]}}}).stimuli
    assert stimuli["recognition"].objects == ("cyan square", "cyan circle", "cyan triangle", "cyan star")


@pytest.mark.parametrize(
    ("text", "message"),
    [("stimuli: {}\nstudy: a\nstimuli: {}", "stimuli is given twice, on lines 1 and 3"),
     ("photos:\n  a: {path: x}\n  a: {path: y}", "photos.a is given twice, on lines 2 and 3"),
     ("prompts:\n  count: What is the # of {label}?", "line 2: # starts a comment, so prompts.count is just"),
     ("prompts:\n  count: How many { label }?", "write { label } as {label}"),
     ("study: a\nprompts:\n  count: Count: {label}", "line 3: mapping values are not allowed"),
     ("probes: {seed: 010}", "line 1: in probes.seed, 010 is read as 8"),
     ("repair: {seeds: [1, 012]}", "012 is read as 10"), ("photos: {a: {sample: 1.000}}", "1.000 is read as 1."),
     ("photos: {a: {labels: [cat, no]}}", "no is not read as a name"),
     ("photos: {a: {labels: {01: cats}}}", "01 is not read as a name"),
     ("catalog: {clip: {processor: {do_resize: 'false'}}}", "'false' is text"),
     ("catalog: {far: {body: {a: {enable_thinking:false}}}}", "Put a space after its colon"),
     ("probes: {C: .nan}", "probes.C: nan is no number"), ("repair: {learning_rates: [1e999]}", "learning_rates"),
     ("repair: {epochs: 1000000000}", "repair.epochs: 1000000000 is greater"),
     ("probes: {folds: 1e9}", "probes.folds"), ("repair: {anchor_texts: 1000000000}", "repair.anchor_texts")],
)  # fmt: skip
def test_a_silent_mistake_in_the_file_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=r"mine\.yaml.*" + re.escape(message)):
        load_config(read_yaml(tmp_path / "mine.yaml"), "mine.yaml")


def test_plain_numbers_and_quoted_names_are_read_as_they_look(tmp_path):
    text = "seeds: [0, 07, 10]\nrate: 0.001\nbody: {stop: 'A:', think: no}\n"
    text += "photos: {a: {labels: {0: cats, '01': dogs, 'no': null}}}\n"
    (path := tmp_path / "c.yaml").write_text(text)
    photos = {"a": {"labels": {0: "cats", "01": "dogs", "no": None}}}
    expected = {"seeds": [0, 7, 10], "rate": 0.001, "photos": photos, "body": {"stop": "A:", "think": False}}
    assert read_yaml(path) == expected


def test_a_real_comment_or_a_quoted_hash_is_fine(tmp_path, capsys):
    (path := tmp_path / "c.yaml").write_text("prompts:\n  count: '# of {label}' # {a}?\n  shape: Which? # or what?\n")
    assert read_yaml(path)["prompts"] == {"count": "# of {label}", "shape": "Which?"}
    assert capsys.readouterr().err == ""
    path.write_text("prompts:\n  instruction: Give the # only\n")
    read_yaml(path)
    assert "just 'Give the'" in capsys.readouterr().err


def test_tiles_are_asked_in_a_benchmarks_own_wording():
    plan = Plan(load_config({"datasets": ["fsc147"], "asking": {"tiles": {}}}))
    (tiles,) = plan.further_ways("smolvlm-500m", "fsc147")
    assert tiles.template == "How many {label} are there? Answer with only an integer."
