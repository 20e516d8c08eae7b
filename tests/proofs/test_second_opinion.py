import pytest

from mdpcheck.proofs import THEOREMS, le, papers, reals, second_opinion
from mdpcheck.proofs.smt import obligation

pytest.importorskip("cvc5")

x, y = reals("x y")
TRUE, FALSE = obligation([le(0, x), le(0, y)], le(0, x * y)), obligation([le(0, x)], le(0, x * y))


def test_it_exports_and_confirms_a_theorem(monkeypatch, capsys, tmp_path):
    theorem = THEOREMS["ecoach.reinforce"]
    monkeypatch.setattr(papers, "THEOREMS", {theorem.name: theorem})
    scripts = theorem.prove().obligations
    assert second_opinion.main(["--export", str(tmp_path / "out")]) == 0
    assert f"confirmed {len(scripts)} of {len(scripts)} obligations" in capsys.readouterr().out
    assert tuple(path.read_text("utf-8") for path in sorted((tmp_path / "out").iterdir())) == scripts


def test_a_satisfiable_obligation_fails(capsys):
    assert second_opinion.report({"true": TRUE, "false": FALSE}) == 1
    assert capsys.readouterr().out == "false: sat\ncvc5 confirmed 1 of 2 obligations, and disputed 1.\n"


def test_confirming_nothing_fails():
    assert second_opinion.report({}) == 2


def test_a_folder_that_cannot_be_made_is_bad_input(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(papers, "THEOREMS", {})
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="2"):
        second_opinion.main(["--export", str(tmp_path / "file")])
    assert "cannot write to" in capsys.readouterr().err
