"""Smaller probes: the tiny ones that are tried first, and the changes by which a larger one shrinks."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import gcd

from ....models import Rational, Row
from ...shrinking import Pass, Size, complexity, pass_of, shrink
from .generators import END, HALF, ProbeGenerator, ProbeSpec, scaled, with_parameters
from .scenarios import Scenario

MAX_TRIES = 400  # Each runs the rule on every rollout of a probe.

# Moves as "state action successor", where x and y mark the two that pay. One parameter is shared by every action a.
_SKELETONS = (
    (1, "s0 a end x, s0 b end y"),
    (2, "s0 a s1, s0 b end x, s1 a end y"),
    (2, "s0 a s1 y, s0 b end x, s1 a end"),
    (2, "s0 a s1 x, s0 b s1, s1 a end, s1 b end y"),
    (2, "s0 a s1, s0 b end x, s1 a end, s1 b end y"),
    (3, "s0 a s1, s0 b end x, s1 a s2, s2 a end y"),
)


def tiny_specs(scenario: Scenario, generator: ProbeGenerator) -> Iterator[ProbeSpec]:
    """Choices between two rewards, from the smallest up. They are where a bias most often turns an update round."""
    gamma = HALF if generator.gamma is None else generator.gamma
    p, q = gamma.numerator, gamma.denominator
    payments = [(1, 0), (0, 1), (1, 1), (2, 3), (3, 2), (1, 3), (3, 1), (3, 4), (2, 5), (2 * p, p + q), (p + q, 2 * q)]
    for depth, skeleton in _SKELETONS:
        moves = [move.split() for move in skeleton.split(", ")]
        for horizon in scenario.short_horizons(depth):
            if generator.horizon and (horizon or depth) > generator.horizon:
                continue
            for x, y in dict.fromkeys(payments[: 1 if depth == 1 else None]):
                paid = {"x": Rational(x), "y": Rational(y), "": Rational(0)}
                rows = tuple(Row(s, a, to, 1, paid["".join(mark)]) for s, a, to, *mark in moves)
                spec = ProbeSpec(rows, {"s0": 1}, {}, {}, gamma, min(scenario.episodes), horizon)
                yield generator.bounded(with_parameters(spec, 1))


def _size(spec: ProbeSpec) -> Size:
    pairs = {row[:2] for row in spec.rows}
    numbers = [spec.gamma, *(row.reward for row in spec.rows), *(spec.policy.get(pair, 1) for pair in pairs)]
    return Size(
        states=len(spec.states),
        actions=max(Counter(state for state, _ in pairs).values()),
        transitions=len(spec.rows) + len(spec.start),
        can_end=any(row.successor == END for row in spec.rows),
        episodes=spec.episodes,
        horizon=spec.horizon or 0,
        has_dense_features=not _is_one_hot(spec),
        parameters=spec.parameters,
        numbers=complexity(numbers + [int(spec.tilt(pair)[0] > 3) for pair in pairs]),
    )


def _is_one_hot(spec: ProbeSpec) -> bool:
    return all(set(features) <= {0, 1} and sum(features) <= 1 for features in spec.features.values())


def shrunk(start: ProbeSpec, shows: Callable[[ProbeSpec], bool], generator: ProbeGenerator) -> ProbeSpec:
    changes = [
        _shorter,
        _fewer_states,
        _other_start,
        _fewer_moves,
        _uniform_policy,
        _fewer_parameters,
        _simpler_rewards,
    ]
    changes += [_simpler_gamma] * (generator.gamma is None) + [_no_horizon] * (not generator.stops_early)
    tried: set[ProbeSpec] = set()

    def still_fails(spec: ProbeSpec) -> ProbeSpec | None:
        is_new = spec not in tried  # Different changes often lead to the same probe.
        tried.add(spec)
        return spec if is_new and float(spec.largest_reward) <= generator.max_reward and shows(spec) else None

    def as_pass(change: Callable[[ProbeSpec], Iterator[ProbeSpec]]) -> Pass[ProbeSpec]:
        return pass_of(lambda spec: map(_reachable, change(spec)))

    *_, last = start, *shrink(start, map(as_pass, changes), _size, still_fails, MAX_TRIES)
    return _renamed(last)


def _reachable(spec: ProbeSpec) -> ProbeSpec:
    reached, count = set(spec.start), 0
    while count < (count := len(reached)):
        reached.update(row.successor for row in spec.rows if row.state in reached)
    return replace(spec, rows=tuple(row for row in spec.rows if row.state in reached))


def _renamed(spec: ProbeSpec) -> ProbeSpec:
    """States count from s0, and each one's actions from a."""
    names = {state: f"s{k}" for k, state in enumerate(spec.states)} | {END: END}
    pairs = {}
    for state in spec.states:
        actions = sorted({row.action for row in spec.rows if row.state == state})
        pairs.update({(state, action): (names[state], new) for action, new in zip(actions, "abcd")})
    rows = [Row(*pairs[row.state, row.action], names[row.successor], *row[3:]) for row in spec.rows]
    return replace(
        spec,
        rows=tuple(sorted(rows, key=lambda row: (int(row.state[1:]), row.action))),
        start={names[state]: weight for state, weight in spec.start.items()},
        policy={new: spec.policy.get(old, 1) for old, new in pairs.items()},
        features={new: spec.features.get(old, (0,) * spec.parameters) for old, new in pairs.items()},
        tilts={new: spec.tilt(old) for old, new in pairs.items()},
    )


def _shorter(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    yield replace(spec, episodes=min(spec.episodes, 2))
    yield from (replace(spec, horizon=steps) for steps in range(1, spec.horizon or 0))


def _fewer_states(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    def bypassing(state: str, to: str) -> ProbeSpec:
        rows = (row._replace(successor=to) if row.successor == state else row for row in spec.rows)
        return replace(spec, rows=tuple(rows))

    states = spec.states
    inner = [state for state in states if state not in spec.start]
    yield from (bypassing(state, END) for state in inner)
    yield from (replace(spec, start={state: 1}) for state in reversed(states) if {state} != spec.start.keys())
    for state, successor in dict.fromkeys((row.state, row.successor) for row in spec.rows):
        if state in inner and successor not in (END, state):
            yield bypassing(state, successor)


def _fewer_moves(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    for row in spec.rows:
        others = tuple(other for other in spec.rows if other[:2] != row[:2])
        if any(other.state == row.state for other in others):
            yield replace(spec, rows=others)
        if row.probability != 1:
            rows = (row._replace(probability=1) if r is row else r for r in spec.rows if r is row or r[:2] != row[:2])
            yield replace(spec, rows=tuple(rows))


def _other_start(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    """Starting elsewhere on a loop is no smaller by itself, but it may let a move go."""
    for state in spec.states:
        moved = replace(spec, start={state: 1})
        if state not in spec.start and _reachable(moved).rows == spec.rows:
            yield from _fewer_moves(moved)


def _uniform_policy(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    yield replace(spec, policy={}, tilts={})
    yield replace(spec, policy={})


def _fewer_parameters(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    spec = spec if _is_one_hot(spec) else _renamed(spec)
    choices = len({row.state for row in spec.rows if row.action == "b"})
    yield from (with_parameters(spec, n) for n in range(1, choices + 1))
    for k in range(spec.parameters if spec.parameters > 1 else 0):
        yield replace(spec, features={pair: f[:k] + f[k + 1 :] for pair, f in spec.features.items()})


def _simpler_rewards(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    if (largest := spec.largest_reward) > 16:
        yield scaled(spec, Rational(1, 2 ** (int(largest).bit_length() - 4)))
    if (common := gcd(*(row.reward.numerator for row in spec.rows))) > 1:
        yield scaled(spec, Rational(1, common))
    for row in spec.rows:
        sign, digits = (1 if row.reward > 0 else -1), len(str(int(abs(row.reward))))
        round_numbers = [0, 1, sign, 2 * sign, 3 * sign, *(sign * 10**k for k in range(1, digits + 1))]
        for reward in map(Rational, dict.fromkeys(round_numbers)):
            yield replace(spec, rows=tuple(r._replace(reward=reward) if r is row else r for r in spec.rows))


def _simpler_gamma(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    yield replace(spec, gamma=HALF)


def _no_horizon(spec: ProbeSpec) -> Iterator[ProbeSpec]:
    yield replace(spec, horizon=None)
