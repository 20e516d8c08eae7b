"""The rollouts that a rule is given, and the reference that it is held to."""

import numpy as np
import pytest

from mdpcheck.checkers import audit
from mdpcheck.checkers.auditing.generators import ProbeGenerator
from mdpcheck.checkers.auditing.probes import Probe, build_probe
from mdpcheck.checkers.auditing.rollouts import count_rollouts, enumerate_rollouts
from mdpcheck.checkers.auditing.scenarios import SCENARIOS
from mdpcheck.models import InputError, Undefined, figure2, from_rows, short_corridor, uniform


def rollouts_of(mdp, scenario, **options):
    rollouts = enumerate_rollouts(Probe(mdp, uniform(mdp), None, scenario, **options))
    return [rollouts[i] for i in range(len(rollouts))]


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_enumeration_agrees_exactly_with_the_count_and_the_reference(scenario):
    for spec in list(scenario.probes(ProbeGenerator(np.random.default_rng(7), scenario.stops_early)))[:5]:
        probe = build_probe(spec, scenario, "reward")
        rollouts = enumerate_rollouts(probe, exact=True)
        assert (len(rollouts), rollouts.probabilities.sum()) == (count_rollouts(probe), 1)
        s, chances = rollouts.steps, np.repeat(rollouts.probabilities, rollouts.lengths)
        terms = chances * (s.rewards + s.gamma * s.next_values)
        for discounted, weights in ((True, np.array([s.gamma**t for t in s.t.tolist()])), (False, 1)):
            assert ((terms * weights) @ s.scores[rollouts.rows]).tolist() == probe.reference(discounted).tolist()


def test_the_fields_of_one_episode():
    left = rollouts_of(figure2("1/2"), "episode")[0]
    assert {name: np.asarray(value).tolist() for name, value in vars(left).items()} == {
        "gamma": 0.5,
        "states": [0, 1],
        "actions": [0, 0],
        "rewards": [4, 10],
        "next_states": [1, 3],
        "terminated": [False, True],
        "truncated": [False, False],
        "episode": [0, 0],
        "t": [0, 1],
        "log_probs": [np.log(0.5), 0],
        "values": [9.5, 10],
        "next_values": [10, 0],
        "scores": [[0.5, -0.5, 0, 0, 0, 0], [0] * 6],
    }


@pytest.mark.parametrize(
    ("scenario", "horizon", "t", "episode", "terminated", "truncated"),
    [
        ("episode", 1, [0], [0], [1], [0]),
        ("time-limit", 1, [0], [0], [0], [1]),
        ("time-limit", 2, [0, 1], [0, 0], [0, 1], [0, 0]),
        ("cut", 3, [0, 1, 0], [0, 0, 1], [0, 1, 0], [0, 0, 0]),
    ],
)
def test_how_each_scenario_stops(scenario, horizon, t, episode, terminated, truncated):
    for r in rollouts_of(figure2(), scenario, horizon=horizon):
        assert [x.tolist() for x in (r.t, r.episode, r.terminated, r.truncated)] == [t, episode, terminated, truncated]


def test_a_group_shares_its_start_and_a_batch_does_not():
    mdp = figure2().replace(start=["1/2", "1/2", 0])

    def starts(scenario):
        return {tuple(r.states[r.t == 0]) for r in rollouts_of(mdp, scenario, episodes=2)}

    assert starts("group") == {(0, 0), (1, 1)}
    assert starts("batch") == {(0, 0), (0, 1), (1, 0), (1, 1)}


def test_a_rule_sees_each_outcomes_own_reward():
    mdp = from_rows([("s0", "a", "end", "1/2", 4), ("s0", "a", "end", "1/2", -4), ("s0", "b", "end", 1, 1)], 1)
    assert sorted(r.rewards[0] for r in rollouts_of(mdp, "episode")) == [-4, 1, 4]


def never_called(rollout):
    raise AssertionError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mdp": short_corridor(), "horizon": 30}, r"too large to enumerate: [\d,]{9,} rollouts; the limit is 100,000"),
        ({"mdp": figure2(), "horizon": 40, "scenario": "all"}, "too large to enumerate: 1,048,576 rollouts"),
        ({"horizon": 100_000}, "too large to enumerate: 100,001 rollouts"),
        ({"horizon": 40, "scenario": "all"}, "too large to enumerate"),
        ({"mdp": figure2(), "scenario": "cut"}, "needs --horizon"),
    ],
)
def test_what_cannot_be_enumerated_is_refused_before_the_rule_runs(options, message):
    with pytest.raises(InputError, match=message):
        audit(never_called, **options)


def test_cycles_need_a_horizon():
    with pytest.raises(Undefined, match=r"has cycles.*--horizon"):
        audit(never_called, mdp=short_corridor())
