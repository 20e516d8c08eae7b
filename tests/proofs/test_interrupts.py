import os
import signal
from pathlib import Path

import pytest

from mdpcheck.proofs import second_opinion

# Fourteen pigeons in thirteen holes would take z3 hours. The file is made once z3 has been at it for a while.
PIGEONS = """
import itertools, pathlib, threading, z3
from mdpcheck.proofs import smt

check = z3.Solver.check
def announced(solver):
    threading.Timer(0.3, pathlib.Path("running").touch).start()
    print(result := check(solver))
    return result
z3.Solver.check, smt.RESOURCE_LIMIT = announced, 0

pigeons = [[f"p{i}_{j}" for j in range(13)] for i in range(14)]
lines = [f"(declare-const {x} Bool)" for row in pigeons for x in row]
lines += [f"(assert (or {' '.join(row)}))" for row in pigeons]
lines += [f"(assert (not (and {x} {y})))" for hole in zip(*pigeons) for x, y in itertools.combinations(hole, 2)]
try:
    smt.refute("".join(lines))
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_stops_z3_and_is_not_undecided(start, wait_for):
    process = start("-c", PIGEONS)
    wait_for(Path("running").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == ("unknown\ninterrupted\n", "")


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (MemoryError, 2), (RuntimeError, 2)])
def test_a_second_opinion_that_is_cut_short_disputes_nothing(monkeypatch, error, code):
    def main():
        raise error

    monkeypatch.setattr(second_opinion, "main", main)
    assert second_opinion.exit_code() == code


def test_a_second_opinion_ends_quietly_at_a_closed_pipe(start, closed_pipe):
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    process = start("-m", "mdpcheck.proofs.second_opinion", "--help", stdout=closed_pipe, env=buffered)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 141)
