"""The source text of a user's functions. An exact run needs it, since only the text shows which numbers were typed."""

import __future__

import ast
import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dis import get_instructions
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeAlias, TypeGuard

FunctionNode: TypeAlias = ast.FunctionDef | ast.Lambda

# Their functions run as they stand, and only what they return is checked. All other code counts as the user's.
LIBRARIES = sys.stdlib_module_names | {"mdpcheck", "numpy", "scipy", "sympy", "_pytest"}


def is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def is_users(x: object) -> TypeGuard[FunctionType]:
    return isinstance(x, FunctionType) and not is_library(x.__globals__.get("__name__"))


def plain_function(x: Any) -> Any:
    """The function behind a partial, a method or an object that is called. Anything else is returned as it is."""
    if isinstance(x, partial):
        return plain_function(x.func)
    behind = x.__func__ if isinstance(x, MethodType) else type(x).__call__ if callable(x) else None
    return behind if isinstance(behind, FunctionType) else x


def is_users_method(x: object) -> TypeGuard[FunctionType]:
    """One that the user wrote, and not one that `dataclass` or `namedtuple` made for the user's class."""
    return is_users(x) and not (x.__code__.co_qualname.startswith("__create_fn__") or "_tuple_new" in x.__globals__)


_PICKLED = "<dynamic-code>"  # What cloudpickle puts in place of a file's name. Such code is looked for in every file.
_texts: dict[str, list[str]] = {}  # By file name: each version that was seen, the newest first.
_files: dict[str, str] = {}  # On a worker, the file of each module that was sent to it.


def texts_of(file: str) -> list[str]:
    """Read a file or a notebook's cell. Earlier versions are kept, since loaded code outlives an edit."""
    linecache.checkcache(file)
    is_command = file == "<string>" and sys.argv[:1] == ["-c"]
    text = sys.orig_argv[-len(sys.argv)] if is_command else "".join(linecache.getlines(file))
    texts = _texts.setdefault(file, [])
    if text and text not in texts:
        texts.insert(0, text)
    return texts


def file_of(module: str) -> str:
    return _files.get(module) or getattr(sys.modules.get(module), "__file__", None) or ""


class UserFunction:
    """An object that stands for a user's function, as a claim does.

    It is pickled with all the source text that this process has read, since a worker has neither files nor notebook.
    """

    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)

    def __getstate__(self) -> tuple[dict[str, Any], ...]:
        from cloudpickle import list_registry_pickle_by_value

        files = {module: file_of(module) for module in list_registry_pickle_by_value()}
        cells = [file for file, entry in list(linecache.cache.items()) if len(entry) > 1 and entry[1] is None]
        for file in [*files.values(), *cells]:
            texts_of(file)
        return vars(self), _texts, files

    def __setstate__(self, state: tuple[dict[str, Any], ...]) -> None:
        vars(self).update(state[0])
        _texts.update(state[1])
        _files.update(state[2])


class Source:
    """One version of a file, parsed."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.tree = file, ast.parse(text, file)
        self.lines = text.encode().splitlines()  # Columns count bytes.
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def spelling(self, number: ast.Constant) -> str:
        return self.lines[number.lineno - 1][number.col_offset : number.end_col_offset].decode()

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that contain it, from the inside out."""
        while node in self.parents:
            yield (node := self.parents[node])


parsed = lru_cache(maxsize=64)(Source)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=64)
def _compiled(source: Source, statement: ast.stmt | None, flags: int) -> frozenset[CodeType]:
    tree = ast.Module([statement], []) if statement else source.tree
    return frozenset(codes_in(compile(tree, source.file, "exec", flags, dont_inherit=True)))


def _is_at(node: FunctionNode, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if ("<lambda>", node.lineno) != (code.co_name, code.co_firstlineno):
        return False
    # One line may hold several lambdas, so see whether the instructions lie in this one's body.
    body = node.body
    steps = (step.positions for step in get_instructions(code) if step.opname != "RETURN_VALUE")
    starts = [(at.lineno, at.col_offset) for at in steps if at and at.end_col_offset]
    begin, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return bool(starts) and all(begin <= start < end for start in starts)


def definition(code: CodeType) -> tuple[Source, FunctionNode] | None:
    """Where the code was defined, provided that the text still compiles to this very code."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    by_file = _texts if code.co_filename == _PICKLED else {code.co_filename: texts_of(code.co_filename)}
    for file, text in [(name, version) for name, versions in by_file.items() for version in versions]:
        with suppress(SyntaxError, ValueError):
            source = parsed(file, text)
            if nodes := [node for node in source.parents if isinstance(node, FunctionNode) and _is_at(node, code)]:
                node = nodes[-1]  # The innermost.
                statement = next(x for x in source.tree.body if x is node or x in source.around(node))
                # A file is compiled whole, and a notebook's cell one statement at a time.
                if any(code in _compiled(source, part, flags) for part in (None, statement)):
                    return source, node
    return None
