"""A trace follows a claim's Python as it would run on real arrays: its calls, its branches and its changes in place."""

import collections
import copy
import dataclasses
import fractions
import functools
import itertools
import math
import operator
import statistics
from typing import NamedTuple

import numpy as np
import pytest
import scipy.special

from mdpcheck.checkers import Number, assume, at_most, claim, equal, step
from mdpcheck.checkers.tracing import batches, trace
from mdpcheck.models import Regulariser, Softmax, evaluate, evaluate_average, figure2, solve

from .traced_values import batch, check_batches, check_statements


def through_views(q, v):
    alias, column, turned, same, wide = q, q[:, 0], q.T, np.asarray(q), np.expand_dims(q, 0)
    by_einsum, entry, first = np.einsum("sa->as", q), q[0, 0, ...], q[0, 0]
    column *= v
    same += 1
    q[0] = 2 * q[0]
    return [alias, turned.T, wide[0], by_einsum.T, column[:, None] + 0 * q, entry + first * q]


def not_through_copies(c):
    diagonal = np.diag(c)
    copies = [c.copy(), np.array(c), +c, c.astype(float), c[np.arange(len(c))], np.einsum("sz->s", c) + 0 * c]
    rows = [diagonal.copy(), np.array(diagonal), np.einsum("sz->z", c), diagonal, c[0].flatten()]
    c += 1
    return np.stack(copies).sum(0) + np.stack(rows)[:, None]


def at_fixed_places(g, w, x):
    g[0, 1:3] = w
    g[:, ::-2] += x
    g[1, None, 0] = 7
    g[-1][-1] = True
    return g


def at_the_first_state_or_action(q, v, phi):
    q[0, 0], q[:, 0] = 5, q[:, 0] + v
    q[None, 0] -= 1
    phi[0, :, 1] = q[0]
    return phi + q[..., None]


def at_a_mask(q, r):
    q[r > 0] = 3
    marks = r < 0
    marks[0], marks[q == 0] = True, False
    return q + marks


def at_the_best_actions(mdp, q, r, v):
    r[np.arange(mdp.n_states), q.argmax(1)] = v
    r[np.arange(mdp.n_states), q.argmin(1)] = 2
    return r


def into_new_arrays(q, whole):
    made = [np.empty(q.shape), np.empty_like(q), np.empty_like(q > 0, float), np.empty(q.shape, int)]
    for each in made[:3]:
        each[...] = q
    made[3][:] = q > 0
    made[3] += whole[:, None]
    np.add(q[0], 1, out=made[0])
    return sum(made)


def into_an_array_of_truth_values(v):
    marks, same = np.empty(len(v), bool), np.empty_like(v, bool)
    marks[:], same[:] = v > 0, v < 1
    marks &= same
    return marks


def numbers_are_not_changed(x, v):
    total, top = x, v.max()
    before = top
    total += 1
    top *= 2
    return [x, total, before, top]


def into_what_a_solver_returned(mdp, p):
    found, best = evaluate(mdp, p), solve(mdp)
    v, visits, ties = found.v, found.visitation, best.optimal
    v += 1
    visits *= 2
    ties[0] = True
    return found.advantage + found.objective + found.visitation[:, None] + best.optimal


def after_a_softmax_was_made(mdp, p, p2):
    softmax = Softmax.at(p)
    p[:] = p2
    return evaluate(mdp, softmax).v


def after_other_objects_were_made(mdp, w, phi, p, p2):
    softmax, regulariser, long_run = Softmax(w, phi), Regulariser(kl=1, reference=p), evaluate_average(mdp, p)
    moved, bias = Softmax(w, phi), long_run.bias
    w *= 2
    phi *= 3
    p[:] = p2
    moved.theta[0] = 1
    bias += 1
    return evaluate(mdp, softmax, regulariser=regulariser).v + evaluate(mdp, moved).v + long_run.bias


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Scaled:
    by: object

    def of(self, x):
        return len(x) * self.by * x


class Sized:
    def __init__(self, by):
        self.by = by

    def of(self, x):
        return self.by * len(x)


class Doubled(Sized):
    def of(self, x):
        return 2 * super().of(x)


@functools.cache
def cached(count):
    return int(count) + 1


@claim
def another_claim(mdp):
    return len(mdp.start) > 2


def size_times(x, by=1):
    return len(x) * by


def in_containers(u, v):
    held, named = [u], {"v": v}
    held.append(named.get("v"))
    named.update(u=u)
    return held.pop() - 2 * named["u"] + (u, v).__getitem__(1)


def with_harmless_syntax(v, x):
    with np.errstate(divide="ignore"):
        try:
            scale = 1 if x is None else 2 if v is not None else 3
        finally:
            v = v + 1
    match scale:
        case None:
            return 0
        case 2:
            return scale * v


TWICE = functools.partial(size_times, by=2)

STATED = {
    "views": [through_views, not_through_copies, numbers_are_not_changed, into_an_array_of_truth_values],
    "assignments": [at_fixed_places, at_the_first_state_or_action, at_a_mask, at_the_best_actions, into_new_arrays],
    "results": [into_what_a_solver_returned, after_a_softmax_was_made],
    "builtins": [
        lambda v: [max(v), min(v), sum(v), all(v > -1), any(v > 0.5), sum(v, 2) if len([v]) > 1 else 0],
        lambda q: max(q[0]) + abs(q) + pow(q, 2) + sum([q, q], 1),
        lambda u, v: [k * x - y for k, (x, y) in enumerate(zip(list(reversed([u, v])), tuple([u, v])))],  # noqa: C409
        lambda u, v: dict(first=u)["first"] + v[slice(None)] + operator.add(u, v) * operator.sub(u, v),  # noqa: C408
        lambda u, v: functools.reduce(operator.mul, [u, v, u]) + operator.matmul(u, v),
        lambda u, v: [x - 2 * y for x, y in itertools.chain(itertools.pairwise([u, v]), itertools.product([v], [u]))],
        lambda u, v: [x - y for x, y in [*itertools.combinations([u, v], 2), *itertools.permutations([u, v])]],
        in_containers,
    ],
    "helpers": [
        lambda u, v: Pair(u, v).second + Scaled(u).of(v) + cached(2) * cached(len(v)),
        lambda mdp, v: TWICE(v) + functools.partial(size_times, v)(by=3) + another_claim(mdp),
        lambda q: [*map(len, [q, q.T]), *map(size_times, [q]), *filter(lambda x: np.ndim(x) == 0, [q, len(q.T)])],
        lambda v, q: max([v, q], key=np.ndim) + min([q, v], key=lambda x: len([x] * np.ndim(x)))[:, None],
        with_harmless_syntax,
    ],
    "constants": [
        lambda x: x * math.comb(4, 2) * np.prod([1, 2]) * operator.neg(1) * functools.reduce(operator.add, (1, 2)),
        lambda x: x * fractions.Fraction(1, 4).denominator + collections.Counter("aab")["a"] + copy.copy(2) ** 2,
        lambda x: x + statistics.median([1, 2, 4]) + sum(itertools.repeat(2, 2)) + len(sorted({1, 2}, key=abs)),
        lambda x: x + len([*filter(None, [0, 1])]) + np.arange(5)[slice(1, 3)].sum() + "ab".count("a"),
        lambda x: x * 2**-2 + solve(figure2("1/2")).v.size + np.array([1, 2], object).tolist()[1],
    ],
    "branches": [
        lambda x, y: x if x > y else y - 2 if y > 0.5 or x > y else x * y,
        lambda w, x: max(w[0], x) + 2 * min([w[1], x, 0]),
        lambda w: sorted(w),
        lambda w, x: x + bool(w[:1] > 0) + all(w > -0.5) + any([x > 0, False]) + (1 if x else 2),
        lambda x: x if np.array(1) and np.full((), True) and not np.full((), False) else 0,
    ],
}

ONLY_IN_FLOATS = [
    after_other_objects_were_made,
    lambda v: Doubled(3).of(v),
    lambda w, x, y: max(w) + min(x, y, 0) + max(1, 2, x) + min(w[:1], w[1:]) + max([x, y], key=abs),
    lambda x: x * scipy.special.comb(4, 2) + len(dataclasses.fields(Scaled)),
    lambda mdp, k: solve(mdp, 2 * k + 3 - k).v + sum(range(k)) + [4, 5, 6][k],
    lambda q, k: q.sum(np.array(1)) + q[k].sum(),
]


@pytest.mark.parametrize("topic", STATED)
def test_a_batch_gives_each_case_what_the_code_gives(topic):
    check_batches(STATED[topic])


@pytest.mark.parametrize("topic", STATED)
def test_a_statement_gives_each_entry_what_the_code_gives(topic):
    check_statements(STATED[topic])


def test_a_case_goes_no_further_than_the_assumption_that_it_misses():
    def assuming(mdp, x):
        assume(mdp.gamma > 0.25)
        assume(at_most(mdp.gamma * np.ones(2), 0.5))
        step(equal(x, 2))
        return mdp.gamma < 0.5

    cases, shortfall = batch(unavailable=False), np.zeros(5)
    assert cases["mdp.gamma"].tolist() == [0.25, 0.375, 0.5, 0.625, 0.75]
    graph = trace(claim(assuming, inputs={"x": Number()}), exact=False)
    ((reached, (stepped, returned)),) = batches.run(graph, cases, shortfall)
    assert reached.tolist() == [1, 2]
    assert 0 == shortfall[1] == shortfall[2] < shortfall[3] < shortfall[4] < shortfall[0] == 1
    assert (stepped.lhs.tolist(), stepped.relation, stepped.rhs.tolist()) == (cases["x"][1:3].tolist(), "=", [2, 2])
    assert (returned.is_truth_value, returned.relation) == (True, "≤")
    assert (returned.lhs <= returned.rhs).tolist() == [True, False]


def test_a_batch_follows_code_that_no_statement_can():
    check_batches(ONLY_IN_FLOATS)
