"""A user's code, rewritten so that an exact run sees every number that it makes or reads.

    0.1       →  exact.literal("0.1")          f(x)  →  exact.callee(f)(x)
    a / b     →  exact.divide(a, b)            x     →  exact.local(x), or exact.outer(x, "x") if it is not a local
    a ** b    →  exact.power(a, b)             a.b   →  exact.attribute(a, "b")
    a + b     →  exact.add(a, b)               ~a    →  exact.invert(a)
    a * b     →  exact.multiply(a, b)          a[i] = x  →  exact.target(a)[i] = x

`copies.Hooks` has these methods. Lines keep their numbers, so a traceback shows the user's own text.
"""

import ast
import math
import re
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from .sources import FunctionNode, Source, codes_in, definition, is_users

HOOKS = "__exact__"  # The free variable through which the rewritten code reaches them.
_OPERATORS = {ast.Div: "divide", ast.Pow: "power", ast.Add: "add", ast.Mult: "multiply"}


def hook(name: str, place: ast.AST, *arguments: Any) -> ast.expr:
    """A call of that hook, on the line of `place`. An argument that is not an expression becomes a constant."""
    given = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
    return ast.copy_location(ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), given, []), place)


class CallRewriter(ast.NodeTransformer):
    """The hook `callee` follows each call into the user's other functions, and `turn` counts the turns of a `while`."""

    def visit_While(self, node: ast.While) -> ast.stmt:
        self.generic_visit(node)
        node.test = hook("turn", node.test, node.test)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = hook("callee", node, node.func)
        return node


class _Rewriter(CallRewriter):
    def __init__(self, source: Source, outer: set[str]) -> None:
        self.source, self.outer = source, outer

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if isinstance(node.value, float) and math.isfinite(node.value):
            return hook("literal", node, self.source.spelling(node))
        return hook("local", node, node) if isinstance(node.value, complex) else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return node
        return hook("outer", node, node, node.id) if node.id in self.outer else hook("local", node, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return hook("attribute", node, node.value, node.attr) if isinstance(node.ctx, ast.Load) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        name = _OPERATORS.get(type(node.op))
        return hook(name, node, node.left, node.right) if name else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return hook("invert", node, node.operand) if isinstance(node.op, ast.Invert) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value = hook("target", node, node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div | ast.Pow):
            node.value = hook("rational", node, node.value)
        elif isinstance(node.op, ast.Add | ast.Mult) and isinstance(node.target, ast.Name):
            old = ast.Name(node.target.id, ast.Load())
            return ast.copy_location(
                ast.Assign([node.target], hook(_OPERATORS[type(node.op)], node, old, node.value, True)), node
            )
        return node

    def visit_MatchValue(self, node: ast.AST) -> ast.AST:
        """A pattern cannot hold a call."""
        return node

    visit_MatchClass = visit_MatchMapping = visit_MatchValue


def rewritten(code: CodeType, source: Source, node: FunctionNode) -> CodeType:
    outer = {*code.co_freevars, *(name for inner in codes_in(code) for name in inner.co_names)}
    return recompiled(code, source, node, _Rewriter(source, outer))


def recompiled(code: CodeType, source: Source, node: FunctionNode, rewriter: ast.NodeTransformer) -> CodeType:
    """The function's code as the rewriter leaves it, with `HOOKS` as one more free variable."""
    function = rewriter.visit(deepcopy(node))
    if isinstance(function, ast.FunctionDef):  # Its own name must still mean what it did.
        function.name, function.decorator_list = "_", []
        vars(function)["type_params"] = []
    module: Any = ast.parse(f"def enclosing({', '.join([HOOKS, *code.co_freevars])}): pass")
    module.body[0].body = [function if isinstance(function, ast.stmt) else ast.Expr(function)]
    result = compile(ast.fix_missing_locations(module), source.file, "exec", dont_inherit=True)
    for _ in range(2):  # A function's code comes after that of any lambda among its defaults.
        result = [constant for constant in result.co_consts if isinstance(constant, CodeType)][-1]
    return result.replace(co_name=code.co_name)


@lru_cache(maxsize=512)
def _hooked_code(code: CodeType, rewriter: Callable[[], CallRewriter]) -> CodeType:
    # Outside its class, a method's self.__name would not be spelt _Class__name.
    is_mangled = any(re.match(r"_[^_]\w*__\w", name) for inner in codes_in(code) for name in inner.co_names)
    found = None if is_mangled else definition(code)
    return recompiled(code, *found, rewriter()) if found else code


def _as_method(function: Any) -> Any:
    """For an object of the user's that can be called, its `__call__`."""
    method = getattr(type(function), "__call__", None)  # noqa: B004
    return MethodType(method, function) if is_users(method) else function


def with_hooks(function: Callable[..., Any], rewriter: Callable[[], CallRewriter], hooks: object) -> Callable[..., Any]:
    """A user's function, rewritten if it has source text. It shares the original's globals and enclosed variables."""
    if isinstance(function, partial):
        return partial(with_hooks(function.func, rewriter, hooks), *function.args, **function.keywords)
    if isinstance(method := _as_method(function), MethodType):
        return MethodType(with_hooks(method.__func__, rewriter, hooks), method.__self__)
    if not is_users(function):
        return function
    code = _hooked_code(function.__code__, rewriter)
    cells = {HOOKS: CellType(hooks)} | dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
