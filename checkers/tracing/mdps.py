"""The MDP that a claim sees while it is traced, and what the solvers return for it.

A claim that is declared `batched` is traced as it is judged: on a batch of one. That axis is taken off whatever goes
into a solver and put on whatever comes out, so the solvers' nodes are always those of one MDP.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...models import (
    MDP,
    Regulariser,
    Softmax,
    backup,
    evaluate,
    evaluate_average,
    greedy,
    linear_solve,
    markov_chain,
    policy_gradient,
    solve,
    solve_average,
    uniform,
    worst,
)
from ...models.solvers.bellman import checked_horizon
from . import operations as ops
from .arrays import Traced, as_number
from .graph import Node, Shape, current_tape, record, refuse
from .operations import Opaque, einsum, entrywise, lift


class Parts(NamedTuple):
    """The operands of a node whose op is "mdp"."""

    transitions: Node
    ends: Node
    rewards: Node
    gamma: Node
    start: Node
    available: Node


def _checked(role: str, node: Node, *others: Node) -> Node:
    """The same array, which must be a "policy", a "start", a "discount", or "transitions" that leave these ends."""
    return record("checked", [node, *others], role, node.shape)


@dataclass(eq=False, repr=False)
class TracedMDP(Opaque):
    parts: Parts
    batched: bool
    what = "a traced MDP"

    def __getattr__(self, name: str) -> Any:
        if name not in Parts._fields:
            return super().__getattr__(name)
        return Traced(self.parts.gamma) if name == "gamma" else self.give(getattr(self.parts, name))

    @property
    def node(self) -> Node:
        return record("mdp", self.parts, None, ())

    @property
    def n_states(self) -> Any:
        return as_number(self.parts.rewards.shape[0])

    @property
    def n_actions(self) -> Any:
        return as_number(self.parts.rewards.shape[1])

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return (1,) * self.batched

    def __len__(self) -> int:
        return self.batch_shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator["TracedMDP"]:
        return iter([TracedMDP(self.parts, False)] * len(self))

    def __getitem__(self, index: int) -> "TracedMDP":
        return list(self)[index]

    def give(self, node: Node) -> Traced:
        return Traced(ops.index(node, None) if self.batched else node)

    def take(self, x: Any, shape: Shape, name: str) -> Node:
        node = lift(x)
        if self.batched and node.shape == (1, *shape):
            node = ops.index(node, 0)
        if node.shape != shape:
            refuse(f"{name} has shape {ops.shown(node.shape)}, and only {ops.shown(shape)} can be traced")
        return ops.real(node)

    def offered(self, table: Node) -> Node:
        """With 0 for each action that is not available."""
        return table if self.parts.available.op != "input" else ops.where(self.parts.available, table, 0)

    def replace(self, *, gamma: Any = None, rewards: Any = None, start: Any = None, transitions: Any = None) -> Any:
        parts = self.parts
        if transitions is not None:
            rows = self.take(transitions, parts.transitions.shape, "transitions")
            parts = parts._replace(transitions=_checked("transitions", rows, parts.ends, parts.available))
        if gamma is not None:
            parts = parts._replace(gamma=_checked("discount", TracedMDP(parts, False).take(gamma, (), "gamma")))
        if isinstance(start, int):
            if start and isinstance(parts.start.shape[0], str):
                refuse(f"not every MDP has a state {start}")
            start = entrywise(np.equal, ops.positions(*parts.start.shape), start)
        if start is not None:
            parts = parts._replace(start=_checked("start", self.take(start, parts.start.shape, "start")))
        if rewards is not None:
            parts = parts._replace(rewards=self.offered(self.take(rewards, parts.rewards.shape, "rewards")))
        return TracedMDP(parts, self.batched)

    def negated(self) -> "TracedMDP":
        return TracedMDP(self.parts._replace(rewards=entrywise(np.negative, self.parts.rewards)), self.batched)


def _new_mdp(transitions: Any, rewards: Any, gamma: Any, start: Any = 0, *, ends: Any = None) -> TracedMDP:
    rows, pairs = lift(transitions), current_tape().sizes
    blank = (ops.broadcast(0, shape) for shape in ((*pairs, pairs[0]), pairs, pairs, (), pairs[:1]))
    mdp = TracedMDP(Parts(*blank, available=ops.broadcast(True, pairs)), len(rows.shape) == 4)  # type: ignore[misc]
    if ends is not None:
        mdp.parts = mdp.parts._replace(ends=mdp.take(ends, pairs, "ends"))
    return mdp.replace(transitions=rows, rewards=rewards, gamma=gamma, start=start)


class _Copying(Opaque):
    """It keeps copies of its arrays, as the real object does, so a later change to one of them does not reach it."""

    def __post_init__(self) -> None:
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, Traced | np.ndarray | list)}
        vars(self).update({name: Traced(lift(x), may_be_array=True) for name, x in arrays.items()})


@dataclass(eq=False, repr=False)
class TracedSoftmax(_Copying):
    theta: Any
    features: Any = None
    prior: Any = None
    what = "a traced softmax"

    def probabilities(self, mdp: TracedMDP) -> Traced:
        return mdp.give(_policy(mdp, self))

    def weights(self, mdp: TracedMDP) -> Node:
        """π ∝ prior · exp(θ·φ). With no θ, it is the softmax `at` its prior."""
        if self.theta is None:
            return _policy(mdp, self.prior)
        logits = self.theta if self.features is None else einsum("...sad,...d->...sa", self.features, self.theta)
        logits = mdp.take(logits, mdp.parts.rewards.shape, "theta")
        prior = mdp.parts.available if self.prior is None else _policy(mdp, self.prior)
        logits = ops.where(prior, logits, -np.inf)
        gaps = entrywise(np.subtract, logits, ops.reduce("max", logits, -1, keepdims=True))
        weights = entrywise(np.multiply, prior, entrywise(np.exp, gaps))
        return entrywise(np.divide, weights, ops.reduce("sum", weights, -1, keepdims=True))


def _policy(mdp: TracedMDP, policy: Any) -> Node:
    if isinstance(policy, TracedSoftmax):
        return policy.weights(mdp)
    return _checked("policy", mdp.take(policy, mdp.parts.rewards.shape, "the policy"), mdp.parts.available)


@dataclass(eq=False, repr=False, kw_only=True)
class TracedRegulariser(_Copying):
    entropy: Any = 0
    kl: Any = 0
    reference: Any = None
    what = "a traced regulariser"


def _regularised(mdp: TracedMDP, regulariser: Regulariser | TracedRegulariser | None) -> list[Node]:
    """The further operand of a solver's node, if it has a regulariser. No statement can hold one."""
    if regulariser is None:
        return []
    ops.only_in_batches("a regulariser")
    weights = [mdp.take(weight, (), "a weight") for weight in (regulariser.entropy, regulariser.kl)]
    reference = [] if regulariser.reference is None else [_policy(mdp, regulariser.reference)]
    return [record("regulariser", [*weights, *reference], None, ())]


class Solved(Opaque):
    """What `evaluate`, `solve` and `worst` all return."""

    what = "a traced solution"

    def __init__(self, mdp: TracedMDP, node: Node, policy: Node | None = None) -> None:
        self.mdp, self._part = mdp, partial(_part, mdp, node)
        self.v, self.q = self._part("v", 1), self._part("q", 2)
        self.policy = mdp.give(policy) if policy else self._part("policy", 2)

    @property
    def objective(self) -> Traced:
        start = self.mdp.parts.start
        return self.mdp.give(einsum("s,s", start, self.mdp.take(self.v, start.shape, "v")))


class Optimum(Solved):
    """What `solve` and `worst` return."""

    @cached_property  # As the real one is, so a change to it lasts.
    def optimal(self) -> Traced:
        if self.v.node is not self._part("v", 1).node or self.q.node is not self._part("q", 2).node:
            refuse("it asks for the optimal actions after changing v or q in place")
        return self._part("optimal", 2)


class Evaluated(Solved):
    """What `evaluate` returns."""

    @property
    def advantage(self) -> Traced:
        mdp = self.mdp
        return mdp.give(mdp.offered(mdp.take(self.q - self.v[..., None], mdp.parts.rewards.shape, "q")))

    @cached_property
    def visitation(self) -> Traced:
        return self._part("visitation", 1)


class SoftEvaluated(Evaluated):
    """What `evaluate` returns with a regulariser."""

    @property
    def advantage(self) -> Traced:
        return self._part("advantage", 2)


class Averaged(Opaque):
    """What `evaluate_average` and `solve_average` return."""

    what = "a traced average reward"

    def __init__(self, mdp: TracedMDP, policy: Any = None) -> None:
        if current_tape().exact:
            refuse("a statement cannot express the average reward")
        node = record("average", [mdp.node, *([] if policy is None else [_policy(mdp, policy)])], None, ())
        self._part = partial(_part, mdp, node)
        self.gain, self.bias, self.stationary = (self._part(name, 1) for name in ("gain", "bias", "stationary"))
        self.q, self.policy = self._part("q", 2), self._part("policy", 2)
        if policy is None:
            self.optimal = self._part("optimal", 2)

    @property
    def objective(self) -> Traced:
        return self._part("objective", 0)

    @property
    def advantage(self) -> Traced:
        return self._part("advantage", 2)


def _part(mdp: TracedMDP, solved: Node, name: str, axes: int) -> Traced:
    kind: Any = "bool" if name == "optimal" else "real"
    return mdp.give(record("part", [solved], name, mdp.parts.rewards.shape[:axes], kind))


def _horizon(horizon: Any) -> int | None:
    return None if horizon is None else checked_horizon(horizon.__index__())


def _evaluate(mdp: TracedMDP, policy: Any, horizon: Any = None, *, regulariser: Any = None) -> Solved:
    operands = [mdp.node, table := _policy(mdp, policy), *_regularised(mdp, regulariser)]
    kind = Evaluated if regulariser is None else SoftEvaluated
    return kind(mdp, record("evaluate", operands, _horizon(horizon), ()), table)


def _solve(mdp: TracedMDP, horizon: Any = None, *, regulariser: Any = None) -> Solved:
    return Optimum(mdp, record("solve", [mdp.node, *_regularised(mdp, regulariser)], _horizon(horizon), ()))


def _worst(mdp: TracedMDP, horizon: Any = None) -> Solved:
    return Optimum(mdp, record("worst", [mdp.node], _horizon(horizon), ()))


def _markov_chain(mdp: TracedMDP, policy: Any) -> Traced:
    return mdp.give(einsum("sa,sat->st", _policy(mdp, policy), mdp.parts.transitions))


def _backup(mdp: TracedMDP, v: Any) -> Traced:
    values = mdp.take(v, mdp.parts.start.shape, "v")
    return mdp.give(record("backup", [mdp.node, values], None, mdp.parts.rewards.shape))


def _greedy(mdp: TracedMDP, q: Any) -> Traced:
    shape = mdp.parts.rewards.shape
    return mdp.give(record("greedy", [mdp.take(q, shape, "q"), mdp.parts.available], None, shape))


def _uniform(mdp: TracedMDP) -> Traced:
    return mdp.give(record("uniform", [mdp.parts.available], None, mdp.parts.rewards.shape))


def _policy_gradient(mdp: TracedMDP, softmax: TracedSoftmax, horizon: Any = None, *, regulariser: Any = None) -> Traced:
    policy = _policy(mdp, softmax)
    operands = [mdp.node, policy, *_regularised(mdp, regulariser)]
    by_logit = mdp.give(record("gradient", operands, _horizon(horizon), policy.shape))
    return by_logit if softmax.features is None else Traced(einsum("...sa,...sad->...d", by_logit, softmax.features))


def _linear_solve(matrix: Any, rhs: Any) -> Traced:
    a, b = ops.real(matrix), ops.real(rhs)
    batch = a.shape[:-2]
    if a.shape[-2] != a.shape[-1] or b.shape[: len(batch) + 1] != a.shape[:-1] or len(b.shape) > len(a.shape):
        refuse(f"linear_solve cannot be traced for the shapes {ops.shown(a.shape)} and {ops.shown(b.shape)}")
    return Traced(record("linear_solve", [a, b], None, b.shape))


def _numpy_solve(matrix: Any, rhs: Any) -> Traced:
    if 1 < len(lift(rhs).shape) < len(lift(matrix).shape):  # NumPy takes it for one matrix, and not for many vectors.
        refuse("np.linalg.solve cannot be traced for many systems with one right side")
    return _linear_solve(matrix, rhs)


def _of_traced_mdp(solver: Callable[..., Any]) -> Callable[..., Any]:
    def call(mdp: Any, *given: Any, **named: Any) -> Any:
        if not isinstance(mdp, TracedMDP):
            refuse("it uses traced arrays in an MDP that is not the claim's own")
        return solver(mdp, *given, **named)

    return call


SOLVERS: dict[Any, Callable[..., Any]] = {
    evaluate: _of_traced_mdp(_evaluate),
    solve: _of_traced_mdp(_solve),
    worst: _worst,
    evaluate_average: _of_traced_mdp(Averaged),
    solve_average: Averaged,
    markov_chain: _of_traced_mdp(_markov_chain),
    Regulariser: TracedRegulariser,
    backup: _of_traced_mdp(_backup),
    greedy: _of_traced_mdp(_greedy),
    uniform: _uniform,
    policy_gradient: _of_traced_mdp(_policy_gradient),
    linear_solve: _linear_solve,
    np.linalg.solve: _numpy_solve,
    MDP: _new_mdp,
    Softmax: TracedSoftmax,
    Softmax.at: lambda policy, features=None: TracedSoftmax(None, features, policy),
}
