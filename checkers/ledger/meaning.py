"""A sympy statement as a claim: interpret its symbols, check its hypotheses, and compare its conclusion's sides."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...models import MDP
from ..claims.comparisons import TOLERANCE, Comparison, assume, excess
from ..claims.declaration import Claim, claim

if TYPE_CHECKING:  # These load sympy, which most claims never need.
    from ...proofs import LazyTheorem, Statement
    from ...proofs.evaluation import Relation
    from ...proofs.terms import Term

ROUNDING = 1e-6  # In floats, a definition that fails by more than this share of its size is a fault.


class Disagreement(Exception):
    """The numeric code breaks a hypothesis that only defines its symbols. One of the two is wrong."""


@dataclass(frozen=True)
class Valuation:
    """A value for each symbol of a statement, computed from one case."""

    symbols: Mapping[str, Any]  # By name: a number, an array or a function.
    working: Mapping[str, Any] = field(default_factory=dict)  # Shown beside a counterexample.
    agrees: Sequence[tuple["Term", Any]] = ()  # Terms, with their values as other code computes them.
    samples: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # For each ∀ that has no limit.


@dataclass(frozen=True, eq=False)
class Meaning:
    """What the symbols of a statement mean on an MDP. The statement is a theorem's, or one that is to be refuted."""

    name: str
    theorem: "LazyTheorem | None"
    unproved: "Statement | None"
    conditions: tuple[str, ...]  # The hypotheses that a case may miss. All others are definitions.
    options: Mapping[str, Any]  # Of `claim`.
    valuations: Callable[..., Iterable[Valuation]]  # Of an MDP and the claim's inputs.

    @cached_property
    def statement(self) -> "Statement":
        """For a theorem, the statement that the kernel returns: the first use runs the proof."""
        statement = self.theorem.prove().statement if self.theorem else self.unproved
        assert statement, f"{self.name} has no statement"
        return statement

    @cached_property
    def claim(self) -> Claim:
        def holds(mdp: MDP, **inputs: Any) -> list[Comparison]:
            return [found for valuation in self.valuations(mdp, **inputs) for found in self._judged(mdp, valuation)]

        holds.__doc__ = self.valuations.__doc__
        return claim(holds, name=self.name, **self.options)

    def _judged(self, mdp: MDP, valuation: Valuation) -> Iterator[Comparison]:
        from ...proofs.evaluation import Interpretation

        values = {name: _value(given) for name, given in valuation.symbols.items()}
        fine, coarse = (
            Interpretation(values, tolerance=0 if mdp.is_exact else tolerance, samples=valuation.samples)
            for tolerance in (TOLERANCE, ROUNDING)
        )
        for name in self.conditions:
            assume(fine.value(self.statement.hypotheses[name]))
        for name, hypothesis in self.statement.hypotheses.items():
            if not coarse.value(hypothesis):
                broken = next(relation for relation in coarse.relations(hypothesis) if not relation.holds)
                sides = f"{broken.lhs} {broken.relation} {broken.rhs}"
                raise Disagreement(f"{self.name}: {name!r} needs {sides}, at {broken.indices}")
        for term, computed in valuation.agrees:
            value = fine.value(term)
            if abs(value - computed) > (0 if mdp.is_exact else ROUNDING * (1 + abs(value))):
                raise Disagreement(f"{self.name}: {term} is {value}, but the numeric code gives {computed}")
        by_formula: dict[Term, list[Relation]] = {}
        for relation in fine.relations(self.statement.conclusion):
            by_formula.setdefault(relation.formula, []).append(relation)
        for relations in by_formula.values():
            worst = max(relations, key=lambda x: (excess(x.relation, x.lhs, x.rhs), x.lhs != 0))
            yield Comparison(worst.lhs, worst.relation, worst.rhs, {**valuation.working, **_place(mdp, worst)})


def _value(given: Any) -> Any:
    """An array becomes a function of its indices, and NumPy's numbers become Python's."""
    if isinstance(given, np.ndarray) and given.ndim:
        return given.item
    return given.item() if isinstance(given, np.ndarray | np.generic) else given


def _place(mdp: MDP, relation: "Relation") -> dict[str, Any]:
    names = {"s": (*mdp.states, *mdp.terminals), "a": mdp.actions}
    return {f"at {index}": names[index][at] if index in names else at for index, at in relation.indices.items()}
