"""What the built-in datasets are for."""

NOT_TESTS = ("training", "recognition")
"""These don't test counting."""


def main_test(train: str) -> str:
    """The test set that a head is judged by. Photographs bring their own test split."""
    return "baseline" if train == "training" else train
