"""A claim as a graph of operations on arrays, and the tape on which a run of the claim records it."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

from ..claims.exact.sources import is_library
from ..claims.places import Place

Size: TypeAlias = int | str  # Of an axis: a number, or "n" for the number of states, or "m" for that of actions.
Shape: TypeAlias = tuple[Size, ...]
Kind: TypeAlias = Literal["bool", "int", "real"]

MAX_NODES = 5_000  # Enough for some hundreds of steps of value iteration. Recording them takes about 0.1 s.


class Untraceable(Exception):
    """The claim does something that a graph, or a statement, cannot express."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(place, cause)
        self.place, self.cause = place, cause

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. Equal operations on equal operands are one node, so nodes are compared by identity."""

    op: str
    operands: tuple["Node", ...] = field(repr=False)
    detail: Any  # Whatever else the operation takes, such as its axes.
    shape: Shape
    kind: Kind
    place: Place  # Where it was first computed.


class Event(NamedTuple):
    """`node` is an array of truth values, or has the op "compare", with two sides of one shape."""

    role: Literal["branch", "assume", "step", "return"]  # A branch's node is the condition that holds on this path.
    node: Node
    place: Place


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: tuple[Node, ...]  # Each after its operands, which also keeps pickle from recursing deeply.
    paths: tuple[tuple[Event, ...], ...]  # One for each way through the claim's branches. Each case takes just one.
    names: Mapping[Node, str]  # Of the user's variables that held them.


class Tape:
    """The nodes of all paths so far, and the events of the path that is being run."""

    def __init__(self, code: CodeType, sizes: tuple[Size, Size], exact: bool, solvers: Mapping[Any, Any]) -> None:
        self.code, self.sizes, self.exact = code, sizes, exact
        self.solvers = solvers  # The traced form of each function of `models` that accepts stand-ins.
        self.nodes: dict[Hashable, Node] = {}
        self.fault: Untraceable | None = None  # The first one, even if the claim caught it.
        self.begin((), sys._getframe())

    def begin(self, choices: tuple[bool, ...], caller: FrameType) -> None:
        """Start a path, which goes these ways at its first branches. `caller` is the frame that runs the claim."""
        self.choices, self.caller = choices, caller
        self.events: list[Event] = []
        self.taken: dict[Node, bool] = {}
        self.frames: dict[FrameType, None] = {}  # The user's, whose variables name the nodes.

    def is_users(self, frame: FrameType) -> bool:
        """The claim's own file counts even if it is in this package, as a paper's claim is."""
        return frame.f_code.co_filename == self.code.co_filename or not is_library(frame.f_globals.get("__name__"))

    def place(self) -> Place:
        """The line of the user's code that is running, or else the last that the claim itself ran."""
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self.caller:
            if self.is_users(frame):
                self.frames[frame] = None
                return Place(frame.f_code.co_filename, frame.f_lineno)
            frame = frame.f_back
        lines = (frame.f_lineno for frame in self.frames if frame.f_code.co_name == self.code.co_name)
        return Place(self.code.co_filename, next(lines, self.code.co_firstlineno))

    def note(self, role: Literal["branch", "assume", "step", "return"], node: Node) -> None:
        self.events.append(Event(role, node, self.place()))


_tape: ContextVar[Tape] = ContextVar("tape")
current_tape = _tape.get


@contextmanager
def recording(tape: Tape) -> Iterator[Tape]:
    token = _tape.set(tape)
    try:
        yield tape
    finally:
        _tape.reset(token)


def refuse(cause: str, place: Place | None = None) -> NoReturn:
    tape = current_tape()
    tape.fault = tape.fault or Untraceable(place or tape.place(), cause)
    raise tape.fault


def record(op: str, operands: Iterable[Node], detail: Hashable, shape: Iterable[Size], kind: Kind = "real") -> Node:
    tape = current_tape()
    key = op, tuple(operands), detail, (shape := tuple(shape)), kind
    place = tape.place()
    if 0 in shape:
        refuse("an empty array cannot be traced")
    if key not in tape.nodes:
        if len(tape.nodes) == MAX_NODES:
            refuse(f"it takes more than {MAX_NODES:,} operations")
        tape.nodes[key] = Node(*key, place)
    return tape.nodes[key]


def needed_by(roots: Iterable[Node]) -> set[Node]:
    """The nodes themselves, and all that they are computed from."""
    needed, waiting = set(), list(roots)
    while waiting:
        if (node := waiting.pop()) not in needed:
            needed.add(node)
            waiting += node.operands
    return needed
