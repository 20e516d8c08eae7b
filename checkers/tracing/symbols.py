"""The symbols of a statement that is being written: their names, their hypotheses, and their values on a case."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, product
from typing import Any, TypeAlias

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from ...models import Array, exact
from ...proofs.evaluation import Interpretation
from ...proofs.notation import Range, functions, integers, reals
from ...proofs.terms import Term, free, substitute
from ...proofs.vocabulary import SIZES, Hypotheses, m, n
from ..claims import Case
from .graph import Shape

Index: TypeAlias = int | Term  # A number along an axis of fixed size, and a term along one of size n or m.
Indices: TypeAlias = tuple[Index, ...]

_LETTERS = {"n": "sz", "m": "ab"}
_GREEK = "alpha beta delta eps epsilon eta theta kappa lam nu xi pi rho sigma tau phi Phi psi omega"
_SPELT = dict(zip(_GREEK.split(), "αβδεεηθκλνξπρστφΦψω", strict=True))


def new_indices(shape: Shape, taken: Sequence[Index] = ()) -> Iterator[Indices]:
    """One tuple for each entry of the fixed axes. It has new symbols for the others: s, z, s′, … and a, b, a′, …"""
    options: list[Sequence[Index]] = []
    for axis in shape:
        if isinstance(axis, int):
            options.append(range(axis))
        else:
            symbols = (integers(letter + "′" * primes)[0] for primes in count() for letter in _LETTERS[axis])
            taken = [*taken, next(symbol for symbol in symbols if symbol not in taken)]
            options.append(taken[-1:])
    return product(*options)


def limit_of(index: Term) -> Term:
    return n if index.name[0] in _LETTERS["n"] else m


def range_of(indices: Sequence[Index]) -> Range:
    return Range(tuple((index, limit_of(index)) for index in indices if not isinstance(index, int)))


@dataclass(frozen=True)
class Indexed:
    """A term as a function of its indices, which the vocabulary's definitions take in place of a function symbol."""

    term: Term
    indices: tuple[Term, ...]
    label: str = field(compare=False)  # For the names of hypotheses.

    @staticmethod
    def of(symbol: Term, shape: Shape) -> "Indexed":
        (indices,) = new_indices(shape)
        return Indexed(symbol(*indices) if indices else symbol, indices, symbol.name)

    @property
    def is_symbol(self) -> bool:
        return isinstance(self.term, AppliedUndef) and self.term.args == self.indices

    def __call__(self, *indices: Term) -> Term:
        return substitute(self.term, dict(zip(self.indices, indices, strict=True)))

    def __str__(self) -> str:
        return self.term.name if self.is_symbol else self.label


class Reading:
    """The value of any term on one exact case. A symbol's value is computed when it is first needed."""

    def __init__(self, meanings: Mapping[str, Callable[["Reading"], Any]], case: Case) -> None:
        self.meanings, self.case = meanings, case
        self.values: dict[str, Any] = {"n": case.mdp.n_states, "m": case.mdp.n_actions}

    def interpretation(self, term: Term, indices: Mapping[str, int] | None = None) -> Interpretation:
        for name in sorted(symbol.name for symbol in free(term)):
            if name in self.meanings and name not in self.values:
                x = exact(self.meanings[name](self))
                self.values[name] = x.item if x.ndim else x.item()
        return Interpretation(self.values | dict(indices or {}))

    def array(self, x: Indexed) -> Array:
        result = np.empty([self.values[limit_of(index).name] for index in x.indices], object)
        for at in np.ndindex(result.shape):
            named = {index.name: k for index, k in zip(x.indices, at)}
            result[at] = self.interpretation(x.term, named).value(x.term)
        return exact(result)


class Symbols:
    """`given` has the hypotheses of the claim's domain. `derived` has the rest, each after those that it needs.

    `optional` names those that a theorem may leave out, and `assumed` those that come from the claim's `assume`.
    """

    def __init__(self, own_names: Sequence[str]) -> None:
        self.given: Hypotheses = dict(SIZES)
        self.derived: Hypotheses = {}
        self.optional: set[str] = set()
        self.assumed: set[str] = set()
        self.owed: dict[str, tuple[Hypotheses, Term]] = {}  # Each obligation, with the derived hypotheses before it.
        self.meanings: dict[str, Callable[[Reading], Any]] = {}
        self._taken = {"n", "m", "s", "z", "a", "b", "γ", "P", "R", "μ", "H"}
        self.inputs = {name: self.name(name) for name in own_names}  # The user's names come first.

    def name(self, wanted: str) -> str:
        """One that no other symbol has. A Greek letter that is spelt out becomes the letter."""
        wanted = _SPELT.get(wanted, wanted)
        options = chain([wanted], (f"{wanted.replace('*', '^*')}{k}" for k in count(2)))
        self._taken.add(name := next(name for name in options if name not in self._taken))
        return name

    def declare(self, name: str, shape: Shape, meaning: Callable[[Reading], Any]) -> Indexed:
        self.meanings[name] = meaning
        return Indexed.of((functions if shape else reals)(name)[0], shape)

    def knows(self, formula: Term) -> bool:
        return formula in self.given.values() or formula in self.derived.values()

    def _title(self, wanted: str) -> str:
        options = chain([wanted], (f"{wanted} ({k})" for k in count(2)))
        return next(name for name in options if not any(name in x for x in (self.given, self.derived, self.owed)))

    def add(self, hypotheses: Hypotheses, to: Hypotheses | None = None, mark: set[str] | None = None) -> None:
        """They are derived, unless they go `to` the given ones. Their names are also put in `mark`."""
        for wanted, formula in hypotheses.items():
            if not self.knows(formula):
                (self.derived if to is None else to)[name := self._title(wanted)] = formula
                if mark is not None:
                    mark.add(name)

    def owe(self, name: str, conclusion: Term, conditions: Hypotheses) -> None:
        self.owed[self._title(name)] = self.derived | conditions, conclusion

    def require(self, hypotheses: Hypotheses) -> None:
        """Hypotheses that rule out no case, provided that they are proved from those before them."""
        for wanted, formula in hypotheses.items():
            if not self.knows(formula):
                name = self._title(wanted)
                self.owed[name] = dict(self.derived), formula
                self.derived[name] = formula


def rational(x: Any) -> Term:
    return sympy.Rational(x.numerator, x.denominator)
