"""How to compute each symbol that a statement's hypotheses define.

The vocabulary's definitions go to the numeric code: `values` to `evaluate`, `optimal` to `solve`, and so on. They are
recognised by their formulas, so one that was typed out counts too. Any other equation is solved as it stands. None of
this is trusted, since a case counts only once every hypothesis has been checked on it exactly.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from ...models import MDP, evaluate, greedy, solve, worst
from ...models.arithmetic import zeros
from ...proofs import vocabulary as words
from ...proofs.evaluation import Interpretation
from ...proofs.kernel import Statement
from ...proofs.smt import encode
from ...proofs.terms import BigSum, Term, free
from ..claims.spaces import shape_of
from .clauses import STEPS, Clause, axes_of, clauses, is_about_an_mdp, name_of, names_in
from .equations import as_symbol, solved
from .padding import padded

Values = dict[str, Any]  # By the symbol's name: a number, an array or a function.

# The symbols that stand for parts of the MDP itself, with their axes.
PARTS = {"n": "", "m": "", "γ": "", "P": "sas", "R": "sa", "μ": "s"}


class Definition(NamedTuple):
    gives: tuple[str, ...]
    needs: frozenset[str]
    compute: Callable[[MDP, Values], Mapping[str, Any] | None]  # None if the case gives them no value.


def _optimum(is_best: bool, v: str, q: str, reward: str, mdp: MDP, values: Values) -> Values:
    found = (solve if is_best else worst)(padded(mdp).replace(rewards=values[reward]))
    return {v: found.v, q: found.q}


def _values(v: str, q: str, reward: str, policy: str, mdp: MDP, values: Values) -> Values:
    found = evaluate(padded(mdp).replace(rewards=values[reward]), values[policy])
    return {v: found.v, q: found.q}


def _visitation(visits: str, policy: str, mdp: MDP, values: Values) -> Values:
    return {visits: evaluate(padded(mdp), values[policy]).visitation}


def _greedy(policy: str, q: str, mdp: MDP, values: Values) -> Values:
    return {policy: greedy(mdp, values[q])}


def _bound(name: str, below: list[Term], mdp: MDP, values: Values) -> Values:
    """A symbol that bounds some terms is raised until it does. A drawn one would seldom be just large enough."""
    reading = interpretation(values)
    return {name: max([values[name], *(x.lhs for formula in below for x in reading.relations(formula))])}


def _solution(equations: list[Term], axes: Mapping[str, str], mdp: MDP, values: Values) -> Mapping[str, Any] | None:
    """Entries that the equations leave open keep the values that were drawn for them."""
    shapes = {name: shape_of(letters, mdp.n_states, mdp.n_actions) for name, letters in axes.items()}
    first = {name: np.asarray(zeros(shape, mdp.rewards) + values.get(name, 0)) for name, shape in shapes.items()}
    return solved(equations, first, {name: as_symbol(x) for name, x in values.items()}, mdp.gamma**0)


def interpretation(values: Values, **options: Any) -> Interpretation:
    return Interpretation({name: as_symbol(x) for name, x in values.items()}, **options)


@dataclass
class Plan:
    """The definitions of a statement's symbols, less those that are `given`."""

    statement: Statement
    given: frozenset[str]

    def __post_init__(self) -> None:
        hypotheses = self.statement.hypotheses
        self.axes = axes_of(self.statement)
        self.clauses = [clause for title, formula in hypotheses.items() for clause in clauses(title, formula)]
        self.used: set[Clause] = set()  # As a definition, so that a case meets it by construction.
        self.definitions: list[Definition] = []
        self.open = self.axes.keys() - self.given  # The symbols that need values of their own, if only to start from.
        self._equations: dict[str, list[Clause]] = {}
        self._texts = {encode(clause.formula): clause for clause in self.clauses}

        equations = [clause for clause in self.clauses if type(clause.body) is sympy.Eq]
        self._explicit = {name_of(x.body.lhs) for x in equations if x.is_whole(x.body.lhs)} - {"n", "m"} - self.given
        own = {name for name, axes in PARTS.items() if self.axes.get(name) == axes} - self._explicit
        self.parts = own - self.given if is_about_an_mdp(self.statement) else set()
        self.open -= self.parts
        if {"P", "γ"} <= self.parts:
            self._use_the_numeric_code()
        for clause in sorted(equations, key=lambda x: not name_of(x.body.lhs)):
            if clause not in self.used:
                self._solve_for_a_symbol(clause)
        self._group_equations()
        self._raise_bounds()
        self.definitions = sorted(self.definitions, key=lambda each: len(self._behind(each.gives)))

    def values_on(self, mdp: MDP, given: Mapping[str, Any]) -> Values | None:
        """Every symbol's value, or None if some equation has no solution on this case."""
        whole = padded(mdp)
        parts = mdp.n_states, mdp.n_actions, mdp.gamma, whole.transitions, whole.rewards, mdp.start
        values = {name: x for name, x in zip(PARTS, parts) if name in self.parts} | dict(given)
        for definition in self.definitions:
            if (computed := definition.compute(mdp, values)) is None:
                return None
            values |= computed
        return values

    def instances(
        self, definition: Callable[..., words.Hypotheses], *arities: int
    ) -> dict[tuple[str, ...], list[Clause]]:
        """The names of the functions for which the hypotheses include this definition of the vocabulary's."""
        found = {}
        for clause in self.clauses:
            calls = {(call.func, len(call.args)) for call in clause.body.atoms(AppliedUndef)}
            for functions in product(*([f for f, count in calls if count == arity] for arity in arities)):
                texts = [encode(x.formula) for named in definition(*functions).items() for x in clauses(*named)]
                if all(text in self._texts for text in texts):
                    found[tuple(f.name for f in functions)] = [self._texts[text] for text in texts]
        return dict(sorted(found.items()))

    def _use_the_numeric_code(self) -> None:
        """Hand each Bellman equation, greedy policy and visitation among the hypotheses to its solver."""
        policies = {name for (name,) in self.instances(words.policy, 2)} | self.given
        averages = {key: x for key, x in self.instances(words.averages, 1, 2, 2).items() if key[2] in policies}
        best, least = self.instances(words.maximises, 1, 2), self.instances(words.minimises, 1, 2)
        for (q, v, reward), backup in self.instances(words.backs_up, 2, 1, 2).items():
            for extremes in best, least:
                if (v, q) in extremes:
                    self._define(
                        (v, q), {reward}, partial(_optimum, extremes is best, v, q, reward), backup + extremes[v, q]
                    )
            for (*tables, policy), mean in averages.items():
                if tables == [v, q]:
                    self._define((v, q), {reward, policy}, partial(_values, v, q, reward, policy), backup + mean)
        attaining = {(policy, q): x for (v, q, policy), x in averages.items() if (v, q) in best}
        for (policy, q), stated in (attaining | self.instances(words.greedy_for, 2, 2)).items():
            if policy not in self._explicit:
                self._define((policy,), {q}, partial(_greedy, policy, q), stated)
        for (visits, policy), stated in self.instances(words.visitation, 1, 2).items():
            if policy in policies and "μ" in self.parts:
                self._define((visits,), {policy}, partial(_visitation, visits, policy), stated)

    def _define(self, gives: tuple[str, ...], needs: set[str], compute: Any, stated: Iterable[Clause]) -> None:
        """Unless a symbol has a definition already, or would depend on itself."""
        if self.open.issuperset(gives) and self._behind(needs).isdisjoint(gives):
            self.definitions.append(Definition(gives, frozenset(needs), compute))
            self.open.difference_update(gives)
            self.used.update(stated)

    def _behind(self, names: Iterable[str]) -> set[str]:
        """These symbols, and all that they are computed from."""
        needs = {name: each.needs.union(each.gives) for each in self.definitions for name in each.gives}
        needs |= {name: frozenset(names_in(*(x.formula for x in own))) for name, own in self._equations.items()}
        found: set[str] = set()
        waiting = set(names)
        while waiting:
            found |= waiting
            waiting = set().union(*(needs.get(name, ()) for name in waiting)) - found
        return found

    def _solve_for_a_symbol(self, clause: Clause) -> None:
        """Its left side if that is a symbol. Otherwise one that nothing else defines or bounds, if there is one."""
        lhs, rhs = clause.body.args
        if type(lhs) is BigSum and rhs == 1 and self.axes.get(name_of(lhs.args[1]), "")[-1:] in ("s", "a"):
            return  # It says that a function is a distribution, and those are drawn.
        real = {x.name for x in free(clause.body) if x.is_integer is not True} | {name_of(lhs)}
        choices = (real & self.open) - (self._equations.keys() - {name_of(lhs)})
        bounded = {name_of(side) for x in self.clauses if type(x.body) in (sympy.Le, sympy.Lt) for side in x.body.args}
        computed = {name for each in self.definitions for name in each.gives}
        for name in sorted(choices, key=lambda x: (x != name_of(lhs), x in bounded, x not in names_in(lhs), x)):
            if name not in self._behind(self._behind(names_in(clause.formula)) & computed):
                self._equations.setdefault(name, []).append(clause)
                self.used.add(clause)
                places = [x for x in clause.body.atoms(AppliedUndef, sympy.Symbol) if x.name == name]
                is_recursion = STEPS in self.axes[name] and len(places) > 1  # It leaves its first values open.
                self.open -= {name} if any(map(clause.is_whole, places)) and not is_recursion else set()
                return

    def _group_equations(self) -> None:
        """Symbols whose equations hold each other are solved together."""
        behind = {name: self._behind([name]) for name in self._equations}
        groups = (tuple(x for x in behind if x in own and name in behind[x]) for name, own in behind.items())
        for group in dict.fromkeys(groups):
            formulas = [clause.formula for name in group for clause in self._equations[name]]
            compute = partial(_solution, formulas, {name: self.axes[name] for name in group})
            self.definitions.append(Definition(group, frozenset(names_in(*formulas)), compute))

    def _raise_bounds(self) -> None:
        """Define each drawn number that a hypothesis puts above some table, as ε is in |V − V*| ≤ ε."""
        for name in sorted(name for name in self.open - self._equations.keys() if not self.axes[name]):
            bounds = [x for x in self.clauses if type(x.body) is sympy.Le and name_of(x.body.rhs) == name]
            below = [x for x in bounds if x.body.lhs.atoms(AppliedUndef) and not x.body.rhs.is_integer]
            needs = names_in(*(x.formula for x in below)) - {name}
            if below and name not in self._behind(needs) | names_in(*(x.body.lhs for x in below)):
                compute = partial(_bound, name, [clause.formula for clause in below])
                self.definitions.append(Definition((name,), frozenset(needs), compute))
