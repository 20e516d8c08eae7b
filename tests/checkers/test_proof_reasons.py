"""What the author of a claim is told about its proof or its factor. The claims are small, so that these are quick."""

from dataclasses import replace

import numpy as np
import pytest
import sympy

from mdpcheck.checkers import Number, assume, at_most, claim, equal, step
from mdpcheck.checkers.tracing import proving
from mdpcheck.checkers.tracing.proving import Unproved, defaults_needed, factor_of, proof_of
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.proofs.automatic import limits

NO_AVERAGE, ADVICE = "no average of the known facts gives it", "An intermediate step(...) may help."


def reason(attempt, function, **options):
    with pytest.raises(Unproved) as raised:
        attempt(claim(function, **options))
    return str(raised.value)


def line_of(function, offset=0):
    return function.__code__.co_firstlineno + offset


def test_a_theorem_keeps_only_the_default_ranges_that_it_needs():
    def defaults(function, **options):
        return defaults_needed(each := claim(function, **options), proof_of(each))

    assert defaults(lambda mdp: at_most(mdp.gamma, 1)) == ()
    assert defaults(lambda mdp: at_most(mdp.gamma, 0.9995)) == ("γ is at most 999/1000",)
    assert defaults(lambda mdp: at_most(-1, mdp.rewards)) == ("R is at least -1",)
    assert defaults(lambda mdp: at_most(mdp.rewards, 1), rewards=(0, 1)) == ()


def test_a_theorem_keeps_the_range_that_keeps_a_divisor_from_zero():
    def dividing(mdp, x):
        return at_most(0, 1 + 1 / x**2 - 1 / x**2 + mdp.gamma)

    assert "x is at least 1" in proof_of(claim(dividing, inputs={"x": Number(1, 2)})).statement.hypotheses
    assert reason(proof_of, dividing, inputs={"x": Number(0, 2)}) == (
        "No proof was found that x is not 0, which its statement needs."
    )


def test_the_reason_for_no_proof():
    def hasty(mdp):
        step(at_most(mdp.rewards, 1))
        step(at_most(mdp.rewards, 0))
        return at_most(mdp.rewards, 2)

    def rounding(mdp):
        return at_most(np.floor(mdp.gamma), 1)

    assert reason(proof_of, hasty) == f"No proof was found of the step on line {line_of(hasty, 2)}: {NO_AVERAGE}."
    assert reason(proof_of, lambda mdp: equal(mdp.rewards, 0)) == f"No proof was found: {NO_AVERAGE}. {ADVICE}"
    assert reason(proof_of, lambda mdp: at_most(mdp.rewards, 0.5)) == (
        f"No proof was found: {NO_AVERAGE}. The best that could be proved is lhs ≤ c·rhs with c = 2. {ADVICE}"
    )
    assert reason(proof_of, rounding) == (
        "It cannot be written as a statement "
        f"(test_proof_reasons.py, line {line_of(rounding, 1)}: a statement cannot express floor)."
    )


def test_the_prover_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0)
    assert reason(proof_of, lambda mdp: at_most(mdp.rewards, 1)) == (
        "No proof was found: the prover reached its limit of 0 s."
    )


def test_a_prover_that_runs_out_of_stack_gives_a_reason(monkeypatch):
    def endless(*arguments):
        return endless(*arguments)

    monkeypatch.setattr(proving, "prove", endless)
    assert reason(proof_of, lambda mdp: True) == "No proof was found: its terms are nested too deeply."


def test_a_factor_and_the_reason_for_none():
    def scaled(mdp, eps):
        step(at_most(mdp.rewards, 1))
        return at_most(eps * mdp.gamma * mdp.rewards, 1)

    factor = factor_of(claim(scaled, inputs={"eps": Number(0, 1)}))
    assert factor.formula == sympy.Symbol("eps") * sympy.Symbol("gamma")
    for two in lambda mdp: [mdp.gamma <= 1, mdp.gamma <= 2], lambda mdp: (mdp.gamma <= 1) & (mdp.gamma <= 2):
        assert reason(factor_of, two) == "No factor was proved: the claim is not one comparison of the form lhs ≤ rhs."
    assert reason(factor_of, lambda mdp: at_most(mdp.rewards, 0)) == f"No factor was proved: {NO_AVERAGE}."
    assert reason(factor_of, lambda mdp: at_most(mdp.n_states * mdp.rewards, 1)) == (
        "No factor was proved that depends only on γ and the claim's number inputs."
    )


@pytest.mark.parametrize("attempt", [proof_of, factor_of])
def test_a_statement_that_is_not_the_functions_proves_nothing(monkeypatch, attempt):
    true = statement_of(claim(lambda mdp: at_most(mdp.gamma, 1), gamma=0.5))
    monkeypatch.setattr(proving, "statement_of", lambda given: replace(true, claim=given))
    assert reason(attempt, lambda mdp: at_most(mdp.gamma, 0), gamma=0.5) == (
        "A statement was proved, but it does not say what the function does: "
        "the claim asks for 1/2 ≤ 0, and the statement does not."
    )


def test_hypotheses_that_no_case_meets_prove_nothing(monkeypatch):
    def vacuous(mdp):
        assume(at_most(mdp.rewards, -1))
        return at_most(mdp.rewards, -1)

    monkeypatch.setattr(proving, "DRAWS", 40)
    assert reason(proof_of, vacuous, rewards=(0, 1)) == (
        "A statement was proved, but only 0 of 40 random exact cases could check it against the function."
    )
