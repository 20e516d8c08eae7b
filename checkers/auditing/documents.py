"""An audit as JSON, and the policy of a saved witness."""

from pathlib import Path
from typing import Any

import numpy as np

from ...models import MDP, Array, InputError, Softmax, exact, mdp_to_json
from ...models.files import located, parse_number, read_json
from ...models.files.writing import plain
from ..files.witnesses import FORMAT, by_name, policy_from_json
from .results import Audit, ProbeResult, ScenarioResult


def _vector(shown: ProbeResult, x: Array) -> Any:
    """A list, or for a tabular policy {state: {action: entry}}."""
    if shown.features is not None:
        return x
    mdp, named = shown.mdp, by_name(shown.mdp, x)
    for s, a in np.argwhere(~mdp.available & (shown.expected_update != 0)):  # A faulty rule may move these too.
        named[mdp.states[s]][mdp.actions[a]] = x[s, a]
    return named


def _vectors(shown: ProbeResult) -> dict[str, Any]:
    parts = shown.split.by_cause if shown.split else {}
    return {
        "expected_update": _vector(shown, shown.expected_update),
        "gradient": _vector(shown, shown.gradient),
        "angle": shown.angle,
        "averaged": shown.averaged,
        "bias": {cause: _vector(shown, x) for cause, x in parts.items()} or None,
    }


def witness_to_json(shown: ProbeResult, rule: str) -> dict[str, Any]:
    """In the form of a claim's witness. The claim is that the expected update, lhs, equals the reference, rhs."""
    probe, vectors, leak = shown.probe, _vectors(shown), shown.leak
    document = {
        "format": FORMAT,
        "claim": f"audit {rule}",
        "mdp": mdp_to_json(probe.mdp),
        "policies": {"policy": by_name(probe.mdp, probe.policy)},
        "features": None if probe.features is None else by_name(probe.mdp, probe.features),
        **{name: getattr(probe, name) for name in ("scenario", "episodes", "horizon", "feedback")},
        "lhs": vectors["expected_update"],
        "rhs": vectors["gradient"],
        **vectors,
        "leak": leak and vars(leak) | {"before": _vector(shown, leak.before)},
    }
    return plain(document)


def _finding(finding: ScenarioResult, result: Audit) -> dict[str, Any]:
    document = vars(finding) | _vectors(finding.exhibit)
    document["witness"] = finding.witness and witness_to_json(finding.witness, result.rule)
    document["example"] = witness_to_json(finding.example, result.rule) if result.generated else None
    return document


def audit_to_json(result: Audit) -> dict[str, Any]:
    """The keys of the worst scenario, with the causes of all, and then each scenario's own."""
    scenarios = {finding.scenario: _finding(finding, result) for finding in result.findings}
    settings = {
        "feedback": result.feedback,
        "lambda": result.lam,
        "allow": result.allowed,
        "tolerance": result.tolerance,
    }
    worst = scenarios[result.worst.scenario]
    return plain({"rule": result.rule, **worst, "causes": result.causes, **settings, "scenarios": scenarios})


def read_policy(path: str | Path, mdp: MDP) -> Softmax:
    """From {"policies": {"policy": {STATE: {ACTION: PROBABILITY}}}, "features": {STATE: {ACTION: [NUMBER, …]}}}."""
    document = read_json(path)
    with located(path):
        policies = document.get("policies") if isinstance(document, dict) else None
        if not isinstance(policies, dict) or len(policies) != 1:
            raise InputError('expected one policy, as in {"policies": {"policy": {STATE: {ACTION: PROBABILITY}}}}')
        (policy,), named = policies.values(), document.get("features")
        return Softmax.at(policy_from_json(policy, mdp), None if named is None else _features(named, mdp))


def _features(named: Any, mdp: MDP) -> Array:
    rows: list[list[Any]] = []
    for s, a in np.argwhere(mdp.available):
        place = f"the features of state {mdp.states[s]!r}, action {mdp.actions[a]!r}"
        try:
            row = named[mdp.states[s]][mdp.actions[a]]
        except (KeyError, TypeError):
            raise InputError(f"{place} are missing") from None
        if not isinstance(row, list) or not row or (rows and len(row) != len(rows[0])):
            raise InputError(f"{place} must be a list of numbers, as long as the others")
        rows.append([parse_number(x, place) for x in row])
    features = exact(np.zeros((*mdp.available.shape, len(rows[0])), int))
    features[mdp.available] = rows
    return features
