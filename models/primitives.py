"""The three operations that touch an MDP's transitions. Every formula is built on them.

    expect(x)[s, a] = Σ_s' P[s, a, s'] x[s']
    push(w)[s']     = Σ_{s, a} w[s, a] P[s, a, s']
    evaluate_into:    v = r_π + γ P_π v,   q = r + γ expect(v),   d = μ + γ P_πᵀ d

Small float MDPs run in a compiled loop, large ones on BLAS or scipy.sparse, and exact ones on FLINT.
"""

from typing import Any

import numpy as np
from flint import fmpq

from .arrays import Array, exact, from_flint, row_sums, to_flint
from .compiled import kernel
from .discounts import stopping_chance
from .errors import InputError
from .float_chains import float_chain_solver
from .linear import Solver, charge, exact_chain_solver, flint_column
from .lu import factor, substitute, substitute_transposed
from .mdp import MDP

COMPILED_STATES = 64


def is_small(mdp: MDP) -> bool:
    return len(mdp.states) <= COMPILED_STATES


def _by_outcome(mdp: MDP, x: Array, axes: int) -> bool:
    """Rational products are dear, so one exact MDP skips its zeros."""
    return mdp.is_exact and x.ndim == axes and not mdp.batch_shape


def _scatter_products(index: Array, weights: Array, values: Array, size: int) -> Array:
    sums = np.full(size, fmpq(0))
    np.add.at(sums, index, weights * values)
    return from_flint(sums)


def expect(mdp: MDP, x: Array) -> Array:
    """[..., S] ↦ [..., S, A]"""
    shape = mdp.rewards.shape[-2:]
    if _by_outcome(mdp, x, 1):
        pair, successor, probability = mdp.going_on
        charge(len(pair) // (1 if mdp.flint_matrix is None else 100), x := to_flint(x))
        if mdp.flint_matrix is not None:  # It reduces each sum once, and not each term.
            return from_flint((mdp.flint_matrix * flint_column(x)).entries()).reshape(shape)
        return _scatter_products(pair, probability, x[successor], mdp.rewards.size).reshape(shape)
    if mdp.batch_shape:
        product = (mdp.matrix @ x[..., None])[..., 0]
    else:
        product = mdp.matrix @ x if x.ndim == 1 else x.reshape(-1, shape[0]) @ mdp.matrix.T
    return product.reshape(max(mdp.batch_shape, x.shape[:-1], key=len) + shape)


def push(mdp: MDP, weights: Array) -> Array:
    """[..., S, A] ↦ [..., S]"""
    if _by_outcome(mdp, weights, 2):
        pair, successor, probability = mdp.going_on
        charge(len(pair), weights := to_flint(weights).ravel())
        return _scatter_products(successor, probability, weights[pair], mdp.n_states)
    if mdp.batch_shape:
        return (weights.reshape(*weights.shape[:-2], 1, -1) @ mdp.matrix)[..., 0, :]
    return (weights.reshape(-1, mdp.rewards.size) @ mdp.matrix).reshape(weights.shape[:-1])


def backup(mdp: MDP, v: Array) -> Array:
    """q = r + γ P v"""
    if (v := np.asarray(v)).shape[-1:] != (mdp.n_states,):
        raise InputError(f"v has shape {v.shape}, but this MDP has {mdp.n_states} states")
    return mdp.rewards + mdp.gamma * expect(mdp, exact(v) if mdp.is_exact else v)


def stacked(x: Array, batch: tuple[int, ...], axes: int) -> Array:
    """x repeated over `batch`, with the batch axes made into one."""
    core = x.shape[-axes:]
    if x.shape[:-axes] != batch:
        x = np.broadcast_to(x, batch + core).copy()
    return x.reshape(-1, *core)


def evaluate_into(mdp: MDP, rewards: Array, policy: Array, active: Array, v: Array, q: Array, d: Array) -> None:
    """Fill v [B, S], q [B, S, A] and d [B, S] for the `active` ones of B policies [B, S, A].

    `mdp` is one MDP or B of them, and pays `rewards`. Where d is [B, 0] it is not computed. A row of zeros in a
    policy stops there. Every path must stop or end; floats that cannot hold the answer give NaN or infinity.
    """
    states, actions = policy.shape[1:]
    rewards = rewards.reshape(-1, states, actions)
    if not mdp.is_exact and is_small(mdp):
        model = mdp.transitions.reshape(-1, states, actions, states), mdp.ends.reshape(rewards.shape), rewards
        run = _evaluate_small.over_batch if len(rewards) > 1 else _evaluate_small
        run(
            *model, mdp.start.reshape(-1, states), float(mdp.gamma), stopping_chance(mdp.gamma), policy, active, v, q, d
        )
        return
    for b in np.flatnonzero(active):
        one, paid = (mdp[np.unravel_index(b, mdp.batch_shape)], rewards[b]) if mdp.batch_shape else (mdp, rewards[0])
        solve = _chain_solver(one, policy[b])
        v[b] = solve(row_sums(policy[b] * paid), False)
        q[b] = paid + one.gamma * expect(one, v[b])
        if d.size:
            d[b] = solve(one.start, True)


def _chain_solver(mdp: MDP, policy: Array) -> Solver:
    size = mdp.n_states
    if mdp.is_exact:
        pair, successor, probability = mdp.going_on
        weights = to_flint(policy).ravel() * mdp.gamma.q
        taken = np.flatnonzero(weights.astype(bool)[pair])
        pair = pair[taken]
        return exact_chain_solver(size, pair // mdp.n_actions, successor[taken], weights[pair] * probability[taken])
    ending = np.where(row_sums(policy) > 0, row_sums(policy * mdp.ends), 1)
    return float_chain_solver(_float_chain(mdp, policy), mdp.gamma, stopping_chance(mdp.gamma) + mdp.gamma * ending)


def _float_chain(mdp: MDP, policy: Array) -> Any:
    """P_π, dense or scipy.sparse as the MDP's own matrix is."""
    pairs = np.flatnonzero(policy)
    rows, weights = pairs // mdp.n_actions, policy.ravel()[pairs]
    if len(pairs) == mdp.n_states and (weights == 1).all():
        return mdp.matrix[pairs]  # One action a state: leave the other rows unread.
    if isinstance(mdp.matrix, np.ndarray):
        return (policy[:, None, :] @ mdp.transitions)[:, 0]
    from scipy.sparse import csr_array

    return csr_array((weights, (rows, pairs)), shape=(mdp.n_states, policy.size)) @ mdp.matrix


@kernel
def _evaluate_small(
    transitions: Array,
    ends: Array,
    rewards: Array,
    start: Array,
    gamma: float,
    stopping: float,
    policy: Array,
    active: Array,
    v: Array,
    q: Array,
    d: Array,
) -> None:
    """Factors I − γP_π = LU once, for both v and d."""
    cases, states, actions = policy.shape
    lu, x = np.empty((states, states + 1)), np.empty(states)
    for b in range(cases):
        if not active[b]:
            continue
        m = b if len(transitions) > 1 else 0
        for s in range(states):
            x[s] = taken = ending = 0.0
            for t in range(states):
                lu[s, t] = 0.0
            for a in range(actions):
                if states <= 8 or policy[b, s, a] != 0:  # A short row costs less than a mispredicted branch.
                    weight = gamma * policy[b, s, a]
                    x[s] += policy[b, s, a] * rewards[m, s, a]
                    taken += policy[b, s, a]
                    ending += weight * ends[m, s, a]
                    for t in range(states):
                        lu[s, t] -= weight * transitions[m, s, a, t]
            lu[s, states] = -(stopping + ending) if taken else -1.0
        factor(lu)
        substitute(lu, x)
        for s in range(states):
            v[b, s] = x[s]
            for a in range(actions):
                total = 0.0
                for t in range(states):
                    total += transitions[m, s, a, t] * x[t]
                q[b, s, a] = rewards[m, s, a] + gamma * total
        if d.shape[1]:
            for s in range(states):
                x[s] = start[m, s]
            substitute_transposed(lu, x)
            for s in range(states):
                d[b, s] = x[s]
