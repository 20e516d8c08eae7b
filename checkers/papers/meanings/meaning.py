"""A sympy statement as a claim: interpret its symbols, check its hypotheses, and compare its conclusion's sides."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ....models import MDP
from ....proofs import FALSE_STATEMENTS, THEOREMS, Interpretation, LazyTheorem, Statement
from ....proofs.evaluation import Relation
from ....proofs.terms import Term
from ...claims.claim import Claim, claim
from ...claims.comparisons import TOLERANCE, Comparison, assume, excess

ROUNDING = 1e-6  # In floats, a definition that fails by more than this share of its size is a fault.


class Disagreement(Exception):
    """The numeric code breaks a hypothesis that only defines its symbols. One of the two is wrong."""


@dataclass(frozen=True)
class Reading:
    """One interpretation of a statement on an MDP."""

    symbols: Mapping[str, Any]  # By name: a number, an array or a function.
    working: Mapping[str, Any] = field(default_factory=dict)  # Shown beside a counterexample.
    agrees: Sequence[tuple[Term, Any]] = ()  # Terms, with their values as other code computes them.
    samples: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # For each ∀ that has no limit.


@dataclass(frozen=True, eq=False)
class Meaning:
    name: str
    readings: Callable[..., Iterable[Reading]]  # Of an MDP and the claim's inputs.
    conditions: tuple[str, ...]  # The hypotheses that a case may miss. All others are definitions.
    options: Mapping[str, Any]  # Of `claim`.

    @property
    def theorem(self) -> LazyTheorem | None:
        return THEOREMS.get(self.name)

    @cached_property
    def statement(self) -> Statement:
        """For a theorem, the statement that the kernel returns: the first use runs the proof."""
        return self.theorem.prove().statement if self.theorem else FALSE_STATEMENTS[self.name]

    @cached_property
    def claim(self) -> Claim:
        def holds(mdp: MDP, **inputs: Any) -> list[Comparison]:
            return [found for reading in self.readings(mdp, **inputs) for found in self._judged(mdp, reading)]

        holds.__doc__ = self.readings.__doc__
        return claim(holds, name=self.name, **self.options)

    def _judged(self, mdp: MDP, reading: Reading) -> Iterator[Comparison]:
        values = {name: _value(given) for name, given in reading.symbols.items()}
        fine, coarse = (
            Interpretation(values, tolerance=0 if mdp.is_exact else tolerance, samples=reading.samples)
            for tolerance in (TOLERANCE, ROUNDING)
        )
        for name in self.conditions:
            assume(fine.value(self.statement.hypotheses[name]))
        for name, hypothesis in self.statement.hypotheses.items():
            if not coarse.value(hypothesis):
                broken = next(relation for relation in coarse.relations(hypothesis) if not relation.holds)
                sides = f"{broken.lhs} {broken.relation} {broken.rhs}"
                raise Disagreement(f"{self.name}: {name!r} needs {sides}, at {broken.indices}")
        for term, computed in reading.agrees:
            value = fine.value(term)
            if abs(value - computed) > (0 if mdp.is_exact else ROUNDING * (1 + abs(value))):
                raise Disagreement(f"{self.name}: {term} is {value}, but the numeric code gives {computed}")
        by_formula: dict[Term, list[Relation]] = {}
        for relation in fine.relations(self.statement.conclusion):
            by_formula.setdefault(relation.formula, []).append(relation)
        for relations in by_formula.values():
            worst = max(relations, key=lambda x: (excess(x.relation, x.lhs, x.rhs), x.lhs != 0))
            yield Comparison(worst.lhs, worst.relation, worst.rhs, {**reading.working, **_place(mdp, worst)})


def means(
    name: str, *, conditions: tuple[str, ...] = (), **options: Any
) -> Callable[[Callable[..., Iterable[Reading]]], Meaning]:
    """Decorate a function that yields readings. Its docstring describes the claim, and `options` are `claim`'s."""
    return lambda readings: Meaning(name, readings, conditions, {"unavailable": True, "cases": 10_000} | options)


def padded(mdp: MDP) -> MDP:
    """The statements give every state m actions. One that is not available becomes a copy of one that is."""
    if mdp.available.all():
        return mdp
    first = mdp.available.argmax(-1)[:, None]
    pairs = np.arange(mdp.n_states)[:, None], np.where(mdp.available, np.arange(mdp.n_actions), first)
    return MDP.from_storage(mdp.storage.map_arrays(lambda x: x[pairs]), mdp.gamma, mdp.start, names=mdp.names)


def symbols_of(mdp: MDP) -> dict[str, Any]:
    """For an MDP whose states offer every action."""
    sizes = {"n": mdp.n_states, "m": mdp.n_actions}
    return sizes | {"γ": mdp.gamma, "H": 1 / (1 - mdp.gamma), "P": mdp.transitions, "R": mdp.rewards, "μ": mdp.start}


def _value(given: Any) -> Any:
    """An array becomes a function of its indices, and NumPy's numbers become Python's."""
    if isinstance(given, np.ndarray) and given.ndim:
        return given.item
    return given.item() if isinstance(given, np.ndarray | np.generic) else given


def _place(mdp: MDP, relation: Relation) -> dict[str, Any]:
    names = {"s": (*mdp.states, *mdp.terminals), "a": mdp.actions}
    return {f"at {index}": names[index][at] if index in names else at for index, at in relation.indices.items()}
