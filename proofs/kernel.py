"""The only code that makes a theorem. With terms.py, smt.py and solving.py it is the trusted base.

A theorem `hypotheses ⊢ conclusion` says: under every interpretation of the free symbols and function symbols
that makes the hypotheses true, the conclusion is true. Each public function here is one rule.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn, final
from weakref import WeakKeyDictionary

import sympy
from sympy.core.function import UndefinedFunction

from .errors import IllFormed, NotProved
from .smt import encode, obligation, refute
from .terms import (
    Abstraction,
    And,
    BigMax,
    BigMin,
    BigSum,
    ForAll,
    Iff,
    Implies,
    Power,
    Term,
    eq,
    free,
    le,
    lt,
    sort_of,
    substitute,
    within,
)


@dataclass(frozen=True)
class Statement:
    """Named hypotheses and a conclusion. Anyone can make one: it claims nothing."""

    hypotheses: Mapping[str, Term]
    conclusion: Term

    def __post_init__(self) -> None:
        object.__setattr__(self, "hypotheses", MappingProxyType(dict(self.hypotheses)))
        _formulas(*self.hypotheses.values(), self.conclusion)

    def __hash__(self) -> int:
        return hash((frozenset(self.hypotheses.items()), self.conclusion))


class Step(NamedTuple):
    """A named line of a proof."""

    name: str
    formula: Term


class _Record(NamedTuple):
    hypotheses: tuple[Term, ...]
    conclusion: Term
    premises: tuple["Theorem", ...]
    query: str = ""  # what the solver refuted
    step: str = ""  # the name of this line
    title: str = ""  # the name of this finished theorem
    names: tuple[str, ...] = ()  # and of its hypotheses


@final
class Theorem:
    """What the rules return. It holds no state: it is a key to a record that only this module writes."""

    __slots__ = ("__weakref__",)

    def __new__(cls, *_: Any, **__: Any) -> "Theorem":
        raise TypeError("only the kernel's rules make a Theorem")

    def __init_subclass__(cls) -> NoReturn:
        raise TypeError("Theorem cannot be subclassed")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Theorem cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Theorem {_record(self).title or self.conclusion}>"

    @property
    def hypotheses(self) -> tuple[Term, ...]:
        return _record(self).hypotheses

    @property
    def conclusion(self) -> Term:
        return _record(self).conclusion

    @property
    def statement(self) -> Statement:
        names = _record(self).names or [str(number + 1) for number in range(len(self.hypotheses))]
        return Statement(dict(zip(names, self.hypotheses)), self.conclusion)

    @property
    def lemmas(self) -> tuple[str, ...]:
        """The names of the finished theorems that this one rests on, directly or not, earliest first."""
        *earlier, _ = _derivation(self, deep=True)
        return tuple(dict.fromkeys(record.title for record in earlier if record.title))

    @property
    def steps(self) -> tuple[Step, ...]:
        """The named lines of its own proof, each after those that it uses."""
        records = _derivation(self, deep=False)
        return tuple(Step(record.step, record.conclusion) for record in records if record.step)

    @property
    def solver_facts(self) -> tuple[tuple["Theorem", ...], ...]:
        """For each call to z3 in its own proof, the facts that were given."""
        return tuple(record.premises for record in _derivation(self, deep=False) if record.query)

    @property
    def obligations(self) -> tuple[str, ...]:
        """Every SMT-LIB script that z3 refuted for it, those of its lemmas too."""
        records = _derivation(self, deep=True)
        return tuple(dict.fromkeys(record.query for record in records if record.query))


_RECORDS: WeakKeyDictionary[Theorem, _Record] = WeakKeyDictionary()


def _record(theorem: Theorem) -> _Record:
    if type(theorem) is not Theorem or theorem not in _RECORDS:
        raise TypeError(f"this {type(theorem).__name__} is not a theorem that the kernel made")
    return _RECORDS[theorem]


def _derivation(theorem: Theorem, deep: bool) -> Iterator[_Record]:
    """Each record behind a theorem, after its premises. Only a deep walk enters finished theorems."""
    seen, path = set(), [(theorem, iter(_record(theorem).premises))]
    while path:
        premise = next(path[-1][1], None)
        if premise is None:
            yield _record(path.pop()[0])
        elif premise not in seen and (deep or not _record(premise).title):
            seen.add(premise)
            path.append((premise, iter(_record(premise).premises)))


def _theorem(hypotheses: Iterable[Term], conclusion: Term, *premises: Theorem, **notes: Any) -> Theorem:
    kept = tuple(hypotheses if "names" in notes else dict.fromkeys(hypotheses))
    _formulas(*kept, conclusion)
    theorem = object.__new__(Theorem)
    _RECORDS[theorem] = _Record(kept, conclusion, premises, **notes)
    return theorem


def _formulas(*terms: Term) -> None:
    for term in terms:
        if sort_of(term) != "Bool":
            raise IllFormed(f"{term} is a number, where a formula is needed")


def _without(hypotheses: Iterable[Term], *dropped: Term) -> list[Term]:
    _formulas(*dropped)
    texts = set(map(encode, dropped))
    return [hypothesis for hypothesis in hypotheses if encode(hypothesis) not in texts]


def _require_arbitrary(symbol: Term, terms: Iterable[Term]) -> None:
    for term in terms:
        if symbol in free(term):
            raise NotProved(f"{symbol} is not arbitrary: it is free in {term}")


def _require_shows(record: _Record, formula: Term) -> None:
    if _without([record.conclusion], formula):
        raise NotProved(f"needed {formula}, but have {record.conclusion}")


def assume(formula: Term) -> Theorem:
    """A ⊢ A."""
    return _theorem([formula], formula)


def discharge(theorem: Theorem, formula: Term) -> Theorem:
    """From Γ, A ⊢ B: Γ ⊢ A → B."""
    given = _record(theorem)
    return _theorem(_without(given.hypotheses, formula), Implies(formula, given.conclusion), theorem)


def cut(theorem: Theorem, lemma: Theorem) -> Theorem:
    """From Γ, A ⊢ B and Δ ⊢ A: Γ, Δ ⊢ B."""
    given, shown = _record(theorem), _record(lemma)
    rest = _without(given.hypotheses, shown.conclusion)
    return _theorem([*rest, *shown.hypotheses], given.conclusion, lemma, theorem)


def specialise(theorem: Theorem, value: Term) -> Theorem:
    """From Γ ⊢ ∀i<n A(i): Γ, 0 ≤ t < n ⊢ A(t). With no limit, Γ ⊢ A(t)."""
    given = _record(theorem)
    if type(given.conclusion) is not ForAll:
        raise NotProved(f"{given.conclusion} is not a ∀")
    index, body, *limit = given.conclusion.args
    if sort_of(value) not in ("Int", sort_of(index)):
        raise IllFormed(f"{value} is {sort_of(value)}, and cannot replace {index}, which is {sort_of(index)}")
    in_range = [within(value, end) for end in limit]
    return _theorem([*given.hypotheses, *in_range], substitute(body, {index: value}), theorem)


def generalise(theorem: Theorem, index: Term, *limit: Term) -> Theorem:
    """From Γ, 0 ≤ i < n ⊢ A(i), with i free in neither Γ nor n: Γ ⊢ ∀i<n A(i). The limit is optional."""
    given = _record(theorem)
    rest = _without(given.hypotheses, *(within(index, end) for end in limit))
    _require_arbitrary(index, [*rest, *limit])
    return _theorem(rest, ForAll(index, given.conclusion, *limit), theorem)


def instantiate(theorem: Theorem, values: Mapping[Term, Term]) -> Theorem:
    """Replace symbols by terms and function symbols by abstractions, in the hypotheses too."""
    given, values = _record(theorem), dict(values)
    for name, value in values.items():
        is_function = type(name) is UndefinedFunction and type(value) is Abstraction
        symbols, term = (value.parameters, value.body) if is_function else ((name,), value)
        if any(type(symbol) is not sympy.Symbol for symbol in symbols):
            raise IllFormed(f"cannot replace {name}: a symbol takes a term, and a function an abstraction")
        for part in (*symbols, term):
            sort_of(part)
    hypotheses = [substitute(hypothesis, values) for hypothesis in given.hypotheses]
    return _theorem(hypotheses, substitute(given.conclusion, values), theorem)


def smt(goal: Term, *facts: Theorem) -> Theorem:
    """The goal, under the hypotheses of all the facts, if z3 refutes its negation."""
    _formulas(goal)
    given = [_record(fact) for fact in facts]
    query = obligation([record.conclusion for record in given], goal)
    refute(query)
    return _theorem([h for record in given for h in record.hypotheses], goal, *facts, query=query)


def induction(formula: Term, index: Term, base: Theorem, step: Theorem) -> Theorem:
    """From Γ ⊢ A(0) and Δ, 0 ≤ k, A(k) ⊢ A(k+1), with k not free in Δ: Γ, Δ, 0 ≤ k ⊢ A(k)."""
    if type(index) is not sympy.Symbol or sort_of(index) != "Int":
        raise IllFormed(f"induction needs an integer symbol, not {index}")
    rest = _without(_record(step).hypotheses, formula, le(0, index))
    _require_arbitrary(index, rest)
    _require_shows(_record(base), substitute(formula, {index: sympy.S.Zero}))
    _require_shows(_record(step), substitute(formula, {index: index + 1}))
    return _theorem([*_record(base).hypotheses, *rest, le(0, index)], formula, base, step)


def unfold(term: Term) -> Theorem:
    """The recursion that defines a power, or a sum, maximum, minimum or ∀ over a range."""
    sort_of(term)
    kind = type(term)
    if kind is Power:
        base, count = term.args
        first, start, longer = 0, eq(term, 1), eq(term, base * Power(base, count - 1))
    elif kind in (BigSum, BigMax, BigMin, ForAll) and len(term.args) == 3:
        index, body, count = term.args
        shorter, last = kind(index, body, count - 1), substitute(body, {index: count - 1})
        if kind is BigSum:
            first, start, longer = 0, eq(term, 0), eq(term, shorter + last)
        elif kind is ForAll:
            first, start, longer = 0, term, Iff(term, And(shorter, last))
        else:
            sign = 1 if kind is BigMax else -1
            first, start = 1, eq(term, substitute(body, {index: sympy.S.Zero}))
            longer = eq(sign * term, sympy.Max(sign * shorter, sign * last, evaluate=False))
    else:
        raise NotProved(f"{term} has no recursion to unfold")
    return _theorem([], And(Implies(le(count, first), start), Implies(lt(first, count), longer)))


def label(theorem: Theorem, name: str) -> Theorem:
    """The same theorem, as a named step."""
    given = _record(theorem)
    return _theorem(given.hypotheses, given.conclusion, theorem, step=name)


def conclude(theorem: Theorem, statement: Statement, title: str) -> Theorem:
    """The statement as a finished theorem, if this one shows its conclusion from its hypotheses alone."""
    given, hypotheses, conclusion = _record(theorem), dict(statement.hypotheses), statement.conclusion
    _require_shows(given, conclusion)
    if unstated := _without(given.hypotheses, *hypotheses.values()):
        raise NotProved(f"the proof rests on {unstated[0]}, which is not a hypothesis")
    return _theorem(hypotheses.values(), conclusion, theorem, title=title, names=tuple(hypotheses))
