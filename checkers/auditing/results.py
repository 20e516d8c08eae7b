"""What an audit finds, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models import MDP, Array
from ...models.display import Displayed
from ...models.storage import frozen
from .faults import CAUSES, MissingDiscount, WrongDiscount
from .probes import Probe
from .vectors import angle, in_units, largest_entry

GRADES = ("exact", "rescaled", "biased", "downhill")  # From best to worst.


@dataclass(frozen=True, eq=False)
class Split:
    """COACH's bias in two parts, which add up to its expected update less the gradient."""

    missing_discount: Array  # From leaving out γ^t.
    wrong_discount: Array  # From then putting λ for γ.

    @property
    def by_cause(self) -> dict[str, Array]:
        return {MissingDiscount.cause: self.missing_discount, WrongDiscount.cause: self.wrong_discount}


@dataclass(frozen=True, eq=False)
class Leak:
    """Adding `amount` to the later episodes' `changed` moves the expected update of the first episode's steps."""

    changed: str  # "rewards" or "values"
    amount: float
    before: Array


@dataclass(frozen=True, eq=False)
class ProbeResult(Displayed):
    """A rule's expected update beside the reference, on one probe. Both are shaped like θ.

    The update of a built-in agent is exact, and a user's is in floats. With a `leak`, both vectors cover only the
    first episode's steps, and `expected_update` is the one after the change.
    """

    probe: Probe
    expected_update: Array
    gradient: Array
    differs: bool = False  # Whether the two are further apart than the tolerance and rounding allow.
    averaged: bool = False  # Whether `gradient` is the mean over the episodes, and not their sum.
    split: Split | None = None
    leak: Leak | None = None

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
    causes: tuple[str, ...]
    example: ProbeResult  # The first probe that rounding leaves clear, or the user's MDP.
    witness: ProbeResult | None  # The smallest probe found that shows the grade. None if it is exact.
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

    @property
    def unbiased(self) -> bool:
        return self.grade in ("exact", "rescaled")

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
    feedback: str = "reward"
    lam: Any = None  # COACH's λ.
    generated: bool = True  # False on a user's MDP.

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
        return tuple(cause for cause in CAUSES if any(cause in finding.causes for finding in self.findings))

    @property
    def witness(self) -> ProbeResult | None:
        return self.worst.witness

    @property
    def expected_update(self) -> Array:
        return self.worst.exhibit.expected_update

    @property
    def gradient(self) -> Array:
        return self.worst.exhibit.gradient
