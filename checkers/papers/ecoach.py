"""E-COACH's expected update and its four theorems (§3 to §5)."""

import numpy as np

from ...models import MDP, Array, Softmax, evaluate, policy_gradient, uniform
from ...models.agents import Coach, ECoach, enumerated_move, enumerated_update, episode_update, expected_update
from ...models.arithmetic import Scalar, like
from ...models.trajectories import count_paths, paths
from ..claims import Case, Comparison, Integer, Number, Policy, assume, at_most, claim, equal, less_than
from ..ledger import BEST_POLICY, Example, Kind, Population, Searched, Trial, task
from .ecoach_paper import ECOACH
from .shared_policy import coin, logistic

FROZEN = "θ is frozen within the episode."
FEW_PATHS = 32


@claim(gamma=(0, 0.9), states=(1, 3), inputs={"policy": Policy(positive=True), "steps": Integer(1, 30)}, cases=600)
def tends_to_the_gradient(mdp: MDP, policy: Array, steps: int) -> Comparison:
    """Over H steps, E-COACH's mean update is within max|R|·γ^H·(H + 1 − Hγ)/(1 − γ)² of ∇ρ, entry by entry."""
    softmax, gamma = Softmax.at(policy), mdp.gamma
    route = enumerated_update if count_paths(mdp, policy, steps) <= FEW_PATHS else expected_update
    update, gradient = route(ECoach(), mdp, softmax, horizon=steps), policy_gradient(mdp, softmax)
    tail = abs(mdp.rewards).max() * gamma**steps * (steps + 1 - steps * gamma) / (1 - gamma) ** 2
    return at_most(abs(update - gradient), tail, update=update, gradient=gradient)


@claim(cases=2_000)
def objective_is_the_value(mdp: MDP, policy: Array) -> Comparison:
    """Σ_s d(s) Σ_a π(a | s) R(s, a) is the value of the start."""
    values = evaluate(mdp, policy)
    return equal(values.visitation @ (policy * mdp.rewards).sum(-1), values.objective)


def _online_and_frozen(mdp: MDP, alpha: Scalar, steps: int) -> tuple[Scalar, Scalar]:
    """The mean move from θ = 0, where every state takes its first action with the chance 1/2 + θ."""

    def linear(theta: Array) -> tuple[Array, Array]:
        policy = coin(mdp, theta[0] + 0.5)
        return policy, (np.array([1, -1]) / policy)[..., None]

    online = enumerated_move(ECoach(alpha=alpha), mdp, linear, [0], horizon=steps)[0]
    return online, 4 * alpha * policy_gradient(mdp, logistic(mdp), steps)[0]  # That p moves 4 times as fast.


@claim(states=(1, 2), actions=2, inputs={"alpha": Number(0, "1/5")})
def alpha_only_scales(mdp: MDP, alpha: Scalar) -> Comparison:
    """Over two steps, Algorithm 1 moves θ on average by α times the frozen update, where π(first action) = 1/2 + θ."""
    online, frozen = _online_and_frozen(mdp, alpha, 2)
    return equal(online, frozen, online=online, frozen=frozen)


@claim(states=(1, 2), actions=2, inputs={"digits": Integer(2, 5), "steps": Integer(1, 3)}, cases=200)
def online_is_nearly_frozen(mdp: MDP, digits: int, steps: int) -> Comparison:
    """With α = 10^−digits and π(first action) = 1/2 + θ, the online and frozen mean moves differ by at most 300α²."""
    # |θ| ≤ 2α after one step and 7.5α after two. That shifts the chances of the paths by 19α in all, on moves of
    # at most 12α, and changes the scores within a move by 58α² in all.
    alpha = like(1, mdp.rewards)[()] / 10**digits
    online, frozen = _online_and_frozen(mdp, alpha, steps)
    return at_most(abs(online - frozen) / alpha**2, 300, online=online, frozen=frozen)


@claim(states=2, actions=2, families="acyclic", unavailable=True)
def rests_at_the_maximiser(mdp: MDP) -> Comparison:
    """Where θ = 0 is the best shared logistic policy, no episode moves θ from it."""
    softmax = logistic(mdp)
    # ρ is a quadratic in p here, so these two lines make p = 1/2 its only maximiser.
    assume(equal(policy_gradient(mdp, softmax), 0))
    assume(less_than(evaluate(mdp, coin(mdp, 0)).objective, evaluate(mdp, softmax).objective))
    scores, every = softmax.scores(mdp), list(paths(mdp, softmax))
    steps = np.array([episode_update(ECoach(), scores[x.states, x.actions], x.rewards, mdp.gamma)[0] for x in every])
    chances = np.array([x.probability for x in every])
    return equal(chances @ steps**2, 0, **{"chance of each path": chances, "its step, per unit α": steps})


@claim(gamma=1, families="acyclic", states=(1, 3), actions=2, cases=200)
def is_coach_without_discounts(mdp: MDP, policy: Array) -> Comparison:
    """At γ = 1, E-COACH has the mean update of COACH with λ = 1."""
    softmax = Softmax.at(policy)
    return equal(enumerated_update(ECoach(), mdp, softmax), enumerated_update(Coach(lam=1), mdp, softmax))


LEARNER = ECoach(alpha=0.005, anneal=0.6, delay=20_000)
TABULAR = "A tabular softmax, steps that decay, and a start that gives every state a chance."
ONE_CHOICE = task("1/2", s0={"a": (0, "s1")}, s1={"a": (1, "end"), "b": (-1, "end")})

ENTRIES = (
    ECOACH.tested(
        "ecoach.coach-at-one",
        "§1",
        "Apart from the factor γ^t, E-COACH is COACH with λ = 1.",
        Searched(is_coach_without_discounts),
        reading=f"Their mean updates agree at γ = 1. {FROZEN}",
    ),
    ECOACH.proved(
        "ecoach.trace-sum",
        "§3",
        "The sum of an episode's trace updates reorders into scores times returns.",
        reading="Any length L, and any decay λ of the trace; E-COACH has λ = 1.",
    ),
    ECOACH.proved(
        "ecoach.reinforce",
        "§3.1",
        "An episode's update equals REINFORCE's.",
        reading=f"Path by path, which is more than the paper needs. {FROZEN}",
    ),
    ECOACH.refuted(
        "ecoach.expansion",
        "§3",
        "E[θ_{L+1}] = Σ_{t≤L} γ^t E[score·Q^π], also where the trainer stops the episode at L.",
        Example(
            Case(task("1/2", s0={"stay": (1, "s0"), "exit": ("5/4", "end")}), {"policy": uniform, "L": 0}),
            ("-1/16", "1/8"),
            "Stopped after one step, the agent sees only that exit pays more, while Q^π also counts what staying "
            "earns later. The two have opposite signs.",
        ),
        Kind.HYPOTHESIS,
        "ecoach.expansion-truncated",
        reading=f"L is the paper's pre-decided stopping time. {FROZEN}",
        note="It holds once every path has ended by L, and in the limit, which is all that Theorem 1 uses.",
    ),
    ECOACH.proved(
        "ecoach.expansion-truncated",
        "§3",
        "E[θ_{L+1}] = Σ_{t≤L} γ^t E[score·Q_{L−t+1}], where Q_k looks k steps ahead.",
        reading=FROZEN,
        note="That is the gradient of the return over L + 1 steps.",
    ),
    ECOACH.tested(
        "ecoach.expansion-limit",
        "§3",
        "As L grows the mean update tends to ∇ρ, with an error of O(L·γ^L).",
        Searched(tends_to_the_gradient),
        reading=f"A tabular softmax, whose trace grows by at most 1 a step: that gives the constant. {FROZEN}",
    ),
    ECOACH.tested(
        "ecoach.objective",
        "§3.1",
        "ρ = Σ_s d(s) Σ_a π(a | s) R(s, a) is the expected discounted return.",
        Searched(objective_is_the_value),
        reading="d is the unnormalised discounted visitation.",
    ),
    ECOACH.proved(
        "ecoach.policy-gradient",
        "§3.1",
        "∇ρ = Σ_s d(s) Σ_a ∇π(a | s) Q^π(s, a).",
        reading="d is the unnormalised discounted visitation.",
    ),
    ECOACH.refuted(
        "ecoach.online-linear",
        "§3",
        "By linearity, α only scales the expected update.",
        Example(
            Case(task("1/2", s0={"a": (1, "s0"), "b": (0, "s0")}), {"alpha": "1/10"}),
            ("4/25", "3/20"),
            "The first step changes the policy that takes the second. Over two steps θ moves on average by "
            "3α/2 + α², and by 3α/2 if it is frozen.",
            alpha_only_scales,
        ),
        Kind.HYPOTHESIS,
        "ecoach.online-second-order",
        reading="Algorithm 1 as printed, which moves θ at every step.",
        note="It is true if θ is frozen within the episode, as the proof tacitly has it.",
    ),
    ECOACH.tested(
        "ecoach.online-second-order",
        "§3",
        "Moving θ at every step changes the expected update by only O(α²).",
        Searched(online_is_nearly_frozen),
        reading="Up to three steps, rewards in [−1, 1] and α from 10⁻⁵ to 10⁻², for which 300α² is a bound.",
    ),
    ECOACH.tested(
        "ecoach.theorem1",
        "§3, Theorem 1",
        "E-COACH converges to the optimum under reward feedback.",
        Trial(LEARNER, BEST_POLICY, 150_000),
        reading=TABULAR,
        note="The paper claims only a local optimum or a saddle point, and does not say that α decays.",
    ),
    ECOACH.witnessed(
        "ecoach.constant-step",
        "§3, Theorem 1",
        "With a constant α, as in Algorithm 1, θ need not converge.",
        Example(
            Case(task("1/2", s0={"a": (1, "s1"), "b": (1, "end")}, s1={"a": (0, "end"), "b": (1, "end")})),
            ("1/4", 0),
            "At the maximiser θ = 0 every episode moves θ by α/2, up or down. Steps are continuous in θ, so they "
            "stay large near it, and θ cannot settle there. Everywhere else the drift p(1 − p)(1 − 2p)/2 pushes "
            "θ back towards 0.",
            rests_at_the_maximiser,
        ),
        reading=f"One logistic parameter for all states, with p the chance of the first action. {FROZEN}",
    ),
    ECOACH.refuted(
        "ecoach.theorem2",
        "§4.1, Theorem 2",
        "V* − V^{π2} ≤ Wδ, with W = max(|V*|, |V^min|) at the start state.",
        Example(
            Case(ONE_CHOICE, {"policy": uniform}),
            ("1/2", "1/4"),
            "The only choice comes one step after the start, so W and δ each carry a factor γ, and the gap carries "
            "only one. The gap is 1/γ times the bound.",
        ),
        Kind.FALSE,
        "ecoach.theorem2-all-states",
        reading="δ = Σ_s d^{π*}(s)·‖π*(s) − π2(s)‖₁, with d unnormalised as in §3.1.",
        note="The proof bounds Q(s, a) by W at every state, but W speaks only of the start. Its conclusion, "
        "that the gap vanishes with δ, stands.",
    ),
    ECOACH.refuted(
        "ecoach.theorem2-normalised",
        "§4.1, Theorem 2",
        "V* − V^{π2} ≤ Wδ, where δ is a mean over states.",
        Example(
            Case(task("3/4", s0={"stay": (1, "s0"), "exit": (0, "end")}), {"policy": [["9/10", "1/10"]]}),
            ("16/13", "4/5"),
            "A small chance of leaving is taken again at every step, and a mean over states counts it only once.",
        ),
        Kind.FALSE,
        "ecoach.theorem2-all-states",
        reading="The other reading of E_{s∼d}: d is scaled to sum to 1.",
    ),
    ECOACH.proved(
        "ecoach.performance-difference",
        "§4.1",
        "V^π − V^{π2} = Σ_s d^π(s) Σ_a (π − π2)(a | s) Q^{π2}(s, a).",
        reading="The identity that the proof of Theorem 2 builds from hybrid policies.",
        note="The paper's indices of those policies are off by one, which does no harm.",
    ),
    ECOACH.proved(
        "ecoach.theorem2-all-states",
        "§4.1, Theorem 2",
        "0 ≤ V* − V^{π2} ≤ δ·max_s W(s).",
        attained=Case(ONE_CHOICE, {"policy": uniform}),
        reading="W(s) = max(|V*(s)|, |V^min(s)|), and d is unnormalised. This is the nearest repair.",
    ),
    ECOACH.proved(
        "ecoach.theorem2-span",
        "§4.1, Theorem 2",
        "V* − V^{π2} ≤ (δ/2)·max_s (max_a Q^{π2}(s, a) − min_a Q^{π2}(s, a)).",
        attained=Case(ONE_CHOICE, {"policy": uniform}),
        reading="A sharper repair, with d unnormalised.",
    ),
    ECOACH.proved(
        "ecoach.theorem3",
        "§4.2, Theorem 3",
        "Under 0/1 policy feedback the target is the only policy that is optimal at every state, with value 1/(1 − γ).",
        reading="The task never ends, as in §2.",
        note="Theorem 2 carries this over to R only if the target is optimal for R.",
    ),
    ECOACH.refuted(
        "ecoach.theorem3-terminating",
        "§4.2, Theorem 3",
        "The target is optimal for 0/1 policy feedback where episodes can end, too.",
        Example(
            Case(task("2/3", s0={"a": (0, "end"), "b": (0, "s1")}, s1={"a": (0, "s0")}), {"target": [[1, 0], [1, 0]]}),
            ("6/5", 1),
            "The target ends the episode and is praised once. Going round the loop is praised at every other step, "
            "for ever, and earns more.",
        ),
        Kind.HYPOTHESIS,
        "ecoach.theorem3-shifted",
        reading="The setting of §2 has no endings, but Algorithm 1 and the grid of Figure 1 are episodic.",
    ),
    ECOACH.proved(
        "ecoach.theorem3-shifted",
        "§4.2, Theorem 3",
        "Under 0/−1 policy feedback, in any task, the target is the only policy that is optimal at every state.",
        reading="Episodes may end.",
    ),
    ECOACH.tested(
        "ecoach.theorem3-training",
        "§4.2, Theorem 3",
        "E-COACH converges to the target under 0/1 policy feedback.",
        Trial(LEARNER, BEST_POLICY, 50_000, "policy", Population(gamma=0.5, ending=0), cut_off=10),
        reading=f"{TABULAR} The task never ends, and the trainer stops each episode after 10 steps.",
    ),
    ECOACH.proved(
        "ecoach.advantage-mean",
        "§5",
        "The advantage has mean 0 at each state, and a baseline that depends only on the state adds nothing.",
    ),
    ECOACH.proved(
        "ecoach.theorem4",
        "§5, Theorem 4",
        "Under advantage feedback, E[θ_{L+1}] = Σ_{t≤L} γ^t E[score·Q^π].",
        reading=FROZEN,
        note="Unlike the expansion for reward feedback, this one is exact at every L.",
    ),
    ECOACH.tested(
        "ecoach.theorem4-training",
        "§5, Theorem 4",
        "E-COACH converges to the optimum under advantage feedback.",
        Trial(LEARNER, BEST_POLICY, 100_000, "advantage", runs=50, refresh=2_000),
        reading=TABULAR,
    ),
)
