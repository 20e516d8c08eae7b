"""What an audit finds, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...models import MDP, Array
from ...models.display import Displayed
from ...models.storage import frozen
from .diagnosing.estimators import Estimator
from .diagnosing.faults import in_order
from .diagnosing.faults.returns import MissingDiscount, WrongDiscount
from .measuring.grading import GRADES, PASSES
from .measuring.invariances import Leak
from .measuring.ratios import Treatment
from .measuring.references import Clip
from .measuring.sizes import BiasAt
from .probing.probes import Goal, Probe
from .vectors import angle, in_units, largest_entry

_CRITICS = {("value", "policy"): "V^π", ("q", "policy"): "Q^π", ("q", "optimal"): "Q*"}


@dataclass(frozen=True, eq=False)
class Split:
    """COACH's bias in two parts, which add up to its expected update less the gradient."""

    missing_discount: Array  # From leaving out γ^t.
    wrong_discount: Array  # From then putting λ for γ.

    @property
    def by_cause(self) -> dict[str, Array]:
        return {MissingDiscount.cause: self.missing_discount, WrongDiscount.cause: self.wrong_discount}


@dataclass(frozen=True, eq=False)
class ProbeResult(Displayed):
    """A rule's expected update beside the reference, on one probe. Both are shaped like θ.

    The update of a built-in agent is exact, and a user's is in floats. With a `leak`, `expected_update` is the one
    after the change. For a critic's target, the two are its mean and the true value, in each of the `cells`.
    """

    probe: Probe
    expected_update: Array
    gradient: Array
    differs: bool = False  # Whether the two are further apart than the tolerance and rounding allow.
    averaged: bool = False  # Whether `gradient` is the mean over the episodes, and not their sum.
    split: Split | None = None
    leak: Leak | None = None
    critic: Array | None = None  # A wrong V for each state, if `gradient` is the expected estimator's mean under that.
    fixed_point: Array | None = None  # Where a target leads the critic, if that is somewhere else and it settles.

    def __post_init__(self) -> None:
        for part in filter(None, (self, self.split, self.leak)):
            for value in vars(part).values():
                if isinstance(value, np.ndarray):
                    frozen(value)

    @property
    def compared(self) -> tuple[Array, Array]:
        """The two vectors on whose difference the grade rests."""
        return self.expected_update, self.leak.before if self.leak else self.gradient

    @property
    def digits(self) -> int:
        """How many significant digits show that difference. Seven do at the default tolerance."""
        x, y = self.compared
        unit = largest_entry(x, y)
        gap = in_units(x - y, unit)
        return int(np.clip(2 - np.log10(abs(gap).max()), 7, 17)) if self.differs and gap.any() else 7

    @property
    def mdp(self) -> MDP:
        return self.probe.mdp

    @property
    def policy(self) -> Array:
        return frozen(self.probe.policy.view())

    @property
    def policies(self) -> tuple[Array, Array | None, Array | None]:
        """π, and then μ and π_ref where they play a part."""
        probe = self.probe
        return (
            probe.policy,
            probe.acting if probe.collector.is_off_policy else None,
            probe.anchor if probe.goal.kl else None,
        )

    @property
    def cells(self) -> list[str] | None:
        """The entries of the critic that a target trains, by name."""
        probe, mdp = self.probe, self.mdp
        if not probe.goal.is_target:
            return None
        places, actions = np.divmod(probe.cells[0], mdp.n_actions if probe.goal.kind == "q" else 1)
        steps, states = np.divmod(places, mdp.n_states)
        return [
            mdp.states[s] + f", {mdp.actions[a]}" * (probe.goal.kind == "q") + f" at step {t}" * bool(probe.last_step)
            for t, s, a in zip(steps, states, actions)
        ]

    @property
    def features(self) -> Array | None:
        return None if self.probe.features is None else frozen(self.probe.features.view())

    @property
    def angle(self) -> float | None:
        """In degrees, or None if either vector is 0."""
        return angle(self.expected_update, self.gradient)


@dataclass(frozen=True, eq=False)
class ScenarioResult:
    """The result of one scenario."""

    scenario: str
    grade: str
    causes: tuple[str, ...]  # Those that are not allowed.
    example: ProbeResult  # The first probe that rounding leaves clear, or the user's MDP.
    witness: ProbeResult | None  # The smallest probe found that shows the grade, if the fault shows in a mean.
    error: float  # The largest distance from the reference or its best multiple, as a share of the longer vector.
    multiples: Mapping[int, float]  # If rescaled: for each `Probe.size`, the multiple of the reference.
    discounted: bool  # False where an allowed missing γ^t moved the reference.
    probes: int
    rollouts: int  # 0 where a closed form was used.
    parallel: bool = False  # Whether it is a positive multiple on each probe, though perhaps not the same one.
    return_discount: tuple[float, int] | None = None  # (c, k), where returns are discounted by c·γ^k and not by γ.
    needs_exact_critic: bool = False
    gae_lambda: float | None = None  # The GAE(λ) that it matches under a wrong critic.
    reads_terminal_values: bool = False  # Whether it relies on `next_values` being 0 where an episode terminated.
    leaks: bool = False  # Whether later episodes move the expected update of an earlier one's steps.
    unclear: int = 0  # How many of the probes a pass does not rest on, since rounding hides their result.
    accepted: tuple[str, ...] = ()  # The causes that it has, and that are allowed.
    has_right_mean: bool = True  # Under the true critic. A rule may still fail with it, or pass without it.
    reference: str = "gradient"  # Or "surrogate", "clipped" or, for a target, "values".
    clip: Clip | None = None
    by_twin: bool = False  # Whether the vectors are of the same rollouts with μ = π, in the off-policy scenario.
    treatment: Treatment | None = None  # How it weighs a step by its ratio.
    matches: str | None = None  # The estimator that it matches under a wrong critic, in words.
    estimator: Estimator | None = None  # The one that has its mean, with its faults.
    contracts: bool | None = None  # Of a target.
    sampled: int = 0  # How many of the probes were sampled,
    interval: float = 0  # and the widest interval among them, as a share of the mean's length.
    variance: float | None = None  # Of one rollout's update on the `example`, summed over the parameters.
    reinforce_variance: float | None = None
    reinforce_scale: float = 1  # What REINFORCE was multiplied by for that, where the rule has another scale.
    by_size: tuple[BiasAt, ...] = ()
    fades: bool | None = None  # Whether that bias falls towards 0 as the batch grows.
    exhibits: Mapping[str, ProbeResult] = field(default_factory=dict)  # For COACH, where each cause acts alone.

    @property
    def fixed_point(self) -> str | None:
        """Of a target's mean: "V^π", "Q^π", "Q*" or "something else"."""
        goal = self.example.probe.goal
        if not goal.is_target:
            return None
        return _CRITICS[goal.kind, goal.critic] if self.has_right_mean else "something else"

    @property
    def true_critic(self) -> str:
        """What a target should reach."""
        return _CRITICS[self.example.probe.goal.kind, self.example.probe.goal.critic]

    @property
    def unbiased(self) -> bool:
        return self.grade in PASSES

    @property
    def exhibit(self) -> ProbeResult:
        """The probe that shows the grade best."""
        return self.witness or self.example


@dataclass(frozen=True, eq=False)
class Audit(Displayed):
    """A finding for each scenario. Its own grade, vectors and witness are those of the first with the worst grade."""

    rule: str
    findings: tuple[ScenarioResult, ...]
    tolerance: float
    allowed: tuple[str, ...] = ()
    goal: Goal = field(default_factory=Goal)
    lam: Any = None  # COACH's λ.
    generated: bool = True  # False on a user's MDP.
    not_covered: tuple[str, ...] = ()  # The scenarios that the rule's layout can hold, and that were not run.
    expected: tuple[str, ...] = ()
    uses: frozenset[str] = frozenset()  # The fields that the rule was seen to use.
    gamma: Any = None  # If the user gave one.

    def __getitem__(self, scenario: str) -> ScenarioResult:
        return {finding.scenario: finding for finding in self.findings}[scenario]

    def __bool__(self) -> bool:
        return self.unbiased

    def __repr__(self) -> str:
        return f"Audit(rule={self.rule!r}, grade={self.grade!r}, causes={self.causes})"

    @property
    def worst(self) -> ScenarioResult:
        return max(self.findings, key=lambda finding: GRADES.index(finding.grade))

    @property
    def grade(self) -> str:
        return self.worst.grade

    @property
    def unbiased(self) -> bool:
        return self.worst.unbiased

    @property
    def causes(self) -> tuple[str, ...]:
        """Of every scenario."""
        return in_order(cause for finding in self.findings for cause in finding.causes)

    @property
    def accepted(self) -> tuple[str, ...]:
        """The allowed causes that the rule has, in any scenario."""
        return in_order(cause for finding in self.findings for cause in finding.accepted)

    @property
    def feedback(self) -> str:
        return self.goal.feedback

    @property
    def telling(self) -> tuple[ScenarioResult, ...]:
        """The findings that add something to those before them, from the worst."""
        chosen: list[ScenarioResult] = []
        for each in sorted(self.findings, key=lambda finding: -GRADES.index(finding.grade)):
            is_new = not any(set(each.causes) <= set(other.causes) for other in chosen)
            if not chosen or is_new or (each.scenario == "off-policy" and self.unbiased):
                chosen.append(each)
        return tuple(chosen)

    @property
    def witness(self) -> ProbeResult | None:
        return self.worst.witness

    @property
    def expected_update(self) -> Array:
        return self.worst.exhibit.expected_update

    @property
    def gradient(self) -> Array:
        return self.worst.exhibit.gradient
