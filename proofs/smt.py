"""Terms as quantifier-free SMT-LIB, and the call to z3. Part of the trusted base.

Arithmetic is multiplied out and sorted, so one text stands for all the spellings of a polynomial. A sum,
maximum or ∀ becomes an uninterpreted function of its limit, named by a digest of its body, in which bound
indices are numbered by depth. The solver thus knows less than is true, never more. A name ends in the
initials of its arguments' sorts and of its own: |π:IIR|. Generated names start with #, which no symbol can.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from hashlib import blake2b
from itertools import combinations
from typing import Any

import sympy

from .errors import NotProved, Undecided
from .terms import And, Binder, Iff, Implies, Indicator, Not, Power, Term, memoised, sort_of

RESOURCE_LIMIT = 2_000_000  # In z3's own count of steps, which no clock or load affects.

Atom = tuple[str, bool]  # its text, and whether it is an integer
Polynomial = dict[tuple[Atom, ...], int | Fraction]  # Most coefficients are whole, and ints are far quicker.
Bound = tuple[Term, ...]  # the indices in scope, outermost first

CONNECTIVES = {And: "and", Implies: "=>", Iff: "=", Not: "not"}
_COMPARISONS = {"==": "=", "!=": "distinct", "<=": "<=", "<": "<", ">=": "<=", ">": "<"}
_SORTS = {"I": "Int", "R": "Real", "B": "Bool"}


@memoised
def encode(formula: Term, bound: Bound = ()) -> str:
    """A well-sorted formula as text. Two formulas with one text have one meaning."""
    if type(formula) in CONNECTIVES:
        return _call(CONNECTIVES[type(formula)], *(encode(part, bound) for part in formula.args))
    if isinstance(formula, Binder):
        return _binder(formula, bound)
    low, high = reversed(formula.args) if formula.rel_op.startswith(">") else formula.args
    difference = _add(_polynomial(low, bound), _multiply({(): -1}, _polynomial(high, bound)))
    integer = _is_integer(difference)
    return _call(_COMPARISONS[formula.rel_op], _text(difference, integer), _text({}, integer))


@memoised
def _polynomial(term: Term, bound: Bound) -> Polynomial:
    if term.is_Rational:
        return _add({(): term.p if term.q == 1 else Fraction(term.p, term.q)})
    if term.is_Add:
        return _add(*(_polynomial(part, bound) for part in term.args))
    if term.is_Mul:
        return reduce(_multiply, (_polynomial(part, bound) for part in term.args))
    if term.is_Pow:
        return reduce(_multiply, [_polynomial(term.base, bound)] * term.exp.p)
    return {((_atom(term, bound), sort_of(term) == "Int"),): 1}


def _atom(term: Term, bound: Bound) -> str:
    initial = sort_of(term)[0]
    if term.is_Symbol:
        depths = [depth for depth, index in enumerate(bound) if index == term]
        return _application(f"#{depths[-1]}" if depths else term.name, [], initial)
    if isinstance(term, Binder):
        return _binder(term, bound)
    if type(term) is Indicator:
        return _call("ite", encode(term.args[0], bound), "1.0", "0.0")
    arguments = [_polynomial(argument, bound) for argument in term.args]
    if type(term) is sympy.Abs:
        value = _text(arguments[0], False)
        return f"(ite (< {value} 0.0) (- {value}) {value})"
    if type(term) is sympy.Max:
        values = sorted(_text(argument, False) for argument in arguments)
        return reduce(lambda x, y: f"(ite (< {x} {y}) {y} {x})", values)
    return _application("#power" if type(term) is Power else term.name, arguments, initial)


def _binder(term: Term, bound: Bound) -> str:
    index, body, *limit = term.args
    inner = (*bound, index)
    text = encode(body, inner) if sort_of(body) == "Bool" else _text(_polynomial(body, inner), False)
    name = f"#{type(term).__name__}.{blake2b(text.encode(), digest_size=16).hexdigest()}"
    return _application(name, [_polynomial(part, bound) for part in limit], sort_of(term)[0])


def _application(name: str, arguments: list[Polynomial], initial: str) -> str:
    initials = "".join("I" if _is_integer(argument) else "R" for argument in arguments)
    return _call(f"|{name}:{initials}{initial}|", *(_text(part, _is_integer(part)) for part in arguments))


def _add(*polynomials: Polynomial) -> Polynomial:
    total: Polynomial = defaultdict(int)
    for polynomial in polynomials:
        for monomial, coefficient in polynomial.items():
            total[monomial] += coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    return _add(*({tuple(sorted(x + y)): a * b} for x, a in left.items() for y, b in right.items()))


def _is_integer(polynomial: Polynomial) -> bool:
    return all(c.denominator == 1 and all(whole for _, whole in atoms) for atoms, c in polynomial.items())


def _text(polynomial: Polynomial, integer: bool) -> str:
    products = []
    for atoms, coefficient in sorted(polynomial.items()):
        factors = [_call("to_real", text) if whole and not integer else text for text, whole in atoms]
        if coefficient != 1 or not factors:
            factors.insert(0, _numeral(coefficient, integer))
        products.append(_call("*", *factors) if len(factors) > 1 else factors[0])
    return _call("+", *products) if len(products) > 1 else "".join(products) or _numeral(0, integer)


def _numeral(value: int | Fraction, integer: bool) -> str:
    if value < 0:
        return _call("-", _numeral(-value, integer))
    if value.denominator > 1:
        return f"(/ {value.numerator}.0 {value.denominator}.0)"
    return f"{value}" if integer else f"{value}.0"


def _call(head: str, *arguments: str) -> str:
    return f"({' '.join([head, *arguments])})"


def obligation(facts: Iterable[Term], goal: Term) -> str:
    """The script that is unsatisfiable only if the goal follows from the facts.

    Each application becomes a constant, which a solver can eliminate. Two applications of one function are
    then told to be equal where their arguments are (Ackermann's reduction).
    """
    constants: dict[tuple[str, ...], str] = {}
    asserted = [_flatten(text, constants) for text in dict.fromkeys(map(encode, [*facts, Not(goal)]))]
    for ((f, *xs), u), ((g, *ys), v) in combinations(constants.items(), 2):
        if f == g:
            equal = (_call("=", x, y) for x, y in zip(xs, ys))
            asserted.append(_call("=>", *equal, _call("=", u, v)))
    lines = [f"(declare-const {x} {_SORTS[key[0][-2]]}) ; {' '.join(key)}" for key, x in constants.items()]
    return "\n".join(["(set-logic QF_NIRA)", *lines, *(f"(assert {text})" for text in asserted), "(check-sat)\n"])


def _flatten(text: str, constants: dict[tuple[str, ...], str]) -> str:
    stack: list[list[str]] = [[]]
    for token in re.findall(r"[()]|[^ ()]+", text):
        if token == "(":
            stack.append([])
        elif token != ")":
            stack[-1].append(token)
        elif (call := stack.pop())[0].startswith("|"):
            stack[-1].append(constants.setdefault(tuple(call), f"x{len(constants)}"))
        else:
            stack[-1].append(_call(*call))
    return stack[0][0]


def solver_in(context: Any) -> Any:
    import z3

    multiply_out = z3.With("simplify", som=True, ctx=context)
    return z3.Then("simplify", "propagate-values", "solve-eqs", multiply_out, "smt", ctx=context).solver()


@memoised
def _answer(script: str, limit: int) -> str:
    from .solving import answer

    return answer(script, solver_in, rlimit=limit)


def refute(query: str) -> None:
    """Return only if z3 finds the script unsatisfiable. Without their comments, many scripts are one and the same."""
    result = _answer(re.sub(r" ;.*", "", query), RESOURCE_LIMIT)
    if result == "sat":
        raise NotProved("the goal does not follow from the facts given")
    if result != "unsat":
        raise Undecided(f"z3 gave up {result}", query)
