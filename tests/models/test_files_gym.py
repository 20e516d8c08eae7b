import sys
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from mdpcheck.models import InputError, evaluate, load, solve, to_rows
from mdpcheck.models.files import load_with_notes


@pytest.mark.parametrize(
    ("name", "gamma", "horizon", "value"),
    [
        ("FrozenLake-v1", 0.99, None, 0.5420259320),
        ("FrozenLake-v1", 1, None, 14 / 17),
        ("FrozenLake-v1", 1, 100, 0.7441902878),
        ("CliffWalking-v1", 0.99, None, -12.2478977001),
        ("CliffWalking-v1", 1, None, -13),
        ("Taxi-v4", 0.99, None, 6.3274643149),
        ("Taxi-v4", 1, None, 7.93),
    ],
)
def test_known_values(name, gamma, horizon, value):
    assert solve(load(f"gym:{name}", gamma=gamma), horizon).objective == pytest.approx(value, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "value"), [("FrozenLake-v1", "14/17"), ("CliffWalking-v1", -13), ("Taxi-v4", "793/100")]
)
def test_exact_total_rewards(name, value):
    assert solve(load(f"gym:{name}", gamma=1, exact=True)).objective == Fraction(value)


def test_termination_belongs_to_the_transition():
    assert solve(load("gym:Taxi-v4", gamma=0.9)).objective == pytest.approx(-1.263, abs=5e-4)  # 22.19 if ignored.


def test_both_roundings_of_a_third_are_a_third():
    assert set(load("gym:FrozenLake-v1", gamma=1, exact=True).outcomes.probability) == {Fraction(1, 3), 1}


@pytest.mark.parametrize("exact", [False, True])
def test_tied_actions_are_all_listed(exact):
    assert solve(load("gym:FrozenLake-v1", gamma="0.99", exact=exact)).optimal_actions["6"] == ("0", "2")


def test_the_returned_policy_earns_the_value_where_another_tied_one_does_not():
    mdp = load("gym:FrozenLake-v1", gamma=1, exact=True)
    solution = solve(mdp)
    last_tied = np.eye(4, dtype=int)[3 - solution.optimal[:, ::-1].argmax(-1)]
    assert (evaluate(mdp, solution.policy).objective, evaluate(mdp, last_tied).objective) == (Fraction(14, 17), 0)


def test_a_repeated_successor_keeps_each_reward():
    rows = to_rows(load("gym:CliffWalkingSlippery-v1", gamma=1))
    assert sorted(row.reward for row in rows if row[:3] == ("36", "0", "36")) == [-100, -1]


@pytest.mark.parametrize(
    ("options", "value"),
    [
        (",is_slippery=false", Fraction(1, 2**5)),
        ("?is_slippery=False&map_name=8x8", Fraction(1, 2**13)),
        (",desc=[SG],success_rate=1/2,reward_schedule=[3,0,0]", 2),  # v = 3/2 + v/4
    ],
)
def test_options_reach_the_environment(options, value):
    assert solve(load(f"gym:FrozenLake-v1{options}", gamma="1/2", exact=True)).objective == value


def test_an_environment_or_its_table():
    env = gymnasium.make("CliffWalking-v1", max_episode_steps=7)
    whole, table = load_with_notes(env, gamma=1), load_with_notes(env.unwrapped.P, gamma=1)
    assert (whole.time_limit, whole.start_defaulted, whole.mdp.start.argmax()) == (7, False, 36)
    assert (table.start_defaulted, solve(table.mdp).v[36]) == (True, -13)


def test_a_table_keeps_the_order_of_its_numbers():
    mdp = load({1: {0: [(1.0, 2, 5, True)]}, 0: {0: [(1.0, 1, 1, False)]}}, gamma=1)
    assert (solve(mdp).v.tolist(), mdp.terminals) == ([6, 5], ("2",))


@pytest.mark.parametrize(
    ("options", "limit"),
    [("max_episode_steps=10", 10), ("max_episode_steps=-1", None), ("disable_env_checker=true,render_mode=None", 100)],
)
def test_the_options_of_make_itself(options, limit):
    loaded = load_with_notes(f"gym:FrozenLake-v1,{options}", gamma=1, exact=True)
    assert (loaded.time_limit, solve(loaded.mdp).objective) == (limit, Fraction(14, 17))


def test_the_shortest_time_limit_counts():
    assert load_with_notes(wrappers.TimeLimit(gymnasium.make("FrozenLake-v1"), 500), gamma=1).time_limit == 100


def changing(base, method, name="Mine"):
    return type(name, (base,), {method: lambda self, *args, **kwargs: None})


def patched(env):
    env.step = lambda action: None
    return env


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.RecordEpisodeStatistics,
        wrappers.FlattenObservation,
        wrappers.Autoreset,
        changing(gymnasium.Wrapper, "render"),
        changing(wrappers.OrderEnforcing, "close"),
        lambda _: changing(FrozenLakeEnv, "render")(),
    ],
)
def test_what_leaves_the_table_right_is_accepted(wrap):
    assert solve(load(wrap(gymnasium.make("FrozenLake-v1")), gamma=1)).objective == pytest.approx(14 / 17)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda env: wrappers.TransformReward(env, abs), "what TransformReward changes"),
        (lambda env: wrappers.RepeatAction(env, 3), "what RepeatAction changes"),
        (lambda env: wrappers.TimeLimit(wrappers.NormalizeReward(env), 5), "what NormalizeReward changes"),
        (lambda env: wrappers.DelayObservation(env, 1), "what DelayObservation changes"),
        (changing(gymnasium.Wrapper, "step"), "what Mine changes"),
        (changing(gymnasium.Wrapper, "step", "TimeLimit"), "what TimeLimit changes"),
        (changing(wrappers.OrderEnforcing, "reset"), "what Mine changes"),
        (changing(wrappers.FlattenObservation, "observation"), "what Mine changes"),
        (patched, "what TimeLimit changes"),
        (lambda env: patched(env.unwrapped), r"FrozenLakeEnv replaces the step\(\)"),
        (lambda _: changing(FrozenLakeEnv, "step")(), r"Mine replaces the step\(\)"),
        (lambda _: changing(FrozenLakeEnv, "reset")(), r"Mine replaces the reset\(\)"),
        (lambda env: gymnasium.vector.SyncVectorEnv([lambda: env]), "a vector of environments"),
    ],
)
def test_what_may_depart_from_the_table_is_refused(wrap, message):
    with pytest.raises(InputError, match=message):
        load(wrap(gymnasium.make("FrozenLake-v1")), gamma=1)


def test_an_environment_of_ones_own():
    class Base(gymnasium.Env):
        def step(self, action):
            raise NotImplementedError

    class Coin(Base):
        def __init__(self):
            self.P = {0: {0: [(1.0, 0, 3, True)]}}

        def step(self, action):
            return 0, 3, True, False, {}

    assert solve(load(Coin(), gamma=1)).objective == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Taxi", "Did you mean 'Taxi-v4'"),
        ("Blackjack-v1", "has no transition table"),
        ("Taxi-v4,fickle_passenger=true", "not in Taxi's transition table"),
        ("FrozenLake-v1,is_slipery=false", "Did you mean 'is_slippery'"),
        ("FrozenLake-v1,is_slippery=no", "must be true or false"),
        ("FrozenLake-v1,max_episode_steps=0", "must be a whole number above 0"),
        ("FrozenLake-v1,max_episode_step=9", "Did you mean 'max_episode_steps'"),
        ("FrozenLake-v1,8x8", "cannot read ',8x8'"),
        ("FrozenLake-v1,map_name=5x5", "Gymnasium cannot make it: KeyError"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(InputError, match=f"^gym:{name}: .*{message}"):
        load(f"gym:{name}", gamma=1)


def test_a_name_imports_no_module(tmp_path, monkeypatch):
    (tmp_path / "not_an_environment.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="unknown environment"):
        load("gym:not_an_environment:FrozenLake-v1", gamma=1)
    assert "not_an_environment" not in sys.modules


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(InputError, match="the gym extra"):
        load("gym:FrozenLake-v1", gamma=1)
