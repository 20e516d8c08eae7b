"""The three operations that touch an MDP's transitions. Every formula is built on them.

    expect(x)[s, a] = Σ_s' P[s, a, s'] x[s']
    push(w)[s']     = Σ_{s, a} w[s, a] P[s, a, s']
    evaluate_into:    v = r_π + γ P_π v,   q = r + γ expect(v),   d = μ + γ P_πᵀ d

Small float MDPs run in a compiled loop, large ones on BLAS or scipy.sparse, and exact ones on FLINT.
"""

from functools import reduce

import numpy as np
from flint import fmpq, fmpz

from .arrays import Array, from_flint, scatter_sum, to_flint
from .compiled import kernel
from .linear import Solver, exact_chain_solver, float_chain_solver
from .mdp import MDP

COMPILED_STATES = 100


def is_small(mdp: MDP) -> bool:
    return len(mdp.states) <= COMPILED_STATES


def _by_outcome(mdp: MDP, x: Array, axes: int) -> bool:
    single = x.ndim == axes and not mdp.batch_shape
    return single and (mdp.is_exact or (mdp.is_sparse and not is_small(mdp)))


def _matrix(mdp: MDP) -> Array:
    return mdp.transitions.reshape(*mdp.batch_shape, -1, mdp.n_states)


def expect(mdp: MDP, x: Array) -> Array:
    """[..., S] ↦ [..., S, A]"""
    shape = mdp.rewards.shape[-2:]
    if not _by_outcome(mdp, x, 1):
        product = _matrix(mdp) @ x[..., None]
        return product.reshape(*product.shape[:-2], *shape)
    o = mdp.outcomes
    pair, successor, probability = (field[~o.ends] for field in (o.pair, o.successor, o.probability))
    if not mdp.is_exact:
        return scatter_sum(pair, probability * x[successor], mdp.rewards.size).reshape(shape)
    # Over one denominator, the sums need no greatest common divisors of long numbers.
    values = to_flint(x)
    denominator = reduce(fmpz.lcm, (value.q for value in values))
    sums = np.full(mdp.rewards.size, fmpq(0))
    np.add.at(sums, pair, to_flint(probability) * (values * denominator)[successor])
    return from_flint(sums / denominator).reshape(shape)


def push(mdp: MDP, weights: Array) -> Array:
    """[..., S, A] ↦ [..., S]"""
    if not _by_outcome(mdp, weights, 2):
        return (weights.reshape(*weights.shape[:-2], 1, -1) @ _matrix(mdp))[..., 0, :]
    o = mdp.outcomes
    live = ~o.ends
    return scatter_sum(o.successor[live], o.probability[live] * weights.ravel()[o.pair[live]], mdp.n_states)


def backup(mdp: MDP, v: Array) -> Array:
    """q = r + γ P v"""
    return mdp.rewards + mdp.gamma * expect(mdp, v)


def stacked(x: Array, batch: tuple[int, ...], axes: int) -> Array:
    """x repeated over `batch`, with the batch axes made into one."""
    core = x.shape[-axes:]
    if x.shape[:-axes] != batch:
        x = np.broadcast_to(x, batch + core).copy()
    return x.reshape(-1, *core)


def evaluate_into(mdp: MDP, policy: Array, active: Array, v: Array, q: Array, d: Array) -> None:
    """Fill v [B, S], q [B, S, A] and d [B, S] for the `active` ones of B policies [B, S, A].

    `mdp` is one MDP or B of them. Where d is [B, 0] it is not computed. I − γP_π must be invertible.
    """
    if not mdp.is_exact and is_small(mdp):
        states, actions = policy.shape[1:]
        model = mdp.transitions.reshape(-1, states, actions, states), mdp.rewards.reshape(-1, states, actions)
        run = _evaluate_small.over_batch if len(model[0]) > 1 else _evaluate_small
        run(*model, mdp.start.reshape(-1, states), mdp.gamma, policy, active, v, q, d)
        return
    for b in np.flatnonzero(active):
        one = mdp[np.unravel_index(b, mdp.batch_shape)] if mdp.batch_shape else mdp
        solve = _chain_solver(one, policy[b])
        v[b] = solve((policy[b] * one.rewards).sum(-1), False)
        q[b] = backup(one, v[b])
        if d.size:
            d[b] = solve(one.start, True)


def _chain_solver(mdp: MDP, policy: Array) -> Solver:
    size = mdp.n_states
    if not (mdp.is_exact or mdp.is_sparse):
        state, action = np.nonzero(policy)
        if np.array_equal(state, np.arange(size)):  # One action a state: leave the other rows unread.
            chain = mdp.transitions[state, action]
            chain *= mdp.gamma * policy[state, action, None]
        else:
            chain = (mdp.gamma * policy[:, None, :] @ mdp.transitions)[:, 0]
        return float_chain_solver(chain)
    o = mdp.outcomes
    taken = np.flatnonzero(policy.astype(bool).ravel()[o.pair] & ~o.ends)
    pair, columns, probability = o.pair[taken], o.successor[taken], o.probability[taken]
    rows = pair // mdp.n_actions
    if mdp.is_exact:
        weights = (to_flint(policy).ravel() * mdp.gamma.q)[pair] * to_flint(probability)
        return exact_chain_solver(size, rows, columns, weights)
    from scipy.sparse import csr_array

    weights = mdp.gamma * policy.ravel()[pair] * probability
    return float_chain_solver(csr_array((weights, (rows, columns)), shape=(size, size)))


@kernel
def _evaluate_small(
    transitions: Array,
    rewards: Array,
    start: Array,
    gamma: float,
    policy: Array,
    active: Array,
    v: Array,
    q: Array,
    d: Array,
) -> None:
    """Factors I − γP_π = LU once for both v and d. It is diagonally dominant, so it needs no pivoting."""
    cases, states, actions = policy.shape
    lu = np.empty((states, states))  # The diagonal holds 1/U[k, k].
    for b in range(cases):
        if not active[b]:
            continue
        m = b if len(transitions) > 1 else 0
        for s in range(states):
            paid = 0.0
            for t in range(states):
                lu[s, t] = 0.0
            for a in range(actions):
                if policy[b, s, a] != 0:
                    weight = gamma * policy[b, s, a]
                    paid += policy[b, s, a] * rewards[m, s, a]
                    for t in range(states):
                        lu[s, t] -= weight * transitions[m, s, a, t]
            lu[s, s] += 1
            v[b, s] = paid
        for k in range(states):
            lu[k, k] = 1 / lu[k, k]
            for s in range(k + 1, states):
                factor = lu[s, k] * lu[k, k]
                lu[s, k] = factor
                v[b, s] -= factor * v[b, k]
                for t in range(k + 1, states):
                    lu[s, t] -= factor * lu[k, t]
        for s in range(states - 1, -1, -1):
            total = v[b, s]
            for t in range(s + 1, states):
                total -= lu[s, t] * v[b, t]
            v[b, s] = total * lu[s, s]
        for s in range(states):
            for a in range(actions):
                total = 0.0
                for t in range(states):
                    total += transitions[m, s, a, t] * v[b, t]
                q[b, s, a] = rewards[m, s, a] + gamma * total
        if d.shape[1]:
            for s in range(states):
                d[b, s] = start[m, s]
            for s in range(states):
                d[b, s] *= lu[s, s]
                for t in range(s + 1, states):
                    d[b, t] -= lu[s, t] * d[b, s]
            for s in range(states - 1, 0, -1):
                for t in range(s):
                    d[b, t] -= lu[s, t] * d[b, s]
