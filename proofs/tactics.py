"""Proofs as a few named steps. Nothing here is trusted: a fault can only make a proof fail.

`p.have(name, goal, *facts)` takes the goal's ∀, → and ∧ apart, reduces `max ≤ c` to each term, and hands the
rest to the solver with the facts. On the way it
- specialises each ∀ among the facts at the indices in scope that have the same limit,
- splits each sum in sight by linearity, and bounds each maximum and minimum by its terms at those indices,
- proves the hypotheses of each lemma used, from what is known or from the facts listed before it.
Hypotheses about numbers alone, such as 0 ≤ γ, are always at hand.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from inspect import getdoc
from itertools import product
from typing import Any

import sympy

from .countermodels import explained
from .errors import IllFormed, NotProved, Undecided
from .kernel import Statement, Theorem, assume, cut, discharge, generalise, induction, label, smt, specialise, unfold
from .lazy import LazyTheorem
from .notation import Range, as_function, visible
from .recursion import combined, max_least, max_upper, min_lower, sum_nonpositive, sum_zero
from .smt import encode
from .terms import (
    And,
    BigMax,
    BigMin,
    BigSum,
    Binder,
    ForAll,
    Implies,
    Term,
    eq,
    free,
    fresh,
    le,
    lt,
    memoised,
    sort_of,
    substitute,
    within,
)

# A theorem; a formula, which is a hypothesis or follows from the facts before it; the name of a hypothesis or
# step; a list or dict of facts; or a function that makes one in scope, as `termwise` and `at` return.
Fact = Any
Scope = tuple[tuple[Term, ...], ...]  # (index, limit), or (symbol,) if it has none


@dataclass(frozen=True)
class Proof:
    """A place in a proof: what is assumed there, which indices are fixed, and the steps so far."""

    given: tuple[Theorem, ...]
    scope: Scope = ()
    named: dict[str, Theorem] = field(default_factory=dict)

    def have(self, name: str, goal: Term, *facts: Fact, termwise: Range | None = None) -> Theorem:
        """Prove a named step. With `termwise`, compare the summands of sums over that range."""
        with _step(name):
            sort_of(goal)
            self.named[name] = label(self._show(goal, facts, termwise), name)
        return self.named[name]

    def induction(self, index: Term, last: Term, formula: Term) -> "Induction":
        """Begin to prove the formula for index = 0 … last. The result stands in the step from index < last."""
        inside = self._fixing(index, last)._assuming(formula)
        return Induction(inside.given, inside.scope, dict(self.named), outside=self, hypothesis=assume(formula))

    def _fixing(self, index: Term, *limit: Term) -> "Proof":
        inside = replace(self, scope=(*self.scope, (index, *limit)))
        return inside._assuming(within(index, *limit)) if limit else inside

    def _assuming(self, formula: Term) -> "Proof":
        return replace(self, given=(*self.given, assume(formula)))

    def _fresh(self, index: Term, goal: Term) -> Term:
        taken = free(goal).union(*(free(known.conclusion) for known in self.given))
        return fresh(index, taken | {symbol for symbol, *_ in self.scope})

    def _show(self, goal: Term, facts: Iterable[Fact], termwise: Range | None = None) -> Theorem:
        if type(goal) is ForAll:
            index, body, *limit = goal.args
            fixed = self._fresh(index, goal)
            shown = self._fixing(fixed, *limit)._show(substitute(body, {index: fixed}), facts, termwise)
            return generalise(shown, fixed, *limit)
        if type(goal) is Implies:
            premise, consequence = goal.args
            return discharge(self._assuming(premise)._show(consequence, [premise, *facts], termwise), premise)
        if type(goal) is And and (termwise or any(type(part) is ForAll for part in visible(goal))):
            return smt(goal, *(self._known(part) or self._show(part, facts, termwise) for part in goal.args))
        if termwise and termwise.indices:
            return self._termwise(goal, facts, termwise)
        if type(goal) is sympy.Le and type(goal.lhs) is BigMax:
            index, body, limit = goal.lhs.args
            fixed = self._fresh(index, goal)
            each = self._show(ForAll(fixed, le(substitute(body, {index: fixed}), goal.rhs), limit), facts)
            return self._justified(cut(max_least(f=as_function(body, index), n=limit, c=goal.rhs), each), [])
        return self._solve(goal, self._resolve(facts, []))

    def _solve(self, goal: Term, facts: list[Theorem]) -> Theorem:
        used = [known for known in self.given if _is_plain(known.conclusion)]
        used += [instance for fact in facts for instance in _instances(fact, self.scope)]
        terms, seen = [*visible(goal), *(x for fact in used for x in visible(fact.conclusion))], set()
        for term in terms:  # which grows, since a maximum's terms may be maxima
            if term not in seen and type(term) in (BigSum, BigMax, BigMin):
                seen.add(term)
                for law in _laws(term, self.scope):
                    used.append(law)
                    terms += visible(law.conclusion) if type(term) is not BigSum else []
        try:
            return smt(goal, *used)
        except NotProved as error:
            heard = [fact.conclusion for fact in used if not _instances(fact, self.scope)[1:]]  # A ∀, by its instances.
            raise explained(error, goal, heard) from None

    def _resolve(self, facts: Iterable[Fact], found: list[Theorem]) -> list[Theorem]:
        for fact in facts:
            if isinstance(fact, Theorem):
                found.append(self._justified(fact, found))
            elif isinstance(fact, str):
                if fact not in self.named:
                    raise NotProved(f"no hypothesis or earlier step is named {fact!r}")
                found.append(self.named[fact])
            elif isinstance(fact, sympy.Basic):
                found.append(self._known(fact) or self._show(fact, list(found)))
            elif callable(fact):
                self._resolve([fact(self)], found)
            elif isinstance(fact, Iterable):
                self._resolve(fact.values() if isinstance(fact, Mapping) else fact, found)
            else:
                raise IllFormed(f"{fact!r} is not a fact")
        return found

    def _justified(self, theorem: Theorem, facts: list[Theorem]) -> Theorem:
        """The theorem, rid of the hypotheses that are not assumed here."""
        assumed = {encode(known.conclusion) for known in self.given}
        for hypothesis in theorem.hypotheses:
            if encode(hypothesis) not in assumed:
                with _step("the hypothesis", hypothesis):
                    theorem = cut(theorem, self._known(hypothesis, *facts) or self._show(hypothesis, list(facts)))
        return theorem

    def _known(self, formula: Term, *facts: Theorem) -> Theorem | None:
        sort_of(formula)
        for scope in ((), self.scope):
            for known in (*self.given, *self.named.values(), *facts):
                for instance in _instances(known, scope):
                    if encode(instance.conclusion) == encode(formula):
                        return instance
        return None

    def _termwise(self, goal: Term, facts: Iterable[Fact], indices: Range) -> Theorem:
        if type(goal) not in (sympy.Eq, sympy.Le):
            raise NotProved(f"termwise shows = or ≤, not {goal}")
        (wanted, limit), *inner = indices.indices
        index, parts = self._fresh(wanted, goal), []
        for monomial in _monomials(goal.lhs - goal.rhs):
            factors = list(sympy.Mul.make_args(monomial))
            sums = [x for x in factors if type(x) is BigSum and x.args[2] == limit]
            if not sums:
                raise NotProved(f"{monomial} is not a multiple of a sum up to {limit}")
            chosen = max(sums, key=lambda x: x.args[0] == wanted)
            factors.remove(chosen)
            parts.append((sympy.Mul(*factors), substitute(chosen.args[1], {chosen.args[0]: index})))
        summand = sympy.Add(*(scale * body for scale, body in parts))
        relation, lemma = (eq, sum_zero) if type(goal) is sympy.Eq else (le, sum_nonpositive)
        each = self._show(ForAll(index, relation(summand, 0), limit), facts, Range(tuple(inner)))
        return smt(goal, cut(lemma(f=as_function(summand, index), n=limit), each), combined(index, limit, parts))


@dataclass(frozen=True, kw_only=True)
class Induction(Proof):
    """The step of an induction, in which `hypothesis` holds."""

    outside: Proof
    hypothesis: Theorem

    def close(self, name: str, *, base: Iterable[Fact], step: Iterable[Fact]) -> Theorem:
        """∀ index ≤ last, from facts that show the formula at 0, and at index + 1 given the hypothesis."""
        (index, last), formula = self.scope[-1], self.hypothesis.conclusion
        with _step(f"{name}, base"):
            first = self.outside._show(substitute(formula, {index: sympy.S.Zero}), list(base))
        with _step(f"{name}, step"):
            following = self._show(substitute(formula, {index: index + 1}), [self.hypothesis, *step])
        claim = Implies(lt(index, last + 1), formula)
        carried = discharge(discharge(following, formula), within(index, last))
        natural = induction(
            claim,
            index,
            smt(substitute(claim, {index: sympy.S.Zero}), first),
            smt(substitute(claim, {index: index + 1}), carried, assume(claim), assume(le(0, index))),
        )
        bounded = smt(formula, discharge(natural, le(0, index)), assume(within(index, last + 1)))
        self.outside.named[name] = label(generalise(bounded, index, last + 1), name)
        return self.outside.named[name]


def theorem(
    name: str, hypotheses: Mapping[str, Term], conclusion: Term, *, assumed: str = ""
) -> Callable[[Callable[[Proof], Fact]], LazyTheorem]:
    """Decorate a function that proves steps in a Proof, and returns the facts that give the conclusion."""

    def decorate(steps: Callable[[Proof], Fact]) -> LazyTheorem:
        def argument(goal: Statement) -> Theorem:
            given = {title: assume(formula) for title, formula in goal.hypotheses.items()}
            proof = Proof(tuple(given.values()), named=given)
            with _step(name):
                facts = [steps(proof) or []]
                with _step("the conclusion"):
                    return proof._known(goal.conclusion) or proof._show(goal.conclusion, facts)

        doc = " ".join((getdoc(steps) or "").split())
        built_in = (steps.__module__ or "").startswith(f"{__package__}.")
        return LazyTheorem(name, Statement(hypotheses, conclusion), argument, doc, assumed, built_in, steps)

    return decorate


def termwise(indices: Range, relation: Term, *facts: Fact) -> Fact:
    """A relation that is linear in sums over the indices, since the facts give it between the summands."""
    return lambda proof: proof._show(relation, facts, indices)


def whole(formula: Term, *facts: Fact) -> Fact:
    """A formula that follows without being taken apart, such as the ∀ that a fact has after its →."""
    return lambda proof: proof._solve(formula, proof._resolve(facts, []))


def at(fact: Fact, *values: Term) -> Fact:
    """A ∀, or each of several, at these values of its first indices."""
    terms = [sympy.sympify(value, strict=True) for value in values]
    if isinstance(fact, Theorem):
        return reduce(specialise, terms, fact)
    return lambda proof: [at(known, *terms) for known in proof._resolve([fact], [])]


def unfolding(*terms: Term) -> Fact:
    """One step of the recursion that defines each of these powers, sums or maxima."""
    return [unfold(term) for term in terms]


@contextmanager
def _step(*name: object) -> Iterator[None]:
    """Put the name in front of any error. A formula in it is printed only then, since sympy prints slowly."""
    try:
        yield
    except (IllFormed, NotProved, Undecided) as error:
        error.args = (f"{' '.join(map(str, name))}: {error}",)
        raise


@memoised
def _is_plain(formula: Term) -> bool:
    return not formula.atoms(Binder) and all(symbol.is_Symbol is True for symbol in free(formula))


@memoised
def _instances(fact: Theorem, scope: Scope) -> tuple[Theorem, ...]:
    """The fact, its conjuncts that hold a ∀, and its instances at the indices in scope."""
    formula, parts = fact.conclusion, []
    if type(formula) is And and any(type(part) is ForAll for part in formula.args):
        parts = _conjuncts(fact)
    elif type(formula) is ForAll:
        index, _, *limit = formula.args
        fitting = [symbol for symbol, *end in scope if end == limit and (limit or symbol == index)]
        parts = [_specialised(fact, symbol) for symbol in fitting]
    return (fact, *(instance for part in parts for instance in _instances(part, scope)))


_specialised = memoised(specialise)


@memoised
def _conjuncts(fact: Theorem) -> list[Theorem]:
    return [smt(part, fact) for part in fact.conclusion.args]


def _laws(term: Term, scope: Scope) -> list[Theorem]:
    """A sum split by linearity, or a maximum or minimum against its terms at the indices in scope."""
    if type(term) is BigSum:
        return _linearity(term)
    return [_against_its_term(term, j) for j, *end in scope if end == [term.args[2]]]


@memoised
def _against_its_term(extreme: Term, j: Term) -> Theorem:
    index, body, limit = extreme.args
    return (max_upper if type(extreme) is BigMax else min_lower)(f=as_function(body, index), n=limit, j=j)


@memoised
def _linearity(total: Term) -> list[Theorem]:
    """Nothing, for a sum that has neither parts nor a constant factor."""
    (index, body, limit), parts = total.args, []
    for monomial in _monomials(body):
        factors = sympy.Mul.make_args(monomial)
        varying = sympy.Mul(*(factor for factor in factors if index in free(factor)))
        parts.append((sympy.Mul(*(factor for factor in factors if index not in free(factor))), varying))
    return [] if [scale for scale, _ in parts] == [1] else [combined(index, limit, parts)]


@memoised
def _monomials(term: Term) -> list[Term]:
    if term.is_Add:
        return [monomial for part in term.args for monomial in _monomials(part)]
    if term.is_Mul:
        return [sympy.Mul(*factors) for factors in product(*map(_monomials, term.args))]
    return [] if term == 0 else [term]
