"""The statements that compare policies, read on `evaluate`, `solve`, `worst` and the feedback tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ....models import MDP, Array, evaluate, figure2, greedy, solve, worst
from ....models.agents.feedback import feedback_mdp, feedback_table
from ...claims import Policy
from ...ledger import Valuation
from . import means, padded, symbols_of

POLICY = {"policy": Policy()}
TARGET = {"target": Policy(deterministic=True)}


def _two_policies(mdp: MDP, first: Array, second: Array) -> dict[str, Any]:
    """With `first` as π* and `second` as π2."""
    mdp = padded(mdp)
    one, two = evaluate(mdp, first), evaluate(mdp, second)
    symbols = {"π*": first, "V*": one.v, "Q*": one.q, "d*": one.visitation, "π2": second, "V^π2": two.v, "Q^π2": two.q}
    return symbols_of(mdp) | symbols | {"δ": one.visitation @ abs(first - second).sum(-1)}


def _against_the_best(mdp: MDP, policy: Array) -> dict[str, Any]:
    lowest = worst(padded(mdp))
    return _two_policies(mdp, solve(mdp).policy, policy) | {"V^min": lowest.v, "Q^min": lowest.q}


def _showing(mdp: MDP, symbols: dict[str, Any], *names: str) -> Valuation:
    choices = [mdp.actions[a] for a in symbols["π*"].argmax(-1)]
    return Valuation(symbols, {"π*": choices} | {name: symbols[name] for name in ("V*", "V^π2", *names, "d*", "δ")})


def _start_size(mdp: MDP, symbols: dict[str, Any]) -> dict[str, Any]:
    return symbols | {"W": max(abs(mdp.start @ symbols[name]) for name in ("V*", "V^min"))}


@means("ecoach.theorem2", start="state", inputs=POLICY)
def theorem2(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """V* − V^π2 ≤ Wδ, with W = max(|V*|, |V^min|) at the start state and δ = Σ d*·‖π* − π2‖₁."""
    yield _showing(mdp, _start_size(mdp, _against_the_best(mdp, policy)), "V^min", "W")


@means("ecoach.theorem2-normalised", start="state", inputs=POLICY)
def theorem2_normalised(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """V* − V^π2 ≤ Wδ, with W = max(|V*|, |V^min|) at the start state and δ = Σ d*·‖π* − π2‖₁ / Σ d*."""
    symbols = _start_size(mdp, _against_the_best(mdp, policy))
    yield _showing(mdp, symbols | {"δ": symbols["δ"] / symbols["d*"].sum()}, "V^min", "W")


@means("ecoach.theorem2-all-states", inputs=POLICY)
def theorem2_all_states(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """0 ≤ V* − V^π2 ≤ δ·max W(s), with W(s) = max(|V*(s)|, |V^min(s)|)."""
    symbols = _against_the_best(mdp, policy)
    yield _showing(mdp, symbols | {"W": np.maximum(abs(symbols["V*"]), abs(symbols["V^min"]))}, "V^min", "W")


@means("ecoach.theorem2-span", inputs=POLICY)
def theorem2_span(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """V* − V^π2 is at most δ/2 times the largest span of Q^π2 over the actions of a state."""
    yield _showing(mdp, _two_policies(mdp, solve(mdp).policy, policy), "Q^π2")


@means("ecoach.performance-difference", inputs=POLICY | {"other": Policy()})
def performance_difference(mdp: MDP, policy: Array, other: Array) -> Iterator[Valuation]:
    """The gap between two policies is Σ d*·Σ (π* − π2)·Q^π2, with `other` as π*."""
    symbols = _two_policies(mdp, other, policy)
    yield Valuation(symbols, {name: symbols[name] for name in ("V*", "V^π2", "Q^π2", "d*")})


def _policy_feedback(praised: MDP, target: Array, policy: Array) -> Valuation:
    values, ideal = evaluate(praised, policy), evaluate(praised, target).v
    symbols = {"τ": target.argmax(-1), "V^τ": ideal, "π": policy, "V": values.v, "Q": values.q}
    working = {"π": policy, "value of π under the feedback": values.v, "value of the target": ideal}
    return Valuation(symbols_of(praised) | symbols, working)


def _praising(mdp: MDP, kind: str, target: Array, policy: Array) -> Iterator[Valuation]:
    """With π a random policy, and with π the one that `solve` finds best for the feedback."""
    praised = feedback_mdp(padded(mdp), kind, target=target)
    for chosen in (policy, solve(praised).policy):
        yield _policy_feedback(praised, target, chosen)


@means("ecoach.theorem3", families="continuing", conditions=("the task never ends",), inputs=TARGET | POLICY)
def theorem3(mdp: MDP, target: Array, policy: Array) -> Iterator[Valuation]:
    """If the task never ends, the target alone is optimal for 0/1 policy feedback, and is worth 1/(1−γ)."""
    return _praising(mdp, "policy", target, policy)


@means("ecoach.theorem3-shifted", inputs=TARGET | POLICY)
def theorem3_shifted(mdp: MDP, target: Array, policy: Array) -> Iterator[Valuation]:
    """In any task, the target alone is optimal for 0/−1 policy feedback, and is worth 0."""
    return _praising(mdp, "policy-shifted", target, policy)


@means("ecoach.theorem3-terminating", inputs=TARGET)
def theorem3_terminating(mdp: MDP, target: Array) -> Iterator[Valuation]:
    """In any task, no policy π earns more 0/1 policy feedback than the target."""
    rival = solve(feedback_mdp(mdp, "policy", target=target)).policy
    yield _policy_feedback(feedback_mdp(padded(mdp), "policy", target=target), target, rival)


@means("coach.figure2", states=1, actions=1, gamma=(0, 1))
def figure2_threshold(mdp: MDP) -> Iterator[Valuation]:
    """In Figure 2 at this MDP's γ, left is better than right exactly if γ > 3/5. The two tie at 3/5."""
    for gamma in (mdp.gamma, "3/5"):
        drawn = padded(figure2().replace(gamma=gamma))
        drawn = drawn if mdp.is_exact else drawn.to_float()
        best = solve(drawn)
        given = {"n": drawn.n_states, "m": drawn.n_actions, "γ": drawn.gamma, "P": drawn.transitions}
        yield Valuation(given | {"R": drawn.rewards, "V*": best.v, "Q*": best.q}, {"γ": drawn.gamma, "Q*": best.q})


def _judged_by_advantage(mdp: MDP, policy: Array) -> dict[str, Any]:
    values = evaluate(mdp, policy)
    return symbols_of(mdp) | {"π": policy, "V": values.v, "Q": values.q, "A": feedback_table(mdp, "advantage", policy)}


@means("tamer.advantage-improves", inputs=POLICY)
def advantage_improves(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """Taking the action of the largest advantage is no worse than the policy, at any state."""
    mdp = padded(mdp)
    symbols = _judged_by_advantage(mdp, policy)
    improved = evaluate(mdp, greedy(mdp, symbols["A"]))
    symbols |= {"π′": improved.policy, "V′": improved.v, "Q′": improved.q}
    yield Valuation(symbols, {name: symbols[name] for name in ("A", "V", "π′", "V′")})


@means("qlearning.advantage-shaping", inputs=POLICY)
def advantage_shaping(mdp: MDP, policy: Array) -> Iterator[Valuation]:
    """With a fixed policy's advantage as the reward, the optimal Q is Q* − V^π, and has the same best actions."""
    mdp = padded(mdp)
    best, shaped = solve(mdp), solve(feedback_mdp(mdp, "advantage", policy))
    symbols = _judged_by_advantage(mdp, policy) | {"V*": best.v, "Q*": best.q, "V^A": shaped.v, "Q^A": shaped.q}
    yield Valuation(symbols, {name: symbols[name] for name in ("V", "Q*", "Q^A")})
