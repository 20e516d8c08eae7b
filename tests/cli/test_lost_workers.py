import json
import os
import signal
from pathlib import Path

import pytest

from mdpcheck.checkers import search
from mdpcheck.checkers.searching import pools
from mdpcheck.checkers.searching.search import SearchIncomplete

CLAIMS = """
import os
from pathlib import Path
from mdpcheck.checkers import at_most, claim

CALLS = []

@claim
def kills_once(mdp):
    CALLS.append(1)
    if len(CALLS) == 200 and os.path.exists("trigger"):
        os.rename("trigger", "pulled")
        os.kill(os.getpid(), 9)
    return at_most(mdp.rewards.max(), 2)

@claim
def kills_always(mdp):
    os._exit(1)

@claim
def kills_named(mdp):
    "Kills the process whose id is in the file, well into the search."
    CALLS.append(1)
    if len(CALLS) == 2000:
        os.kill(int(Path("victim").read_text()), 9)
    return at_most(mdp.rewards.max(), 2)

@claim(cases=10**9)
def holds(mdp):
    return at_most(mdp.rewards.max(), 2)
"""
SCHEDULER = """
import asyncio, distributed
async def serve():
    async with distributed.Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(serve())
"""


@pytest.fixture(autouse=True)
def claims(tmp_path):
    (tmp_path / "claims.py").write_text(CLAIMS)


def test_a_killed_workers_round_is_run_again(mdpcheck):
    Path("trigger").touch()
    command = "search", "claims.py:kills_once", "--cases", 2000, "--json"
    run = mdpcheck(*command, "--jobs", 2)
    assert Path("pulled").exists(), "no worker was killed"
    assert (run.code, run.json) == (0, mdpcheck(*command).json)


def test_a_claim_that_kills_every_worker_is_an_error(mdpcheck, monkeypatch):
    monkeypatch.setattr(pools, "ATTEMPTS", 2)
    run = mdpcheck("search", "claims.py:kills_always", "--jobs", 2)
    assert (run.code, run.out) == (2, "")
    assert "kills_always stopped after 0 cases: every worker that ran one round of the claim died" in run.err


def test_ctrl_c_while_workers_start_is_quiet(start, wait_for):
    Path("sitecustomize.py").write_text(
        "import pathlib, sys, time\nif 'loky' in str(sys.orig_argv) and 'popen' in str(sys.orig_argv):\n"
        "    pathlib.Path('starting').touch(); time.sleep(5)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([os.getcwd(), os.environ.get("PYTHONPATH", ".")])}
    process = start("-m", "mdpcheck.cli", "search", "claims.py:holds", "--jobs", 2, env=environment)
    wait_for(Path("starting").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 130)


@pytest.fixture
def cluster(start):
    """The address of a scheduler with one worker that nothing restarts, and the id of each process."""
    scheduler = start("-c", SCHEDULER)
    address = scheduler.stdout.readline().strip()
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    worker = start("-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", 1, *local)
    return address, {"scheduler": scheduler.pid, "worker": worker.pid}


def test_a_lost_scheduler_ends_the_search_with_its_coverage(start, cluster):
    address, pids = cluster
    Path("victim").write_text(str(pids["scheduler"]))
    process = start("-m", "mdpcheck.cli", "search", "claims.py:kills_named", "--cases", 10**9, "--cluster", address)
    out, err = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in err) == (2, False), err
    assert err.endswith(f"cases: the Dask scheduler at {address} was lost\n")
    assert "kills_named: undecided: no counterexample in " in out


def test_a_lost_last_worker_is_an_error_that_holds_the_coverage(cluster, monkeypatch):
    address, pids = cluster
    Path("victim").write_text(str(pids["worker"]))

    def impatient(done, total):
        monkeypatch.setattr(pools, "WORKER_SECONDS", 2)

    with pytest.raises(SearchIncomplete, match="lost its last worker") as caught:
        search("claims.py:kills_named", cases=10**9, cluster=address, progress=impatient)
    assert 0 < caught.value.result.cases < 2000


@pytest.fixture
def lost_with_the_first_round(monkeypatch):
    """The later rounds have come back by then."""

    def collect(pool):
        _, *later = pool.running
        pool.finished |= {plan: pool.task(plan) for plan in later}
        raise pools.WorkersLost("they are gone")

    monkeypatch.setattr(pools.LocalPool, "start", lambda pool, plan: pool.running.setdefault(plan))
    monkeypatch.setattr(pools.LocalPool, "collect", collect)


def test_the_coverage_is_given_as_json_too(mdpcheck, lost_with_the_first_round):
    run = mdpcheck("search", "claims.py:holds", "--cases", 2000, "--jobs", 2, "--json")
    assert (run.code, run.json["cases"] > 0, run.json["verdict"]) == (2, True, "undecided")
    assert run.err.endswith("cases: they are gone\n")


def test_a_witness_that_came_back_early_outlives_the_workers(mdpcheck, lost_with_the_first_round):
    Path("false.py").write_text("from mdpcheck.checkers import claim\n@claim\ndef false(mdp): return False")
    run = mdpcheck("search", "false.py", "--jobs", 2, "--out", "w.json", "--json")
    assert (run.code, run.json["verdict"], json.loads(Path("w.json").read_text())["exact"]) == (1, "refuted", True)
