"""From a statement to goals of the form 0 ≤ polynomial, and from their certificates to a theorem."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import sympy

from ..errors import NotProved, ProofError
from ..kernel import Statement, Theorem, assume, conclude, discharge, smt
from ..notation import both, reals
from ..smt import encode
from ..tactics import Proof
from ..terms import And, ForAll, Implies, Not, Term, le, lt, substitute
from . import rules
from .facts import Fact, clauses, next_index, options_of, stated
from .limits import time_limit
from .listing import Chances, Listing, known_totals
from .parameters import Parameters, Point, is_parameter, value
from .polynomials import BINDERS, FREE, ONE, Atom, Polynomial, Unsupported, bind, parse, product, to_term, within_it
from .programme import Certificate, certificate
from .replay import Replay
from .visitations import Visitation, visitation_in

MAX_REGIONS = 8  # Of the parameters, each with its own proof. More mostly means that the bound fails between them.
MARGIN = Fraction(1, 10**6)  # By which a strict inequality is shown to hold.
_OPPOSITE = {sympy.Le: lambda x: lt(x.rhs, x.lhs), sympy.Lt: lambda x: le(x.rhs, x.lhs)}


class NoProof(NotProved):
    """The prover found none. `part` is the position, in the conclusion, of the comparison that it could not show."""

    part = 0


class Split(NamedTuple):
    """A goal 0 ≤ bound − scale·atom, which holds if it does with each of `options` in place of the atom."""

    atom: Atom
    scale: Polynomial
    bound: Polynomial
    options: list[Polynomial]

    @property
    def goals(self) -> list[Polynomial]:
        return [self.bound - self.scale * option for option in self.options]


@dataclass(frozen=True)
class Prover:
    """What is known at one place in a proof: each formula by its name, with its theorem."""

    known: Mapping[str, Theorem]
    shunned: Sequence[str] = ()  # The hypotheses that it had better do without.
    _parameters: dict[object, Parameters] = field(default_factory=dict, init=False)
    _ranges: dict[Atom, list[Theorem]] = field(default_factory=dict, init=False)
    _steps: dict[tuple[object, ...], Theorem] = field(default_factory=dict, init=False)

    def knowing(self, name: str, theorem: Theorem) -> "Prover":
        return replace(self, known={**self.known, name + "′" * (name in self.known): theorem})

    @cached_property
    def visitations(self) -> list[Visitation]:
        proof = Proof(tuple(self.known.values()))
        found = (visitation_in(fact.conclusion, proof) for fact in self.known.values())
        return list(filter(None, found))

    @cached_property
    def facts(self) -> list[Fact]:
        given = [x for name, fact in self.known.items() for x in stated(name, fact.conclusion, lambda fact=fact: fact)]  # type: ignore[misc]
        return given + [fact for each in self.visitations for fact in each.nonnegative()]

    @cached_property
    def chances(self) -> Chances:
        return Chances(self.facts, self.visitations)

    def show(self, formula: Term, taken: str = "") -> Theorem:
        """Take it apart down to goals 0 ≤ polynomial. `taken` has the index of each ∀ around it."""
        kind = type(formula)
        if kind is And:
            return smt(formula, *(self.show(part, taken) for part in formula.args))
        if kind is ForAll:
            index = next_index(formula, taken)
            body = substitute(formula.args[1], {formula.args[0]: FREE[index]})
            return rules.spelt(formula, rules.for_all(self.show(body, taken + index), index))
        if kind is Implies:
            return discharge(self._assuming(formula.args[0]).show(formula.args[1], taken), formula.args[0])
        if kind is sympy.Eq:
            return smt(formula, self.show(le(*formula.args)), self.show(le(*formula.args[::-1])))
        sides = formula.args[0].args if kind is Not else formula.args
        if kind not in (Not, sympy.Le, sympy.Lt) or type(sides[0]) in (ForAll, And):
            raise Unsupported(f"it holds {formula}")
        gap = parse(sides[1]) - parse(sides[0])
        if kind is sympy.Le:
            return rules.spelt(formula, self.not_negative(gap))
        parameters = self.parameters(gap, as_numbers=True)
        if all(map(parameters.includes, gap.atoms)):
            return smt(formula, *parameters.known)
        if kind is Not:
            raise Unsupported("it divides by, or rules out, something that depends on the rewards")
        return smt(formula, self.not_negative(gap - product(times=MARGIN)))

    def _assuming(self, premise: Term) -> "Prover":
        prover, whole = self, assume(premise)
        for part in premise.args if type(premise) is And else [premise]:
            plain = _OPPOSITE.get(type(part.args[0]), Not)(part.args[0]) if type(part) is Not else part
            prover = prover.knowing("this case's condition holds", smt(plain, whole))
        return prover

    def parameters(self, goal: Polynomial, as_numbers: bool = False) -> Parameters:
        """Beside values, a number that is computed from probabilities alone, such as a distance ε, is a parameter."""
        quantities = [goal, *(fact.quantity for fact in self.facts)]
        computed: list[Atom] = []
        if as_numbers or not self.chances.suffice_for(goal):
            totals = known_totals(self.facts, self.chances)
            closed = (x for quantity in quantities for x in within_it(quantity) if x.kind in BINDERS and not x.free)
            computed = [x for x in dict.fromkeys(closed) if x not in totals and self.chances.suffice_for(product(x))]
        known = [theorem for atom in computed for theorem in self._range_of(atom)]
        for fact in self.known.values():
            for clause, shown in clauses(fact.conclusion, lambda fact=fact: fact):  # type: ignore[misc]
                with suppress(Unsupported):
                    if type(clause) in (sympy.Eq, sympy.Le, sympy.Lt):
                        atoms = (parse(clause.lhs) - parse(clause.rhs)).atoms
                        if all(is_parameter(atom, frozenset(computed)) for atom in atoms):
                            known.append(shown())
        inside = (x for quantity in quantities for x in within_it(quantity))
        own = tuple(dict.fromkeys(x for x in inside if is_parameter(x, frozenset(computed))))
        if (key := (frozenset(own), frozenset(computed), len(known))) not in self._parameters:
            self._parameters[key] = Parameters(own, known, frozenset(computed))
        return self._parameters[key]

    def _range_of(self, atom: Atom) -> list[Theorem]:
        """That it is not negative, and its least constant bound, where those can be proved."""
        if atom not in self._ranges:
            shown = self._ranges[atom] = []
            with suppress(NoProof):
                shown.append(self.not_negative(product(atom), quietly=True))
                for bound in self.factors(product(atom), ONE):
                    if bound.is_Rational:
                        shown.append(self.not_negative(parse(bound) - product(atom), quietly=True))
        return self._ranges[atom]

    def not_negative(self, goal: Polynomial, quietly: bool = False) -> Theorem:
        """0 ≤ goal. What is shown `quietly` adds no named step to the proof that the user reads."""
        parameters = self.parameters(goal)
        if not parameters.points:  # This case's conditions may never hold.
            return smt(le(0, to_term(goal)), *parameters.known)
        if split := _split(goal, parameters):
            each = [self.not_negative(part, quietly) for part in split.goals]
            return rules.attained(split.atom, split.scale, split.bound, each)
        if goal.free and _split(Polynomial(term for term in goal.terms.items() if _is_closed(term[0])), parameters):
            return self._by_its_largest(goal)
        listing = self._listing(goal, parameters)
        cases, formula = [], le(0, to_term(goal))
        for found in self._covering(listing):
            replay = Replay(found.region, listing.totals, {} if quietly else self._steps, quietly)
            theorem = replay.show(goal, found.terms)
            if not found.region.conditions:
                return theorem
            for condition in found.region.conditions:
                theorem = discharge(theorem, condition)
            cases.append(theorem)
        return smt(formula, *cases, *parameters.known)

    def _by_its_largest(self, goal: Polynomial) -> Theorem:
        """Take the maximum of what varies, so that the index is free to range over another norm."""
        index = "a" if "a" in goal.free else "s"
        varying = -Polynomial(term for term in goal.terms.items() if any(index in atom.free for atom in term[0]))
        highest = bind("max", index, varying)
        return rules.both(self.not_negative(goal + varying - product(highest)), rules.beyond_its_terms(highest))

    def _listing(self, goal: Polynomial, parameters: Parameters) -> Listing:
        if "z" in goal.free:
            raise Unsupported("it compares values at two states")
        facts = self.facts
        if self.chances.suffice_for(goal):  # A goal about probabilities alone needs no fact about values.
            facts = [fact for fact in facts if self.chances.suffice_for(fact.quantity)]
        return Listing(facts, self.visitations, self.chances, parameters, goal)

    def _covering(self, listing: Listing, rhs: Polynomial | None = None) -> list[Certificate]:
        """Certificates whose regions hold every sample point. The kernel then checks that they hold all the others."""
        found: list[Certificate] = []
        for point in listing.parameters.points:
            if not any(each.region.contains(point) for each in found):
                new = certificate(listing, point, self.shunned, rhs) if len(found) < MAX_REGIONS else None
                if new is None:
                    where = f" at {_spelt(point, listing.parameters)}" if found else ""
                    raise NoProof(f"no average of the known facts gives it{where}")
                found.append(new)
        return [each for each in found if not each.region.conditions][:1] or found

    def factors(self, lhs: Polynomial, rhs: Polynomial) -> Iterator[Term]:
        """Candidates for the least c with lhs ≤ c·rhs: those that are at least each case's best, smallest first."""
        (c,) = reals("c̃")
        goal = parse(c) * rhs - lhs
        parameters = self.knowing("c is a trial factor", assume(le(1, c))).parameters(goal)
        found: list[Certificate] = []
        for part in _unsplit(goal, parameters):
            right, left = part.linear_in(*parse(c).atoms) or (rhs, -lhs)
            own = self.parameters(left + right)
            listing = self._listing(left + right, own)
            listing.wanted = left
            found += self._covering(listing, right)
        yield from _dominating(found)


def _dominating(found: list[Certificate]) -> list[Term]:
    candidates = []
    for each in found:
        parameters = each.region.parameters
        formula = each.region.expression(each.factor)
        computed = [atom for atom in parameters.variables if atom.kind != "symbol"]
        for ends in ([0] * len(computed), [1] * len(computed)):  # A formula may hold only what the claim names.
            worst = {to_term(product(atom)): parameters.range_of(atom)[end] for atom, end in zip(computed, ends)}
            candidates.append(formula.xreplace({term: sympy.Rational(x) for term, x in worst.items()}))

    def at(formula: Term, point: Point) -> Term:
        return formula.xreplace({to_term(product(atom)): sympy.Rational(x) for atom, x in point.items()})

    def dominates(formula: Term) -> bool:
        pairs = (
            (at(formula, point), at(each.region.expression(each.factor), point))
            for each in found
            for point in each.region.parameters.points[:200]
            if each.region.contains(point)
        )
        return all(mine.is_Rational and mine >= best for mine, best in pairs)

    return sorted(filter(dominates, dict.fromkeys(candidates)), key=lambda x: at(x, found[0].region.point))


def _is_closed(monomial: Iterable[Atom]) -> bool:
    return not any(atom.free for atom in monomial)


def _split(goal: Polynomial, parameters: Parameters) -> Split | None:
    """A size, or the larger of two terms, that must be bounded from above. It may lie within a maximum."""
    for atom in goal.atoms:
        parts = goal.linear_in(atom) if atom.kind in ("abs", "larger", "max", "min") else None
        if not parts or parameters.includes(atom) or not all(map(parameters.includes, parts[0].atoms)):
            continue
        scale, bound = -parts[0], parts[1]
        if (value(scale, parameters.points[0]) > 0) == (atom.kind == "min"):
            continue
        if atom.kind not in BINDERS:
            return Split(atom, scale, bound, options_of(atom))
        with suppress(Unsupported):
            index, body = atom.opened()
            if index != "z" and index not in goal.free and _split(-scale * body, parameters):
                return Split(atom, scale, bound, [body])
    return None


def _unsplit(goal: Polynomial, parameters: Parameters) -> Iterator[Polynomial]:
    split = _split(goal, parameters)
    yield from (leaf for part in split.goals for leaf in _unsplit(part, parameters)) if split else [goal]


def _spelt(point: Point, parameters: Parameters) -> str:
    named = [atom for atom in parameters.variables if atom.kind == "symbol" and not atom.head.is_integer]
    return ", ".join(f"{atom.head} = {float(point[atom]):.4g}" for atom in named)


@contextmanager
def _as_no_proof(part: int) -> Iterator[None]:
    try:
        yield
    except (ProofError, Unsupported) as error:
        reason = (
            str(error) if isinstance(error, NoProof | Unsupported) else f"the kernel did not accept the proof ({error})"
        )
        failure = NoProof(reason)
        failure.part = part
        raise failure from error


def _parts(conclusion: Term) -> list[Term]:
    return list(conclusion.args) if type(conclusion) is And else [conclusion]


def _provers(statement: Statement, optional: Sequence[str]) -> Iterator[Prover]:
    """First without the optional bounds on parameters, such as γ ≤ 0.999, and then with them."""
    given = {name: assume(formula) for name, formula in statement.hypotheses.items()}
    numeric = [name for name in optional if name in given and not statement.hypotheses[name].atoms(ForAll)]
    yield Prover({name: fact for name, fact in given.items() if name not in numeric}, optional)
    if numeric:
        yield Prover(given, optional)


def _proved(prover: Prover, statement: Statement, name: str) -> Theorem:
    """Each part of the conclusion is a fact for the parts after it."""
    parts = _parts(statement.conclusion)
    shown = []
    for position, part in enumerate(parts):
        with _as_no_proof(position):
            shown.append(prover.show(part))
            prover = prover.knowing(f"part {position + 1} of the conclusion holds", shown[-1])
    theorem = smt(statement.conclusion, *shown) if len(parts) > 1 else shown[0]
    used = set(map(encode, theorem.hypotheses))
    kept = {key: x for key, x in statement.hypotheses.items() if key not in prover.shunned or encode(x) in used}
    with _as_no_proof(0):
        return conclude(theorem, Statement(kept, statement.conclusion), name)


@time_limit()
def prove(statement: Statement, name: str, optional: Sequence[str] = ()) -> Theorem:
    """The statement as a theorem, less those `optional` hypotheses that the proof did not use.

    Raises NoProof, or TooLarge.
    """
    *first, last = _provers(statement, optional)
    for prover in first:
        with suppress(NoProof):
            return _proved(prover, statement, name)
    return _proved(last, statement, name)


class Factor(NamedTuple):
    formula: Term
    theorem: Theorem  # For the formula a/b, that 0 ≤ b and b·lhs ≤ a·rhs.


@time_limit()
def best_factor(statement: Statement, name: str, optional: Sequence[str] = ()) -> Factor:
    """The least c that the prover can show for lhs ≤ c·rhs, where the conclusion ends in lhs ≤ rhs. Raises NoProof."""
    *steps, last = _parts(statement.conclusion)
    *first, prover = _provers(statement, optional)
    with _as_no_proof(len(steps)):
        for position, step in enumerate(steps):
            with suppress(NoProof):
                prover = prover.knowing(f"part {position + 1} of the conclusion holds", prover.show(step))
        comparisons = [clause for clause, _ in clauses(last, lambda: rules.SIZES)]
        if len(comparisons) != 1 or type(clause := comparisons[0]) is not sympy.Le:
            raise Unsupported("it is not one comparison of the form lhs ≤ rhs, over at most a state and an action")
        for formula in prover.factors(parse(clause.lhs), parse(clause.rhs)):
            top, bottom = sympy.fraction(formula)
            scaled = Statement(statement.hypotheses, both(le(0, bottom), _with_sides(last, bottom, top)))
            for each in [*first, prover]:
                with suppress(NoProof):
                    return Factor(formula, _proved(each, scaled, name))
        raise NoProof("no one formula covers the whole range of its parameters")


def _with_sides(formula: Term, left: Term, right: Term) -> Term:
    """With each side of its comparison multiplied."""
    if type(formula) is ForAll:
        index, body, limit = formula.args
        return ForAll(index, _with_sides(body, left, right), limit)
    return le(left * formula.lhs, right * formula.rhs)
