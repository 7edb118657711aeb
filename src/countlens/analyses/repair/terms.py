"""How the report words the repairs: their figures' titles and numbers, their tables' codes, and their terms."""

from countlens.analyses.analysis import Numbers

NUMBERS: dict[str, str | Numbers] = {
    "repair": "repair model train test prompt method seed before after after_low after_high guess n",
    "repair_by_count": "repair_by_count model test method count f1_before f1_after mae_before mae_after n",
    "counter_depth": "counter_depth model encoder block accuracy ci_low ci_high f1",
    "side_effects": Numbers(
        "side_effects",
        "model train method prompt counts before after unchanged n",
        pick=lambda rows: rows[rows["seed"] == rows["seed"].min()],
    ),
}

TITLES = {
    "repair": "Before and after each repair",
    "repair_by_count": "The change at each count",
    "counter_depth": "A counter after each block",
    "side_effects": "Side effects",
}

WORDS = {
    "train": "trained on",
    "test": "tested on",
    "before": "before (%)",
    "after": "after (%)",
    "guess": "guess by label (%)",
    "unchanged": "answers unchanged (%)",
    "f1_before": "F1 before",
    "f1_after": "F1 after",
    "mae_before": "MAE before",
    "mae_after": "MAE after",
    "method: rows": "digits' rows retrained",
    "method: full": "output layer retrained",
    "method: bias": "logit shift",
    "method: restricted": "restricted answers",
    "encoder: trained": "the model's encoder",
    "encoder: random": "a random encoder",
}

TERMS = {
    "Adapter": "A repair by small changes to many layers (LoRA), trained on the scenes called practice. The result "
    "is a model of its own, whose name ends in +adapter and the seed.",
    "Counter": "A small module beside the model, which finds each object in the frozen vision encoder's patches. "
    "It answers plain counting questions about what it knows, and the model answers all others. Together they are "
    "a model of their own, whose name ends in +counter and the seed.",
    "Logit shift": "A control that retrains nothing: one fitted number is added to the score of each count.",
    "Restricted answers": "A control that chooses only among the listed or trained counts. Clamped answers are moved "
    "into the range of those counts.",
    "Guess by label": "One fixed answer for each class, whatever the image shows. A repair must beat the better of "
    "this guess and the unrepaired model, class by class.",
    "Seed": "The number that fixes the random choices of one training run.",
}
