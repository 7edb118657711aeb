"""The tables and figures that a study ends in."""

from countlens.analyses.plan import SAMPLE, Plan
from countlens.datasets.roles import NOT_TESTS
from countlens.study.settings import SEGMENTER

# Those marked True are the counting paper's own, and are also written as LaTeX.
COUNTING_TABLES = {
    "accuracy": False,
    "accuracy_by_count": False,
    "accuracy_by_label": False,
    "confusion": False,
    "comparisons": False,
    "published_counting": False,
    "dataset_sizes": True,
    "baseline": True,
    "baseline_by_target": True,
    "baseline_errors": True,
    "baseline_by_shape": True,
    "baseline_by_color": True,
    "distractors": True,
    "clustered_scattered": True,
    "recognition": True,
}
REPAIR_TABLES = {
    "repair": False,
    "repair_by_count": False,
    "repair_by_label": False,
    "side_effects": False,
    "published_repair": False,
    "repair_summary": True,
    "learning_rates": True,
}
QUANTIFIER_TABLES = dict.fromkeys(
    (
        f"quantifier_{name}"
        for name in (
            "answers", "ceiling", "alignment", "choices", "agreement", "dependence", "curves", "number_or_area",
            "true_or_own_count", "counting",
        )
    ),
    False,
)  # fmt: skip


def table_files(tables: dict[str, bool]) -> list[str]:
    return [
        f"results/tables/{name}.{suffix}" for name, latex in tables.items() for suffix in ("csv", "tex")[: 1 + latex]
    ]


def figure_files(names: list[str]) -> list[str]:
    return [f"results/figures/{name}.{suffix}" for name in names for suffix in ("png", "pdf")]


def contact_sheets(datasets: list[str]) -> list[str]:
    return [f"results/figures/datasets/{name}.png" for name in datasets]


def counting_figures(plan: Plan) -> list[str]:
    generative = not all(map(plan.is_dual, plan.models))
    counted = sorted({model for model, dataset in plan.evaluated if dataset not in NOT_TESTS})
    applies = {
        "accuracy": bool(counted),
        "accuracy_by_count": bool(counted),
        "f1_by_count": "baseline" in plan.datasets,
        "f1_open_closed": "baseline" in plan.datasets and generative,
        "comparisons": {"baseline", "distractors"} <= set(plan.datasets)
        or {"clustered", "scattered"} <= set(plan.datasets)
        or ("baseline" in plan.datasets and generative),
    }
    return [name for name, wanted in applies.items() if wanted] + [f"confusion/{model}" for model in counted]


def layer_figures(plan: Plan) -> list[str]:
    return [f"layers/{model}/{dataset}" for model, dataset in plan.probed]


def repair_figures(plan: Plan) -> list[str]:
    return ["repair", "repair_by_count", "side_effects"] if plan.tested else []


def quantifier_figures(plan: Plan) -> list[str]:
    datasets = set(plan.quantifier_datasets)
    applies = {
        "curves_scenes": "quantifier-scenes" in datasets,
        "number_or_area": "quantifier-scenes" in datasets,
        "true_or_own_count": "quantifier-scenes" in datasets,
        "curves_vaquum": "vaquum" in datasets,
        "alignment_images": "vaquum" in datasets,
        "alignment_ratings": "vaquum" in datasets,
        "curves_photos": bool(datasets - {"vaquum", "quantifier-scenes"}),
    }
    return [f"quantifier_{name}" for name, wanted in applies.items() if wanted]


def drawn_from_tables(plan: Plan) -> dict[str, tuple[dict[str, bool], list[str]]]:
    """For each stage that has any, its tables and the figures that are drawn from them."""
    stages = {
        "counting": (COUNTING_TABLES, counting_figures(plan)),
        "repair": (REPAIR_TABLES, repair_figures(plan)),
        "quantifier": (QUANTIFIER_TABLES, quantifier_figures(plan)),
    }
    return {stage: (tables, figures) for stage, (tables, figures) in stages.items() if figures}


def targets(plan: Plan) -> dict[str, list[str]]:
    """The files behind each named target."""
    humans = ["results/tables/quantifier_humans.csv"] * plan.uses_ratings
    quantifiers = table_files(QUANTIFIER_TABLES) + figure_files(quantifier_figures(plan))
    needs_segmenter = any(name.endswith(SAMPLE) for name in plan.quantifier_datasets)
    at_hand = [name for name in plan.all_datasets if name not in plan.downloaded_datasets and not name.endswith(SAMPLE)]
    return {
        "fetch": [f"results/models/{model}.json" for model in plan.all_models + [SEGMENTER] * needs_segmenter]
        + [f"results/datasets/{name}.parquet" for name in plan.downloaded_datasets]
        + ["results/quantifiers/ratings.parquet"] * plan.uses_ratings,
        # Only what needs no download: the others come with `fetch`.
        "datasets": contact_sheets(at_hand) + figure_files(["settings"] if plan.example_settings else []),
        "evaluate": table_files(COUNTING_TABLES) + figure_files(counting_figures(plan)) if plan.evaluated else [],
        "probe": ["results/tables/published_probes.csv", *figure_files(layer_figures(plan))] if plan.probed else [],
        "repair": table_files(REPAIR_TABLES) + figure_files(repair_figures(plan)) if plan.tested else [],
        "quantifiers": humans + (quantifiers if plan.quantifier_models else []),
    }
