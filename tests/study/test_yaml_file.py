"""A # in a class's wording, which YAML takes for the start of a comment."""

import pytest

from countlens.core.errors import InputError
from countlens.study.yaml_file import read_yaml


def wording(tmp_path, written):
    (path := tmp_path / "config.yaml").write_text(f"photos:\n  shop:\n    labels: #2 of them\n      s: {written}\n")
    return read_yaml(path)["photos"]["shop"]["labels"]["s"]


@pytest.mark.parametrize("written", ["size #8 screws", "#2 pencils"])
def test_a_wording_that_is_cut_at_a_number_is_refused(tmp_path, written):
    with pytest.raises(InputError, match="line 4: # starts a comment"):
        wording(tmp_path, written)


@pytest.mark.parametrize("written", ["signs #tagged", "signs # 8"])
def test_what_may_be_a_comment_or_not_gets_a_note(tmp_path, capsys, written):
    assert wording(tmp_path, written) == "signs"
    assert "is just 'signs'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("written", "meant"),
    [("screws # small", "screws"), ("screws  #8", "screws"), ("'size #8' #1", "size #8"), ("C# keys", "C# keys")],
)  # fmt: skip
def test_ordinary_comments_pass_in_silence(tmp_path, capsys, written, meant):
    assert wording(tmp_path, written) == meant
    assert not capsys.readouterr().err
