"""Running a graph over a batch of cases in floats.

The batch is the last axis of every array here. NumPy's broadcasting and axis numbers are then those of one case, and
its inner loops run along the batch and not along a handful of states. A constant has 1 there.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...models import (
    MDP,
    Array,
    Regulariser,
    Softmax,
    evaluate,
    evaluate_average,
    linear_solve,
    policy_gradient,
    solve,
    solve_average,
    validation,
    worst,
)
from ...models.policies import checked_policy
from ...models.storage import Dense
from ..claims import Comparison
from ..claims.comparisons import shortfall_of
from .graph import Event, Graph, Node, Shape, Size
from .mdps import Parts


class Reached(NamedTuple):
    """The cases that took one path and met its hypotheses, and what they compared. There the batch axis is first."""

    cases: Array
    comparisons: list[Comparison]


def entries_in(graph: Graph, states: int, actions: int) -> int:
    """How many numbers a run holds for each case."""
    sizes: dict[Size, Any] = {"n": states, "m": actions}
    return sum(math.prod(sizes.get(axis, axis) for axis in node.shape) for node in graph.nodes)


def arrays_of(mdps: MDP, inputs: Mapping[str, Any], gammas: Array) -> dict[str, Array]:
    """What a graph's inputs stand for. Unlike a batch of MDPs, it takes a γ for each case."""
    own = {f"mdp.{part}": gammas if part == "gamma" else getattr(mdps, part) for part in Parts._fields}
    return own | {name: x.transitions if isinstance(x, MDP) else x for name, x in inputs.items()}


def run(graph: Graph, inputs: Mapping[str, Array], shortfall: Array) -> Iterator[Reached]:
    """`inputs` has each array by name, with the batch first. `shortfall` gets how far each case is from a hypothesis.

    A case goes no further than the claim would take it, so nothing is computed that a branch or an `assume` guards.
    """
    whole = _Batch(inputs, np.flatnonzero(shortfall == 0), {})
    after: dict[tuple[Event, ...], _Batch] = {}  # Paths share their beginnings.
    for path in graph.paths:
        batch = whole
        for k, event in enumerate(path):
            if event.role in ("branch", "assume") and len(batch.cases):
                if path[: k + 1] not in after:
                    missed = batch.shortfall(event.node)
                    if event.role == "assume":
                        shortfall[batch.cases] = missed
                    after[path[: k + 1]] = batch.narrowed(missed == 0)
                batch = after[path[: k + 1]]
        if len(batch.cases):
            yield Reached(batch.cases, [batch.comparison(x.node) for x in path if x.role in ("step", "return")])


class _Batch:
    def __init__(self, inputs: Mapping[str, Array], cases: Array, values: dict[Node, Any]) -> None:
        self.inputs, self.cases, self.values = inputs, cases, values
        self.sizes = dict(zip("nm", inputs["mdp.rewards"].shape[1:]))

    def narrowed(self, kept: Array) -> "_Batch":
        """A solver's result is not carried over, but the arrays that were read from it are."""
        if kept.all():
            return self
        arrays = {node: x for node, x in self.values.items() if isinstance(x, np.ndarray)}
        values = {node: x if x.shape[-1] < len(kept) else x.compress(kept, -1) for node, x in arrays.items()}
        return _Batch(self.inputs, self.cases[kept], values)

    def comparison(self, node: Node) -> Comparison:
        if node.op != "compare":
            return Comparison(1.0 * ~self.first(self.value(node)), "≤", np.zeros(1), is_truth_value=True)
        lhs, rhs = (self.first(self.value(side)) for side in node.operands)
        return Comparison(lhs, node.detail, rhs)

    def shortfall(self, node: Node) -> Array:
        condition = self.comparison(node) if node.op == "compare" else self.first(self.value(node))
        return shortfall_of(condition, batched=True).reshape(len(self.cases), -1).max(-1)

    def value(self, wanted: Node) -> Any:
        waiting = [wanted]
        while waiting:  # A loop of the claim's makes a chain too long for recursion.
            if (node := waiting[-1]) in self.values:
                waiting.pop()
            elif missing := [x for x in node.operands if x not in self.values]:
                waiting += missing
            else:
                operands = (self.values[x] for x in node.operands)
                self.values[node] = _OPERATIONS[node.op](self, node, *operands)
        return self.values[wanted]

    def shape(self, shape: Shape) -> tuple[int, ...]:
        return tuple(self.sizes[axis] if isinstance(axis, str) else axis for axis in shape)

    def first(self, x: Array) -> Array:
        """With the batch first, as the solvers have it."""
        if x.shape[-1] < len(self.cases):
            x = np.broadcast_to(x, (*x.shape[:-1], len(self.cases)))
        return x.transpose(-1, *range(x.ndim - 1))

    def blank(self, available: Array) -> MDP:
        """An MDP that has only its size and its actions."""
        zeros = np.zeros((offered := self.first(available)).shape)
        return MDP.from_storage(Dense(zeros[..., None], zeros, zeros), 0.0, zeros[..., 0], offered)


def _last(x: Array) -> Array:
    """With the batch moved from the first axis to the last."""
    return np.ascontiguousarray(x.transpose(*range(1, x.ndim), 0))


def _dtype(node: Node) -> type:
    """Whole numbers are held as floats too."""
    return bool if node.kind == "bool" else float


def _input(batch: _Batch, node: Node) -> Array:
    x = batch.inputs[node.detail[0]]
    return _last(np.asarray(x if len(x) == len(batch.cases) else x[batch.cases], _dtype(node)))


def _key(node: Node) -> tuple[Any, ...]:
    return tuple(slice(*entry) if isinstance(entry, tuple) else entry for entry in node.detail)


def _put(batch: _Batch, node: Node, old: Array, new: Array) -> Array:
    result = np.broadcast_to(old, (*old.shape[:-1], len(batch.cases))).copy()
    result[_key(node)] = new
    return result


def _gather(batch: _Batch, node: Node, x: Array, *positions: Array) -> Array:
    key: Any = *(k.astype(int) for k in positions), ..., np.arange(x.shape[-1])
    return np.moveaxis(x[key], max(k.ndim for k in positions) - 1, -1)


def _reduce(batch: _Batch, node: Node, x: Array) -> Array:
    how, axes = node.detail
    return getattr(x, how)(*axes).astype(float) if how.startswith("arg") else getattr(x, how)(axes)


def _einsum(batch: _Batch, node: Node, *operands: Array) -> Array:
    labels, result = node.detail
    return np.einsum(f"{','.join(part + '...' for part in labels)}->{result}...", *operands)


def _checked(batch: _Batch, node: Node, x: Array, *others: Array) -> Array:
    """The checks of the real solvers and of `MDP.replace`, which also renormalise."""
    if node.detail == "discount":
        validation.refuse(~((x >= 0) & (x <= 1)), str, "gamma must lie in [0, 1]")
        return x
    if node.detail == "start":
        return _last(validation.distributions(batch.first(x), str))
    if node.detail == "policy":
        is_surely_one = node.operands[0].op in ("greedy", "uniform")
        return x if is_surely_one else _last(checked_policy(batch.blank(*others), batch.first(x)))
    ends, blank = batch.first(others[0]), batch.blank(others[1])
    return _last(validation.dynamics(batch.first(x), ends, blank.available, blank.names)[0])


class _Model:
    """A batch of MDPs, each with its own γ."""

    def __init__(self, batch: _Batch, node: Node, *parts: Array) -> None:
        self.batch, self.parts = batch, dict(zip(Parts._fields, parts))
        self._shared: MDP | None = None

    def with_shared_gamma(self) -> MDP:
        """The solvers take one γ for a whole batch, so each case gets the largest, Γ, and goes on with chance γ/Γ.

        The product of the discount and the transitions is then what it was, and so is every value, visit and gradient.
        """
        if self._shared is None:
            transitions, ends, rewards, gamma, start, available = self.parts.values()
            largest = gamma.max()
            kept, lost = (gamma / largest, (largest - gamma) / largest) if largest else (1, 0)
            first = self.batch.first
            storage = Dense(first(kept * transitions), first(lost * available + kept * ends), first(rewards))
            self._shared = MDP.from_storage(storage, largest, first(start), first(available))
        return self._shared

    def undiscounted(self) -> MDP:
        transitions, ends, rewards, _, start, available = map(self.batch.first, self.parts.values())
        return MDP.from_storage(Dense(transitions, ends, rewards), np.float64(1), start, available)

    def backup(self, v: Array) -> Array:
        ahead = np.einsum("saz...,z...->sa...", self.parts["transitions"], v)
        return self.parts["rewards"] + self.parts["gamma"] * ahead


def _greedy(batch: _Batch, node: Node, q: Array, available: Array) -> Array:
    q = np.where(available, q, -np.inf)
    validation.refuse(np.isnan(q), str, "q is nan")
    best = q == q.max(1, keepdims=True)
    return 1.0 * (best & (best.cumsum(1) == 1))


def _linear_solve(batch: _Batch, node: Node, a: Array, b: Array) -> Array:
    return _last(linear_solve(batch.first(a), batch.first(b)))


def _gradient(batch: _Batch, node: Node, model: _Model, policy: Array, soft: Regulariser | None = None) -> Array:
    softmax = Softmax.at(batch.first(policy))
    return _last(policy_gradient(model.with_shared_gamma(), softmax, node.detail, regulariser=soft))


def _regulariser(batch: _Batch, node: Node, *parts: Array) -> Regulariser:
    return Regulariser(**dict(zip(("entropy", "kl", "reference"), map(batch.first, parts))))


def _average(batch: _Batch, node: Node, model: _Model, policy: Array | None = None) -> object:
    mdps = model.undiscounted()
    return solve_average(mdps) if policy is None else evaluate_average(mdps, batch.first(policy))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "input": _input,
    "constant": lambda batch, node: np.array([node.detail], _dtype(node)),
    "size": lambda batch, node: np.array(batch.shape((node.detail,)), float),
    "positions": lambda batch, node: np.arange(*batch.shape(node.shape), dtype=float)[:, None],
    "number": lambda batch, node, x: np.asarray(x, float),
    "entrywise": lambda batch, node, *operands: node.detail(*operands),
    "where": lambda batch, node, *operands: np.where(*operands),
    "broadcast": lambda batch, node, x: np.broadcast_to(x, (*batch.shape(node.shape), x.shape[-1])),
    "index": lambda batch, node, x: x[_key(node)],
    "put": _put,
    "gather": _gather,
    "transpose": lambda batch, node, x: x.transpose(*node.detail, -1),
    "reshape": lambda batch, node, x: x.reshape(*node.shape, -1),
    "stack": lambda batch, node, *parts: np.stack(np.broadcast_arrays(*parts)),
    "along": lambda batch, node, x: getattr(np, node.detail[0])(x, node.detail[1]),
    "reduce": _reduce,
    "einsum": _einsum,
    "checked": _checked,
    "mdp": _Model,
    "backup": lambda batch, node, model, v: model.backup(v),
    "evaluate": lambda batch, node, model, policy, soft=None: evaluate(
        model.with_shared_gamma(), batch.first(policy), node.detail, regulariser=soft
    ),
    "solve": lambda batch, node, model, soft=None: solve(model.with_shared_gamma(), node.detail, regulariser=soft),
    "regulariser": _regulariser,
    "average": _average,
    "worst": lambda batch, node, model: worst(model.with_shared_gamma(), node.detail),
    "part": lambda batch, node, solved: _last(getattr(solved, node.detail)),
    "gradient": _gradient,
    "greedy": _greedy,
    "uniform": lambda batch, node, available: available / available.sum(1, keepdims=True),
    "linear_solve": _linear_solve,
}
