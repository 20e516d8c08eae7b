"""A claim's statement says what the claim does, at every size, or there is no statement."""

import functools
from itertools import islice

import numpy as np
import pytest
import sympy

from mdpcheck.checkers import Number, Table, assume, at_most, claim, equal, step
from mdpcheck.checkers.tracing import formulas, trace
from mdpcheck.checkers.tracing.agreement import random_cases
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.cli.formulas import to_latex, to_mathml, to_text
from mdpcheck.models import backup, evaluate, greedy, linear_solve, random_mdps, solve
from mdpcheck.proofs import Statement
from mdpcheck.proofs import vocabulary as words
from mdpcheck.proofs.terms import And, le

from .traced_claims import STATED


def checks(stated, count=12, statement=None):
    return [stated.check(*case, statement) for case in islice(random_cases(stated.claim, most=(3, 2)), count)]


def texts(formulas):
    return {name: to_text(formula) for name, formula in formulas.items()}


@claim(inputs={"v": Table("s", -10, 10)})
def greedy_loses_little(mdp, v):
    best = solve(mdp).v
    loss = best - evaluate(mdp, greedy(mdp, backup(mdp, v))).v
    return at_most(loss, 2 * mdp.gamma / (1 - mdp.gamma) * abs(v - best).max())


@pytest.mark.parametrize("each", STATED, ids=lambda each: each.name)
def test_the_statement_gives_the_claims_own_sides(each):
    stated = statement_of(each)
    results = checks(stated)
    assert [result.disagreement for result in results if result.disagreement] == []
    assert any(result.counted for result in results)
    for formula in (*stated.statement.hypotheses.values(), stated.statement.conclusion):
        assert to_latex(formula)
        assert to_mathml(formula)


def test_a_statement_uses_the_vocabulary_and_only_what_it_needs():
    stated = statement_of(greedy_loses_little)
    hypotheses = stated.statement.hypotheses
    assert to_text(stated.statement.conclusion) == "∀s<n: V*(s) − V^π(s) ≤ 2·H·γ·max_{s<n} |v(s) − V*(s)|"
    expected = words.MDP | words.HORIZON | words.optimal(words.V_star, words.Q_star) | words.policy(words.π)
    assert expected.items() <= hypotheses.items()
    assert not any("μ" in name for name in hypotheses)
    assert stated.optional == {
        "γ is at most 999/1000", "R is at least -1", "R is at most 1", "v is at least -10", "v is at most 10"
    }  # fmt: skip
    assert [to_text(x.conclusion) for x in stated.obligations.values()] == ["¬(1 − γ = 0)"]
    assert stated.parameters == {"gamma": words.γ}


def test_a_stated_range_of_gamma_is_not_optional():
    stated = statement_of(claim(greedy_loses_little.function, gamma=(0.5, 0.9), inputs={"v": Table("s")}))
    assert {"γ is at least 1/2", "γ is at most 9/10"} <= stated.statement.hypotheses.keys() - stated.optional


TINY = 1e-20


def test_typed_constants_are_exact():
    stated = statement_of(claim(lambda mdp: at_most(0.1 * mdp.gamma + 1 / 3, 1 - TINY)))
    assert stated.statement.conclusion == le(words.γ / 10 + sympy.Rational(1, 3), 1 - sympy.Rational(1, 10**20))


def test_equal_subexpressions_are_one_node():
    graph = trace(claim(lambda mdp, p: at_most(evaluate(mdp, p).v + solve(mdp).v, evaluate(policy=p, mdp=mdp).v)))
    assert [node.op for node in graph.nodes].count("evaluate") == 1


def test_an_expression_that_is_used_as_a_policy_must_be_shown_to_be_one():
    @claim(inputs={"alpha": Number(0, 1)})
    def mixing(mdp, p, q, alpha):
        mixed = alpha * p + (1 - alpha) * q
        return at_most(evaluate(mdp, mixed).v, solve(mdp.replace(gamma=alpha * mdp.gamma)).v)

    stated = statement_of(mixing)
    assert list(stated.obligations)[:2] == ["mixed is not negative", "mixed sums to 1"]
    assert to_text(list(stated.obligations.values())[2].conclusion) == "0 ≤ α·γ < 1"
    for name, obligation in stated.obligations.items():
        assert stated.statement.hypotheses[name] == obligation.conclusion
        assert name not in obligation.hypotheses
    assert stated.parameters["alpha"].name == "α"


def test_each_factor_of_a_divisor_has_one_symbol():
    @claim(inputs={"eps": Number(0, 1)})
    def divides(mdp, eps):
        gamma = mdp.gamma
        return at_most(1 / (2 * (gamma - 1)), eps / ((1 - gamma) ** 2 * (1 - gamma + gamma * eps)))

    stated = statement_of(divides)
    H, H2, eps = sympy.symbols("H H2 ε", real=True)
    assert stated.statement.conclusion == le(-H / 2, eps * H**2 * H2)
    assert len(stated.obligations) == 2


def test_a_division_that_a_branch_guards_rules_out_no_case():
    @claim(inputs={"x": Number(0, 1)})
    def guarded(mdp, x):
        return at_most(x / x if x > 0 else 2, 1)

    stated = statement_of(guarded)
    assert "0 < x ⇒ x·H₂ = 1" in texts(stated.statement.hypotheses).values()
    assert "0 < x" in texts(stated.obligations["x is not 0"].hypotheses).values()
    assert stated.check(random_mdps(exact=True), {"x": 0}) == (True, "")


def test_a_system_that_a_branch_guards_rules_out_no_case():
    @claim(inputs={"x": Number(0, 1)})
    def guarded(mdp, x):
        return at_most(linear_solve(x * np.eye(mdp.n_states), mdp.start) if x > 0 else 2, 1)

    assert statement_of(guarded).check(random_mdps(exact=True), {"x": 0}) == (True, "")


def test_steps_come_first_with_their_lines():
    @claim
    def stepped(mdp, policy):
        gap = solve(mdp).v - evaluate(mdp, policy).v
        if mdp.gamma > 0.5:
            step(at_most(0, gap))
        return at_most(0, gap.max())

    stated = statement_of(stepped)
    assert [place.line - stepped.function.__code__.co_firstlineno for place in stated.steps] == [4]
    assert to_text(stated.parts[0]) == "1/2 < γ ⇒ (∀s<n: 0 ≤ V*(s) − V^policy(s))"
    assert stated.statement.conclusion.args == stated.parts
    assert set(checks(stated)) == {(True, "")}


def test_the_check_says_how_a_statement_differs():
    stated = statement_of(claim(lambda mdp: [at_most(mdp.gamma, 1), mdp.gamma < 1, mdp.start >= 0]))
    hypotheses, (bound, *truths) = stated.statement.hypotheses, stated.parts
    mdp = random_mdps(exact=True).replace(gamma="1/2")
    for conclusion, difference in [
        (And(bound, *truths), ""),
        (And(*truths), "the conclusion has 2 parts, and the claim 3"),
        (bound, "the conclusion has 1 parts, and the claim 3"),
        (And(le(words.γ, 2), *truths), "the claim asks for 1/2 ≤ 1, and the statement does not"),
        (And(And(bound, le(0, 1)), *truths), "the statement asks for 0 ≤ 1, and the claim does not"),
        (And(bound, le(1, words.γ), truths[1]), "the claim gives True, and the statement False"),
        (And(le(words.α, 1), *truths), "a symbol has no value on a case: the interpretation gives no value to α"),
    ]:
        assert stated.check(mdp, {}, Statement(hypotheses, conclusion)) == (True, difference)
    broken = Statement(hypotheses | {"small": le(words.γ, 0)}, stated.statement.conclusion)
    assert stated.check(mdp, {}, broken) == (True, "the hypothesis 'small' fails on a case of the claim's")
    assert stated.check(mdp.replace(gamma="0.9999"), {}) == (False, "")  # Beyond the default range.
    assert stated.check(mdp.replace(gamma=1), {}) == (False, "")  # Outside the claim.


def test_the_check_compares_truth_values():
    mdp = random_mdps(exact=True).replace(gamma="1/2")
    stated = statement_of(claim(lambda mdp: (mdp.gamma > 0) & (mdp.gamma > 0.75)))
    assert stated.check(mdp, {}) == (True, "")
    assert stated.check(mdp, {}, Statement({}, le(0, 1))) == (True, "the claim gives False, and the statement True")


@pytest.mark.parametrize("ufunc", [np.subtract, np.absolute])
def test_the_check_catches_a_fault_in_the_tracer(monkeypatch, ufunc):
    monkeypatch.setitem(formulas._ENTRYWISE, ufunc, lambda x, y=0: x + y)
    assert any("asks for" in result.disagreement for result in checks(statement_of(greedy_loses_little)))


def test_the_check_catches_a_wrong_definition(monkeypatch):
    monkeypatch.setattr(words, "ahead", lambda value: words.Z.sum(words.P(words.s, words.a, words.z) * value(words.s)))
    assert any("backs up" in result.disagreement for result in checks(statement_of(greedy_loses_little)))


def test_the_check_reads_the_statement_that_it_is_given():
    @claim
    def assuming(mdp):
        assume(mdp.gamma < 0.6)
        return equal(solve(mdp).v, solve(mdp).q.max(-1))

    stated = statement_of(assuming)
    hypotheses, conclusion = stated.statement.hypotheses, stated.statement.conclusion

    def results(hypotheses, conclusion=conclusion):
        return set(checks(stated, statement=Statement(hypotheses, conclusion)))

    assert results({k: x for k, x in hypotheses.items() if k not in stated.optional}) == {(True, ""), (False, "")}
    unassumed = {k: x for k, x in hypotheses.items() if "assumed" not in k}
    assert (False, "the hypotheses hold on a case that the claim skips") in results(unassumed)
    assert any("'small' fails" in said for _, said in results(hypotheses | {"small": le(words.n, 1)}))
    assert any("asks for" in said for _, said in results(hypotheses, le(0, 1)))


@functools.cache
def cached(count):
    return count


@pytest.mark.parametrize(
    "size",
    [
        lambda mdp: mdp.n_states,
        lambda mdp: len(mdp.start),
        lambda mdp: mdp.transitions.shape[-1],
        lambda mdp: int(np.size(mdp.start)),
        lambda mdp: np.ones_like(mdp.start).sum(),
        lambda mdp: cached(mdp.n_states),
        lambda mdp: 0 if mdp.n_states in (1, 2, 3, 4) else 5,
    ],
)
def test_a_claim_that_holds_only_at_the_sizes_searched_has_a_false_statement(size):
    stated = statement_of(claim(lambda mdp: at_most(size(mdp), 4)))
    for states in 4, 5:
        reading = formulas.Reading({}, next(random_cases(claim(lambda mdp: True, states=states))))
        assert reading.interpretation(stated.statement.conclusion).value(stated.statement.conclusion) == (states == 4)
