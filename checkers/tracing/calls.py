"""What a claim may call while it is traced.

A graph must mean what the claim means at every size, so the claim must not be able to tell a traced value from a real
one. The user's own functions are followed, by the rewriting that an exact run uses. A library's function runs as it
stands only if its arguments are plain. Otherwise it must be one that the tracer knows, which `isinstance` is not.
"""

import ast
import functools
import itertools
import numbers
import operator
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...models import MDP, Softmax, measures
from ...models.stand_ins import StandIn
from ..claims import comparisons
from ..claims.exact import arithmetic
from ..claims.exact.constants import Constants
from ..claims.exact.copies import ExactCopies, Hooks
from ..claims.exact.loops import TurnCounter
from ..claims.exact.rewriting import CallRewriter, with_hooks
from ..claims.exact.sources import FunctionNode, UserFunction, definition, is_library, is_users
from ..claims.places import Place
from . import operations as ops
from .arrays import Flattened, Method, Traced, apply, call_ufunc
from .functions import CONSTRUCTORS
from .graph import current_tape, refuse
from .mdps import SOLVERS

_Cached = type(cache(len))
_PLAIN = numbers.Number, np.generic, np.dtype, str, range, type(None), type(...), type, MDP, Softmax
# These touch their arguments only through operators, which a traced value answers or refuses.
_TRANSPARENT = [abs, all, any, bool, dict, enumerate, list, max, min, pow, reversed, sorted, sum, tuple, zip]
_TRANSPARENT += [range, slice, operator.add, operator.mul, operator.sub, operator.matmul]
_TRANSPARENT += [itertools.chain, itertools.combinations, itertools.pairwise, itertools.permutations, itertools.product]
_TRANSPARENT += [comparisons.at_most, comparisons.at_least, comparisons.less_than, comparisons.equal]
_TRANSPARENT += [comparisons.assume, comparisons.step]
_TRANSPARENT += [measures.total_variation, measures.kl_divergence, measures.entropy, measures.span]
_OVER_A_ROW: dict[Any, Any] = {max: np.max, min: np.min, sum: np.sum, all: np.all, any: np.any}
_CALL_THEIR_FIRST = [filter, map, partial, functools.reduce]
_PURE_LIBRARIES = {"builtins", "collections", "copy", "dataclasses", "fractions", "functools", "itertools", "math"}
_PURE_LIBRARIES |= {"mdpcheck", "numpy", "operator", "scipy", "statistics", "_functools", "_operator"}
_IMPURE = {"breakpoint", "eval", "exec", "globals", "input", "locals", "print", "setattr", "vars", "__import__"}


def _is_plain(x: Any) -> bool:
    """Whether it certainly holds nothing traced."""
    if isinstance(x, np.ndarray):
        return x.dtype != object or all(map(_is_plain, x.flat))
    if isinstance(x, list | tuple | set | frozenset):
        return all(map(_is_plain, x))
    if isinstance(x, dict):
        return _is_plain(list(x.values()))
    return _is_plain((x.start, x.stop, x.step)) if isinstance(x, slice) else isinstance(x, _PLAIN)


def _is_pure(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    source = function if owner is None or isinstance(owner, ModuleType) else owner  # A method is judged by its class.
    module = getattr(source, "__module__", None) or type(source).__module__
    name = getattr(function, "__name__", "")
    is_harmless = "random" not in module and name not in _IMPURE and not name.startswith("save")
    return _only_holds(function) or (module.partition(".")[0] in _PURE_LIBRARIES and is_harmless)


def _only_holds(function: Any) -> bool:
    """A method of a list or a dict, or the constructor of a record of the user's."""
    if isinstance(function, type):
        return not is_library(function.__module__) and (is_dataclass(function) or issubclass(function, tuple))
    return type(getattr(function, "__self__", None)) in (list, dict, tuple)


def _call(callee: Callable[[Any], Any], run: Callable[..., Any], function: Any, /, *given: Any, **named: Any) -> Any:
    """A call of a library's function. `run` makes one that has nothing traced in it."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, StandIn) or isinstance(function, partial):
        return function(*given, **named)
    if function in _CALL_THEIR_FIRST and given and given[0] is not None:
        given = callee(given[0]), *given[1:]
    if callable(named.get("key")):
        named["key"] = callee(named["key"])
    held = owner if isinstance(owner, np.ndarray | list | tuple | dict) else None
    if function not in CONSTRUCTORS and function is not partial and _is_plain([held, given, named]):
        if not _is_pure(function):  # The trace takes every branch, even one that no case would.
            refuse(f"{getattr(function, '__name__', 'this call')} may do more than compute")
        return run(function, *given, **named)
    if function is len:
        return given[0].shape[0] if isinstance(given[0], Traced) else len(*given)
    if function in _OVER_A_ROW and len(given) == 1 and not named and _is_long_row(*given):
        return apply(_OVER_A_ROW[function], *given)
    if function in (max, min) and not named and not current_tape().exact:  # In a batch, no branch is needed.
        return functools.reduce(partial(_better, function), given if len(given) > 1 else given[0])
    if function in _TRANSPARENT or function in _CALL_THEIR_FIRST or _only_holds(function):
        return function(*given, **named)
    if function in SOLVERS:
        return SOLVERS[function](*given, **named)
    if isinstance(function, np.ufunc):
        return call_ufunc(function, *given, **named)
    if isinstance(owner, np.ufunc) and given and isinstance(given[0], Traced):
        return function(*given, **named)
    if isinstance(owner, np.ndarray):
        return getattr(Traced(ops.lift(owner)), function.__name__)(*given, **named)
    return apply(function, *given, **named)


def _is_long_row(x: Any) -> bool:
    """Whether it has one axis, and that is too long to go through an entry at a time."""
    return isinstance(x, Flattened) or (isinstance(x, Traced) and x.node.shape in (("n",), ("m",)))


def _better(choose: Any, x: Any, y: Any) -> Any:
    """Python's max(x, y) or min(x, y)."""
    is_better = y > x if choose is max else y < x
    if isinstance(is_better, Traced) and not is_better.ndim:
        return Traced(ops.where(is_better, y, x))
    return y if is_better else x


class _ExactHooks(Hooks):
    @staticmethod
    def power(x: Any, y: Any) -> Any:
        return x**y if isinstance(x, Traced) or isinstance(y, Traced) else arithmetic.power(x, y)


class ExactCalls(ExactCopies):
    """For a trace in which each constant is the exact number that was typed."""

    def hooks(self, constants: Constants, function: FunctionNode) -> Hooks:
        return _ExactHooks(self, constants, function)

    def callee(self, function: Any) -> Callable[..., Any]:
        if isinstance(function, Method):
            return function
        return super().callee(function.__wrapped__ if isinstance(function, _Cached) else function)

    def library(self, function: Any) -> Callable[..., Any]:
        return Method(partial(_call, self.callee, arithmetic.call_library, function))

    def copy_function(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        if not (found := definition(code)):
            cause = f"{code.co_name} has no source text, which alone shows the numbers that were typed"
            refuse(cause, Place(code.co_filename, code.co_firstlineno))
        for node in ast.walk(found[1]):
            if telling := _could_tell(node):
                refuse(telling, Place(code.co_filename, node.lineno))  # type: ignore[attr-defined]
        return super().copy_function(function)


def _could_tell(node: ast.AST) -> str | None:
    """The syntax by which code could act differently on real values, without any call that the tracer sees."""
    match node:
        case ast.Try(handlers=[_, *_]) | ast.TryStar():
            return "it catches errors, and which ones arise is not known until it has real numbers"
        case ast.Try(finalbody=last) if any(isinstance(x, _JUMPS) for part in last for x in ast.walk(part)):
            return "its `finally` may drop an error"
        case ast.With(items) if not all(ast.unparse(item).partition("(")[0].endswith("errstate") for item in items):
            return "its `with` may catch errors"
        case ast.Compare(_, tests, others) if any(
            isinstance(test, ast.Is | ast.IsNot) and ast.unparse(other) != "None" for test, other in zip(tests, others)
        ):
            return "it uses `is`, which can be traced only as in `x is None`"
        case ast.MatchClass() | ast.MatchSingleton(True | False) | ast.Attribute(_, "__class__" | "__dict__"):
            return "it tests the type of a value"
        case ast.ClassDef():
            return "it defines a class"
    return None


_JUMPS = ast.Return, ast.Break, ast.Continue


class FloatCalls(TurnCounter):
    """For a trace whose constants are the floats that a search would compute."""

    def callee(self, function: Any) -> Callable[..., Any]:
        if isinstance(function, UserFunction):
            return self.callee(function.function)
        if isinstance(function, _Cached):
            return self.callee(function.__wrapped__)
        if isinstance(function, partial):
            return partial(self.callee(function.func), *function.args, **function.keywords)
        if isinstance(function, MethodType) and is_users(function.__func__):
            return MethodType(self.callee(function.__func__), function.__self__)
        if is_users(function):
            return with_hooks(function, CallRewriter, self)
        kind = function if isinstance(function, type) else type(function)
        if function is super or kind is Method or not is_library(kind.__module__):
            return function
        return Method(partial(_call, self.callee, operator.call, function))
