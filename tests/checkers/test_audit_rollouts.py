"""The rollouts that a rule is given, and the reference that it is held to."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from mdpcheck.checkers import audit
from mdpcheck.checkers.auditing.measuring.references import Clip, Reference
from mdpcheck.checkers.auditing.probing.generators import ProbeGenerator
from mdpcheck.checkers.auditing.probing.probes import Goal, Probe, build_probe
from mdpcheck.checkers.auditing.probing.rollouts import count_rollouts, enumerate_rollouts
from mdpcheck.checkers.auditing.probing.scenarios import SCENARIOS
from mdpcheck.models import InputError, Undefined, figure2, from_rows, short_corridor, uniform


def rollouts_of(mdp, scenario, **options):
    rollouts = enumerate_rollouts(Probe(mdp, uniform(mdp), None, SCENARIOS[scenario], **options))
    return [rollouts[i] for i in range(len(rollouts))]


EVERY = SCENARIOS | {"next-step": SCENARIOS["vector"].varied(filler=1)}


@pytest.mark.parametrize("scenario", EVERY.values(), ids=EVERY)
def test_enumeration_agrees_exactly_with_the_count_and_the_reference(scenario):
    for spec in list(scenario.probes(ProbeGenerator(np.random.default_rng(7), scenario.stops_early)))[:5]:
        probe = build_probe(spec, scenario, Goal())
        rollouts = enumerate_rollouts(probe, exact=True)
        assert rollouts.probabilities.sum() == 1
        assert len(rollouts) == count_rollouts(probe) or scenario.prompts > 1
        s, chances = rollouts.steps, np.repeat(rollouts.probabilities, rollouts.lengths)
        references = {Reference(): s.rewards + s.gamma * s.next_values}
        if scenario.is_off_policy:
            ratios = probe.policy[s.states, s.actions] / probe.acting[s.states, s.actions]
            is_clipped = np.where(s.advantages > 0, ratios > 1.3, ratios < 0.9)
            references = {
                Reference("surrogate"): ratios * s.advantages,
                Reference("clipped", clip=Clip(0.1, 0.3)): ratios * s.advantages * ~is_clipped,
            }
        for reference, terms in references.items():
            for discounted, weights in ((True, np.array([s.gamma**t for t in s.t.tolist()])), (False, 1)):
                mean = (chances * terms * weights) @ s.scores[rollouts.rows]
                assert mean.tolist() == replace(reference, discounted=discounted).of(probe).tolist()


def test_the_fields_of_one_episode():
    left, half = rollouts_of(figure2("1/2"), "episode")[0], np.log(0.5)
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
        "prompt": [0, 0],
        "mask": [True, True],
        "log_probs": [half, 0],
        "behaviour_log_probs": [half, 0],
        "reference_log_probs": [np.log(0.25), 0],
        "advantages": [-0.5, 0],
        "all_log_probs": [[half, half], [0, -1e4]],
        "all_reference_log_probs": [[np.log(0.25), np.log(0.75)], [0, -1e4]],
        "next_all_log_probs": [[0, -1e4], [half, half]],
        "q_values": [[9, 10], [10, 10]],
        "next_q_values": [[10, 10], [0, 0]],
        "all_scores": [[[0.5, -0.5, 0, 0, 0, 0], [-0.5, 0.5, 0, 0, 0, 0]], [[0] * 6] * 2],
        "values": [9.5, 10],
        "next_values": [10, 0],
        "scores": [[0.5, -0.5, 0, 0, 0, 0], [0] * 6],
    }


@pytest.mark.parametrize(
    ("scenario", "horizon", "t", "episode", "terminated", "truncated"),
    [
        ("episode", 1, [0], [0], [1], [0]),
        ("time-limit", 1, [0], [0], [0], [1]),
        ("time-limit", 2, [0, 1], [0, 0], [0, 1], [0, 1]),
        ("cut", 3, [0, 1, 0], [0, 0, 1], [0, 1, 0], [0, 0, 0]),
    ],
)
def test_how_each_scenario_stops(scenario, horizon, t, episode, terminated, truncated):
    for r in rollouts_of(figure2(), scenario, horizon=horizon):
        assert [x.tolist() for x in (r.t, r.episode, r.terminated, r.truncated)] == [t, episode, terminated, truncated]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, replace, lambda r: pickle.loads(pickle.dumps(r))])
def test_a_rollout_can_be_copied(duplicate):
    assert duplicate(rollouts_of(figure2(), "episode")[0]).rewards.tolist() == [4, 10]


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


@pytest.mark.parametrize("seed", [-1, 1.5])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(InputError, match="the seed must be a whole number"):
        audit(never_called, seed=seed)


def test_cycles_need_a_horizon():
    with pytest.raises(Undefined, match=r"has cycles.*--horizon"):
        audit(never_called, mdp=short_corridor())
