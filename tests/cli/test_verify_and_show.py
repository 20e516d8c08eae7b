import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from mdpcheck.checkers import Verdict, ledger, verify
from mdpcheck.checkers.ledger import Trial, evidence
from mdpcheck.checkers.papers import LEDGER
from mdpcheck.cli.findings_data import markdown_tables
from mdpcheck.cli.findings_text import print_verdicts
from mdpcheck.models.agents import coach, feature_tamer, tabular, tlearning
from mdpcheck.models.solvers import finishing

PAGE = Path(__file__).parents[2] / "docs" / "findings.md"
OWN = '''
from mdpcheck.checkers import assume, at_most, claim
from mdpcheck.models import evaluate, solve

@claim(states=1, batched=True)
def true(mdp):
    """Rewards are [bold]small[/bold]."""
    return at_most(mdp.rewards, 1)

@claim(states=1)
def false(mdp, policy):
    """Any | policy \\x1b[2J is *best*."""
    return at_most(solve(mdp).objective, evaluate(mdp, policy).objective)

@claim(states=1, batched=True)
def vacuous(mdp):
    assume(mdp.gamma > 1)
    return at_most(mdp.rewards, 1)
'''


@pytest.fixture(scope="module")
def findings():
    """To be laid out. `tox` runs `mdpcheck verify` itself, so the training runs and exact cases are not repeated."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trial, "errors", lambda trial, rng: np.zeros(trial.runs))
        patch.setattr(evidence, "_evaluated", lambda entry, rng: None)
        return verify(seed=1)


@pytest.fixture
def own(mdpcheck, monkeypatch):
    monkeypatch.setattr("mdpcheck.checkers.searching.schedule.DEFAULT_CASES", {False: 2_000, True: 2_000})
    Path("own.py").write_text(OWN)


def test_each_proved_finding_carries_its_theorem(findings):
    assert sum(finding.theorem is not None for finding in findings) == 31


def test_the_page_of_findings_is_current(findings):
    _, _, tables = PAGE.read_text(encoding="utf-8").partition("`mdpcheck verify --markdown`. -->\n\n")
    assert tables == markdown_tables(findings) + "\n"


def test_the_table_fits_80_columns(findings, capsys):
    print_verdicts(findings, 1)
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    rows = {tuple(line.split()[:2]) for line in lines}
    assert all((finding.entry.id, finding.verdict) in rows for finding in findings)


def test_a_finding_does_not_depend_on_what_else_is_verified(findings):
    (among_all,) = (finding for finding in findings if finding.entry.id == "tlearning.error-monitor")
    assert verify("tlearning.error-monitor", seed=1)[0].evidence == among_all.evidence


def test_verify_as_json(mdpcheck):
    run = mdpcheck("verify", "coach.policy", "ecoach.theorem2", "--json")
    assert run.code == 0
    assert [(row["id"], row["verdict"], row["expected"]) for row in run.json["claims"]] == [
        ("coach.policy-feedback", "refuted", "refuted"),
        ("coach.policy-feedback-poor", "witnessed", "witnessed"),
        ("ecoach.theorem2", "refuted", "refuted"),
    ]
    last = run.json["claims"][-1]
    assert (last["kind"], last["witness"]["lhs"], last["witness"]["rhs"]) == ("false as stated", "1/2", "1/4")


def test_the_papers_claims_are_listed_and_counted_apart_from_ours(mdpcheck):
    targets = "ecoach.theorem2", "ecoach.theorem2-normalised", "coach.not-a-gradient"
    theirs, _, ours = mdpcheck("verify", *targets).out.partition("Our repairs and variants\n")
    assert [name in theirs for name in targets] == [True, False, False]
    assert "The papers' own claims: 1 refuted.\nOur repairs and variants: 1 refuted, 1 witnessed." in ours
    counts = mdpcheck("verify", *targets, "--json").json["counts"]
    assert counts == {"paper": {"refuted": 1}, "ours": {"refuted": 1, "witnessed": 1}}


@pytest.mark.parametrize("command", ["verify", "show"])
def test_a_proved_step_comes_with_the_rest_of_its_theorem(mdpcheck, command):
    said = " ".join(mdpcheck(command, "ecoach.theorem3").out.split())
    for part in (
        "Theorem 3: “E-COACH converges under feedback f(s, a) = I(s, a)” proved ecoach.theorem3:",
        "(refuted) ecoach.theorem3-terminating (ours)",
        "Repair: ecoach.theorem3-shifted",
        "(tested) ecoach.theorem3-training",
        "not proved That a sampled run converges",
        "not checked on this run. To check every part: mdpcheck verify theorem3",
    ):
        assert part in said
    (theorem,) = mdpcheck(command, "ecoach.theorem3", "--json").json["theorems"]
    assert {part["id"]: part["verdict"] for part in theorem["parts"] if part["verdict"]} == {
        "ecoach.theorem3": "proved"
    }


def test_a_whole_theorem_is_checked_and_follows_its_verdicts(mdpcheck, monkeypatch):
    monkeypatch.setattr(ledger, "check", cache(ledger.check))  # Only the part that is changed below is checked twice.
    run = mdpcheck("show", "theorem4")
    assert (run.code, run.out.count("E-COACH's Theorem"), "not checked" in run.out) == (0, 1, False)
    monkeypatch.setitem(LEDGER, "ecoach.theorem4", replace(LEDGER["ecoach.theorem4"], expected=Verdict.REFUTED))
    run = mdpcheck("show", "theorem4", "--json")
    assert run.code == 1
    assert [x["id"] for x in run.json["parts"] if x["verdict"] != x["expected"]] == ["ecoach.theorem4"]


def lacks_the_discount(theta, trace, score, f, discount, alpha, lam):
    for i in range(len(theta)):
        trace[i] += score[i]
        theta[i] += alpha * f * trace[i]


def lacks_the_future(q, s, a, f, successor, ends, gamma, alpha):
    q[s, a] += alpha * (f - q[s, a])


def learns_from_silence(w, before, after, f, alpha):
    w += alpha * (f - w @ (after - before)) * (after - before)


def hears_silence(h, s, a, f, successor, ends, gamma, alpha):
    h[s, a] += alpha * (f - h[s, a])


def swaps_the_weights(row, frequencies, beta):
    row[:] = (1 - beta) * row + beta * frequencies


@pytest.mark.parametrize(
    ("rule", "fault", "name"),
    [
        (coach.ecoach_rule, lacks_the_discount, "ecoach.expansion-truncated"),
        (coach.coach_rule, lacks_the_discount, "coach.expected-update"),
        (coach.coach_rule, lacks_the_discount, "coach.biased"),
        (coach.reinforce_rule, lacks_the_discount, "ecoach.reinforce"),
        (tabular.qlearning_rule, lacks_the_future, "qlearning.advantage-cycle"),
        (tabular.tamer_rule, lambda h, s, a, f, successor, ends, gamma, alpha: None, "tamer.myopic"),
        (feature_tamer.feature_tamer_rule, learns_from_silence, "tamer.policy-features"),
        (tabular.tamer_rule, hears_silence, "tamer.advantage-stale"),
        (tlearning.model_rule, swaps_the_weights, "tlearning.model-fixed-point"),
        (finishing.mean_over_start, lambda mdp, v, exactly: v[-1], "tamer.myopic"),
    ],
)
def test_a_planted_fault_exits_1(mdpcheck, monkeypatch, rule, fault, name):
    monkeypatch.setattr(rule, "__code__", fault.__code__)
    run = mdpcheck("verify", name)
    assert (run.code, run.err) == (1, "")
    assert "FAILED: expected" in run.out
    assert "1 of 1 did not get the expected verdict" in run.out


def test_a_fault_too_small_for_floats_is_seen_exactly(mdpcheck, monkeypatch):
    def nearly_right(row, frequencies, beta):
        row[:] = beta * row + (1 - beta) * frequencies + (2 * beta > 1) * beta / 10**12

    monkeypatch.setattr(tlearning.model_rule, "__code__", nearly_right.__code__)
    (row,) = mdpcheck("verify", "tlearning.model-fixed-point", "--json").json["claims"]
    assert row["verdict"] == "undecided"
    assert "the model blends in each batch" in row["evidence"]


def test_a_disagreement_shows_its_case(mdpcheck, monkeypatch):
    monkeypatch.setattr(coach.ecoach_rule, "__code__", lacks_the_discount.__code__)
    for command in ("verify", "show"):
        run = mdpcheck(command, "ecoach.theorem4")
        assert run.code == 1
        assert "undecided, but proved was expected" in run.out
        assert "state   action   reward" in run.out
        assert re.search("next +policy +feature", run.out)
        assert "float64" not in run.out


@pytest.mark.usefixtures("own")
def test_a_file_of_ones_own(mdpcheck):
    assert mdpcheck("verify", "own.py:true").code == 0
    run = mdpcheck("verify", "own.py", "--json")
    assert run.code == 1
    verdicts = {row["id"]: row["verdict"] for row in run.json["claims"]}
    assert verdicts == {"own.py:true": "proved", "own.py:false": "refuted", "own.py:vacuous": "undecided"}


@pytest.mark.usefixtures("own")
def test_a_failure_of_ones_own_explains_itself_and_replays(mdpcheck):
    run = mdpcheck("verify", "own.py:false")
    assert "state   action   reward" in run.out
    assert "\x1b" not in run.out
    command = next(line for line in run.out.splitlines() if line.startswith("Save this case with"))
    assert mdpcheck(*command.partition("mdpcheck ")[2].split()).code == 1
    assert mdpcheck("replay", "witness.json").code == 0


@pytest.mark.usefixtures("own")
def test_ones_own_words_stay_text(mdpcheck):
    assert "[bold]small[/bold]" in mdpcheck("show", "own.py:true").out
    assert r"Any \| policy \\x1b\[2J is \*best\*." in mdpcheck("verify", "own.py:false", "--markdown").out


def test_show_a_theorem(mdpcheck):
    run = mdpcheck("show", "ecoach.theorem2-span")
    assert run.code == 0
    for part in ("§4.1", "Lemmas", "ecoach.performance-difference", "Assumed", "0 ≤ γ < 1", "The bound is attained"):
        assert part in run.out
    document = mdpcheck("show", "ecoach.theorem2-span", "--json").json
    assert document["hypotheses"]["γ is a discount"] == "0 ≤ γ < 1"
    assert document["attained"]["lhs"] == document["attained"]["rhs"] == "1/2"
    assert (
        r"\gamma" in mdpcheck("show", "ecoach.theorem2-span", "--json", "--latex").json["hypotheses"]["γ is a discount"]
    )


def test_show_a_refutation(mdpcheck):
    run = mdpcheck("show", "ecoach.theorem2", "--out", "w.json")
    for part in (
        "false as stated",
        "Quote     “Let’s define W",
        "Reading",
        "Repair    ecoach.theorem2-all-states",
        "W = 1/2",
        "δ = 1/2",
    ):
        assert part in run.out
    assert json.loads(Path("w.json").read_text())["claim"] == "ecoach.theorem2"
    assert mdpcheck("replay", "w.json").code == 0


@pytest.mark.parametrize("name", ["ecoach.theorem2", "tlearning.locality-bound", "coach.biased"])
def test_latex_is_ascii_and_balanced_outside_its_comments(mdpcheck, name):
    code = "\n".join(line for line in mdpcheck("show", name, "--latex").out.splitlines() if not line.startswith("%"))
    assert code.isascii()
    assert r"\begin{tabular}" in code
    assert (code.count("{"), code.count(r"\begin"), code.count("$") % 2) == (code.count("}"), code.count(r"\end"), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", "ecoach.theorum2"], "Did you mean 'ecoach.theorem2'?"),
        (["verify", "tamr"], "Did you mean 'tamer'?"),
        (["verify", "missing.py"], "cannot read missing.py"),
        (["verify", "--json", "--markdown"], "not both"),
        (["show", "coach.policy"], "Choose from coach.policy-feedback, coach.policy-feedback-poor"),
        (["show", "theorem2", "--latex"], "Choose from ecoach.performance-difference"),
        (["verify", "theorem5"], "Did you mean 'theorem"),
        (["show", "coach.figure2", "--out", "w.json"], "has no example to save"),
        (["show", "coach.biased", "--out", "mine.py"], "would replace a Python file"),
        (["search", "ecoach.theorem1"], "rests on a statistical test"),
    ],
)
def test_bad_input_exits_2(mdpcheck, arguments, message):
    run = mdpcheck(*arguments)
    assert (run.code, run.out) == (2, "")
    assert message in run.err
