"""The few lemmas from which every automatic proof is put together, as functions on theorems.

Each is proved once, for any numbers. After that a step is an instance of one, and needs no solver.
A theorem here says `0 ≤ p` or `p = 0` for a polynomial p, at indices s, a and z that are in range.
"""

from functools import lru_cache, reduce

import sympy

from .. import vocabulary
from ..kernel import Theorem, assume, cut, generalise, instantiate, smt
from ..lazy import LazyTheorem
from ..notation import absolute, as_function, larger, reals
from ..recursion import TERMS, by_recursion, c, combined, f, i, max_upper, min_lower, sum_nonpositive
from ..recursion import n as count
from ..tactics import theorem
from ..terms import Term, eq, le, lt, within
from .polynomials import FREE, Atom, Polynomial, limit_of, parse, product, to_term

x, y, w = reals("x y w")
SIZES = assume(*vocabulary.SIZES.values())  # Every statement that the prover takes has this hypothesis.


def _arithmetic(name: str, conclusion: Term, *hypotheses: Term) -> LazyTheorem:
    return theorem(name, dict(zip("123", hypotheses)), conclusion)(lambda p: list(hypotheses))


_add = _arithmetic("sum.of-two", le(0, x + c * y), le(0, x), le(0, c), le(0, y))
_add_zero = _arithmetic("sum.with-zero", le(0, x + c * y), le(0, x), eq(y, 0))
_multiply = _arithmetic("product.not-negative", le(0, x * y), le(0, x), le(0, y))
_multiply_strictly = _arithmetic("product.positive", lt(0, x * y), lt(0, x), lt(0, y))
_multiply_zero = _arithmetic("product.zero", eq(c * y, 0), eq(y, 0))
_divide = _arithmetic("product.cancel", le(0, y), lt(0, c), le(0, c * y))
_either = _arithmetic("larger.attained", le(w * larger(x, y), c), le(w * x, c), le(w * y, c))
_either_sign = _arithmetic("size.attained", le(w * absolute(x), c), le(w * x, c), le(-w * x, c))
_SOME = {"there are terms": lt(0, count), "c bounds each multiple": TERMS.all(le(w * f(i), c))}
_attained = {
    "max": by_recursion("max.attained", _SOME, le(w * TERMS.max(f(i)), c)),
    "min": by_recursion("min.attained", _SOME, le(w * TERMS.min(f(i)), c)),
}


def given(instance: Theorem, *facts: Theorem) -> Theorem:
    """The instance of a lemma, rid of the hypotheses that these facts show."""
    return reduce(cut, facts, instance)


def is_equation(fact: Theorem) -> bool:
    return type(fact.conclusion) is sympy.Eq


def quantity(fact: Theorem) -> Term:
    """What the theorem says is 0, or is not negative."""
    lhs, rhs = fact.conclusion.args
    return lhs - rhs if is_equation(fact) else rhs - lhs


@lru_cache(maxsize=1024)
def evident(formula: Term) -> Theorem:
    return smt(formula)


def spelt(formula: Term, fact: Theorem) -> Theorem:
    """The same theorem, with its terms arranged as in this formula."""
    return cut(assume(formula), fact)


def plus(so_far: Theorem, scale: Term, fact: Theorem, *sign: Theorem) -> Theorem:
    """Add a multiple of a fact. For an inequality, `sign` shows that the scale is not negative."""
    lemma = _add_zero if is_equation(fact) else _add
    return given(lemma(x=quantity(so_far), c=scale, y=quantity(fact)), so_far, fact, *sign)


def both(first: Theorem, second: Theorem, scale: Term = sympy.S.One) -> Theorem:
    return plus(first, scale, second, evident(le(0, scale)))


def times(first: Theorem, second: Theorem) -> Theorem:
    lemma = _multiply_strictly if type(first.conclusion) is sympy.Lt else _multiply
    return given(lemma(x=quantity(first), y=quantity(second)), first, second)


def scaled(scale: Term, equation: Theorem) -> Theorem:
    return given(_multiply_zero(c=scale, y=quantity(equation)), equation)


def divided(multiple: Theorem, positive: Theorem, rest: Term) -> Theorem:
    """0 ≤ rest, from 0 ≤ c·rest and 0 < c."""
    return given(_divide(c=quantity(positive), y=rest), multiple, positive)


def at_indices(fact: Theorem, **names: str) -> Theorem:
    return instantiate(fact, {FREE[old]: FREE[new] for old, new in names.items()})


def for_all(fact: Theorem, index: str) -> Theorem:
    return generalise(fact, FREE[index], limit_of(index))


def linearity(index: str, body: Polynomial) -> Theorem:
    """Σ body = the same, split into sums of single products."""
    groups = body.grouped(lambda atom: index in atom.free)
    parts = [(to_term(scale), to_term(product(*varying))) for varying, scale in groups.items()]
    return combined(FREE[index], limit_of(index), parts)


def summed_up(index: str, fact: Theorem) -> Theorem:
    """A sum of terms that are not negative is not negative. The result is split by linearity."""
    body = -parse(quantity(fact))
    whole = sum_nonpositive(f=as_function(to_term(body), FREE[index]), n=limit_of(index))
    return plus(cut(whole, for_all(fact, index)), sympy.S.One, linearity(index, body))


def beyond_its_terms(extreme: Atom) -> Theorem:
    """A maximum is at least each term, and a minimum at most."""
    index, body = extreme.opened()
    lemma = max_upper if extreme.kind == "max" else min_lower
    return lemma(f=as_function(to_term(body), FREE[index]), n=limit_of(index), j=FREE[index])


def attained(extreme: Atom, scale: Polynomial, bound: Polynomial, each: list[Theorem]) -> Theorem:
    """scale·extreme ≤ bound, since `each` shows it of every value that the extreme may take."""
    numbers = {"w": to_term(scale), "c": to_term(bound)}
    if extreme.kind == "abs":
        return given(_either_sign(x=to_term(extreme.parts[0]), **numbers), *each)
    if extreme.kind == "larger" and len(extreme.parts) != 2:
        return smt(le(numbers["w"] * to_term(product(extreme)), numbers["c"]), *each)
    if extreme.kind == "larger":
        first, second = map(to_term, extreme.parts)
        return given(_either(x=first, y=second, **numbers), *each)
    index, body = extreme.opened()
    lemma = _attained[extreme.kind](f=as_function(to_term(body), FREE[index]), n=limit_of(index), **numbers)
    return given(lemma, for_all(each[0], index), from_sizes(lt(0, limit_of(index))))


@lru_cache(maxsize=64)
def from_sizes(formula: Term) -> Theorem:
    return smt(formula, SIZES)


def at_the_first(fact: Theorem, indices: str) -> Theorem:
    """The fact at state 0, at action 0, or at both. They exist."""
    ranges = [from_sizes(within(sympy.S.Zero, limit_of(index))) for index in indices]
    return given(at_indices(fact, **dict.fromkeys(indices, "0")), *ranges)
