"""The statements that the kernel returned, on the numeric code: true ones hold, false ones and faults do not."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from mdpcheck.checkers import search
from mdpcheck.checkers.claims.judging import judge
from mdpcheck.checkers.ledger import Meaning
from mdpcheck.checkers.ledger.evidence import random_cases, task
from mdpcheck.checkers.papers.meanings import ascent, learning, planning, policies, sampling, tamer
from mdpcheck.checkers.theorems import definitions
from mdpcheck.models import Rational, Softmax, exact, uniform
from mdpcheck.models.agents import base, coach, feature_tamer, tabular, tlearning
from mdpcheck.proofs import FALSE_STATEMENTS, THEOREMS

MODULES = ascent, learning, planning, policies, sampling, tamer
MEANINGS = {x.name: x for module in MODULES for x in vars(module).values() if type(x) is Meaning}
ONE_CHOICE = task("1/2", s0={"a": (0, "s1")}, s1={"a": (1, "end"), "b": (-1, "end")})


def judged(name, count=12):
    claim = MEANINGS[name].claim
    return (judge(claim, *case) for case in islice(random_cases(claim, np.random.default_rng(0)), count))


def fails(name):
    return any(case.breaks or f"{name}: " in case.inexact for case in judged(name, 30))


def test_each_statement_has_a_meaning():
    assert MEANINGS.keys() == THEOREMS.keys() | FALSE_STATEMENTS.keys()
    for name, meaning in MEANINGS.items():
        assert (meaning.claim.name, meaning.theorem) == (name, THEOREMS.get(name))
        assert meaning.statement == (meaning.theorem.prove().statement if meaning.theorem else FALSE_STATEMENTS[name])
        assert meaning.claim.description


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_holds_exactly_and_not_trivially(name):
    cases = list(judged(name))
    assert not any(case.breaks or case.inexact for case in cases)
    assert sum(case.lhs != 0 for case in cases) >= 4


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_holds_in_floats(name):
    assert not search(MEANINGS[name].claim, cases=64).found


@pytest.mark.parametrize("name", FALSE_STATEMENTS)
def test_a_false_statement_fails_on_random_cases(name):
    assert any(case and case.breaks for case in judged(name, 150))


def test_the_working_of_a_counterexample():
    witness = judge(MEANINGS["ecoach.theorem2"].claim, ONE_CHOICE, {"policy": uniform(ONE_CHOICE)})
    assert [witness.lhs, witness.rhs, witness.working["W"], witness.working["δ"]] == [1 / 2, 1 / 4, 1 / 2, 1 / 2]


def test_the_span_bound_and_the_locality_bound_are_attained():
    span = judge(MEANINGS["ecoach.theorem2-span"].claim, ONE_CHOICE, {"policy": uniform(ONE_CHOICE)})
    assert span.lhs == span.rhs == 1 / 2
    leaky = task("1/2", s0={"a": (1, {"s0": "1/2", "s1": "1/2"})}, s1={"a": (1, "s1")})
    local = judge(MEANINGS["tlearning.locality-bound"].claim, leaky, {"near": np.eye(2, dtype=int)})
    assert local.lhs == local.rhs == Rational(4, 3)


@pytest.mark.parametrize("name", ["ecoach.stationary", "qlearning.rate", "tlearning.model-rate", "tlearning.rate"])
def test_most_cases_follow_several_random_steps(name):
    """The first step has the size 1, or starts from θ = 0, so one step alone would show little."""
    shapes = [(case.working["steps"], case.working["histories"]) for case in judged(name)]
    assert sum(steps > 1 and histories > 1 for steps, histories in shapes) >= len(shapes) / 2


def test_the_exact_step_of_a_softmax_is_the_real_one():
    (valuation,) = ascent.softmax_improves.valuations(ONE_CHOICE, uniform(ONE_CHOICE), Rational(2, 3), 0)
    update, moved = (valuation.symbols[name].astype(float) for name in ("u", "π′"))
    assert moved[1, 0] > 0.55
    np.testing.assert_allclose(moved, Softmax(update).probabilities(ONE_CHOICE.to_float()), rtol=1e-13)


def test_a_case_that_misses_a_condition_is_skipped():
    target = exact([[1, 0], [1, 0]])
    assert judge(MEANINGS["ecoach.theorem3"].claim, ONE_CHOICE, {"target": target, "policy": target}) is None


def no_discount(theta, trace, score, f, discount, alpha, lam):
    for i in range(len(theta)):
        trace[i] += score[i]
        theta[i] += alpha * f * trace[i]


def printed_blend(row, frequencies, beta):
    row[:] = beta * row + (row - frequencies) * (1 - beta)


def no_future(q, v, model, rewards, near, gamma):
    q[:] = rewards


def no_trace(theta, trace, score, f, discount, alpha, lam):
    for i in range(len(theta)):
        theta[i] += alpha * discount * f * score[i]


def past_the_end(q, s, a, f, successor, ends, gamma, alpha):
    q[s, a] += alpha * (f + gamma * q[s if ends else successor].max() - q[s, a])


def last_batch_only(row, frequencies, beta):
    row[:] = frequencies


def wrong_sign(w, before, after, f, alpha):
    w -= alpha * f * (after - before)


CONVERGENCE = [
    f"ecoach.{x}" for x in ("coach-at-one", "expansion-limit", "stationary", "softmax-improves", "softmax-rate")
]


@pytest.mark.parametrize(
    ("rule", "fault", "name"),
    [
        *[(coach.ecoach_rule, fault, name) for fault in (no_discount, no_trace) for name in CONVERGENCE],
        (coach.coach_rule, no_trace, "ecoach.softmax-improves"),
        (feature_tamer.feature_tamer_rule, wrong_sign, "tamer.listing-mended"),
        (tabular.qlearning_rule, past_the_end, "qlearning.rate"),
        (base.step_size, lambda schedule, n: schedule.alpha, "qlearning.rate"),
        *[
            (rule, fault, f"tlearning.{x}")
            for rule, fault in [
                (tlearning.model_rule, last_batch_only),
                (tlearning.running_beta, lambda t: t / (t + 2)),
            ]
            for x in ("model-rate", "rate")
        ],
        *[
            (coach.ecoach_rule, no_discount, f"ecoach.{x}")
            for x in ("trace-sum", "reinforce", "expansion-truncated", "theorem4")
        ],
        (coach.reinforce_rule, no_discount, "ecoach.reinforce"),
        (coach.coach_rule, no_discount, "coach.expected-update"),
        (tlearning.model_rule, printed_blend, "tlearning.model-fixed-point"),
        *[
            (tlearning.backup_rule, no_future, f"tlearning.{x}")
            for x in ("fixed-point", "locality-exact", "locality-bound", "switching", "tracking", "rate")
        ],
    ],
)
def test_a_fault_in_an_agent_fails(monkeypatch, rule, fault, name):
    monkeypatch.setattr(rule, "__code__", fault.__code__)
    assert fails(name)


def shrunk(function):
    """The function, with every number that it returns a tenth too small."""

    def faulty(*arguments, **named):
        result = function(*arguments, **named)
        return result * 0.9 if isinstance(result, np.ndarray) else replace(result, v=result.v * 0.9, q=result.q * 0.9)

    return faulty


@pytest.mark.parametrize(
    ("module", "formula", "name"),
    [
        (learning, "policy_gradient", "ecoach.policy-gradient"),
        (learning, "policy_gradient", "ecoach.expansion-truncated"),
        (learning, "expected_update", "coach.expected-update"),
        (learning, "enumerated_update", "ecoach.theorem4"),
        (learning, "feedback_table", "ecoach.advantage-mean"),
        (definitions, "evaluate", "ecoach.performance-difference"),
        (definitions, "evaluate", "ecoach.theorem2-span"),
        (definitions, "evaluate", "ecoach.objective"),
        (ascent, "policy_gradient", "ecoach.stationary"),
        (policies, "evaluate", "ecoach.theorem3"),
        (definitions, "evaluate", "ecoach.theorem3-shifted"),
        (definitions, "evaluate", "tamer.advantage-improves"),
        (definitions, "worst", "ecoach.theorem2-all-states"),
        (policies, "solve", "coach.figure2"),
        (definitions, "solve", "qlearning.advantage-shaping"),
        (planning, "solve", "tlearning.fixed-point"),
    ],
)
def test_a_fault_in_a_formula_fails(monkeypatch, module, formula, name):
    monkeypatch.setattr(module, formula, shrunk(getattr(module, formula)))
    assert fails(name)
