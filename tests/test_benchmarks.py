"""The benchmarks' controls, on a tiny model: they are a second route to the same numbers."""

import json

import pandas as pd
import pytest

from benchmarks.__main__ import cases, run_cases
from benchmarks.adapter import adapter
from benchmarks.causal import causal, chain_ends
from benchmarks.cpu_tuning import cpu_tuning
from benchmarks.first_run import first_run
from benchmarks.inference import inference
from benchmarks.photos import write_photos
from benchmarks.plain import PlainModel
from benchmarks.probes import probes
from benchmarks.quantifiers import quantifiers
from benchmarks.subjects import load
from benchmarks.timing import Result
from countlens.core.files import write_json, write_text
from countlens.models.specs import ModelSource
from countlens.study.loading import load_config


@pytest.fixture
def source(tiny):
    return ModelSource(**tiny("smolvlm-500m"))


@pytest.mark.slow
def test_the_papers_procedure_gives_our_answers_and_log_probabilities(source):
    whole_images = source.model_copy(update={"processor": {"do_image_splitting": False}})
    (result,) = quantifiers(whole_images)
    assert result.agreement < 1e-4
    assert "100% the same" in result.note
    assert next(inference(whole_images)).agreement == 100


def test_a_plain_peft_loop_has_our_losses(source):
    (result,) = adapter(source)
    assert result.agreement < 1e-4


def telling_the_ends_apart(source, folder):
    """The model with a head that tells the two scenes apart.

    A random head gives both almost the same logit difference, and an effect divided by that gap is lost in rounding.
    """
    images, counts, question = chain_ends()
    plain = PlainModel(load(source, "float32"))
    inputs = plain.inputs(images, [question] * 2, [" "] * 2)
    fewer, more = plain.model(**inputs, output_hidden_states=True).hidden_states[-1][:, -1].detach()
    rows = plain.processor.tokenizer.convert_tokens_to_ids([str(count) for count in counts])
    head = plain.model.get_output_embeddings().weight.data
    head[rows[0]] = fewer - more
    head[rows[1]] = more - fewer
    plain.model.save_pretrained(folder)
    plain.processor.save_pretrained(folder)
    return ModelSource(checkpoint=str(folder))


def test_plain_hooks_give_our_patching_curves(source, tmp_path):
    (result,) = causal(telling_the_ends_apart(source, tmp_path))
    assert result.agreement < 1e-4


def test_a_linear_svm_has_our_predictions():
    assert [result.agreement for result in probes(chains=6, width=96)] == [100, 100]


@pytest.mark.slow
def test_each_part_of_the_cpu_tuning_computes_what_the_plain_route_does():
    gaps = {result.case: result.agreement for result in cpu_tuning(n_images=2, repeats=1)}
    in_bfloat16 = "cpu-tuning-attention" in gaps
    assert "cpu-tuning" in cases() and len(gaps) >= 5
    assert max(gaps.values()) < (0.02 if in_bfloat16 else 1e-5)


def test_the_share_outside_models_counts_start_ups_and_idle_cores(tmp_path):
    header = "rule,threads,cores,end_s,worked_s"
    rows = ["fetch_model,1,2,9,4", "draw_scenes,1,2,9,4", "infer,2,2,60,40", "gather,1,2,61,1", "gather,1,2,99,1"]
    rows += ["record_anchors,1,2,80,20", "train_counter,2,2,95,20", "train_rows,1,2,100,10"]
    timing, last_config, config = tmp_path / "logs/timing.csv", tmp_path / "results/study.json", tmp_path / "first.yaml"
    config.write_text("datasets: [baseline, training]\nprobes: {datasets: [baseline]}")
    write_text(timing, "\n".join([header, *rows]))
    write_json(last_config, load_config({}).as_written())
    assert not list(first_run(tmp_path, config))

    keys = {"datasets": ["baseline", "training"], "probes": {"datasets": ["baseline"]}}
    write_json(last_config, load_config(keys).as_written())
    (result,) = first_run(tmp_path, config)
    assert result.ours_s == 100 and "25.0%" in result.note  # 150 of 200 core seconds are inside
    assert "the first answers after 61 s" in result.note

    write_text(timing, "\n".join([header, *rows[2:]]))  # A run that was resumed
    assert not list(first_run(tmp_path, config))


def test_a_case_that_fails_loses_no_rows(tmp_path, monkeypatch, capsys):
    def breaks():
        yield Result("half", 4, 2, 100)
        raise RuntimeError("broken")

    monkeypatch.chdir(tmp_path)
    without_photos = cases(photos=tmp_path)["peer-few-images"]
    failed = run_cases({"a": breaks, "b": without_photos, "c": lambda: iter([Result("last", 9, 3, 100)])})
    assert failed == ["a", "b"]
    assert pd.read_csv("results/benchmarks.csv").set_index("case")["ratio"].to_dict() == {"half": 2, "last": 3}
    assert "This case needs real photos" in capsys.readouterr().err


def test_the_peer_cases_ask_about_a_photos_commonest_classes_that_have_a_true_count(tmp_path):
    nouns = ["apple", "bench", "cat", "dog", "elk"]
    classes_in = {1: "abc", 2: "abbbccdeeee", 3: "abcd"}
    boxes = [(photo, name) for photo, names in classes_in.items() for name in names]
    coco = {
        "images": [{"id": photo, "file_name": f"{photo}.jpg"} for photo in classes_in],
        "categories": [{"id": ord(name), "name": noun} for name, noun in zip("abcde", nouns, strict=True)],
        "annotations": [
            {"id": index, "image_id": photo, "category_id": ord(name), "iscrowd": int(name == "e")}
            for index, (photo, name) in enumerate(boxes)
        ],
    }
    write_text(tmp_path / "coco/annotations/instances.json", json.dumps(coco))
    write_text(tmp_path / "coco/images/2.jpg", "pixels")
    write_photos(tmp_path, tmp_path / "out", n_images=1, n_labels=2)
    rows = (tmp_path / "out/metadata.csv").read_text().split()
    assert rows == ["file_name,label,count", "2.jpg,benches,3", "2.jpg,cats,2"]
    assert (tmp_path / "out/2.jpg").read_text() == "pixels"
