"""The judgement of one case: floats may suspect, and only rationals refute."""

import math
import re

import numpy as np
import pytest

from mdpcheck.checkers import Integer, Number, Table, assume, at_least, at_most, claim, equal, less_than, step
from mdpcheck.checkers.claims import judging
from mdpcheck.checkers.claims.domain import Case
from mdpcheck.checkers.claims.exact.obstacles import Advice
from mdpcheck.checkers.claims.judging import exact_entries, fails_nearby, input_at, judge, judge_in_floats
from mdpcheck.models import MDP, InputError, Rational, Undefined, UserCodeError, exact, figure2, random_mdps

EXACT = figure2("1/2")
SMALL = MDP([[[1], [1]]], [[1, "-1/3"]], "1/2")
TINY = Rational(1, 10**30)


def returning(value, **options):
    return claim(lambda mdp: value, name="fixed", **options)


def sides(witness):
    return witness.lhs, witness.relation, witness.rhs, witness.index


@pytest.mark.parametrize(
    ("relation", "broken"),
    [(at_most, [False, False, True]), (less_than, [False, True, True]), (equal, [True, False, True])],
)
def test_rationals_decide_by_any_margin(relation, broken):
    for size in 0, 1:
        assert [judge(returning(relation(size + gap, size)), EXACT, {}).breaks for gap in (-TINY, 0, TINY)] == broken


@pytest.mark.parametrize(
    ("relation", "suspected"), [(at_most, [0, 0, 0, 1]), (less_than, [0, 1, 1, 1]), (equal, [1, 0, 0, 1])]
)
def test_floats_take_rounding_for_a_tie(relation, suspected):
    claims = [returning(relation(1 + gap, 1)) for gap in (-1e-8, -1e-12, 1e-12, 1e-8)]
    assert [judge_in_floats(each, EXACT.to_float(), {}).breaks for each in claims] == suspected


def test_a_rounded_constant_refutes_nothing():
    assert not judge(returning(equal(math.sqrt(2) ** 2, 2)), EXACT, {}).breaks
    witness = judge(wrong := returning(equal(math.sqrt(2), 1.4142)), EXACT, {})
    assert (witness.breaks, witness.claim, witness.mdp, witness.inputs) == (True, wrong, EXACT, {})
    assert witness.inexact == "it computes with the float 1.4142135623730951"


@pytest.mark.parametrize(
    ("comparison", "breaks"),
    [(at_most([0, np.inf], 1), True), (at_most([0, 1], [1, -np.inf]), True), (equal([0, 1], [0, np.inf]), True)]
    + [(relation([0, np.inf], [0, np.inf]), False) for relation in (at_most, equal)]
    + [(at_most([0, 1], [0, np.inf]), False), (at_most([0, np.nan], 1), False)],
)
def test_an_infinite_side_counts_and_nan_does_not(comparison, breaks):
    witness = judge(returning(comparison), EXACT, {})
    assert (witness.breaks, witness.index) == (breaks, (int(breaks),))


def test_dividing_by_zero_is_suspected_unless_it_is_zero_that_is_divided():
    witness = judge(claim(lambda mdp: at_most(1 / (0 * mdp.gamma), 5)), EXACT, {})
    assert (witness.breaks, witness.lhs, witness.inexact.endswith("a division by zero")) == (True, np.inf, True)


@pytest.mark.parametrize(("judged", "mdp"), [(judge, EXACT), (judge_in_floats, EXACT.to_float())])
def test_the_witness_is_the_worst_finite_entry_of_all(judged, mdp):
    table = np.array([[np.inf, 2, np.nan], [-np.inf, 1, 5]])
    several = claim(lambda mdp, x: [at_most(2, 1), at_most(table, x, note=7), at_most(1, -np.inf)])
    witness = judged(several, mdp, {"x": 1})
    assert sides(witness) == (5, "≤", 1, (1, 2))
    assert (witness.claim, witness.mdp, witness.inputs, witness.working) == (several, mdp, {"x": 1}, {"note": 7})
    assert isinstance(witness.lhs, Rational) == mdp.is_exact


def test_a_tie_shows_the_entry_that_says_most():
    assert sides(judge(returning(at_most([0, 0, -1], [0, 1, 0])), EXACT, {})) == (0, "≤", 1, (1,))
    assert sides(judge(returning(at_most([0, -1], [0, 0])), EXACT, {})) == (-1, "≤", 0, (1,))
    assert sides(judge(returning([at_most(2, 2), less_than(1, 1)]), EXACT, {})) == (1, "<", 1, ())
    assert sides(judge(returning(less_than([0, 0], [1, 0])), EXACT, {})) == (0, "<", 0, (1,))


def test_a_batched_claim_gets_a_batch_of_one_and_its_witness_has_no_batch_axis():
    @claim(batched=True)
    def paid(mdp, x):
        assert (mdp.batch_shape, mdp.gamma, mdp.states, mdp.actions) == ((1,), 0.5, EXACT.states, EXACT.actions)
        assert (mdp.available[0] == EXACT.available).all()
        assume(np.array([[True, True]]))
        return at_most(mdp.rewards[:, 0], x, x=x, pair=np.arange(2), word="w")

    witness = judge(paid, EXACT, {"x": Rational(5)})
    assert sides(witness) == (10, "≤", 5, (1,))
    assert {name: str(value) for name, value in witness.working.items()} == {"x": "5", "pair": "[0 1]", "word": "w"}


@pytest.mark.parametrize("batched", [False, True])
def test_a_claim_cannot_change_the_case(batched):
    def overwrite(mdp, x):
        x += 1
        return True

    assert judge(claim(overwrite, batched=batched), EXACT, {"x": exact([1])}).inputs["x"].tolist() == [1]


def undefined(mdp):
    raise Undefined("no total")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "function", [undefined, lambda mdp: assume(False), lambda mdp: at_most(0 / (0 * mdp.gamma), 0)]
)
def test_a_case_with_nothing_to_compare_is_skipped(function):
    assert judge(claim(function), EXACT, {}) is None
    assert judge_in_floats(claim(function), EXACT.to_float(), {}) is None


@pytest.mark.parametrize(
    ("lhs", "rhs", "breaks"),
    [(2, 1, True), (1, 2, False), (2e-7, 1e-7, False), (0.0100005, 0.01, False), (1e9 + 1, 1e9, False)],
)
def test_a_claim_that_cannot_run_exactly_must_fail_clearly(lhs, rhs, breaks):
    seen = []

    @claim
    def rounding(mdp, x, count, other):
        math.erf(mdp.gamma)
        seen.append((type(x), type(count), other.is_exact))
        return at_most(lhs, rhs)

    witness = judge(rounding, EXACT, inputs := {"x": TINY, "count": 2, "other": EXACT})
    assert seen == [(np.float64, int, False)]
    line = rounding.function.__code__.co_firstlineno + 2
    assert (witness.breaks, witness.claim, witness.mdp, witness.inputs) == (breaks, rounding, EXACT, inputs)
    assert witness.inexact == f"test_judging.py, line {line}: an exact number was turned into a float"


def test_a_witness_is_immutable_and_equal_only_to_itself():
    false = returning(at_most(1, 0))
    first, second = judge(false, EXACT, {}), judge(false, EXACT, {})
    assert len({first, second}) == 2
    assert "Claim(" not in repr(first)
    with pytest.raises(AttributeError, match="cannot assign"):
        first.breaks = False


def test_faults_name_the_claim():
    with pytest.raises(UserCodeError, match=r"the claim faulty raised on MDP\(") as caught:
        judge(claim(lambda mdp: {}["key"], name="faulty"), EXACT, {})
    assert "KeyError: 'key'" in caught.value.trace
    with pytest.raises(InputError, match="the claim fixed: it returned 3"):
        judge(returning(3), EXACT, {})


def test_a_whole_input_is_a_python_int():
    assert [type(input_at(np.array([1, x]), 1)) for x in (2, 0.5)] == [int, np.float64]


def test_zero_over_zero_is_undefined_even_where_floats_would_not_notice():
    noisy = claim(lambda mdp: at_most((mdp.gamma + 0.1 + 0.2 - 0.8 + 1e-17 * (not mdp.is_exact)) / (0 * mdp.gamma), 1))
    assert judge(noisy, EXACT, {}) is None


def in_floats_only(test):
    return claim(lambda mdp, x, count, other: bool(math.erf(mdp.gamma) and test(mdp, x, count, other)))


CASE = {"x": exact([1, 1]), "count": 2, "other": EXACT}


@pytest.mark.parametrize(
    "turns_on_rounding",
    [
        lambda mdp, x, *_: mdp.gamma < 0.5,
        lambda mdp, x, *_: mdp.rewards[0, 0] < 4,
        lambda mdp, x, *_: x[0] < x[1],
    ],
)
def test_a_truth_value_that_flips_with_the_last_digits_is_not_suspected(turns_on_rounding):
    assert not judge(in_floats_only(turns_on_rounding), EXACT, CASE).breaks


@pytest.mark.parametrize(
    "false",
    [
        lambda mdp, x, count, other: abs(mdp.gamma - 0.5) + abs(x - 1).max() > 1e-13,
        lambda mdp, x, count, other: count != 2 or other.gamma != 0.5,
        lambda mdp, x, *_: assume(x[0] == x[1]),
    ],
)
def test_a_truth_value_that_stays_false_is_suspected(false):
    witness = judge(in_floats_only(false), EXACT, CASE)
    assert (witness.breaks, witness.is_truth_value, bool(witness.inexact)) == (True, True, True)


def test_a_clear_margin_needs_no_second_look_and_a_true_value_is_no_failure():
    witness = judge(claim(lambda mdp: at_most(math.fmod(mdp.gamma, 1) == 0.5, 0.5)), EXACT, {})
    assert (witness.breaks, witness.is_truth_value) == (True, False)
    assert not judge(in_floats_only(lambda *_: True), EXACT, CASE).breaks


def test_a_fault_shows_a_small_case_and_an_assertion_gets_a_hint():
    def asserting(mdp, x):
        assert x[0] > 1

    def message(function, mdp):
        with pytest.raises(UserCodeError) as caught:
            judge_in_floats(claim(function, name="c"), mdp, {"x": np.ones(1)})
        return str(caught.value).splitlines()

    small, large = (random_mdps(None, states, 1) for states in (12, 13))
    lines = message(asserting, small)
    assert lines[0] == f"the claim c raised on {small}. To state what must hold, return a comparison"
    assert (lines[2], lines[-1]) == (f"  rewards = {small.rewards.tolist()}", "  x = [1.0]")
    assert message(lambda mdp, x: x[5], large) == [f"the claim c raised on {large}"]


@pytest.mark.parametrize(
    ("make", "holding", "failing"),
    [
        (lambda x: at_most(x, 2), (1, "≤", 2), (3, ">", 2)),
        (lambda x: less_than(x, 2), (1, "<", 2), (3, "≥", 2)),
        (lambda x: equal(x, 1), (1, "=", 1), (3, "≠", 1)),
        (lambda x: at_least(2, x), (2, "≥", 1), (2, "<", 3)),
    ],
)
def test_a_witness_says_how_its_sides_stand_in_the_claims_own_order(make, holding, failing):
    for x, said in (1, holding), (3, failing):
        witness = judge(claim(lambda mdp, x: make(x), inputs={"x": Integer(1, 3)}), EXACT, {"x": x})
        assert witness.as_written(witness.lhs, witness.actual_relation, witness.rhs) == said
        assert (witness.decimals(), witness.is_enclosed, witness.step) == ((witness.lhs, witness.rhs), False, None)


def roots(mdp):
    """√(1/2) = 0.70710678118654752…"""
    return np.sqrt(np.array([mdp.gamma, 4 * mdp.gamma]))


def test_balls_that_are_apart_refute_and_show_the_digit_in_which_they_differ():
    witness = judge(claim(lambda mdp: at_most(roots(mdp), [0.70710678118654, 9])), EXACT, {})
    assert (witness.breaks, witness.inexact, witness.is_enclosed, witness.index) == (True, "", True, (0,))
    assert witness.decimals() == ("0.70710678118654752", Rational("0.70710678118654"))
    assert judge(claim(lambda mdp: at_most(1, roots(mdp))), EXACT, {}).decimals(4) == (1, "0.7071")
    assert judge(claim(lambda mdp: at_most(roots(mdp), 0)), EXACT, {}).decimals()[0] in ("0.7071067812", "1.414213562")


@pytest.mark.parametrize(
    ("function", "breaks", "index"),
    [
        (lambda mdp: at_most([*roots(mdp), 3], 2), True, (2,)),
        (lambda mdp: at_most([0, *roots(mdp)], 1), True, (2,)),
        (lambda mdp: at_most([0, *roots(mdp)], [Rational(1), 1, np.nan]), False, (1,)),
        (lambda mdp: at_most([np.nan, Rational(1)], roots(mdp)), False, (1,)),
    ],
)
def test_balls_rationals_and_nan_may_stand_in_one_array(function, breaks, index):
    witness = judge(claim(function), EXACT, {})
    assert (witness.breaks, witness.index, witness.inexact) == (breaks, index, "")


def test_a_gap_that_few_bits_cannot_see_is_judged_with_more():
    def function(mdp):
        return [at_most(0, 1), at_most(2 * roots(mdp)[0] + Rational(1, 10**100), roots(mdp)[1])]

    assert judge(claim(function), EXACT, {}).breaks


@pytest.mark.parametrize(("relation", "advice"), [(less_than, Advice.TIE), (at_most, None), (equal, None)])
def test_a_tie_between_irrational_numbers_breaks_nothing(relation, advice):
    witness = judge(claim(lambda mdp: [at_most(0, 1), relation(2 * roots(mdp)[0], roots(mdp)[1])]), EXACT, {})
    assert (witness.breaks, witness.is_enclosed, witness.advice) == (False, True, advice)
    assert bool(re.fullmatch(r"its sides agree to [\d,]+ bits", witness.inexact)) == bool(advice)


def test_a_branch_on_such_a_tie_is_not_even_suspected():
    witness = judge(claim(lambda mdp: at_most(5 if 2 * roots(mdp)[0] > roots(mdp)[1] else 6, 0)), EXACT, {})
    assert (witness.breaks, witness.advice) == (False, Advice.TIE)


@pytest.mark.parametrize(("judged", "mdp"), [(judge, EXACT), (judge_in_floats, EXACT.to_float())])
@pytest.mark.parametrize(("stated", "returned", "shown"), [(9, 2, 2), (9, 0, 9), (1, 0, 0), (0, 2, 2)])
def test_a_step_is_the_witness_only_if_it_alone_fails(judged, mdp, stated, returned, shown):
    def function(mdp):
        step(at_most(stated, 1))
        return at_most(returned, 1)

    witness = judged(claim(function), mdp, {})
    assert (witness.lhs, witness.breaks, witness.step is not None) == (shown, shown > 1, shown == 9)


def test_a_failure_by_rounding_does_not_hide_a_failing_step_but_an_exact_one_does():
    def function(mdp):
        step(at_most(9, 1))
        return at_most(1 + mdp.gamma / 10**12, 1)

    assert judge_in_floats(claim(function), EXACT.to_float(), {}).step
    assert not judge(claim(function), EXACT, {}).step


def test_of_two_ties_the_one_that_breaks_a_strict_inequality_is_shown():
    for order in 1, -1:
        witness = judge(returning([at_most(1, 1), less_than(2, 2)][::order]), EXACT, {})
        assert (witness.breaks, witness.lhs) == (True, 2)


@pytest.mark.parametrize("batched", [False, True])
def test_every_exact_entry_is_listed(batched):
    def function(mdp):
        step(equal(mdp.gamma, 1))
        return at_most(mdp.rewards, 2 * mdp.start[..., 0])

    stated, returned = exact_entries(claim(function, batched=batched), Case(SMALL, {}))
    assert (stated.entries, stated.comparison.step.file) == ([(Rational(1, 2), "=", 1)], __file__)
    assert returned.entries == [(1, "≤", 2), (Rational(-1, 3), "≤", 2)]


def caught(mdp):
    try:
        return at_most(math.erf(mdp.gamma), 1)
    except TypeError:
        return True


def endless(mdp):
    while True:
        mdp.gamma + 1


@pytest.mark.parametrize(
    ("function", "options", "listed"),
    [
        (lambda mdp: assume(False), {}, []),
        (lambda mdp: True, {"gamma": 0.25}, None),
        (lambda mdp: at_most(math.erf(mdp.gamma), 1), {}, None),
        (lambda mdp: at_most([0, np.nan], 1), {}, None),
        (lambda mdp: at_most(mdp.rewards / 0, 1), {}, None),
        (lambda mdp: at_most(np.ones(2), np.ones(3)), {}, None),
        (caught, {}, None),
    ],
)
def test_a_case_that_is_skipped_has_no_entries_and_one_that_cannot_be_run_has_no_list(function, options, listed):
    assert exact_entries(claim(function, **options), Case(SMALL, {})) == listed


def test_a_run_is_stopped_at_its_budget_which_grows_with_the_mdp(monkeypatch):
    def sweeps(mdp):
        v = mdp.start
        for _ in range(20):
            v = 0 * (mdp.transitions @ v)[:, 0]
        return at_most(v + 1, 0)

    mdp, spent = random_mdps(None, 12, 2, exact=True), judge(claim(sweeps), SMALL, {})
    stopped = judge(claim(sweeps), SMALL, {}, budget=spent.work // 2)
    assert (spent.is_over_budget, stopped.is_over_budget, stopped.breaks) == (False, True, True)
    assert spent.work // 2 <= stopped.work < spent.work
    monkeypatch.setattr(judging, "BASE_WORK", 1)
    assert not judge(claim(sweeps), mdp, {}).inexact
    assert exact_entries(claim(endless), Case(SMALL, {})) is None


@pytest.mark.parametrize(
    ("part", "stays"),
    [
        (lambda mdp, x, v, n: mdp.gamma == 0.5, False),
        (lambda mdp, x, v, n: mdp.rewards[0, 0] == 1, False),
        (lambda mdp, x, v, n: x == 1, False),
        (lambda mdp, x, v, n: v[0, 0] == v[0, 1], False),
        (lambda mdp, x, v, n: n == 3, True),
        (lambda mdp, x, v, n: 1 - 1e-14 < min(2 * mdp.gamma, x, *v[0]) <= max(2 * mdp.gamma, x, *v[0]) <= 1, True),
    ],
)
def test_nearby_cases_differ_in_the_last_digits_of_every_real_number(part, stays):
    inputs = {"x": Number(0, 1), "v": Table("sa", 0, 1), "n": Integer(1, 3)}
    failing = claim(lambda mdp, x, v, n: not part(mdp, x, v, n), inputs=inputs)
    assert fails_nearby(failing, SMALL, {"x": Rational(1), "v": exact([[1, 1]]), "n": 3}) == stays


def test_a_witness_names_its_sides_and_the_line_that_stopped_the_exact_run():
    def function(mdp):
        level = math.erf(mdp.gamma)
        return at_least(level, 1)

    witness = judge(claim(function), SMALL, {})
    assert (witness.written[:3], witness.is_truth_value) == (("1", "level", True), False)
    assert witness.as_written("small", "≈", "large") == ("large", "≈", "small")
    assert f"line {function.__code__.co_firstlineno + 1}" in witness.inexact
    assert judge(returning(False), SMALL, {}).is_truth_value


def test_a_tie_stays_a_tie_where_more_bits_would_be_over_the_budget():
    tied = claim(lambda mdp: at_most(2 * roots(mdp)[0], roots(mdp)[1]))
    most = judge(tied, EXACT, {}).work
    for budget in most // 2, most - 1:
        witness = judge(tied, EXACT, {}, budget)
        assert (witness.is_enclosed, witness.is_over_budget, witness.breaks) == (True, False, False)


def test_a_fault_shows_the_claims_other_inputs_too():
    with pytest.raises(UserCodeError, match=r"start = \[1.0\]\n  n = 3$"):
        judge_in_floats(claim(lambda mdp, n: mdp.missing, inputs={"n": Integer(1, 3)}), SMALL.to_float(), {"n": 3})
