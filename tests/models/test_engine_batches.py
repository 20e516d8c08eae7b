"""Each result for a batch with two axes is that of its cases one at a time, in every kind of number."""

from operator import attrgetter

import numpy as np
import pytest

from mdpcheck.models import (
    MDP,
    Regulariser,
    Softmax,
    TimeVarying,
    approximate,
    ball_arithmetic,
    entropy,
    evaluate,
    evaluate_average,
    exact,
    kl_divergence,
    markov_chain,
    policy_gradient,
    random_mdps,
    random_policies,
    solve,
    solve_average,
    span,
    total_variation,
    worst,
)
from mdpcheck.models.arithmetic import BALLS

DRAWN = random_mdps(2, 3, 2, family=("sparse", "mixed"), gamma="3/4", seed=1, exact=True)
AVAILABLE = np.array([[[1, 1], [1, 0], [1, 1]], [[0, 1], [1, 1], [1, 1]]])
PARTS = (x[None] for x in (DRAWN.transitions, DRAWN.rewards * exact([[[1]], [[1000]]]), DRAWN.start, DRAWN.ends))
MDPS = MDP(next(PARTS), next(PARTS), "3/4", next(PARTS), ends=next(PARTS), available=AVAILABLE[None])
FEATURES = np.arange(12).reshape(3, 2, 2) ** 2 % 5
SOFT = Regulariser(entropy="1/2", kl="1/4")

VALUES, BEST = "v q advantage objective visitation", "v q objective optimal policy"
STEPS = "by_step.policy by_step.v by_step.q by_step.advantage by_step.visitation"
AVERAGE = "gain bias q advantage stationary objective policy"
RESULTS = {
    "values": (evaluate, VALUES),
    "values over a horizon": (lambda mdp, x: evaluate(mdp, x, 2), f"{VALUES} {STEPS}"),
    "values by step": (lambda mdp, x: evaluate(mdp, TimeVarying([x, Softmax.at(x)])), f"{VALUES} {STEPS}"),
    "soft values": (lambda mdp, x: evaluate(mdp, Softmax.at(x), 2, regulariser=SOFT), f"{VALUES} {STEPS}"),
    "best": (lambda mdp, _: solve(mdp), BEST),
    "worst": (lambda mdp, _: worst(mdp, 2), f"{BEST} {STEPS}"),
    "soft best": (lambda mdp, _: solve(mdp, regulariser=SOFT), BEST),
    "soft best over a horizon": (lambda mdp, _: solve(mdp, 2, regulariser=SOFT), f"{BEST} by_step.v"),
    "average": (evaluate_average, AVERAGE),
    "best average": (lambda mdp, _: solve_average(mdp), f"{AVERAGE} optimal"),
    "gradient": (lambda mdp, x: policy_gradient(mdp, Softmax.at(x, FEATURES)), "real"),
    "gradient by step": (lambda mdp, x: policy_gradient(mdp, TimeVarying([Softmax.at(x, FEATURES)] * 3)), "real"),
    "scores": (lambda mdp, x: Softmax.at(x, FEATURES).scores(mdp), "real"),
    "chain": (markov_chain, "real"),
    "divergence": (lambda _, x: kl_divergence(x, ["1/4", "3/4"]), "real"),
    "distance": (lambda _, x: total_variation(x, [1, 0]) + span(x), "real"),
    "entropy": (lambda _, x: entropy(x), "real"),
}


def assert_cases_agree(name, mdps, policies):
    """The single cases are exact wherever they can be, so they share no rounding with the batch."""
    compute, parts = RESULTS[name]
    together = compute(mdps, policies)
    for case in np.ndindex(MDPS.batch_shape):
        alone = compute(MDPS[case], random_policies(MDPS)[case])
        for part in map(attrgetter, parts.split()):
            assert approximate(part(together)[case]) == pytest.approx(approximate(part(alone)), abs=1e-9), part


@pytest.mark.parametrize("name", RESULTS)
def test_in_floats(name):
    assert_cases_agree(name, MDPS.to_float(), approximate(random_policies(MDPS)))


@pytest.mark.parametrize("name", RESULTS)
def test_in_rationals(name):
    assert_cases_agree(name, MDPS, random_policies(MDPS))


@pytest.mark.parametrize("name", ["values", "soft values", "best", "gradient", "chain", "divergence", "entropy"])
def test_in_balls(name):
    with ball_arithmetic():
        assert_cases_agree(name, MDPS, BALLS.array(random_policies(MDPS)))


@pytest.mark.parametrize("regulariser", [None, SOFT])
@pytest.mark.parametrize("horizon", [None, 2])
def test_a_solution_can_be_indexed_like_its_batch(regulariser, horizon):
    part, alone = (
        solve(MDPS, horizon, regulariser=regulariser)[0, 1],
        solve(MDPS[0, 1], horizon, regulariser=regulariser),
    )
    assert (type(part), part.optimal_actions) == (type(alone), alone.optimal_actions)
    for get in map(attrgetter, [*BEST.split(), *STEPS.split() * bool(horizon)]):
        assert approximate(get(part)) == pytest.approx(approximate(get(alone)))


def test_a_score_is_the_features_less_their_mean():
    policy = random_policies(MDPS)[0, 0]
    mean = (policy[..., None] * FEATURES).sum(1)
    assert (Softmax.at(policy, FEATURES).scores(MDPS[0, 0]) == FEATURES - mean[:, None]).all()
