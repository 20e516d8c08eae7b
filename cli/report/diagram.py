"""An MDP as a state diagram, which templates/diagram.svg draws.

Each action is a box below its state, with an arrow to each outcome. The label of an arrow is a box too, so that the
layout keeps it clear. An ending is drawn afresh at each depth, which spares the long arrows to a single one.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Rational
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from ...models import MDP, Array
from ...models.arithmetic import Scalar
from ...models.arithmetic.conversions import decimal
from ..digits import digits_for, shortened
from ..output import number, printable
from .layout import Box, Layout, arrange

MOST_STATES, MOST_ARROWS = 16, 64  # An MDP within both is drawn whole.
PART_ARROWS = 24  # Of any other, the states nearest the start are drawn, up to this many arrows.
LONGEST_NAME, LONGEST_FRACTION = 20, 11
LETTER, LINE = 7.3, 15  # The size of a character of the monospace font.
PADDING = {"state": (22, 17), "end": (20, 13), "beyond": (22, 17), "action": (14, 8), "label": (4, 1)}
START, BACK, ACTION, ONWARD, LAYERS = -1, 1, 2, 3, 4  # The layers at one depth, from that of its states.


class Node(NamedTuple):
    kind: str  # A key of PADDING.
    layer: int
    lines: tuple[str, ...]
    name: str = ""  # In full.
    marked: bool = False

    @property
    def box(self) -> Box:
        across, down = PADDING[self.kind]
        return Box(self.layer, LETTER * max(map(cell_len, self.lines)) + across, LINE * len(self.lines) + down)


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    links: list[tuple[int, int]] = field(default_factory=list)

    def add(self, node: Node, source: int | None = None) -> int:
        self.nodes.append(node)
        if source is not None:
            self.links.append((source, len(self.nodes) - 1))
        return len(self.nodes) - 1


class Diagram(NamedTuple):
    graph: Graph
    layout: Layout
    states: int  # How many are drawn with their actions.


def diagram(mdp: MDP, columns: Mapping[str, Array | MDP], marked: Array | None = None) -> Diagram | None:
    """None if one state has too many arrows. Arrays [S, A] in `columns` label the actions. `marked` ones stand out."""
    order, labels = _drawn_states(mdp), {name: x for name, x in columns.items() if not isinstance(x, MDP)}
    if not order:
        return None
    drawings = []
    for depths in dict.fromkeys(_depths(mdp, order, choose) for choose in (max, min)):
        graph = _graph(mdp, dict(zip(order, depths)), labels, marked)
        drawings.append(Diagram(graph, arrange([node.box for node in graph.nodes], graph.links), len(order)))
    return min(drawings, key=lambda drawing: drawing.layout.crossings)


def _outcomes(mdp: MDP, state: int) -> slice:
    first = mdp.outcomes.first
    return slice(first[state * mdp.n_actions], first[(state + 1) * mdp.n_actions])


def _successors(mdp: MDP, state: int) -> list[int]:
    own = _outcomes(mdp, state)
    return mdp.outcomes.successor[own][~mdp.outcomes.ends[own]].tolist()


def _breadth_first(mdp: MDP) -> Iterator[int]:
    """From the likeliest start, and then from each state that is left."""
    seen: set[int] = set()
    for root in np.argsort(-mdp.start, kind="stable").tolist():
        queue = [] if root in seen else [root]
        seen.add(root)
        for state in queue:
            yield state
            queue += (new := [z for z in dict.fromkeys(_successors(mdp, state)) if z not in seen])
            seen.update(new)


def _drawn_states(mdp: MDP) -> list[int]:
    arrows = np.diff(mdp.outcomes.first[:: mdp.n_actions])
    room = MOST_ARROWS if mdp.n_states <= MOST_STATES and arrows.sum() <= MOST_ARROWS else PART_ARROWS
    drawn: list[int] = []
    for state in _breadth_first(mdp):
        if (room := room - arrows[state]) < 0 or len(drawn) == MOST_STATES:
            break
        drawn.append(state)
    return drawn


def _depths(mdp: MDP, order: list[int], choose: Callable[..., int]) -> tuple[int, ...]:
    """Each state is one below the deepest, or the shallowest, of the earlier states that lead to it."""
    depth: dict[int, int] = {}
    for state in order:
        depth[state] = 1 + choose((d for s, d in depth.items() if state in _successors(mdp, s)), default=-1)
    return tuple(depth.values())


def _number(x: Scalar, digits: int) -> str:
    text = number(x, digits)
    is_long = isinstance(x, Rational) and len(text) > LONGEST_FRACTION
    return (f"≈{decimal(x, digits)}" if is_long else text).replace("-", "−")


def _graph(mdp: MDP, depth: Mapping[int, int], columns: Mapping[str, Array], marked: Array | None) -> Graph:
    graph, o, names = Graph(), mdp.outcomes, (*mdp.states, *mdp.terminals)
    outcomes = np.concatenate([np.arange(len(o.reward))[_outcomes(mdp, s)] for s in depth])
    in_sight = [*(names[z] for z in (*depth, *o.successor[outcomes])), "r", *columns]
    in_sight += [mdp.actions[a] for a in np.flatnonzero(mdp.available[list(depth)].any(0))]
    one_line = {name: printable(name).replace("\n", " ") for name in in_sight}
    short, rows = shortened(one_line.values(), LONGEST_NAME), list(depth)
    digits = digits_for(mdp.rewards[rows], o.reward[outcomes], o.probability[outcomes], mdp.start[rows])
    tables = [(name, x, digits_for(x[rows])) for name, x in columns.items()]

    def short_name(name: str) -> str:
        return short[one_line[name]]

    drawn = {s: graph.add(Node("state", LAYERS * d, (short_name(names[s]),), names[s])) for s, d in depth.items()}
    leaves: dict[Node, int] = {}

    def target(i: int, layer: int) -> int:
        z = o.successor[i]
        if z in drawn and not o.ends[i]:
            return drawn[z]
        leaf = Node("end" if o.ends[i] else "beyond", layer + LAYERS, (short_name(names[z]),), names[z])
        if leaf not in leaves:
            leaves[leaf] = graph.add(leaf)
        return leaves[leaf]

    for s, node in drawn.items():
        layer = graph.nodes[node].layer
        if chance := mdp.start[s]:
            words = "start" if chance == 1 else f"start {_number(chance, digits)}"
            graph.links.append((graph.add(Node("label", layer + START, (words,))), node))
        for a in np.flatnonzero(mdp.available[s]):
            own = range(*o.first[s * mdp.n_actions + a :][:2])
            varies = len(set(o.reward[own])) > 1  # Then each arrow has its own reward.
            shown = [*([] if varies else [("r", mdp.rewards, digits)]), *tables]
            values = (f"{short_name(name)} = {_number(x[s, a], k)}".replace("= ≈", "≈ ") for name, x, k in shown)
            lines = short_name(mdp.actions[a]), *values
            is_marked = marked is not None and bool(marked[s, a])
            action = graph.add(Node("action", layer + ACTION, lines, mdp.actions[a], is_marked), node)
            for i in own:
                source, to = action, target(i, layer)
                if len(own) > 1:
                    label = _number(o.probability[i], digits), *[f"r = {_number(o.reward[i], digits)}"] * varies
                    side = ONWARD if graph.nodes[to].layer > layer else BACK
                    source = graph.add(Node("label", layer + side, label), action)
                graph.links.append((source, to))
    return graph
