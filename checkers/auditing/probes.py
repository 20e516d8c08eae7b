"""A probe is an MDP, a policy and a way of collecting a rollout. Its reference is what a rule should average:

    E[Σ γ^t · score · Q^π], over the rollout's steps

It comes from the Bellman equations, and never from the rollouts that the rule is given.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ...models import MDP, Array, Softmax, evaluate, policy_gradient
from ...models.agents import weighted_update
from ...models.agents.feedback import feedback_mdp
from ...models.solvers.bellman import discounted_occupancies, visitation
from ...models.solvers.gradient import sum_of_scores

SCENARIOS = {  # Each with its numbers of whole episodes.
    "episode": (1,),
    "batch": (2, 3),
    "group": (2, 3),
    "time-limit": (1,),
    "cut": (1,),
    "time-limit-batch": (2,),
}
ON_REQUEST = (
    "time-limit-batch",
)  # Not part of "all", since a rule may fairly assume that only its last step is truncated.
SEVERAL = tuple(name for name, episodes in SCENARIOS.items() if max(episodes) > 1)
TIME_LIMITED = ("time-limit", "time-limit-batch")
STOPPED_EARLY = (*TIME_LIMITED, "cut")


@dataclass(frozen=True, eq=False)
class Probe:
    """`features` is [S, A, D], or None for one parameter to each state and action.

    `horizon` is the time limit, the length of a cut, or in the other scenarios the step at which every episode ends.
    """

    mdp: MDP
    policy: Array
    features: Array | None
    scenario: str = "episode"
    episodes: int = 1
    horizon: int | None = None
    feedback: str = "reward"

    @cached_property
    def softmax(self) -> Softmax:
        return Softmax.at(self.policy, self.features)

    @cached_property
    def task(self) -> MDP:
        """The MDP that pays what the rule is told."""
        return feedback_mdp(self.mdp, self.feedback, self.policy)

    @property
    def last_step(self) -> int | None:
        """The horizon, where it is part of the task."""
        return None if self.scenario in STOPPED_EARLY else self.horizon

    @property
    def size(self) -> int:
        """What a rule may divide by: the number of episodes, or of steps in a cut."""
        return self.horizon if self.scenario == "cut" and self.horizon else self.episodes

    @cached_property
    def q(self) -> Array:
        return evaluate(self.task, self.policy).q

    @cached_property
    def gradient(self) -> Array:
        """∇ρ, as a flat vector."""
        return policy_gradient(self.task, self.softmax, self.last_step).ravel()

    def reference(self, discounted: bool = True) -> Array:
        """Summed over the episodes, as a flat vector. Unless `discounted`, it leaves out γ^t."""
        task, weight = self.task, self.task.gamma if discounted else 1
        if self.scenario not in STOPPED_EARLY:
            if discounted:
                return self.episodes * self.gradient
            mean = weighted_update(task, self.softmax, task.rewards, weight, task.gamma, self.horizon)
            return self.episodes * mean.ravel()
        assert self.horizon is not None
        horizon = self.horizon

        def visits(mdp: MDP, policy: Array) -> list[Array]:
            weighted = mdp if discounted else mdp.replace(gamma=1)
            begins = _chances_of_beginning(mdp, policy, horizon) if self.scenario == "cut" else [1]
            parts = (np.asarray(c)[..., None] * visitation(weighted, policy, horizon - k) for k, c in enumerate(begins))
            return [np.asarray(sum(parts))]

        return self.episodes * sum_of_scores(task, self.softmax, None, visits).ravel()


def _chances_of_beginning(mdp: MDP, policy: Array, steps: int) -> list[object]:
    """For each step of a cut, the chance that an episode begins there: the renewal equation."""
    ending = (policy * mdp.ends).sum(-1)
    lasts = [(p_t * ending).sum(-1) for p_t in islice(discounted_occupancies(mdp.replace(gamma=1), policy), steps)]
    begins: list[object] = [1]
    for _ in range(steps - 1):
        begins.append(sum(chance * length for chance, length in zip(reversed(begins), lasts)))
    return begins
