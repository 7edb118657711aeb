"""The repair methods. To add one, write its module or folder here, and give it a line in METHODS."""

from countlens.analyses.repair.methods.method import HeadRepair, ModelRepair, RepairMethod
from countlens.datasets.roles import main_test

METHODS: tuple[RepairMethod, ...] = (
    HeadRepair("rows", "Retraining the digits' rows of its output layer", anchors=True),
    HeadRepair("full", "Retraining its whole output layer", gpu=True, papers_rates=True),
    ModelRepair(
        "adapter",
        "An adapter",
        train="practice",
        weights="results/adapters/{model}/practice/{seed}/adapter_model.safetensors",
        tables=("adapter_training",),
        peft=True,
    ),
    ModelRepair(
        "counter",
        "A counter beside it",
        train="crowded",
        weights="results/counters/{model}/{seed}/counter.safetensors",
        tables=("counter", "counter_training", "counter_gate", "counter_depth"),
        is_counter=True,
    ),
)

REPAIRS = {method.name: method for method in METHODS}
HEAD_REPAIRS = {method.name: method for method in METHODS if isinstance(method, HeadRepair)}
MODEL_REPAIRS = {method.name: method for method in METHODS if isinstance(method, ModelRepair)}


def main_test_of(method: str, train: str) -> str:
    """The test set that a repair, or a control beside a head, is judged by."""
    return MODEL_REPAIRS[method].main_test(train) if method in MODEL_REPAIRS else main_test(train)
