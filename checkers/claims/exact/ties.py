"""A claim in floats, run again with the benefit of the doubt: a comparison whose sides nearly tie counts as true.

A truth value has no margin of its own. If it turns true in this run, as `entropy <= np.log(n)` does for a uniform
policy, then it was false only by rounding.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..comparisons import TOLERANCE
from .rewriting import CallRewriter, hook, with_hooks

_ORDERS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq"}


class _Rewriter(CallRewriter):
    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        names = [_ORDERS.get(type(op), "") for op in node.ops]
        return hook("compare", node, " ".join(names), node.left, *node.comparators) if all(names) else node

    def visit_While(self, node: ast.While) -> ast.stmt:
        """It is left as it is, since with other comparisons it might never end."""
        return node


def forgiving(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function with near ties counted as true, in it and in the user's functions that it calls."""
    return with_hooks(function, _Rewriter, _Hooks)


def _compared(name: str, x: Any, y: Any) -> Any:
    result = getattr(operator, name)(x, y)
    if any(isinstance(side, float | np.ndarray) and np.asarray(side).dtype.kind == "f" for side in (x, y)):
        # The < leaves 0 > 0 false, since `policy > 0` is how a claim finds the support.
        return result | (np.abs(np.subtract(x, y)) < TOLERANCE * (np.abs(x) + np.abs(y)))
    return result


class _Hooks:
    callee = staticmethod(forgiving)

    @staticmethod
    def compare(names: str, *sides: Any) -> Any:
        for name, x, y in zip(names.split(), sides, sides[1:]):
            result = _compared(name, x, y)
            if len(sides) > 2 and not result:
                break
        return result
