"""Running a claim on traced arrays, once for each way through its branches."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from traceback import walk_tb
from typing import Any

import numpy as np

from ...models.arithmetic.rational import ExactRun, OverBudget, exact_run
from ..claims import Claim, Comparison, Perturbed
from ..claims.comparisons import Listener, listening
from ..claims.domain import AVAILABLE, GAMMA, REWARDS, START
from ..claims.exact.sources import is_users
from ..claims.judging import BASE_WORK
from ..claims.places import Place
from ..claims.spaces import Box
from . import operations as ops
from .arrays import MAX_PATHS, TOO_MANY_PATHS, Traced
from .calls import ExactCalls, FloatCalls
from .graph import Event, Graph, Node, Shape, Size, Tape, current_tape, needed_by, record, recording, refuse
from .mdps import SOLVERS, Parts, TracedMDP
from .state import without_state

TRANSITIONS, ENDS = "mdp.transitions", "mdp.ends"


def trace(claim: Claim, *, exact: bool = True, size: tuple[Size, Size] = ("n", "m")) -> Graph:
    """The claim's graph, or `Untraceable`.

    An `exact` graph has only typed constants and rational operations, and means just what the claim does. The other
    kind is for a search: it may have computed floats and logarithms, and must be checked against the claim. With
    numbers for `size`, the graph is for that many states and actions alone, and the claim may loop over them.
    """
    tape = Tape(claim.written.__code__, size, exact, SOLVERS)
    paths: list[tuple[Event, ...]] = []
    names: dict[Node, str] = {}
    waiting: list[tuple[bool, ...]] = [()]
    with recording(tape), without_state(claim.function, claim.place):
        while waiting:
            _run(claim, choices := waiting.pop())
            paths.append(tuple(tape.events))
            names = dict(_variables(tape)) | names
            taken = tuple(tape.taken.values())
            waiting += [(*taken[:k], False) for k in range(len(choices), len(taken))]
            if len(paths) + len(waiting) > MAX_PATHS:
                last = [event.place for event in tape.events if event.role == "branch"][-1]
                refuse(TOO_MANY_PATHS, last)
    needed = needed_by(event.node for path in paths for event in path)
    nodes = tuple(node for node in tape.nodes.values() if node in needed)
    return Graph(nodes, tuple(paths), {node: name for node, name in names.items() if node in needed})


def _run(claim: Claim, choices: tuple[bool, ...]) -> None:
    """One path. Whatever goes wrong on it, the claim is untraceable: a real run will report a real fault."""
    tape = current_tape()
    tape.begin(choices, sys._getframe())
    listener = _Recorder(claim.batched)
    try:
        with (
            exact_run(BASE_WORK) if tape.exact else nullcontext() as run,
            listening(listener),
            np.errstate(all="ignore"),
        ):
            mdp, inputs = _arguments(claim)
            listener.note("return", _function(claim, run)(mdp, **inputs))
        if run and run.fault:
            raise run.fault
    except (Exception, SystemExit, OverBudget) as error:
        refuse(str(error) or f"it raises {type(error).__name__}", _place_of(error, tape))
    if tape.fault:
        raise tape.fault


def _function(claim: Claim, run: ExactRun | None) -> Callable[..., Any]:
    if claim.function is claim.written and not is_users(claim.function):
        return claim.function  # The package's own claims run as they stand, as they do in an exact run.
    return (ExactCalls(run) if run else FloatCalls()).callee(claim.function)


def _place_of(error: BaseException, tape: Tape) -> Place:
    frames = walk_tb(error.__traceback__)
    places = [Place(frame.f_code.co_filename, line) for frame, line in frames if tape.is_users(frame)]
    return places[-1] if places else tape.place()


def _arguments(claim: Claim) -> tuple[TracedMDP, dict[str, Any]]:
    """The detail of an input's node is its name, and for whole numbers their range."""
    domain, (states, actions) = claim.domain, current_tape().sizes

    def shape_of(axes: str) -> Shape:
        return tuple(states if axis == "s" else actions if axis == "a" else int(axis) for axis in axes)

    def given(name: str, axes: str) -> Node:
        space = domain.inputs[name].space if name in domain.inputs else None
        if isinstance(space, Box) and space.integer:
            return record("input", (), (name, space.low, space.high), shape_of(axes), "int")
        return record("input", (), (name,), shape_of(axes), "bool" if name == AVAILABLE else "real")

    available = given(AVAILABLE, "sa") if domain.unavailable else ops.broadcast(True, shape_of("sa"))
    parts = given(TRANSITIONS, "sas"), given(ENDS, "sa"), given(REWARDS, "sa"), given(GAMMA, ""), given(START, "s")
    mdp = TracedMDP(Parts(*parts, available), claim.batched)
    inputs: dict[str, Any] = {}
    for name, kind in domain.inputs.items():
        node = given(name, kind.space.axes)
        is_model = isinstance(kind, Perturbed)
        inputs[name] = TracedMDP(mdp.parts._replace(transitions=node), claim.batched) if is_model else mdp.give(node)
    return mdp, inputs


class _Recorder(Listener):
    def __init__(self, batched: bool) -> None:
        self.batched = batched

    def assume(self, condition: Any) -> None:
        node = self._compared(condition) if isinstance(condition, Comparison) else ops.truth(condition)
        current_tape().note("assume", node)

    def step(self, stated: object) -> None:
        self.note("step", stated)

    def note(self, role: Any, stated: object) -> None:
        if isinstance(stated, list | tuple) and stated:
            for part in stated:
                self.note(role, part)
        elif isinstance(stated, Comparison):
            current_tape().note(role, self._compared(stated))
        elif isinstance(stated, Traced | bool | np.bool_ | np.ndarray) and ops.lift(stated).kind == "bool":
            current_tape().note(role, ops.lift(stated))
        else:
            refuse("it gives neither a comparison nor a truth value")

    def _compared(self, comparison: Comparison) -> Node:
        """In a batch the first axes are aligned, and otherwise the last."""
        sides = [ops.number(comparison.lhs), ops.number(comparison.rhs)]
        if self.batched:
            axes = max(len(side.shape) for side in sides)
            sides = [ops.expand(side, tuple(range(len(side.shape), axes))) for side in sides]
        shape = ops.common_shape(*(side.shape for side in sides))
        return record("compare", [ops.broadcast(side, shape) for side in sides], comparison.relation, shape, "bool")


def _variables(tape: Tape) -> Iterator[tuple[Node, str]]:
    """A later name replaces an earlier one, so the claim's own variables come after those of its helpers."""
    for frame in sorted(tape.frames, key=lambda frame: frame.f_code.co_name == tape.code.co_name):
        for name, x in reversed(list(frame.f_locals.items())):
            if type(x) is Traced and name.isidentifier() and not name.startswith("_"):
                is_batch = x.node.op == "index" and x.node.shape == (1, *x.node.operands[0].shape)
                yield x.node.operands[0] if is_batch else x.node, name
