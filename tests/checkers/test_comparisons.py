"""What a claim may return, and which cases a hypothesis lets through."""

import numpy as np
import pytest

from mdpcheck.checkers import assume, at_least, at_most, equal, less_than
from mdpcheck.checkers.claims.comparisons import Comparison, Notes, Rejected, aligned, comparisons, excess, listening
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
