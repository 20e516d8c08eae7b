"""A claim as a statement for the kernel. Importing this module loads sympy.

The statement covers the claim if every case that the claim accepts gives the symbols values that meet the hypotheses.
So a hypothesis is one of four things: true of the claim's domain; a definition, which always has a solution; one of the
claim's own `assume`s; or an obligation, which must be proved from the hypotheses before it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...models import MDP
from ...proofs.kernel import Statement
from ...proofs.notation import both, reals
from ...proofs.terms import Term
from ...proofs.vocabulary import γ
from ..claims import Case, Claim
from ..claims.places import Place
from .agreement import Check, check
from .definitions import Definitions, guarded
from .formulas import Writer
from .graph import Event, Graph, Untraceable
from .symbols import Symbols
from .tracer import trace


@dataclass(frozen=True, eq=False)
class ClaimStatement:
    claim: Claim = field(repr=False)
    statement: Statement
    parts: tuple[Term, ...]  # The conclusion is their conjunction: first the steps, then what the claim returns.
    steps: tuple[Place, ...]  # The line of each part that is a step.
    optional: frozenset[str]  # The hypotheses that are only a default range, or the range of the rewards or an input.
    obligations: Mapping[str, Statement]
    parameters: Mapping[str, Term]  # The symbol of `gamma`, and of each input that is one number.
    _symbols: Symbols = field(repr=False)
    _truth_values: tuple[bool, ...] = field(repr=False)  # For each part, whether it was one, and so has no sides.

    def check(self, mdp: MDP, inputs: Mapping[str, Any], statement: Statement | None = None) -> Check:
        """Whether, on one exact case, the statement says what the claim's own exact run does.

        `statement` is by default this one. It may be the one that the kernel returned, with fewer hypotheses.
        """
        return check(self.claim, Case(mdp, inputs), statement or self.statement, self._symbols, self._truth_values)


def statement_of(claim: Claim) -> ClaimStatement:
    """The claim for every number of states and actions, or `Untraceable`."""
    graph, domain = trace(claim), claim.domain
    if domain.unavailable:
        raise Untraceable(claim.place, "in a statement every state offers every action, and it has unavailable=True")
    branches = [event.place for path in graph.paths for event in path if event.role == "branch"]
    if branches and domain.gamma[1] == 1:  # Off its own path, a Bellman equation might then rule cases out.
        raise Untraceable(branches[0], "a statement cannot express a branch where γ may be 1")
    definitions = Definitions(domain)
    try:
        written = _conclusions(graph, definitions)
    except RecursionError:
        raise Untraceable(claim.place, "a statement cannot express so long a chain of operations") from None
    written.sort(key=lambda pair: pair[0].role != "step")
    symbols, parts = definitions.symbols, tuple(formula for _, formula in written)
    numbers = {name: reals(symbols.inputs[name])[0] for name, kind in domain.inputs.items() if not kind.space.axes}
    return ClaimStatement(
        claim,
        Statement(symbols.given | symbols.derived, both(*parts)),
        parts,
        tuple(event.place for event, _ in written if event.role == "step"),
        frozenset(symbols.optional),
        {name: Statement(symbols.given | earlier, goal) for name, (earlier, goal) in symbols.owed.items()},
        {"gamma": γ} | numbers,
        symbols,
        tuple(event.node.op != "compare" for event, _ in written),
    )


def _conclusions(graph: Graph, definitions: Definitions) -> list[tuple[Event, Term]]:
    """What the claim asserts on each path. Its assumptions become hypotheses on the way."""
    symbols, written = definitions.symbols, []
    seen: set[tuple[Event, ...]] = set()  # Paths share their beginnings, which are stated once.
    for path in graph.paths:
        writer = Writer(graph, definitions)
        for k, event in enumerate(path):
            if event.role == "branch":
                writer.conditions += (both(*writer.everywhere(event.node)),)
            elif path[: k + 1] not in seen:
                seen.add(path[: k + 1])
                formulas = writer.everywhere(event.node)
                if event.role == "assume":
                    assumption = guarded(writer.conditions, both(*formulas))
                    symbols.add({f"assumed on line {event.place.line}": assumption}, mark=symbols.assumed)
                else:
                    written += [(event, guarded(writer.conditions, formula)) for formula in formulas]
    return written
