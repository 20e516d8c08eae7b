"""Scenarios: the ways in which a rollout is collected. A new one is a class here, listed in `SCENARIOS`.

Each lists its rollouts, counts them, chooses its probes and gives its reference, which is what a rule should average:

    E[Σ γ^t · score · Q^π], over the rollout's steps

The reference comes from the Bellman equations, and never from the rollouts that the rule is given.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, product

import numpy as np

from ...models import MDP, Array, InputError, Softmax, policy_gradient
from ...models.agents import weighted_update
from ...models.arithmetic import Scalar
from ...models.solvers.bellman import discounted_occupancies, visitation
from ...models.solvers.gradient import sum_of_scores
from ...models.trajectories import COUNTLESS, Path, count_paths, paths
from .generators import FAR, HALF, MIDDLE, SCALES, ProbeGenerator, ProbeSpec, levelled, nearly_certain, rewarded, scaled

MAX_ROLLOUTS = 100_000
MAX_STEPS = 2_000_000  # Over all the rollouts of one probe.
MAX_ENTRIES = 50_000_000  # Rollouts times parameters.
DEEPEST = 32  # Steps in the longest probe, unless the user gives a horizon.

Episodes = tuple[Path, ...]  # Of one rollout.


def refuse_large(rollouts: int, steps_each: int = 1, parameters: int = 1) -> None:
    size = f"{rollouts:,}" if rollouts < COUNTLESS else f"over {COUNTLESS:.0e}"
    for amount, limit, what in (
        (rollouts, MAX_ROLLOUTS, f"{size} rollouts"),
        (rollouts * steps_each, MAX_STEPS, f"{size} rollouts of up to {steps_each:,} steps, as a total of steps"),
        (rollouts * parameters, MAX_ENTRIES, f"{size} updates of {parameters:,} parameters, as a total of numbers"),
    ):
        if amount > limit:
            raise InputError(f"too large to enumerate: {what}; the limit is {limit:,}. Give a shorter horizon.")


class Scenario:
    """One whole episode. Every other scenario says how it differs from this one."""

    name = "episode"
    episodes: tuple[int, ...] = (1,)  # The numbers of episodes that its probes ask for.
    spans_episodes = False  # Whether one rollout may hold steps of several episodes.
    stops_early = False  # Whether the horizon stops the rollout while the task goes on. If not, it ends the task.
    truncates = False  # Whether `truncated` marks that stop.
    has_fixed_length = False  # Whether the number of steps is fixed, and not the number of episodes.
    is_in_all = True
    horizon_words = "episodes end at step"
    caveat = ""  # What a pass leaves unchecked.

    def starts(self, mdp: MDP) -> list[tuple[Scalar, MDP]]:
        """What is drawn once for a whole rollout: each chance, with the MDP that its episodes then run in."""
        return [(1, mdp)]

    def rollouts(
        self, mdp: MDP, policy: Array, episodes: int, horizon: int | None
    ) -> Iterator[tuple[Scalar, Episodes]]:
        """The episodes of each rollout, after the chance of their common start."""
        for chance, started in self.starts(mdp):
            yield from ((chance, each) for each in product(paths(started, policy, horizon), repeat=episodes))

    def count(self, mdp: MDP, policy: Array, episodes: int, horizon: int | None) -> int:
        return sum(count_paths(started, policy, horizon) ** episodes for _, started in self.starts(mdp))

    def reference(self, task: MDP, softmax: Softmax, horizon: int | None, discounted: bool) -> Array:
        """For one episode, or one cut. Unless `discounted`, it leaves out γ^t."""
        if discounted:
            return policy_gradient(task, softmax, horizon)
        return weighted_update(task, softmax, task.rewards, 1, task.gamma, horizon)

    def has_gradient_as_reference(self, discounted: bool) -> bool:
        return discounted and not self.stops_early

    def probes(self, draw: ProbeGenerator) -> Iterator[ProbeSpec]:
        """The first is small enough to print. Those with rewards of ordinary size come before the others."""
        yield draw.example()
        yield draw.tree(3, MIDDLE, starts=2, actions=3)
        yield draw.tree(6, FAR)
        yield draw.loop(5, MIDDLE)
        yield draw.tree(1, HALF, actions=4)
        yield nearly_certain(draw.tree(3, FAR, starts=2))
        yield rewarded(draw.tree(4, HALF), lambda _, reward: abs(reward))
        yield rewarded(draw.tree(4, HALF), lambda _, reward: -abs(reward))
        yield levelled(draw.ladder(10, FAR, slips=True))
        yield levelled(draw.ladder((draw.horizon or DEEPEST) + self.stops_early, FAR))
        yield from draw.every_size(lambda gamma: draw.ladder(6, gamma, slips=True))
        yield from draw.every_size(lambda gamma: draw.tree(3, gamma, starts=2))

    def screen(self, draw: ProbeGenerator) -> ProbeSpec:
        """One probe with a few dozen rollouts, on which every known fault shows."""
        return draw.tree(5, MIDDLE)

    def short_horizons(self, depth: int) -> Iterable[int | None]:
        """Those to try in looking for a witness, on an MDP whose episodes have up to `depth` steps."""
        return [None]


class Batch(Scenario):
    """Whole episodes, end to end."""

    name = "batch"
    episodes: tuple[int, ...] = (2, 3)
    spans_episodes = True

    def probes(self, draw: ProbeGenerator) -> Iterator[ProbeSpec]:
        few, many = min(self.episodes), max(self.episodes)
        yield replace(draw.example(), episodes=few)
        yield replace(draw.ladder(3, MIDDLE), episodes=many)
        yield replace(draw.tree(2, FAR, starts=2), episodes=few)
        yield replace(levelled(draw.ladder(7, FAR)), episodes=few)
        yield replace(draw.tree(3, MIDDLE), episodes=few)
        yield replace(draw.loop(3, HALF), episodes=few)
        yield replace(draw.tree(1, HALF, starts=2), episodes=many)
        yield replace(levelled(draw.ladder(5, FAR)), episodes=many)
        if draw.horizon:
            yield replace(levelled(draw.ladder(draw.horizon, FAR)), episodes=few)
        yield from (replace(spec, episodes=few) for spec in draw.every_size(lambda gamma: draw.ladder(5, gamma)))
        yield replace(scaled(draw.ladder(2, FAR, slips=True), SCALES[-1]), episodes=many)

    def screen(self, draw: ProbeGenerator) -> ProbeSpec:
        return replace(draw.ladder(6, MIDDLE, slips=True), episodes=min(self.episodes))


class Group(Batch):
    """A batch whose episodes share one start, as in GRPO."""

    name = "group"

    def starts(self, mdp: MDP) -> list[tuple[Scalar, MDP]]:
        return [(mdp.start[s], mdp.replace(start=int(s))) for s in np.flatnonzero(mdp.start > 0)]


class StoppedEarly(Scenario):
    """The reference holds only the steps before the horizon, each with the Q^π of the task that goes on."""

    stops_early = True

    def beginnings(self, mdp: MDP, policy: Array, horizon: int) -> list[Scalar]:
        """For each step from the first, the chance that an episode begins there."""
        return [1]

    def reference(self, task: MDP, softmax: Softmax, horizon: int | None, discounted: bool) -> Array:
        def visits(mdp: MDP, policy: Array) -> list[Array]:
            assert horizon is not None
            weighted, chances = mdp if discounted else mdp.replace(gamma=1), self.beginnings(mdp, policy, horizon)
            parts = (
                np.asarray(c)[..., None] * visitation(weighted, policy, horizon - k) for k, c in enumerate(chances)
            )
            return [np.asarray(sum(parts))]

        return sum_of_scores(task, softmax, None, visits)


class TimeLimit(StoppedEarly):
    """One episode, which is truncated if it reaches the horizon."""

    name = "time-limit"
    truncates = True
    horizon_words = "time limit"
    caveat = "Only the last step was ever truncated. If yours can come mid-rollout, add --scenario time-limit-batch."

    def short_horizons(self, depth: int) -> Iterable[int | None]:
        return range(1, max(2, depth))


class TimeLimitBatch(Batch, TimeLimit):
    name = "time-limit-batch"
    episodes = (2,)
    is_in_all = False  # A rule may fairly assume that only its last step is truncated.
    caveat = ""


class Cut(StoppedEarly):
    """A fixed number of steps, across the ends of episodes."""

    name = "cut"
    spans_episodes = has_fixed_length = True
    horizon_words = "cut after step"

    def rollouts(
        self, mdp: MDP, policy: Array, episodes: int, horizon: int | None
    ) -> Iterator[tuple[Scalar, Episodes]]:
        @cache
        def cuts(steps: int) -> list[Episodes]:
            if not steps:
                return [()]
            return [(path, *rest) for path in paths(mdp, policy, steps) for rest in cuts(steps - len(path.states))]

        return ((1, each) for each in cuts(horizon))

    def count(self, mdp: MDP, policy: Array, episodes: int, horizon: int | None) -> int:
        o = mdp.outcomes
        possible = policy.ravel()[o.pair] > 0
        source, successor, ends = o.pair[possible] // mdp.n_actions, o.successor[possible], o.ends[possible]
        running, count = (mdp.start > 0).astype(float), 0.0
        for _ in range(horizon or 0):
            if (count := running[source].sum()) >= COUNTLESS:
                break
            restarts = running[source[ends]].sum() * (mdp.start > 0)
            running = np.bincount(successor[~ends], running[source[~ends]], mdp.n_states) + restarts
        return int(count)

    def beginnings(self, mdp: MDP, policy: Array, horizon: int) -> list[Scalar]:
        """The renewal equation: b_0 = 1, and b_n = Σ_k Pr(an episode lasts k steps) · b_{n−k}."""
        ending, occupancies = (policy * mdp.ends).sum(-1), discounted_occupancies(mdp.replace(gamma=1), policy)
        lasts = [(p_t * ending).sum(-1) for p_t in islice(occupancies, horizon)]
        begins: list[Scalar] = [1]
        for _ in range(horizon - 1):
            begins.append(sum(chance * length for chance, length in zip(reversed(begins), lasts)))
        return begins

    def probes(self, draw: ProbeGenerator) -> Iterator[ProbeSpec]:
        yield draw.example(steps=3)
        yield draw.tree(3, MIDDLE, steps=3, starts=2)
        yield draw.ladder(3, FAR, steps=5, slips=True)
        yield draw.loop(5, MIDDLE)
        yield levelled(draw.ladder(8, FAR, steps=draw.horizon or 7))
        yield from draw.every_size(lambda gamma: draw.ladder(6, gamma, steps=5))

    def screen(self, draw: ProbeGenerator) -> ProbeSpec:
        return draw.ladder(4, MIDDLE, steps=5, slips=True)

    def short_horizons(self, depth: int) -> Iterable[int | None]:
        return [max(2, depth)]


EPISODE, TIME_LIMIT = Scenario(), TimeLimit()
SCENARIOS = {each.name: each for each in (EPISODE, Batch(), Group(), TIME_LIMIT, Cut(), TimeLimitBatch())}
