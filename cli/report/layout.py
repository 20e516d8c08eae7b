"""A drawing in layers, after Sugiyama, Tagawa and Toda (1981).

Each box stands in its own stretch of a horizontal band. A link runs straight through a lane of its own in each band
that it passes, and bends only between bands. So no two boxes overlap, and no link passes through a box.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise, starmap
from operator import le
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

MARGIN, SPACE, LANE = 6, 14, 10  # Around the drawing, beside a box, and beside a link.
PORT, CORNER = 10, 11  # The least room for a link where it meets a box, and what is kept clear at each side.
STEM = 7  # A link is straight for this far from the band of a box, which leaves room for an arrowhead.
SWEEPS = 12  # Passes over the rows. More may find an order with fewer crossings, and take longer.


class Box(NamedTuple):
    layer: int
    width: float  # A box grows if its links need more.
    height: float


@dataclass(eq=False)
class Place:
    """Where a box stands, by its centre. One of no height is a link's lane."""

    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    band: float = 0  # The height of its band.
    above: list["Place"] = field(default_factory=list)
    below: list["Place"] = field(default_factory=list)


class Layout(NamedTuple):
    width: float
    height: float
    places: list[Place]
    routes: list[list[tuple[float, float]]]  # From each link's first box to its second: straight, bent, straight, …
    crossings: int


def arrange(boxes: Sequence[Box], links: Sequence[tuple[int, int]]) -> Layout:
    """Each link joins two boxes, by index, that are in different layers."""
    level = {layer: k for k, layer in enumerate(sorted({box.layer for box in boxes}))}
    rows: list[list[Place]] = [[] for _ in level]
    places = [Place(box.width, box.height) for box in boxes]
    for box, place in zip(boxes, places):
        rows[level[box.layer]].append(place)
    chains = []
    for link in links:
        top, bottom = sorted(link, key=lambda i: boxes[i].layer)
        passed = rows[level[boxes[top].layer] + 1 : level[boxes[bottom].layer]]
        chain = [places[top], *(Place() for _ in passed), places[bottom]]
        for row, lane in zip(passed, chain[1:]):
            row.append(lane)
        for upper, lower in pairwise(chain):
            upper.below.append(lower)
            lower.above.append(upper)
        chains.append(chain if top == link[0] else chain[::-1])
    for place in places:
        place.width = max(place.width, PORT * (max(len(place.above), len(place.below)) - 1) + 2 * CORNER)
    rows, crossings = _untangled(rows)
    width = _spread(rows)
    _straighten(rows, chains, width)
    return Layout(width, _stack(rows), places, _routes(chains), crossings)


def _untangled(rows: list[list[Place]]) -> tuple[list[list[Place]], int]:
    """Sort each row by where its neighbours stand, downwards and upwards in turn, and keep the best order seen."""
    rank = {place: k for row in rows for k, place in enumerate(row)}

    def crossed(left: Place, right: Place) -> int:
        sides = (left.above, right.above), (left.below, right.below)
        return sum(rank[a] > rank[b] for ours, theirs in sides for a in ours for b in theirs)

    seen = []
    for sweep in range(SWEEPS):
        for row in rows[::-1] if sweep % 2 else rows:
            row.sort(key=lambda p: fmean(rank[q] for q in (p.below if sweep % 2 else p.above) or [p]))
            rank.update((place, k) for k, place in enumerate(row))
        for row in rows * 2:
            for k in range(len(row) - 1):
                if crossed(row[k + 1], row[k]) < crossed(row[k], row[k + 1]):
                    row[k], row[k + 1] = row[k + 1], row[k]
                    rank[row[k]], rank[row[k + 1]] = k, k + 1
        seen.append(([*map(list, rows)], sum(crossed(*pair) for row in rows for pair in combinations(row, 2)) // 2))
        if not seen[-1][1]:
            break
    return min(seen, key=lambda order: order[1])


def _apart(a: Place, b: Place) -> float:
    return (a.width + b.width) / 2 + (SPACE if a.height or b.height else LANE)


def _spread(rows: list[list[Place]]) -> float:
    """Set each x as near to its neighbours' mean as the order and the widths allow. Returns the whole width."""
    packed = [np.cumsum([0, *starmap(_apart, pairwise(row))]) for row in rows]
    for sweep in range(3 * SWEEPS):
        for row, least in list(zip(rows, packed))[:: -1 if sweep % 2 else 1]:
            wanted = np.array([fmean(q.x for q in p.above + p.below or [p]) if sweep else 0 for p in row])
            for place, x in zip(row, isotonic_regression(wanted - least).x + least):
                place.x = float(x)
    left = min(row[0].x - row[0].width / 2 for row in rows) - MARGIN
    for row in rows:
        for place in row:
            place.x -= left
    return max(row[-1].x + row[-1].width / 2 for row in rows) + MARGIN


def _straighten(rows: list[list[Place]], chains: list[list[Place]], width: float) -> None:
    """Give one x to as many of a link's lanes in a run as their neighbours leave room for."""
    lefts = {b: a for row in rows for a, b in pairwise(row)}
    rights = {a: b for b, a in lefts.items()}

    def room(run: list[Place]) -> tuple[float, float]:
        low = max((lefts[p].x + _apart(lefts[p], p) for p in run if p in lefts), default=MARGIN)
        return low, min((rights[p].x - _apart(rights[p], p) for p in run if p in rights), default=width - MARGIN)

    for chain in chains * 3:
        lanes = chain[1:-1]
        while lanes:
            count = next((n for n in range(len(lanes), 1, -1) if le(*room(lanes[:n]))), 1)
            run, lanes = lanes[:count], lanes[count:]
            x = float(np.clip(fmean(lane.x for lane in run), *room(run)))
            for lane in run:
                lane.x = x


def _stack(rows: list[list[Place]]) -> float:
    """Set each y, with a deeper gap where links go far sideways. Returns the whole height."""
    bottom = 0.0
    for row in rows:
        band = max(place.height for place in row)
        sideways = max((abs(place.x - other.x) for place in row for other in place.above), default=0)
        top = bottom + (2 * STEM + min(10 + sideways / 3, 80) if bottom else MARGIN)
        for place in row:
            place.y, place.band = top + band / 2, band
        bottom = top + band
    return bottom + MARGIN


def _routes(chains: list[list[Place]]) -> list[list[tuple[float, float]]]:
    """The links on one side of a box meet it side by side, in the order of where they come from."""
    sides: dict[tuple[Place, bool], list[tuple[float, int]]] = {}
    for k, chain in enumerate(chains):
        for place, other in (chain[:2], chain[:-3:-1]):
            sides.setdefault((place, other.y > place.y), []).append((other.x, k))
    ports: dict[tuple[Place, int], float] = {}
    for (place, _), ends in sides.items():
        step = min(2 * PORT, (place.width - 2 * CORNER) / max(len(ends) - 1, 1))
        ports |= {(place, k): step * (n - (len(ends) - 1) / 2) for n, (_, k) in enumerate(sorted(ends))}
    routes = []
    for k, chain in enumerate(chains):
        way, points = 1 if chain[-1].y > chain[0].y else -1, []
        for place in chain:
            x, reach = place.x + ports.get((place, k), 0), place.band / 2 + STEM * bool(place.height)
            before = place.height / 2 if place is chain[0] else -reach
            after = -place.height / 2 if place is chain[-1] else reach
            points += [(x, place.y + way * before), (x, place.y + way * after)]
        routes.append(points)
    return routes
