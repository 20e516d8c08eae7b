"""`verify` proves a user's true claim with no hint, and never a false one."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sympy

from mdpcheck.checkers import Number, Table, assume, at_most, claim, less_than, step, verify
from mdpcheck.checkers.files.user_modules import claims_in
from mdpcheck.checkers.tracing import proving
from mdpcheck.checkers.tracing.proving import Unproved, factor_of, proof_of
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.models import InputError, backup, evaluate, greedy, solve
from mdpcheck.proofs.automatic import NoProof, limits, prove
from mdpcheck.proofs.kernel import Statement
from mdpcheck.proofs.terms import ForAll, le

BOUNDS = Path(__file__).parents[2] / "examples" / "bounds"
VALUES = {"v": Table("s", -10, 10)}
UNPROVED = {"conservative_step_gains", "near_policies_have_near_visitations"}
# These are proved too, but take some seconds each. `benchmarks/proving.py` runs them.
SLOW = {
    "near_policies_have_near_values", "trpo_surrogate_is_accurate", "tight_simulation_lemma_for_the_optimum",
    "simulation_lemma_for_the_optimum", "tight_bound_for_near_policies", "weighted_residual_bounds_the_greedy_loss",
    "simulation_lemma_for_any_model", "value_iteration_converges_geometrically", "damped_backup_contracts",
}  # fmt: skip


@cache
def catalogue():
    return {each.name: each for path in sorted(BOUNDS.glob("*.py")) for each in claims_in(str(path)).values()}


def greedy_loss(mdp, v):
    best = solve(mdp).v
    return best - evaluate(mdp, greedy(mdp, backup(mdp, v))).v, abs(v - best).max()


@claim(inputs=VALUES)
def greedy_loses_little(mdp, v):
    loss, error = greedy_loss(mdp, v)
    return at_most(loss, 2 * mdp.gamma / (1 - mdp.gamma) * error)


def test_verify_proves_a_true_claim_for_every_size():
    (found,) = verify(greedy_loses_little)
    assert found.verdict == "proved"
    assert found.as_expected
    assert 1 <= len(found.theorem.steps) <= 6
    assert not found.unproved


@pytest.mark.parametrize("name", sorted(set(catalogue()) - UNPROVED - SLOW))
def test_a_textbook_bound_is_proved(name):
    assert proof_of(catalogue()[name]).statement.conclusion == statement_of(catalogue()[name]).statement.conclusion


def one_percent_smaller(formula):
    if type(formula) is ForAll:
        index, body, limit = formula.args
        return ForAll(index, one_percent_smaller(body), limit)
    return le(formula.lhs, sympy.Rational(99, 100) * formula.rhs)


@pytest.mark.parametrize(
    "name",
    [
        "greedy_loses_little", "optimal_backup_contracts", "residual_bounds_the_error", "policy_iteration_contracts",
        "tight_simulation_lemma", "value_is_lipschitz_in_the_reward", "optimal_value_has_bounded_span",
    ],
)  # fmt: skip
def test_a_tight_bound_is_not_proved_with_a_factor_one_percent_smaller(name):
    true = statement_of(catalogue()[name]).statement
    with pytest.raises(NoProof):
        prove(Statement(true.hypotheses, one_percent_smaller(true.conclusion)), name)


def test_a_claim_that_holds_only_at_the_sizes_searched_is_not_proved():
    @claim(states=(1, 2), cases=500)
    def total_value_is_small(mdp, policy):
        return at_most(evaluate(mdp, policy).v.sum(), 2 / (1 - mdp.gamma))

    (found,) = verify(total_value_is_small)
    assert (found.verdict, found.as_expected) == ("tested", True)
    assert found.unproved.startswith("No proof was found")


@pytest.mark.parametrize(
    ("options", "is_true"),
    [
        ({"gamma": (0, 0.5), "rewards": (0, 1)}, True),
        ({"gamma": (0, 0.51), "rewards": (0, 1)}, False),
        ({"gamma": (0, 0.5), "rewards": (0, 1.01)}, False),
    ],
)
def test_the_ranges_of_gamma_and_the_rewards_are_hypotheses(options, is_true):
    @claim(**options)
    def value_is_at_most_two(mdp):
        return at_most(solve(mdp).v, 2)

    if is_true:
        assert proof_of(value_is_at_most_two).steps
    else:
        with pytest.raises(Unproved, match="No proof was found"):
            proof_of(value_is_at_most_two)


def test_a_bound_that_is_attained_is_not_proved_strictly():
    @claim
    def optimum_is_strictly_better(mdp, policy):
        return less_than(evaluate(mdp, policy).v, solve(mdp).v)

    with pytest.raises(Unproved):
        proof_of(optimum_is_strictly_better)


def test_a_failed_proof_gives_the_best_factor():
    @claim(inputs=VALUES)
    def half_the_bound(mdp, v):
        loss, error = greedy_loss(mdp, v)
        return at_most(loss, mdp.gamma / (1 - mdp.gamma) * error)

    with pytest.raises(Unproved, match=r"with c = 2\."):
        proof_of(half_the_bound)


def test_a_factor_names_gamma_and_the_number_inputs():
    @claim(rewards=(0, 1), inputs={"scale": Number(0, 3)})
    def scaled_value(mdp, scale):
        return at_most(scale * solve(mdp).v, 1)

    gamma, scale = sympy.symbols("gamma scale")
    assert sympy.simplify(factor_of(scaled_value).formula - scale / (1 - gamma)) == 0


def test_a_step_is_proved_and_a_false_one_is_never_a_fact():
    def with_step(slack):
        @claim
        def optimum_is_best(mdp, policy):
            own, best = evaluate(mdp, policy), solve(mdp)
            step(at_most(own.q + slack, best.q))
            return at_most(own.v, best.v)

        return optimum_is_best

    assert proof_of(with_step(0)).steps
    with pytest.raises(Unproved, match="of the step on line"):
        proof_of(with_step(1))


def test_a_false_step_does_not_refute_a_true_claim():
    @claim(expect="refuted")
    def optimum_is_best(mdp, policy):
        step(at_most(solve(mdp).v, 1))
        return at_most(evaluate(mdp, policy).v, solve(mdp).v)

    (found,) = verify(optimum_is_best)
    assert (found.verdict, found.as_expected) == ("undecided", False)
    assert found.witness.step


def test_hypotheses_that_no_case_meets_prove_nothing(monkeypatch):
    @claim(rewards=(0, 1))
    def vacuous(mdp):
        assume(at_most(mdp.rewards, -1))
        return at_most(solve(mdp).v, 0)

    monkeypatch.setattr(proving, "DRAWS", 100)
    with pytest.raises(Unproved):
        proof_of(vacuous)


def test_a_statement_that_is_not_the_functions_proves_nothing(monkeypatch):
    @claim(inputs=VALUES)
    def another(mdp, v):
        loss, error = greedy_loss(mdp, v)
        return at_most(loss, error)

    monkeypatch.setattr(proving, "statement_of", lambda given: replace(statement_of(greedy_loses_little), claim=given))
    with pytest.raises(Unproved, match="does not say what the function does"):
        proof_of(another)


def test_a_claim_with_no_statement_is_tested_and_its_line_is_named():
    @claim(cases=300)
    def logarithm(mdp, policy):
        return at_most(np.log(1 + policy), 1)

    (found,) = verify(logarithm)
    assert found.verdict == "tested"
    assert str(logarithm.function.__code__.co_firstlineno + 2) in found.unproved


def test_the_prover_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0)
    with pytest.raises(Unproved, match="reached its limit"):
        proof_of(greedy_loses_little)


@pytest.mark.parametrize(
    ("expect", "slack", "passes"),
    [("refuted", 1, True), ("refuted", 0, False), ("proved", 0, True), ("tested", 0, True), ("tested", 1, False)],
)
def test_a_claim_says_which_verdict_it_expects(expect, slack, passes):
    @claim(expect=expect)
    def optimum_is_best(mdp, policy):
        return at_most(evaluate(mdp, policy).v + slack, solve(mdp).v)

    assert verify(optimum_is_best)[0].as_expected == passes


def test_an_unknown_expectation_is_refused():
    with pytest.raises(InputError, match="refuted"):
        claim(lambda mdp: True, expect="refutd")
