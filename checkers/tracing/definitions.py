"""The symbols for a claim's inputs and for what the solvers return, with the hypotheses that say what they are.

Each symbol's value on a case comes from the numeric code, so that `agreement` can check those hypotheses.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sympy

from ...models import MDP, Rational, backup, evaluate, greedy, solve, uniform, worst
from ...proofs import vocabulary as words
from ...proofs.notation import absolute, between, both
from ...proofs.terms import Abstraction, Implies, Not, Term, eq, free, le, lt, substitute
from ...proofs.vocabulary import SA, A, Hypotheses, S, Z, a, m, s, z, γ
from ..claims import Perturbed
from ..claims.domain import GAMMA, REWARDS, START, Domain
from ..claims.spaces import Box, Simplex
from .graph import Shape
from .symbols import Indexed, Indices, Reading, Symbols, new_indices, range_of, rational
from .tracer import ENDS, TRANSITIONS

Entries: TypeAlias = Callable[[Indices], Term]  # The term for each entry of an array.

STATES: Shape = ("n",)
PAIRS: Shape = ("n", "m")
MOVES: Shape = ("n", "m", "n")
ZERO = Indexed(sympy.Integer(0), (s,), "0")


class Model(NamedTuple):
    """The terms of an MDP. Values do not depend on the start, and visits do not depend on the rewards."""

    transitions: Indexed
    gamma: Indexed
    rewards: Indexed | None = None
    start: Indexed | None = None

    def on(self, reading: Reading) -> MDP:
        rows = reading.array(self.transitions)
        rewards = reading.array(self.rewards) if self.rewards else 0 * rows[..., 0]
        start = reading.array(self.start) if self.start else 0
        return MDP(rows, rewards, reading.array(self.gamma)[()], start, ends=1 - rows.sum(-1))

    def fitted(self, formula: Term, tables: dict[Term, Indexed]) -> Term:
        """A formula in the vocabulary's symbols, for this MDP and with these tables in place of its own."""
        parts = {words.P: self.transitions, words.R: self.rewards, words.μ: self.start} | tables
        return substitute(
            formula, {γ: self.gamma.term} | {f: Abstraction(x.indices, x.term) for f, x in parts.items() if x}
        )


class Definitions:
    """Each method that returns a symbol makes it once, so equal arguments give the same symbol."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.symbols = domain, Symbols(list(domain.inputs))
        self.input, self.uniform = cache(self._input), cache(self._uniform)
        self.optimal_policy = cache(self._optimal_policy)
        self.values, self.visitation = cache(self._values), cache(self._visitation)
        self._backups: dict[tuple[Model, Indexed], Indexed] = {}
        self._greedy: dict[Indexed, Indexed] = {}
        self._reciprocals: dict[tuple[Indexed, tuple[Term, ...]], Indexed] = {}
        self._primes: dict[Model, str] = {}

    def _input(self, name: str, shape: Shape) -> Entries:
        """An input, or a part of the MDP."""
        kind, symbols = self.domain.inputs.get(name), self.symbols
        if name == ENDS:
            return lambda at: 1 - Indexed(Z.sum(self.input(TRANSITIONS, MOVES)((s, a, z))), (s, a), "")(*at)
        own = {TRANSITIONS: "P", REWARDS: "R", GAMMA: "γ", START: "μ"}.get(name) or symbols.inputs[name]
        if isinstance(kind, Perturbed):
            models = [other for other, x in self.domain.inputs.items() if isinstance(x, Perturbed)]
            own = "P" + "′" * (1 + models.index(name))

        def value(key: tuple[Any, ...], reading: Reading) -> Any:
            x = reading.case.inputs[name] if kind else getattr(reading.case.mdp, name.removeprefix("mdp."))
            return np.asarray(x.transitions if isinstance(x, MDP) else x)[key]

        table = self.family(own, shape, value)
        if name == TRANSITIONS or isinstance(kind, Perturbed):
            self._model(Indexed(table((s, a, z)), (s, a, z), own), kind)
        elif isinstance(space := self.domain.spaces[name], Simplex):
            symbols.add(_distribution(own, shape, space, table), symbols.given)
        else:
            self._range(name, own, shape, space, table)
        return table

    def family(self, name: str, shape: Shape, value: Callable[[tuple[Any, ...], Reading], Any]) -> Entries:
        """Symbols for an array: φ0, φ1, … along its fixed axes. `value` gets the index of one symbol's part of it."""
        tables = {}
        for at in new_indices(shape):
            fixed = tuple(k for k in at if isinstance(k, int))
            digits = "".join(str(k) for k, axis in zip(at, shape) if isinstance(axis, int) and axis > 1)
            key = tuple(k if isinstance(k, int) else slice(None) for k in at)
            long = tuple(axis for axis in shape if isinstance(axis, str))
            tables[fixed] = self.symbols.declare(
                self.symbols.name(name + digits) if digits else name, long, partial(value, key)
            )
        return lambda at: tables[tuple(k for k in at if isinstance(k, int))](*(k for k in at if not isinstance(k, int)))

    def _model(self, rows: Indexed, kind: object) -> None:
        """State what the MDP's transitions are, or those of a `Perturbed` input."""
        stated = words.transitions(rows)
        if isinstance(kind, Perturbed):
            own = self.input(TRANSITIONS, MOVES)((s, a, z))
            stated[f"rows of {rows} sum to what those of P do"] = SA.all(eq(Z.sum(rows(s, a, z)), Z.sum(own)))
            distance = Z.sum(absolute(rows(s, a, z) - own))
            stated[f"{rows} is within {kind.epsilon} of P"] = SA.all(le(distance, 2 * rational(kind.epsilon)))
        elif not self.domain.may_end:
            del stated["rows of P sum to at most 1"]
            stated["rows of P sum to 1"] = SA.all(eq(Z.sum(rows(s, a, z)), 1))
        self.symbols.add(stated, self.symbols.given)

    def _range(self, name: str, own: str, shape: Shape, box: Box, table: Entries) -> None:
        """State the bounds of the array `name`, whose symbol is `own`."""
        symbols, low, high = self.symbols, rational(box.low), rational(box.high)
        entries = [(range_of(at), table(at)) for at in new_indices(shape)]
        bounds = {f"{own} is at least {low}": both(*(over.all(le(low, x)) for over, x in entries))}
        bounds[f"{own} is at most {high}"] = both(*(over.all(le(x, high)) for over, x in entries))
        if name == GAMMA:
            symbols.add(words.DISCOUNT if high < 1 else {"γ lies in [0, 1]": between(0, γ, 1)}, symbols.given)
            bounds = {title: bound for title, bound in bounds.items() if bound not in (le(0, γ), le(γ, 1))}
        symbols.add(bounds, symbols.given, None if name == GAMMA and GAMMA in self.domain.stated else symbols.optional)

    def check(self, role: str, x: Indexed, ends: Indexed | None) -> None:
        """An expression is used as a policy, a start, a discount or a model, so it must be shown to be one."""
        if role == "policy":
            self.symbols.require(words.policy(x))
        elif role == "start":
            self.symbols.require(_distribution(str(x), STATES, Simplex("s"), lambda at: x(*at)))
        elif role == "discount" and x.term != γ and not (x.term.is_Rational and 0 <= x.term < 1):
            self.symbols.require({f"{x} is a discount": substitute(both(*words.DISCOUNT.values()), {γ: x.term})})
        elif ends and x.term != words.P(s, a, z):
            totals = SA.all(eq(Z.sum(x(s, a, z)), 1 - ends(s, a)))
            self.symbols.require(words.transitions(x) | {f"rows of {x} leave the chance of ending": totals})

    def _mark(self, model: Model) -> str:
        """No prime for the claim's own MDP, and one more for each other."""
        own = {words.P(s, a, z), γ, words.R(s, a), words.μ(s)}
        if all(part.term in own for part in model if part):
            return ""
        return self._primes.setdefault(model, "′" * (len(self._primes) + 1))

    def _backs_up(self, model: Model, q: Indexed, v: Indexed) -> None:
        (equation,) = words.backs_up(words.Q, words.V).values()
        self.symbols.add({f"{q} backs up {v}": model.fitted(equation, {words.Q: q, words.V: v})})
        self._backups[model, v] = q

    def backup(self, model: Model, v: Indexed, name: str | None) -> Indexed:
        if (model, v) not in self._backups:
            name = self.symbols.name(name or "Q" + self._mark(model) + f"^{v}" * v.is_symbol)
            q = self.symbols.declare(name, PAIRS, lambda reading: backup(model.on(reading), reading.array(v)))
            self._backs_up(model, q, v)
        return self._backups[model, v]

    def _values(self, model: Model, how: Indexed | str, horizon: int | None) -> tuple[Indexed, Indexed]:
        """V and Q: of a policy, or those that "solve" or "worst" finds."""
        upper = "*" if how == "solve" else "^min" if how == "worst" else f"^{_short(how)}"
        earlier = self.values(model, how, horizon - 1)[0] if horizon and horizon > 1 else ZERO

        def part(name: str, shape: Shape) -> Indexed:
            spelt = self.symbols.name(name.upper() + _lowered(horizon) + self._mark(model) + upper)
            return self.symbols.declare(
                spelt, shape, lambda reading: getattr(_solved(reading, model, how, horizon), name)
            )

        v = part("v", STATES)
        if horizon == 1 and model.rewards:
            q = model.rewards
        else:
            self._backs_up(model, q := part("q", PAIRS), earlier if horizon else v)
        if isinstance(how, Indexed):
            self.symbols.add(words.averages(v, q, how))
        else:
            self.symbols.add((words.maximises if how == "solve" else words.minimises)(v, q))
        return v, q

    def _visitation(self, model: Model, policy: Indexed, horizon: int | None) -> Indexed:
        if horizon == 1 and model.start:
            return model.start
        name = self.symbols.name(f"d{_lowered(horizon)}{self._mark(model)}^{_short(policy)}")
        d = self.symbols.declare(name, STATES, lambda reading: _solved(reading, model, policy, horizon).visitation)
        earlier = self.visitation(model, policy, horizon - 1) if horizon else d
        # d = μ + γ·Pπᵀ·d. Over a horizon, the d on the right is that of one step fewer.
        flow = Z.all(eq(words.V(z), words.μ(z) + γ * words.inflow(words.d)))
        definition = model.fitted(flow, {words.V: d, words.d: earlier, words.π: policy})
        self.symbols.add({f"{d} counts visits under {policy}": definition})
        return d

    def _policy(self, name: str, meaning: Callable[[Reading], Any]) -> Indexed:
        policy = self.symbols.declare(self.symbols.name(name), PAIRS, meaning)
        self.symbols.add(words.policy(policy))
        return policy

    def greedy(self, q: Indexed, name: str | None) -> Indexed:
        """The statement is about every greedy policy, and so about the one that breaks ties as `greedy` does."""
        if q not in self._greedy:
            self._greedy[q] = policy = self._policy(
                name or "π", lambda reading: greedy(reading.case.mdp, reading.array(q))
            )
            self.symbols.add(words.greedy_for(policy, q))
        return self._greedy[q]

    def _optimal_policy(self, model: Model, how: str, horizon: int | None) -> Indexed:
        v, q = self.values(model, how, horizon)
        name = "π" + _lowered(horizon) + self._mark(model) + ("*" if how == "solve" else "^min")
        policy = self._policy(name, lambda reading: _solved(reading, model, how, horizon).policy)
        self.symbols.add({f"{policy} attains {v}": S.all(eq(A.sum(policy(s, a) * q(s, a)), v(s)))})
        return policy

    def _uniform(self) -> Indexed:
        policy = self._policy("u", lambda reading: uniform(reading.case.mdp))
        self.symbols.add({f"{policy} is uniform": SA.all(eq(m * policy(s, a), 1))})
        return policy

    def reciprocal(self, divisor: Indexed, conditions: tuple[Term, ...]) -> Term:
        """1/D at the divisor's own indices. The kernel has no division, so this is a new symbol H with D·H = 1.

        Where a branch may be what keeps D from 0, H is defined only on that branch.
        """
        shape = tuple(limit.name for _, limit in range_of(divisor.indices).indices)
        (at,) = new_indices(shape)
        plain = Indexed(divisor(*at), at, divisor.label)
        is_horizon = plain.term == 1 - γ and self.domain.gamma[1] < 1
        if is_horizon or not any(free(condition) & free(plain.term) for condition in conditions):
            conditions = ()
        if (plain, conditions) not in self._reciprocals:
            inverted = np.frompyfunc(lambda x: 1 / x if x else Rational(0), 1, 1)
            name = "H" if is_horizon else self.symbols.name("H")
            self._reciprocals[plain, conditions] = H = self.symbols.declare(
                name, shape, lambda reading: inverted(reading.array(plain))
            )
            what, over = "1−γ" if is_horizon else str(plain), range_of(at)
            on_branch = {"the branch is taken": both(*conditions)} if conditions else {}
            self.symbols.owe(f"{what} is not 0", over.all(Not(eq(plain.term, 0))), on_branch)
            definition = guarded(conditions, over.all(eq(plain.term * H.term, 1)))
            self.symbols.add(words.HORIZON if is_horizon else {f"{H} is 1 over {what}": definition})
        return self._reciprocals[plain, conditions](*divisor.indices)


def guarded(conditions: tuple[Term, ...], formula: Term) -> Term:
    return Implies(both(*conditions), formula) if conditions else formula


def _distribution(name: str, shape: Shape, space: Simplex, table: Entries) -> Hypotheses:
    entries = [(range_of(at), table(at)) for at in new_indices(shape)]
    if shape == STATES:
        (formula,) = words.START.values()
        stated = {f"{name} is a distribution": substitute(formula, {words.μ: Abstraction((s,), table((s,)))})}
    elif shape == PAIRS:
        stated = words.policy(Indexed(table((s, a)), (s, a), name))
    else:
        totals = (
            range_of(row).all(eq(sum(range_of(k).sum(table(row + k)) for k in new_indices(shape[-1:], row)), 1))
            for row in new_indices(shape[:-1])
        )
        stated = {f"{name} is not negative": both(*(over.all(le(0, x)) for over, x in entries))}
        stated[f"{name} sums to 1"] = both(*totals)
    if space.positive:
        stated[f"{name} is positive"] = both(*(over.all(lt(0, x)) for over, x in entries))
    if space.deterministic:
        stated[f"{name} is deterministic"] = both(*(over.all(eq(x**2, x)) for over, x in entries))
    return stated


def _solved(reading: Reading, model: Model, how: Indexed | str, horizon: int | None) -> Any:
    if isinstance(how, Indexed):
        return evaluate(model.on(reading), reading.array(how), horizon)
    return (solve if how == "solve" else worst)(model.on(reading), horizon)


def _short(policy: object) -> str:
    """What to write above V. An expression that no variable holds is ν."""
    return "ν" if " " in str(policy) else str(policy)


def _lowered(horizon: int | None) -> str:
    return str(horizon or "").translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
