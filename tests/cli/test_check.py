import yaml

from countlens.cli import main


def test_check_takes_a_bare_folder_and_shows_what_a_user_needs(tiny, capsys):
    assert main(["check", tiny("llava-next")["checkpoint"]]) == 0
    shown = capsys.readouterr().out
    for part in (
        "Prompt: '<turn>user:<image>Answer using",
        "closed '",
        "agrees with generation on",
        "s an image",
        "All checks passed",
    ):
        assert part in shown


def test_check_takes_a_dual_encoder_from_a_config(tiny, tmp_path, capsys):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"catalog": {"coca": tiny("coca")}}))
    assert main(["check", "coca", "--configfile", str(tmp_path / "c.yaml")]) == 0
    assert "a photo of 1 " in capsys.readouterr().out
    assert main(["check", "cocoa"]) == 2
