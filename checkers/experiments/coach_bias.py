"""How far COACH's mean update is from the policy gradient on random MDPs, and what following it costs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...models import MDP, Array, InputError, Softmax, evaluate, policy_gradient, random_mdps, solve, worst
from ...models.agents import Coach, expected_update
from ...models.agents.base import ranged
from .common import CONFIDENCE, Progress, ResultParts, Settings, band, in_parallel

TITLE = "COACH's bias on random MDPs, by γ and λ"
QUICK = {"mdps": 12, "states": 3, "iterations": 40}

GAMMAS = (0.2, 0.4, 0.6, 0.8, 1.0)
LAMBDAS = (0.0, *GAMMAS)
KINDS = ("tabular", "shared")
FIRST_STEP = 0.5  # In θ. Longer steps go further in the same iterations, but follow the flow less closely.


@dataclass(frozen=True)
class Options(Settings):
    mdps: int = ranged(500, 2, 100_000)
    states: int = ranged(6, 1, 50)
    actions: int = ranged(2, 2, 10)
    features: int = ranged(2, 1, 100)
    iterations: int = ranged(300, 1, 100_000)


def _unit(vectors: Array) -> Array:
    """Each case's vector at length 1, or 0 if it is 0. It is scaled first, since its squares may underflow."""
    flat = vectors.reshape(len(vectors), -1)
    flat = flat / np.maximum(abs(flat).max(1, keepdims=True), 1e-300)
    return flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-300)


def angles(first: Array, second: Array) -> Array:
    """2·atan(‖a − b‖ / ‖a + b‖) for unit a and b, in degrees. Unlike acos(a·b), it stays accurate near 0° and 180°."""
    a, b = _unit(first), _unit(second)
    return np.degrees(2 * np.arctan2(np.linalg.norm(a - b, axis=1), np.linalg.norm(a + b, axis=1)))


def limit(direction: Callable[[Softmax], Array], start: Softmax, iterations: int) -> Softmax:
    """Where the flow dθ/dt = direction leads. Steps of a set length trace its path without its slowing down."""
    theta = start.theta
    for length in np.linspace(FIRST_STEP, 0, iterations, endpoint=False):
        theta = theta + length * _unit(direction(Softmax(theta, start.features))).reshape(theta.shape)
    return Softmax(theta, start.features)


def perform(o: Options, seed: int, progress: Progress) -> ResultParts:
    if o.mdps * o.states * o.actions * max(o.states, o.features) > 5e7:
        raise InputError(f"{o.mdps:,} MDPs of this size need too much memory: ask for fewer")
    rng = np.random.default_rng(seed)
    mdps = random_mdps(o.mdps, o.states, o.actions, family=("sparse", "terminating"), seed=rng)
    features = rng.standard_normal((*mdps.rewards.shape, o.features))
    drawn = {
        "tabular": Softmax(rng.standard_normal(mdps.rewards.shape)),
        "shared": Softmax(rng.standard_normal((o.mdps, o.features)) / o.features**0.5, features),
    }
    tasks = [mdps.replace(gamma=gamma) for gamma in GAMMAS]
    ranges = [(solve(task).objective, worst(task).objective) for task in tasks]

    def coach(lam: float) -> Callable[[Softmax], Array]:  # Its update does not depend on γ.
        return lambda softmax: expected_update(Coach(lam=lam), mdps, softmax)

    def gradient(task: MDP) -> Callable[[Softmax], Array]:
        return lambda softmax: policy_gradient(task, softmax)

    def regrets(job: tuple[str, Callable[[Softmax], Array]]) -> Array:
        """[γ, MDP]"""
        start = drawn[job[0]]
        end = limit(job[1], Softmax(0 * start.theta, start.features), o.iterations)
        lost = [(top - evaluate(task, end).objective) / (top - low) for task, (top, low) in zip(tasks, ranges)]
        return np.array(lost)

    coaches, gradients = list(map(coach, LAMBDAS)), list(map(gradient, tasks))
    flows = np.array(in_parallel(regrets, list(product(KINDS, coaches + gradients)), progress))
    kinds = {}
    for kind, lost in zip(KINDS, np.split(flows, len(KINDS))):
        angle = np.array([[angles(u(drawn[kind]), g(drawn[kind])) for u in coaches] for g in gradients])
        regret, baseline = lost[: len(LAMBDAS)].swapaxes(0, 1), lost[len(LAMBDAS) :].diagonal().T
        kinds[kind] = {  # Each is [γ, λ], but for the gradient's own regret.
            "angle": band(angle, -1),
            "downhill": (angle > 90).mean(-1),
            "regret": band(regret, -1),
            "gradient_regret": band(baseline, -1),
            "extra_regret": band(regret - baseline[:, None], -1),
        }
    method = [
        "The MDPs are sparse and end under every policy, with rewards in [−1, 1] and a random start over all states. "
        "Shared policies have standard normal features. Feedback is the reward, and nothing is sampled but the cases.",
        "The angle is between COACH's exact mean update and the gradient, at random logits of variance 1.",
        f"A limit is where the mean update leads from θ = 0, in steps whose length falls from {FIRST_STEP} to 0. "
        "Regret is a share of the gap between the best and the worst policy. Extra regret is COACH's less that of "
        f"gradient ascent, which is E-COACH's mean update. ± is a {CONFIDENCE:.0%} interval over MDPs.",
    ]
    summary = [
        {
            "policy": kind,
            "γ": f"{gamma:g}",
            "angle at λ = γ": f"{x['angle'][i, i + 1]:.1f}°",
            "angle at λ = 1": f"{x['angle'][i, -1]:.1f}°",
            "regret of the gradient": f"{x['gradient_regret'][i]:.1%}",
            "extra at λ = γ": f"{x['extra_regret'][i, i + 1]:.1%}",
            "extra at λ = 1": f"{x['extra_regret'][i, -1]:.1%}",
        }
        for (kind, x), (i, gamma) in product(kinds.items(), enumerate(GAMMAS))
    ]
    findings = [finding for kind, x in kinds.items() for finding in _findings(kind, x)]
    return method, findings, summary, {"gamma": GAMMAS, "lambda": LAMBDAS, "policies": kinds}


def _findings(kind: str, x: Mapping[str, Any]) -> Iterator[str]:
    def peak(values: Array) -> tuple[tuple[Any, ...], str]:
        i, j = np.unravel_index(values.argmax(), values.shape)
        return (i, j), f"γ = {GAMMAS[i]:g}, λ = {LAMBDAS[j]:g}"

    matched = np.equal.outer(GAMMAS, LAMBDAS)
    for opening, cells in (("Over all γ and λ", np.ones_like(matched)), ("Where λ = γ", matched)):
        (widest, there), (dearest, here) = (
            peak(np.where(cells, x[name].mean, -np.inf)) for name in ("angle", "extra_regret")
        )
        yield (
            f"{opening}, a {kind} policy's mean angle is at most {x['angle'][widest]:.1f}° ({there}), the update "
            f"goes downhill on at most {x['downhill'][cells].max():.1%} of the MDPs, and its extra regret is "
            f"at most {x['extra_regret'][dearest]:.2%} ({here})."
        )
