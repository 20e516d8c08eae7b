"""Naming a rule's faults, by finding the estimator with the same mean.

The likeliest estimators are tried first, as they stand. Then others are fitted on the screen, from the fewest faults
up. One is accepted only if it reproduces the rule on every probe.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, product

import numpy as np

from ..measuring.means import Measurements
from ..measuring.rounding import DOUBLE
from ..measuring.rules import Updates, run_rule, unless_refused
from ..probing.generators import ProbeGenerator
from ..probing.probes import Goal
from ..probing.scenarios import EPISODE, Scenario
from ..vectors import norm
from . import faults
from .estimators import Estimator, Fault
from .faults.batches import LengthNormalisation, MicroBatchMean
from .faults.returns import DoubleDiscount, ForwardRecursion, MissingDiscount, ShortWindow
from .matching import Diagnosis, Matcher
from .recursions import GAE, Given, NStep, QLearning, Retrace, VTrace
from .screening import fits, run_on_screen
from .timeline import Timeline

MAX_SCREENED = 160  # It bounds the time spent on a rule that no estimator matches.
BOUNDARIES = ("time limit", "cut", "leak")  # The slots of the faults at the end of an episode.
SHALLOW = 5  # A screen with a shorter horizon may be too short to fit a λ on.
WINDOWS = (2, 3, 4, 5, 6, 8, 10)  # The n of an n-step return that nobody has named.


@dataclass(frozen=True, eq=False)
class EstimatorSearch:
    """For the estimator behind `found`, which is of generated probes. It must match the `others` too."""

    found: Measurements
    generator: ProbeGenerator
    uses: frozenset[str]  # The fields that the rule uses.
    allowed: frozenset[str] = frozenset()
    expected: Estimator | None = None
    earlier: Sequence[tuple[Estimator, Scenario]] = ()  # What matched in other scenarios.
    others: Sequence[Measurements] = ()

    @property
    def scenario(self) -> Scenario:
        return self.found.scenario

    @property
    def goal(self) -> Goal:
        return self.found.goal

    def diagnose(self, thorough: bool = True) -> Diagnosis | None:
        """Unless `thorough`, it tries only what is quick."""
        every = self._matcher([*self._true_critic, *self._wrong_critic])
        if match := every.first_match(self._as_before()):
            return match
        stages: list[Callable[[], Iterable[Estimator]]] = [lambda: self._with_weights(self._bases)]
        if thorough:
            stages += [self._screened, self._broken_recursions, self._only_allowed, self._allowed_and_broken]
        for stage in stages:
            with unless_refused():
                if match := every.first_match(chain.from_iterable(map(self._variants, stage()))):
                    return match
        return self._under_the_true_critic() if self.found.is_faulty and not self.scenario.is_off_policy else None

    @cached_property
    def _true_critic(self) -> list[Updates]:
        return [updates for each in (self.found, *self.others) for updates in each.true_critic]

    @cached_property
    def _wrong_critic(self) -> list[Updates]:
        wrong = [updates for each in (self.found, *self.others) for updates in each.wrong_critic]
        if self.goal.kind == "advantage" and self.expected:  # A baseline shows once each step and action is read apart.
            for r in (each.rollouts for each in wrong[:2]):
                pairs, blocks = np.unique(r.steps.t * r.probe.mdp.n_states + r.steps.states, return_inverse=True)
                table = np.eye(len(pairs) * r.probe.mdp.n_actions).reshape(len(pairs), r.probe.mdp.n_actions, -1)
                wrong.append(run_rule(self.found.subject, r.with_scores(table, blocks)))
        return wrong

    def _matcher(self, measured: Sequence[Updates]) -> Matcher:
        """An estimator must account for nearly all of a bias, however slight that is."""
        found, threshold = self.found, self.found.tolerance
        if not found.has_right_means and not faults.beyond_missing_discount(self.allowed):
            bias = max(min(m.gap(), m.gap(1 / m.probe.episodes)) / (m.size or np.inf) for m in found.means)
            threshold = min(bias / 100 or 1, threshold)
        is_to_scale = self.goal.is_target or (self.goal.kind == "advantage" and self.expected is not None)
        return Matcher(measured, self.scenario, threshold, is_to_scale)

    @cached_property
    def _bases(self) -> list[Estimator]:
        """The recursions that the rule could have, the expected one first."""
        if self.scenario.is_off_policy:
            recursions = {"value": [VTrace(), GAE], "q": [QLearning(), Retrace(), GAE]}.get(self.goal.kind, [VTrace()])
        elif self.goal.kind == "q":
            recursions = [GAE, QLearning(), Retrace()]
        else:
            recursions = [Given() if "advantages" in self.uses else GAE]
        bases = [self.expected] if self.expected else []
        return bases + [Estimator(recursion=each) for each in recursions if each not in [b.recursion for b in bases]]

    def _rank(self, estimator: Estimator) -> tuple[int, int]:
        """Estimators are tried in this order, so that a rule passes if any reading of it has only allowed faults."""
        refused = [fault for fault in estimator.faults if not fault.names(self.scenario) & self.allowed]
        return len(refused), len(estimator.faults)

    def _variants(self, estimator: Estimator) -> list[Estimator]:
        return sorted(faults.variants(estimator, self.scenario, self.goal), key=self._rank)

    def _with_weights(self, estimators: Iterable[Estimator], *more: Fault) -> list[Estimator]:
        """Each as it is and, for an update, with a missing γ^t or one of `more` in its weight."""
        weights = [(), *((fault,) for fault in (MissingDiscount(), *more) if self.goal.kind == "update")]
        return [each.having(*weight) for each in estimators for weight in weights]

    def _as_before(self) -> Iterator[Estimator]:
        """Those of earlier scenarios, with any fault at a boundary that only this one can show."""
        slots = [slot for slot in BOUNDARIES if self.found.is_faulty and (slot != "leak" or self.found.leaks)]
        additions = [sum(each, ()) for each in product(*(faults.choices(s, self.scenario, self.goal) for s in slots))]
        carried = dict.fromkeys(x for each in reversed(self.earlier) for x in _carried(*each, self.scenario))
        for more, estimator in product(sorted(additions, key=len), carried):
            yield from sorted(faults.variants(estimator.having(*more), self.scenario, Goal()), key=self._rank)

    def _candidates(self, scenario: Scenario, standardised: bool) -> list[Estimator]:
        if scenario.is_off_policy or not (self.found.is_faulty or self.expected):
            return self._bases
        every = (faults.candidates(base, scenario, self.goal, self.found.leaks, standardised) for base in self._bases)
        return sorted(chain.from_iterable(every), key=self._rank)

    def _screened(self) -> Iterator[Estimator]:
        """Those that come near the rule on a screen, with their discounts and λ fitted."""
        # Where a fault lies within each episode, the screen of one episode shows it in more detail.
        narrower = self.found.probes[0].episodes > 1 and self.found.is_faulty and not self.scenario.has_fixed_length
        scenarios = [self.scenario, *[EPISODE] * (narrower and not self.scenario.is_off_policy)]
        is_shallow = (self.generator.horizon or SHALLOW) < SHALLOW
        for generator, scenario in product(
            [self.generator, *[replace(self.generator, horizon=None)] * is_shallow], scenarios
        ):
            seen, standardised = run_on_screen(self.found.subject, scenario, self.goal, generator)
            candidates = self._candidates(scenario, standardised)[: MAX_SCREENED if self.found.is_faulty else 4]
            if self.found.is_faulty and not (self.expected or scenario.is_off_policy):
                candidates.append(self._bases[0].having(ForwardRecursion()))  # The one broken recursion that is biased.
            yield from fits(candidates, seen, [base.lam for base in self._bases])

    def _broken_recursions(self) -> list[Estimator]:
        """Those whose λ seems to depend on γ, or whose n the screen does not fit."""
        broken = faults.choices("recursion", self.scenario, self.goal)[1:]
        expected = [self.expected.having(*fault) for fault in broken] if self.expected else []
        plain = [Estimator(recursion=NStep(n)) for n in WINDOWS]
        named = [self.expected] if self.expected and isinstance(self.expected.recursion, NStep) else []
        short = [each.having(ShortWindow(vars(each.recursion)["n"])) for each in (*named, *plain)]
        return self._with_weights([*expected, *plain, *short * self.scenario.stops_early])

    def _only_allowed(self) -> list[Estimator]:
        """For a rule that cannot be screened, as when it takes only one size of group."""
        every = self._candidates(self.scenario, False) + self._candidates(self.scenario, True) if self.allowed else []
        lams = dict.fromkeys(each.lam for each in (*(estimator for estimator, _ in self.earlier), *self._bases))
        chosen = [replace(each, lam=lam) for lam, each in product(lams, every) if each.faults]
        return [each for each in self._with_weights(chosen) if not self._rank(each)[0]]

    def _allowed_and_broken(self) -> list[Estimator]:
        """The expected estimator with its allowed faults, and a broken recursion too."""
        broken = faults.choices("recursion", self.scenario, self.goal)[1:] if self.expected else []
        return [each.having(*fault) for each in (self._only_allowed() if broken else []) for fault in broken]

    def _under_the_true_critic(self) -> Diagnosis | None:
        """For a rule with a baseline or a use of the critic that no estimator has.

        Those leave the mean of a plain sum alone, and a division by the rollout's length can be undone to give one.
        """
        simple = [each for each in self._candidates(self.scenario, False) if not each.feels_baselines]
        plain = [v for each in self._with_weights(simple, DoubleDiscount()) for v in self._variants(each)]
        if match := self._matcher(self._true_critic).first_match(plain):
            return match._replace(any_critic=False)
        if self.scenario.has_fixed_length or self.goal.is_target:
            return None
        sums = [Updates(u.rollouts, u.each * u.rollouts.lengths[:, None]) for u in self._true_critic]
        if match := self._matcher(sums).first_match(plain):
            return match._replace(estimator=match.estimator.having(LengthNormalisation("rollout")), any_critic=False)
        return None


def _carried(estimator: Estimator, old: Scenario, new: Scenario) -> Iterator[Estimator]:
    """What an estimator of one scenario may be in another. Its faults at a boundary are left behind."""
    kept = [fault for fault in estimator.faults if fault.slot not in BOUNDARIES]
    if old.spans_episodes and not new.spans_episodes:
        kept = [fault for fault in kept if fault.is_general]
    readings = [kept, [fault.over_the_batch() for fault in kept]] if new.spans_episodes > old.spans_episodes else [kept]
    for each in readings:
        divisors = faults.choices("divisor", new, Goal())  # One that is constant here is no fault here.
        is_possible = [fault.slot != "divisor" or (fault,) in divisors for fault in each]
        yield replace(estimator, faults=tuple(compress(each, is_possible)))


def as_micro_batches(diagnosis: Diagnosis) -> Diagnosis:
    """For a rule that seems to divide by all of a small batch's steps, and yet depends on the order of a large one."""
    estimator = diagnosis.estimator
    return diagnosis._replace(estimator=estimator.without(LengthNormalisation.cause).having(MicroBatchMean(size=64)))


def matters(cause: str, diagnosis: Diagnosis | None, found: Measurements) -> bool:
    """Whether mending the fault would change the update on these probes."""
    if not diagnosis or (mended := diagnosis.estimator.without(cause)) == diagnosis.estimator:
        return True
    for updates in (*found.true_critic, *found.wrong_critic):
        line = Timeline(updates.rollouts)
        faulty, repaired = (estimator.mean(line).columns[0] for estimator in (diagnosis.estimator, mended))
        if norm(faulty - repaired) > 1e-9 * max(norm(faulty), norm(repaired)) + DOUBLE * updates.terms:
            return True
    return False
