"""`verify` proves a user's true claim with no hint, and never a false one."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sympy

from mdpcheck.checkers import Number, Table, at_most, claim, less_than, search, step, verify
from mdpcheck.checkers.files.user_modules import claims_in
from mdpcheck.checkers.tracing.proving import Unproved, factor_of, proof_of
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.models import InputError, backup, evaluate, greedy, linear_solve, solve
from mdpcheck.proofs.automatic import NoProof, prove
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
    "generalised_policy_improvement", "shaping_keeps_the_optimal_policies",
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


def flattened(mdp, q):
    error = backup(mdp, q.max(axis=1)) - solve(mdp).q
    return max(abs(error.flatten())), mdp.gamma * np.linalg.norm((q - solve(mdp).q).reshape(-1), np.inf)


def by_argmax(mdp, q):
    policy = np.zeros_like(q)
    policy[np.arange(mdp.n_states), q.argmax(axis=1)] = 1
    return solve(mdp).v - evaluate(mdp, policy).v, 2 * abs(q - solve(mdp).q).max() / (1 - mdp.gamma)


def in_matrix_form(mdp, q):
    chosen = np.arange(mdp.n_states), q.argmin(axis=1)
    v = linear_solve(np.eye(mdp.n_states) - mdp.gamma * mdp.transitions[chosen], mdp.rewards[chosen])
    return v, abs(mdp.rewards).max() / (1 - mdp.gamma)


def truncated(mdp, q):
    ahead = np.tensordot(mdp.transitions, np.maximum(q.max(axis=1), 0), axes=1)
    return ahead, abs(q).max()


def visits(mdp, q):
    return evaluate(mdp, np.eye(mdp.n_actions)[q.argmax(axis=1)]).visitation.sum(), 1 / (1 - mdp.gamma)


@pytest.mark.parametrize("sides", [flattened, by_argmax, in_matrix_form, truncated, visits])
def test_a_tight_bound_in_a_common_style_is_proved_and_a_smaller_one_is_not(sides):
    bound = claim(lambda mdp, q: at_most(*sides(mdp, q)), inputs={"q": Table("sa", -9, 9)}, families="continuing")
    assert proof_of(bound).steps
    true = statement_of(bound).statement
    with pytest.raises(NoProof):
        prove(Statement(true.hypotheses, one_percent_smaller(true.conclusion)), "smaller")


def test_the_larger_of_two_action_values_is_improved_on():
    bound = catalogue()["generalised_policy_improvement"]
    assert proof_of(replace(bound, domain=replace(bound.domain, families=("continuing",)))).steps


def through_no_axes(mdp, policy):
    alias = total = np.asarray(mdp.gamma)
    if mdp.n_states > 5:
        total += 1
    return at_most(alias, mdp.gamma)


def through_the_visitation(mdp, policy):
    values = evaluate(mdp, policy)
    if mdp.n_states > 5:
        changed = values.visitation
        changed -= 1
    return at_most(0, values.visitation)


def through_a_copy(mdp, policy):
    column = policy[:, 0]
    row = column.ravel()  # A copy, since the column's numbers do not lie side by side.
    if mdp.n_states > 5:
        column += 1
    return at_most(column, row)


def through_the_last_row(mdp, policy):
    if mdp.n_states > 5:
        last = policy[mdp.n_states - 1]
        last -= 2
    return at_most(0, policy)


@pytest.mark.parametrize("function", [through_no_axes, through_the_visitation, through_a_copy, through_the_last_row])
def test_a_change_in_place_that_breaks_a_claim_only_at_large_sizes_is_not_lost(function):
    assert search(claim(function, states=6), cases=50).verdict == "refuted"
    with pytest.raises(Unproved):
        proof_of(claim(function))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda mdp, policy: at_most(policy[:, :, None] - policy[:, None], 1), "more than two states and an action"),
        (lambda mdp, policy: at_most(mdp.start[:, None] - mdp.start, np.ptp(mdp.start)), "at two states"),
        (lambda mdp, policy: (mdp.gamma <= 0) & (mdp.start.max() <= 1), "gives it"),
    ],
)
def test_a_claim_beyond_the_prover_gets_a_reason_and_no_factor(function, reason):
    with pytest.raises(Unproved, match=reason) as raised:
        proof_of(claim(function))
    assert "c = " not in str(raised.value)


def test_a_huge_statement_is_refused_before_its_facts_are_made():
    @claim(inputs=VALUES)
    def twenty_sweeps(mdp, v):
        for _ in range(20):
            v = backup(mdp, v).max(axis=1)
        return at_most(v, 10 + 1 / (1 - mdp.gamma))

    with pytest.raises(Unproved, match="too many functions"):
        proof_of(twenty_sweeps)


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


def test_a_claim_with_no_statement_is_tested_and_its_line_is_named():
    @claim(cases=300)
    def logarithm(mdp, policy):
        return at_most(np.log(1 + policy), 1)

    (found,) = verify(logarithm)
    assert found.verdict == "tested"
    assert str(logarithm.function.__code__.co_firstlineno + 2) in found.unproved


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
