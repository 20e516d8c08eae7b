"""No command replaces one of its inputs, under any name."""

import json
import os
import py_compile
import sys
from pathlib import Path

import pytest

from mdpcheck import checkers
from mdpcheck.checkers import ledger

TABLE = "from,action,to,reward\nclaim,a,claim,1\nclaim,b,claim,0\n"
CLAIM = "from mdpcheck.checkers import claim\nimport helper\n@claim\ndef false(mdp): return False\ndef rule(_): ...\n"


def refused(mdpcheck, command):
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    run = mdpcheck(*command.split())
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before
    assert (run.code, run.out) == (2, "")
    assert "would replace" in run.err


@pytest.fixture(autouse=True)
def files(mdpcheck):
    Path("m.txt").write_text(TABLE)
    Path("m").write_text(json.dumps({"transitions": [{"from": "claim", "action": "a", "to": "claim"}]}))
    Path("mine.py").write_text(CLAIM)
    Path("helper.py").write_text("LIMIT = 1")
    py_compile.compile("helper.py")  # So that importing it does not open it.
    sys.modules.pop("helper", None)


@pytest.fixture
def no_work(monkeypatch):
    for module, name in [(checkers, "audit"), (checkers.auditing, "audit"), (checkers, "search"), (ledger, "check")]:
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("the work was begun"))


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("audit coach --mdp m.txt --gamma 0.5 -o out.json", "m.txt"),
        ("audit mine.py:rule -o out.json", "helper.py"),
        ("search mine.py -o out.json", "mine.py"),
        ("show mine.py -o out.json", "helper.py"),
        ("report --mdp m.txt --gamma 0.5 -o out.html", "m.txt"),
        ("report --audit coach mine.py -o out.html", "mine.py"),
        ("report --audit coach --audit mine.py:rule -o out.html", "helper.py"),
    ],
)
def test_a_link_to_an_input_is_refused_before_the_work(mdpcheck, no_work, command, source, link):
    link(source, command.split()[-1])
    refused(mdpcheck, command)


@pytest.mark.parametrize("name", ["m.txt", "m"])
def test_an_mdp_is_kept_whatever_its_suffix(mdpcheck, no_work, name):
    for out in (name, f"../{Path.cwd().name}/{name}", Path(name).absolute()):
        refused(mdpcheck, f"audit coach --mdp {name} --gamma 0.5 --out {out}")


@pytest.mark.parametrize("inputs", ["--mdp w.json", "--mdp copy.json --policy ./w.json"])
def test_a_witness_is_replaced_unless_it_is_an_input(mdpcheck, inputs):
    assert mdpcheck("audit", "coach", "--out", "w.json").code == 1
    Path("copy.json").write_bytes(Path("w.json").read_bytes())
    refused(mdpcheck, f"audit coach {inputs} --out w.json")
    assert mdpcheck("search", "mine.py", "--out", "w.json").code == 1
    assert json.loads(Path("w.json").read_text())["claim"] == "mine.py:false"


@pytest.mark.parametrize("reading", ["open('w.json')", "try: open('w.json')\nexcept Exception: pass"])
def test_what_a_users_code_reads_is_an_input(mdpcheck, reading):
    Path("w.json").write_text('{"claim": "earlier", "mdp": {}}')
    Path("mine.py").write_text(CLAIM + reading)
    run = mdpcheck("search", "mine.py", "--out", "w.json")
    assert (run.code, "would replace an input" in run.err, "earlier" in Path("w.json").read_text()) == (2, True, True)


def test_an_empty_file_may_be_replaced(mdpcheck):
    Path("temporary").touch()
    assert (mdpcheck("search", "mine.py", "--out", "temporary").code, mdpcheck("replay", "temporary").code) == (1, 0)


def test_an_experiment_replaces_only_its_own_files(mdpcheck):
    os.symlink("m.txt", "linked.png")
    refused(mdpcheck, "experiment figure2 --quick -o linked.png")
    os.rename("m", "maze-data.json")
    refused(mdpcheck, "experiment figure2 --quick -o maze.png")
    assert [mdpcheck("experiment", "reward-switch", "--quick").code for _ in range(2)] == [0, 0]


def test_a_witness_is_saved_on_another_drive(mdpcheck, monkeypatch):
    def relpath(*_):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    with monkeypatch.context() as windows:
        windows.setattr(os.path, "relpath", relpath)
        assert mdpcheck("search", "mine.py", "--out", "w.json").code == 1
    assert json.loads(Path("w.json").read_text())["claim"] == f"{Path('mine.py').resolve().as_posix()}:false"
    assert mdpcheck("replay", "w.json").code == 0
