"""The whole message of each refusal, as a user reads it: the place, the cause and what to do."""

import numpy as np
import pytest

from mdpcheck.models import (
    MDP,
    InputError,
    Regulariser,
    Softmax,
    TimeVarying,
    backup,
    entropy,
    evaluate,
    evaluate_average,
    from_rows,
    greedy,
    kl_divergence,
    markov_chain,
    policy_gradient,
    random_mdps,
    solve,
    span,
    total_variation,
)

P, R, HALVES = np.full((2, 2, 2), 0.5), np.zeros((2, 2)), np.full((2, 2), 0.5)
NAMES = {"states": ["home", "away"], "actions": ["rest", "go"]}
ONE, BATCH = MDP(P, R, 0.5, **NAMES), MDP([P] * 3, R, 0.5, **NAMES)
PARTIAL = MDP(P, R, 0.5, available=[[1, 1], [1, 0]], **NAMES)
LOOP, HUGE = from_rows([("a", "go", "b"), ("b", "go", "b", 1, 1)], 1), MDP([[[1]]], [[1e308]], 0.9)
SOFT, FLAT = Regulariser(entropy=1), Softmax(R)
NEEDS = "but this MDP needs (2, 2)"
ON_A_LOOP = "at γ = 1 the total reward is undefined: state 'b' lies on a loop that"
TOO_LARGE = "the result is too large for floats:"

REFUSALS = {
    "state 'away': it offers no action; to end there, mark the way in with ends=":
        lambda: MDP(P, R, 1, available=[[1, 0], [0, 0]], **NAMES),
    "MDP [1] of the batch, state 's0': it offers no action; to end there, mark the way in with ends=":
        lambda: MDP([P, P], R, 1, available=[[[1, 0], [1, 0]], [[0, 0], [1, 1]]]),
    "state 's0', action 'a0': the probabilities sum to 2, not 1 (termination goes in ends=)": lambda: MDP(2 * P, R, 1),
    "with a reward for each successor, each row of transitions must sum to 1 by itself":
        lambda: MDP(P / 2, P, 1, ends=HALVES),
    "gamma must be one number, also for a batch; got shape (1,)": lambda: ONE.replace(gamma=[1]),
    "the rewards depend on the successor, so new transitions need new rewards too":
        lambda: MDP(P, P * [1, 2], 1).replace(transitions=P),
    "state 'home', action 'rest': the reward is nan; to rule an action out, use available=":
        lambda: ONE.replace(rewards=R * np.nan),
    "state 'b', action 'y': the reward is inf; to rule an action out, use available=":
        lambda: from_rows([("a", "x", "b"), ("b", "y", "a", 1, np.inf)], 1, exact=False),
    "state 'b', action 'y': -1 is not a probability": lambda: from_rows([("a", "x", "b"), ("b", "y", "a", -1)], 1),
    "there are no transitions": lambda: from_rows([], 1),
    "the start state 'end' is terminal": lambda: from_rows([("a", "x", "end")], 1, {"end": 1}),
    "state 'a', action 'x': unknown successor 'b'. Choose from a, end. A successor needs rows, or to be listed as "
    "terminal.": lambda: from_rows([("a", "x", "b")], 1),
    "expected an MDP, got 'figure2'. Build one with MDP(...), or read one with load(...)": lambda: solve("figure2"),
    "this needs one MDP, not a batch: index the batch first, as in mdps[0]": lambda: BATCH.outcomes,
    "optimal_actions is for one MDP. For a batch, read the array `optimal`": lambda: solve(BATCH).optimal_actions,
    "an acyclic MDP cannot be continuing": lambda: random_mdps(family=("acyclic", "continuing")),
    "the count, states and actions must be positive whole numbers; got (1, 0, 2)": lambda: random_mdps(states=0),

    f"q has shape (2,), {NEEDS}": lambda: greedy(ONE, [1, 2]),
    "state 'away', action 'rest': q is nan": lambda: greedy(ONE, [[0, 0], [np.nan, 0]]),
    "v has shape (3,), but this MDP has 2 states": lambda: backup(ONE, [1, 2, 3]),
    "the policy at state 'away': the probabilities sum to 1.5, not 1": lambda: evaluate(ONE, [[1, 0], [1, 0.5]]),
    "the policy at state 'home': the probabilities sum to 0, not 1": lambda: evaluate_average(ONE, [[0, 0], [1, 0]]),
    "state 'away', action 'go': the policy takes it, but it is not available": lambda: evaluate(PARTIAL, HALVES),
    "theta and the features must be finite": lambda: evaluate(ONE, Softmax([[0, np.inf], [0, 0]])),
    "features must be [..., states, actions, D] with theta [..., D]; got (2, 2) and (2,)": lambda: Softmax([0, 0], R),
    "features must be [..., states, actions, D] with theta [..., D]; got (2, 2, 2) and (1,)": lambda: Softmax([0], P),
    "a gradient needs parameters: pass Softmax(theta), or Softmax.at(policy)": lambda: policy_gradient(ONE, HALVES),
    "the horizon must be a whole number from 1 to 100,000; got 0": lambda: solve(ONE, 0),
    "the horizon must be a whole number from 1 to 100,000; got 2.0": lambda: policy_gradient(ONE, FLAT, 2.0),

    "the policy must be the same at every step here; only evaluate and policy_gradient take a TimeVarying":
        lambda: markov_chain(ONE, TimeVarying([HALVES])),
    "TimeVarying takes an array [..., steps, states, actions] or a list of policies, such as "
    "[Softmax(x) for x in theta]; got []": lambda: TimeVarying([]),
    "there are 2 policies and 2 steps. For one policy a step, wrap them in TimeVarying. For a batch, add an axis, so "
    "that the shape is (1, 2, 2, 2).": lambda: evaluate(ONE, P, 2),
    "the steps of a policy must have one batch shape; got (1,) and (2,)":
        lambda: evaluate(ONE, TimeVarying([P, P[:1]])),
    "for a gradient, every step's theta must have the same shape":
        lambda: policy_gradient(ONE, TimeVarying([FLAT, Softmax([0, 0], P)])),
    "100,000 steps of 504 entries each are more than 50,000,000 to keep":
        lambda: evaluate(random_mdps(126, 2, 2), TimeVarying([FLAT] * 100_000)),
    "by_step needs a horizon": lambda: solve(ONE).by_step,

    f"{ON_A_LOOP} never ends and keeps paying. Use γ < 1 or a horizon.": lambda: evaluate(LOOP, [[1], [1]]),
    f"{ON_A_LOOP} no policy leaves and that keeps paying. Use γ < 1 or a horizon.": lambda: solve(LOOP),
    "the undiscounted visits are infinite: the episode never ends from state 'b'. Give a horizon.":
        lambda: evaluate(LOOP.replace(rewards=[[0], [0]]), [[1], [1]]).visitation,
    f"{TOO_LARGE} compute it exactly, or scale the rewards down": lambda: solve(HUGE),
    f"{TOO_LARGE} scale the rewards down": lambda: solve(HUGE, 9, regulariser=SOFT),

    "regulariser= takes a Regulariser(entropy=, kl=, reference=); got 1": lambda: solve(ONE, regulariser=1),
    "the weight kl= must be finite and at least 0; got inf": lambda: Regulariser(kl=np.inf),
    "a weight has shape (2,), but the batch of MDPs has (3,)": lambda: solve(BATCH, regulariser=Regulariser(kl=[1, 2])),
    "in one batch, entropy + kl must be positive for every case, or 0 for every case":
        lambda: solve(BATCH, regulariser=Regulariser(kl=[1, 0, 1])),
    f"the reference has shape (3, 2, 2), {NEEDS}":
        lambda: solve(ONE, regulariser=Regulariser(kl=1, reference=[HALVES] * 3)),
    "state 'home', action 'go': the policy takes it and the reference never does, so the KL is infinite":
        lambda: evaluate(ONE, HALVES, regulariser=Regulariser(kl=1, reference=[[1, 0], [1, 0]])),
    "at γ = 1 a regularised optimum needs episodes that can end, and none can from state 'b'. Use γ < 1 or a horizon.":
        lambda: solve(LOOP, regulariser=SOFT),
    "at γ = 1 the regularised optimum is unbounded, or beyond floats: the better a policy is, the longer it puts off "
    "the end. Use γ < 1, a horizon or smaller weights.":
        lambda: solve(MDP([[[1], [0]]], [[0, 0]], 1, ends=[[0, 1]]), regulariser=SOFT),

    "kl_divergence needs arrays whose last axes have one length; got (2,) and (1,)": lambda: kl_divergence([1, 0], [1]),
    "total_variation needs arrays whose last axes have one length; got (3, 2) and (2, 2)":
        lambda: total_variation(np.ones((3, 2)), R),
    "entropy needs arrays whose last axes have one length; got ()": lambda: entropy(1),
    "span needs arrays whose last axes have one length; got (0,)": lambda: span([]),
}  # fmt: skip


@pytest.mark.parametrize("message", REFUSALS, ids=lambda message: message[:60])
def test_the_refusal_says_it_all(message):
    with pytest.raises(InputError) as refusal:
        REFUSALS[message]()
    assert str(refusal.value) == message
