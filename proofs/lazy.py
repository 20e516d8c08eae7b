"""A statement with its proof, which runs when first asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import sympy

from . import kernel
from .errors import IllFormed
from .kernel import Statement, Theorem
from .notation import integers, reals
from .terms import Abstraction, Term, sort_of


@dataclass(frozen=True, eq=False)
class LazyTheorem:
    """`goal` is what `argument` sets out to show. What was shown is `prove().statement`."""

    name: str
    goal: Statement = field(repr=False)
    argument: Callable[[Statement], Theorem] = field(repr=False)
    doc: str = field(default="", repr=False)  # the argument, in a few sentences
    assumed: str = field(default="", repr=False)  # what is taken for granted, and not machine-checked
    has_model: bool = field(default=False, repr=False)  # true of the package's own, whose tests exhibit one
    source: Callable[..., object] | None = field(default=None, repr=False)  # the function that @theorem stood above

    def prove(self) -> Theorem:
        """Run the proof through the kernel, once. Raises NotProved, Undecided or Contradictory."""
        return self._theorem

    def __call__(self, values: Mapping[Term, Term] | None = None, /, **by_name: Term) -> Theorem:
        """An instance: a symbol takes a term, and a function symbol a Python function of terms."""
        symbols = {symbol.name: symbol for symbol in self._parameters}
        named = {str(symbol): value for symbol, value in (values or {}).items()} | by_name
        if unknown := named.keys() - symbols.keys():
            raise IllFormed(f"{self.name} has no symbol {min(unknown)}, only {', '.join(sorted(symbols))}")
        replaced = {symbols[name]: self._replacement(symbols[name], value) for name, value in named.items()}
        return kernel.instantiate(self.prove(), replaced)

    @cached_property
    def _theorem(self) -> Theorem:
        theorem = kernel.conclude(self.argument(self.goal), self.goal, self.name)
        if not self.has_model:
            from .consistency import require_consistent

            require_consistent(theorem, self.name)
        return theorem

    @cached_property
    def _parameters(self) -> dict[Term, tuple[Term, ...]]:
        """For each symbol, parameters of the sorts that it is applied to."""
        found: dict[Term, tuple[Term, ...]] = {}
        for formula in (*self.goal.hypotheses.values(), self.goal.conclusion):
            found |= dict.fromkeys(formula.atoms(sympy.Symbol), ())
            for call in formula.atoms(sympy.core.function.AppliedUndef):
                earlier = found.get(call.func, call.args)
                found[call.func] = tuple(
                    (integers if sort_of(old) == sort_of(new) == "Int" else reals)(f"_{place}")[0]
                    for place, (old, new) in enumerate(zip(earlier, call.args))
                )
        return found

    def _replacement(self, symbol: Term, value: Term) -> Term:
        parameters = self._parameters[symbol]
        try:
            term = sympy.sympify(value(*parameters) if parameters else value, strict=True)
        except (TypeError, sympy.SympifyError) as error:
            count = len(parameters)
            needed = f"a function of {count} argument{'s' * (count > 1)}" if count else "a term"
            raise IllFormed(f"in {self.name}, {symbol} needs {needed}") from error
        return Abstraction(parameters, term) if parameters else term
