"""E-COACH §7.2.1: synchronous Q-learning on sampled successors has a mean squared error of O(1/t).

Q(t,ω,s,a) is the table after the history ω, and T(j,s,a,z) is 1 where the pair (s,a) draws z in outcome j. W is the
noise of a backup of Q*, averaged by the same steps. What is left, Q − Q* − W, contracts along every history.
"""

# ruff: noqa: F403, F405
from ..lemmas.bellman import contraction, norm_not_negative
from ..lemmas.histories import *
from ..lemmas.rates import noise_rate, rest_rate, roomy, slow_decay, towards, α_new
from ..lemmas.squares import gap_squared, mean_square_of_max, scaled, squared
from ..lemmas.sums import average_at_most, average_size, count_terms, exchange
from ..lemmas.visits import CUT_OFF
from ..notation import absolute, as_function, between, functions, reals
from ..tactics import Fact, Proof, at, termwise, theorem
from ..terms import And, Term, eq, le
from ..vocabulary import *
from .model_rates import BATCHES, SYNCHRONOUS
from .planning import T, best

size, W, Q_new, W_new = functions("α W Q′ W′")
(M,) = reals("M")


def _target(value: Function, model: Function) -> Term:
    return R(s, a) + γ * ahead(value, model)


def _learnt(table: Function, model: Function, step: Term) -> Term:
    return (1 - step) * table(s, a) + step * _target(best(table), model)


def _noise(model: Function) -> Term:
    return _target(V_star, model) - Q_star(s, a)


def _rest(table: Function, noise: Function) -> Term:
    return norm(table(s, a) - Q_star(s, a) - noise(s, a))


ONE_STEP = {
    "α is a weight": between(0, α, 1),
    "Q′ is Q after a step": SA.all(eq(Q_new(s, a), _learnt(Q, T, α))),
    "W′ is W after it": SA.all(eq(W_new(s, a), (1 - α) * W(s, a) + α * _noise(T))),
}


@theorem(
    "qlearning.along-a-history",
    SIZES | DISCOUNT | HORIZON | transitions(T) | maximises(V_star, Q_star) | ONE_STEP,
    le(_rest(Q_new, W_new) ** 2, (1 - (1 - γ) * α) * _rest(Q, W) ** 2 + α * H * norm(W(s, a)) ** 2),
)
def along_a_history(p: Proof) -> Fact:
    """The sampled backup contracts by γ, so the rest moves a share (1 − γ)α of the way towards at most H·‖W‖."""
    rest, noise = _rest(Q, W), norm(W(s, a))
    own, ideal = _target(best(Q), T), _target(V_star, T)
    backups = {"Q1": as_function(own, s, a), "Q2": as_function(ideal, s, a), "V1": best(Q), "V2": V_star}
    contracts = contraction(P=T, R1=R, R2=R, Δ=0, X1=Q, X2=Q_star, D=rest + noise, **backups)
    close = p.have("the backups are close", SA.all(le(absolute(own - ideal), γ * (rest + noise))), contracts)
    sign = norm_not_negative(X1=lambda s, a: Q_new(s, a) - Q_star(s, a) - W_new(s, a))
    blend, entry = (1 - α) * rest + α * γ * (rest + noise), Q(s, a) - Q_star(s, a) - W(s, a)
    new_entry, gap, most = Q_new(s, a) - Q_star(s, a) - W_new(s, a), own - ideal, γ * (rest + noise)
    mixed = p.have("each entry", SA.all(eq(new_entry, (1 - α) * entry + α * gap)), ONE_STEP)
    sides = []
    for name, side in ("above", 1), ("below", -1):
        bounds = p.have(f"its parts from {name}", SA.all(le(side * entry, rest), le(side * gap, most)), close)
        weighted = scaled(c=1 - α, x=side * entry, y=rest), scaled(c=α, x=side * gap, y=most)
        goal = SA.all(le(side * new_entry, blend))
        sides.append(p.have(f"each entry from {name}", goal, mixed, bounds, weighted, between(0, α, 1)))
    moved = p.have("the new rest", le(_rest(Q_new, W_new), blend), sides)
    return moved, sign, norm_not_negative(X1=W), towards(r=_rest(Q_new, W_new), x=rest, y=noise)


SMALL = {"M bounds the optimal values": And(S.all(le(absolute(V_star(s)), M)), SA.all(le(absolute(Q_star(s, a)), M)))}
_DRAWN = as_function(T(j, s, a, z), s, a, z)
SAMPLES = BATCHES | {
    "a draw has mean P, given the history": (STEPS * HISTORIES * SA * Z).all(eq(given(t, T(j, s, a, z)), P(s, a, z)))
}
_NOISE = _noise(_DRAWN)


@theorem(
    "qlearning.noise",
    MDP | TREE | SAMPLES | backs_up(Q_star, V_star) | SMALL,
    (STEPS * HISTORIES * SA).all(eq(given(t, _NOISE), 0), le(given(t, _NOISE**2), 4 * M**2)),
)
def noise_of_a_backup(p: Proof) -> Fact:
    """The noise is γ times the difference of two averages of V*, the second of which is the mean of the first."""
    drawn, true = ahead(V_star, _DRAWN), ahead(V_star)
    sign = p.have("M is not negative", le(0, M), SMALL, at(S.all(le(absolute(V_star(s)), M)), 0))
    averages = [average_size(w=lambda z, model=model: model(s, a, z), f=V_star, c=M) for model in (_DRAWN, P)]
    gap = p.have(
        "the noise is a difference", (OUTCOMES * SA).all(eq(_NOISE, γ * (drawn - true))), backs_up(Q_star, V_star)
    )
    small = p.have("it is small", (OUTCOMES * SA).all(le(absolute(_NOISE), 2 * M)), sign, SMALL, averages, gap)
    square = p.have(
        "so is its square", (OUTCOMES * SA).all(le(_NOISE**2, 4 * M**2)), small, squared(x=absolute(_NOISE), y=2 * M)
    )
    mean_drawn = Z.sum(given(t, T(j, s, a, z)) * V_star(z))
    every = STEPS * HISTORIES * SA
    centred = p.have(
        "its mean is 0",
        every.all(eq(given(t, _NOISE), 0)),
        termwise(OUTCOMES, eq(given(t, _NOISE), γ * given(t, drawn) - γ * true * given(t, 1)), gap),
        exchange(n=J, m=n, w=lambda j: p_(t, ω, j), f=lambda j, z: T(j, s, a, z), g=V_star),
        termwise(Z, eq(mean_drawn, true), SAMPLES),
        "p sums to 1",
    )
    bounded = average_at_most(n=J, w=lambda j: p_(t, ω, j), f=as_function(_NOISE**2, j), c=4 * M**2)
    return centred, p.have(
        "its mean square", every.all(le(given(t, _NOISE**2), 4 * M**2)), square, "p sums to 1", bounded
    )


def _at(function: Function, time: Term, history: Term = ω) -> Function:
    return lambda s, a: function(time, history, s, a)


SCHEDULE = {"the step size is 1/(1 + (1 − γ)t/2)": TIMES.all(eq((1 + (1 - γ) * t / 2) * size(t), 1))}
LEARNER = {
    "Q and W start at 0": SA.all(eq(Q(0, 0, s, a), 0), eq(W(0, 0, s, a), 0)),
    "Q follows Q-learning": (BRANCHES * SA).all(eq(Q(t + 1, NEXT, s, a), _learnt(_at(Q, t), _DRAWN, size(t)))),
    "W averages the noise of a backup of Q*": (BRANCHES * SA).all(
        eq(W(t + 1, NEXT, s, a), (1 - size(t)) * W(t, ω, s, a) + size(t) * _NOISE)
    ),
}
SETTING = MDP | HORIZON | optimal(V_star, Q_star) | SMALL | TREE | SAMPLES | SCHEDULE | LEARNER
PACE, SIZES_NOW = (1 - γ) / 2, {α: size(t), α_new: size(t + 1)}
SLOW = STEPS.all(between(0, size(t), 1), le(size(t) - PACE * size(t) ** 2, size(t + 1)))
UNIT = 8 * n * m * M**2  # The mean of ‖W‖² is at most this times the step size.


@theorem("qlearning.schedule", DISCOUNT | SCHEDULE | CUT_OFF, And(eq(size(0), 1), SLOW))
def schedule(p: Proof) -> Fact:
    """The reciprocal of the step size grows by (1 − γ)/2 a step."""
    decay = slow_decay(SIZES_NOW, c=PACE, r=1 + PACE * t)
    first = p.have("at first", eq(size(0), 1), at(SCHEDULE, 0))
    return first, p.have("later", SLOW, at(SCHEDULE, t), at(SCHEDULE, t + 1), decay)


def _noise_at(time: Term) -> Term:
    return norm(W(time, ω, s, a))


@theorem("qlearning.averaged-noise", SETTING, TIMES.all(le(expected(t, _noise_at(t) ** 2), UNIT * size(t))))
def noise_is_small(p: Proof) -> Fact:
    """By induction each entry of W has a mean square of at most 8M²·α, and there are n·m entries."""

    def entry(time: Term) -> Term:
        return expected(time, W(time, ω, s, a) ** 2)

    def largest(index: Term, limit: Term, value: Term, bound: Term) -> Fact:
        f, g = as_function(value, ω, index), as_function(bound, index)
        widest = mean_square_of_max(n=limit, m=N(t), w=lambda ω: w(t, ω), f=f, g=g)
        return "w is not negative", widest, count_terms(n=limit)

    now, bound = size(t), 8 * M**2 * size(t)
    step = p.induction(t, L, SA.all(le(entry(t), bound)))
    blend = averaged_noise(
        k=t, X=lambda ω: W(t, ω, s, a), Y=lambda ω: W(t + 1, ω, s, a), ξ=as_function(_NOISE, j), α=now, c=4 * M**2
    )
    kept = le(entry(t + 1), (1 - now) ** 2 * entry(t) + 4 * M**2 * now**2)
    blended = step.have("one step of W", SA.all(kept), noise_of_a_backup(), LEARNER, blend)
    entries = step.close(
        "each entry is small",
        base=[schedule(), "Q and W start at 0", at_the_start(X=lambda ω: W(0, ω, s, a) ** 2)],
        step=[blended, schedule(), noise_rate(SIZES_NOW, c=PACE, r=M**2, x=entry(t), y=entry(t + 1))],
    )
    each = absolute(W(t, ω, s, a))
    same = termwise(HISTORIES, eq(expected(t, each**2), entry(t)))
    sized = p.have("so is its size", (TIMES * SA).all(le(expected(t, each**2), bound)), entries, same)
    rows = (TIMES * S).all(le(expected(t, A.max(each) ** 2), m * bound))
    by_state = p.have("and each state's largest", rows, sized, largest(a, m, each, bound))
    return by_state, largest(s, n, A.max(each), m * bound)


def _rest_at(time: Term, history: Term = ω) -> Term:
    return _rest(_at(Q, time, history), _at(W, time, history))


def _mean_rest(time: Term) -> Term:
    return expected(time, _rest_at(time) ** 2)


@theorem("qlearning.rest", SETTING, le(_mean_rest(L), 2 * H**2 * UNIT * size(L)))
def rest_is_small(p: Proof) -> Fact:
    """Take the mean of the bound along a history, and use the bound on W in an induction."""
    now, after, first = size(t), _rest_at(t + 1, NEXT) ** 2, _rest_at(0, 0)
    moved = (1 - (1 - γ) * now) * _rest_at(t) ** 2 + now * H * _noise_at(t) ** 2
    tables = {Q: _at(Q, t), W: _at(W, t), Q_new: _at(Q, t + 1, NEXT), W_new: _at(W, t + 1, NEXT)}
    along = along_a_history(tables, T=_DRAWN, α=now)
    path = p.have("along each history", BRANCHES.all(le(after, moved)), schedule(), LEARNER, SAMPLES, along)
    weighted = path, "p is not negative", scaled(c=p_(t, ω, j), x=after, y=moved)
    p.have(
        "given the history",
        (STEPS * HISTORIES).all(le(given(t, after), moved)),
        termwise(OUTCOMES, le(given(t, after), moved * given(t, 1)), weighted),
        "p sums to 1",
    )
    initial = p.have("the first rest is small", le(first, M), "Q and W start at 0", SMALL)
    sign = norm_not_negative(X1=lambda s, a: Q(0, 0, s, a) - Q_star(s, a) - W(0, 0, s, a))
    rests = p.induction(t, L, le(_mean_rest(t), 2 * H**2 * UNIT * now)).close(
        "the rest stays small",
        base=[
            [schedule(), initial, sign, squared(x=first, y=M)],
            [le(1, n * m), roomy(r=n * m, x=M**2), at_the_start(X=lambda ω: _rest_at(0, ω) ** 2)],
        ],
        step=[
            one_step(k=t, X=lambda ω: _rest_at(t + 1, ω) ** 2, Y=as_function(moved, ω), c=0),
            [schedule(), at(noise_is_small(), t), le(0, UNIT)],
            rest_rate(SIZES_NOW, c=UNIT, r=expected(t, _noise_at(t) ** 2), x=_mean_rest(t), y=_mean_rest(t + 1)),
        ],
    )
    return at(rests, L)


ERROR = norm(Q(L, ω, s, a) - Q_star(s, a))


@theorem(
    "qlearning.rate",
    SETTING,
    le(expected(L, ERROR**2), 48 * n * m * H**2 * M**2 * size(L)),
    assumed=f"{SYNCHRONOUS} The reward is its mean. That Q* exists.",
)
def qlearning_rate(p: Proof) -> Fact:
    """The noise has mean 0 given the history, so by induction each entry of W has a mean square of at most 8M²·α.
    Along each history, the square of the rest Q − Q* − W moves a share (1 − γ)α of the way to H²‖W‖². The steps decay
    at half that pace, so a second induction keeps its mean within a multiple of α too."""
    rest, noise, bound = _rest_at(L), _noise_at(L), UNIT * size(L)
    small_noise = p.have("W is small", le(expected(L, noise**2), bound), at(noise_is_small(), L))
    small_rest = p.have("the rest is small", le(_mean_rest(L), 2 * H**2 * bound), rest_is_small())
    summed = p.have("the error is at most the rest plus W", histories(L).all(le(ERROR, rest + noise)))
    parts = 2 * rest**2 + 2 * noise**2
    squares = p.have(
        "and its square at most twice their squares",
        histories(L).all(le(ERROR**2, parts)),
        [summed, norm_not_negative(X1=lambda s, a: Q(L, ω, s, a) - Q_star(s, a))],
        [squared(x=ERROR, y=rest + noise), gap_squared(x=rest, y=noise)],
    )
    weighted = squares, at("w is not negative", L), scaled(c=w(L, ω), x=ERROR**2, y=parts)
    sign = p.have("the bound is not negative", le(0, bound), at(SCHEDULE, L), le(0, size(L)), le(0, UNIT))
    return (
        termwise(histories(L), le(expected(L, ERROR**2), 2 * _mean_rest(L) + 2 * expected(L, noise**2)), weighted),
        [small_rest, small_noise, sign, roomy(r=1, x=bound)],
    )
