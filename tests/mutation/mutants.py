"""Every small change to a source file: mutmut's operators, and two that leave something out.

mutmut's own driver passes over decorated functions and module-level code, where the compiled loops and the kernel's
table of sorts are, so only its operators are used.
"""

import ast
import textwrap
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider, WhitespaceInclusivePositionProvider
from mutmut.mutation.mutators import mutation_operators


class Mutant(NamedTuple):
    path: Path
    lines: range  # Of the simple statement or the heading that is changed.
    start: int
    stop: int
    text: str  # Replaces the characters from `start` to `stop`.
    name: str  # The file, the function and the changed line. It stays the same when other lines move.

    def apply(self, source):
        return source[: self.start] + self.text + source[self.stop :]


def skip_statement(node):
    """A call that is never made, or an error that is never raised."""
    if isinstance(node, cst.Raise) and node.exc:
        yield cst.Expr(node.exc)
    elif isinstance(node, cst.Expr) and isinstance(node.value, cst.Call):
        yield cst.Expr(cst.BooleanOperation(cst.Name("False"), cst.And(), node.value))


def drop_element(node):
    if len(node.elements) > 1:
        for i in range(len(node.elements)):
            yield node.with_changes(elements=[*node.elements[:i], *node.elements[i + 1 :]])


OPERATORS = [
    *((kind, operator) for kind, _, operator in mutation_operators),
    (cst.BaseSmallStatement, skip_statement),
    (cst.List, drop_element),
]


def walk(node, scope=(), statement=None):
    """Each node outside type annotations, with the names of the definitions and the statement around it."""
    if isinstance(node, cst.Annotation):
        return
    if isinstance(node, cst.FunctionDef | cst.ClassDef):
        scope = (*scope, node.name.value)
    if isinstance(node, cst.BaseSmallStatement | cst.BaseExpression):
        statement = statement or node
    yield node, scope, statement or node
    for child in node.children:
        yield from walk(child, scope, statement)


def mutants(path):
    """Those of one file that are valid Python, each once."""
    source = path.read_text(encoding="utf-8")
    tree = MetadataWrapper(cst.parse_module(source))
    spans, indents = tree.resolve(WhitespaceInclusivePositionProvider), tree.resolve(PositionProvider)
    offsets = [0, 0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    found = {}
    for node, scope, statement in walk(tree.module):
        for changed in (new for kind, operator in OPERATORS if isinstance(node, kind) for new in operator(node)):
            start, stop = (offsets[at.line] + at.column for at in (spans[node].start, spans[node].end))
            text = tree.module.code_for_node(changed)
            if isinstance(node, cst.Match):  # A whole block, which is written out with no indentation.
                text = textwrap.indent(text, " " * indents[node].start.column)
            shown = source[offsets[spans[node].start.line] : start] + text + source[stop:].partition("\n")[0]
            name = f"{path.name} {'.'.join(scope)}: {' '.join(shown.split())}"
            lines = range(spans[statement].start.line, spans[statement].end.line + 1)
            mutant = Mutant(path, lines, start, stop, text, name)
            with suppress(SyntaxError):
                if isinstance(node, cst.Call):  # Dropping an argument can leave them in an order that is not allowed.
                    ast.parse(f"({text})")
                found.setdefault(mutant.apply(source), mutant)
    return list(found.values())
