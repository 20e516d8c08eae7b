"""What a claim may return, and which cases a hypothesis lets through."""

from inspect import currentframe

import numpy as np
import pytest
from numpy.testing import assert_equal

from mdpcheck.checkers import assume, at_least, at_most, equal, less_than, step
from mdpcheck.checkers.claims.comparisons import (
    Comparison,
    Notes,
    Rejected,
    aligned,
    comparisons,
    excess,
    ignoring_steps,
    listening,
)
from mdpcheck.models import InputError, Rational, exact

TINY = Rational(1, 10**30)


def shortfalls(*conditions, cases=3):
    with listening(Notes(np.zeros(cases), batched=True)) as noted:
        for condition in conditions:
            assume(condition)
    return noted.shortfall.tolist()


def is_met(condition):
    try:
        assume(condition)
    except Rejected:
        return False
    return True


@pytest.mark.parametrize(
    ("make", "parts"),
    [(at_most, (1, "≤", 2)), (at_least, (2, "≤", 1)), (less_than, (1, "<", 2)), (equal, (1, "=", 2))],
)
def test_a_comparison_keeps_its_sides_and_working(make, parts):
    made = make(1, 2, lhs="working")
    assert (made.lhs, made.relation, made.rhs, made.working) == (*parts, {"lhs": "working"})
    with pytest.raises(InputError, match="^a comparison is neither true nor false yet: return it, or several"):
        bool(made)


def test_a_comparison_is_immutable_and_equal_only_to_itself():
    first, second = Comparison(1, "<", 2), Comparison(1, "<", 2)
    assert (len({first, second}), first.working) == (2, {})
    with pytest.raises(AttributeError, match="cannot assign"):
        first.lhs = 0


def test_nested_lists_are_flattened_and_truth_values_become_comparisons():
    first = at_most(0, 1)
    same, truth = comparisons([(first,), np.array([True, False])])
    assert same is first
    assert (truth.lhs.tolist(), truth.lhs.dtype.kind, truth.relation, truth.rhs) == ([0, 1], "i", "≤", 0)
    assert truth.is_truth_value


@pytest.mark.parametrize("returned", [None, [], 1, np.ones(2), "true"])
def test_anything_else_is_refused(returned):
    with pytest.raises(InputError, match=r"^it returned .*; return at_most"):
        comparisons(returned)


def test_one_number_a_case_lines_up_with_the_batch_axis():
    square = np.zeros((2, 2))
    assert aligned(at_most([1, 2], square), batched=True)[0].tolist() == [[1, 1], [2, 2]]
    assert aligned(at_most(square, [1, 2]), batched=True)[1].tolist() == [[1, 1], [2, 2]]
    assert aligned(at_most([1, 2], square), batched=False)[0].tolist() == [[1, 2], [1, 2]]
    with pytest.raises(InputError, match=r"compares shapes \(3,\) and \(2, 2\)"):
        aligned(at_most([1, 2, 3], square), batched=False)


def test_the_excess_is_relative_and_signed_unless_for_equality():
    assert excess("≤", -3, 1) == excess("<", -3, 1) == -excess("=", -3, 1) == pytest.approx(-4 / 4.001)


@pytest.mark.parametrize(
    ("condition", "met"),
    [
        (at_most(exact(1), 1), True),
        (at_most(1 + TINY, 1), False),
        (at_most(1, 1 - TINY), False),
        (less_than(exact(1), 1), False),
        (less_than(1 - TINY, 1), True),
        (equal(1 - TINY, 1), False),
        (at_most(1 + 1e-12, 1), True),
        (at_most(1 + 1e-8, 1), False),
        (less_than(1 - 1e-12, 1), False),
        (less_than(1 - 1e-8, 1), True),
        (equal(1e-13, 0), True),
        (equal(1e-11, 0), False),
        (at_most(np.nan, 1), False),
        (np.array([True, False]), False),
        (np.array([], bool), True),
    ],
)
def test_a_hypothesis_is_exact_in_rationals_and_forgives_rounding_in_floats(condition, met):
    assert is_met(condition) == met


def test_each_case_of_a_batch_keeps_its_largest_shortfall():
    near, far = at_most(np.array([[0, 1], [3, 1], [1, 1]]), np.array([1, 1, 1])), at_most(np.array([0, 2, np.nan]), 1)
    assert shortfalls(near, far) == pytest.approx([0, 2 / 4.001, 1])
    assert shortfalls(True, np.array([True, False, True])) == [0, 1, 0]
    assert shortfalls(less_than(np.array([0.0, 1.0]), 1), cases=2) == [0, 1e-9]


def test_a_batch_is_rejected_once_no_case_is_left():
    with pytest.raises(Rejected):
        shortfalls(np.array([True, False]), np.array([False, True]), cases=2)
    assert is_met(True)  # That batch is forgotten.


def test_a_batched_hypothesis_needs_the_batch_axis():
    with pytest.raises(InputError, match=r"first axis; got shape \(2,\)"):
        shortfalls(np.array([True, True]))


HIDDEN = np.ma.array([[5.0, 6], [7, 8]], mask=[[0, 1], [1, 1]])


@pytest.mark.parametrize(("make", "filler"), [(at_most, 0), (equal, 0), (less_than, 1)])
def test_a_masked_entry_becomes_one_that_holds_and_a_case_with_no_other_becomes_nan(make, filler):
    assert_equal(aligned(make(HIDDEN, 9), False), ([[5, 0], [0, 0]], [[9, filler], [filler] * 2]))
    assert_equal(aligned(make([3, 4], HIDDEN), True), ([[3, 0], [np.nan] * 2], [[5, filler], [filler] * 2]))
    assert_equal(aligned(make(HIDDEN, np.ma.array([1, 2], mask=[0, 0])), True)[1], [[1, filler], [filler] * 2])
    assert_equal(aligned(make(HIDDEN.data, HIDDEN[0]), True)[0], [[5, 6], [np.nan] * 2])
    assert np.isnan(aligned(make(HIDDEN[1], 9), False)[0]).all()


def test_complex_sides_are_equal_in_both_parts_and_have_no_order():
    lhs, rhs = aligned(equal([[1 + 2j], [3j], [4]], 5 - 6j), False)
    assert (lhs.tolist(), rhs.tolist()) == ([[[1, 2]], [[0, 3]], [[4, 0]]], [[[5, -6]]] * 3)
    assert [side.tolist() for side in aligned(equal(1, 2j), False)] == [[1, 0], [0, 2]]
    assert [side.item() for side in aligned(at_most(1 + 0j, 2), False)] == [1, 2]
    for sides in (1j, 0), (0, [0, 1j]):
        with pytest.raises(
            InputError, match="^complex numbers have no order, so it cannot ask for <: use abs or .real$"
        ):
            aligned(less_than(*sides), False)


def test_sides_of_shapes_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match=r"^it compares shapes \(2,\) and \(3, 4\)$"):
        aligned(at_most([1, 2], np.ones((3, 4))), True)


def test_a_step_keeps_its_place_and_its_sides_as_they_were():
    x, y = np.zeros(2), np.ones(2)
    with listening(Notes(np.zeros(1), batched=False)) as noted:
        step([at_most(x, y), [True]])
        line = currentframe().f_lineno - 1
        with ignoring_steps():
            step(False)
        step(equal(x, 0))
    x += 5
    y += 5
    step(False)  # Nobody is listening.
    assert [(each.step, each.relation) for each in noted.steps] == [((__file__, line), "≤")] * 2 + [
        ((__file__, line + 4), "=")
    ]
    assert (noted.steps[0].lhs.tolist(), noted.steps[0].rhs.tolist()) == ([0, 0], [1, 1])


@pytest.mark.parametrize(
    ("call", "fault"),
    [(step, "a step is 3; give it"), (comparisons, "it returned 3; return")],
    ids=["step", "returned"],
)
def test_what_is_no_comparison_is_refused_in_the_words_that_fit(call, fault):
    for given in 3, [[3]]:
        with pytest.raises(InputError) as refusal:
            call(given)
        assert str(refusal.value) == f"{fault} at_most(lhs, rhs), equal(lhs, rhs), a list of them, or a truth value"


@pytest.mark.parametrize("names_sides", [True, False])
def test_sides_get_the_claims_own_words_only_when_they_are_asked_for(names_sides):
    low, high = np.zeros(1), np.ones(1)
    with listening(Notes(np.zeros(1), False, names_sides=names_sides)):
        made = [
            at_most(low, high, floor=low, roof=high),
            less_than(low, high, floor=low, roof=high),
            equal(low, high, floor=low, roof=high),
            at_least(high, low, floor=low, roof=high),
        ]
    named = [("floor", "roof", False)] * 3 + [("floor", "roof", True)]
    assert [each.written[:3] for each in made] == (named if names_sides else [(None, None, False)] * 4)
