"""The questions that both reports are ordered by, and the topics of the figures that answer each.

A topic's caption is workflow/report/{topic}.rst. Keep it free of markup: report.html shows it as it is.
"""

SECTIONS = {
    "Can it count?": ["accuracy", "accuracy_by_count", "f1_by_count", "confusion"],
    "What disturbs it?": ["settings", "comparisons", "f1_open_closed"],
    "Where is the count lost?": ["layers"],
    "Does the repair help, and at what cost?": ["repair", "repair_by_count", "side_effects"],
    "How does it use quantifiers?": [
        "quantifier_curves",
        "quantifier_alignment_images",
        "quantifier_alignment_ratings",
        "quantifier_number_or_area",
        "quantifier_true_or_own_count",
    ],
}


def topic_of(figure: str) -> str:
    """A figure's name is its path below figures/, and begins with its topic."""
    return max((topic for topics in SECTIONS.values() for topic in topics if figure.startswith(topic)), key=len)


def category_of(figure: str) -> str:
    """Numbered, since Snakemake's report sorts its categories."""
    numbered = enumerate(SECTIONS.items(), 1)
    return next(f"{number}. {question}" for number, (question, topics) in numbered if topic_of(figure) in topics)
