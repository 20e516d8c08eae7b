"""The smallest probe that shows a fault: fewest states, then transitions, then parameters, then simplest numbers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from math import gcd

from ...models import Rational, Row
from .drafts import END, HALF, Draft, Drafter, rewarded, scaled, with_parameters
from .probes import SEVERAL, STOPPED_EARLY, TIME_LIMITED

MAX_TRIES = 400

# Moves as "state action successor", where x and y mark the two that pay. One parameter is shared by every action a.
_SKELETONS = (
    (1, "s0 a end x, s0 b end y"),
    (2, "s0 a s1, s0 b end x, s1 a end y"),
    (2, "s0 a s1 y, s0 b end x, s1 a end"),
    (2, "s0 a s1 x, s0 b s1, s1 a end, s1 b end y"),
    (2, "s0 a s1, s0 b end x, s1 a end, s1 b end y"),
    (3, "s0 a s1, s0 b end x, s1 a s2, s2 a end y"),
)


def tiny_drafts(drafter: Drafter) -> Iterator[Draft]:
    """Choices between two rewards, from the smallest up. They are where a bias most often turns an update round."""
    gamma = HALF if drafter.gamma is None else drafter.gamma
    p, q = gamma.numerator, gamma.denominator
    payments = [(1, 0), (0, 1), (1, 1), (2, 3), (3, 2), (1, 3), (3, 1), (3, 4), (2, 5), (2 * p, p + q), (p + q, 2 * q)]
    episodes = 2 if drafter.scenario in SEVERAL else 1
    for depth, skeleton in _SKELETONS:
        moves = [move.split() for move in skeleton.split(", ")]
        limits = dict.fromkeys(TIME_LIMITED, range(1, max(2, depth)))
        for horizon in {**limits, "cut": [max(2, depth)]}.get(drafter.scenario, [None]):
            if drafter.horizon and (horizon or depth) > drafter.horizon:
                continue
            for x, y in dict.fromkeys(payments[: 1 if depth == 1 else None]):
                paid = {"x": Rational(x), "y": Rational(y), "": Rational(0)}
                rows = tuple(Row(s, a, to, 1, paid["".join(mark)]) for s, a, to, *mark in moves)
                yield with_parameters(Draft(rows, {"s0": 1}, {}, {}, gamma, episodes, horizon), 1)


def shrink(draft: Draft, shows: Callable[[Draft], bool], drafter: Drafter) -> Draft:
    """Make every change that keeps the fault in sight, until none does or the tries run out."""
    passes = [_shorter, _fewer_states, _fewer_moves, _plainer_policy, _fewer_parameters, _simpler_rewards]
    passes += [_simpler_gamma] * (drafter.gamma is None) + [_no_horizon] * (drafter.scenario not in STOPPED_EARLY)
    tried, best = {repr(draft)}, None
    while draft is not best:
        best = draft
        for changes in passes:
            index = 0  # After a success, go on from the same place in the list.
            while len(tried) < MAX_TRIES and (change := next(islice(changes(draft), index, None), None)):
                candidate = _reachable(change)
                fresh = (key := repr(candidate)) not in tried
                tried.add(key)
                if fresh and shows(candidate):
                    draft = candidate
                else:
                    index += 1
    return _renamed(draft)


def _states(draft: Draft) -> list[str]:
    return list(dict.fromkeys(row.state for row in draft.rows))


def _reachable(draft: Draft) -> Draft:
    reached, count = set(draft.start), 0
    while count < (count := len(reached)):
        reached.update(row.successor for row in draft.rows if row.state in reached)
    return replace(draft, rows=tuple(row for row in draft.rows if row.state in reached))


def _renamed(draft: Draft) -> Draft:
    """States count from s0, and each one's actions from a."""
    names = {state: f"s{k}" for k, state in enumerate(_states(draft))} | {END: END}
    pairs = {}
    for state in _states(draft):
        actions = sorted({row.action for row in draft.rows if row.state == state})
        pairs.update({(state, action): (names[state], new) for action, new in zip(actions, "abcd")})
    rows = [Row(*pairs[row.state, row.action], names[row.successor], *row[3:]) for row in draft.rows]
    return replace(
        draft,
        rows=tuple(sorted(rows, key=lambda row: (int(row.state[1:]), row.action))),
        start={names[state]: weight for state, weight in draft.start.items()},
        policy={new: draft.policy.get(old, 1) for old, new in pairs.items()},
        features={new: draft.features.get(old, (0,) * draft.parameters) for old, new in pairs.items()},
    )


def _shorter(draft: Draft) -> Iterator[Draft]:
    if draft.episodes > 2:
        yield replace(draft, episodes=2)
    if draft.horizon:
        yield from (replace(draft, horizon=steps) for steps in range(1, draft.horizon))


def _fewer_states(draft: Draft) -> Iterator[Draft]:
    def bypassing(state: str, to: str) -> Draft:
        rows = (row._replace(successor=to) if row.successor == state else row for row in draft.rows)
        return replace(draft, rows=tuple(rows))

    states = _states(draft)
    inner = [state for state in states if state not in draft.start]
    yield from (bypassing(state, END) for state in inner)
    yield from (replace(draft, start={state: 1}) for state in reversed(states) if {state} != draft.start.keys())
    for state, successor in dict.fromkeys((row.state, row.successor) for row in draft.rows):
        if state in inner and successor not in (END, state):
            yield bypassing(state, successor)


def _fewer_moves(draft: Draft) -> Iterator[Draft]:
    for row in draft.rows:
        others = tuple(other for other in draft.rows if other[:2] != row[:2])
        if any(other.state == row.state for other in others):
            yield replace(draft, rows=others)
        if row.probability != 1:
            rows = (row._replace(probability=1) if r is row else r for r in draft.rows if r is row or r[:2] != row[:2])
            yield replace(draft, rows=tuple(rows))


def _plainer_policy(draft: Draft) -> Iterator[Draft]:
    if draft.policy:
        yield replace(draft, policy={})


def _fewer_parameters(draft: Draft) -> Iterator[Draft]:
    plain = all(set(features) <= {0, 1} and sum(features) <= 1 for features in draft.features.values())
    draft = _renamed(draft) if not plain else draft
    choices = len({row.state for row in draft.rows if row.action == "b"})
    yield from (with_parameters(draft, n) for n in range(1, choices + 1) if n < draft.parameters or not plain)
    for k in range(draft.parameters if draft.parameters > 1 else 0):
        yield replace(draft, features={pair: f[:k] + f[k + 1 :] for pair, f in draft.features.items()})


def _simpler_rewards(draft: Draft) -> Iterator[Draft]:
    def complexity(x: Rational) -> tuple[int, int, bool]:
        return len((str(abs(x.numerator)) + str(x.denominator)[1:]).replace("0", "")), abs(x.numerator), x < 0

    if (largest := max(abs(row.reward) for row in draft.rows)) > 16:
        yield scaled(draft, Rational(1, 2 ** (int(largest).bit_length() - 4)))
    if (common := gcd(*(row.reward.numerator for row in draft.rows))) > 1:
        yield scaled(draft, Rational(1, common))
    for row in draft.rows:
        sign, digits = (1 if row.reward > 0 else -1), len(str(int(abs(row.reward))))
        round_numbers = [0, 1, sign, 2 * sign, 3 * sign, *(sign * 10**k for k in range(1, digits + 1))]
        for reward in map(Rational, dict.fromkeys(round_numbers)):
            if complexity(reward) < complexity(row.reward):
                yield rewarded(draft, lambda r, old, row=row, new=reward: new if r is row else old)


def _simpler_gamma(draft: Draft) -> Iterator[Draft]:
    if draft.gamma != HALF:
        yield replace(draft, gamma=HALF)


def _no_horizon(draft: Draft) -> Iterator[Draft]:
    yield replace(draft, horizon=None)
