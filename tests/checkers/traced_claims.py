"""Whole claims, in the many styles that the tracer covers. Most are false: only their two sides matter here."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from mdpcheck.checkers import (
    Distribution,
    Integer,
    Number,
    Perturbed,
    Policy,
    Rewards,
    Table,
    assume,
    at_least,
    at_most,
    claim,
    equal,
    less_than,
    step,
)  # fmt: skip
from mdpcheck.models import (
    MDP,
    Softmax,
    backup,
    evaluate,
    greedy,
    linear_solve,
    policy_gradient,
    solve,
    uniform,
    worst,
)  # fmt: skip

STATED, ONLY_BATCHED = [], []
WEIGHTS = np.array([0.1, 0.9])
V = {"v": Table("s", -2, 2)}


def kept(where=STATED, **options):
    return lambda function: where.append(claim(function, **options))


def sup(x):
    return np.abs(x).max()


@kept(inputs=V | {"u": Table("s")}, families="continuing")
def contraction(mdp, u, v):
    moved = backup(mdp, u).max(-1) - np.max(backup(mdp=mdp, v=v), axis=1)
    return [at_most(sup(moved), mdp.gamma * sup(u - v)), at_most(np.ptp(moved), mdp.gamma * np.ptp(u - v))]


@kept()
def performance_difference(mdp, p, q):
    old, new = evaluate(mdp, p), evaluate(mdp, policy=q)
    return equal(new.objective - old.objective, new.visitation @ (new.policy * old.advantage).sum(-1), old=old.v)


@kept(inputs={"model": Perturbed(0.1)}, rewards=(0, 1), batched=True)
def simulation(mdp, policy, model):
    error = abs(evaluate(mdp, policy).v - evaluate(model, solve(model).policy).v)
    assume(at_most(mdp.rewards[..., 0, 0], mdp.rewards.max(-1)))
    return [at_most(error, 0.1 / (1 - mdp.gamma) ** 2), at_most(error.min(-1), backup(mdp, error))]


@kept(inputs={"phi": Table("s"), "other": Rewards(), "start": Distribution(positive=True)}, start="state")
def replacing(mdp, phi, other, start):
    shaped = mdp.replace(rewards=mdp.rewards + mdp.gamma * mdp.transitions @ phi - phi[:, None])
    elsewhere = mdp.replace(rewards=other, start=start, gamma=mdp.gamma / 2)
    best = worst(elsewhere)
    return [
        equal(solve(shaped).v, solve(mdp).v - phi),
        at_least(evaluate(elsewhere, uniform(mdp)).objective, best.objective),
        at_least(evaluate(mdp.replace(start=0), best.policy).visitation, solve(mdp.negated()).objective),
    ]


@kept(
    inputs={"rows": Distribution("sas"), "alpha": Number(0, 1), "p": Policy(deterministic=True)}, families="continuing"
)
def mixtures(mdp, rows, alpha, p, q):
    near = mdp.replace(transitions=(1 - alpha) * mdp.transitions + alpha * rows)
    other = MDP(rows, mdp.rewards**2, 0.5, ends=mdp.ends)
    return less_than(evaluate(near, alpha * p + (1 - alpha) * q).q, solve(other).q * solve(other).optimal)


@kept(inputs=V)
def products(mdp, policy, v):
    chain = np.einsum("sa,sat->st", policy, mdp.transitions)
    return [
        at_most(chain.T @ v, np.dot(chain, v) + v.dot(v)),
        at_most(chain @ chain, np.outer(v, v) + np.diag(v) + np.trace(chain)),
        at_most(np.einsum("...t,t", mdp.transitions, v), mdp.transitions.transpose(2, 0, 1).sum(0) + mdp.ends),
        at_most(np.swapaxes(mdp.transitions, 0, 1), np.diag(chain)),
    ]


@kept(inputs=V)
def reductions(mdp, v):
    r = mdp.rewards
    return [
        at_most(r - r.mean(-1, keepdims=True), np.min(r, axis=0) + r.mean() + r.var() + r.max(initial=0)),
        at_most(np.linalg.norm(v, 1) + np.linalg.norm(r, np.inf), np.linalg.norm(r, 1) + np.linalg.norm(r, np.inf, 1)),
        at_most(np.sum(mdp.transitions, (0, 2)), np.ptp(r, axis=0) / mdp.n_actions + len(v) * r.size),
        at_most(np.maximum(v, 0) + np.minimum(v, r[..., 0]), np.clip(v, -0.5, 1 / 3) + np.sign(v) + v[0]),
    ]


@kept(inputs=V)
def truth_values(mdp, v):
    r = mdp.rewards
    assume((v > -2).any() | (mdp.gamma != 0))
    step(at_most(np.where((r > 0) & ~(r >= 0.5), r, v[:, None]), (r < 0).sum(-1, keepdims=True)))
    return [np.all(r <= 1, axis=0), ((r == 0) ^ (v[:, None] < 0)).any()]


@kept(inputs=V)
def in_place(mdp, v):
    total = np.zeros(mdp.n_states)
    alias, column, before = total, total[:, None], total.copy()
    for k in range(3):
        total += 0.5**k * v
        v = backup(mdp, v).max(-1)
    step(at_most(total, 1))
    total[total < 0] = 0
    q = np.ones_like(mdp.rewards, dtype=v.dtype)
    q[:, 0] *= 3
    q /= 2
    return [at_most(alias, before), at_most(column, q)]


@kept(inputs={"phi": Table("sa2"), "w": Distribution("2"), "k": Integer(1, 3), "mix": Distribution("s2")})
def fixed_axes(mdp, phi, w, k, mix):
    first, second = w
    both = np.stack([phi @ w, phi @ WEIGHTS], axis=-1)
    row = np.concatenate([w, np.array([first * k, 1])])
    return [at_most(both, phi[..., ::-1].max(-1, keepdims=True) + second), at_most(np.diff(row), mix.min() / k)]


@kept(inputs={"x": Number(-1, 1)})
def branching(mdp, policy, x):
    value = evaluate(mdp, policy).objective
    if x > 0:
        assume(value < 1)
        value = value / x
    elif not -0.5 < x < 0:
        return x <= 0
    return at_most(min(value, x), max([0, solve(mdp).objective]))


@kept(inputs={"policy": Policy(positive=True)})
def horizons(mdp, policy):
    short, best = evaluate(mdp, policy, 3), solve(mdp, horizon=2)
    return [
        at_most(short.q / policy, best.q + evaluate(mdp, policy, 1).advantage),
        at_most(short.visitation, evaluate(mdp, best.policy).v + worst(mdp, 1).v),
    ]


@kept(inputs={"phi": Table("sa2"), "policy": Policy(positive=True)})
def gradients(mdp, policy, phi):
    by_feature = policy_gradient(mdp, Softmax.at(policy, phi))
    return at_most(policy_gradient(mdp, softmax=Softmax.at(policy)), by_feature.sum())


@kept()
def linear_systems(mdp, policy):
    matrix = np.eye(mdp.n_states) - mdp.gamma * (policy[..., None] * mdp.transitions).sum(1)
    return [
        equal(linear_solve(matrix, (policy * mdp.rewards).sum(-1)), evaluate(mdp, policy).v),
        at_most(linear_solve(matrix.T, mdp.rewards), 1),
    ]


@dataclass
class Iterate:
    policy: object
    share: float = 0.25

    def improved(self, mdp):
        best = greedy(mdp, evaluate(mdp, self.policy).q)
        return Iterate(self.share * best + (1 - self.share) * self.policy)


@kept(inputs={"policy": Policy(positive=True)})
def helpers(mdp, policy):
    iterates = [Iterate(policy)]
    iterates.append(iterates[-1].improved(mdp))
    before, after = map(partial(evaluate, mdp), (each.policy for each in iterates))
    return at_most(float(before.objective), sum(x.objective for x in (before, after)) / 2)


@kept(ONLY_BATCHED, inputs={"theta": Table("sa", -3, 3)}, unavailable=True)
def logarithms(mdp, theta):
    policy = Softmax(theta).probabilities(mdp)
    entropy = -(policy * np.log(np.where(mdp.available, policy, 1))).sum(-1)
    values = evaluate(mdp.replace(rewards=theta), Softmax(theta))
    return [
        at_most(entropy, math.sqrt(2) * np.log(mdp.n_actions) + np.linalg.norm(values.advantage)),
        at_most(policy_gradient(mdp, Softmax(theta), 3), greedy(mdp, theta) + uniform(mdp) + np.exp(solve(mdp).q)),
    ]


@kept(ONLY_BATCHED, inputs={"h": Integer(1, 4)})
def any_horizon(mdp, h):
    return at_most(sup(solve(mdp).v - solve(mdp, h + 1).v), mdp.gamma**h * sum(range(h)))


@kept(inputs={"q": Table("sa")})
def by_the_best_action(mdp, q):
    states, best, marked = np.arange(mdp.n_states), q.argmax(-1), q.copy()
    marked[states, q.argmin(1)] = mdp.start
    return [
        at_most(mdp.transitions[states, best], q[states, best]),
        at_most(np.eye(mdp.n_actions)[best], np.take_along_axis(mdp.rewards, best[:, None], 1)),
        at_most(marked, np.arange(mdp.n_actions) == best[:, None]),
    ]


@kept(inputs={"q": Table("sa")})
def flattening_and_contracting(mdp, q):
    flat, chain = 2 * q.ravel() - mdp.rewards.reshape(-1), mdp.transitions[:, 0]
    return [
        at_most(np.linalg.norm(flat, ord=1), flat.mean() + min(flat) + sum(mdp.start * q.max(1)) + max(mdp.start)),
        at_most(np.tensordot(q, mdp.transitions), np.tensordot(mdp.transitions, q, axes=([1, 2], [1, 0]))),
        at_most((np.eye(mdp.n_states) - chain) @ chain, np.diag(mdp.start) @ chain),
        at_most((np.eye(mdp.n_states) > 0.5) @ chain, abs(np.eye(mdp.n_states) - chain) @ chain),
    ]


@kept(ONLY_BATCHED, inputs=V)
def gauss_seidel(mdp, v):
    for s in range(mdp.n_states):
        v[s] = max(mdp.rewards[s, a] + mdp.gamma * mdp.transitions[s, a] @ v for a in range(mdp.n_actions))
    return at_most(v, mdp.rewards.ravel()[-1])
