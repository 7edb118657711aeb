import os

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet, write_parquet
from countlens.datasets.file import DatasetStamp, Sample, write_dataset
from countlens.inference.batching import shard_range
from countlens.inference.gather import gather_states, join_tables
from countlens.inference.questions import Questions
from countlens.inference.shard import infer_shard
from countlens.inference.specs import AnswersStamp, Asking
from countlens.inference.states import END, read_states
from countlens.inference.ways import built_in_way, caption_way
from countlens.launcher.precision import continued_dtype
from countlens.models.record import ModelRecord
from countlens.study.loading import load_config
from countlens.study.store import Key
from tests.inference.stamps import answers_stamp
from tests.workflow.studies import photo

PROMPTS = load_config({}).prompts
CLOSED, OPEN = (built_in_way(name, PROMPTS, 3) for name in ("closed", "open"))
CAPTIONS = caption_way("count", PROMPTS)
SETTINGS = Asking(dtype="auto", ways=(CLOSED, OPEN), keep="layers")
COUNTS = [3, 0, 12, 7, 1]


@pytest.fixture
def dataset(tmp_path):
    samples = pd.DataFrame(
        {"id": list("edcba"), "label": ["cats", "m&ms {label}", "a", "big red cats", "b"], "count": COUNTS, "group": 0}
    )
    write_dataset(
        tmp_path / "d.parquet", samples, [("", photo(n, 90 - 20 * i)) for i, n in enumerate(COUNTS)], DatasetStamp()
    )
    return tmp_path / "d.parquet"


def infer(model, dataset, name, n_shards=1, batch_size=4, settings=SETTINGS):
    files = [(dataset.with_name(f"{name}{i}.parquet"), dataset.with_name(f"{name}{i}.h5")) for i in range(n_shards)]
    for index, pair in enumerate(files):
        infer_shard(model, dataset, settings, (index, n_shards), batch_size, *pair)
    answers, states = dataset.with_name(f"{name}.parquet"), dataset.with_name(f"{name}.h5")
    write_parquet(answers, *join_tables([pair[0] for pair in files]))
    gather_states([pair[1] for pair in files], 0, states)
    with read_states(states) as stored:
        arrays = {key: stored.features(*key) for key in stored.representations()}
        return read_parquet(answers, AnswersStamp), stored.ids, arrays, stored.answer()


@given(st.integers(0, 500), st.integers(1, 40))
def test_shards_cover_each_sample_once(n, n_shards):
    assert [i for shard in range(n_shards) for i in shard_range(n, shard, n_shards)] == list(range(n))


def test_the_prompt_is_the_one_that_the_authors_ran():
    sample = Sample("0", "red squares", 3, options=[9, 7, 3, 4, 5, 8, 2, 6])
    text = "Answer using as few words as possible How many red squares are there?"
    questions = Questions([CLOSED])
    assert questions.text(sample, CLOSED) == text + " Choose from [9, 7, 3, 4, 5, 8, 2, 6]."
    assert questions.text(sample, OPEN) == text
    assert next(iter(questions.captions(sample, CAPTIONS).items())) == (2, "a photo of 2 red squares")


def test_a_caption_never_reaches_a_generative_model():
    row = {"id": "0", "count": 2, "label": "cats", "options": [2, 3], "captions": ["two cats", "three cats"]}
    questions = Questions.of(pd.DataFrame([row]), [CLOSED, OPEN])
    texts = [questions.text(Sample.from_columns(row), way) for way in questions.ways]
    assert texts == [f"{PROMPTS.instruction} How many cats are there?"]


def test_a_dual_encoder_gets_a_photos_own_captions_or_a_wide_range_of_counts():
    questions = Questions.of(pd.DataFrame({"count": [0, 12]}), [CAPTIONS])
    assert list(questions.captions(Sample("0", "cats"), CAPTIONS)) == list(range(13))
    own = Sample("0", options=[2, 3], captions=["two cats", "three cats"])
    assert questions.captions(own, CAPTIONS) == {2: "two cats", 3: "three cats"}


def test_batches_and_shards_change_nothing(load, dataset):
    model = load("llava-next")
    (single, stamp), ids, arrays, along = infer(model, dataset, "single", batch_size=1)
    for n_shards in (1, 2, 7):  # With seven, some shards are empty.
        (answers, _), their_ids, their_arrays, theirs = infer(model, dataset, f"many{n_shards}-", n_shards)
        pd.testing.assert_frame_equal(answers, single)
        assert their_ids == ids == list("edcba")
        for key, values in arrays.items():
            np.testing.assert_allclose(their_arrays[key], values, atol=1e-4)
        for ours, other in zip(along, theirs, strict=True):
            np.testing.assert_allclose(ours, other, atol=1e-4)
    assert len(arrays) == 1 + 5 * 3
    assert "How many m&ms {label} are there?" in single["question"][1]
    assert (stamp.dtype, stamp.revision) == ("float32", model.record.revision)
    twelve = along.sample == 2
    assert list(along.step[twelve]) == [-1, 0, 1, 2]
    assert model.prompter.tokenizer.batch_decode(along.token[twelve][:-1, None]) == [" ", "1", "2"]
    assert along.token[twelve][-1] == END


def test_a_dual_encoder_answers_as_its_own_forward_pass_does(load, dataset):
    from countlens.datasets.images import decode_image

    model = load("clip")
    (answers, _), *_ = infer(model, dataset, "clip", settings=SETTINGS.model_copy(update={"ways": (CAPTIONS,)}))
    for i, row in enumerate(answers.itertuples()):
        inputs = model.processor(
            text=row.question.split(" | "),
            images=decode_image(photo(COUNTS[i], 90 - 20 * i)),
            padding=True,
            return_tensors="pt",
        )
        assert int(row.raw) == int(model.model(**inputs).logits_per_image.argmax())


def test_running_out_of_memory_halves_the_batch(load, dataset):
    model = load("llava-next")
    (expected, _), *_ = infer(model, dataset, "expected")
    limit = 1

    def too_many(_module, _args, kwargs):
        if len(kwargs["position_ids"]) > limit:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.anatomy.decoder.register_forward_pre_hook(too_many, with_kwargs=True)
    pd.testing.assert_frame_equal(infer(model, dataset, "small")[0][0], expected)
    limit = 0
    with pytest.raises(InputError, match="out of memory on sample a alone"):
        infer(model, dataset, "none")


@pytest.mark.parametrize("keep", ["layers", "nothing"])
def test_nan_states_stop_the_job_name_the_sample_and_leave_no_file(load, dataset, keep):
    model = load("llava-next")
    model.model.get_input_embeddings().weight[model.prompter.tokenizer.convert_tokens_to_ids("&")] = torch.nan
    with pytest.raises(InputError, match=r"NaN or infinite for sample d\."):
        infer(model, dataset, "nan", settings=SETTINGS.model_copy(update={"keep": keep}))
    assert [path.name for path in dataset.parent.iterdir()] == ["d.parquet"]


def test_shards_of_different_runs_are_refused(load, dataset):
    infer(load("llava-next"), dataset, "a")
    infer(load("llava-next", "bfloat16"), dataset, "b")
    with pytest.raises(InputError, match="their dtype is 'bfloat16' and 'float32'"):
        gather_states([dataset.with_name("a0.h5"), dataset.with_name("b0.h5")], 0, dataset.with_name("mixed.h5"))


def test_states_open_where_another_process_holds_the_lock(load, dataset):
    import fcntl

    infer(load("llava-next"), dataset, "a")
    with dataset.with_name("a.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(OSError, match="lock"):
            h5py.File(held.name, locking=True)
        with read_states(dataset.with_name("a.h5")) as states:
            assert states.features("Enc", 0).shape == (5, 32)


def test_shards_gather_by_their_declared_version_and_not_the_packages(tmp_path):
    def shards(*stamps):
        for index, stamp in enumerate(stamps):
            write_parquet(tmp_path / str(index), pd.DataFrame({"id": [index]}), answers_stamp(**stamp))
        return [tmp_path / str(index) for index in range(len(stamps))]

    assert len(join_tables(shards(*({"versions": {"countlens": name}} for name in ("0.1.0", "9.0"))))[0]) == 2
    assert join_tables(shards({"version": 3}, {"version": 2}), joins=2)[1].version == 2
    for joins in (0, 3):
        with pytest.raises(InputError, match="their version is 2 and 3"):
            join_tables(shards({"version": 3}, {"version": 2}), joins)
    with pytest.raises(InputError, match="their torch is"):
        join_tables(shards(*({"versions": {"torch": name}} for name in "12")))


def test_auto_goes_on_in_the_precision_that_the_work_began_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    family = "0123456789abcdef"
    shard = tmp_path / f"results/store/{family}-aa_0of2/shards/answers/m/d/0.parquet"
    write_parquet(shard, pd.DataFrame(), answers_stamp(dtype="bfloat16"))
    record = ModelRecord("m", "org/m", "r", local=False)
    first = tmp_path / "results/store" / ("e" * 16) / "answers/m/e.parquet"
    write_parquet(first, pd.DataFrame(), answers_stamp(dtype="float32"))
    os.utime(first, (0, 0))
    assert continued_dtype("auto", Key.parse(f"{family}-aa_1of2"), record) == "bfloat16"
    assert continued_dtype("auto", Key.parse(f"{family}-bb_0of1"), record) == "bfloat16"  # A later way of asking
    assert continued_dtype("auto", Key.parse(f"{family}.2-aa_1of2"), record) == "float32"  # A forced redo
    assert continued_dtype("float16", Key.parse(f"{family}-aa_1of2"), record) == "float16"


@pytest.mark.parametrize(
    ("path", "fields", "dtype"),
    [
        ("answers/m/baseline.parquet", {}, "float32"),
        ("shards/answers/m/baseline/0.parquet", {}, "float32"),
        ("other_tasks/m+adapter-1.parquet", {"revision": "r+weights"}, "float32"),
        ("answers/m2/baseline.parquet", {}, "auto"),
        ("answers/m/baseline.parquet", {"revision": "other"}, "auto"),
        ("answers/m/baseline.parquet", {"settings": Asking(dtype="float32", ways=())}, "auto"),
    ],
)
@pytest.mark.parametrize("model", ["m", "m+adapter-0"])
def test_auto_gives_a_model_and_its_repairs_one_precision(tmp_path, monkeypatch, model, path, fields, dtype):
    monkeypatch.chdir(tmp_path)
    write_parquet(tmp_path / "results/store" / ("a" * 16) / path, pd.DataFrame(), answers_stamp(**fields))
    assert continued_dtype("auto", Key("b" * 16), ModelRecord(model, "org/m", "r", local=False)) == dtype
