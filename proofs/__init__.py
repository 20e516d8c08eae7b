"""Statements in sympy, a small proof kernel, and theorems that hold for all numbers of states, actions and steps.

THEOREMS           each proved claim of the papers, by id: a LazyTheorem with .name, .doc, .assumed and .prove()
FALSE_STATEMENTS   the claims that they repair, by id: a Statement with .hypotheses and .conclusion
Theorem            what .prove() returns: .statement, .lemmas, .steps and .obligations

sympy loads with the first of these that is used, so the errors can be imported for nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import Contradictory, IllFormed, NotProved, ProofError, Undecided

if TYPE_CHECKING:
    from .evaluation import Interpretation
    from .kernel import Statement, Step, Theorem
    from .lazy import LazyTheorem
    from .notation import absolute, between, for_any, functions, indicator, integers, larger, over, power, reals
    from .papers import FALSE_STATEMENTS, THEOREMS
    from .tactics import Proof, at, termwise, theorem, unfolding, whole
    from .terms import And, Iff, Implies, Not, eq, le, lt

__all__ = [
    "FALSE_STATEMENTS", "THEOREMS", "And", "Contradictory", "Iff", "IllFormed", "Implies", "Interpretation",
    "LazyTheorem", "Not", "NotProved", "Proof", "ProofError", "Statement", "Step", "Theorem", "Undecided", "absolute",
    "at", "between", "eq", "for_any", "functions", "indicator", "integers", "larger", "le", "lt", "over", "power",
    "reals", "termwise", "theorem", "unfolding", "whole",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in ("kernel", "terms", "notation", "evaluation", "lazy", "tactics", "papers"):
            if name in (members := vars(import_module(f".{module}", __name__))):
                return members[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
