"""Policies. A plain one is an array [..., S, A] of probabilities; `Softmax` has parameters.

π(a | s) ∝ prior(s, a) · exp(θ·φ(s, a))        score(s, a) = ∇ log π(a | s) = φ(s, a) − Σ_b π(b | s) φ(s, b)
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from .arrays import (
    Array,
    approximate,
    distributions,
    from_flint,
    is_exact,
    like,
    numeric,
    one_hot,
    refuse,
    row_sums,
    simplest,
)
from .compiled import kernel
from .errors import Inexact, InputError, TooCostly
from .mdp import MDP
from .primitives import stacked
from .undiscounted import endless_states
from .validation import Names

LEAST_CHANCE = 1e-300  # Where this stands in for a smaller chance and matters, the solvers give up on floats.
MAX_LOGIT_GAP = 10_000  # An exact weight of e^−10000 has 14,000 bits. A smaller one counts as 0.


def uniform(mdp: MDP) -> Array:
    weights = like(mdp.available, mdp.rewards)
    return weights / row_sums(weights)[..., None]


def greedy(mdp: MDP, q: Array) -> Array:
    """The deterministic policy that takes the first available action with the largest q."""
    _check_shape(mdp, q := np.asarray(q), "q")
    q = np.where(mdp.available, q, -np.inf)
    if q.dtype != object:
        refuse(np.isnan(q), Names(mdp.states, mdp.actions).at_pair, "q is nan")
    return one_hot(q.argmax(-1), mdp.n_actions, mdp.rewards)


def _check_shape(mdp: MDP, table: Array, name: str) -> None:
    if table.shape == mdp.rewards.shape:
        return
    aligned = not mdp.batch_shape or table.shape[:-2] in ((), mdp.batch_shape)
    if table.shape[-2:] != mdp.rewards.shape[-2:] or not aligned:
        raise InputError(f"{name} has shape {table.shape}, but this MDP needs {mdp.rewards.shape}")


def checked_policy(mdp: MDP, policy: Any) -> Array:
    """The policy as probabilities in the MDP's number type, or an error that names the state."""
    if isinstance(policy, Softmax):
        return policy.probabilities(mdp)
    table = numeric(policy, "the policy", mdp.is_exact)
    _check_shape(mdp, table, "the policy")
    names = Names(mdp.states, mdp.actions)
    table = distributions(table, lambda index: f"the policy at {names.at_state(index)}")
    if np.count_nonzero(mdp.available) < mdp.available.size:
        refuse((table > 0) & ~mdp.available, names.at_pair, "the policy takes it, but it is not available")
    return table


@dataclass(frozen=True, eq=False)
class Softmax:
    """`theta` is [..., S, A], one logit a pair; or [..., D] with `features` [..., S, A, D], shared by states.

    exp is not rational, so an exact policy has θ = 0 and its probabilities in `prior`: see `at`.
    """

    theta: Any
    features: Any = None
    prior: Any = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                object.__setattr__(self, name, numeric(value, name, is_exact(value)).copy())
        if self.features is not None and (self.features.ndim < 3 or self.features.shape[-1:] != self.theta.shape[-1:]):
            raise InputError(
                "features must be [..., states, actions, D] with theta [..., D]; "
                f"got {self.features.shape} and {self.theta.shape}"
            )

    @staticmethod
    def at(policy: Any, features: Any = None) -> "Softmax":
        """The softmax at the parameters where it equals `policy`, so that its gradient can be exact."""
        shape = np.shape(policy)
        return Softmax(np.zeros(shape if features is None else shape[:-2] + np.shape(features)[-1:]), features, policy)

    def logits(self) -> Array:
        if self.features is None:
            return self.theta
        return (self.features @ self.theta[..., None, :, None])[..., 0]

    @property
    def is_rational(self) -> bool:
        logits = self.logits()
        return bool((logits == logits[..., :1]).all())

    def probabilities(self, mdp: MDP) -> Array:
        logits = self.logits()
        _check_shape(mdp, logits, "theta" if self.features is None else "the features' table")
        prior = None if self.prior is None else checked_policy(mdp, self.prior)
        batch = max(logits.shape[:-2], mdp.batch_shape, () if prior is None else prior.shape[:-2], key=len)
        if mdp.is_exact:
            if not self.is_rational:
                raise Inexact("a softmax is rational only at θ = 0: use Softmax.at(policy)")
            return np.broadcast_to(uniform(mdp) if prior is None else prior, batch + logits.shape[-2:]).copy()
        logits = stacked(approximate(logits), batch, 2)
        policy = np.empty(logits.shape)
        sound = np.ones(len(policy), bool)
        if prior is not None:
            logits = logits + np.log(stacked(np.where(prior > 0, prior, 1), batch, 2))
        allowed = stacked(mdp.available if prior is None else prior > 0, batch, 2)
        _softmax.over_batch(logits, allowed, policy, sound)
        if not sound.all():
            raise InputError("theta and the features must be finite")
        if mdp.gamma == 1:  # An action whose chance underflows may still be the only way to end.
            np.maximum(policy, LEAST_CHANCE * (allowed & (logits > -np.inf)), out=policy)
        return policy.reshape(batch + logits.shape[-2:])

    def scores(self, mdp: MDP) -> Array:
        """[..., S, A, D]. A tabular θ counts as flattened, D = S·A."""
        policy = self.probabilities(mdp)
        pairs = mdp.n_states * mdp.n_actions
        tabular = self.features is None
        features = like(np.eye(pairs).reshape(*policy.shape[-2:], pairs) if tabular else self.features, policy)
        return features - (policy[..., None] * features).sum(-2, keepdims=True)

    def by_parameter(self, by_logit: Array) -> Array:
        """The chain rule, from a gradient with respect to the logits, [..., S, A], to one shaped like θ."""
        if self.features is None:
            return by_logit
        features = like(self.features, by_logit)
        flat = by_logit.reshape(*by_logit.shape[:-2], 1, -1)
        return (flat @ features.reshape(*features.shape[:-3], -1, features.shape[-1]))[..., 0, :]


def logit_gradient(policy: Array, visits: Array, q: Array) -> Array:
    """Σ_s visits(s) Σ_a π(a | s) score(s, a) q(s, a), for the tabular softmax that equals `policy`."""
    batch = policy.shape[:-2]
    flat = stacked(policy, batch, 2)
    result = np.empty_like(flat)
    _logit_gradient.over_batch(flat, stacked(visits, batch, 1), stacked(q, batch, 2), result)
    return result.reshape(policy.shape)


def exact_policy(mdp: MDP, policy: Any, index: tuple[int, ...] = (), shape: tuple[int, ...] = ()) -> Array:
    """Case `index` of a policy whose batch has this `shape`, in rationals, for one exact MDP.

    A softmax gets 53 bits of each weight, also of those that are too small for floats.
    """

    def case(x: Array) -> Array:
        return np.broadcast_to(x, shape or x.shape)[index]

    if not isinstance(policy, Softmax):
        weights = simplest(case(np.asarray(policy)))
        return weights / row_sums(weights)[:, None]
    prior = uniform(mdp) if policy.prior is None else simplest(case(policy.prior))
    logits = np.where(prior > 0, case(approximate(policy.logits())), -np.inf)
    gaps = logits.max(-1, keepdims=True) - logits
    kept = gaps <= MAX_LOGIT_GAP
    if mdp.gamma == 1 and (endless_states(mdp, kept) != endless_states(mdp, gaps < np.inf)).any():
        raise TooCostly(f"episodes end only by actions whose logits are more than {MAX_LOGIT_GAP:,} below the best")
    weights = prior * kept * from_flint(_exp(-np.where(kept, gaps, 0)))
    return weights / row_sums(weights)[:, None]


_exp = np.frompyfunc(lambda x: arb(x).exp().mid().fmpq(), 1, 1)


@kernel
def _softmax(logits: Array, allowed: Array, policy: Array, sound: Array) -> None:
    cases, states, actions = logits.shape
    for b in range(cases):
        for s in range(states):
            best, top = 0, -np.inf
            for a in range(actions):
                logit = policy[b, s, a] = logits[b, s, a] if allowed[b, s, a] else -np.inf
                best += (a - best) * (logit > top)
                top = max(top, logit)
            total = 1.0
            for other in range(actions - 1):  # exp is most of the cost, and the best action needs none.
                a = other + (other >= best)
                policy[b, s, a] = weight = math.exp(policy[b, s, a] - top)
                total += weight
            if not (total >= 1 and abs(top) < np.inf and policy[b, s, best] == top):
                sound[b] = False
            policy[b, s, best] = 1
            scale = 1 / total
            for a in range(actions):
                policy[b, s, a] *= scale


@kernel
def _logit_gradient(policy: Array, visits: Array, q: Array, out: Array) -> None:
    """visits·π·(q − Σπq). Centring twice keeps it accurate where one action has nearly all the probability."""
    cases, states, actions = policy.shape
    for b in range(cases):
        for s in range(states):
            mean = rest = 0 * visits[b, s]
            for a in range(actions):
                mean += policy[b, s, a] * q[b, s, a]
            for a in range(actions):
                out[b, s, a] = centred = q[b, s, a] - mean
                rest += policy[b, s, a] * centred
            for a in range(actions):
                out[b, s, a] = visits[b, s] * policy[b, s, a] * (out[b, s, a] - rest)
