"""Which scenarios an audit runs. By default, every one that the rule could tell from a single whole episode.

A rule that reads only `gamma`, `t`, `rewards` and `scores` cannot see where an episode ends, so it is meant for one.
A rule that reads `next_values` can bootstrap, so it is held to every way in which a rollout can stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...models import Array, InputError
from .measuring.agents import AgentRule
from .measuring.critics import with_wrong_critic
from .measuring.rules import RuleError, Subject, call_each, unless_refused
from .options import Expectation
from .probing.fields import FIELDS
from .probing.generators import ProbeGenerator
from .probing.probes import Goal, Probe, build_probe
from .probing.rollouts import Rollouts, enumerate_rollouts
from .probing.sampling import evenly_spaced
from .probing.scenarios import BOOTSTRAPS, ENDINGS, GROUPS, Scenario

TRIED = 9  # Rollouts of each scenario's first probe.
UNREAD = 8  # A rule that leaves no more fields than this unread has copied the rollout, as `replace` and JAX do.
# The fields whose use decides anything: which scenarios are run, or which estimators are tried.
_TELLING = ENDINGS | {"values", "q_values", "advantages", "behaviour_log_probs", "reference_log_probs"}


def _outcome(subject: Subject, rollouts: Rollouts) -> Array | BaseException:
    """The updates on a few of the rollouts. Or else the error, which is the rule's own if it raised one."""
    with unless_refused():
        try:
            return call_each(subject, rollouts, evenly_spaced(len(rollouts), TRIED))
        except RuleError as error:
            return error.__cause__ or error
    return InputError()


@dataclass(frozen=True, eq=False)
class Tryout:
    """A few calls of the rule in one scenario."""

    subject: Subject
    rollouts: Rollouts
    outcome: Array | BaseException

    @property
    def works(self) -> bool:
        return isinstance(self.outcome, np.ndarray) and bool(self.outcome.any())

    @property
    def is_declined(self) -> bool:
        """Whether the rule says that it is not meant for such a rollout."""
        return isinstance(self.outcome, AssertionError | NotImplementedError)

    def depends_on(self, name: str) -> bool:
        x = self.rollouts.column(name)
        changed = ~x if x.dtype == bool else 0 * x if name in GROUPS else x + np.cos(np.arange(x.size)).reshape(x.shape)
        after = _outcome(self.subject, self.rollouts.changed(**{name: changed}))
        return isinstance(self.outcome, np.ndarray) and not np.array_equal(after, self.outcome)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Coverage:
    scenarios: tuple[Scenario, ...]
    not_covered: tuple[str, ...]  # The others that the rule's layout can hold.
    uses: frozenset[str]  # The fields that the rule uses.


def _fields_used(subject: Subject, tryouts: Sequence[Tryout]) -> frozenset[str]:
    """Those that it reads or, if it reads them all, those that change its result."""
    if len(subject.reads) < len(FIELDS) - UNREAD:
        return frozenset(subject.reads)
    return frozenset(name for name in _TELLING if any(tryout.depends_on(name) for tryout in tryouts))


def _held(subject: Subject, names: Sequence[str], episodes: int | None) -> dict[str, Scenario]:
    """The scenarios that the rule's layout can hold, at the size asked for."""
    held = subject.layout.scenarios()
    if refused := [name for name in names if name not in (*held, "all")]:
        needs = f"a rule with {subject.layout.decorator} takes {', '.join(held)}"
        raise InputError(f"scenario {refused[0]!r} does not fit: {needs}. Scenario 'vector' needs @vectorised.")
    if episodes is None:
        return held
    if "group" in held:
        held["off-policy"] = held["group"].off_policy()
    if single := [name for name in names if name in held and not held[name].has_several_units]:
        raise InputError(f"scenario {single[0]!r} has no batch for --episodes to size. Try --scenario batch or group.")
    return {name: each.resized(episodes) if each.has_several_units else each for name, each in held.items()}


def cover(
    subject: Subject,
    names: Sequence[str] | None,
    episodes: int | None,
    expected: Expectation,
    goal: Goal,
    generator: ProbeGenerator,
    own: Probe | None,
) -> Coverage:
    """`names` are those that the user gave, and `own` their MDP, if any."""
    held, named = _held(subject, names or (), episodes), set(names or ())
    if isinstance(subject.rule, AgentRule):  # It is meant for whole episodes, and needs no watching.
        tryouts, uses = {}, frozenset[str]()
    else:
        tryouts = {name: _try_out(subject, each, goal, generator) for name, each in held.items()}
        uses = _fields_used(subject, [tryout for tryout in tryouts.values() if tryout.works])

    works_somewhere = any(tryout.works for tryout in tryouts.values())
    # A rule that works on a group and not on one episode compares episodes, as a leave-one-out baseline does.
    compares = "episode" in tryouts and not tryouts["episode"].works and tryouts["group"].works
    needs_several = episodes is not None or (compares and bool(uses & (ENDINGS | {"advantages"})))
    if needs_several and "group" in held:
        held["off-policy"] = held["group"].off_policy()

    def is_fit(name: str) -> bool:
        """Whether the rule is meant for such rollouts."""
        scenario = held[name]
        if needs_several and not scenario.has_several_units:  # A cut has several steps, but perhaps one episode.
            takes_any_number = episodes is None or (bool(uses & BOOTSTRAPS) and tryouts[name].works)
            return takes_any_number and scenario.spans_episodes and not uses & GROUPS
        if scenario.is_off_policy:
            return expected.needs_off_policy or "behaviour_log_probs" in uses
        return not (works_somewhere and tryouts[name].is_declined)

    def is_told(name: str) -> bool:
        """Whether the rule could tell them from one whole episode."""
        told_by = held[name].told_by
        return told_by is None or bool(told_by & uses) or name in ("off-policy", *["batch"] * needs_several)

    fit = [name for name in held if is_fit(name)] or [next(iter(held))]
    if "all" in named:
        chosen = {name for name in fit if own is None or _can_be_drawn(own, held[name])} | named
    elif named:
        chosen = named
    elif own is None:
        chosen = {name for name in fit if is_told(name)} or {fit[0]}
    else:  # The user's MDP may be too large for more than one.
        chosen = {"group" if fit[0] == "batch" else fit[0]}
    if expected.needs_off_policy:
        chosen.add("off-policy")
    scenarios = tuple(each for name, each in held.items() if name in chosen)
    return Coverage(scenarios, tuple(name for name in held if name not in chosen), uses)


def _can_be_drawn(own: Probe, scenario: Scenario) -> bool:
    """Several prompts' groups may have to be sampled, which an MDP with rare paths does not allow."""
    with unless_refused():
        for probe in own.in_scenario(scenario) if scenario.prompts > 1 else ():
            enumerate_rollouts(probe)
        return True
    return False


def _try_out(subject: Subject, scenario: Scenario, goal: Goal, generator: ProbeGenerator) -> Tryout:
    draw = generator.restarted(scenario.stops_early)
    probe = build_probe(draw.bounded(next(scenario.probes(draw))), scenario, goal)
    rollouts = with_wrong_critic(enumerate_rollouts(probe))
    return Tryout(subject, rollouts, _outcome(subject, rollouts))
