"""Faults that the true critic hides. Under it, later TD errors have mean zero, whatever is done with them."""

from typing import NamedTuple

import numpy as np

from ...models import Array
from .calling import Measurement, Rule, confirm, measure
from .rollouts import Rollouts
from .vectors import norm


def reward_unit(rollouts: Rollouts) -> float:
    """The power of two at or below the largest reward."""
    return float(2 ** np.floor(np.log2(abs(rollouts.steps.rewards).max() or 1)))


def with_wrong_critic(rollouts: Rollouts) -> Rollouts:
    """Each state's value is off by its own amount."""
    s, unit = rollouts.steps, reward_unit(rollouts)

    def error(states: Array) -> Array:
        return unit * ((7 * states + 3) % 11 - 4.5) / 4

    return rollouts.changed(
        values=s.values + error(s.states), next_values=s.next_values + ~s.terminated * error(s.next_states)
    )


def with_terminal_values(rollouts: Rollouts) -> Rollouts:
    """A learned critic says something at a terminal state too."""
    return rollouts.changed(next_values=rollouts.steps.next_values + rollouts.steps.terminated * reward_unit(rollouts))


def differ(one: Measurement, other: Measurement, tolerance: float, part: slice = slice(None)) -> bool:
    return bool(norm((one.mean - other.mean)[part]) > tolerance * max(one.size, other.size))


class Influence(NamedTuple):
    """A change to some episodes, and the expected update of the other episodes' steps before and after it."""

    changed: str
    amount: float
    before: Array
    after: Array


def influence(rule: Rule, rollouts: Rollouts, tolerance: float, forwards: bool = False) -> Influence | None:
    """Whether later episodes move the first one's update or, if `forwards`, the first moves theirs.

    The later episodes get a copy of the parameters to themselves, so that the two parts can be read apart.
    """
    s, unit = rollouts.steps, reward_unit(rollouts)
    later, (rows, parameters) = s.episode > 0, s.scores.shape
    if not later.any():
        return None
    apart = rollouts.changed(rollouts.rows + rows * later, scores=np.kron(np.eye(2), s.scores))
    watched, added = (slice(parameters, None), unit * ~later) if forwards else (slice(parameters), unit * later)
    changes = {
        "rewards": apart.changed(rewards=s.rewards + added),
        "values": apart.changed(values=s.values + added, next_values=s.next_values + added * ~s.terminated),
    }
    before = measure(rule, apart)
    for name, changed in changes.items():
        if differ(before, after := measure(rule, changed), tolerance, watched):
            confirm(rule, before)
            confirm(rule, after)
            return Influence(name, unit, before.mean[watched], after.mean[watched])
    return None
