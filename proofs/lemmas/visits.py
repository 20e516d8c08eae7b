"""Visitation: a recursion that looks ahead from each state is a sum over the states visited."""

# ruff: noqa: F403, F405
from ..notation import as_function, functions, integers, larger, over, power, reals
from ..tactics import Fact, Proof, at, termwise, theorem, unfolding
from ..terms import Term, eq, le
from ..vocabulary import *
from .sums import average_at_most, exchange, term_at_most_sum

h, u, c, p_ = functions("h u c p")
(w,), (j,) = reals("w"), integers("j")
TIMES, STEPS_LEFT = over(t, L + 1), over(k, L + 1)

CUT_OFF = {"L is a time": le(0, L)}
OCCUPANCY = {
    "p starts as μ": S.all(eq(p_(0, s), μ(s))),
    "p(t) is the chance of each state at time t": (TIMES * Z).all(eq(p_(t + 1, z), inflow(lambda s: p_(t, s)))),
}


@theorem("visits.transport", SIZES, eq(S.sum(u(s) * onward(h)), Z.sum(inflow(u) * h(z))))
def transport(p: Proof) -> Fact:
    """Move the sum over next states outside that over actions, then outside that over states."""
    moved = S.sum(u(s) * Z.sum(A.sum(π(s, a) * P(s, a, z)) * h(z)))
    past_actions = exchange(n=m, m=n, w=lambda a: π(s, a), f=lambda a, z: P(s, a, z), g=h)
    past_states = exchange(m=n, w=u, f=lambda s, z: A.sum(π(s, a) * P(s, a, z)), g=h)
    return termwise(S, eq(S.sum(u(s) * onward(h)), moved), past_actions), past_states


ACCUMULATES = {"h accumulates c": S.all(eq(h(s), c(s) + γ * onward(h)))}


@theorem("visits.flow", SIZES | visitation(d, π) | ACCUMULATES, eq(mean(h(s)), S.sum(d(s) * c(s))))
def flow(p: Proof) -> Fact:
    """Expand Σ d·h once by the equation of h, and once by that of d."""
    total = S.sum(d(s) * h(s))
    return (
        p.have("by h", eq(total, S.sum(d(s) * c(s)) + γ * S.sum(d(s) * onward(h))), ACCUMULATES, termwise=S),
        p.have("by d", eq(total, mean(h(s)) + γ * Z.sum(inflow(d) * h(z))), visitation(d, π), termwise=Z),
        transport(u=d),
    )


def _deficit(state: Term) -> Term:
    return larger(0, -d(state))


@theorem("visits.not-negative", MDP | START | policy(π) | visitation(d, π), S.all(le(0, d(s))))
def visits_not_negative(p: Proof) -> Fact:
    """The negative parts of d total at most γ times themselves."""
    total, going_on = S.sum(_deficit(s)), onward(lambda z: 1)
    chance = p.have(
        "a step has a chance", (S * Z).all(le(0, A.sum(π(s, a) * P(s, a, z)))), policy(π), TRANSITIONS, termwise=A
    )
    spread = p.have(
        "a deficit comes from deficits",
        Z.all(le(_deficit(z), γ * inflow(_deficit))),
        termwise(S, le(-inflow(d), inflow(_deficit)), chance),
        termwise(S, le(0, inflow(_deficit)), chance),
        visitation(d, π),
        START,
    )
    lossy = average_at_most(w=lambda a: π(s, a), f=lambda a: Z.sum(P(s, a, z)), c=1, n=m)
    none = p.have(
        "there is no deficit",
        le(total, 0),
        termwise(Z, le(total, γ * Z.sum(inflow(_deficit))), spread),
        transport(u=_deficit, h=lambda z: 1),
        termwise(S, le(S.sum(_deficit(s) * going_on), total), policy(π), lossy),
    )
    return term_at_most_sum(f=_deficit, j=s), none


RECURSION = {
    "h starts at 0": S.all(eq(h(0, s), 0)),
    "h accumulates c": (STEPS_LEFT * S).all(eq(h(k + 1, s), c(k + 1, s) + w * onward(lambda z: h(k, z)))),
}


def _collected(steps: Term) -> Term:
    return over(t, steps).sum(power(w, t) * S.sum(p_(t, s) * c(L + 1 - t, s)))


def _to_come(time: Term) -> Term:
    return S.sum(p_(time, s) * h(L + 1 - time, s))


@theorem("visits.unroll", SIZES | CUT_OFF | OCCUPANCY | RECURSION, eq(mean(h(L + 1, s)), _collected(L + 1)))
def unroll(p: Proof) -> Fact:
    """After j steps, the whole is what was collected plus w^j times what is to come."""
    step = p.induction(j, L + 1, eq(mean(h(L + 1, s)), _collected(j) + power(w, j) * _to_come(j)))
    now, later = S.sum(p_(j, s) * c(L + 1 - j, s)), as_function(h(L - j, z), z)
    one_step = step.have(
        "one more step",
        eq(_to_come(j), now + w * _to_come(j + 1)),
        termwise(S, eq(_to_come(j), now + w * S.sum(p_(j, s) * onward(later))), at("h accumulates c", L - j)),
        transport(u=lambda s: p_(j, s), h=later),
        termwise(Z, eq(Z.sum(inflow(lambda s: p_(j, s)) * later(z)), _to_come(j + 1)), OCCUPANCY),
    )
    split = step.close(
        "collected and to come",
        base=[
            unfolding(_collected(0)),
            unfolding(power(w, 0)),
            termwise(S, eq(_to_come(0), mean(h(L + 1, s))), OCCUPANCY),
        ],
        step=[one_step, unfolding(_collected(j + 1)), unfolding(power(w, j + 1))],
    )
    return at(split, L + 1), termwise(S, eq(_to_come(L + 1), 0), "h starts at 0")
