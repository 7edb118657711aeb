"""Ways of asking from the config: system prompts, tiles, the shipped ways, their cost, and switching ways off."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from countlens.analyses.paths import answers_file
from countlens.analyses.plan import Plan
from countlens.core.errors import InputError
from countlens.core.parquet import read_frame, write_parquet
from countlens.datasets.file import DatasetStamp, Sample, write_dataset
from countlens.inference.gather import gather_answers
from countlens.inference.questions import Questions
from countlens.inference.shard import infer_shard
from countlens.inference.specs import AnswersStamp, Asking, WayOfAsking
from countlens.inference.tiles import cut_tiles
from countlens.models.load import connect
from countlens.models.local.fetch import fetch_model
from countlens.study.graph import Graph
from countlens.study.loading import load_config
from countlens.study.migration.moving import Migration
from countlens.study.outline import Outline
from countlens.study.store import Store
from tests.models.test_served import PATH, says
from tests.server import serve

ONLY_COUNTING = {"probes": {"datasets": []}, "repair": {"methods": []}, "datasets": ["baseline", "clustered"]}
SYSTEM = "You count for a living."


def plan_of(asking, **keys):
    return Plan(load_config({"asking": asking} | keys))


def names(plan, dataset, model="smolvlm-500m"):
    return [way.name for way in plan.inference(model, dataset).ways]


def way_of(name, keys=None, model="smolvlm-500m"):
    return plan_of({name: keys}).inference(model, "baseline").way(name)


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def dataset_of(folder, images):
    samples = pd.DataFrame({"id": list(map(str, range(len(images)))), "label": "cats", "count": 3, "group": 0})
    files = [(f"{index}.png", png(image)) for index, image in enumerate(images)]
    write_dataset(folder / "mine.parquet", samples, files, DatasetStamp(photos=True))
    return folder / "mine.parquet"


def infer(model, dataset, ways, name="shard"):
    shard = dataset.with_name(f"{name}.parquet")
    infer_shard(model, dataset, Asking(dtype="float32", ways=ways), (0, 1), 2, shard, shard.with_suffix(".h5"))
    return read_frame(shard)


def noise(seed, size=(96, 64)):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8))


@pytest.fixture(scope="module")
def model(load):
    return load("qwen2.5-vl")


def test_a_short_line_switches_a_shipped_way_on_and_its_keys_can_be_changed():
    plan = plan_of({"tiles": {}, "step-by-step": True, "point-then-count": None})
    assert names(plan, "baseline") == ["closed", "open", "point-then-count", "step-by-step", "tiles"]
    assert names(plan_of({"tiles": False}), "baseline") == ["closed", "open"]
    changed = way_of("step-by-step", {"max_new_tokens": 40, "system": SYSTEM})
    assert (changed.max_new_tokens, changed.system) == (40, SYSTEM) and "step by step" in changed.template
    assert (
        way_of("tiles").tiles
        and way_of("tiles").template == plan.inference("smolvlm-500m", "baseline").ways[1].template
    )


@pytest.mark.parametrize("name", ["tiles", "step-by-step", "point-then-count"])
def test_an_entry_with_its_own_prompt_takes_nothing_from_the_shipped_way_of_that_name(name):
    assert way_of(name, {"prompt": "Count {label}."}).identity() == {
        "name": name,
        "prompt": ["Count {label}."],
        "max_new_tokens": 5,
    }


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("molmo", "How many cats are there?"),
        ("qwen2.5-vl", "Outline the position of each cats"),
        ("qwen3-vl", '{"point_2d": [x, y], "label": "cats"}'),
        ("internvl3", "<ref>cats</ref>"),
        ("paligemma2", "detect cats"),
        ("smolvlm-500m", "to 1000 at the right"),
    ],
)
def test_each_family_is_asked_to_point_in_its_own_words(model, words):
    way = way_of("point-then-count", model=model)
    questions = Questions([way])
    assert words in questions.text(Sample("a", "cats"), way)
    about_some = questions.text(Sample("a", "cats", question="How many are asleep?"), way)
    assert "How many are asleep?" in about_some and "cats" not in about_some


def test_the_open_question_stands_in_for_a_closed_one_that_is_off():
    plan = plan_of({"closed": False}, causal={"models": []})
    assert [names(plan, name) for name in ("baseline", "training", "clustered")] == [["open"]] * 3
    assert plan.inference("smolvlm-500m", "baseline").keep == "layers"
    assert names(plan, "baseline", "siglip-base") == ["closed"]  # It can only choose.


def test_without_built_in_ways_only_the_configs_own_are_asked_and_no_states_kept():
    plan = plan_of({"closed": False, "open": False, "tiles": {}, "step-by-step": {}}, **ONLY_COUNTING)
    assert names(plan, "clustered") == ["step-by-step", "tiles"]
    assert plan.inference("smolvlm-500m", "baseline").keep == "nothing"


@pytest.mark.parametrize(("counts", "ways"), [([5, 20, 50], ["closed", "open"]), ([4, 5, 6], ["closed"])])
def test_a_set_of_ones_own_is_also_asked_openly_where_its_options_have_gaps(counts, ways):
    plan = plan_of({}, datasets=["mine"], stimuli={"mine": {"kind": "chains", "counts": counts}})
    assert names(plan, "mine") == ways


OFF = {"closed": False, "open": False}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"asking": {"tile": {}}}, "asking.tile: give it a `prompt`.* Did you mean 'tiles'"),
        ({"asking": {"tiles": {"sytem": "a"}}}, "unknown key 'asking.tiles.sytem'. Did you mean 'system'"),
        ({"asking": {"tiles": {"system": "Count {label}."}}}, "asking.tiles.system: unknown placeholder"),
        ({"asking": {"a": {"prompt": "{label} {options}", "tiles": True}}}, "asking.a.prompt: remove {options}"),
        ({"asking": {"a": {"prompt": "{label}", "scale": 100}}}, "asking.a.scale: .* Add `read: points`"),
        ({"asking": {"open": {"system": "a"}}}, "asking.open: that is a built-in way"),
        ({"asking": {"shape": False}}, "asking.shape: that is a built-in way"),
        ({"asking": {"tiles": {"system": "a"}}, "models": ["paligemma2"]}, "asking.tiles.system: the prompts of pali"),
        ({"asking": {"closed": False}, "causal": {"models": ["smolvlm-500m"]}}, "asking.closed: patching"),
        ({"asking": OFF} | ONLY_COUNTING, "no way is sure to ask about baseline"),
        ({"asking": {"open": False}} | ONLY_COUNTING | {"datasets": ["bpc"]}, "no way is sure to ask about bpc"),
        ({"asking": OFF | {"tiles": {}}}, "the probes of baseline need its states"),
        ({"asking": OFF | {"tiles": {}}, "probes": {"datasets": []}}, "repairs are judged by its answers"),
    ],
)
def test_keys_that_cannot_work_are_refused_with_the_fix(keys, message):
    with pytest.raises(InputError, match=message):
        load_config(keys)


@given(st.integers(2, 40), st.integers(2, 40))
def test_the_tiles_put_together_are_the_image(width, height):
    image = noise(0, (width, height))
    upper_left, upper_right, lower_left, lower_right = map(np.asarray, cut_tiles(image))
    rows = [np.hstack([upper_left, upper_right]), np.hstack([lower_left, lower_right])]
    assert np.array_equal(np.vstack(rows), np.asarray(image))


def test_tiles_get_the_replies_of_their_own_images_and_the_whole_is_encoded_once(model, tmp_path):
    images = [noise(1), noise(2, (64, 128))]
    asked_openly, tiled = (way_of(name).model_copy(update={"max_new_tokens": 2}) for name in ("open", "tiles"))
    encodings = []
    hook = model.anatomy.vision.register_forward_hook(lambda *_: encodings.append(1))
    answers = infer(model, dataset_of(tmp_path, images), [asked_openly, tiled]).set_index(["id", "prompt"])
    hook.remove()
    assert len(encodings) == 1 + 4

    alone = infer(model, dataset_of(tmp_path, cut_tiles(images[1])), [asked_openly])
    whole, with_tiles = answers.loc["1", "open"], answers.loc["1", "tiles"]
    assert with_tiles["raw"] == whole["raw"] and pd.isna(whole["tile_replies"])
    assert [tile["raw"] for tile in json.loads(with_tiles["tile_replies"])] == list(alone["raw"])
    for column in ("prompt_tokens", "completion_tokens"):
        assert with_tiles[column] == whole[column] + alone[column].sum()


def test_a_system_prompt_gives_the_librarys_own_reply_and_leaves_other_ways_as_they_are(model, tmp_path):
    plain = WayOfAsking(name="plain", prompt=("How many {label}?",), max_new_tokens=4)
    told = plain.model_copy(update={"name": "told", "system": SYSTEM})
    last = plain.model_copy(update={"name": "last"})
    answers = infer(model, dataset_of(tmp_path, [noise(3)]), [plain, told, last]).set_index("prompt")

    question = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "How many cats?"}]}
    system = {"role": "system", "content": [{"type": "text", "text": SYSTEM}]}
    processor = model.prompter.processor
    for name, turns in {"plain": [question], "told": [system, question], "last": [question]}.items():
        text = processor.apply_chat_template(turns, add_generation_prompt=True)
        inputs = processor(images=[noise(3)], text=[text], return_tensors="pt")
        length, answer = inputs["input_ids"].shape[1], answers.loc[name]
        with model.plain() as module:
            reply = module.generate(**inputs, max_new_tokens=int(answer["completion_tokens"]))[0, length:]
        assert answer["raw"] == model.prompter.decode(reply.tolist())
        assert (answer["prompt_tokens"], answer["completion_tokens"]) == (length, len(reply))
        _, rows, columns = inputs["image_grid_thw"][0] * processor.image_processor.patch_size
        assert (answer["resized_width"], answer["resized_height"]) == (columns, rows)
    assert answers.loc["told", "prompt_tokens"] > answers.loc["plain", "prompt_tokens"]


USER_TURN = "{{ messages[-1].content[-1].text }}"


@pytest.mark.parametrize(
    ("template", "rendered"),
    [
        ("{{ messages[0].content }}|" + USER_TURN, f"{SYSTEM}|Why?"),
        ("{{ messages[0].content + '|' }}" + USER_TURN, f"{SYSTEM}|Why?"),
        ("{{ messages[0].content[0].text }}|" + USER_TURN, f"{SYSTEM}|Why?"),
        (USER_TURN, None),
        ("{{ raise_exception('System role not supported') }}", None),
    ],
    ids=["prints", "adds", "parts", "drops", "refuses"],
)
def test_a_system_prompt_reaches_the_model_as_written_or_is_refused(model, monkeypatch, template, rendered):
    monkeypatch.setattr(model.prompter.processor, "chat_template", template)
    prompter = object.__new__(type(model.prompter))
    prompter.processor, prompter._record = model.prompter.processor, model.record
    if rendered:
        assert prompter.render("Why?", system=SYSTEM) == rendered
    else:
        with pytest.raises(InputError, match="can't take a system prompt: its chat template drops or refuses one"):
            prompter.render("Why?", system=SYSTEM)


def test_paligemma_is_told_to_detect_in_place_of_answering_and_has_no_system_prompt(load):
    prompter = load("paligemma2").prompter
    assert [prompter.render(text) for text in ("detect cats", "Why?")] == [
        "<image> detect cats",
        "<image> answer en Why?",
    ]
    with pytest.raises(InputError, match="can't take a system prompt: its `template` has no place for one"):
        prompter.render("Why?", system=SYSTEM)


def test_a_server_gets_each_request_once_and_a_further_way_costs_only_its_own(tmp_path):
    def width_in_words(body):
        data = body["messages"][-1]["content"][0]["image_url"]["url"].partition(",")[2]
        return says(str(Image.open(io.BytesIO(base64.b64decode(data))).width))

    dataset = dataset_of(tmp_path, [noise(4, (9, 8))])
    asked_openly, tiled = way_of("open"), way_of("tiles")
    told = asked_openly.model_copy(update={"name": "told", "system": SYSTEM})
    with serve() as server:
        server.add(PATH, width_in_words)
        keys = {"kind": "served", "checkpoint": "seer", "url": f"{server.url}/v1"}
        entry = load_config({"catalog": {"mine": keys}}).catalog["mine"]
        served = connect(fetch_model("mine", entry.source), entry.connection, tmp_path / "journal")
        answers = infer(served, dataset, [asked_openly, tiled]).set_index("prompt")
        assert len(server.posts) == 1 + 4
        infer(served, dataset, [asked_openly, tiled, told])
        ((_, body),) = server.posts[5:]
    assert body["messages"][0] == {"role": "system", "content": SYSTEM}
    assert [tile["raw"] for tile in json.loads(answers.loc["tiles", "tile_replies"])] == ["4", "5", "4", "5"]
    assert list(answers["raw"]) == ["9", "9"] and list(answers["completion_tokens"]) == [2, 10]


def test_stored_replies_are_read_in_another_way_without_being_asked_again(model, tmp_path):
    dataset = dataset_of(tmp_path, [noise(5)])
    stated = WayOfAsking(name="mine", prompt=("Where are the {label}?",), max_new_tokens=1)
    pointed = stated.model_copy(update={"read": "points", "scale": 100})
    before = infer(model, dataset, [stated])

    earlier = tmp_path / "shard.parquet"
    for way, marks in ((pointed, ["points"]), (stated, [])):
        output = tmp_path / f"{way.read}.parquet"
        gather_answers([], [earlier], Path(), dataset, Asking(dtype="float32", ways=[way]), 1, output)
        answers, earlier = read_frame(output), output
        assert list(answers["raw"]) == list(before["raw"]) and list(answers.get("read_as", [])) == marks


def test_of_a_finished_study_only_the_ways_that_the_store_lacks_are_asked(tmp_path, monkeypatch):
    def to_ask(asking):
        """The ways that the study would put to the model. Its answers are then stored."""
        plan, store = plan_of(asking), Store()
        graph = Graph(Outline(plan), store, Migration(plan, store, move=False))
        gathering, *_ = graph.upstream([answers_file("smolvlm-500m", "baseline")])
        fields = dict.fromkeys(["model", "checkpoint", "revision", "dtype", "device", "content", "prompt"], "")
        stamp = AnswersStamp(**fields, batch_size=1, settings=gathering.spec)
        write_parquet(Path(gathering.files[0].stored), pd.DataFrame({"raw": ["3"]}), stamp)
        return [way.name for shard in gathering.inputs["shards"] for way in shard.job.spec.ways]

    monkeypatch.chdir(tmp_path)
    assert to_ask({}) == ["closed", "open"]
    assert to_ask({"tiles": {}, "point-then-count": {}}) == ["point-then-count", "tiles"]
    assert to_ask({"tiles": {}, "step-by-step": {}, "closed": False}) == ["step-by-step"]
    assert to_ask({"tiles": {"system": SYSTEM}, "point-then-count": {"read": "number"}}) == ["tiles"]
