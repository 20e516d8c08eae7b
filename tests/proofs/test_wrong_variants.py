"""A wrong variant of each theorem fails in the kernel, and an exact random case shows that it is wrong."""

import inspect
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from sympy import Rational

from mdpcheck.checkers.claims.judging import judge
from mdpcheck.checkers.ledger.evidence import random_cases
from mdpcheck.checkers.papers import LEDGER
from mdpcheck.proofs import FALSE_STATEMENTS, THEOREMS, NotProved, Statement, power
from mdpcheck.proofs.lemmas.visits import p_
from mdpcheck.proofs.papers import feedback, gradients, model_learning, planning, simulation, suboptimality, traces
from mdpcheck.proofs.vocabulary import H, L, Q_star, V, a, d, k, s, t, z, γ, μ

ONE = Rational(1)
WRONG = {
    "ecoach.trace-sum": {power(γ, t): ONE},
    "ecoach.reinforce": {traces.θ(L + 1): traces.θ(L)},
    "ecoach.expansion-truncated": {L + 1 - t: L - t},
    "ecoach.policy-gradient": {d(s): μ(s)},
    "ecoach.advantage-mean": {gradients.baseline(s): gradients.baseline(s) * a},
    "ecoach.theorem4": {power(γ, t): ONE},
    "coach.expected-update": {p_(t, s): power(γ, t) * p_(t, s)},
    "ecoach.performance-difference": {suboptimality.Q2(s, a): Q_star(s, a)},
    "ecoach.theorem2-all-states": {suboptimality.δ: suboptimality.δ / 2},
    "ecoach.theorem2-span": {suboptimality.δ: suboptimality.δ / 2},
    "ecoach.theorem3": {H: γ * H},
    "ecoach.theorem3-shifted": {V(s): V(s) + γ},
    "coach.figure2": {Rational(3, 5): Rational(2, 3)},
    "tamer.advantage-improves": {V(s): V(s) + γ},
    "qlearning.advantage-shaping": {V(s): γ * V(s)},
    "tlearning.fixed-point": {γ: γ / 2},
    "tlearning.locality-exact": {planning.near(s, z): planning.near(z, s)},
    "tlearning.locality-bound": {simulation.bound: simulation.bound / 2},
    "tlearning.switching": {simulation.bound: simulation.bound / 4},
    "tlearning.tracking": {power(γ, k): power(γ, k + 1)},
    "tlearning.model-fixed-point": {power(model_learning.β, t): power(model_learning.β, t + 1)},
}


@pytest.mark.parametrize("name", THEOREMS)
def test_a_wrong_conclusion_is_not_proved_and_is_false(name):
    right = THEOREMS[name].goal
    wrong = Statement(right.hypotheses, right.conclusion.xreplace(WRONG[name]))
    with pytest.raises(NotProved, match="does not follow"):
        replace(THEOREMS[name], goal=wrong).prove()
    meaning = replace(LEDGER[name].meaning())
    vars(meaning)["statement"] = wrong
    cases = islice(random_cases(meaning.claim, np.random.default_rng(0)), 500)
    assert any(judge(meaning.claim, *case).breaks for case in cases)


@pytest.mark.parametrize(
    ("module", "name", "right", "wrong", "step"),
    [
        (traces, "trace_sum", "r(t + k)", "r(t + k + 1)", "each return grows"),
        (traces, "reinforce", "r(t) + γ * G(t + 1)", "r(t) + G(t + 1)", "REINFORCE leads"),
        (gradients, "theorem4", "power(γ, t) * scored", "scored", "only the advantage at hand"),
        (gradients, "policy_gradient", "γ * ahead(dV)", "ahead(dV)", "accumulates"),
        (suboptimality, "theorem2_span", "SPAN / 2", "SPAN / 4", "near its midpoint"),
        (feedback, "theorem3", "eq(Z.sum(P(s, a, z)), 1)", "le(Z.sum(P(s, a, z)), 1)", "a wrong action costs 1"),
        (planning, "tracking", "Δ * H", "Δ", "the fixed point moves"),
        (simulation, "one_sided", "1 - γ + γ * ε", "1 - γ + 2 * ε", "at most B"),
        (model_learning, "model_fixed_point", "+ (1 - β) *", "- (1 - β) *", "rows stay stochastic"),
    ],
)
def test_an_error_carried_through_the_whole_proof_fails_at_its_step(module, name, right, wrong, step):
    variant = {"__package__": module.__package__, "__name__": "variant"}
    exec(inspect.getsource(module).replace(right, wrong), variant)
    with pytest.raises(NotProved, match=step):
        variant[name].prove()


@pytest.mark.parametrize(
    ("false", "repair"),
    [
        ("ecoach.expansion", "ecoach.expansion-truncated"),
        ("ecoach.theorem2", "ecoach.theorem2-all-states"),
        ("ecoach.theorem2-normalised", "ecoach.theorem2-all-states"),
        ("ecoach.theorem3-terminating", "ecoach.theorem3"),
    ],
)
def test_the_proof_of_a_repair_does_not_prove_the_false_statement(false, repair):
    with pytest.raises(NotProved, match="does not follow"):
        replace(THEOREMS[repair], goal=FALSE_STATEMENTS[false]).prove()
