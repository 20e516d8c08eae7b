"""Code that a trace or a statement could get wrong is refused, with its cause and its line."""

import copy
import dataclasses
import math
import os
import pickle
import random
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from mdpcheck.checkers import at_most, claim, step
from mdpcheck.checkers.tracing import Untraceable, graph, trace
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.models import (
    MDP,
    Regulariser,
    Softmax,
    TimeVarying,
    backup,
    entropy,
    evaluate,
    evaluate_average,
    figure2,
    greedy,
    linear_solve,
    policy_gradient,
    solve,
    solve_average,
)

from .traced_values import check_refusals

ROOT, REAL, FIXED = math.sqrt(2), figure2("1/2").to_float(), Regulariser(entropy=1)
PAIR, MASKED = np.array([1, 2]), np.ma.array([1, 2], mask=[False, True])
in_floats = partial(trace, exact=False)


def stored(array, key, x):
    array[key] = x  # ←


def increased(array, by=1):
    array += by  # ←


def read_after_a_change(array, taken):
    array *= 2
    return taken + 1


def optimal_after_a_change(best, part):
    part -= 1
    return best.optimal


def counted(limit):
    count = 0
    while count < limit:  # ←
        count += 1
    return count


def swallowed(v):
    try:
        return v.nbytes  # ←
    except Exception:
        return 0


def failing(x):
    raise NotImplementedError


SIZES = {
    "it needs the number of states as a plain number": lambda mdp: len(range(mdp.n_states)),
    "it needs the number of actions as a plain number": lambda mdp: len(range(2 * mdp.n_actions - 1)),
    "it goes through an axis of size n one entry at a time": lambda v: sum(1 for _ in v),
    "it goes through an axis of size m one entry at a time": lambda q: np.concatenate([q, q], 1),
    "it repeats a list a traced number of times": [lambda v: [0] * len(v), lambda x: (x > 0) * (1, 2)],
    "it slices an axis of size n": lambda v: v[:4],
    "the shapes [n] and [2] do not fit for every n states and m actions": lambda v, w: v + w,
    "the shapes [n] and [n, m] do not fit for every n states and m actions": lambda v, q: v + q,
    "the shape [n, m] does not fit into [m]": lambda q: np.broadcast_to(q, q[0].shape),
    "it reshapes [n, m] to [m, n]": lambda q: q.reshape(q.T.shape),
    "it reshapes [n, m] to [-1]": [
        lambda q: q.ravel()[0],
        lambda q: q.ravel().sum(0),
        lambda q: q.ravel().max(initial=2),
        lambda q: q.ravel().var(),
        lambda q: q.ravel() @ q.ravel(),
        lambda q: q.ravel() + q.T.ravel(),
        lambda q: q.ravel() + q[0],
        lambda q: np.reshape(q, shape=-1).cumsum(),
    ],
    "it reshapes [n, m] to [-1, 1]": lambda q: q.reshape(-1, 1),
    "it reshapes [n] to []": [lambda v: v.item(), lambda v: float(v), lambda whole: int(whole)],
    "it takes a diagonal of [n, 1], which is not square": lambda v: np.trace(v[:, None]),
    "np.squeeze can be traced only for axes that always have size 1": lambda q: q.squeeze(None),
    "it stacks arrays of different shapes": lambda v, w: np.stack([v, w]),
    "an empty array cannot be traced": [lambda w: w[2:], lambda w: np.zeros(0).sum()],
    "it asks whether a whole array is true": [lambda v: bool(v), lambda w: not w[None]],
    "it uses a traced value as a count, a horizon or an axis": [
        lambda mdp, x: solve(mdp, x),
        lambda mdp, whole: solve(mdp, whole),
        lambda mdp, k: solve(mdp, abs(k)),
        lambda mdp, k: solve(mdp, k + 0.5),
        lambda q: q.sum(np.full((), 0.5)),
    ],
}

TELLING_APART = {
    ".states of a traced MDP cannot be traced": lambda mdp: mdp.states,
    ".tolist of a traced array cannot be traced": lambda v: v.tolist(),
    ".by_step of a traced solution cannot be traced": lambda mdp: solve(mdp, 2).by_step,
    ".visitation of a traced solution cannot be traced": lambda mdp: solve(mdp).visitation,
    ".optimal of a traced solution cannot be traced": lambda mdp, p: evaluate(mdp, p).optimal,
    ".optimal of a traced average reward cannot be traced": lambda mdp, p: evaluate_average(mdp, p).optimal,
    ".scores of a traced softmax cannot be traced": lambda q: Softmax(q).scores,
    ".bonus of a traced regulariser cannot be traced": lambda y: Regulariser(kl=y).bonus,
    ".nbytes of a traced array cannot be traced": swallowed,
    "it turns a traced array into text": [lambda v: f"{v}", lambda v: f"{v!s}", lambda v: f"{v!r}"],
    "it uses a traced array as a key, as a set, a dict or a cache does": lambda x: {x: 1},
    "it compares the dtype of a traced array": lambda v: v.dtype == object,
    "it compares a traced MDP": lambda mdp: mdp != 0,
    "it hands a traced array to code that needs its numbers": lambda w: w.__array__(),
    "it hands a traced value to code that needs a plain number": lambda x: "%d" % x,  # noqa: UP031
    "isinstance cannot be traced": lambda x: isinstance(x, float),
    "hasattr cannot be traced": lambda mdp: hasattr(mdp, "names"),
    "type cannot be traced": [lambda x: [*map(type, [x])], lambda x: sorted([x], key=type)],
    "str cannot be traced": [lambda x: str({"x": x}), lambda x: str(slice(x)), lambda x: partial(str, x)()],
    "copy cannot be traced": lambda x: copy.copy([x]),
    "it raises NotImplementedError": failing,
    "division by zero": lambda x: 1 / len([]),
}

EFFECTS = {
    f"{name} may do more than compute": expression
    for name, expression in {
        "print": lambda: print(),
        "input": lambda: input(),
        "breakpoint": lambda: breakpoint(),
        "eval": lambda: eval("1"),
        "exec": lambda: exec("1"),
        "globals": lambda: len(globals()),
        "locals": lambda: len(locals()),
        "vars": lambda: len(vars()),
        "setattr": lambda: setattr(int, "x", 1),
        "__import__": lambda: __import__("math").pi,
        "time": lambda: time.time(),
        "getpid": lambda: os.getpid(),
        "exit": lambda: sys.exit(),
        "random": lambda: random.random(),
        "normal": lambda: np.random.default_rng().normal(),
        "savetxt": lambda: np.savetxt(os.devnull, PAIR),
    }.items()
}

FUNCTIONS = {
    "median cannot be traced": lambda v: np.median(v),
    "TimeVarying cannot be traced": lambda p: TimeVarying([p, p]),
    "size cannot be traced": [lambda q: np.size(q, 0), lambda q: np.size(q, axis=0)],
    "sum cannot be traced with these arguments": [
        lambda v: v.sum(where=v > 0),
        lambda q: np.add.reduce(q, out=q[0]),
    ],
    "this use of add cannot be traced": [
        lambda v: np.add.accumulate(v),
        lambda v: np.add(v, v, where=v > 0),
        lambda v: np.add(v, v, v),
    ],
    "this use of multiply cannot be traced": lambda v: np.multiply.reduce(v),
    "this use of modf cannot be traced": lambda v: np.modf(v),
    "this use of vecdot cannot be traced": lambda v: np.vecdot(v, v),
    "add of truth values cannot be traced": lambda v: (v > 0).max() + (v < 0).max(),
    "subtract of truth values cannot be traced": lambda v: (v > 0) - (v < 0),
    "invert of numbers cannot be traced": [lambda whole: ~whole, lambda k: ~k],
    "it takes ~ of one truth value, and in Python ~True is −2; write `not`, or np.logical_not": lambda v: ~(len(v) > 5),
    "a product of arrays of truth values cannot be traced": lambda v: (v > 0) @ (v < 0),
    "it rounds to the type int64": [lambda v: v.astype(np.int64), lambda whole: np.full_like(whole**2, 0.5)],
    "it rounds to the type float32": lambda whole: whole.astype(np.float32),
    "np.average can be traced only with weights of the array's own shape": lambda q, v: np.average(q, 0, v),
    "the norm of order 2 over 2 axes cannot be traced": lambda q: np.linalg.norm(q, 2),
    "the norm of order 1 over 3 axes cannot be traced": lambda t: np.linalg.norm(t, 1),
    "the norm of order 3 of a flattened table cannot be traced": lambda q: np.linalg.norm(q.ravel(), 3),
    "np.dot with a second array of more than two axes cannot be traced; np.einsum can": lambda t: np.dot(t[0, 0], t),
    "a masked array cannot be traced": lambda w: w + MASKED,
    "it computes with a str": lambda v: np.where(v, "yes", 0),
    "this index does not fit the shape [n]": [lambda v: v[0, 0], lambda v: v[True]],
    "an index that mixes arrays with slices cannot be traced": [
        lambda q, k: q[:, k],
        lambda q, k: q[..., k],
        lambda q, k: q[None, k],
        lambda v, k: v[k, k],
    ],
    "a mask as an index gives an array whose size varies; np.where does not": lambda v: v[np.maximum(v > 0, v < -1)],
}

SOLVERS = {
    "the policy has shape [n], and only [n, m] can be traced": lambda mdp, v: evaluate(mdp, v),
    "the policy has shape [1, n, m], and only [n, m] can be traced": lambda mdp, p: evaluate(mdp, p[None]),
    "v has shape [n, m], and only [n] can be traced": lambda mdp, q: backup(mdp, q),
    "q has shape [n], and only [n, m] can be traced": lambda mdp, v: greedy(mdp, v),
    "theta has shape [n], and only [n, m] can be traced": lambda mdp, v: evaluate(mdp, Softmax(v)),
    "a weight has shape [n], and only [] can be traced": lambda mdp, v: solve(mdp, regulariser=Regulariser(kl=v)),
    "gamma has shape [n], and only [] can be traced": lambda mdp, v: mdp.replace(gamma=v),
    "start has shape [2], and only [n] can be traced": lambda mdp, w: mdp.replace(start=w),
    "rewards has shape [n, m, n], and only [n, m] can be traced": lambda mdp, t: mdp.replace(rewards=t),
    "transitions has shape [n, n], and only [n, m, n] can be traced": lambda mdp, c: mdp.replace(transitions=c),
    "ends has shape [n], and only [n, m] can be traced": lambda t, q, v: MDP(t, q, 0.5, ends=v),
    "not every MDP has a state 1": lambda mdp: mdp.replace(start=1),
    "it uses traced arrays in an MDP that is not the claim's own": lambda p: evaluate(REAL, p),
    "the horizon must be a whole number from 1 to 100,000; got 0": lambda mdp: solve(mdp, 0),
    "linear_solve cannot be traced for the shapes [n, m] and [n]": lambda q, v: linear_solve(q, v),
    "linear_solve cannot be traced for the shapes [n, n] and [2]": lambda c, w: linear_solve(c, w),
    "linear_solve cannot be traced for the shapes [n, n] and [n, m, n]": lambda c, t: linear_solve(c, t),
    "np.linalg.solve cannot be traced for many systems with one right side": (
        lambda c: np.linalg.solve(c[:, None] + c, c)
    ),
}


@pytest.mark.parametrize(
    "causes",
    [SIZES, TELLING_APART, EFFECTS, FUNCTIONS, SOLVERS],
    ids=["sizes", "telling apart", "effects", "functions", "solvers"],
)
def test_what_a_graph_cannot_hold_is_refused(causes, monkeypatch):
    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    check_refusals(causes, in_floats)


def test_a_change_in_place_that_a_graph_could_miss_is_refused():
    no_axes = "it changes in place what may be an array with no axes; write x = x + y"
    narrower = "it stores numbers in an array of a narrower type, which would round them"
    through = "it writes through a transposed or reshaped view, or one at a traced index"
    with_increased = {
        no_axes: [
            lambda x: increased(np.asarray(x)),
            lambda x: increased(np.array(x)),
            lambda x: increased(np.copy(x)),
            lambda x: increased(x.astype(float)),
            lambda x: increased(np.zeros(()), x),
            lambda x: increased(np.zeros_like(x)),
            lambda x: increased(np.ones_like(x)),
            lambda x: increased(np.empty_like(x)),
            lambda x: increased(np.full_like(x, 1)),
            lambda x: increased(np.where(x, x, x)),
            lambda q: increased(np.tensordot(q, q)),
        ],
        narrower: [lambda whole, v: increased(whole, v), lambda whole: increased(np.sign(whole), 0.5)],
        through: [lambda q: increased(q.T), lambda g: increased(g.ravel()), lambda q, k: increased(q[k])],
        "it stores traced values in an array of constants; start from np.zeros instead": lambda w: increased(PAIR, w),
        "the shape [n, n] does not fit into [n]": lambda v, c: increased(v, c),
    }
    with_stored = {
        narrower: lambda v: stored(v > 0, 0, 2),
        "an assignment at an array of indices cannot be traced": [
            lambda v, whole: stored(v, whole, 0),
            lambda q, v: stored(q, v > 0, 0),
            lambda v, u: stored(v, v > 0, u),
            lambda q, whole: stored(q, (np.arange(len(q)), whole), 0),
            lambda q, whole: stored(q, (whole, q.argmax(1)), 0),
            lambda q, c: stored(q, (np.arange(len(q)), c.argmax(1)), 0),
            lambda c: stored(c, (np.arange(len(c)), c.argmax(0)), 0),
            lambda q: stored(q, (0, q.argmax(1)), 0),
        ],
    }
    read_later = {
        "it changes an array after reshaping it, or after taking a row at a traced index": [
            lambda q: read_after_a_change(q, q[:, 0].ravel()),
            lambda q: read_after_a_change(q, q.ravel()),
            lambda q, k: read_after_a_change(q, q[k]),
        ]
    }
    changed_optimum = {
        "it asks for the optimal actions after changing v or q in place": [
            lambda mdp: optimal_after_a_change(best := solve(mdp), best.v),
            lambda mdp: optimal_after_a_change(best := solve(mdp), best.q),
        ]
    }
    check_refusals(with_increased, in_floats, within=increased)
    check_refusals(with_stored, in_floats, within=stored)
    check_refusals(read_later, in_floats, within=read_after_a_change)
    check_refusals(changed_optimum, in_floats, within=optimal_after_a_change)
    check_refusals({narrower: lambda whole: whole.max(initial=2.5)}, in_floats)


def catching(x):
    try:  # ←
        return x
    except ValueError:
        return 0


def dropping(x):
    for _ in range(1):
        try:  # ←
            x = x + 1
        finally:
            break  # noqa: B012
    return x


def suppressing(x):
    with np.errstate(all="ignore"), suppress(AttributeError):  # ←
        return x


def matching_a_class(x):
    match x:
        case int():  # ←
            return 1


def matching_a_truth_value(x):
    match x > 0:
        case False:  # ←
            return 1


def defining(x):
    class Holder:  # ←
        value = x

    return Holder.value


@dataclasses.dataclass
class Hidden:
    count: object

    def __neg__(self):
        return self.count if type(self.count) is int else 0


NOT_EXACT = {
    "it catches errors, and which ones arise is not known until it has real numbers": catching,
    "its `finally` may drop an error": dropping,
    "its `with` may catch errors": suppressing,
    "it uses `is`, which can be traced only as in `x is None`": [lambda x: (x > 0) is True, lambda x: x is not x],
    "it tests the type of a value": [
        matching_a_class,
        matching_a_truth_value,
        lambda x: x.__class__,
        lambda x: x.__dict__,
    ],
    "it defines a class": defining,
    "log goes beyond rational arithmetic": [lambda x: np.log(x), lambda p: entropy(p)],
    "isclose goes beyond rational arithmetic": lambda x: np.isclose(x, 0),
    "a regulariser goes beyond rational arithmetic": [
        lambda mdp, p: evaluate(mdp, p, regulariser=FIXED).v,
        lambda mdp, p: solve(mdp, regulariser=Regulariser(kl=1, reference=p)).v,
        lambda mdp, p: policy_gradient(mdp, Softmax.at(p), regulariser=FIXED),
    ],
    "it uses a traced value as a count, a horizon or an axis": lambda mdp, k: solve(mdp, k + 1).v,
    "a statement cannot express the average reward": lambda mdp: solve_average(mdp).gain,
}


def doubling(v):
    for _ in range(12):
        v = abs(v - 1) + abs(v)  # ←
    return v


def nesting(c, v):
    for _ in range(9):
        v = c @ v  # ←
    return v


NOT_EXPRESSED = {
    f"a statement cannot express {what}": expressions
    for what, expressions in {
        "inf": lambda x: np.inf * x,
        "floor": lambda x: np.floor(x),
        "prod": lambda v: v.prod(),
        "argmax": [
            lambda v: v.argmax(),
            lambda c: c[np.arange(len(c)), c.argmax(1)],
            lambda q: (q > 0)[np.arange(len(q)), q.argmax(1)],
            lambda q: q.T[q.T.argmax(0)[0]],
            lambda q: q.argmax(1)[:, None] <= np.arange(len(q.T)),
            lambda q: q.argmax(1) == np.arange(len(q)),
        ],
        "a sort or a running sum": lambda v: v.cumsum(),
        "a division by 0": lambda x: 1 / (x - x),
        "a power whose exponent is not a fixed whole number": [lambda y: y**0.5, lambda k: 2**k, lambda y: y**10_001],
        "the index 3, which not every MDP has": lambda v: v[3],
        "the index -1, which not every MDP has": lambda q: q[0, -1],
        "an index other than np.arange(n) or q.argmax(axis=1)": [
            lambda v, whole: v[whole],
            lambda v, k: v[k],
            lambda v, q: v[np.arange(len(q.T))],
            lambda w, v: w[np.arange(len(v))],
        ],
        "a horizon of more than 50 steps": lambda mdp: solve(mdp, 51).v,
        "a gradient over a horizon": lambda mdp, p: policy_gradient(mdp, Softmax.at(p), 2),
        "so long a formula. Each backup(mdp, v) gets a symbol, and so stays short": [doubling, nesting],
    }.items()
}


@pytest.mark.parametrize("causes", [NOT_EXACT, NOT_EXPRESSED], ids=["not exact", "not expressed"])
def test_what_a_statement_cannot_hold_is_refused(causes):
    check_refusals(causes)


def test_a_claim_may_have_only_so_many_paths_and_operations(monkeypatch):
    def signs(f, x):
        return sum(1 if entry > 0 else 0 for entry in [*f, x])

    too_many = "it has more than 32 ways through its branches and loops"
    check_refusals({too_many: lambda mdp: counted(mdp.n_states)}, in_floats, within=counted)
    check_refusals({too_many: signs}, in_floats)
    assert len(in_floats(claim(lambda mdp: sum(1 if mdp.start[k] > 0 else 0 for k in range(5)) > 0)).paths) == 32
    monkeypatch.setattr(graph, "MAX_NODES", 20)
    check_refusals({"it takes more than 20 operations": doubling}, in_floats)


STEPS = sys.getrecursionlimit() // 2  # Writing each one takes two calls.


def chained(mdp):
    x = mdp.gamma
    for _ in range(STEPS):
        x = -x
    return at_most(x, 1)


def test_other_claims_with_no_statement():
    for each, cause in [
        (claim(lambda mdp: mdp.gamma), "it gives neither a comparison nor a truth value"),
        (claim(lambda mdp: step([])), "it gives neither a comparison nor a truth value"),
        (claim(lambda mdp: at_most(np.log(2) * mdp.gamma, 1)), "log gives the float .*"),
        (claim(lambda mdp: at_most(ROOT * mdp.gamma, 1)), "ROOT holds the float .*"),
        (claim(lambda mdp: at_most(-Hidden(mdp.n_states), 4)), ".*__neg__.*"),
        (
            claim(eval("lambda mdp: True", {})),
            "<lambda> has no source text, which alone shows the numbers that were typed",
        ),
        (
            claim(lambda mdp: True, unavailable=True),
            "in a statement every state offers every action, and it has unavailable=True",
        ),
        (
            claim(lambda mdp: mdp.gamma < 1 and True, gamma=(0, 1)),
            "a statement cannot express a branch where γ may be 1",
        ),
        (claim(chained), "a statement cannot express so long a chain of operations"),
    ]:
        code = each.function.__code__
        with pytest.raises(Untraceable, match=f"line {code.co_firstlineno}: {cause}$") as raised:
            statement_of(each)
        assert raised.value.place.file == code.co_filename
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
