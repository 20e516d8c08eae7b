"""The lemmas on which the tactics stand. Each follows from the recursions alone, by induction on n."""

from functools import cache

import sympy

from .kernel import Statement, Theorem, assume, discharge, induction, instantiate, smt, unfold
from .lazy import LazyTheorem
from .notation import as_function, both, functions, integers, over, reals, visible
from .terms import Abstraction, Binder, Implies, Power, Term, eq, le, lt, substitute, within

i, j, n = integers("i j n")
(c,) = reals("c")
f, g = functions("f g")
TERMS = over(i, n)


def unfolded(term: Term) -> list[Theorem]:
    """One step of the recursion of each power, sum, maximum and bounded ∀ in sight."""
    parts = dict.fromkeys(visible(term))
    return [unfold(x) for x in parts if type(x) is Power or (isinstance(x, Binder) and x.args[2:])]


def by_recursion(name: str, hypotheses: dict[str, Term], conclusion: Term) -> LazyTheorem:
    """A lemma for every integer n, which unfolding shows at n ≤ 0 and carries from n to n + 1."""
    return LazyTheorem(name, Statement(hypotheses, conclusion), _recursion, "Induction on n.", has_model=True)


def _recursion(goal: Statement) -> Theorem:
    given = list(goal.hypotheses.values())
    claim = Implies(both(*given), goal.conclusion) if given else goal.conclusion
    at_zero, at_next = substitute(claim, {n: sympy.S.Zero}), substitute(claim, {n: n + 1})
    base = smt(at_zero, *unfolded(at_zero))
    step = smt(at_next, assume(claim), assume(le(0, n)), *unfolded(at_next))
    negative = smt(Implies(lt(n, 0), claim), *unfolded(claim))
    natural = discharge(induction(claim, n, base, step), le(0, n))
    return smt(goal.conclusion, negative, natural, *map(assume, given))


sum_linear = by_recursion("sum.linear", {}, eq(TERMS.sum(c * f(i) + g(i)), c * TERMS.sum(f(i)) + TERMS.sum(g(i))))
sum_empty = by_recursion("sum.of-zeros", {}, eq(TERMS.sum(0), 0))
sum_zero = by_recursion("sum.zero", {"each term is 0": TERMS.all(eq(f(i), 0))}, eq(TERMS.sum(f(i)), 0))
sum_nonpositive = by_recursion(
    "sum.nonpositive", {"no term is positive": TERMS.all(le(f(i), 0))}, le(TERMS.sum(f(i)), 0)
)
max_upper = by_recursion("max.upper", {"j is in range": within(j, n)}, le(f(j), TERMS.max(f(i))))
min_lower = by_recursion("min.lower", {"j is in range": within(j, n)}, le(TERMS.min(f(i)), f(j)))
max_least = by_recursion(
    "max.least",
    {"there are terms": lt(0, n), "c bounds them": TERMS.all(le(f(i), c))},
    le(TERMS.max(f(i)), c),
)


@cache
def sum_combination(count: int) -> tuple[Theorem, list[Term], list[Term]]:
    """Σ_i Σ_k c_k·f_k(i) = Σ_k c_k·Σ_i f_k(i) for `count` terms, with its symbols c_k and f_k."""
    if not count:
        return sum_empty.prove(), [], []
    shorter, scales, summands = sum_combination(count - 1)
    (scale,), (summand,) = reals(f"c{count}"), functions(f"f{count}")
    rest, total = shorter.conclusion.lhs.args[1], shorter.conclusion.rhs
    split = sum_linear(c=scale, f=summand, g=as_function(rest, i))
    goal = eq(TERMS.sum(scale * summand(i) + rest), scale * TERMS.sum(summand(i)) + total)
    return smt(goal, split, shorter), [*scales, scale], [*summands, summand]


def combined(index: Term, limit: Term, parts: list[tuple[Term, Term]]) -> Theorem:
    """Σ_index Σ_k scale_k·body_k = Σ_k scale_k·Σ_index body_k, for (scale, body) pairs."""
    theorem, scales, summands = sum_combination(len(parts))
    values = {n: limit}
    for scale_k, summand_k, (scale, body) in zip(scales, summands, parts):
        values |= {scale_k: scale, summand_k: Abstraction((index,), body)}
    return instantiate(theorem, values)
