"""Terms as Unicode, as LaTeX, and as MathML Core, on one line or on several.

sympy's own printers order factors by name and know none of the kernel's binders. So one printer lays a term out,
with weights before what they weigh, and three notations spell it.
"""

import re
from typing import Any

import sympy
from sympy.printing.printer import Printer

from ..proofs.terms import And, BigSum, Binder, ForAll, Iff, Implies, Term
from .line_breaks import Line, Measured, broken
from .notations import PLAIN, SUBSCRIPTS, Latex, MathML, Text

_WEIGHTS = ("μ", "d", "p", "w", "π", "∇π", "P", "T")  # These come first in a product, in this order.
_RELATIONS = {"==": "=", "!=": "≠", "<=": "≤", "<": "<", ">=": "≥", ">": ">"}


class _Layout(Printer):  # type: ignore[misc]
    def __init__(self, notation: Any) -> None:
        super().__init__()
        self.to = notation

    def _joined(self, separator: str, parts: list[str]) -> str:
        return self.to.row(*[piece for part in parts for piece in (separator, part)][1:])

    def _wrapped(self, term: Term, needed: bool) -> str:
        return self.to.fenced("(", self._print(term), ")") if needed else self._print(term)

    def _name(self, name: str) -> str:
        return self.to.name(re.sub(r"(?<=\D)\d+$", lambda x: x[0].translate(str.maketrans(PLAIN, SUBSCRIPTS)), name))

    def _called(self, name: str, arguments: tuple[Term, ...]) -> str:
        listed = self._joined(self.to.sign(","), [self.to.tight(self._print(part)) for part in arguments])
        return self.to.row(name, self.to.fenced("(", listed, ")"))

    def _print_Symbol(self, term: Term) -> str:
        return self._name(term.name)

    def _print_Function(self, term: Term) -> str:
        return self._called(self._name(term.name), term.args)

    def _print_Rational(self, term: Term) -> str:
        if term < 0:
            return self.to.row(self.to.sign("−"), self._print(-term))
        top, bottom = self.to.number(str(term.p)), self.to.number(str(term.q))
        return top if term.q == 1 else self.to.fraction(top, bottom)

    def _print_Add(self, term: Term) -> str:
        first, *rest = sorted(term.args, key=_place_in_sum)
        parts = [self._print(first)]
        for part in rest:
            parts += [self.to.infix("−" if _is_negative(part) else "+"), self._print(_unsigned(part))]
        return self.to.row(*parts)

    def _print_Mul(self, term: Term) -> str:
        if _is_negative(term):
            return self.to.row(self.to.sign("−"), self._print(-term))
        *factors, last = sorted(term.args, key=_place_in_product)
        parts = [self._wrapped(factor, factor.is_Add or isinstance(factor, Binder)) for factor in factors]
        return self._joined(self.to.times, [*parts, self._wrapped(last, last.is_Add)])

    def _print_Power(self, term: Term) -> str:
        base, exponent = term.args
        simple = base.is_Symbol or base.is_Function or (base.is_Integer and base >= 0)
        return self.to.power(self._wrapped(base, not simple), self.to.tight(self._print(exponent)))

    _print_Pow = _print_Power

    def _print_Abs(self, term: Term) -> str:
        return self.to.fenced("|", self._print(term.args[0]), "|")

    def _print_Max(self, term: Term) -> str:
        listed = self._joined(self.to.row(self.to.sign(","), self.to.space), list(map(self._print, term.args)))
        return self.to.row(self.to.sign("max"), self.to.fenced("(", listed, ")"))

    def _print_Indicator(self, term: Term) -> str:
        return self.to.fenced("[", self._print(term.args[0]), "]")

    def _range(self, index: Term, *limit: Term) -> str:
        if not limit:
            return self._print(index)
        closed = limit[0].as_coeff_Add()[0] == 1 and limit[0] != 1  # t ≤ L reads better than t < L + 1.
        return self.to.tight(
            self.to.row(self._print(index), self.to.infix("≤" if closed else "<"), self._print(limit[0] - int(closed)))
        )

    def _print_BigSum(self, term: Term) -> str:
        index, body, limit = term.args
        operator = "Σ" if type(term) is BigSum else type(term).__name__.removeprefix("Big").lower()
        return self.to.row(self.to.big(operator, self._range(index, limit)), self._wrapped(body, body.is_Add))

    _print_BigMax = _print_BigMin = _print_BigSum

    def _print_ForAll(self, term: Term) -> str:
        ranges = []
        while type(term) is ForAll:
            index, term, *limit = term.args
            ranges.append(self._range(index, *limit))
        listed = self._joined(self.to.row(self.to.sign(","), self.to.space), ranges)
        return self.to.row(self.to.sign("∀"), listed, self.to.sign(":"), self.to.space, self._print(term))

    def _print_Relational(self, term: Term) -> str:
        return self.to.row(self._print(term.lhs), self.to.infix(_RELATIONS[term.rel_op]), self._print(term.rhs))

    def _print_And(self, term: Term) -> str:
        if _is_chain(term):
            first, second = term.args
            return self.to.row(self._print(first), self.to.infix(_RELATIONS[second.rel_op]), self._print(second.rhs))
        sign = {And: "∧", Implies: "⇒", Iff: "⇔"}[type(term)]
        parts = [self._wrapped(part, not (part.is_Relational or _is_chain(part))) for part in term.args]
        return self._joined(self.to.infix(sign), parts)

    _print_Implies = _print_Iff = _print_And

    def _print_Not(self, term: Term) -> str:
        return self.to.row(self.to.sign("¬"), self._wrapped(term.args[0], True))


def _is_chain(term: Term) -> bool:
    """Such as 0 ≤ γ < 1."""
    upward = type(term) is And and len(term.args) == 2 and all(type(x) in (sympy.Le, sympy.Lt) for x in term.args)
    return upward and term.args[0].rhs == term.args[1].lhs


def _is_negative(term: Term) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)


def _unsigned(term: Term) -> Term:
    return -term if _is_negative(term) else term


def _place_in_sum(term: Term) -> tuple[int | str, ...]:
    """Positive before negative, and short before long; a constant ends the terms of its sign."""
    return _is_negative(term), term.is_Rational, len(list(sympy.preorder_traversal(term))), to_text(_unsigned(term))


def _place_in_product(factor: Term) -> tuple[int | str, ...]:
    """Numbers, scalars and their powers, weights, other functions, brackets, and sums last."""
    text = to_text(factor)
    weight = next((place for place, start in enumerate(_WEIGHTS) if text.lstrip("(").startswith(start)), len(_WEIGHTS))
    scalar = not factor.atoms(sympy.Function, Binder)
    return (
        not factor.is_Rational,
        not scalar,
        isinstance(factor, Binder),
        factor.is_Add,
        weight,
        not factor.is_Symbol,
        text.swapcase(),
    )


def lines(term: Term, notation: Text, width: int) -> list[Line]:
    """Broken into lines of about this many characters."""
    return broken(_Layout(Measured(notation))._print(term), notation, width)


def to_text(term: Term) -> str:
    """Such as `Σ_{s<n} d(s)·Q(s,a)`. A sum reaches to the end of its product."""
    return _Layout(Text()).doprint(term)


def to_latex(term: Term) -> str:
    """For math mode, without the delimiters."""
    return _Layout(Latex()).doprint(term)


def to_mathml(term: Term) -> str:
    """One whole <math> element, in which all names are escaped."""
    return f'<math displaystyle="true">{_Layout(MathML()).doprint(term)}</math>'
