"""A statement's hypotheses as single comparisons, and the axes of its symbols."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import sympy
from sympy.core.function import AppliedUndef

from ...proofs.kernel import Statement
from ...proofs.terms import And, Binder, ForAll, Term, free, fresh, substitute
from ...proofs.vocabulary import P, m, n

# The length of an axis that counts neither states nor actions, such as time. A step t is drawn up to 4, and a formula
# may read t + 1.
STEPS = "6"


class Clause(NamedTuple):
    """What a hypothesis says once its ∧ and ∀ are taken off."""

    title: str
    body: Term
    ranges: tuple[tuple[Term, ...], ...]  # Of its ∀, outermost first: an index and its limit, if it has one.

    @property
    def formula(self) -> Term:
        return reduce(lambda body, bound: ForAll(bound[0], body, *bound[1:]), reversed(self.ranges), self.body)

    def is_whole(self, term: Term) -> bool:
        """Whether the term is a symbol at every one of the clause's indices, as V(s) is under ∀s, and V(0) is not."""
        indices = [bound[0] for bound in self.ranges]
        return bool(name_of(term)) and sorted(term.args, key=str) == sorted(indices, key=str)


def clauses(title: str, formula: Term, ranges: tuple[tuple[Term, ...], ...] = ()) -> Iterator[Clause]:
    if type(formula) is And:
        for part in formula.args:
            yield from clauses(title, part, ranges)
    elif type(formula) is ForAll:
        index, body, *limit = formula.args
        yield from clauses(title, body, (*ranges, (index, *limit)))
    elif type(formula) in (sympy.Ge, sympy.Gt):
        flipped = sympy.Le if type(formula) is sympy.Ge else sympy.Lt
        yield Clause(title, flipped(formula.rhs, formula.lhs, evaluate=False), ranges)
    else:
        yield Clause(title, formula, ranges)


def name_of(term: Term) -> str:
    """Of a symbol, or of the function that the term applies. Any other term has none."""
    return term.name if type(term) is sympy.Symbol or isinstance(term, AppliedUndef) else ""


def names_in(*terms: Term) -> set[str]:
    return {symbol.name for term in terms for symbol in free(term)}


def with_free_conclusion(statement: Statement) -> Statement:
    """A conclusion that begins "for any x" says the same with x as a new free symbol, which can be drawn."""
    conclusion = statement.conclusion
    while type(conclusion) is ForAll and not conclusion.args[2:]:
        index, body = conclusion.args
        taken = free(conclusion).union(*map(free, statement.hypotheses.values()))
        conclusion = substitute(body, {index: fresh(index, taken)})
    return Statement(statement.hypotheses, conclusion)


def is_about_an_mdp(statement: Statement) -> bool:
    """Then n and m count its states and actions."""
    symbols = free(And(*statement.hypotheses.values(), statement.conclusion))
    return n in symbols and m in symbols and (P in symbols or any("sa" in x for x in _axes(statement, True).values()))


def axes_of(statement: Statement) -> dict[str, str]:
    """For each symbol, a letter for each argument, as `Table` spells them."""
    return _axes(statement, is_about_an_mdp(statement))


def _axes(statement: Statement, has_mdp: bool) -> dict[str, str]:
    letters = {n: "s", m: "a"} if has_mdp else {}
    found: dict[str, str] = {}

    def visit(term: Term, indices: dict[Term, str]) -> None:
        if isinstance(term, Binder):
            index, body, *limit = term.args
            visit(body, indices | {index: letters.get(limit[0], STEPS) if limit else STEPS})
            term = sympy.Tuple(*limit)
        elif (name := name_of(term)) and term not in indices:
            here = [indices.get(argument, STEPS) for argument in term.args]
            found[name] = "".join(map(max, found.get(name, here), here))  # A letter wins over a digit.
        for argument in term.args:
            visit(argument, indices)

    for formula in (*statement.hypotheses.values(), statement.conclusion):
        visit(formula, {})
    return found
