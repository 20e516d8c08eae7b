"""A failure in floats is refuted, suspected or remarked on. It is never dropped."""

import json
import math

import numpy as np
import pytest

from mdpcheck.checkers import assume, at_most, claim, equal, less_than, search, verify
from mdpcheck.checkers.claims.judging import budget_for, judge
from mdpcheck.checkers.searching import confirming
from mdpcheck.checkers.searching.wording import remarks
from mdpcheck.models import InputError, Undefined, backup, evaluate, figure2, greedy, solve

either_way = pytest.mark.parametrize("batched", [False, True])


@pytest.mark.parametrize(("factor", "verdict"), [(1, "refuted"), (2, "tested")])
def test_a_masked_zero_over_zero_is_judged_exactly(factor, verdict):
    @claim
    def doubling(mdp):
        a, b = solve(mdp), solve(mdp.replace(rewards=2 * mdp.rewards))
        gap, doubled = a.v[:, None] - a.q, b.v[:, None] - b.q
        return equal(np.where(gap > 0, doubled / gap, factor), factor)

    assert search(doubling, cases=500).verdict == verdict


def test_a_zero_over_zero_that_decides_something_is_suspected():
    witness = search(claim(lambda mdp: at_most(np.fmax(0 * mdp.start / (0 * mdp.start), 2), 1))).witness
    assert (witness.inexact.endswith("a division by zero"), witness.lhs) == (True, 2)


def test_a_quantity_that_is_undefined_only_in_rationals_is_suspected():
    def singular(mdp):
        if mdp.is_exact:
            raise Undefined("no single solution")
        return at_most(2, 1)

    witness = search(claim(singular)).witness
    assert witness.inexact.endswith(f"line {singular.__code__.co_firstlineno + 2}: no single solution")


def test_a_tie_between_numbers_that_were_cast_to_floats_refutes():
    @claim
    def strictly_improves(mdp, policy):
        before = evaluate(mdp, policy)
        return less_than(float(before.objective), float(evaluate(mdp, greedy(mdp, before.q)).objective))

    assert search(strictly_improves).verdict == "refuted"


def test_a_failure_that_every_grid_loses_is_suspected():
    narrow = claim(lambda mdp: at_most(math.erf(1), 1e6 * abs(mdp.gamma - 0.123457)), gamma=(0.12, 0.13), states=1)
    case = {name: x[0] for name, x in narrow.domain.draw(np.random.default_rng(0), 1, 1, 2).items()}
    found = confirming.confirm(narrow, case | {"mdp.gamma": np.array(0.123457)}).found
    assert (found.is_exact, float(found.case["mdp.gamma"])) == (False, 0.123457)


def test_a_failure_far_below_the_tolerance_is_refuted():
    assert search(claim(lambda mdp: at_most(1e-15 * mdp.rewards, 0))).verdict == "refuted"


def test_complex_sides_are_compared_whole_or_refused():
    def spectrum(mdp, policy):
        return np.linalg.eigvals(np.einsum("sa,sat->st", policy, mdp.transitions))

    assert search(claim(lambda mdp, p: equal(spectrum(mdp, p), spectrum(mdp, p).real))).verdict == "suspected"
    with pytest.raises(InputError, match="complex numbers have no order"):
        search(claim(lambda mdp, p: at_most(spectrum(mdp, p), 2)))


@either_way
@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (lambda mdp: at_most(np.ma.masked_where(mdp.rewards > 0, mdp.rewards), 0), "tested"),
        (lambda mdp: at_most(np.ma.masked_where(mdp.rewards < 0, mdp.rewards), 0), "refuted"),
        (lambda mdp: at_most(np.ma.masked_where(mdp.rewards < 2, mdp.rewards), -5), "undecided"),
        (lambda mdp: at_most(mdp.rewards[..., :0], -5), "undecided"),
        (lambda mdp: at_most(np.where(mdp.rewards < 0, np.nan, mdp.rewards), 0), "refuted"),
        (lambda mdp: less_than(np.where(mdp.available, np.inf, 0), np.inf), "refuted"),
        (lambda mdp: less_than(-np.inf, mdp.rewards), "tested"),
        (lambda mdp: assume(at_most(mdp.rewards, np.inf)) or at_most(mdp.rewards, 0), "refuted"),
    ],
)
def test_masks_nans_and_infinities_hide_nothing(function, verdict, batched):
    assert search(claim(function, batched=batched), cases=200).verdict == verdict


def until_it_stops_changing(mdp):
    v = 0 * mdp.start
    while not np.array_equal(new := backup(mdp, v).max(-1), v):
        v = new
    return v


def test_a_loop_that_ends_only_in_floats_uses_few_budgets(monkeypatch):
    def counting(*arguments):
        witness = judge(*arguments)
        work.append(witness.work if witness else 0)
        return witness

    work = []
    monkeypatch.setattr(confirming, "judge", counting)
    options = {"gamma": (0.5, 0.9), "families": "continuing", "rewards": (0.5, 1)}
    result = search(claim(lambda mdp, p: at_most(until_it_stops_changing(mdp), evaluate(mdp, p).v), **options))
    assert (result.verdict, result.witness.is_over_budget, result.witness.mdp.n_states) == ("suspected", True, 1)
    assert sum(work) < 10 * budget_for(result.witness.mdp)


def test_a_loop_with_no_arithmetic_is_stopped_too():
    def spinning(mdp):
        while mdp.is_exact:
            pass
        return False

    assert judge(claim(spinning), figure2("1/2"), {}, budget=1000).is_over_budget


def test_a_case_whose_loop_never_ends_in_floats_is_counted_and_passed_over():
    def flipping(x):
        while x > 0.9:
            pass
        return x

    result = search(claim(lambda mdp: at_most(flipping(mdp.rewards[0, 0]), 1)), cases=200)
    assert (result.verdict, result.valid + result.undefined) == ("tested", 200)
    assert "a loop did not end" in remarks(result)[0]


def test_a_heavy_claim_runs_exactly():
    @claim(families=("dense", "continuing"), gamma=0.9, rewards=(0, 1))
    def value_iteration(mdp):
        v = 0 * mdp.start
        for _ in range(200):
            v = backup(mdp, v).max(-1)
        return equal(v, solve(mdp).v)

    domain = value_iteration.domain
    drawn = domain.draw(np.random.default_rng(0), 1, 40, 3)
    case = {name: space.rounded(drawn[name][0], 10_000) for name, space in domain.spaces.items()}
    witness = judge(value_iteration, *confirming.arguments(value_iteration, case))
    assert (witness.breaks, witness.inexact) == (True, "")


CLAIMS = """
import math
import numpy as np
from mdpcheck.checkers import at_most, claim, equal, less_than
from mdpcheck.models import solve

@claim(cases=200, states=1, actions=1)
def shift(mdp):
    return equal(solve(mdp.replace(rewards=mdp.rewards + 1)).v, solve(mdp).v + 1 / (1 - mdp.gamma))

@claim(cases=64)
def tie(mdp):
    return less_than(math.log(2 + mdp.gamma), math.log(2 + mdp.gamma))

@claim(cases=200)
def logarithm(mdp):
    return at_most(np.log(mdp.rewards.min()), 0)
"""


@pytest.mark.parametrize(
    ("name", "words"), [("shift", "This MDP can end"), ("tie", "may be real"), ("logarithm", "a side was NaN")]
)
def test_every_output_has_the_remarks_of_the_search(mdpcheck, tmp_path, name, words):
    (tmp_path / "c.py").write_text(CLAIMS)
    target = f"{tmp_path / 'c.py'}:{name}"
    said = remarks(result := search(target))
    assert words in " ".join(said)
    for command in ("search", "verify", "show"):
        assert " ".join(said) in " ".join(mdpcheck(command, target).out.split())
        document = json.loads(mdpcheck(command, target, "--json").out)
        assert document.get("claims", [document])[0]["remarks"] == list(said)
    mdpcheck("report", target, "--out", tmp_path / "r.html")
    assert words in (tmp_path / "r.html").read_text()
    assert words in result._repr_html_()
    assert words in verify(target)._repr_html_()


@pytest.mark.parametrize("make", [lambda: np.zeros(()), lambda: np.array(0, dtype=float)])
def test_an_array_with_no_axes_changes_in_place_in_an_exact_run_too(make):
    def alias_sees_nothing(mdp):
        alias = total = make()
        total += 1
        return at_most(alias, 0)

    assert search(claim(alias_sees_nothing, states=1), cases=64).verdict == "refuted"
