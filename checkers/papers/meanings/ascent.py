"""The statements on where E-COACH's and COACH's updates lead, read on their real rules along every path."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....models import MDP, Array, Softmax, evaluate, policy_gradient, solve
from ....models.agents import Coach, ECoach, enumerated_update, episode_update
from ....models.agents.base import Schedule, step_size
from ....models.agents.feedback import feedback_mdp
from ....models.arithmetic import Scalar, like, zeros
from ....models.trajectories import paths
from ...claims import Integer, Number, Policy, Table
from ...ledger import Valuation, padded
from . import learning, means
from .histories import Histories

CUT_OFF = 2  # Steps in an episode: the fewest in which γ^t and the trace both matter.


@means("ecoach.objective", inputs={"policy": Policy()})
def objective(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """Σ_s d(s) Σ_a π(a | s) R(s, a) is the value of the start."""
    yield Valuation({"π": policy})


@means("ecoach.coach-at-one", states=1, actions=1, gamma=(0, 1), inputs=learning.PATH)
def coach_at_one(mdp: MDP, scores: Array, feedback: Array, L: int, alpha: Scalar) -> Iterator[Valuation]:
    """Along any path, E-COACH moves θ as COACH with λ = 1 does when its feedback is multiplied by γ^t."""
    discounted = feedback * np.array([mdp.gamma**t for t in range(len(feedback))])
    moved = dict(zip(("θ", "e"), learning.along(ECoach(), scores, feedback, mdp.gamma, alpha)))
    moved |= zip(("θ^C", "e^C"), learning.along(Coach(lam=1), scores, discounted, mdp.gamma**0, alpha))
    given = {"L": L, "α": alpha, "γ": mdp.gamma, "λ": 1, "g": scores, "r": feedback, "f": discounted}
    yield Valuation(given | moved, moved)


@means("ecoach.expansion-limit", states=(1, 2), inputs=learning.EPISODE, cases=2_000)
def expansion_limit(mdp: MDP, policy: Array, feature: Array, L: int, alpha: Scalar) -> Iterator[Valuation]:
    """E-COACH's mean update, stopped after step L, is within α·G·M·H·γ^(L+1)·(L + 1 + H) of α·∇ρ."""
    (episode,) = learning.expansion_truncated.valuations(mdp, policy, feature, L, alpha)
    bounds = {"G": abs(episode.symbols["∇π"]).sum(-1).max(), "M": abs(padded(mdp).rewards).max()}
    yield Valuation({**episode.symbols, **bounds}, bounds, samples=episode.samples)


def _bounded_policy(features: Array, theta: Array) -> Softmax:
    """The first action has the chance 1/2 + x/(2(1 + x²)), with x = φ(s)·θ. It is smooth, and rational at every θ.

    The softmax that is returned has the same chances and scores there.
    """
    x = features @ theta
    first, slope = (1 + x / (1 + x**2)) / 2, (1 - x**2) / (1 + x**2) ** 2 / 2
    policy = np.stack([first, 1 - first], -1)
    return Softmax.at(policy, (np.stack([slope, -slope], -1) / policy)[..., None] * features[:, None])


class _Learner(NamedTuple):
    theta: Array
    value: Scalar  # ρ at θ.
    update: Array  # Of the episode that led here, per unit of α,
    gradient: Array  # and ∇ρ before that episode.
    curvature: Scalar  # The least β that allows ρ to have changed as it did.


@means(
    "ecoach.stationary",
    states=(1, 2),
    actions=2,
    start="state",
    unavailable=False,
    inputs={"features": Table("s2"), "alpha": Number("1/2", 8)},
    cases=1_000,
)
def stationary(mdp: MDP, features: Array, alpha: Scalar) -> Iterator[Valuation]:
    """Σ α_t·E‖∇ρ‖² ≤ ρ* − ρ_0 + (βσ²/2)·Σ α_t², with about the least β and σ that these histories allow."""
    episodes, schedule = list(paths(mdp, None, CUT_OFF)), Schedule(alpha, anneal=1, delay=alpha**0)
    second_moments = []

    def value(theta: Array) -> Scalar:
        return evaluate(mdp, _bounded_policy(features, theta).prior, CUT_OFF).objective

    def step(t: int, now: _Learner) -> list[tuple[Scalar, _Learner]]:
        softmax, branches = _bounded_policy(features, now.theta), []
        scores, gradient = softmax.scores(mdp), policy_gradient(mdp, softmax, CUT_OFF)
        for path in episodes:
            update = episode_update(ECoach(), scores[path.states, path.actions], path.rewards, mdp.gamma)
            move = step_size(schedule, t) * update
            reached = value(now.theta + move)
            curvature = 2 * (now.value + gradient @ move - reached) / (move @ move) if move @ move else 0
            chance = path.probability * softmax.prior[path.states, path.actions].prod()
            branches.append((chance, _Learner(now.theta + move, reached, update, gradient, curvature)))
        second_moments.append(sum(chance * (x.update @ x.update) for chance, x in branches))
        return branches

    zero = zeros(2, mdp.rewards)
    runs = Histories(_Learner(zero, value(zero), zero, zero, 0), len(episodes), step)
    update, gradient = runs.of(lambda x: x.update), runs.of(lambda x: x.gradient)
    sigma = like(math.isqrt(round(max(second_moments) * 10**6)) + 1, zero)[()] / 10**3  # The root, rounded up.
    constants = {"β": max(x.curvature for states in runs.states for x in states), "σ": sigma}
    symbols = {
        "D": 2,
        "θ": runs.of(lambda x: x.theta),
        "ρ": runs.of(lambda x: x.value),
        "ρ*": solve(mdp, CUT_OFF).objective,
        "α": lambda t: step_size(schedule, t),
        "u": lambda t, ω, j, i: update(t + 1, len(episodes) * ω + j, i),
        "∇ρ": lambda t, ω, i: gradient(t + 1, len(episodes) * ω, i),
    }
    yield Valuation(runs.symbols | symbols | constants, runs.working | constants)


TRAINED = ((ECoach(), "reward"), (ECoach(), "policy"), (ECoach(), "advantage"), (Coach(lam="1/2"), "advantage"))
# With no cycle every path can be listed, and with α ≤ 2/3 no logit rises by more than 1.
TABULAR: dict[str, Any] = {"states": (1, 3), "actions": 2, "families": "acyclic", "unavailable": False, "cases": 2_000}
STEPS = {"policy": Policy(positive=True), "alpha": Number("1/6", "2/3"), "learner": Integer(0, len(TRAINED) - 1)}


def _exp(x: Scalar) -> Scalar:
    """eˣ is irrational. For |x| ≤ 1 this fraction is within 10⁻¹⁴ of it, and has each fact that is assumed."""
    series = 1
    for power in range(17, 0, -1):  # Taylor's series, by Horner's rule.
        series = 1 + series * x / power
    return max(1 + x, like(round(series * 2**50), x)[()] / 2**50)


def _mean_steps(mdp: MDP, policy: Array, alpha: Scalar, learner: int, count: int) -> tuple[MDP, dict[str, Array]]:
    """The MDP whose value the feedback raises, and each symbol at each of that many mean updates and after them."""
    agent, feedback = TRAINED[learner]
    judging = feedback_mdp(mdp, "policy") if feedback == "policy" else mdp
    visiting = mdp.replace(gamma=1) if isinstance(agent, Coach) else mdp
    values, steps = [evaluate(judging, policy)], []
    for _ in range(count):
        update = alpha * enumerated_update(agent, mdp, Softmax.at(policy), feedback)
        tilted = policy * np.array([list(map(_exp, row)) for row in update])
        steps.append((update, alpha * evaluate(visiting, policy).visitation, scale := 1 / tilted.sum(-1)))
        policy = scale[:, None] * tilted
        values.append(evaluate(judging, policy))
    judged = zip(*((x.policy, x.v, x.q, x.advantage) for x in values))
    return judging, dict(zip(("π", "V", "Q", "A", "u", "c", "ν"), map(np.array, (*judged, *zip(*steps)))))


@means("ecoach.softmax-improves", inputs=STEPS, **TABULAR)
def softmax_improves(mdp: MDP, policy: Array, alpha: Scalar, learner: int) -> Iterator[Valuation]:
    """A mean update of a tabular softmax loses value at no state. `learner` picks the agent and its feedback."""
    judging, steps = _mean_steps(mdp, policy, alpha, learner, 1)
    symbols = {name: x[0] for name, x in steps.items()} | {f"{name}′": steps[name][1] for name in "πVQ"}
    working = {name: symbols[name] for name in ("u", "π′", "V", "V′")}
    yield Valuation(
        {"R": judging.rewards} | symbols | {"exp": cache(_exp)}, working, samples={"x": list(steps["u"].flat)}
    )


@means("ecoach.softmax-rate", inputs=STEPS | {"L": Integer(1, 3)}, start="full", **TABULAR)
def softmax_rate(mdp: MDP, policy: Array, alpha: Scalar, learner: int, L: int) -> Iterator[Valuation]:
    """After L mean updates of a tabular softmax, L·μ0·η·κ²·gap ≤ 3H². `learner` picks the agent and its feedback."""
    judging, steps = _mean_steps(mdp, policy, alpha, learner, L)
    best = solve(judging)
    floors = {"μ0": mdp.start.min(), "η": steps["c"].min(), "κ": (steps["π"][:L] * best.policy).sum(-1).min()}
    symbols = {"L": L, "exp": cache(_exp), "V*": best.v, "Q*": best.q, "τ": best.policy.argmax(-1)}
    yield Valuation({"R": judging.rewards} | steps | floors | symbols, floors, samples={"x": list(steps["u"].flat)})
