"""Exit 1 is a verdict, and nothing else."""

import json
import os
import signal
from pathlib import Path

import pytest
import typer

from mdpcheck import models

CLI = "-m", "mdpcheck.cli"
CLAIMS = """
import time
from pathlib import Path
from mdpcheck.checkers import assume, at_most, claim

def stall(*_):
    Path("stalled").touch()
    time.sleep(600)

@claim(cases=50)
def holds(mdp):
    return at_most(mdp.gamma, 1)

@claim(cases=50)
def fails(mdp):
    print("chatter")
    return at_most(mdp.rewards.max(), 0)

@claim
def stalls(mdp):
    stall()

@claim
def disguises_it(mdp):
    try:
        stall()
    except KeyboardInterrupt:
        raise SystemError("as from compiled code") from None

class Slow:
    __del__ = stall

@claim(cases=10**9)
def drops_it(mdp):
    if not Path("stalled").exists():
        Slow()
    return at_most(mdp.gamma, 1)

@claim(cases=50)
def empty(mdp):
    assume(False)
"""


@pytest.fixture(autouse=True)
def claims(tmp_path):
    (tmp_path / "claims.py").write_text(CLAIMS)


@pytest.fixture
def interrupted(start, wait_for):
    def run(*arguments):
        process = start(*CLI, *arguments)
        wait_for(Path("stalled").exists)
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=60)
        assert (process.returncode, err.replace("chatter\n", "")) == (130, "")
        return out

    return run


@pytest.mark.parametrize("command", ["--help", "solve figure2", "solve figure2 --json", "audit e-coach"])
def test_a_closed_pipe_ends_quietly(start, closed_pipe, command):
    process = start(*CLI, *command.split(), stdout=closed_pipe)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 141)


@pytest.mark.parametrize(("stream", "jobs"), [("stdout", 1), ("stderr", 1), ("stderr", 2)])
def test_a_closed_pipe_loses_no_witness(start, closed_pipe, stream, jobs):
    process = start(*CLI, "search", "claims.py:fails", "--out", "w.json", "--jobs", jobs, **{stream: closed_pipe})
    process.communicate(timeout=120)
    assert (process.returncode, json.loads(Path("w.json").read_text())["claim"]) == (141, "claims.py:fails")


@pytest.mark.parametrize("command", ["solve missing.json", "--no-such-flag"])
def test_an_error_that_nobody_reads_is_not_a_verdict(start, closed_pipe, command):
    assert start(*CLI, *command.split(), stderr=closed_pipe).wait(120) == 141


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
def test_a_full_disk_is_an_error(start, mdpcheck):
    with open("/dev/full", "w") as full:
        process = start(*CLI, "solve", "figure2", stdout=full)
    assert process.communicate(timeout=120)[1] == "error: cannot write to standard output: No space left on device\n"
    run = mdpcheck("search", "claims.py:fails", "--out", "/dev/full")
    assert (process.returncode, run.code, "refuted" in run.out, "No space left" in run.err) == (2, 2, True, True)


def test_a_broken_installation_is_an_error(start):
    Path("typer.py").write_text("raise ImportError('typer is broken')")
    process = start(*CLI, "verify")
    assert ("typer is broken" in process.communicate(timeout=120)[1], process.returncode) == (True, 2)


@pytest.mark.parametrize(
    "error", [KeyError(), MemoryError(), RecursionError(), EOFError(), SystemExit(1), SystemExit(0), typer.Abort()]
)
def test_a_fault_of_our_own_is_an_error(mdpcheck, monkeypatch, error):
    def solve(*_):
        raise error

    monkeypatch.setattr(models, "solve", solve)
    run = mdpcheck("solve", "figure2")
    assert (run.code, run.out, run.err.splitlines()[-1][:7]) == (2, "", "error: ")


@pytest.mark.parametrize("line", ["sys.exit(1)", "sys.exit(0)", "raise BaseException", "raise typer.Exit(1)"])
@pytest.mark.parametrize("command", ["verify loading.py", "search running.py:mine", "audit running.py:rule"])
def test_whatever_a_users_file_raises_is_an_error(mdpcheck, command, line):
    Path("loading.py").write_text(f"import sys, typer\n{line}")
    Path("running.py").write_text(
        f"import sys, typer\nfrom mdpcheck.checkers import claim\ndef rule(_): {line}\n@claim\ndef mine(mdp): {line}"
    )
    run = mdpcheck(*command.split())
    assert (run.code, line in run.err) == (2, True)


def test_no_arguments_give_the_help(mdpcheck):
    run = mdpcheck()
    assert (run.code in (0, 2), "Usage: mdpcheck" in run.out + run.err) == (True, True)


def test_undecided_is_a_verdict(mdpcheck):
    assert mdpcheck("verify", "claims.py:empty").code == 1


def test_ctrl_c_prints_the_verdicts_so_far(interrupted):
    out = interrupted("verify", "claims.py")
    assert "2 claims: 1 proved, 1 refuted." in out
    assert out.endswith("Interrupted after 2 of 6 claims. The rest have no verdict.\n")


def test_an_interrupted_verify_has_not_passed(interrupted):
    result = json.loads(interrupted("verify", "coach.biased", "claims.py:disguises_it", "--json"))
    assert (result["passed"], result["interrupted"], len(result["claims"])) == (False, True, 1)


@pytest.mark.parametrize("name", ["disguises_it", "drops_it"])
def test_ctrl_c_is_not_lost_on_its_way(interrupted, name):
    assert json.loads(interrupted("search", f"claims.py:{name}", "--json"))["interrupted"]


@pytest.mark.parametrize("command", ["audit claims.py:stall", "report claims.py:stalls"])
def test_ctrl_c_leaves_an_earlier_file_whole(interrupted, command):
    Path("report.html").write_text("earlier")
    assert (interrupted(*command.split()), Path("report.html").read_text()) == ("", "earlier")
