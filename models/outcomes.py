"""The sparse form of an MDP: everything that can follow each state and action."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, approximate, is_exact, row_sums, scatter_sum, simplest

CANCELLED = 1e-6  # A float mean this small beside its terms has fewer than ten digits left, so it is taken exactly.


class Outcomes(NamedTuple):
    """Outcomes with positive probability, in order of `pair`. Successors may repeat, with other rewards.

    Those of state s and action a are first[s·A + a] ≤ i < first[s·A + a + 1].
    """

    first: Array
    pair: Array  # s·A + a
    successor: Array  # A state, or S + k for the terminal state `mdp.terminals[k]`.
    probability: Array
    reward: Array
    ends: Array  # Whether the episode ends. It always does at a terminal state.


def collect(pairs: int, pair: Array, successor: Array, probability: Array, reward: Array, ends: Array) -> Outcomes:
    """Sort outcomes, and drop the impossible ones."""
    possible = np.flatnonzero(probability.astype(bool))
    order = possible[np.argsort(pair[possible], kind="stable")]
    first = np.searchsorted(pair[order], np.arange(pairs + 1))
    return Outcomes(first, pair[order], successor[order], probability[order], reward[order], ends[order])


def from_dense(going_on: Array, ending: Array, rewards: Array) -> Outcomes:
    """The outcomes of one MDP.

    `going_on` is [S, A, S]. `ending` is [S, A, S] too, or [S, A, 1] where it leads to no state.
    `rewards` is [S, A, S] or [S, A, 1].
    """
    states, actions, _ = going_on.shape
    mass = np.concatenate([going_on, ending], -1).reshape(states * actions, -1)
    pair, column = np.nonzero(mass)
    successor = column % states if ending.shape[-1] == states > 1 else column
    reward = rewards.reshape(states * actions, -1)[pair, successor % rewards.shape[-1]]
    return collect(states * actions, pair, successor, mass[pair, column], reward, column >= states)


def mean_rewards(o: Outcomes, pairs: int) -> Array:
    """Σ probability·reward for each pair. A fair bet comes to exactly 0 in floats too."""
    terms = o.probability * o.reward
    means = scatter_sum(o.pair, terms, pairs)
    if not is_exact(means) and (lost := cancelled(means, scatter_sum(o.pair, abs(terms), pairs))).any():
        own = lost[o.pair]
        exact_terms = simplest(o.probability[own]) * simplest(o.reward[own])
        means[lost] = approximate(scatter_sum(o.pair[own], exact_terms, pairs)[lost])
    return means


def dense_mean_rewards(probability: Array, reward: Array) -> Array:
    """The same, from two arrays [..., S, A, S]."""
    terms = probability * reward
    means = row_sums(terms)
    if not is_exact(means) and (lost := cancelled(means, row_sums(abs(terms)))).any():
        means[lost] = approximate(row_sums(simplest(probability[lost]) * simplest(reward[lost])))
    return means


def cancelled(means: Array, sizes: Array) -> Array:
    return abs(means) < CANCELLED * sizes
