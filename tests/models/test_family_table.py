"""The table of families in docs/models.md says what the tests cover. Run this module to write it."""

import re
from pathlib import Path

from countlens.models.specs import CatalogEntry
from countlens.study.loading import load_config
from tests.analyses.causal import test_patching as patching
from tests.analyses.repair import test_adapter as adapter
from tests.models import test_conformance as conformance

DOCS = Path(__file__).parents[2] / "docs/models.md"
TABLE = re.compile(r"(?<=test_family_table` -->\n).*(?=<!-- End of the table)", re.DOTALL)
CATALOG = load_config({}).catalog

CHECKS = conformance.test_the_backend_gives_what_the_library_gives
# For each part, the abilities of a ModelKind of which a family needs one, and the tests that it must be in.
PARTS = {
    "Answers": ({"writes", "matches"}, [CHECKS]),
    "Log-probabilities": (
        {"scores"},
        [conformance.test_continuations_match_a_plain_pass_to_1e_4_with_the_image_encoded_once],
    ),
    "Probes": ({"white_box", "matches"}, [CHECKS]),
    "Head repair": ({"white_box"}, [conformance.test_an_exported_head_survives_loading_and_tying]),
    "Adapter": (
        {"white_box"},
        [
            adapter.test_a_family_trains_and_its_exports_answer_as_the_scored_model_does,
            adapter.test_loss_and_gradients_are_those_of_a_plain_pass_for_each_question,
        ],
    ),
    "Patching": ({"white_box"}, [patching.test_patches_have_the_effects_that_they_must_have]),
}
TITLES = {"molmo2": "Molmo 2 (no entry)", "served": "Served models"}
STAND_INS = {"molmo", "served"}  # See test_molmo.py and test_served.py.
NOT_IN_CATALOG = {"molmo2": CatalogEntry(checkpoint="any"), "served": CatalogEntry(checkpoint="any", kind="served")}


def families_in(test):
    """The families that a test is parametrised with, as plain names or with marks."""
    (mark,) = (mark for mark in test.pytestmark if mark.name == "parametrize" and mark.args[0] in ("name", "family"))
    return {case if isinstance(case, str) else case.values[0] for case in mark.args[1]}


def parts_tested(name, kind):
    parts = []
    for part, (needs, tests) in PARTS.items():
        is_possible = any(getattr(kind, ability) for ability in needs)
        if is_possible and (name in STAND_INS or all(name in families_in(test) for test in tests)):
            parts.append(part.lower())
    return ", ".join(parts).capitalize() + (", against a stand-in" if name in STAND_INS else "")


def table():
    families = {}
    for name in sorted(families_in(CHECKS) | STAND_INS):
        entry = CATALOG.get(name) or NOT_IN_CATALOG[name]
        title = f"`{name}`" if name in CATALOG else TITLES[name]
        families.setdefault(parts_tested(name, entry.model_kind), []).append(title)
    rows = [f"| {', '.join(titles)} | {parts} |\n" for parts, titles in families.items()]
    return "\n| Family, by its catalog entry | Tested |\n|---|---|\n" + "".join(rows) + "\n"


def test_the_docs_say_what_is_tested():
    fix = "Write the table again: python -m tests.models.test_family_table"
    assert TABLE.search(DOCS.read_text()).group() == table(), fix


if __name__ == "__main__":
    DOCS.write_text(TABLE.sub(table(), DOCS.read_text()))
