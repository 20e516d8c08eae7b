"""Which functions a user's rule is compiled with, and when its code may be reused. Nothing here waits for numba."""

from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np
import pytest

from mdpcheck.models.agents.bounds_checks import CheckedCopy


class Pair(NamedTuple):
    function: object
    weights: object


@pytest.fixture(autouse=True)
def marking_compiler(monkeypatch):
    """It leaves a function as it is, but for a note of the options."""

    def njit(**options):
        return lambda function: vars(function).update(options) or function

    monkeypatch.setattr(numba, "njit", njit)


def helper():
    return helper


def module_of(**contents):
    module = ModuleType("own")
    vars(module).update(contents, again=module)
    return module


def enclosing(value):
    return lambda: value


MODULE, PAIR, JITTED = module_of(helper=helper), Pair(helper, 1), SimpleNamespace(py_func=helper)


@pytest.mark.parametrize(
    "rule",
    [
        lambda: helper,
        lambda: MODULE.helper,
        lambda: MODULE.again.helper,
        lambda: PAIR.function,
        lambda: JITTED,
        lambda given=(0, (helper,)): given[1][0],
        lambda: (lambda: (lambda: helper)())(),
        enclosing(helper),
    ],
    ids=["global", "module", "inner module", "named tuple", "jitted", "default", "inner function", "closure"],
)
def test_a_function_is_checked_however_the_rule_reaches_it(rule):
    copy = CheckedCopy(rule).compiled()
    assert copy is not helper
    assert copy() is copy
    assert (copy.boundscheck, copy.nogil, copy.error_model, vars(helper)) == (True, True, "numpy", {})


@pytest.mark.parametrize("value", [np, np.linalg, np.ones, numba.typeof, len])
def test_a_library_is_left_to_numba(value):
    assert CheckedCopy(enclosing(value)).compiled() is value


def test_code_is_reused_only_where_every_constant_is_the_same():
    def values():
        arrays = np.zeros(2), np.ones(2), np.zeros((1, 2)), np.zeros(2, int)
        return [1, 2, 1.0, (1, 2), Pair(1, 3), *arrays, lambda: 1, lambda: 2]

    first, second = ([CheckedCopy(enclosing(value)).key for value in values()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)


def test_an_array_is_read_as_it_was():
    copy = CheckedCopy(enclosing(weights := np.zeros(1))).compiled
    weights[0] = 1
    assert copy().tolist() == [0]
