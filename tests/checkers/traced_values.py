"""Checks that a traced expression has the value that NumPy and the solvers give it.

An expression is a function whose parameters are `mdp` or names from `INPUTS`. Its cases have 3 states and 4 actions.
"""

import inspect
from contextlib import contextmanager
from functools import cache

import numpy as np

from mdpcheck.checkers import Distribution, Integer, Number, Perturbed, Policy, Table, at_most, claim
from mdpcheck.checkers.tracing import Untraceable, batches, trace
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.models import MDP, approximate, exact

SIZES = {"s": 3, "a": 4}
INPUTS = {
    **{name: Table(axes) for name, axes in {"u": "s", "v": "s", "q": "sa", "r": "sa", "c": "ss", "t": "sas"}.items()},
    **{name: Table(axes) for name, axes in {"w": "2", "f": "5", "g": "25", "phi": "sa2", "psi": "2s"}.items()},
    **{"p": Policy(), "p2": Policy(), "start": Distribution(), "model": Perturbed()},
    **{"x": Number(-1, 1), "y": Number(0, 1), "k": Integer(0, 2), "whole": Table("s", 0, 2, integer=True)},
}
GRIDS = 2, 64, 2, 64, 64  # Of each case's numbers. A coarse grid makes ties and zeros, which floats then hold exactly.


def shape_of(axes):
    return tuple(SIZES.get(axis) or int(axis) for axis in axes)


@cache
def exact_case(seed, unavailable=False):
    rng, grid = np.random.default_rng(seed), GRIDS[seed]
    available = (rng.random((3, 4)) < 0.6) | np.eye(3, 4, dtype=bool) if unavailable else np.ones((3, 4), bool)

    def chances(*shape, allowed=True):
        weights = exact(rng.integers(1, 9, shape) * allowed)
        return weights / weights.sum(-1, keepdims=True)

    def drawn(kind):
        space, shape = kind.space, shape_of(kind.space.axes)
        if isinstance(kind, Perturbed):
            return kind.build(chances(*shape), mdp)
        if not isinstance(kind, Table):
            return chances(*shape, allowed=available if isinstance(kind, Policy) else True)
        if space.integer:
            return rng.integers(0, 3, shape) if shape else seed % 3
        return exact(rng.integers(int(space.low) * grid, grid + 1, shape))[()] / grid

    flow, rewards = chances(3, 4, 4) * available[..., None], drawn(Table("sa")) * available
    mdp = MDP(flow[..., :3], rewards, f"{seed + 2}/8", chances(3), ends=flow[..., 3], available=available)
    return {"mdp": mdp} | {name: drawn(kind) for name, kind in INPUTS.items()}


@cache
def float_case(seed, unavailable=False):
    def rounded(x):
        return x.to_float() if isinstance(x, MDP) else x if np.asarray(x).dtype == int else approximate(x)[()]

    return {name: rounded(x) for name, x in exact_case(seed, unavailable).items()}


@cache
def batch(unavailable):
    """The float cases, as the arrays that a graph is run on."""
    cases = [float_case(seed, unavailable) for seed in range(len(GRIDS))]
    each = [batches.arrays_of(case["mdp"], case, case["mdp"].gamma) for case in cases]
    return {name: np.array([arrays[name] for arrays in each]) for name in each[0]}


def arguments(expression, case):
    return {name: case[name] for name in inspect.signature(expression).parameters}


def claim_about(expression, mark=None, **options):
    """That the expression is at most 0, or at most a further input with the axes `mark`."""
    names = list(inspect.signature(expression).parameters)

    def bounded(mdp, mark=0, **inputs):
        value = np.array(expression(*[inputs.get(name, mdp) for name in names]))
        return at_most(1 * value, mark)

    inputs = {name: INPUTS[name] for name in names if name != "mdp"}
    return claim(bounded, inputs=inputs if mark is None else inputs | {"mark": Table(mark, 0, 999)}, **options)


def value_in(graph):
    return next(node for node, name in graph.names.items() if name == "value")


@contextmanager
def naming(expression):
    try:
        yield
    except BaseException as error:
        error.add_note(inspect.getsource(expression))
        raise


def run_on_batch(graph, unavailable=False):
    """The left side of each case."""
    found = {}
    with np.errstate(all="ignore"):
        for cases, (compared,) in batches.run(graph, batch(unavailable), np.zeros(len(GRIDS))):
            found |= zip(cases.tolist(), compared.lhs, strict=True)
    return [found[seed] for seed in range(len(GRIDS))]


def check_batches(expressions, size=("n", "m"), unavailable=False, batched=False):
    """Each graph, run once over all the cases, gives what the expression itself gives on each."""
    for expression in expressions:
        with naming(expression), np.errstate(all="ignore"):
            graph = trace(claim_about(expression, unavailable=unavailable, batched=batched), exact=False, size=size)
            for seed, found in enumerate(run_on_batch(graph, unavailable)):
                given = arguments(expression, float_case(seed, unavailable))
                own = np.array(expression(*(x.copy() if isinstance(x, np.ndarray) else x for x in given.values())))
                assert found.shape == (1,) * batched + own.shape
                assert np.allclose(found, own, 1e-9, 1e-9, equal_nan=True), (found, own)
            node = value_in(graph)
            assert tuple({"n": 3, "m": 4}.get(axis, axis) for axis in node.shape) in (found.shape, own.shape)
            assert node.kind == {"b": "bool", "i": "int", "f": "real"}[own.dtype.kind]


def check_statements(expressions):
    """Each statement's hypotheses hold on exact cases, and it gives each entry the expression's own value there.

    The entries of the right side all differ, so that a value in the wrong place is noticed.
    """
    for expression in expressions:
        with naming(expression):
            shape = value_in(trace(claim_about(expression))).shape
            axes = "".join({"n": "s", "m": "a"}.get(axis, str(axis)) for axis in shape)
            stated = statement_of(claim_about(expression, axes))
            mark = exact(np.arange(np.prod(shape_of(axes), dtype=int)).reshape(shape_of(axes)))[()]
            for case in map(exact_case, (0, 1)):
                inputs = {name: x for name, x in arguments(expression, case).items() if name != "mdp"}
                checked = stated.check(case["mdp"], inputs | {"mark": mark})
                assert checked == (True, ""), checked


def check_refusals(causes, attempt=statement_of, within=None):
    """`causes` gives each cause with the expressions that get it, on a line of theirs or of the helper `within`.

    That line is the function's last, unless one is marked ←.
    """
    for cause, expressions in causes.items():
        for expression in expressions if isinstance(expressions, list) else [expressions]:
            with naming(expression):
                try:
                    attempt(claim_about(expression))
                    found = None
                except Untraceable as error:
                    found = error.cause, error.place.file, error.place.line
                assert found == (cause, expression.__code__.co_filename, line_of(within or expression)), found


def line_of(expression):
    if expression.__name__ == "<lambda>":
        return expression.__code__.co_firstlineno
    lines, first = inspect.getsourcelines(expression)
    return first + next((k for k, line in enumerate(lines) if "←" in line), len(lines) - 1)
