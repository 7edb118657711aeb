"""The report of three made-up studies: as text, and in a browser at the widths of a desktop and a phone."""

import contextlib
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from countlens.study import closing
from tests.report.made_up import write_study
from tests.report.reading import visible
from tests.workflow.studies import photo_folder

pytestmark = pytest.mark.xdist_group("rendered")

TEN = [f"llava-interleave-qwen-{size}b" for size in range(1, 11)]
WIDTHS = (1280, 390)
COUNTS = [3, 1, 3, 2, 8, 12, 3, 5]


class Report(NamedTuple):
    html: str
    terminal: str

    def text(self, start="<body>", end="</body>"):
        """What a reader sees between two places in the HTML, without the config."""
        return visible(self.html[self.html.index(start) :].partition(end)[0])

    def section(self, name):
        return self.text(f'<section id="{name}">', "</section>")


def report(folder, models, **keys):
    with contextlib.chdir(folder):
        outline = write_study(models, **keys)
        return Report(Path("results/report.html").read_text(), closing.verdict(outline))


def shelf(folder):
    return photo_folder(folder / "shelf", COUNTS) | {"probe": False}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Ten models, with patching, a repair, photos and warnings."""
    folder = tmp_path_factory.mktemp("large")
    photos = {"shelf": shelf(folder)}
    keys = {"datasets": ["baseline", "training"], "photos": photos, "asked_about": dict.fromkeys(TEN[3:], ())}
    keys |= {"probes": {"datasets": ["baseline"]}, "causal": {"models": TEN[:2]}}
    return report(folder, TEN, **keys, repair={"methods": ["rows"], "seeds": [0]})


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    keys = {"datasets": ["baseline", "training"], "probes": {"datasets": ["baseline"]}}
    return report(
        tmp_path_factory.mktemp("first"), ["m"], **keys, repair={"methods": ["rows", "counter"], "seeds": [0]}
    )


@pytest.fixture(scope="module")
def on_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    return report(folder, ["m", "n"], datasets=[], photos={"shelf": shelf(folder)})


@pytest.fixture(scope="module")
def measured(large, first_run, tmp_path_factory):
    """What measure.js finds in each of two reports at each width. One browser shows all four."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    folder = tmp_path_factory.mktemp("browser")
    frames = [
        f'<iframe style="border: 0" width="{width}" height="800" srcdoc="{html.escape(one.html)}"></iframe>'
        for one in (large, first_run)
        for width in WIDTHS
    ]
    script = Path(__file__).with_name("measure.js").read_text()
    (folder / "frames.html").write_text(
        f"<!DOCTYPE html><meta charset=utf-8><script>{script}</script>{''.join(frames)}"
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --hide-scrollbars --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    line = [chromium, *flags.split(), f"--user-data-dir={folder}/profile", (folder / "frames.html").as_uri()]
    shown = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert ":CONSOLE" not in shown.stderr
    results = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown.stdout, re.S)[1]))
    assert [result["width"] for result in results] == [*WIDTHS, *WIDTHS]
    return results


@pytest.mark.parametrize(
    "fault", ["linksWithoutTarget", "repeatedIds", "unlinkedSections", "brokenImages", "tooWide", "splitNumbers"]
)
def test_a_browser_finds_no(measured, fault):
    assert [result[fault] for result in measured if result[fault]] == []


def test_a_phone_gets_the_narrow_figures(measured):
    assert [result["figureFileWidths"] for result in measured] == [[240], [60]] * 2


def test_the_first_answer_begins_on_a_phones_first_screen_or_just_below(measured):
    assert all(result["firstAnswer"] < 900 for result in measured)


def test_a_tables_header_stays_when_its_top_has_scrolled_away(measured):
    for result in measured:
        assert result["header"]["table"] < -200 and result["header"]["cell"] == pytest.approx(0, abs=1)


def test_an_image_is_enlarged_with_its_marks_and_goes_back(measured):
    for result in measured:
        small, large, again = result["photoWidths"]
        assert large > 2 * small and again == small and result["marksFit"] and result["enlargedFits"]


def cards(one):
    top = one.html[one.html.index('id="answers"') : one.html.index("<nav")]
    return [Report(card, "") for card in re.findall(r"<article.*?</article>", top, re.S)]


@pytest.mark.parametrize("name", ["large", "first_run", "on_photos"])
def test_each_answer_is_short_has_a_chart_opens_its_section_and_is_in_the_terminal(name, request):
    one = request.getfixturevalue(name)
    printed = []
    for card in cards(one):
        question, answer = card.text("<h2>", "</h2>"), card.text("<p>", "</p>").removesuffix(" See the evidence.")
        assert len(re.findall(r"[.?!](?: |$)", answer)) <= 2 and len(answer.split()) <= 85
        assert card.html.count('class="chart"') == 1
        section = re.search(r'href="#(q-[^"]*)"', card.html)[1]
        assert answer in one.text(f'<section id="{section}">', "<table").partition("Scale:")[0]
        printed.append(f"{question}\n  {answer}\n")
    assert f"Study 'made-up':\n\n{chr(10).join(printed)}\n" in one.terminal.replace("`", "")


def test_the_questions_are_those_that_the_study_ran(large, first_run, on_photos):
    def questions(one):
        return [" ".join(card.text("<h2>", "</h2>").split()[:3]) for card in cards(one)]

    assert questions(first_run) == ["How well does", "Where is the", "Is a repair"]
    assert questions(on_photos) == ["How well does", "Which model is"]
    assert questions(large) == [*["How well does"] * 2, *["Which model is"] * 2, "Where is the", "Is a repair"]


def test_every_section_but_the_gallery_opens_with_an_answer(large):
    openings = dict(re.findall(r'<section id="q-([^"]*)">\s*<h2>.*?</h2>\s*<\w+ class="(\w+)"', large.html))
    assert openings.pop("the-largest-misses") == "note"
    assert len(openings) == 5 and set(openings.values()) <= {"answer", "cards"}


def test_the_opening_image_says_whose_marks_it_has(first_run, large, on_photos):
    def opening(one):
        return Report(re.search(r'<figure class="card opening">.*?</figure>', one.html, re.S)[0], "")

    assert "The truth 7" in opening(first_run).text("<h2>", "</figure>")
    assert "objects that m+counter-0 found" in opening(first_run).html and "true places" not in opening(first_run).html
    assert re.search(r'class="found" d="([^"]*)"', opening(first_run).html)[1].count("M") == 7
    for unmarked in map(opening, (large, on_photos)):
        assert "don't say where" in unmarked.html and "<path" not in unmarked.html and "<b>12</b>" in unmarked.html


def test_without_a_counter_the_opening_scene_has_the_true_places(tmp_path):
    opening = report(tmp_path, ["m"], datasets=["baseline"]).html.partition("</figure>")[0]
    assert "true places, and no model's output" in opening and "blue dots" not in opening
    assert re.search(r'class="box" d="([^"]*)"', opening)[1].count("M") == 7


def test_a_report_on_photos_speaks_only_of_what_ran(on_photos):
    text = on_photos.text().lower()
    assert not re.findall("quantifier|recognition|repair|baseline|probe|patching|the paper|a guess gets", text)
    assert "always answering 3 would get 38%" in text  # Three of the eight photos
    assert "rank by" not in text  # Eight photos don't set these two apart.


def test_a_ranking_has_no_blank_cells(large):
    tables = re.findall(r'<table class="overview">.*?</table>', large.html, re.S)
    assert any("Rank by accuracy" in table for table in tables)
    assert not any("<td></td>" in table or "None" in table for table in tables)


def test_a_caption_stands_once_for_all_figures_of_its_topic(large):
    section = large.section("q-where-is-the-count-lost")
    assert section.count("How often a linear probe reads") == 1 and section.count("The numbers") == len(TEN)


def test_the_repairs_section_lists_its_losses_unfolded(first_run):
    section = first_run.text('<details class="costs" open><summary>m, retraining', "</details>")
    assert "It falls on counts 1 to 9 (40 closed questions), from 50% to 38%" in section
    assert "It changes 42% of 12 answers in the task of reading a clock." in section


def test_terms_are_sorted_and_tables_have_no_codes(large):
    terms = re.findall(r"<dt[^>]*>(.*?)</dt>", large.html)
    assert terms == sorted(terms, key=str.lower) and {"Baseline", "Layout", "Held out", "Patching"} <= set(terms)
    assert 'href="#term-baseline"' in large.html
    numbers = visible("".join(re.findall(r"<table>.*?</table>", large.html.partition('id="run"')[0], re.S)))
    assert "image tokens' mean" in numbers and not re.findall(r"\w+_\w+", numbers)


def test_backticks_become_code_but_not_in_a_models_reply(large):
    assert "try another <code>prompts.instruction</code>" in large.html
    assert "<samp>&lt;b&gt;`lots`&lt;/b&gt;</samp>" in large.html
    assert "`" not in re.sub(r"<(samp|pre)>.*?</\1>", "", large.html, flags=re.S)
