import re

from countlens.analyses import ANALYSES
from tests.workflow.studies import ROOT

PAGE = ROOT / "docs/glossary.md"
TABLE = re.compile(r"(?<=test_glossary` -->\n).*(?=<!-- End)", re.S)


def table():
    rows = (f"| {term} | {meaning.removesuffix('.')} |\n" for one in ANALYSES for term, meaning in one.terms.items())
    return "\n| Term | Meaning |\n|---|---|\n" + "".join(rows) + "\n"


def test_the_glossary_has_the_reports_words_and_each_term_once():
    assert TABLE.search(PAGE.read_text()).group() == table(), "Write it again: python -m tests.docs.test_glossary"
    terms = [term.lower() for term in re.findall(r"^\| (?!Term )(.+?) \|", PAGE.read_text(), re.M)]
    assert len(terms) == len(set(terms))


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text()))
