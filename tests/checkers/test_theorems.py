"""A user's own @theorem, as a claim: verified, searched, shown, and explained when its proof fails."""

import json
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from mdpcheck.checkers import Table, at_most, claim, equal, replay, save_witness, search, tighten, verify
from mdpcheck.checkers.ledger.evidence import random_cases
from mdpcheck.checkers.theorems import claim_of
from mdpcheck.checkers.theorems.definitions import Plan
from mdpcheck.models import InputError, UserCodeError, evaluate, exact, solve
from mdpcheck.proofs import (
    NotProved,
    Statement,
    absolute,
    eq,
    for_any,
    functions,
    integers,
    le,
    lt,
    over,
    power,
    reals,
    theorem,
)
from mdpcheck.proofs.lemmas.bellman import optimum_dominates
from mdpcheck.proofs.vocabulary import (
    HORIZON,
    MDP,
    NEVER_ENDS,
    START,
    A,
    H,
    L,
    P,
    Q,
    Q_star,
    R,
    S,
    V,
    V_star,
    Z,
    a,
    ahead,
    backs_up,
    d,
    greedy_for,
    k,
    n,
    optimal,
    policy,
    s,
    t,
    values,
    visitation,
    z,
    γ,
    π,
)  # fmt: skip

c, ε, x = reals("c ε x")
r, v, U, e, Q_v = functions("r v U e Q^v")
SETTING = MDP | policy(π) | values(V, Q, π) | optimal(V_star, Q_star)
OWN_BELLMAN = {"U is optimal": S.all(eq(U(s), A.max(R(s, a) + γ * ahead(U))))}
GREEDY = MDP | OWN_BELLMAN | policy(π) | backs_up(Q_v, v) | greedy_for(π, Q_v) | values(V, Q, π)
GREEDY |= {"v is near": S.all(le(absolute(v(s) - U(s)), ε))}
REWARDS = {"n is a count": le(0, n), "0 ≤ γ": le(0, γ), "γ < 1": lt(γ, 1), "bounded": over(t, n).all(le(r(t), c))}


def unproved(hypotheses, conclusion):
    return theorem("mine", hypotheses, conclusion)(lambda p: [])


def test_a_true_theorem_is_proved_and_has_cases():
    (found,) = verify(theorem("mine", SETTING, S.all(le(V(s), V_star(s))))(lambda p: optimum_dominates()))
    assert (found.verdict, found.cases, found.as_expected) == ("proved", 30, True)
    assert found.formal == found.theorem.statement


def test_a_false_theorem_is_refuted_with_values_from_its_definitions():
    (found,) = verify(unproved(SETTING, S.all(le(V_star(s), V(s)))))
    witness = found.witness
    assert (found.verdict, found.as_expected, witness.mdp.n_states) == ("refuted", False, 1)
    assert (witness.lhs, witness.rhs) == (solve(witness.mdp).v[0], evaluate(witness.mdp, witness.inputs["π"]).v[0])


@pytest.mark.parametrize(("factor", "cases", "verdict"), [(2, 300, "tested"), (1, None, "refuted")])
def test_a_users_own_equations_and_bounds_are_met_by_construction(factor, cases, verdict):
    result = search(unproved(GREEDY, S.all(le((1 - γ) * (U(s) - V(s)), factor * γ * ε))), cases=cases)
    assert result.verdict == verdict
    assert result.valid > 0.9 * result.cases


def test_equations_are_solved_exactly():
    """The numeric code is the second route: these definitions are not the vocabulary's, so it does not compute them."""
    flow = {"flow": Z.all(eq(e(z), 1 + γ * S.sum(e(s) * P(s, 0, z))))}
    plan = Plan(Statement(MDP | OWN_BELLMAN | HORIZON | flow, le(0, H)), frozenset())
    for mdp, _ in islice(random_cases(shift, np.random.default_rng(0)), 20):
        found, first_action = plan.values_on(mdp, {}), exact(np.eye(mdp.n_actions, dtype=int)[[0] * mdp.n_states])
        visits = sum(evaluate(mdp.replace(start=k), first_action).visitation for k in range(mdp.n_states))
        assert found["U"].tolist() == solve(mdp).v.tolist()
        assert found["e"].tolist() == visits.tolist()
        assert found["H"] == 1 / (1 - mdp.gamma)


def test_a_recursion_keeps_its_drawn_first_value():
    given = {"L is a time": le(0, L), "halving": over(k, L).all(eq(2 * e(k + 1), e(k)))}
    assert search(unproved(given, eq(power(2, L) * e(L), e(0))), cases=200).verdict == "tested"
    witness = search(unproved(given, le(e(L), e(0)))).witness
    assert witness.lhs == Fraction(1, 2) ** witness.inputs["L"] * witness.rhs > witness.rhs


def test_a_theorem_about_numbers_meets_an_empty_sum():
    witness = search(unproved(REWARDS, le((1 - γ) * over(t, n).sum(power(γ, t) * r(t)), c))).witness
    assert (witness.inputs["n"], witness.lhs, witness.rhs, witness.claim.has_mdp) == (0, 0, -1, False)


def test_a_conclusion_for_any_number_is_searched():
    assert search(unproved({}, for_any([x], le(x, x * x)))).witness.inputs["x"] == Fraction(1, 2)
    assert verify(unproved({}, for_any([x], le(0, x * x))))[0].verdict == "proved"


@pytest.mark.parametrize(
    ("hypotheses", "words"),
    [
        # Whether this contradiction is found depends on the version of z3.
        (MDP | {"heavy": S.all(lt(1, Z.sum(P(s, 0, z) ** 2)))}, "none of 3,000 random exact cases met them|contradict"),
        ({"γ ≥ 0": le(0, γ), "everywhere": for_any([x], le(x, r(0)))}, "contradict|cannot be checked|never holds"),
        ({"γ ≥ 0": le(0, γ), "γ < 0": lt(γ, 0)}, "contradict each other"),
    ],
)
def test_a_theorem_that_may_be_vacuous_is_not_called_proved(hypotheses, words):
    (found,) = verify(unproved(hypotheses, le(0, γ)))
    assert found.verdict == "undecided"
    assert any(word in found.evidence for word in words.split("|"))


@pytest.mark.parametrize("declare", [reals, integers])
def test_a_symbol_is_drawn_past_the_constants_in_the_conclusion(declare):
    (x,) = declare("x")
    assert search(claim_of(unproved({"sign": le(0, x)}, le(x * x, 12 * x))), cases=500).verdict == "refuted"


def test_a_proof_that_raises_is_the_users_fault():
    with pytest.raises(UserCodeError, match="the proof of typo raised"):
        verify(theorem("typo", {}, le(0, 1))(lambda p: p.hav("a step")))


def test_a_theorem_about_numbers_cannot_be_tightened():
    (x,) = reals("x")
    with pytest.raises(InputError, match="not about an MDP"):
        tighten(claim_of(unproved({}, le(x, x * x))))


def test_a_function_of_a_real_number_cannot_be_searched():
    with pytest.raises(InputError, match="r is a function of a real number"):
        claim_of(unproved({}, le(r(x), 0)))


def test_a_failed_step_has_its_facts_and_a_countermodel():
    earned, series = over(t, n).sum(power(γ, t) * r(t)), over(t, n).sum(power(γ, t))
    hasty = theorem("hasty", REWARDS, le(earned, c * series))(
        lambda p: p.have("term by term", le(earned, c * series), "bounded", termwise=over(t, n))
    )
    with pytest.raises(NotProved) as caught:
        hasty.prove()
    goal, facts, model = caught.value.countermodel
    numbers = {term: Fraction(value) for term, value in model.items()}
    assert le(r(t), c) in facts
    assert numbers[r(t)] <= numbers[c]
    assert goal.lhs.xreplace(numbers) > 0 > numbers[power(γ, t)]
    assert "countermodel" in caught.value.__notes__[1]
    (found,) = verify(hasty)
    assert (found.verdict, found.as_expected, found.countermodel.goal) == ("tested", False, goal)


FILE = """
from mdpcheck.proofs import eq, theorem
from mdpcheck.proofs.lemmas.bellman import comparison
from mdpcheck.proofs.vocabulary import *

@theorem("visits", MDP | START | policy(π) | visitation(d, π), eq((1 - γ) * S.sum(d(s)), 1))
def total(p):
    return []
"""


def test_the_commands_take_a_theorem(mdpcheck):
    Path("mine.py").write_text(FILE)
    shown = mdpcheck("verify", "mine.py")
    assert shown.code == 1
    assert "1 claim: 1 refuted" in shown.out  # The imported lemma is not the user's.
    assert "The facts that it had" in shown.out
    details = json.loads(mdpcheck("show", "mine.py:total", "--json").out)
    assert (details["continuing"], details["failed_step"]["goal"]) == ("tested", "(1 − γ)·Σ_{s<n} d(s) = 1")
    assert mdpcheck("search", "mine.py:total", "--cases", "64", "--jobs", "2", "--out", "w.json").code == 1
    assert replay("w.json").breaks
    assert mdpcheck("report", "mine.py").code == 0
    assert "countermodel" in Path("report.html").read_text()


def test_the_hypothesis_that_a_task_never_ends_is_drawn():
    given = MDP | NEVER_ENDS | START | policy(π) | visitation(d, π)
    result = search(unproved(given, eq((1 - γ) * S.sum(d(s)), 1)), cases=200)
    assert (result.verdict, result.valid) == ("tested", 200)


@claim(cases=3_000)
def shift(mdp, policy):
    raised = evaluate(mdp.replace(rewards=mdp.rewards + 1), policy).v
    return equal(raised, evaluate(mdp, policy).v + 1 / (1 - mdp.gamma))


@claim(states=1, inputs={"v": Table("s")})
def anywhere(mdp, v):
    return at_most(v, solve(mdp).v)


def test_a_claim_that_fails_only_where_episodes_end_says_so(tmp_path):
    (found,) = verify(shift)
    assert (found.verdict, found.continuing) == ("refuted", "proved")
    assert found.summary == "fails only where episodes can end; proved for tasks that never end"
    result = search(shift)
    assert (result.verdict, result.continuing) == ("refuted", "tested")
    save_witness(result.witness, tmp_path / "w.json")
    assert replay(tmp_path / "w.json", shift).breaks


def test_a_claim_that_fails_in_any_task_does_not_blame_endings():
    (found,) = verify(anywhere)
    assert found.continuing in (None, "refuted")
    assert "end" not in found.summary
