import json
import shutil
import signal
import sys
from fractions import Fraction
from pathlib import Path

import pytest

CLAIMS = """
import os
from mdpcheck.checkers import assume, at_most, claim
from mdpcheck.models import evaluate, solve
from beside import LIMIT

@claim(rewards=(0, 1))
def small(mdp, policy):
    "Values stay small. [bold]"
    return at_most(evaluate(mdp, policy).objective, LIMIT, gamma=mdp.gamma)

@claim
def true(mdp, policy):
    if os.environ.get("CHATTY"):
        print("chatter")
    return at_most(evaluate(mdp, policy).objective, solve(mdp).objective)

@claim
def counted(mdp):
    with open("calls", "a") as calls:
        calls.write(".")
    return at_most(mdp.rewards.max(), 2)

@claim
def empty(mdp):
    assume(False)

@claim
def broken(mdp):
    return mdp.oops

@claim(states=(1, 9))
def rare(mdp):
    if trigger := os.environ.get("DIE_ONCE"):  # The first worker to be sent this much work is killed.
        CALLS.append(1)
        if len(CALLS) == 700 and os.path.exists(trigger):
            os.remove(trigger)
            os.kill(os.getpid(), 9)
    return at_most(mdp.rewards[0].sum(), 10**9 if mdp.rewards.shape != (9, 3) or mdp.gamma < 0.999 else 2)

CALLS = []

def plain(mdp): ...
"""


@pytest.fixture
def run(mdpcheck):
    Path("claims.py").write_text(CLAIMS)
    Path("beside.py").write_text("LIMIT = 1.5")
    sys.modules.pop("beside", None)
    return mdpcheck


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document)
    Path(path).write_text(json.dumps(document))


@pytest.mark.parametrize("seed", [0, 1, 987654321])
def test_theorem2_falls_from_nothing_and_replays(run, seed):
    result = run("search", "ecoach.theorem2", "--seed", seed, "--out", "w.json", "--json")
    witness = result.json["witness"]
    assert (result.code, result.json["found"], witness["claim"]) == (1, True, "ecoach.theorem2")
    assert len({row["from"] for row in witness["mdp"]["transitions"]}) <= 3
    assert Fraction(witness["lhs"]) > Fraction(witness["rhs"])
    assert max(Fraction(witness[side]).denominator for side in ("lhs", "rhs")) < 100
    assert run("replay", "w.json").code == 0
    assert run("replay", "w.json", "--claim", "ecoach.theorem2-span").code == 1


def test_the_repaired_theorem2_stands(run):
    result = run("search", "ecoach.theorem2-span", "--cases", 2000, "--json")
    assert (result.code, result.json["found"], result.json["cases"], result.json["witness"]) == (0, False, 2000, None)


def test_a_witness_reads_by_hand(run):
    result = run("search", "claims.py:small")
    assert result.code == 1
    for text in ("Values stay small. [bold]", "γ = 1/2, start s0", "gamma = 1/2", "its sides are 2 > 3/2"):
        assert text in result.out


def test_finding_nothing_reports_the_tightest_case(run):
    result = run("search", "claims.py:true", "--cases", 500, "--out", "w.json")
    assert (result.code, Path("w.json").exists()) == (0, False)
    assert "no counterexample in 500 cases" in result.out
    assert "not a proof. The tightest case" in result.out


def test_a_witness_finds_its_claim_after_both_have_moved(run, monkeypatch):
    Path("out").mkdir()
    run("search", "claims.py:small", "--out", "out/w.json")
    shutil.copytree(".", "../moved-" + Path.cwd().name)
    Path("claims.py").unlink()
    assert run("replay", f"../moved-{Path.cwd().name}/out/w.json").code == 0
    assert "--claim FILE.py:NAME" in run("replay", "out/w.json").err


@pytest.mark.parametrize(
    ("change", "code", "text"),
    [
        (lambda w: w.update(lhs="0", rhs="9"), 0, "its sides are 2 > 3/2"),
        (lambda w: w["mdp"].update(gamma="1/4"), 1, "does not break"),
        (lambda w: w["mdp"].update(gamma=1), 1, "γ is outside"),
        (lambda w: w["mdp"]["transitions"][0].update(reward=50), 1, "a reward is outside [0, 1]"),
        (lambda w: w["policies"]["policy"]["s0"].update(a0=3), 2, "w.json: policies, 'policy': the policy at state"),
        (lambda w: w["policies"]["policy"]["s0"].update(a9=0), 2, "unknown action 'a9'"),
        (lambda w: w["policies"]["policy"]["s0"].update(a0="1e999999999"), 2, "out of range"),
        (lambda w: w.pop("policies"), 2, "needs 'policy' under 'policies'"),
        (lambda w: w.pop("mdp"), 2, 'with a "claim" and an "mdp"'),
        (lambda w: w.update(format=2), 2, "has format 2"),
    ],
)
def test_replay_recomputes_and_checks_the_case(run, change, code, text):
    run("search", "claims.py:small", "--out", "w.json")
    edit("w.json", change)
    result = run("replay", "w.json")
    assert result.code == code
    assert text in result.out + result.err


def test_a_witness_cannot_run_a_file_that_declares_no_such_claim(run):
    Path("script.py").write_text("open('ran', 'w').close()\ndef main(): ...")
    Path("w.json").write_text(json.dumps({"claim": "script.py:main", "mdp": {}}))
    assert (run("replay", "w.json").code, Path("ran").exists()) == (2, False)


def test_a_default_range_is_not_a_hypothesis(run):
    run("show", "ecoach.theorem2", "--out", "w.json")
    edit("w.json", lambda w: [t.update(reward=str(50 * Fraction(t.get("reward", 0)))) for t in w["mdp"]["transitions"]])
    assert run("replay", "w.json").code == 0


def test_a_format_1_witness_still_opens(run):
    assert run("replay", Path(__file__).with_name("witness_format1.json")).code == 0


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["ecoach.theorm2"], "Did you mean 'ecoach.theorem2'"),
        (["claims.py:smal"], "Did you mean 'small'"),
        (["claims.py:plain"], "Put @claim above it"),
        (["claims.py"], "Name one"),
        (["missing.py:x"], "cannot read missing.py"),
        (["claims.py:empty", "--cases", 99], "undecided: none of 99 cases met the hypotheses"),
        (["claims.py:small", "--out", "no/w.json"], "there is no folder no"),
        (["claims.py:small", "--out", "claims.py"], "would replace a Python file"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, text):
    result = run("search", *arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert text in result.err


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_fault_in_the_claim_shows_the_users_line(run, jobs):
    result = run("search", "claims.py:broken", "--jobs", jobs)
    assert result.code == 2
    assert "return mdp.oops" in result.err
    assert "screening.py" not in result.err


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_reports_what_was_covered(run, start, wait_for, jobs):
    process = start("-m", "mdpcheck.cli", "search", "claims.py:counted", "--json", "--cases", 10**9, "--jobs", jobs)
    wait_for(lambda: Path("calls").exists() and Path("calls").stat().st_size > 10_000)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err, json.loads(out)["interrupted"]) == (130, "", True)
    assert json.loads(out)["cases"] > 0


def test_a_cluster_that_loses_a_worker_gives_the_same_witness(run, tmp_path_factory):
    from distributed import LocalCluster

    trigger = tmp_path_factory.mktemp("cluster") / "trigger"
    trigger.touch()
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, env={"DIE_ONCE": str(trigger)}, **options) as cluster:
        remote = run("search", "claims.py:rare", "--json", "--cluster", cluster.scheduler_address)
    assert not trigger.exists(), "no worker was killed"
    assert (remote.code, remote.json) == (1, run("search", "claims.py:rare", "--json").json)


def test_an_example_of_something_that_can_happen_is_not_called_a_refutation(run):
    result = run("search", "coach.biased")
    assert (result.code, result.out.partition(",")[0]) == (1, "coach.biased: witnessed: an exact example")


@pytest.mark.parametrize("name", ["task.csv", "task.json"])
def test_a_witness_never_replaces_an_mdp(run, name):
    Path(name).write_text(text := '{"transitions": []}')
    for command in (["audit", "coach"], ["search", "claims.py:small"]):
        assert "would replace an MDP file" in run(*command, "--out", name).err
    assert Path(name).read_text() == text


def test_what_a_claim_prints_stays_out_of_the_json(run, monkeypatch):
    monkeypatch.setenv("CHATTY", "1")
    result = run("search", "claims.py:true", "--cases", 50, "--json")
    assert (result.json["cases"], "chatter" in result.err) == (50, True)


def test_tighten_prints_the_factor_and_saves_a_plot(mdpcheck):
    Path("loose.py").write_text(
        "from mdpcheck.checkers import at_most, claim\n"
        "from mdpcheck.models import solve\n"
        "@claim(states=1)\n"
        "def small(mdp):\n"
        "    return at_most(solve(mdp).v, 1)\n"
    )
    assert "mdpcheck tighten" in mdpcheck("search", "loose.py:small").out
    run = mdpcheck("tighten", "loose.py:small", "--json", "--plot", "ratios.png")
    assert (run.code, run.json["factor"], run.json["meets"]) == (0, "1/(1 - gamma)", True)
    assert [each["ratio"] for each in run.json["ratios"]] == ["2", "10", "100"]
    assert Path("ratios.png").read_bytes().startswith(b"\x89PNG")
    assert mdpcheck("tighten", "loose.py:small", "--plot", "loose.py").code == 2
