"""Each library function that an exact run replaces gives in balls what the library itself gives in floats."""

import cmath
import math
import pickle
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np
import pytest
from scipy import linalg, special, stats

from mdpcheck.checkers.claims.enclosures import ball_excess, digits_apart, least_ratio, simplified
from mdpcheck.checkers.claims.exact.by_zero import ByZero
from mdpcheck.checkers.claims.exact.irrational import constant, in_balls, of_numbers
from mdpcheck.models import Ball, Inexact, Rational, Undecided, ball_arithmetic, exact
from mdpcheck.models.arithmetic import BALLS
from mdpcheck.models.arithmetic.balls import orders
from mdpcheck.models.arithmetic.rational import OverBudget, exact_run

NUMBERS = exact([-2, "-1/3", 0, "1/4", 1, 3])
TABLE = exact([["1/3", "-2/3", 2], ["1/4", 5, "1/2"]])
TWO = Rational(2)


@pytest.fixture(autouse=True)
def balls():
    with ball_arithmetic(), np.errstate(all="ignore"):
        yield


def floats(x):
    return np.asarray(x).astype(float) if isinstance(x, np.ndarray | Ball | Rational) else x


def agrees(function, *given, **named):
    ours = np.asarray(in_balls(function, (*given, *named.values()))(*given, **named))
    theirs = function(*map(floats, given), **{name: floats(x) for name, x in named.items()})
    assert ours.shape == np.shape(theirs), function
    assert ours.astype(float) == pytest.approx(np.asarray(theirs, float), nan_ok=True), function


def test_functions_of_one_number():
    names = "exp exp2 expm1 log log1p log2 log10 sqrt cbrt fabs sinh cosh tanh sin cos tan arctan"
    for function in [*(getattr(np, name) for name in names.split()), special.expit, special.log_expit, special.entr]:
        agrees(function, NUMBERS)
    agrees(special.logit, NUMBERS[2:5])


def test_functions_of_two_numbers():
    for function in np.logaddexp, np.hypot, special.rel_entr:
        agrees(function, NUMBERS[:, None], NUMBERS)
    for function in special.kl_div, special.xlogy:
        agrees(function, NUMBERS[2:, None], NUMBERS[2:])
    agrees(np.float_power, NUMBERS[3:, None], NUMBERS)
    agrees(special.xlogy, Rational(0), Rational(-1).log())
    agrees(special.rel_entr, Rational(-1).log(), TWO)


def test_tests_of_a_number():
    logarithms = np.log(NUMBERS)
    for function in np.isnan, np.isinf, np.isfinite:
        agrees(function, logarithms)
        agrees(function, -logarithms)
    agrees(np.nan_to_num, logarithms[[0, 3, 5]])
    with pytest.raises(Inexact, match="nan_to_num turns ∞ into a float"):
        agrees(np.nan_to_num, logarithms)


def test_norms():
    for order in None, 1, 2, 3, np.inf:
        agrees(np.linalg.norm, TABLE, order, 0)
        agrees(linalg.norm, TABLE, order, axis=1, keepdims=True)
    for order in None, "fro", 1, np.inf:
        agrees(np.linalg.norm, TABLE, order)
        agrees(np.linalg.norm, TABLE, order, keepdims=True)
    nothing = TWO.sqrt() * TWO.sqrt() - 2
    assert -1e-30 < in_balls(np.linalg.norm, ())([nothing, nothing]) < 1e-30


def test_functions_of_arrays():
    for axis in None, 0, 1:
        for function in special.softmax, special.log_softmax, special.logsumexp, np.std:
            agrees(function, TABLE, axis)
        agrees(special.logsumexp, TABLE, axis, abs(TABLE), keepdims=True)
    agrees(stats.entropy, abs(TABLE))
    agrees(stats.entropy, abs(TABLE), abs(TABLE[::-1]), base=3, axis=1)
    agrees(np.linalg.inv, TABLE[:, :2])
    agrees(np.linalg.solve, TABLE[:, :2], TABLE[:, 2])
    agrees(np.linalg.solve, TABLE[:, :2], TABLE)


def test_maxima():
    table = np.exp(TABLE)
    for function in np.max, np.amax, np.min, np.amin, np.ptp:
        agrees(function, table)
        agrees(function, table, axis=1, keepdims=True)
    for function in np.maximum, np.minimum, np.logaddexp.outer:
        agrees(function, table[0], table[1])
    for function in np.maximum.reduce, np.minimum.accumulate, np.hypot.reduce, np.logaddexp.reduce:
        agrees(function, table)
    agrees(np.hypot.reduce, -table[0, :1])
    agrees(np.clip, table, 1, 3)
    agrees(np.clip, table, min=1, max=3)
    agrees(np.max, np.array([TWO, np.nan], object))
    for name, given in ("max", ()), ("min", (1,)), ("clip", (1, 3)), ("std", (0,)):
        ours = in_balls(getattr(table, name), given)(*given)
        assert floats(ours) == pytest.approx(getattr(floats(table), name)(*given))
    twins = [TWO.sqrt() * TWO.sqrt(), Ball(2), 1]
    assert (floats(in_balls(max, ())(twins)), floats(in_balls(min, ())(*twins))) == (2, 1)
    assert in_balls(max, ())([TWO.log(), -TWO], key=abs) == -2


def test_what_may_run_as_it_stands():
    masked = np.ma.masked_array(np.exp(NUMBERS), NUMBERS > 0)
    left = [(np.max, [NUMBERS]), (np.sum, [NUMBERS]), (np.max, [masked]), (stats.bernoulli.entropy, [TWO])]
    assert [in_balls(function, given) for function, given in left] == [None] * 4
    assert of_numbers(np, "sum") is None
    assert (of_numbers(math, "log")(8, 2), floats(of_numbers(np, "exp")(1))) == (3, pytest.approx(math.e))


def test_an_order_among_nan_is_left_to_floats():
    names = "sort argsort argmax argmin partition argpartition unique fmax fmin median quantile percentile"
    for name in names.split():
        with pytest.raises(Inexact, match=f"{name} can place a NaN only among floats"):
            in_balls(getattr(np, name), [np.log(NUMBERS)])


def test_math_raises_where_it_does_in_floats():
    with pytest.raises(ValueError, match="math domain error"):
        in_balls(math.log, ())(0)
    assert floats(in_balls(math.log, ())(math.inf)) == math.inf
    assert [in_balls(math.log, ())(*given) for given in [(1000, 10), (Rational(1, 8), 2)]] == [3, -3]
    agrees(math.log, Rational(7), 2)
    agrees(math.atan, TWO)
    agrees(math.pow, TWO, Rational(1, 3))


def test_a_ball_rounds_and_prints_as_a_float_does():
    for x in [k * TWO.sqrt() / 3 for k in (-7, -1, 1, 2, 5)]:
        near = float(x)
        assert [round(x), math.floor(x), math.ceil(x), int(x)] == [
            round(near),
            math.floor(near),
            math.ceil(near),
            int(near),
        ]
        ours = [round(x, 2), x % 1, 5 % x, x // 1, 5 // x, x.minimum(1), x.maximum(1), (-x).minimum(x)]
        theirs = [round(near, 2), near % 1, 5 % near, near // 1, 5 // near, min(near, 1), max(near, 1), -abs(near)]
        assert list(map(float, ours)) == pytest.approx(theirs)
        assert (x.decimal(), f"{x:.3E}", f"{x:.1%}") == (f"{near:#.10g}", f"{near:.3E}", f"{near:.1%}")
    with pytest.raises(Undecided, match="the whole part"):
        round(TWO.sqrt() * TWO.sqrt() + Fraction(1, 2))


def test_what_is_no_ball_and_what_is_not_finite():
    infinity, root = -Rational(0).log(), TWO.sqrt()
    assert [float((-infinity) ** k) for k in (-1, 0, 2, 3)] == [0, 1, math.inf, -math.inf]
    assert ((-infinity).exp().simplified(), infinity.simplified(), Ball("1/3").simplified()) == (
        0,
        math.inf,
        Fraction(1, 3),
    )
    assert (root - root, root / root, (root * root - 2).decimal(), Ball(math.nan).order(1)) == (0, 1, "0", None)
    assert Ball(1).order(math.nan) is None
    with pytest.raises(ZeroDivisionError, match="a division by zero"):
        root / 0
    with pytest.raises(TypeError, match="is not a number"):
        Ball([1])
    with pytest.raises(TypeError):
        None + root


def test_two_sides_are_compared_only_as_far_as_balls_can_tell():
    root, tie = TWO.sqrt(), TWO.sqrt() * TWO.sqrt()
    assert [ball_excess(relation, 1, root)[0] > 0 for relation in "≤<="] == [False, False, True]
    assert ball_excess("≤", root, 1) == (pytest.approx(0.1715, abs=1e-4), True)
    assert (ball_excess("=", tie, 2)[1], ball_excess("≤", math.inf, root)[0] > 0) == (False, True)
    assert 2 - Fraction(1, 10**10) < least_ratio(root, 1) ** 2 < 2
    sides = [(3, 2), (1, 0), (1, -root), (0, 0), (-1, 0), (1, tie - 2), (-math.inf, 1)]
    assert [least_ratio(*pair) for pair in sides] == [Fraction(3, 2), math.inf, math.inf, None, None, None, None]
    assert [digits_apart(root, other, 10) for other in (1, root + Fraction(1, 10**20), math.inf)] == [10, 23, 10]


def around_zero():
    return TWO.log() - TWO.log()


def test_a_side_keeps_only_the_balls_that_it_needs():
    side = simplified(np.array([Ball("1/3"), Ball(math.inf), TWO.log(), TWO]))
    assert [type(x) for x in side] == [Rational, float, Ball, Rational]
    assert list(side[:2]) == [Rational(1, 3), math.inf]
    assert simplified(np.array(Ball(math.inf))).dtype == object
    assert simplified(np.ones(2)).dtype == float


def test_balls_are_ordered_entry_by_entry():
    given = np.array([TWO.log(), Ball(1), TWO, around_zero() + 1, Ball(math.nan)])
    assert list(orders(given, 1)) == [-1, 0, 1, None, None]
    assert Ball(1).order(math.nan) is None


def test_a_ratio_beyond_the_range_of_floats_says_nothing():
    assert least_ratio(Rational(1000).exp(), 1) is None
    assert least_ratio(1, Rational(1000).exp()) is None


def test_an_unknown_number_stays_unknown():
    unknown = 1 / around_zero()
    for result in unknown.maximum(1), Ball(1).maximum(unknown), pickle.loads(pickle.dumps(unknown)), unknown + math.inf:
        with pytest.raises(Undecided):
            assert result >= 0


def test_nan_spreads_through_any_operation_with_infinity():
    assert all(math.isnan(x.simplified()) for x in (Ball(math.nan) * TWO.log(), around_zero() * Ball(math.nan)))


@pytest.mark.parametrize("exponent", [-3, -2, 0, 2, 3])
@pytest.mark.parametrize("base", [math.inf, -math.inf])
def test_whole_powers_of_infinity(base, exponent):
    assert Ball(base) ** exponent == base**exponent


def test_the_length_of_a_vector_near_zero_covers_every_length_that_it_may_have():
    entries = np.array([around_zero()] * 100)
    radius = Fraction(abs(entries[0]).bounds()[1])
    assert Fraction(in_balls(np.linalg.norm, [entries])(entries).bounds()[1]) >= 5 * radius


def test_a_division_by_zero_is_nan_only_if_it_is_zero_over_zero():
    is_nan = in_balls(np.isnan, [])
    assert is_nan(ByZero(is_nan=True))
    with pytest.raises(ZeroDivisionError):
        is_nan(ByZero(is_nan=False))


def test_an_array_that_holds_nan_cannot_sort_itself():
    with pytest.raises(Inexact, match="NaN"):
        in_balls(np.array([TWO, Ball(math.nan)]).argmax, [])


def test_an_array_clips_itself_by_balls():
    clipped = in_balls(NUMBERS.clip, [0, TWO.log()])(0, TWO.log())
    assert clipped.astype(float) == pytest.approx(floats(NUMBERS).clip(0, math.log(2)))


def test_negation_loses_no_digits_at_a_lower_precision():
    with ball_arithmetic(1024):
        fine = TWO.log()
    assert (-fine).bounds(100) == tuple(f"-{end}" for end in reversed(fine.bounds(100)))


def test_a_linear_solve_is_charged_to_the_run():
    matrix = BALLS.array(np.eye(40, dtype=int)) * TWO.log()
    with pytest.raises(OverBudget), exact_run(3_000):
        BALLS.linear_solve(matrix, matrix[:, :1])
    with exact_run(8_000):
        assert BALLS.linear_solve(matrix, matrix[:, :1])[0, 0].nearest_float() == pytest.approx(1)


def test_constants_are_those_of_math_and_numpy_alone():
    for module, name in (math, "pi"), (math, "e"), (math, "tau"), (np, "pi"), (np, "e"):
        assert float(constant(module, name)) == getattr(module, name)
    assert (constant(math, "inf"), constant(special, "pi")) == (None, None)


def test_norms_over_any_axes():
    cube = exact(np.arange(-11, 13).reshape(2, 3, 4)) / 7
    agrees(np.linalg.norm, cube)
    for axis, order, keepdims in product([(0, 2), (2, 1)], [None, "fro", 1, np.inf], [False, True]):
        agrees(np.linalg.norm, cube, order, axis, keepdims)
    for entries in NUMBERS, NUMBERS[:0], 0 * NUMBERS, np.log(NUMBERS), np.log(NUMBERS[2:]):
        for order in None, 1, 1.5:
            agrees(np.linalg.norm, entries, order)
    assert in_balls(np.linalg.norm, ())(np.log(NUMBERS)).simplified() != 0  # NaN is known to be NaN.
    assert in_balls(np.linalg.norm, ())([3, -4]) == 5


def test_norms_that_are_not_lengths_are_left_to_numpy():
    for order in 0, -np.inf:
        agrees(np.linalg.norm, TABLE, order, 1, True)
    with pytest.raises(TypeError):
        in_balls(np.linalg.norm, ())(TABLE, 2)


def test_the_length_of_a_vector_near_zero_is_near_zero_in_any_norm():
    tiny = np.array([around_zero()] * 4)
    for order in 1, 2, np.inf:
        assert -1e-30 < in_balls(np.linalg.norm, ())(tiny, order) < 1e-30


def test_solves_in_batches_and_their_exact_results():
    matrices = np.array([TABLE[:, :2], TABLE[:, 1:], TABLE[:, ::2]])
    agrees(np.linalg.inv, matrices)
    for right in TABLE[:, 0], TABLE, matrices:
        agrees(np.linalg.solve, matrices, right)
    inverse = in_balls(np.linalg.inv, ())([[1, 2], [3, 4]])
    assert (inverse.tolist(), {*map(type, inverse.flat)}) == ([[-2, 1], [1.5, -0.5]], {Rational})


def test_functions_of_arrays_have_the_librarys_defaults():
    for function in special.softmax, special.log_softmax, special.logsumexp, np.std, np.linalg.norm:
        agrees(function, TABLE)
    agrees(np.std, TABLE, axis=1, ddof=1)
    agrees(special.softmax, 1000 * TABLE, axis=1)
    agrees(stats.entropy, abs(TABLE), base=2)
    agrees(stats.entropy, abs(TABLE), abs(TABLE[:, :1] + TABLE[:1]))
    for function in np.max, np.min, np.ptp:
        agrees(function, np.exp(TABLE), 0)
    for bounds in (1, None), (None, 3):
        agrees(np.clip, np.exp(TABLE), *bounds)
    agrees(np.logaddexp.reduce, TABLE[:0])
    agrees(np.logaddexp.accumulate, TABLE)
    agrees(np.logaddexp.reduce, TABLE, axis=None)


def test_functions_at_the_ends_of_their_domains():
    ends = np.array([Ball(math.inf), Ball(-math.inf), Ball(math.nan)])
    for function in np.exp, np.exp2, np.expm1, np.log, np.log2, np.fabs, np.sinh, np.cosh, np.tanh, special.expit:
        agrees(function, ends)
    agrees(special.xlogy, NUMBERS[:, None], NUMBERS)
    agrees(special.kl_div, NUMBERS[:, None], NUMBERS)
    agrees(special.rel_entr, ends[1:, None], ends)
    agrees(special.rel_entr, TWO, ends[2])
    agrees(special.logit, NUMBERS)


def test_whole_powers_have_whole_logarithms():
    log2, log10, cbrt = (in_balls(function, ()) for function in (np.log2, np.log10, np.cbrt))
    results = log2(2**9_000), log2(Rational(1, 4)), log10(1), log10(10**20), cbrt(-27), cbrt(0)
    assert [(type(x), x) for x in results] == [(Rational, x) for x in (9_000, -2, 0, 20, -3, 0)]
    assert 3 < log2(8 + Rational(1, 10**30)) < 4
    assert float(log2(Rational(10**12).exp())) == pytest.approx(10**12 / math.log(2))


def test_math_raises_only_for_finite_operands_and_numpy_never():
    for function, given in (math.sqrt, [-1]), (math.log, [Ball(0)]), (math.log, [-2, 3]), (math.pow, [-2, "1/2"]):
        with pytest.raises(ValueError, match=r"^math domain error$"):
            in_balls(function, ())(*given)
    assert math.isnan(floats(in_balls(math.sqrt, ())(Ball(math.nan))))
    assert floats(in_balls(math.pow, ())(2, Ball(math.inf))) == math.inf
    assert floats(in_balls(np.log, ())(0)) == -math.inf


def test_a_division_by_zero_passes_through_functions_and_stays_out_of_maxima():
    undefined = ByZero(is_nan=False)
    assert in_balls(np.exp, ())(undefined) is in_balls(np.hypot, ())(1, undefined) is undefined
    assert in_balls(np.nan_to_num, ())(ByZero(is_nan=True)) == 0
    assert in_balls(np.maximum, [TWO.log(), np.array([undefined])]) is None
    with pytest.raises(Undecided):
        in_balls(np.isnan, ())(1 / around_zero())


def test_a_test_of_numbers_gives_truth_values_of_their_shape():
    assert type(in_balls(np.isnan, ())(TWO)) is np.bool_
    assert in_balls(np.isfinite, ())(TABLE).dtype == bool


def test_a_refusal_is_remembered_even_if_the_claim_catches_it():
    for refused in lambda: in_balls(np.nan_to_num, ())(-math.inf), lambda: in_balls(np.sort, [[TWO, math.nan]]):
        with exact_run() as run, pytest.raises(Inexact, match=r"^(nan_to_num .* a float|sort .* floats)$") as caught:
            refused()
        assert run.fault is caught.value


def test_pythons_own_extremes_keep_their_rules():
    largest, least, root = in_balls(max, ()), in_balls(min, ()), TWO.sqrt()
    assert [largest(iter([1, root])), least(root, TWO), least([], default=7), largest("a", "b")] == [root, root, 7, "b"]
    assert type(largest(1, TWO)) is Rational
    assert largest(root, Ball(math.nan)) is root  # As with floats, a NaN that comes second is passed over.
    assert largest([root, math.inf]) == math.inf
    for twin in TWO, 2:
        assert floats(largest(root * root, twin)) == 2


def test_other_functions_of_the_same_name_run_as_they_stand():
    def exp(x):
        return x

    ragged = [(2,), (1, 3)]
    left = [(exp, [TWO]), (cmath.log, [TWO]), (reduce, []), (np.add.reduce, [NUMBERS]), (np.sort, [NUMBERS])]
    left += [(ragged.sort, []), (NUMBERS.max, []), (np.exp(NUMBERS).argmax, []), (linalg.expm, [TABLE]), (exact, [])]
    assert [in_balls(function, given) for function, given in left] == [None] * len(left)
    assert of_numbers(np, "norm") is None


def test_the_excess_of_one_side_over_another():
    root, size = TWO.sqrt(), (math.sqrt(2) - 1) / (math.sqrt(2) + 1 + 1e-3)
    assert [float(ball_excess(*x)[0]) for x in [("≤", 1, root), ("=", 1, root), ("<", -1, -root)]] == pytest.approx(
        [-size, size, size]
    )
    assert ball_excess("≤", root, root) == (0, True)
    over, is_decided = ball_excess("≤", root * root, 2)
    assert (-1e-100 < over < 0, is_decided) == (True, False)
    with ball_arithmetic(4096):  # A gap that is too small for floats still counts.
        assert 0 < ball_excess("≤", TWO.sqrt() + Rational(1, 10**400), TWO.sqrt())[0] < 1e-100


def test_a_ratio_of_balls_is_a_fraction_just_below_it():
    for lhs, rhs in (TWO.log(), 3), (-TWO.log(), 3), (100, TWO.log()):
        ratio = least_ratio(lhs, rhs)
        assert type(ratio) is Rational
        assert 0 < lhs / rhs - ratio < abs(ratio) / 10**11
    assert [least_ratio(*x) for x in [(-3, 2), (math.inf, 1), (around_zero(), 0)]] == [-1.5, math.inf, None]


def test_sides_are_shown_with_two_digits_more_than_they_share():
    with ball_arithmetic(1024):
        root = TWO.sqrt()
        near, opposite = root + Fraction(1, 10**200), -root - Fraction(1, 10**20)
    assert [digits_apart(root, x, 1) for x in (near, -root, root, math.nan)] == [203, 2, 2, 2]
    assert digits_apart(-root, opposite, 1) == 23
