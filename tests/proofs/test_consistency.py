import random
from dataclasses import replace
from fractions import Fraction

import pytest
import z3

from mdpcheck.proofs import (
    THEOREMS,
    Contradictory,
    Interpretation,
    Not,
    absolute,
    at,
    eq,
    for_any,
    functions,
    indicator,
    integers,
    larger,
    le,
    lt,
    over,
    power,
    quantified,
    reals,
    theorem,
    unfolding,
)
from mdpcheck.proofs.solving import answer
from mdpcheck.proofs.vocabulary import DISCOUNT, MDP, SA, SIZES, START, P, S, V, Z, a, k, m, n, policy, s, z, γ, μ, π

(x,), (f,) = reals("x"), functions("f")
SOME = {"a state": le(1, n)}
FULL_ROWS = {"rows sum to 1": SA.all(eq(Z.sum(P(s, a, z)), 1))}
HIGH_AND_LOW = {"high": S.all(le(1, V(s))), "low": S.all(le(V(s), 0))}


def trivial(hypotheses):
    """Its proof uses no hypothesis."""
    return theorem("mine", hypotheses, le(0, x * x))(lambda p: [])


def test_a_value_of_42_does_not_follow_in_silence():
    absurd = theorem("absurd", DISCOUNT | SOME | {"γ is large": le(1, γ)}, eq(V(0), 42))(lambda p: [])
    for use in (absurd.prove, absurd.prove, absurd):
        with pytest.raises(Contradictory) as caught:
            use()
        assert str(caught.value) == (
            "absurd: the hypotheses 'γ is a discount', 'γ is large' contradict each other, so the theorem says nothing"
        )


@pytest.mark.parametrize(
    "hypotheses",
    [
        {"negative square": lt(x * x, 0)},
        {"above": lt(0, 2 * n), "below": lt(n, 1)},
        SOME | HIGH_AND_LOW,
        {"four states": le(4, n), "high": HIGH_AND_LOW["high"], "one is low": eq(V(3), 0)},
        SIZES | FULL_ROWS | {"all 0": (SA * Z).all(eq(P(s, a, z), 0))},
        SIZES | FULL_ROWS | {"rows leak": SA.all(lt(Z.sum(P(s, a, z)), 1))},
        SIZES | FULL_ROWS | {"the first is empty": eq(Z.sum(P(0, 0, z)), 0)},
        START | {"no state": eq(n, 0)},
        START | {"too likely": eq(μ(0), 2)},
        START | {"two states": le(2, n), "all certain": S.all(eq(μ(s), 1))},
        {"below": S.all(le(V(s), f(s))), "but more in all": lt(S.sum(f(s)), S.sum(V(s)))},
        SOME | {"low": HIGH_AND_LOW["low"], "the best is high": lt(0, S.max(V(s)))},
        {"two terms": eq(over(s, 2).sum(V(s)), 5), "first": eq(V(0), 1), "second": eq(V(1), 2)},
        DISCOUNT | {"a negative weight": lt(power(γ, n), 0)},
        {"bounded": for_any([x], le(f(x), 1)), "but not there": eq(f(γ), 2)},
    ],
    ids=lambda hypotheses: list(hypotheses)[-1],
)
def test_a_contradiction_is_found_though_the_proof_does_not_use_it(hypotheses):
    with pytest.raises(Contradictory) as caught:
        trivial({"beside the point": le(0, reals("y")[0])} | hypotheses).prove()
    assert caught.value.hypotheses == tuple(hypotheses)


def test_a_contradiction_is_found_among_the_hypotheses_of_an_mdp():
    with pytest.raises(Contradictory) as caught:
        trivial(MDP | START | policy(π) | {"never acts": SA.all(eq(π(s, a), 0))}).prove()
    assert caught.value.hypotheses in [(state, "π sums to 1", "never acts") for state in (*SIZES, *START)]


@pytest.mark.parametrize("conclusion", [eq(V(0), 42), S.all(eq(V(s), 42)), lt(1, 0)])
def test_a_proof_that_derives_falsehood_is_flagged(conclusion):
    """Only induction shows this contradiction."""
    given = SOME | {"from 0": eq(f(0), 0), "rising": over(k, n).all(le(f(k), f(k + 1))), "to −1": eq(f(n), -1)}

    @theorem("mine", given, conclusion)
    def mine(p):
        rises = p.induction(k, n, le(0, f(k))).close("never negative", base=["from 0"], step=["rising"])
        return at(rises, n), "to −1"

    with pytest.raises(Contradictory) as caught:
        mine.prove()
    assert caught.value.hypotheses == tuple(given)


@pytest.mark.parametrize(
    "hypotheses",
    [
        HIGH_AND_LOW,  # With no state.
        START | {"each is unlikely": S.all(le(1000 * μ(s), 1))},  # From 1,000 states.
        {"large": eq(n * n, 10**12), "distinct": S.all(eq(V(s), s))},
        {"signs cancel": eq(S.sum(V(s)), 0), "one is large": eq(V(0), 5)} | SOME,
        {"empty": eq(n, 0), "its maximum is the first term": eq(S.max(V(s)), 7)},
        {"irrational": eq(x * x, 2)},
    ],
    ids=lambda hypotheses: list(hypotheses)[-1],
)
def test_hypotheses_that_hold_only_at_some_sizes_are_not_flagged(hypotheses):
    assert trivial(hypotheses).prove().statement.hypotheses == hypotheses


def test_a_case_that_cannot_arise_is_no_contradiction():
    @theorem("mine", HIGH_AND_LOW, S.all(eq(V(s), 42)))
    def no_states(p):
        return "high", "low", unfolding(S.sum(V(s)))

    assert no_states.prove().conclusion == S.all(eq(V(s), 42))


@pytest.mark.parametrize("name", ["ecoach.policy-gradient", "ecoach.theorem2-span"])
def test_the_papers_theorems_pass_the_check_that_they_are_spared(name):
    assert replace(THEOREMS[name], has_model=False).prove().statement == THEOREMS[name].goal


def random_number(rng, indices, depth):
    if not depth:
        return rng.choice([x, n, f(rng.choice([n, *indices])), f(rng.choice([m, *indices])), *indices])
    index, limit = rng.choice(integers("i j")), rng.choice([n, m, n - 1, 2, *indices])
    left, right, body = (random_number(rng, scope, depth - 1) for scope in (indices, indices, [*indices, index]))
    span = over(index, limit)
    simple = [left + right, left * right, absolute(left), larger(left, right), indicator(le(left, right))]
    return rng.choice([*simple, power(left, limit), span.sum(body), span.sum(body), span.max(body), span.min(body)])


@pytest.mark.parametrize("seed", range(30))
def test_what_is_true_in_some_model_is_never_refuted(seed):
    """The model is evaluated by code that shares nothing with the script."""
    rng = random.Random(seed)
    table = {i: rng.randint(-2, 2) for i in range(-1, 5)}
    values = {"n": rng.randint(0, 3), "m": rng.randint(0, 3), "x": Fraction(rng.randint(-3, 3), 2)}
    model = Interpretation(values | {"f": table.get})
    facts = [eq(symbol, values[symbol.name]) for symbol in (n, m, x)] + [eq(f(i), y) for i, y in table.items()]
    facts += [eq(term, model.value(term)) for term in (random_number(rng, [], 2) for _ in range(4))]
    bound = S.all(le(random_number(rng, [s], 1), 1))
    facts.append(bound if model.value(bound) else Not(bound))
    assert answer(quantified.script(facts), lambda context: z3.SimpleSolver(ctx=context), rlimit=50_000) != "unsat"
