"""Each of NumPy's operations that can be traced has NumPy's own value, in a batch and in a statement."""

import math
from fractions import Fraction

import numpy as np
import pytest

from .traced_values import check_batches, check_statements

TABLE = np.array([[1, 2], [3, 5]])

# By topic, the expressions that have a statement.
STATED = {
    "arithmetic": [
        lambda u, v, x: -u + v * x - (+v) ** 3 + np.square(u) + v**0,
        lambda q, v: abs(q) - 2 * np.maximum(q, v[:, None]) + 3 * np.minimum(q, 0.25) + np.sign(q),
        lambda v, y: v / 3 + 1 / (2 + v) + (y + 1) ** -2 + v / (3 * (y + 2) ** 2) + 1 / (2 * y + 4),
        lambda q, v: q / (v[:, None] + 2) + 1 / (q.sum(0) + 5) + 1 / (q + 3).T[0][:, None],
        lambda whole, k: abs(-whole * k + 1) - np.maximum(whole, 1) + np.minimum(whole, k),
        lambda whole, k: np.sign(whole - 1) + whole**2 + k**3,
        lambda k: (k + 1) ** -1,
        lambda w, x: w * [1, 2] + (3, 4) * w + x * np.array([5, 6]) + np.multiply(x, range(2)) + np.int64(2) * w,
        lambda v: np.clip(v, -0.25, 0.5) + 3 * v.clip(min=0) + 5 * v.clip(max=0.25),
        lambda v: np.clip(v, None, None),
    ],
    "truth values": [
        lambda u, v: [u < v, u <= v, u > 0, u >= 0, u == 0, u != 0],
        lambda u, v: [(u > 0) & (v >= 0), (u > 0) | (v >= 0), (u > 0) ^ (v >= 0), ~(u != 0), (u > 0) * (v >= 0)],
        lambda u, v: [np.logical_not(u), (u > 0) == (v > 0)],
        lambda u, v: [np.maximum(u > 0, v > 0), np.minimum(u > 0, v > 0), abs(u > 0)],
        lambda q: [(q > 0).max(1), (q > -1).min(1), (q > -1).all(1), np.any(q > 0.5, 1), q.all(1)],
        lambda g: [(g > 0.5).any(0), (g > -0.5).all(0)],
        lambda q, v: np.where(q > 0, v[:, None], 2 * q) + np.where(v, 1, 0)[:, None],
        lambda u, v: [np.where(u > 0, v > 0, v < 0), np.where(True, u > 0, False), np.where(False, u > 0, True)],
        lambda v: np.where(v > 0, True, 2) + (v < 0) + np.ones_like(v, bool) + 2 * np.zeros_like(v, bool),
        lambda q: np.count_nonzero(q) + np.count_nonzero(q, axis=0) + (q > 0).sum(0),
        lambda v: np.diag(v > 0),
        lambda q: np.broadcast_to(q[0] > 0, q.shape),
    ],
    "reductions": [
        lambda t: t.sum((2, 0)) + np.max(t, (0, -1)) - 2 * t.min() + np.amin(t, 0).sum(1) + np.amax(t),
        lambda q: q.sum(0, keepdims=True) * q.max(-1, keepdims=True) + q.sum(()),
        lambda phi, g: [phi.sum((1, 2)), phi.max((1, 2)), phi.min((1, 2)) + g.min()],
        lambda q: q.mean(1, keepdims=True) + np.mean(q, 0) + q.mean() + np.mean(q[0, 0]),
        lambda q: q.var(1, keepdims=True) + np.var(q, 0) + q.var(),
        lambda q: np.ptp(q, 1, keepdims=True) + np.ptp(q, 0) + np.ptp(q),
        lambda q: q.max(1, initial=0.75) + 2 * q.min(1, initial=-0.75),
        lambda q, r: np.average(q, 1, r + 2) + np.average(q, 1) + np.average(q, weights=r + 2),
        lambda q: np.add.reduce(q) + np.maximum.reduce(q, axis=1)[:, None] - 2 * np.minimum.reduce(q),
        lambda q: [np.logical_and.reduce(q > -0.5), np.logical_or.reduce(q > 0.5)],
    ],
    "norms": [
        lambda q: [np.linalg.norm(q, 1), np.linalg.norm(q, np.inf), np.linalg.norm(q[0], 1)],
        lambda q: np.linalg.norm(q, 1, 0) + np.linalg.norm(q, np.inf, 1, True),
        lambda t: np.linalg.norm(t, 1, (2, 0)) + np.linalg.norm(t, np.inf, (1, 2), keepdims=True),
        lambda q, r: [np.linalg.norm(q.ravel() - r.reshape(-1), 1), np.linalg.norm(2 * q.flatten(), ord=np.inf)],
        lambda q: [q.ravel().sum(), q.ravel().mean(), max(q.ravel()), min(q.ravel()), np.ptp(np.reshape(q, (-1,)))],
        lambda q: [(q.ravel() > 0).all(), (q > 0).ravel().any(), np.amax(q.ravel()), np.amin(q[None].ravel())],
    ],
    "products": [
        lambda c, v: [c @ v, v @ c, np.dot(c, v), v.dot(c), np.inner(c, v), np.dot(2, v), np.dot(v, 3) + v @ v],
        lambda c, q: c @ q + np.inner(q, q) @ q + np.inner(2, q) + np.inner(q, 3),
        lambda t, c, v: t @ c + (t @ v)[..., None] + np.dot(t, c),
        lambda t, q, v: q[0] @ t + (t.swapaxes(0, 1) @ t.transpose(1, 2, 0)).sum(0),
        lambda phi, w: phi @ TABLE @ w + phi @ [1, 2] + TABLE.dot(w)[0],
        lambda c, v: np.outer(v, c[0]) + np.diag(v) + np.diag(c) + np.trace(c) + c.trace(),
        lambda q, t: np.tensordot(q, t) + np.tensordot(t, q, ([1, 2], [1, 0])) + np.tensordot(t, q, ((0, 1), (0, 1))),
        lambda q, t, v: np.tensordot(t, v, 1) + np.tensordot(v, q[0], 0) + np.tensordot(q, t, (0, 2)).sum(0),
    ],
    "einsum": [
        lambda q, t, v: np.einsum("sa, saz, z -> as", q, t, v, optimize=True),
        lambda c, q: np.einsum("zs,sa", c, q) + np.einsum("sa->as", q),
        lambda t, v, q: np.einsum("...z,z", t, v) + np.einsum("s...,...->s...", q, q[0]) + np.einsum("a...a", t),
        lambda t, c: np.einsum("...z,...z->...", t, c[:, None]) + np.einsum("...z,...z", t, t[0]),
        lambda q, v: np.einsum("sa,sa->a", v[:, None], q) + np.einsum("sa,sa->a", q, v[:, None] > 0),
        lambda whole: np.einsum("s,s", whole, whole),
        lambda mdp, c: (np.eye(mdp.n_states) - c) @ c + np.diag(c[0]) @ c + c @ (np.identity(mdp.n_states) > 0),
        lambda mdp, c: abs(np.eye(mdp.n_states) - c) @ c + (np.eye(mdp.n_states) > 0.5) @ c,
        lambda mdp, c: (np.eye(mdp.n_states)[..., None] * c).max(-1) @ c + np.maximum(np.eye(mdp.n_states), c) @ c,
        lambda mdp, q: np.einsum("sz,sa->za", np.eye(mdp.n_states), q) + q @ (2 + np.eye(mdp.n_actions)),
    ],
    "indices": [
        lambda t: t[0] + t[:, 0].sum(0) + t[0, :, 0, None] + t[..., 0].T + t[None, ..., 0, 0][0],
        lambda f, g: f[1:3] + f[::-2][:2] + f[-1] + g[1, 3:] + g[:, np.int64(2)],
        lambda phi, psi: phi[..., ::-1] + phi[:, 0, None, 1:] + psi[1][:, None, None],
        lambda q: q[None][0] + q[:][:, :] + q[...] + q[:, None][0],
        lambda mdp, q, v: q[np.arange(mdp.n_states)] + v[np.arange(mdp.n_states)[:, None]] + np.arange(mdp.n_actions),
        lambda psi: [2 * row for row in psi],
        lambda g, q: [len(g), g.size, q.size, np.size(g[0]), q.ndim, np.ndim(g[0]), len(q), np.shape(q)[1]],
    ],
    "best actions": [
        lambda mdp, q, t: t[np.arange(mdp.n_states), q.argmax(1)] + t[np.arange(mdp.n_states), np.argmin(q, -1)].T,
        lambda q, r: (
            np.take_along_axis(r, q.argmax(1, keepdims=True), 1) + np.take_along_axis(r, q.argmin(1)[:, None], -1)
        ),
        lambda mdp, q: np.eye(mdp.n_actions)[q.argmax(1)] + (np.arange(mdp.n_actions) == q.argmin(1)[:, None]),
        lambda mdp, q, r: np.where(q.argmax(1)[:, None] == np.arange(mdp.n_actions), r, q),
        lambda mdp, q, t: t[np.arange(mdp.n_states)[:, None], q.argmax(1)[:, None], np.arange(mdp.n_states)],
        lambda q, t: t.transpose(1, 0, 2)[q.argmax(1)],
    ],
    "rearranging": [
        lambda t: t.transpose(1, 2, 0) + t.transpose((1, 0, 2)) + np.swapaxes(t, 0, 1) + np.moveaxis(t, 0, -1),
        lambda t: t.T + t.transpose() + np.moveaxis(t.mT, -1, 1),
        lambda v: np.expand_dims(v, (0, 2)) + np.squeeze(v[None, :, None], 2) + v[:, None].squeeze(-1),
        lambda q, v: np.broadcast_to(v[:, None], q.shape) + q.reshape(len(q), 1, q.shape[1])[:, 0] + v.reshape(-1, 1),
        lambda g, x: g.reshape(5, 2) + g.T.ravel()[:2] + np.reshape(g, (-1, 2)) + np.reshape(x, (1, 1)),
        lambda v, f: v[:, None].ravel() + v.flatten() + f[:1].item(),
        lambda q, r: np.stack([q, r], 1) + np.stack([r, q], -1).mT + np.stack([q, r]).swapaxes(0, 1),
        lambda g, w: np.concatenate([g[:, 1:], w[:, None]], 1) + np.concatenate([g[1:], g[:1]]),
        lambda g: np.diff(g)[:, :1] + np.diff(g, axis=0) + np.diff(g, 2)[0, 0],
    ],
    "new arrays": [
        lambda q, x: np.zeros(q.shape) + 2 * np.ones(q.shape[1]) + np.full(q.shape, x) + np.full_like(q, x),
        lambda whole: [np.zeros(len(whole), int), np.ones(len(whole), int), np.full(len(whole), True, int)],
        lambda whole: [np.zeros_like(whole), np.ones_like(whole), np.full_like(whole, 2), whole.copy()],
        lambda v: [np.zeros_like(v, int), np.ones_like(v, int), np.full_like(v, 2, int), (v > 0).astype(int)],
        lambda v: [np.full_like(v > 0, 2), v.astype(bool), np.array(v, bool), np.zeros(len(v), (v > 0).dtype)],
        lambda v: np.eye(len(v), dtype=int) + np.identity(len(v), int),
        lambda v, whole: np.ones_like(whole, v.dtype),
        lambda whole: np.asarray(whole, dtype=float),
        lambda v: np.eye(len(v)),
        lambda v: np.zeros(len(v)),
        lambda v: np.ones(2),
        lambda v: np.zeros_like(v),
        lambda k: float(k),
        lambda k, x: int(k) + int(x > 0),
    ],
}

ONLY_IN_FLOATS = {
    "functions": [
        lambda v: [np.exp(v), np.log(v + 2), np.tanh(v), np.fabs(v), np.floor(v), np.ceil(v), v % 0.75, v // 0.75],
        lambda whole: [whole % 2, whole // 2, np.floor(whole), np.ceil(whole), 2**whole],
        lambda y: [math.exp(y), math.log(y + 1), math.log1p(y), math.log2(y + 1), math.sqrt(y), y**0.5, 2**y],
        lambda v: [np.isnan(np.log(v)), np.isinf(1 / v), np.isfinite(np.log(v))],
        lambda u, v: [np.logical_and(u, v), np.logical_or(u, v), abs(u > 0), np.floor(u > 0), np.ceil(u > 0)],
        lambda v: np.fabs(v > 0) + np.fabs(v > -1) + np.linalg.norm(v > 0, np.inf),
        lambda v: v.astype(object).astype(float) + float(Fraction(1, 4)),
        lambda v: np.exp((v + Fraction(1, 4)).astype(float)),
        lambda x: TABLE.clip(min=x) + TABLE.clip(0, max=3 * x),
        lambda u, v: [np.isclose(u, v, 0.75, 0.125), np.isclose(u, u + 5e-6 * u), np.isclose(u, u + 2e-5 * u)],
        lambda u: [np.isclose(u, u + 5e-9), np.isclose(0 * u, 2e-8), np.isclose(1 / u, np.inf)],
        lambda u, v: [np.allclose(u, v, atol=1), np.allclose(u, u)],
    ],
    "order": [
        lambda q: q.prod(0) + q.std(1, keepdims=True) + np.std(q),
        lambda q: np.linalg.norm(q) + np.linalg.norm(q, 2, 0) + np.linalg.norm(q, axis=1, keepdims=True),
        lambda q: np.sort(q) + 2 * np.sort(q, 0) + q.cumsum(1) + 3 * np.cumsum(q, 0) + np.cumsum(q[0]),
        lambda g: np.sort(g, None) + g.cumsum(),
        lambda t: np.sort(t),
        lambda v: np.sort(v > 0),
        lambda v: np.cumsum(v > 0),
        lambda q, g: q.argmax(0) + q[0].argmin() + g.argmax(),
        lambda g: g.argmax(keepdims=True),
    ],
    "gathering": [
        lambda q, whole, k: q[whole] + q[k] + q[whole, k][:, None] + q[-1] + q[2, 3],
        lambda g, t: g[[1, 0], [4, 2]] + g[[1, 1]].sum(1) + t[[0, 1], [[2], [1]]].sum(-1),
        lambda t: np.take_along_axis(t, t.argmax(1, keepdims=True), 1),
        lambda q: np.take_along_axis(q, q.argmin(0)[None], 0),
        lambda k, x: np.array([x, 1, 2])[k] + np.eye(5)[k].sum(),
    ],
}


@pytest.mark.parametrize("topic", STATED | ONLY_IN_FLOATS)
def test_a_batch_gives_each_case_numpys_value(topic):
    check_batches((STATED | ONLY_IN_FLOATS)[topic])


@pytest.mark.parametrize("topic", STATED)
def test_a_statement_gives_each_entry_numpys_value(topic):
    check_statements(STATED[topic])


def test_at_one_size_states_and_actions_are_like_any_axis():
    expressions = [
        lambda mdp, q: [[q[s, a] for s in range(mdp.n_states)] for a in range(mdp.n_actions)],
        lambda q, r: q.ravel()[::2] + r.reshape(2, 6)[1],
        lambda q, v: np.concatenate([np.diff(q), v[:, None]], 1)[1:],
        lambda mdp: mdp.replace(start=2).start,
    ]
    check_batches(expressions, size=(3, 4))
