import numpy as np
import pytest

from mdpcheck.models import InputError, Rational, backup, exact, from_rows, random_mdps, solve
from mdpcheck.models.agents import TLearning, Training, train
from mdpcheck.models.agents.tlearning import backup_rule, localities, model_rule, true_model

COIN = from_rows([("s0", "a", "s0", "1/2", 1), ("s0", "a", "s1", "1/2", 1), ("s1", "a", "s0")], "1/2")


def after(count, agent, mdp, **options):
    training = Training(agent, mdp, **options)
    training.run_steps(count)
    return training


def test_the_rules_run_on_rationals():
    mdp = random_mdps(None, 3, 2, family="mixed", exact=True)
    q, row = exact([[1, 2], [0, -1], [3, 3]]), exact([1, 0])
    wanted = backup(mdp, q.max(1))
    backup_rule(q, exact([0, 0, 0]), true_model(mdp), mdp.rewards, localities(3), mdp.gamma)
    model_rule(row, exact([0, 1]), Rational("1/3"))
    assert (q == wanted).all()
    assert row.tolist() == [Rational("1/3"), Rational("2/3")]


@pytest.mark.parametrize("options", [{}, {"sweeps": 1}, {"batch": 7, "period": 50}, {"learns_reward": True}])
def test_it_reaches_the_optimum(options):
    mdp = random_mdps(None, 3, 2, family="mixed", gamma=0.6, seed=1)
    memory = after(100_000, TLearning(epsilon=0.5, **options), mdp).memory
    assert abs(memory.q - solve(mdp).q).max() < 0.02
    assert TLearning.true_error(memory, mdp) < 0.03
    np.testing.assert_allclose(memory.model.sum(-1), 1)


@pytest.mark.parametrize(("batch", "variance"), [(1, 1 / 12), (4, 1 / 48)])
def test_a_constant_beta_keeps_its_variance(batch, variance):
    mdp = from_rows([("s0", "a", "s0", "1/2"), ("s0", "a", "end", "1/2")], "1/2")
    model = after(200, TLearning(beta=0.5, batch=batch, period=1000), mdp, runs=20_000).memory.model
    assert model[:, 0, 0, 0].var() == pytest.approx(variance, rel=0.05)


def test_the_tracked_error_is_the_noise_of_a_batch():
    assert TLearning.tracked_error(after(20_000, TLearning(), COIN).memory) == pytest.approx(1 / 4, abs=0.01)


def test_a_locality_matters_only_if_it_drops_mass():
    whole, enough, short = (
        after(50_000, TLearning(locality=locality), COIN).memory.q[0, 0, 0]
        for locality in (None, lambda s: [0, 1 - s], lambda s: [0])
    )
    assert whole == enough == pytest.approx(8 / 5, abs=0.02)
    assert short == pytest.approx(2 / 3, abs=0.02)


def test_a_new_reward_changes_the_policy_before_any_new_step():
    mdp = random_mdps(None, 4, 3, family="deterministic", seed=5)
    full, lazy = (after(5000, TLearning(epsilon=1, sweeps=sweeps), mdp, steps=5) for sweeps in (None, 1))
    best = solve(mdp.replace(rewards=-mdp.rewards))
    for training in full, lazy:
        training.swap_rewards(-mdp.rewards)
    assert (full.policy[0] == best.policy).all()
    np.testing.assert_allclose(full.memory.q[0], best.q, atol=1e-7)
    assert lazy.policy.any()
    assert abs(lazy.memory.q[0] - best.q).max() > 1


def test_a_bonus_explores_where_greed_does_not():
    mdp = from_rows([("s0", "stay", "s0", 1, "1/10"), ("s0", "go", "s1"), ("s1", "stay", "s1", 1, 1)], "9/10")
    greedy, curious = (train(TLearning(epsilon=0, bonus=bonus), mdp, episodes=20, steps=20) for bonus in (0, 1))
    assert greedy.policy[0, 0].tolist() == [1, 0]
    np.testing.assert_allclose(curious.memory.q[0], solve(mdp.rounded).q, rtol=1e-7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TLearning(sweeps=0), "sweeps must be a whole number"),
        (lambda: Training(TLearning(locality=lambda s: [2]), COIN), "locality of state 0 must be .* 0 to 1; got 2"),
        (lambda: Training(TLearning(), COIN.replace(gamma=1)), "give a number of sweeps"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
