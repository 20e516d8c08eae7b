"""Each `tested` claim of the papers fails for an agent or a formula that is broken on purpose."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from mdpcheck.checkers import Verdict, verify
from mdpcheck.checkers.ledger import Searched, check
from mdpcheck.checkers.ledger.trials import GAPS, Population, Trial, allowed_failures
from mdpcheck.checkers.papers import LEDGER
from mdpcheck.models import solve
from mdpcheck.models.agents import Coach, Tamer, TLearning
from mdpcheck.models.agents.coach import ecoach_rule
from mdpcheck.models.agents.feature_tamer import feature_tamer_rule
from mdpcheck.models.solvers import evaluation


def stalling(agent):
    """Its steps have a finite sum."""
    return replace(agent, anneal=2, delay=1)


BROKEN_AGENTS = {
    "ecoach.theorem1": lambda agent: Coach(lam=0.3, alpha=agent.alpha),
    "ecoach.theorem3-training": stalling,
    "ecoach.theorem4-training": stalling,
    "coach.tabular-limit": lambda agent: replace(agent, lam=0.9),
    "coach.advantage-tabular": stalling,
    "tamer.policy-table": lambda agent: replace(agent, initial=1),  # Silence never lowers a guess.
    "qlearning.reward": lambda agent: replace(agent, anneal=0, alpha=0.5),
    "qlearning.policy": lambda agent: Tamer(),
    "qlearning.advantage-annealed": stalling,
    "tlearning.frequency": lambda agent: replace(agent, beta=0.9),
    "tlearning.switching-training": lambda agent: replace(agent, learns_reward=True),
    "tlearning.converges": lambda agent: TLearning(epsilon=0.5, period=1_000, beta=0.5),
}


def without_discount(theta, trace, score, f, discount, alpha, lam):
    trace += score
    theta += alpha * f * trace


def without_trace(theta, trace, score, f, discount, alpha, lam):
    theta += alpha * discount * f * score


def with_wrong_sign(w, before, after, f, alpha):
    w -= alpha * f * (after - before)


BROKEN_RULES = {
    "ecoach.coach-at-one": (ecoach_rule, without_trace),
    "ecoach.expansion-limit": (ecoach_rule, without_discount),
    "ecoach.online-second-order": (ecoach_rule, without_discount),
    "tamer.listing-mended": (feature_tamer_rule, with_wrong_sign),
}


def resting_on(kind):
    return {name for name, entry in LEDGER.items() if isinstance(entry.evidence, kind)}


def test_no_tested_claim_is_left_out():
    assert resting_on(Trial) == set(BROKEN_AGENTS)
    assert resting_on(Searched) == {*BROKEN_RULES, "ecoach.objective"}


@pytest.mark.parametrize("name", BROKEN_AGENTS)
def test_a_trial_fails_for_a_broken_agent(name):
    entry = LEDGER[name]
    broken = replace(entry.evidence, agent=BROKEN_AGENTS[name](entry.evidence.agent), runs=30)
    finding = check(replace(entry, evidence=broken))
    assert finding.verdict == Verdict.SUSPECTED
    assert not finding.as_expected


@pytest.mark.parametrize("name", BROKEN_RULES)
def test_a_search_refutes_a_broken_rule(name, monkeypatch):
    rule, broken = BROKEN_RULES[name]
    monkeypatch.setattr(rule, "__code__", broken.__code__)
    monkeypatch.setattr("mdpcheck.checkers.searching.search._ever_smaller", lambda *_: ())  # Shrinking is slow.
    (finding,) = verify(name)
    assert finding.verdict == Verdict.REFUTED
    assert finding.witness.mdp.is_exact


def test_a_normalised_visitation_breaks_the_objective(monkeypatch):
    right = evaluation.visitation
    monkeypatch.setattr(evaluation, "visitation", lambda mdp, *rest: (1 - mdp.gamma) * right(mdp, *rest))
    assert verify("ecoach.objective")[0].verdict == Verdict.REFUTED


def test_an_error_that_is_not_a_number_is_a_failure():
    entry = LEDGER["ecoach.theorem1"]
    wild = replace(entry.evidence, runs=3, steps=10, goal=entry.evidence.goal._replace(error=lambda *_: np.nan))
    assert check(replace(entry, evidence=wild)).summary.startswith("0 of 3 runs")


@pytest.mark.parametrize("runs", [30, 50, 100])
def test_the_threshold_is_the_least_with_the_stated_false_alarm_rate(runs):
    allowed = allowed_failures(runs)
    assert binom.sf(allowed, runs, 0.01) <= 1e-9 < binom.sf(allowed - 1, runs, 0.01)


@pytest.mark.parametrize("population", [Population(), Population(0.5, 0), Population(discount=0.5, rivals=(0, 0.9))])
def test_the_planted_answer_is_the_optimum(population):
    for _, (mdp, q) in zip(range(20), population.draw(np.random.default_rng(0))):
        assert solve(mdp.replace(gamma=population.discount or population.gamma)).q == pytest.approx(q)
        assert (np.ptp(q, axis=-1) >= GAPS[0]).all()
        for rival in population.rivals:
            assert (solve(mdp.replace(gamma=rival)).policy.argmax(-1) != q.argmax(-1)).any()


def test_the_seed_decides_the_runs():
    trial = replace(LEDGER["ecoach.theorem1"].evidence, runs=3, steps=100)
    first, again, other = (trial.errors(np.random.default_rng(seed)).tolist() for seed in (1, 1, 2))
    assert first == again != other
