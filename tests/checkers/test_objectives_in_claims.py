"""The helpers and the further objectives, in claims that are searched and proved."""

import pytest

from mdpcheck.checkers import Policy, at_most, claim, equal, search, verify
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.models import (
    Regulariser,
    TimeVarying,
    evaluate,
    evaluate_average,
    markov_chain,
    solve_average,
    span,
    total_variation,
)

FIXED = Regulariser(entropy=1)


def test_a_soft_value_is_not_the_plain_one():
    same = claim(lambda mdp, p: equal(evaluate(mdp, p, regulariser=FIXED).v, evaluate(mdp, p).v))
    assert verify(same)[0].verdict == "refuted"


def test_the_helpers_are_proved_as_their_formulas_are():
    def policies_apart(distance):
        def bound(mdp, p, q):
            gap = abs(evaluate(mdp, p).v - evaluate(mdp, q).v).max()
            return at_most(gap, 2 * distance(p, q).max() / (1 - mdp.gamma) ** 2)

        return bound

    by_name, spelt_out = (
        statement_of(claim(policies_apart(distance))).statement.conclusion
        for distance in (total_variation, lambda p, q: abs(p - q).sum(-1) / 2)
    )
    assert by_name == spelt_out
    functions = [
        policies_apart(total_variation),
        lambda mdp, p: at_most(span(evaluate(mdp, p).v), 1 / (1 - mdp.gamma)),
        lambda mdp, p: equal(markov_chain(mdp, p).sum(-1), 1),
        lambda mdp, p: at_most(span(evaluate(mdp, p).v), 1),
    ]
    claims = [claim(x, families="continuing", rewards=(0, 1), cases=500) for x in functions]
    assert [x.verdict for x in verify(claims)] == ["proved"] * 3 + ["refuted"]


@pytest.mark.parametrize(("family", "verdict"), [("ergodic", "tested"), ("continuing", "refuted")])
def test_the_difference_of_gains_needs_one_class(family, verdict):
    @claim(families=family)
    def difference(mdp, p, q):
        old, new = evaluate_average(mdp, p), evaluate_average(mdp, q)
        return equal(new.objective - old.objective, new.stationary @ (q * old.advantage).sum(-1))

    assert search(difference, cases=3000).verdict == verdict


def test_a_witness_of_the_ergodic_family_is_ergodic():
    mdp = search(claim(lambda mdp: at_most(span(solve_average(mdp).bias), 3), families="ergodic")).witness.mdp
    assert mdp.n_states == 2
    assert (mdp.transitions[0, :, 1] > 0).all()
    assert (mdp.transitions[1, :, 0] > 0).all()


def test_a_stationary_policy_can_lose_to_one_that_changes():
    @claim(inputs={"first": Policy(), "second": Policy()})
    def stationary_is_enough(mdp, first, second):
        mixed = evaluate(mdp, TimeVarying([first, second])).objective
        return at_most(mixed, max(evaluate(mdp, x, 2).objective for x in (first, second)))

    assert search(stationary_is_enough).verdict == "refuted"
