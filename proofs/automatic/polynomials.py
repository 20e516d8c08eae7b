"""Terms as polynomials in atoms, which are far quicker to add, compare and rename than sympy's terms are.

An atom is a symbol, a function's value, an absolute value, the larger of some terms, the indicator that a term is
not negative, or a sum, maximum or minimum over an index. Two polynomials are equal
when the kernel takes their terms for the same.

Free indices are named s and z (states) and a (actions). A bound one is named by its kind and by how many binders lie
within it, as in S1 or A2, so renaming never captures an index.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property, lru_cache
from math import prod
from typing import Any, TypeAlias

import sympy
from sympy.core.function import AppliedUndef

from ..notation import absolute, integers
from ..terms import BigMax, BigMin, BigSum, Binder, Indicator, Term, le
from ..vocabulary import m, n

Monomial: TypeAlias = tuple["Atom", ...]  # Sorted.

BINDERS = {"sum": BigSum, "max": BigMax, "min": BigMin}
_STATE_NAMES, _ACTION_NAMES = integers("s z y x w u"), integers("a b c e")
FREE = {"s": _STATE_NAMES[0], "z": _STATE_NAMES[1], "a": _ACTION_NAMES[0], "0": sympy.S.Zero}
_remembered = lru_cache(maxsize=1 << 17)


class Unsupported(Exception):
    """A term lies outside what the prover reasons about."""


def is_action(index: str) -> bool:
    return index[0] in "aA"


def limit_of(index: str) -> Term:
    return m if is_action(index) else n


class Atom(str):
    """Its text is its identity. `head` is a sympy symbol or function, or a binder's index.

    `kind` is "symbol", "call", "abs", "larger", "holds" (an indicator), one of the `BINDERS`, or "chosen" (see
    `weights.Chosen`). `indices` are a call's arguments, and `height` is the depth of the binders in it.
    """

    kind: str
    head: Any
    indices: tuple[str, ...]
    parts: tuple["Polynomial", ...]
    free: frozenset[str]
    height: int

    def __new__(
        cls, kind: str, head: Any, indices: tuple[str, ...] = (), parts: tuple["Polynomial", ...] = ()
    ) -> "Atom":
        self = super().__new__(cls, f"{kind}:{head}({','.join([*indices, *(part.text for part in parts)])})")
        self.kind, self.head, self.indices, self.parts = kind, head, indices, parts
        self.free = frozenset(indices).union(*(part.free for part in parts)) - {"0", head}
        self.height = max((atom.height for part in parts for atom in part.atoms), default=0) + (kind in BINDERS)
        return self

    def opened(self) -> tuple[str, "Polynomial"]:
        """A binder's index as a free one, and its body."""
        index = "a" if is_action(self.head) else "z" if "s" in self.free else "s"
        if index in self.free:
            raise Unsupported("it has two actions or three states in scope at once")
        return index, self.parts[0].renamed({self.head: index})


class Polynomial:
    def __init__(self, terms: Iterable[tuple[Monomial, Any]] = ()) -> None:
        total: dict[Monomial, Any] = {}
        for monomial, coefficient in terms:
            total[monomial] = total.get(monomial, 0) + coefficient
        self.terms = {monomial: coefficient for monomial, coefficient in total.items() if coefficient}

    @cached_property
    def text(self) -> str:
        return "+".join(f"{coefficient}*{'*'.join(monomial)}" for monomial, coefficient in sorted(self.terms.items()))

    @cached_property
    def atoms(self) -> list[Atom]:
        return sorted({atom for monomial in self.terms for atom in monomial})

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset().union(*(atom.free for monomial in self.terms for atom in monomial))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.text)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial([*self.terms.items(), *other.terms.items()])

    def __neg__(self) -> "Polynomial":
        return Polynomial((monomial, -coefficient) for monomial, coefficient in self.terms.items())

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial((tuple(sorted(x + y)), b * c) for x, b in self.terms.items() for y, c in other.terms.items())

    def renamed(self, names: Mapping[str, str]) -> "Polynomial":
        pairs = tuple(sorted(names.items()))
        return Polynomial((tuple(sorted(_renamed(x, pairs) for x in xs)), c) for xs, c in self.terms.items())

    def grouped(self, belongs: Callable[[Atom], bool]) -> dict[Monomial, "Polynomial"]:
        """Each product of the atoms that belong, with its coefficient, which is a polynomial in the others."""
        groups: dict[Monomial, list[tuple[Monomial, Any]]] = {}
        for monomial, coefficient in self.terms.items():
            rest = tuple(atom for atom in monomial if not belongs(atom))
            groups.setdefault(tuple(filter(belongs, monomial)), []).append((rest, coefficient))
        return {monomial: Polynomial(terms) for monomial, terms in groups.items()}

    def linear_in(self, atom: Atom) -> tuple["Polynomial", "Polynomial"] | None:
        """(k, rest), if this is k·atom + rest."""
        groups = self.grouped(atom.__eq__)
        return None if groups.keys() - {(), (atom,)} else (groups.get((atom,), ZERO), groups.get((), ZERO))


def product(*atoms: Atom, times: Any = 1) -> Polynomial:
    return Polynomial([(tuple(sorted(atoms)), times)])


ZERO, ONE = Polynomial(), product()


def total(polynomials: Iterable[Polynomial]) -> Polynomial:
    return Polynomial(term for polynomial in polynomials for term in polynomial.terms.items())


def bind(kind: str, index: str, body: Polynomial) -> Atom:
    """The sum, maximum or minimum of the body over that index."""
    bound = ("A" if is_action(index) else "S") + str(1 + max((atom.height for atom in body.atoms), default=0))
    return Atom(kind, bound, parts=(body.renamed({index: bound}),))


def larger_of(*parts: Polynomial) -> Atom:
    return Atom("larger", "", parts=tuple(sorted(set(parts), key=lambda part: part.text)))


def summed(index: str, body: Polynomial) -> Polynomial:
    """Σ over the index, split by linearity into sums of single products."""
    groups = body.grouped(lambda atom: index in atom.free)
    return total(scale * product(bind("sum", index, product(*varying))) for varying, scale in groups.items())


@_remembered
def _renamed(atom: Atom, pairs: tuple[tuple[str, str], ...]) -> Atom:
    names = {old: new for old, new in pairs if old in atom.free}
    if not names:
        return atom
    parts = tuple(part.renamed(names) for part in atom.parts)
    if atom.kind == "larger":
        return larger_of(*parts)
    return Atom(atom.kind, atom.head, tuple(names.get(index, index) for index in atom.indices), parts)


def within_it(polynomial: Polynomial) -> Iterator[Atom]:
    """Its atoms and all that they hold. One that has a single state free has it named s."""
    for atom in polynomial.atoms:
        yield from _within(_renamed(atom, (("z", "s"),)) if "s" not in atom.free else atom)


@_remembered
def _within(atom: Atom) -> tuple[Atom, ...]:
    try:
        parts = [atom.opened()[1]] if atom.kind in BINDERS else atom.parts
    except Unsupported:
        return (atom,)
    return tuple(dict.fromkeys([atom, *(inner for part in parts for inner in within_it(part))]))


def parse(term: Term, scope: Mapping[Term, str] | None = None) -> Polynomial:
    """`scope` names the indices that are free. By default they are s, z and a themselves."""
    return _parse(term, tuple(({symbol: name for name, symbol in FREE.items()} | dict(scope or {})).items()))


@_remembered
def _parse(term: Term, scope: tuple[tuple[Term, str], ...]) -> Polynomial:
    names = dict(scope)
    if term.is_Rational:
        return product(times=term.p if term.q == 1 else Fraction(term.p, term.q))
    if term.is_Add:
        return total(_parse(part, scope) for part in term.args)
    if term.is_Mul or term.is_Pow:
        return prod((_parse(x, scope) for x in (term.args if term.is_Mul else [term.base] * term.exp.p)), start=ONE)
    if term.is_Symbol and term not in names:
        return product(Atom("symbol", term))
    if isinstance(term, AppliedUndef) and all(argument in names for argument in term.args):
        return product(Atom("call", term.func, tuple(names[argument] for argument in term.args)))
    if type(term) is sympy.Abs:
        return product(Atom("abs", "", parts=(_parse(term.args[0], scope),)))
    if type(term) is sympy.Max:
        return product(larger_of(*(_parse(part, scope) for part in term.args)))
    if type(term) is Indicator and type(test := term.args[0]) is sympy.Le and test.lhs == 0:
        return product(Atom("holds", "", parts=(_parse(test.rhs, scope),)))
    if isinstance(term, Binder) and term.args[2] in (n, m):
        index, body, limit = term.args
        name = f"{'a' if limit == m else 's'}{len(scope)}"
        kind = next(kind for kind, binder in BINDERS.items() if type(term) is binder)
        return product(bind(kind, name, _parse(body, (*scope, (index, name)))))
    raise Unsupported(f"it holds {term}")


def to_term(polynomial: Polynomial, scope: Mapping[str, Term] = FREE) -> Term:
    return sympy.Add(
        *(
            sympy.Mul(
                sympy.Rational(coefficient), *(_to_term(x, tuple((i, scope[i]) for i in sorted(x.free))) for x in xs)
            )
            for xs, coefficient in polynomial.terms.items()
        )
    )


@_remembered
def _to_term(atom: Atom, pairs: tuple[tuple[str, Term], ...]) -> Term:
    scope = {"0": sympy.S.Zero, **dict(pairs)}
    if atom.kind in BINDERS:
        index = next(x for x in (_ACTION_NAMES if is_action(atom.head) else _STATE_NAMES) if x not in scope.values())
        return BINDERS[atom.kind](index, to_term(atom.parts[0], scope | {atom.head: index}), limit_of(atom.head))
    parts = [to_term(part, scope) for part in atom.parts]
    if atom.kind == "holds":
        return Indicator(le(0, parts[0]))
    if parts:
        return absolute(parts[0]) if atom.kind == "abs" else sympy.Max(*parts, evaluate=False)
    return atom.head(*(scope[index] for index in atom.indices)) if atom.kind == "call" else atom.head
