import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdpcheck.models import (
    InputError,
    Softmax,
    Undefined,
    evaluate,
    figure2,
    from_rows,
    random_mdps,
    random_policies,
    uniform,
)
from mdpcheck.models.trajectories import count_paths, paths


@given(st.integers(0, 10**6), st.sampled_from([("sparse", "mixed"), "chain", "acyclic"]), st.integers(1, 3))
def test_paths_are_counted_and_their_mean_return_is_the_objective(seed, family, horizon):
    mdp = random_mdps(None, 3, 2, family=family, seed=seed, exact=True)
    policy = random_policies(mdp, seed)
    every = list(paths(mdp, policy, horizon))
    assert len(every) == count_paths(mdp, policy, horizon)
    assert sum(path.probability for path in every) == 1
    returns = (x.probability * sum(r * mdp.gamma**t for t, r in enumerate(x.rewards)) for x in every)
    assert sum(returns) == evaluate(mdp, policy, horizon).objective


def test_each_outcome_keeps_its_own_reward():
    mdp = from_rows([("s0", "a", "end", "1/4", 8), ("s0", "a", "s0", "3/4", 0)], 1)
    seen = [(str(x.probability), x.rewards.tolist(), x.terminated) for x in paths(mdp, horizon=2)]
    assert seen == [("1/4", [8], True), ("3/16", [0, 8], True), ("9/16", [0, 0], False)]


def test_a_cycle_needs_a_horizon_only_if_the_policy_can_take_it():
    mdp = from_rows([("s0", "stay", "s0"), ("s0", "exit", "end")], "1/2")
    assert count_paths(mdp, [[0, 1]]) == 1
    with pytest.raises(Undefined, match=r"infinitely many paths\. Give a horizon"):
        paths(mdp, uniform(mdp))


@pytest.mark.parametrize(("horizon", "size"), [(7, "8,388,608"), (100_000, r"over 1e\+15")])
def test_too_many_paths_are_refused_before_the_first(horizon, size):
    with pytest.raises(InputError, match=f"there are {size} paths, and at most 200,000"):
        paths(random_mdps(None, 4, 2), horizon=horizon)


def test_a_long_path_needs_no_recursion():
    (path,) = paths(from_rows([("s0", "a", "s0", 1, 1)], 1, exact=False), horizon=5000)
    assert np.sum(path.rewards) == 5000


def test_an_exact_mdp_takes_a_softmax_that_is_not_rational():
    softmax = Softmax([[np.log(3), 0], [0, 0], [0, 0]])
    assert count_paths(figure2(), softmax) == 2
    assert [path.probability for path in paths(figure2(), softmax)] == pytest.approx([3 / 4, 1 / 4])
