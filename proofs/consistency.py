"""Hypotheses that contradict each other prove anything, so a theorem is searched for a contradiction.

Only `unsat` counts, on scripts that follow from the hypotheses at every size. So hypotheses that have a model are
never flagged. The converse cannot be had: whether they have one is undecidable.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import sympy
import z3

from . import quantified
from .errors import Contradictory
from .kernel import Theorem
from .notation import both
from .smt import obligation, solver_in
from .solving import answer
from .terms import Implies, Term, eq, free, lt, sort_of

# A search for what is not there may use its whole budget. The hardest contradiction in the tests needs under half.
RESOURCE_LIMIT = 500_000
MILLISECONDS = 3_000  # In nonlinear arithmetic z3 can run for long without counting.


def require_consistent(theorem: Theorem, title: str) -> None:
    """Raise Contradictory if a contradiction is found. It names only hypotheses that the search could not spare."""
    hypotheses = dict(theorem.statement.hypotheses)
    for refutes in _refutations(theorem) if hypotheses else ():
        if refutes(list(hypotheses.values())):
            for name in list(hypotheses):
                if refutes([formula for other, formula in hypotheses.items() if other != name]):
                    del hypotheses[name]
            raise Contradictory(title, tuple(hypotheses))


def _refutations(theorem: Theorem) -> Iterator[Callable[[Sequence[Term]], bool]]:
    """Ways to find that some formulas have no model: from them alone, then with the facts of each step of the proof."""
    yield lambda formulas: _unsatisfiable(quantified.script(formulas), lambda context: z3.SimpleSolver(ctx=context))
    fixed = frozenset().union(*map(free, theorem.hypotheses))
    for facts in dict.fromkeys([(theorem,), *theorem.solver_facts]):
        if any(fact.hypotheses for fact in facts):
            yield partial(_refuted_with, facts, fixed)


def _refuted_with(facts: Sequence[Theorem], fixed: frozenset[Term], formulas: Sequence[Term]) -> bool:
    """Each fact, as hypotheses → conclusion, is always true. An index that is not `fixed` may thus be taken as 0."""
    valid = [Implies(both(*fact.hypotheses), fact.conclusion) if fact.hypotheses else fact.conclusion for fact in facts]
    loose = frozenset().union(*map(free, valid)) - fixed
    zeros = [eq(x, 0) for x in sorted(loose, key=str) if type(x) is sympy.Symbol and sort_of(x) == "Int"]
    return _unsatisfiable(obligation([*formulas, *valid, *zeros], lt(0, 0)), solver_in)


def _unsatisfiable(script: str, make_solver: Callable[[z3.Context], z3.Solver]) -> bool:
    return answer(script, make_solver, rlimit=RESOURCE_LIMIT, timeout=MILLISECONDS) == "unsat"
