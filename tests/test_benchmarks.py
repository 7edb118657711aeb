"""The benchmarks' baselines, on a tiny model: they are a second route to the same numbers."""

from benchmarks import models
from benchmarks.adapter import adapter
from benchmarks.causal import causal


def test_the_papers_procedure_gives_our_answers_and_log_probabilities(tiny):
    entry = tiny("smolvlm-500m") | {"processor": {"do_image_splitting": False}}
    (quantifiers,) = models.quantifiers(entry)
    assert quantifiers.agreement < 1e-4
    assert "100% the same" in quantifiers.note
    assert next(models.inference(entry)).agreement == 100


def test_a_plain_peft_loop_has_our_losses(tiny):
    (result,) = adapter(tiny("smolvlm-500m"))
    assert result.agreement < 1e-4


def test_plain_hooks_give_our_patching_curves(tiny):
    (result,) = causal(tiny("smolvlm-500m"))
    assert result.agreement < 1e-4
