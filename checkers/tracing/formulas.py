"""Each entry of each node of a graph as a term of the kernel's language."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any, NoReturn

import numpy as np
import sympy

from ...models import Undefined, linear_solve
from ...proofs.notation import absolute, both, indicator, larger
from ...proofs.terms import And, Binder, Iff, Implies, Indicator, Not, Term, eq, free, le, lt, memoised, substitute
from ...proofs.vocabulary import m, n
from .definitions import PAIRS, Definitions, Model, guarded
from .graph import Graph, Node, Shape, Untraceable
from .mdps import Parts
from .operations import WHOLE_AXIS
from .symbols import Index, Indexed, Indices, Reading, limit_of, new_indices, range_of, rational

MAX_HORIZON = 50  # Each step is two symbols and two hypotheses.
# A term is a tree, so a loop that uses its last result twice doubles it each time; and checking it on a case costs a
# factor of n for each nested sum. Claims from the textbooks have under 200 subterms, nested at most 6 deep.
MAX_SUBTERMS, MAX_NESTING = 10_000, 8

TRUE, FALSE = le(0, 0), lt(0, 0)
RELATIONS = {"≤": le, "<": lt, "=": eq}


def negation(formula: Term) -> Term:
    if type(formula) in (sympy.Le, sympy.Lt):
        return (lt if type(formula) is sympy.Le else le)(formula.rhs, formula.lhs)
    return formula.args[0] if type(formula) is Not else Not(formula)


_ENTRYWISE: dict[Any, Callable[..., Term]] = {
    np.add: lambda x, y: x + y,
    np.subtract: lambda x, y: x - y,
    np.multiply: lambda x, y: x * y,
    np.negative: lambda x: -x,
    np.absolute: absolute,
    np.maximum: larger,
    np.minimum: lambda x, y: -larger(-x, -y),
    np.sign: lambda x: indicator(lt(0, x)) - indicator(lt(x, 0)),
    np.less: lt,
    np.less_equal: le,
    np.equal: eq,
    np.logical_not: negation,
    np.logical_and: And,
    np.logical_or: lambda x, y: Implies(negation(x), y),
    np.logical_xor: lambda x, y: Not(Iff(x, y)),
}


@memoised
def _extent(term: Term) -> tuple[int, int]:
    """Its number of subterms, and the depth of its nested sums and maxima."""
    sizes, depths = zip(*map(_extent, term.args), (1, 0))
    return sum(sizes), max(depths) + isinstance(term, Binder)


def _refuse(node: Node, what: str) -> NoReturn:
    raise Untraceable(node.place, f"a statement cannot express {what}")


def _spread(node: Node, at: Indices) -> Indices:
    """The indices of the entry that broadcasting puts at those."""
    return tuple(0 if axis == 1 else k for axis, k in zip(node.shape, at[len(at) - len(node.shape) :]))


def _summed(bound: Indices, body: Term, at: Indices) -> Term:
    """Σ body. An entry of the identity picks out one term: Σ_j [i = j]·f(j) = f(i)."""
    for j, i in product(bound, at):
        if isinstance(i, int) or isinstance(j, int) or not i.is_Symbol or limit_of(i) != limit_of(j):
            continue
        tests = {indicator(eq(i, j)), indicator(eq(j, i))}
        enclosing = body.atoms(Binder, Indicator, sympy.Abs, sympy.Max) - tests
        if body.has(*tests) and not any(x.has(*tests) for x in enclosing):
            off, on = (body.xreplace(dict.fromkeys(tests, sympy.Integer(k))) for k in (0, 1))
            there = substitute(sympy.expand_mul(on, deep=False) - sympy.expand_mul(off, deep=False), {j: i})
            return _summed(tuple(k for k in bound if k != j), there, at) + (_summed(bound, off, at) if off != 0 else 0)
    return range_of(bound).sum(body)


class Writer:
    """Writes the terms of one path. `conditions` are those of the branches that it has passed.

    The method `_OP` writes the entry `at` of a node whose op is OP. Its further arguments are the node's operands.
    """

    def __init__(self, graph: Graph, definitions: Definitions) -> None:
        self.names, self.definitions = graph.names, definitions
        self.conditions: tuple[Term, ...] = ()
        self._terms: dict[tuple[Node, Indices], Term] = {}
        self._solutions: dict[Node, Callable[[Indices], Term]] = {}

    def everywhere(self, node: Node) -> list[Term]:
        """That each entry of an array of truth values holds: one formula for each entry of its fixed axes."""
        return [range_of(at).all(self.term(node, at)) for at in new_indices(node.shape)]

    def term(self, node: Node, at: Indices) -> Term:
        """A formula if the node holds truth values. Its free indices are among `at`, so no other can be captured."""
        key = node, tuple(k if isinstance(k, int) else (k,) for k in at)
        if key not in self._terms:
            self._terms[key] = term = getattr(self, f"_{node.op}")(node, at, *node.operands)
            subterms, nesting = _extent(term)
            if subterms > MAX_SUBTERMS or nesting > MAX_NESTING:
                _refuse(node, "so long a formula. Each backup(mdp, v) gets a symbol, and so stays short")
        return self._terms[key]

    def indexed(self, node: Node) -> Indexed:
        (at,) = new_indices(node.shape)
        inner = node.operands[0] if node.op == "checked" else node
        return Indexed(self.term(node, at), at, self.names.get(inner) or f"the value on line {inner.place.line}")

    def _spread(self, node: Node, at: Indices) -> Term:
        return self.term(node, _spread(node, at))

    def _constant(self, node: Node, at: Indices) -> Term:
        if isinstance(node.detail, float):
            _refuse(node, str(node.detail))
        return (TRUE if node.detail else FALSE) if node.kind == "bool" else rational(node.detail)

    def _size(self, node: Node, at: Indices) -> Term:
        return n if node.detail == "n" else m

    def _positions(self, node: Node, at: Indices) -> Term:
        return sympy.sympify(at[0])

    def _input(self, node: Node, at: Indices) -> Term:
        return self.definitions.input(node.detail[0], node.shape)(at)

    def _broadcast(self, node: Node, at: Indices, x: Node) -> Term:
        return self._spread(x, at)

    def _number(self, node: Node, at: Indices, x: Node) -> Term:
        if x.kind == "bool" and (chance := self._is_chosen(x, at)) is not None:
            return chance
        term = self.term(x, at)
        return term if x.kind != "bool" else sympy.Integer(term == TRUE) if term in (TRUE, FALSE) else indicator(term)

    def _compare(self, node: Node, at: Indices, lhs: Node, rhs: Node) -> Term:
        return RELATIONS[node.detail](self.term(lhs, at), self.term(rhs, at))

    def _entrywise(self, node: Node, at: Indices, *operands: Node) -> Term:
        if node.detail not in (*_ENTRYWISE, np.divide, np.power):
            _refuse(node, node.detail.__name__)
        terms = [self._spread(x, at) for x in operands]
        if node.detail is np.divide:
            return terms[0] * self._reciprocal(node, at, terms[1])
        if node.detail is np.power:
            base, exponent = terms
            if not exponent.is_Integer or abs(exponent) > MAX_SUBTERMS:
                _refuse(node, "a power whose exponent is not a fixed whole number")
            return (base if exponent >= 0 else self._reciprocal(node, at, base)) ** abs(exponent)
        return _ENTRYWISE[node.detail](*terms)

    def _reciprocal(self, node: Node, at: Indices, divisor: Term) -> Term:
        """With one symbol for each factor. sympy turns 2·(1 − γ) into 2 − 2γ, so that is undone."""
        if divisor == 0:
            _refuse(node, "a division by 0")
        if divisor.is_Rational:
            return 1 / divisor
        if divisor.is_Mul:
            return sympy.Mul(*(self._reciprocal(node, at, factor) for factor in divisor.args))
        if divisor.is_Pow:
            return self._reciprocal(node, at, divisor.base) ** divisor.exp
        if divisor.is_Add:
            constant = divisor.as_coeff_Add()[0]
            scale = constant if constant and len(divisor.args) == 2 and (divisor / constant).primitive()[0] == 1 else 1
            if scale != 1:
                return self._reciprocal(node, at, divisor / scale) / scale
        indices = tuple(dict.fromkeys(k for k in at if k in free(divisor)))
        label = divisor.name if divisor.is_Symbol else f"the divisor on line {node.place.line}"
        return self.definitions.reciprocal(Indexed(divisor, indices, label), self.conditions)

    def _where(self, node: Node, at: Indices, test: Node, x: Node, y: Node) -> Term:
        if node.kind != "bool" and (chance := self._is_chosen(test, _spread(test, at))) is not None:
            return chance * self._spread(x, at) + (1 - chance) * self._spread(y, at)
        return self._choice(node, self._spread(test, at), lambda: self._spread(x, at), lambda: self._spread(y, at))

    def _choice(self, node: Node, test: Term, x: Callable[[], Term], y: Callable[[], Term]) -> Term:
        if test in (TRUE, FALSE):
            return x() if test == TRUE else y()
        if node.kind == "bool":
            return And(Implies(test, x()), Implies(negation(test), y()))
        return indicator(test) * x() + indicator(negation(test)) * y()

    def _reduce(self, node: Node, at: Indices, x: Node) -> Term:
        how, axes = node.detail
        if how not in ("sum", "max", "min", "all", "any"):
            _refuse(node, how)
        terms = []
        for bound in new_indices(tuple(x.shape[k] for k in axes), at):
            outer, inner = iter(at), iter(bound)
            body = self.term(x, tuple(next(inner if k in axes else outer) for k in range(len(x.shape))))
            over = range_of(bound)
            terms.append(over.all(negation(body)) if how == "any" else getattr(over, how)(body))
        if how in ("all", "any"):
            return both(*terms) if how == "all" else negation(both(*terms))
        total, *rest = terms
        for term in rest:
            total = _ENTRYWISE[{"sum": np.add, "max": np.maximum, "min": np.minimum}[how]](total, term)
        return total

    def _einsum(self, node: Node, at: Indices, *operands: Node) -> Term:
        labels, result = node.detail
        sizes = {letter: axis for part, x in zip(labels, operands) for letter, axis in zip(part, x.shape)}
        summed = [letter for letter in sizes if letter not in result]
        terms = []
        for bound in new_indices(tuple(sizes[letter] for letter in summed), at):
            index = dict(zip([*result, *summed], at + bound))
            factors = (self.term(x, tuple(index[letter] for letter in part)) for part, x in zip(labels, operands))
            terms.append(_summed(bound, sympy.Mul(*factors), at))
        return sympy.Add(*terms)

    def _best_action(self, node: Node, at: Indices) -> Callable[[Index], Term] | None:
        """If the entry is q.argmax(axis=1) at a state, the greedy policy there: 1 for that action, and 0 for others."""
        while node.op == "index" and set(node.detail) <= {None, WHOLE_AXIS}:
            node, at = node.operands[0], tuple(k for k, entry in zip(at, node.detail) if entry)
        if node.op != "reduce" or node.detail not in (("argmax", (1,)), ("argmin", (1,))):
            return None
        if node.operands[0].shape != PAIRS:
            return None
        q = self.indexed(node.operands[0])
        if node.detail[0] == "argmin":
            q = replace(q, term=-q.term, label=f"−{q}")
        return partial(self.definitions.greedy(q, None), *at)

    def _is_chosen(self, test: Node, at: Indices) -> Term | None:
        """np.arange(m) == q.argmax(axis=1)[:, None], as a number."""
        is_equality = test.op == "entrywise" and test.detail is np.equal
        for places, choice in permutations(test.operands if is_equality else (), 2):
            if places.op == "positions" and places.shape == ("m",):
                chance = self._best_action(choice, _spread(choice, at))
                return chance(at[-1]) if chance else None
        return None

    def _gather(self, node: Node, at: Indices, x: Node, *positions: Node) -> Term:
        """x[np.arange(n), q.argmax(axis=1)] is the mean of x under the policy that is greedy for q."""
        width = len(at) - (len(x.shape) - len(positions))
        inner: list[Index] = []
        bound: list[Index] = []
        weight, indices = sympy.S.One, sympy.Tuple(*at).free_symbols
        for position, axis in zip(positions, x.shape):
            own = _spread(position, at[:width])
            if axis == "m" and x.kind != "bool" and (chance := self._best_action(position, own)):
                ((action,),) = new_indices(("m",), [*at, *bound])
                inner, bound, weight = [*inner, action], [*bound, action], weight * chance(action)
            elif isinstance(axis, str) and (k := self.term(position, own)) in indices and limit_of(k).name == axis:
                inner.append(k)
            else:
                _refuse(node, "an index other than np.arange(n) or q.argmax(axis=1)")
        return _summed(tuple(bound), weight * self.term(x, (*inner, *at[width:])), at)

    def _fixed(self, node: Node, axis: int | str, k: int) -> Index:
        """A constant index. Of the states and the actions, every MDP has only the first."""
        if isinstance(axis, str) and k:
            _refuse(node, f"the index {k}, which not every MDP has")
        return k if isinstance(axis, int) else sympy.Integer(0)

    def _index(self, node: Node, at: Indices, x: Node) -> Term:
        inner: list[Index] = []
        outer = iter(at)
        for entry in node.detail:
            if entry is None:
                next(outer)
            elif isinstance(entry, int):
                inner.append(self._fixed(node, x.shape[len(inner)], entry))
            else:
                axis: Any = x.shape[len(inner)]
                inner.append(next(outer) if entry == WHOLE_AXIS else range(axis)[slice(*entry)][next(outer)])
        return self.term(x, tuple(inner))

    def _put(self, node: Node, at: Indices, old: Node, new: Node) -> Term:
        """Along a fixed axis it is known whether this entry was assigned. Along the others that becomes a test."""
        inner: list[Index] = []
        tests, outer = [], zip(old.shape, at)
        for entry in node.detail:
            axis, k = (1, 0) if entry is None else next(outer)
            if entry in (None, WHOLE_AXIS):
                inner.append(k)
            elif isinstance(axis, str):
                tests.append(eq(k, self._fixed(node, axis, entry)))
            elif k not in (chosen := [entry] if isinstance(entry, int) else range(axis)[slice(*entry)]):
                return self.term(old, at)
            elif not isinstance(entry, int):
                inner.append(chosen.index(k))
        test = both(*tests or [TRUE])
        return self._choice(node, test, lambda: self.term(new, tuple(inner)), lambda: self.term(old, at))

    def _along(self, node: Node, at: Indices, x: Node) -> Term:
        _refuse(node, "a sort or a running sum")

    def _transpose(self, node: Node, at: Indices, x: Node) -> Term:
        return self.term(x, tuple(at[node.detail.index(k)] for k in range(len(at))))

    def _stack(self, node: Node, at: Indices, *parts: Node) -> Term:
        return self.term(parts[at[0]], at[1:])

    def _reshape(self, node: Node, at: Indices, x: Node) -> Term:
        shapes: Any = node.shape, x.shape
        flat = np.ravel_multi_index(at, shapes[0]) if at else 0
        return self.term(x, tuple(map(int, np.unravel_index(flat, shapes[1]))))

    def _checked(self, node: Node, at: Indices, x: Node, *others: Node) -> Term:
        table = self.indexed(x)
        self.definitions.check(node.detail, table, self.indexed(others[0]) if node.detail == "transitions" else None)
        return self.term(x, at)

    def _model(self, mdp: Node, *, visits: bool = False) -> Model:
        parts = Parts(*mdp.operands)
        moves = self.indexed(parts.transitions), self.indexed(parts.gamma)
        return Model(*moves, start=self.indexed(parts.start)) if visits else Model(*moves, self.indexed(parts.rewards))

    def _part(self, node: Node, at: Indices, solved: Node) -> Term:
        definitions, horizon, (mdp, *policy) = self.definitions, solved.detail, solved.operands
        if horizon and horizon > MAX_HORIZON:
            _refuse(solved, f"a horizon of more than {MAX_HORIZON} steps")
        if node.detail == "visitation":
            return definitions.visitation(self._model(mdp, visits=True), self.indexed(*policy), horizon)(*at)
        arguments = self._model(mdp), self.indexed(*policy) if policy else solved.op, horizon
        if node.detail == "policy":
            return definitions.optimal_policy(*arguments)(*at)
        v, q = definitions.values(*arguments)
        return v(*at) if node.detail == "v" else q(*at) if node.detail == "q" else eq(q(*at), v(at[0]))

    def _gradient(self, node: Node, at: Indices, mdp: Node, policy: Node) -> Term:
        """∂ρ/∂θ(s, a) = d(s)·π(s, a)·(Q(s, a) − V(s)), for a tabular softmax."""
        if node.detail:
            _refuse(node, "a gradient over a horizon")
        chance = self.indexed(policy)
        v, q = self.definitions.values(self._model(mdp), chance, None)
        d = self.definitions.visitation(self._model(mdp, visits=True), chance, None)
        return d(at[0]) * chance(*at) * (q(*at) - v(at[0]))

    def _backup(self, node: Node, at: Indices, mdp: Node, v: Node) -> Term:
        return self.definitions.backup(self._model(mdp), self.indexed(v), self.names.get(node))(*at)

    def _greedy(self, node: Node, at: Indices, q: Node, available: Node) -> Term:
        return self.definitions.greedy(self.indexed(q), self.names.get(node))(*at)

    def _uniform(self, node: Node, at: Indices, available: Node) -> Term:
        return self.definitions.uniform()(*at)

    def _linear_solve(self, node: Node, at: Indices, matrix: Node, rhs: Node) -> Term:
        """Any x with A·x = b. Off this path the system may have no solution, so the equation is stated only on it."""
        if node not in self._solutions:
            symbols, tables = self.definitions.symbols, [self._tables(x) for x in (matrix, rhs)]

            def value(key: tuple[Any, ...], reading: Reading) -> Any:
                a, b = (_whole(reading, x.shape, parts) for x, parts in zip((matrix, rhs), tables))
                try:
                    return linear_solve(a, b)[key]
                except Undefined:
                    return b[key]

            name = symbols.name(self.names.get(node, "x"))
            self._solutions[node] = x = self.definitions.family(name, node.shape, value)
            row, equations = len(matrix.shape) - 1, []
            for i in new_indices(node.shape):
                columns = new_indices(matrix.shape[-1:], i)
                terms = (_summed(j, self.term(matrix, i[:row] + j) * x(i[: row - 1] + j + i[row:]), i) for j in columns)
                equations.append(range_of(i).all(eq(sympy.Add(*terms), self.term(rhs, i))))
            symbols.add(
                {f"{name} solves the system on line {node.place.line}": guarded(self.conditions, both(*equations))}
            )
        return self._solutions[node](at)

    def _tables(self, node: Node) -> dict[Indices, Indexed]:
        """One for each entry of the node's fixed axes."""
        return {
            at: Indexed(self.term(node, at), tuple(k for k in at if not isinstance(k, int)), "")
            for at in new_indices(node.shape)
        }


def _whole(reading: Reading, shape: Shape, tables: dict[Indices, Indexed]) -> Any:
    result = np.empty([reading.values[axis] if isinstance(axis, str) else axis for axis in shape], object)
    for at, table in tables.items():
        result[tuple(k if isinstance(k, int) else slice(None) for k in at)] = reading.array(table)[()]
    return result
