"""A ball contains the true number, which mpmath computes to more digits, and decides only what is certain."""

import math
import numbers
import operator
import pickle
from contextvars import Context
from copy import deepcopy
from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
from flint import arb

from mdpcheck.models import (
    MDP,
    Ball,
    Inexact,
    InputError,
    Rational,
    Regulariser,
    Softmax,
    Undecided,
    approximate,
    backup,
    ball_arithmetic,
    evaluate,
    evaluate_average,
    exact,
    figure2,
    linear_solve,
    policy_gradient,
    random_mdps,
    random_policies,
    solve,
    solve_average,
)
from mdpcheck.models.arithmetic import BALLS, holds_balls
from mdpcheck.models.arithmetic.ball import is_nan
from mdpcheck.models.arithmetic.rational import exact_run

TWO = Rational(2)


@pytest.fixture(autouse=True)
def balls():
    with ball_arithmetic(), mpmath.workdps(120):
        yield


def real(x):
    return mpmath.mpf(Fraction(x).numerator) / Fraction(x).denominator


def assert_encloses(ball, true, width=1e-30):
    low, high = map(real, Ball(ball).bounds(90))
    assert low - 1e-110 <= true <= high + 1e-110
    assert high - low <= width * (1 + abs(true))


def test_random_expressions_are_enclosed_at_low_precision():
    steps = [
        *((op, op) for op in (operator.add, operator.sub, operator.mul)),
        (lambda x, y: x / (1 + y * y),) * 2,
        (lambda x, y: (1 + abs(x)) ** (y / (1 + abs(y))),) * 2,
        (lambda x, y: (1 + abs(x)).log(), lambda x, y: mpmath.log(1 + abs(x))),
        (lambda x, y: (-abs(x)).exp(), lambda x, y: mpmath.exp(-abs(x))),
        (lambda x, y: (1 + x**2).sqrt(), lambda x, y: mpmath.sqrt(1 + x**2)),
        (Ball.maximum, max),
        (Ball.minimum, min),
    ]
    rng = np.random.default_rng(0)
    with ball_arithmetic(24):
        for _ in range(100):
            known = [(Ball(x), real(x)) for x in (Fraction(int(n), 7) for n in rng.integers(-9, 10, 3))]
            for _ in range(10):
                (x, a), (y, b) = (known[k] for k in rng.integers(len(known), size=2))
                ours, theirs = steps[rng.integers(len(steps))]
                known.append((ours(x, y), theirs(a, b)))
                assert_encloses(*known[-1], width=0.01)


def test_a_rational_result_stays_exact():
    log = TWO.log()
    results = Rational(1).log(), Rational(0).exp(), Rational(4, 9).sqrt(), Rational(8) ** Rational(-2, 3), 0 * log
    assert [str(x.simplified()) for x in (*results, log - log, log / log)] == ["0", "1", "2/3", "1/4", "0", "0", "1"]


@pytest.mark.parametrize(
    "question",
    [
        operator.eq,
        operator.ne,
        operator.lt,
        operator.le,
        operator.gt,
        operator.ge,
        max,
        lambda x, y: bool(x - y),
        lambda x, y: math.floor(x),
        lambda x, y: round(x / 4),
        lambda x, y: {x},
        lambda x, y: 1 / (x - y) > 0,
        lambda x, y: (x - y).sqrt() >= 0,
        lambda x, y: 0 * (x - y).log() == 0,
        lambda x, y: (x - y) * math.inf > 0,
        lambda x, y: (-1) ** x == 1,
        lambda x, y: (1 / (x - y)) ** 0 < math.inf,
    ],
)
def test_a_tie_is_never_decided(question):
    with pytest.raises(Undecided, match="128 bits"):
        question(TWO.sqrt() * TWO.sqrt(), 2)


def test_a_maximum_needs_no_decision():
    assert_encloses((TWO.sqrt() * TWO.sqrt()).maximum(2), 2)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv, operator.lt, operator.ne])
def test_infinities_and_nan_behave_as_in_floats(op):
    numbers = [Rational(0).log(), -Rational(0).log(), Rational(-1).log(), TWO.log(), -TWO]
    for x in numbers:
        for y in numbers:
            assert float(op(x, y)) == pytest.approx(1.0 * op(float(x), float(y)), nan_ok=True)


def test_a_ball_keeps_its_meaning_outside_the_block():
    with ball_arithmetic(1000):
        near = 1 - Rational(-500).exp()
    copy = pickle.loads(pickle.dumps(near))
    with ball_arithmetic(16):
        assert 1 - Rational(1, 10**217) < copy < 1 - Rational(1, 10**218)


def test_a_system_that_may_be_singular_is_refused():
    with pytest.raises(Undecided, match="single solution"):
        linear_solve([[TWO.sqrt(), 2], [1, TWO.sqrt()]], [1, 0])


def test_a_gradient_is_enclosed_where_rationals_cannot_give_it():
    p = 1 / (1 + mpmath.exp(-1))
    assert_encloses(policy_gradient(figure2("1/2"), Softmax([[1, 0], [0, 0], [0, 0]]))[0, 0], -p * (1 - p))


@pytest.mark.parametrize("horizon", [None, 3])
def test_a_ball_anywhere_in_a_model_takes_the_solvers_to_balls(horizon):
    mdp = random_mdps(None, 3, 2, family="mixed", gamma="2/3", exact=True)
    policy, one = random_policies(mdp), TWO.sqrt() * TWO.sqrt() / 2

    def with_a_ball(x):
        x = x.copy()
        x.flat[-1] *= one
        return x

    true = evaluate(mdp, policy, horizon)
    parts = {name: with_a_ball(getattr(mdp, name)) for name in ("transitions", "rewards", "start")}
    models = [mdp.replace(**{name: x}) for name, x in (parts | {"gamma": one * mdp.gamma}).items()]
    models.append(MDP(**parts, gamma=mdp.gamma, ends=mdp.ends))
    for values in evaluate(mdp, with_a_ball(policy), horizon), *(evaluate(x, policy, horizon) for x in models):
        assert repr(values.mdp).endswith("balls)")
        for name in "v", "q", "visitation", "advantage":
            for ball, x in zip(getattr(values, name).flat, getattr(true, name).flat, strict=True):
                assert_encloses(ball, real(x))
    assert_encloses(solve(models[1], horizon).objective, real(solve(mdp, horizon).objective))
    assert_encloses(backup(mdp, with_a_ball(true.v))[0, 0], real(backup(mdp, true.v)[0, 0]))
    assert_encloses(solve_average(models[1]).bias[0], real(solve_average(mdp).bias[0]))


def test_the_average_reward_of_a_softmax_is_enclosed():
    """Leaving state 0 has chance p, and state 1 is left at once, so the share of state 1 is p/(1 + p)."""
    mdp = MDP([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[0, 0], [1, 1]], "1/2")
    p = 1 / (1 + mpmath.exp(-1))
    assert_encloses(evaluate_average(mdp, Softmax([[1, 0], [0, 2]])).objective, p / (1 + p))


@pytest.mark.parametrize("bits", [32, 128])
@pytest.mark.parametrize(("gamma", "ending"), [("9/10", "0"), ("1", "1/10")])
def test_the_soft_optimum_is_enclosed(gamma, ending, bits):
    """One state, where staying pays 1 and leaving pays 3: v = τ log(exp((1 + 0.9 v)/τ) + exp(3/τ)), with τ = 2."""
    mdp = MDP([[[1 - Rational(ending)], [0]]], [[1, 3]], gamma, ends=[[ending, 1]])
    true = mpmath.findroot(lambda v: 2 * mpmath.log(mpmath.exp((1 + v * 9 / 10) / 2) + mpmath.exp(1.5)) - v, 10)
    with ball_arithmetic(bits):
        best = solve(mdp, regulariser=Regulariser(entropy=2))
    assert_encloses(best.objective, true, 2.0 ** (20 - bits))
    assert_encloses(best.policy[0, 1], mpmath.exp((3 - true) / 2), 2.0 ** (24 - bits))


def test_soft_optima_in_balls_agree_with_floats():
    mdps = random_mdps(3, 3, 3, family=("sparse", "mixed"), gamma="99/100", exact=True)
    regulariser = Regulariser(entropy="1/100", kl="1/5", reference=random_policies(mdps))
    for horizon in None, 4:
        balls, floats = (solve(x, horizon, regulariser=regulariser) for x in (mdps, mdps.to_float()))
        assert approximate(balls.v) == pytest.approx(floats.v, rel=1e-12)


def test_a_chance_too_small_for_floats_still_ends_an_episode():
    tiny = Rational(1, 10**400)
    assert evaluate(MDP([[[1 - tiny]]], [[1]], 1, ends=[[tiny]]), [[1]]).objective == 10**400


def test_outside_the_block_rationals_have_no_logarithm():
    with pytest.raises(Inexact, match="ball_arithmetic"):
        Context().run(np.log, exact([2]))


def fraction(x):
    """The number that an mpmath float is."""
    return Fraction(*map(int, mpmath.libmp.to_rational(x._mpf_)))


def around_zero():
    return TWO.log() - TWO.log()


def is_unknown(x):
    return x.order(math.inf) is None and not is_nan(x)


def test_the_precision_may_be_any_whole_number_within_its_limits():
    for bits in 16, 100, 2**20:
        with ball_arithmetic(bits):
            assert BALLS.epsilon * 2**bits == 1
    for bits in 15, 2**20 + 1, 64.0, "64":
        words = f"^bits must be a whole number from 16 to 1,048,576; got {bits!r}$"
        with pytest.raises(InputError, match=words), ball_arithmetic(bits):
            pass


def test_a_block_restores_the_arithmetic_that_was_there_before():
    def after_a_block():
        with ball_arithmetic(32):
            pass
        return TWO.log()

    with pytest.raises(Inexact):
        Context().run(after_a_block)
    assert_encloses(after_a_block(), mpmath.log(2), 2.0**-125)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (lambda tie: tie / 3 < Fraction(2, 3), "how 0.666667 compares with 0.666667"),
        (lambda tie: math.floor(tie * 1234567), "the whole part of 2.46913e+06"),
        (hash, "which numbers are equal, as a set or a dict must know"),
        (lambda tie: linear_solve([[tie - 2]], [1]), "whether a linear system has a single solution"),
    ],
)
def test_what_cannot_be_decided_is_named_and_remembered(question, words):
    with exact_run() as run, pytest.raises(Undecided) as caught:
        question(TWO.sqrt() * TWO.sqrt())
    assert (str(caught.value), run.fault) == (f"balls of 128 bits cannot decide {words}", caught.value)


def test_a_ball_that_is_a_fraction_behaves_as_that_fraction():
    fractions = [Fraction(n, 4) for n in (-10, -7, -1, 2, 6, 13)]
    for x in fractions:
        for function in round, math.floor, math.ceil, int, hash, bool, abs, operator.pos, lambda x: round(x, 1):
            assert function(Ball(x)) == function(x)
        assert (repr(Ball(x)), Ball(x).bounds(), Ball(x).decimal(2)) == (str(x), (str(x), str(x)), f"{float(x):.2g}")
        assert (Ball(x).midpoint(), pickle.loads(pickle.dumps(Ball(x))), f"{Ball(x):>6}") == (x, x, f"{x!s:>6}")
        for y in fractions:
            for op in operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod:
                assert op(Ball(x), y) == op(x, Ball(y)) == op(x, y)
            for op in operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge:
                assert op(Ball(x), y) is op(x, y)
    assert (Ball(), bool(Ball()), int(Ball()), Ball(2) ** -3, Ball(-2) ** 3) == (0, False, 0, Fraction(1, 8), -8)


def test_a_ball_is_a_real_number_to_python():
    x = TWO.log()
    assert isinstance(x, numbers.Real)
    assert (x.real, x.imag, x.conjugate(), deepcopy(x), +x) == (x, 0, x, x, x)
    assert x != "text"
    for op in operator.lt, operator.add, operator.pow:
        with pytest.raises(TypeError, match="supported"):
            op(x, None)
    with pytest.raises(ZeroDivisionError, match=r"^a division by zero$"):
        x / 0
    with pytest.raises(Inexact), exact_run():
        float(x)


def test_a_tie_rounds_to_the_even_digit():
    """A midpoint is a multiple of 2^−128, so its decimal ends in a 5."""
    midpoints = [Rational(n).log().midpoint() for n in (2, 3, 5, 6, 7)]
    with ball_arithmetic(1024):
        for x in midpoints:
            true = Fraction(str(x.value.fmpq()))
            digits = true.denominator.bit_length() - 2
            assert round(x, digits) == round(true, digits) != true


def test_rounding_gives_an_int_unless_digits_are_asked_for():
    x = 100 * TWO.sqrt()
    assert [round(x), round(x, 0), round(x, 1), round(x, -1)] == [141, 141, Fraction(1414, 10), 140]
    assert [type(round(x)), type(round(x, 0))] == [int, Rational]


def test_the_whole_part_of_a_huge_number_is_refused():
    """It would have more digits than the precision, and could fill the memory."""
    assert math.floor(Rational(80).exp()) == int(mpmath.exp(80))
    for x in Rational(10**6).exp().midpoint(), 1 / around_zero():
        with pytest.raises(Undecided, match="the whole part"):
            math.floor(x)


def test_a_ball_prints_the_digits_that_it_knows():
    x, unknown = TWO.log(), 1 / around_zero()
    assert repr(x).startswith(f"[{mpmath.nstr(mpmath.log(2), 20)} +/- ")
    assert f"{x}" == repr(x)
    for spec in ".3e", ".3E", ".3f", ".3F", ".3g", ".3G", ".3%":
        assert format(x, spec) == format(math.log(2), spec)
    for digits, bounds in (5, x.bounds(5)), (20, x.bounds()):
        low, high = map(Fraction, bounds)
        assert low < fraction(mpmath.log(2)) < high
        assert high - low < Fraction(1, 10**digits)
        assert bounds[0].startswith("0.6931")
    assert (unknown.decimal(), unknown.bounds(), Ball("1/3").decimal()) == ("nan", ("nan", "nan"), "0.3333333333")
    with ball_arithmetic(16):
        assert (x.nearest_float(), Ball("1/3").nearest_float()) == (math.log(2), 1 / 3)


def test_a_number_beyond_any_decimal_still_has_bounds():
    low, high = map(mpmath.mpf, Rational(10**20).exp().bounds(10))
    assert low < mpmath.exp(10**20) < high < low * (1 + 1e-9)


def test_a_fraction_is_compared_at_the_precision_of_the_ball():
    with ball_arithmetic(400):
        x = TWO.log()
    true, gap = fraction(mpmath.log(2)), Fraction(1, 3 * 2**380)
    with ball_arithmetic(16):
        assert [x.order(true + gap), x.order(true - gap), Ball(true + gap).order(x)] == [-1, 1, 1]


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_an_infinity_beside_a_number_of_unknown_sign(op):
    unknown = 1 / around_zero()
    for infinity in math.inf, -math.inf:
        for ordered in list, reversed:
            result = op(*ordered([around_zero(), infinity]))
            if op in (operator.add, operator.sub):
                assert result.simplified() == op(*ordered([0, infinity]))
            else:
                assert is_unknown(result)
            assert is_unknown(op(*ordered([unknown, infinity])))
            assert is_nan(op(*ordered([unknown, math.nan])))
    assert is_unknown(op(unknown, unknown))


def test_a_result_beside_infinity_that_is_finite_is_exact():
    with exact_run():
        assert type((TWO.log() / math.inf).simplified()) is Rational
        assert (Ball(math.inf) + 1).simplified() == math.inf
        assert is_nan(Ball(0) * math.inf)


def test_a_ball_over_itself_is_1_only_if_it_is_not_0():
    x = around_zero()
    assert (x - x, is_unknown(x / x), x.order(x)) == (0, True, 0)


def test_powers_are_those_of_floats():
    bases = [Ball(0), Ball("1/4"), Ball(1), Ball(3), TWO.log(), Ball(math.inf)]
    exponents = [Ball("1/2"), Ball("-3/2"), Ball(2), TWO.log(), -TWO.log(), Ball(math.inf), Ball(-math.inf)]
    with np.errstate(all="ignore"):
        for x, y in [*product(bases, exponents), (-TWO.log(), Ball(3)), (Ball(-2), Ball("1/2"))]:
            assert float(x**y) == pytest.approx(np.power(float(x), float(y)), nan_ok=True), (x, y)
    assert all(is_nan(x) for x in (Ball(math.nan) ** TWO.log(), Ball(-2) ** math.nan, Ball(math.nan) ** 3))
    assert is_unknown(Ball(-2) ** TWO.log())
    assert is_unknown((1 / around_zero()) ** 0)


def test_a_whole_power_of_a_ball_around_zero_holds_the_power_of_each_end():
    with ball_arithmetic(16):
        x = around_zero()
    radius = Fraction(x.bounds()[1])
    for n in 1, 2, 5:
        assert [(x**n).order(radius**n * Fraction(share)) for share in ("-1.01", "0.99", "1.01")] == [1, None, -1]
    assert (x**0, is_unknown(x**-2), is_unknown((1 / x) ** 2)) == (1, True, True)


def test_a_root_is_exact_only_where_it_is_rational():
    for base, exponent, root in ("27/8", "2/3", "9/4"), ("1/32", "1/5", "1/2"), (4, "-1/2", "1/2"), (1, "1/7", 1):
        assert type(result := (Ball(base) ** Ball(exponent)).simplified()) is Rational
        assert result == Fraction(root)
    assert_encloses(Ball("27/7") ** Rational(2, 3), mpmath.cbrt(real("27/7")) ** 2)
    assert_encloses(Ball(3) ** Rational(1, 10**30), mpmath.mpf(3) ** real(Fraction(1, 10**30)))


def test_functions_and_extremes_of_what_is_not_a_finite_number():
    nan, infinity, unknown = Ball(math.nan), Ball(math.inf), 1 / around_zero()
    for result in nan.exp(), nan.log(), nan.through(arb.sin), abs(nan), nan.maximum(1), unknown.minimum(nan):
        assert is_nan(result)
    for result in infinity.through(arb.atan), unknown.exp(), unknown.log(), unknown.minimum(1), -unknown:
        assert is_unknown(result)
    assert [infinity.exp(), infinity.log(), infinity.maximum(1), abs(-infinity)] == [math.inf] * 4
    assert (infinity.minimum(1), infinity.order(math.inf), nan == nan, nan != 1) == (1, 0, False, True)
    assert [is_nan(x) for x in (math.nan, np.float64("nan"), math.inf, TWO, infinity)] == [True] * 2 + [False] * 3


def test_a_union_holds_both_and_all_between():
    both = Ball(1).union(TWO.log())
    assert [both.order(x) for x in ("0.69", "0.7", "0.99", "1.01")] == [1, None, None, -1]


def test_a_guess_is_the_middle_of_a_ball():
    (x,) = BALLS.guess([TWO.log()])
    assert abs(Fraction(x.bounds(60)[0]) - fraction(mpmath.log(2))) < Fraction(1, 2**126)
    assert x.order(x + 0) == 0  # It has no width.


@pytest.mark.parametrize("scale", [1, "irrational"])
@pytest.mark.parametrize(("of_a", "of_b"), [((), ()), ((2,), ()), ((), (4,)), ((2, 1), (4,))])
def test_linear_solves_broadcast_as_numpys_do(of_a, of_b, scale):
    rng, factor = np.random.default_rng(0), Ball(1) if scale == 1 else TWO.log()
    a, b = rng.integers(-2, 3, (*of_a, 3, 3)) + 7 * np.eye(3, dtype=int), rng.integers(1, 9, (*of_b, 3, 2))
    for left, right in (factor, 1), (1, factor):
        x = BALLS.linear_solve(exact(a) * left, exact(b) * right)
        assert approximate(x) == pytest.approx(np.linalg.solve(a * float(left), b * float(right)), rel=1e-12)
        assert {type(entry.simplified()) for entry in x.flat} == {Rational if scale == 1 else Ball}


def test_work_is_charged_by_the_precision_and_the_operation():
    def work(operation, bits=128):
        with ball_arithmetic(bits):
            x = TWO.log()
            with exact_run() as run:
                operation(x)
        return run.work

    product_of_two = work(lambda x: x * x)
    assert 0 < product_of_two < work(lambda x: x * x, 4096)
    assert work(Ball.exp) == work(Ball.log) == work(lambda x: x**7) == 10 * product_of_two
    assert work(lambda x: Ball(3**3000) * 5) > work(lambda x: Ball(3) * 5) == product_of_two


def test_balls_are_found_wherever_they_are_held():
    x = TWO.log()
    for held in x, [1, (2, x)], np.array([[TWO, x]]):
        assert holds_balls(1, held)
        assert not Context().run(holds_balls, held)
    assert not holds_balls(TWO, [1, (2, TWO)], exact([1]), np.ones(2))
    assert (BALLS.maximum.reduce(np.array([[x, 1], [0, x]]), None), BALLS.minimum.reduce(exact([[3, 1]]), None)) == (
        1,
        1,
    )
