"""`countlens count` with models that are no counters: its table, its totals, and the files that it leaves alone."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from countlens.models.provenance import Provenance, Wording, photo_hash
from tests.new_photos.conftest import add_photos, table
from tests.tiny import THINKING, reciting

SAMPLE = Path("out-to-check.csv")


@pytest.fixture
def ask(count, served):
    """Counts the apples in photos/ with the served model."""
    return lambda *more, **how: count(
        "seer", "photos", "--url", served.url, "--label", "apples", "-o", "out.csv", *more, **how
    )


def fill_in(file, true=lambda number: number + 2, rows=slice(None)):
    sample = table(file)
    sample.loc[sample.index[rows], "count"] = [str(true(int(Path(name).stem))) for name in sample["file"][rows]]
    sample.to_csv(file, index=False)
    return list(sample["file"])


def test_each_photo_and_label_has_a_row_and_what_has_no_count_is_left_out(ask, served):
    add_photos("photos", [0, 5, 99])
    add_photos("photos", [7], "=sub/é {}.JPG")
    Path("photos/cut.png").write_bytes(Path("photos/5.png").read_bytes()[:60])
    Path("photos/gone.png").symlink_to("nowhere.png")
    Path("photos/._5.png").write_bytes(b"of macOS")
    Path("photos/raw.CR2").write_bytes(b"")
    said = ask("--label", "pears", "--label", "Apples")

    rows = table("out.csv")
    assert list(rows.columns) == ["file", "label", "count", "low", "high", "review"]
    assert list(rows["label"]) == ["apples", "pears"] * 6 and set(rows["low"]) == set(rows["high"]) == {""}
    apples = rows[rows["label"] == "apples"].set_index("file")
    counts = {"0.png": "0", "5.png": "5", "99.png": "", "'=sub/é 7.JPG": "7", "cut.png": "", "gone.png": ""}
    assert apples["count"].to_dict() == counts
    assert list(apples["review"] != "") == list(apples["count"] == "")
    assert "I can't tell." in apples["review"]["99.png"]
    assert "Not counted: cut.png: a damaged image" in said and "Not counted: gone.png" in said and "1 .cr2" in said
    assert "apples: 12 in 3 photos, a plain sum. It leaves out 3 photos without a count." in said
    assert f"5 photos will be sent to {served.url}" in said and "up to 10 requests" in said
    assert len(served.posts) == 8


def test_nothing_is_counted_twice(ask, served):
    add_photos("photos", [1, 2])
    assert "leaves out" not in ask()
    Path("photos/1.png").rename("photos/one.png")
    shutil.copy("photos/2.png", "photos/two.png")
    said = ask("--marked", "photos/marked")
    assert "no photo is sent" in said and "Exact copies of another photo: 1" in said and len(served.posts) == 2

    add_photos("photos", [3])
    add_photos("photos", [4], "one.png")  # The name stays, and the photo changes.
    ask()
    assert list(table("out.csv")["count"]) == ["2", "3", "4", "2"] and len(served.posts) == 4
    ask("--label", "pears")
    assert len(served.posts) == 7


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_counted_and_marked(ask):
    add_photos("photos", [3], os.fsdecode(b"caf\xe9.png"))
    ask("--marked", "marked")
    assert table("out.csv").loc[0, ["file", "count"]].tolist() == ["caf\\xe9.png", "3"]


def test_the_filled_sample_corrects_the_total(ask):
    add_photos("photos", range(60))
    assert "interval" not in ask()
    assert list(table(SAMPLE).columns) == ["file", "label", "count"] and set(table(SAMPLE)["count"]) == {""}
    assert len(set(fill_in(SAMPLE, true=lambda number: 2 * number + 1))) == 20

    said = ask("--checked", SAMPLE)
    estimate, low, high = re.search(r"apples: (\S+) \(95% interval (\S+) to (\S+)\) in 60 photos", said).groups()
    assert estimate == "3,600" and low < estimate < high  # The sum of the first 60 odd numbers
    assert "plain sum" not in said and "lacks" not in said and "Outside" not in said


def test_only_the_whole_sample_gives_an_interval(ask):
    add_photos("photos", range(60))
    ask()
    names = fill_in(SAMPLE, rows=slice(1, None))
    said = ask("--checked", SAMPLE)
    assert f"apples: {sum(range(60)) + 2 * 19:,} in 60 photos, a plain sum, with the counts by hand of 19" in said
    assert (
        "95%" not in said
        and f"lacks counts for 1 photo: {names[0]}. Fill in the blank rows of {SAMPLE.resolve()}" in said
    )

    picked = [number for number in range(60) if f"{number}.png" not in names][:25]
    Path("mine.csv").write_text("file,label,count\n" + "".join(f"{number}.png,apples,1\n" for number in picked))
    said = ask("--checked", "mine.csv")
    assert "95%" not in said and "lacks counts for 20 photos" in said
    fill_in("out-to-check-2.csv", rows=slice(20))
    assert "95% interval" in ask("--checked", "out-to-check-2.csv")


def test_a_folder_that_is_all_counted_by_hand_has_an_exact_total(ask):
    add_photos("photos", [1, 99])
    add_photos("photos", [2], "deep/{}.png")
    Path("mine.csv").write_text(
        "Counts of May\nCount;File;Label\n4;1.PNG;Apples\n;;\n5,0;deep\\2.png;apples\n6;photos/99.png;apples\n"
        ";removed.png;apples\n"
    )
    said = ask("--checked", "mine.csv")
    assert "apples: 15 in 3 photos, all counted by hand." in said and "leaves out" not in said
    assert not SAMPLE.exists()


def test_new_photos_keep_most_of_the_sample_and_the_counts_by_hand(ask):
    add_photos("photos", range(60))
    ask()
    first = fill_in(SAMPLE)
    filled = SAMPLE.read_bytes()
    add_photos("photos", range(60, 80))
    assert "95%" not in ask("--checked", SAMPLE)
    second = table("out-to-check-2.csv")
    assert all(int(Path(name).stem) >= 60 for name in second["file"][second["count"] == ""])
    assert set(second["file"][second["count"] != ""]) == set(first)

    assert "has been edited, and stays as it is" in ask()
    assert SAMPLE.read_bytes() == filled and table("out-to-check-2.csv").equals(second)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("3.png,apples,1", "line 2: file '3.png' is not among the photos"),
        ("1.png,apples,1", "'1.png' may be a/1.png or b/1.png"),
        ("a/1.png,apples,few", "line 2: count 'few' is not a whole number"),
        ("a/1.png,apples,1\na/1.png,APPLES,2", "line 3: an earlier row gives a/1.png 1 apples, not 2"),
    ],
)
def test_a_faulty_table_is_refused_before_any_photo_is_sent(ask, served, rows, message):
    add_photos("photos/a", [1])
    add_photos("photos/b", [1])
    Path("mine.csv").write_text(f"file,label,count\n{rows}\n")
    assert message in ask("--checked", "mine.csv", status=2) and not served.posts


def test_the_models_own_table_is_never_taken_as_checked(ask):
    add_photos("photos", [1])
    ask()
    assert "the model's own counts" in ask("--checked", "out.csv", status=2)


def test_no_file_of_the_users_is_replaced(ask, served):
    add_photos("photos", [1])
    Path("out.csv").write_text("my results")
    assert "countlens did not write it" in ask(status=2)
    Path("out.csv").rename("kept.csv")
    add_photos("album", [2])
    assert "holds files that countlens did not write" in ask("--marked", "album", status=2)
    assert "holds the photos" in ask("--marked", "photos", status=2)
    Path("logs").mkdir()
    assert "logs that countlens did not write" in ask("-d", ".", status=2)
    assert not served.posts

    ask()
    Path("out.csv").write_text(edited := Path("out.csv").read_text().replace(",1,", ",2,"))
    assert "edited since" in ask(status=2) and Path("out.csv").read_text() == edited


def test_photos_go_only_to_a_server_that_the_command_names(count, served):
    add_photos("photos", [4])
    config = {"catalog": {"far": {"kind": "served", "checkpoint": "seer", "url": served.url}}}
    Path("config.yaml").write_text(json.dumps(config | {"prompts": {"count": "Number of {label}?"}}))
    assert "unknown model 'far'" in count("far", "photos", "--label", "apples", status=2)
    assert "--url" in count("far", "photos", "--label", "apples", "--key-variable", "KEY", status=2)
    assert "say what to count" in count("far", "photos", "--config", "config.yaml", status=2)
    assert not served.posts

    assert "apples: 4 in 1 photo" in count("far", "photos/4.png", "--label", "apples", "--config", "config.yaml")
    ((_, body),) = served.posts
    assert body["messages"][0]["content"][-1]["text"].endswith(" Number of apples?") and body["max_tokens"] == 1024


def test_an_export_is_asked_as_it_was_measured_and_its_own_photos_are_not_sampled(count):
    add_photos("photos", range(25))
    model = reciting(Path("export"), " 31</s>")
    learned = tuple(photo_hash(Path(f"photos/{number}.png").read_bytes()) for number in range(4))
    Provenance(learned_photos=learned, wording=Wording(prompt="Tally {label}.", max_new_tokens=7)).write(Path(model))
    said = count(model, "photos", "--label", "dots", "-o", "out.csv")
    assert '"Tally dots.", with up to 7 tokens' in said and "dots: 775 in 25 photos" in said
    assert min(int(Path(name).stem) for name in fill_in(SAMPLE, true=lambda _: 47)) >= 4

    said = count(model, "photos", "--label", "dots", "-o", "out.csv", "--checked", SAMPLE)
    assert f"dots: {21 * 47 + 4 * 31:,} (95%" in said and "trained on 4 photos" in said


def test_a_number_in_an_unfinished_thought_is_no_count(count):
    add_photos("photos", [1])
    count(reciting(Path("thinker"), " 3</s>", THINKING), "photos", "--label", "dots", "-o", "out.csv")
    assert list(table("out.csv")["count"]) == [""]


def test_a_dual_encoder_chooses_among_small_counts(count, tiny):
    add_photos("photos", [1])
    Image.new("RGB", (4100, 4000)).save("photos/large.jpg")
    Path("tiny.yaml").write_text(json.dumps({"catalog": {"clip": tiny("clip")}}))
    assert "from 0 to 9" in count("clip", "photos", "--label", "dots", "--config", "tiny.yaml", "-o", "out.csv")
    assert [int(value) in range(10) for value in table("out.csv")["count"]] == [True, True]
