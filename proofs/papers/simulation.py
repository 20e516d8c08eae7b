"""T-Learning §3.1.1 and §3.2.1: what an error of ε in the model costs, with rewards in [0, 1].

B = ε / ((1−γ)(1−γ+γε)) is the tight bound, and is at most ε/(1−γ)².
"""

# ruff: noqa: F403, F405
from ..lemmas.bellman import Q1, Q2, V1, V2
from ..lemmas.sums import average_at_most
from ..notation import absolute, as_function, between, functions, larger, reals
from ..recursion import max_upper
from ..tactics import Fact, Proof, termwise, theorem
from ..terms import And, Term, eq, le
from ..vocabulary import *
from .planning import Q_local, Q_model, T, backup, best, local, solves

ε, bound = reals("ε B")
(Q_τ,) = functions("Q^τ")

REWARDS = {"rewards lie in [0, 1]": (SA * Z).all(between(0, R(s, a, z), 1))}
WORLD = MDP | HORIZON | REWARDS
TIGHT = {"ε is not negative": le(0, ε), "B is ε·H/(1−γ+γε)": eq((1 - γ + γ * ε) * bound, ε * H)}


def _backs_up(q: Function, v: Function, model: Function) -> Hypotheses:
    return {f"{q} backs up {v} in {model}": SA.all(eq(q(s, a), backup(v, model)))}


def _in_range(table: Function, value: Function) -> Term:
    return And(SA.all(between(0, table(s, a), H)), S.all(between(0, value(s), H)))


AMONG = {
    "V is at most the best of Q": S.all(le(V(s), A.max(Q(s, a)))),
    "V is at least the worst of Q": S.all(le(-V(s), A.max(-Q(s, a)))),
}


@theorem("simulation.range", WORLD | _backs_up(Q, V, P) | AMONG, _in_range(Q, V))
def value_range(p: Proof) -> Fact:
    """The largest value M, or 0, has M ≤ 1 + γM; the largest deficit D, or 0, has D ≤ γD."""
    steps = []
    for name, sign, most in (("above", 1, 1), ("below", -1, 0)):
        largest = SA.max(sign * Q(s, a))
        reach = most + γ * larger(0, largest)
        outcomes = average_at_most(w=lambda z: P(s, a, z), f=as_function(sign * (R(s, a, z) + γ * V(z)), z), c=reach)
        states = p.have(f"V from {name}", S.all(le(sign * V(s), largest)), AMONG)
        bounded = p.have(f"Q from {name}", le(largest, reach), states, REWARDS, outcomes, _backs_up(Q, V, P))
        steps += [states, p.have(f"the bound from {name}", le(largest, most * H), bounded)]
    return steps


p_, q_, x, y, D = reals("p q x y D")


@theorem(
    "simulation.shares",
    {
        "p and q are weights": And(le(0, p_), le(0, q_)),
        "x and y are outcomes": And(le(x, H), le(0, y), le(x - y, D), le(0, D)),
    },
    le(p_ * x - q_ * y, D * p_ + (H - D) * larger(0, p_ - q_)),
)
def shares(p: Proof) -> Fact:
    """The weight that p and q share meets x − y, and the rest of p meets x."""
    return []


def _surplus(model: Function, other: Function) -> Term:
    return Z.sum(larger(0, model(s, a, z) - other(s, a, z)))


LOSES = {"T lacks at most ε of each row of P": SA.all(le(_surplus(P, T), ε))}
RANGES = {"Q1 and V1 lie in [0, H]": _in_range(Q1, V1), "Q2 and V2 lie in [0, H]": _in_range(Q2, V2)}
FOLLOWS = {"V1 exceeds V2 by no more than Q1 does Q2": S.all(le(V1(s) - V2(s), A.max(Q1(s, a) - Q2(s, a))))}
TWO_MODELS = _backs_up(Q1, V1, P) | _backs_up(Q2, V2, T)


@theorem(
    "simulation.one-sided",
    WORLD | transitions(T) | TIGHT | LOSES | TWO_MODELS | RANGES | FOLLOWS,
    SA.all(le(Q1(s, a) - Q2(s, a), bound)),
)
def one_sided(p: Proof) -> Fact:
    """With D the largest excess, the mass that both models share loses at most γD, and the rest at most H.
    So D ≤ (1−ε)γD + εH."""
    largest = SA.max(Q1(s, a) - Q2(s, a))
    excess = larger(0, largest)
    small = p.have("the excess is at most H", le(largest, H), RANGES)
    room = p.have("and so is γ times it", between(0, γ * excess, H), small)
    first, second = (R(s, a, z) + γ * value(z) for value in (V1, V2))
    outcomes = p.have(
        "two outcomes",
        (SA * Z).all(le(first, H), le(0, second), le(first - second, γ * excess)),
        RANGES,
        REWARDS,
        FOLLOWS,
    )
    shared = shares(p=P(s, a, z), q=T(s, a, z), x=first, y=second, D=γ * excess)
    split = le(backup(V1, P) - backup(V2, T), γ * excess * Z.sum(P(s, a, z)) + (H - γ * excess) * _surplus(P, T))
    each = p.have(
        "shared and lost mass", SA.all(split), TRANSITIONS, transitions(T), outcomes, room, shared, termwise=Z
    )
    rows = p.have(
        "at most ε is lost", SA.all(le(split.rhs, γ * excess + (H - γ * excess) * ε)), TRANSITIONS, LOSES, room
    )
    itself = p.have("the excess bounds itself", le(largest, γ * excess + (H - γ * excess) * ε), each, rows, TWO_MODELS)
    return p.have("so it is at most B", le(largest, bound), itself)


TRUTH, PLAN = solves(Q_star, "P", P), solves(Q_model, "T")
CLOSE = LOSES | {"P lacks at most ε of each row of T": SA.all(le(_surplus(T, P), ε))}
TWO_WORLDS = WORLD | transitions(T) | TIGHT | TRUTH | PLAN


@theorem("simulation.optimal-range", WORLD | TRUTH, _in_range(Q_star, best(Q_star)))
def optimal_range(p: Proof) -> Fact:
    """The best action is at least as good as the first, which is at least as good as the worst."""
    first = [max_upper(f=lambda a: Q_star(s, a), j=0, n=m), max_upper(f=lambda a: -Q_star(s, a), j=0, n=m)]
    p.have("the best is at least the worst", S.all(le(-best(Q_star)(s), A.max(-Q_star(s, a)))), first)
    return value_range(Q=Q_star, V=best(Q_star))


@theorem("simulation.optimal-one-sided", TWO_WORLDS | LOSES, SA.all(le(Q_star(s, a) - Q_model(s, a), bound)))
def optimal_one_sided(p: Proof) -> Fact:
    """One maximum exceeds another by no more than some term does."""
    true, planned = best(Q_star), best(Q_model)
    gaps = S.all(le(true(s), planned(s) + A.max(Q_star(s, a) - Q_model(s, a))))
    ranges = optimal_range(), optimal_range({P: T, Q_star: Q_model})
    return ranges, gaps, one_sided(Q1=Q_star, V1=true, Q2=Q_model, V2=planned)


def _within_bound(table: Function) -> Term:
    return And(le(norm(Q_star(s, a) - table(s, a)), bound), le(bound, ε * H**2))


@theorem("simulation.optimal", TWO_WORLDS | CLOSE, _within_bound(Q_model))
def optimal_values(p: Proof) -> Fact:
    """Apply the one-sided bound both ways."""
    back = optimal_one_sided({P: T, T: P, Q_star: Q_model, Q_model: Q_star})
    near, plain = _within_bound(Q_model).args
    return p.have("both ways", near, optimal_one_sided(), back), p.have("the plain bound is looser", plain)


DROPS = {"the locality set drops at most ε of each row": SA.all(le(Z.sum(P(s, a, z) - local(P)(s, a, z)), ε))}


@theorem(
    "tlearning.locality-bound",
    WORLD | TIGHT | DROPS | TRUTH | solves(Q_local, "P within the locality set", local(P)),
    _within_bound(Q_local),
    assumed="That the fixed points exist.",
)
def locality_bound(p: Proof) -> Fact:
    """The local model lacks at most ε of each row, and adds nothing. On the mass kept, the largest gap D in Q
    costs γD; on the mass dropped, at most H. So D ≤ (1−ε)γD + εH, which is D ≤ B."""
    kept = local(P)
    smaller = termwise(Z, le(Z.sum(kept(s, a, z)), Z.sum(P(s, a, z))), TRANSITIONS)
    p.have("the local model is a model", SA.all(le(Z.sum(kept(s, a, z)), 1)), smaller, TRANSITIONS)
    dropped = termwise(Z, eq(_surplus(P, kept), Z.sum(P(s, a, z) - kept(s, a, z))), TRANSITIONS)
    p.have("it lacks at most ε", SA.all(le(_surplus(P, kept), ε)), dropped, DROPS)
    p.have("it adds nothing", SA.all(le(_surplus(kept, P), ε)), termwise(Z, le(_surplus(kept, P), 0), TRANSITIONS))
    return TRANSITIONS, optimal_values({T: kept, Q_model: Q_local})


def _chosen(table: Function) -> Function:
    return lambda state: table(state, τ(state))


_MOVED = Z.sum(absolute(P(s, a, z) - T(s, a, z)))
_ENDING = Z.sum(P(s, a, z)) - Z.sum(T(s, a, z))
VARIATION = {"T is within ε of P in total variation": SA.all(le(_MOVED + absolute(_ENDING), 2 * ε))}
GREEDY = CHOICE | {
    "τ is greedy for Q̃": S.all(eq(Q_model(s, τ(s)), best(Q_model)(s))),
    "Q^τ is the true value of τ": SA.all(eq(Q_τ(s, a), backup(_chosen(Q_τ), P))),
}


@theorem(
    "tlearning.switching",
    TWO_WORLDS | VARIATION | GREEDY,
    And(*_within_bound(Q_model).args, S.all(le(best(Q_star)(s) - Q_τ(s, τ(s)), 2 * bound))),
    assumed="That the fixed points exist, and that the agent plans to the fixed point after each switch.",
)
def switching(p: Proof) -> Fact:
    """The hypothesis on T does not mention R, so one model serves every reward. On the mass that the models
    share, the largest gap D in Q costs γD; on the rest, at most H. So D ≤ B. The same holds for the value of the
    greedy policy, which therefore loses at most 2B."""
    p.have(
        "neither model has more than ε that the other lacks",
        And(*CLOSE.values()),
        termwise(Z, eq(2 * _surplus(P, T), _MOVED + _ENDING)),
        termwise(Z, eq(2 * _surplus(T, P), _MOVED - _ENDING)),
        VARIATION,
    )

    def chosen_term(table: Function) -> Fact:
        return CHOICE, max_upper(f=lambda a: table(s, a), j=τ(s), n=m)

    earned, promised = _chosen(Q_τ), best(Q_model)
    p.have("τ earns at most its best action", S.all(le(earned(s), A.max(Q_τ(s, a)))), chosen_term(Q_τ))
    p.have("and at least its worst", S.all(le(-earned(s), A.max(-Q_τ(s, a)))), chosen_term(lambda s, a: -Q_τ(s, a)))
    shortfall = A.max(Q_model(s, a) - Q_τ(s, a))
    follows = S.all(le(promised(s) - earned(s), shortfall))
    p.have("both follow τ", follows, chosen_term(lambda s, a: Q_model(s, a) - Q_τ(s, a)), GREEDY)
    kept = p.have(
        "τ earns within B of what the model promises",
        SA.all(le(Q_model(s, a) - Q_τ(s, a), bound)),
        optimal_range({P: T, Q_star: Q_model}),
        value_range(Q=Q_τ, V=earned),
        one_sided(P=T, T=P, Q1=Q_model, V1=promised, Q2=Q_τ, V2=earned),
    )
    optimism = p.have(
        "the model promises within B of the optimum",
        S.all(le(best(Q_star)(s), promised(s) + bound)),
        optimal_one_sided(),
    )
    return (
        optimal_values(),
        optimism,
        follows,
        p.have("so τ falls short by at most B", S.all(le(shortfall, bound)), kept),
    )
