"""Each family of random MDPs has the structure, and the variety, that its name promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mdpcheck.models import figure2, random_mdps, random_policies, short_corridor, to_rows
from mdpcheck.models.generators import family_kinds, random_numbers, random_weights

STATES = 4


def flows(*family, **options):
    """[N, S, A, S + 1], with the end last."""
    mdps = random_mdps(600, STATES, 3, family=family, **options)
    return np.concatenate([mdps.transitions, mdps.ends[..., None]], -1)


@pytest.mark.parametrize(("shape", "ending"), family_kinds(()))
def test_a_family_reaches_just_the_successors_that_it_may(shape, ending):
    support = flows(shape, ending) > 0
    here, there = np.ogrid[:STATES, : STATES + 1]
    allowed = {"acyclic": there > here, "chain": abs(there - here) <= 1}.get(shape, there + here >= 0)
    if ending == "terminating":
        allowed = there > here if shape == "deterministic" else allowed | (there > here)
        assert (support & (there > here)[:, None]).any(-1).all()
    assert (support.any((0, 2)) == allowed & ((there < STATES) | (ending != "continuing"))).all()
    counts = {"deterministic": {1}, "dense": {"continuing": {4}, "mixed": {4, 5}, "terminating": {5}}[ending]}
    loose = {1, 2, 3} if ending == "terminating" and shape != "acyclic" else {1, 2}
    assert set(np.unique(support.sum(-1))) == counts.get(shape, loose)


def test_a_chain_steps_forwards_and_back_and_pays_at_one_state():
    flow, rewards = flows("chain", "mixed"), random_mdps(600, STATES, 3, family="chain").rewards
    for action, step in enumerate([1, -1, 1]):
        assert flow[:, range(STATES), action, np.maximum(np.arange(STATES) + step, 0)].all()
    assert (flow.max(-1) == 1).all((1, 2)).mean() == pytest.approx(1 / 2, abs=0.1)
    assert (rewards.any(-1).sum(-1) == 1).all()
    assert_allclose(rewards.any(-1).mean(0), [1 / 8, 1 / 8, 1 / 8, 5 / 8], atol=0.07)


def test_a_tied_mdp_repeats_its_first_action_and_has_three_rewards():
    flow = flows("tied")
    assert 0.35 < (flow[:, :, 1] == flow[:, :, 0]).all(-1).mean() < 0.5
    assert (flows("sparse")[:, :, 1] == flows("sparse")[:, :, 0]).all(-1).mean() < 0.1
    assert len(np.unique(flow.round(9))) < 20
    assert set(random_mdps(50, family="tied").rewards.flat) == {-1, 0, 1}


def test_exact_mdps_have_small_fractions_and_floats_fill_their_range():
    coarse, fine = random_mdps(40, 2, rewards=(1, 3), exact=True), random_mdps(500, rewards=(1, 3))
    assert set(4 * coarse.rewards.ravel()) == set(range(4, 13))
    assert (
        max(x.denominator for part in (coarse.transitions, coarse.start, random_policies(coarse)) for x in part.flat)
        < 8
    )
    assert_allclose(np.quantile(fine.rewards, [0, 0.25, 1]), [1, 1.5, 3], atol=0.05)
    assert len(np.unique(fine.start)) == fine.start.size


def test_weights_and_numbers():
    rng = np.random.default_rng(0)
    assert set(random_weights(rng, (200,), coarse=True)) == {1, 2, 3, 4}
    assert random_weights(rng, (4000,), coarse=False).mean() == pytest.approx(1, abs=0.08)
    assert len(set(random_numbers(rng, (50,), 0, 1))) == 50


def test_the_defaults_and_the_seed():
    mdp = random_mdps()
    assert repr(mdp) == "MDP(states=4, actions=2, gamma=0.9, float)"
    assert (mdp.transitions == random_mdps(1, family=("dense", "continuing"), seed=0).transitions[0]).all()
    assert (random_policies(mdp) == random_policies(mdp, 0)).all()
    assert (random_policies(mdp) != random_policies(mdp, 1)).all()


def test_the_built_in_examples_are_those_of_their_sources():
    assert [" ".join(map(str, row[:5])) for mdp in (figure2(), short_corridor()) for row in to_rows(mdp)] == [
        *("s0 left s1 1 4", "s0 right s2 1 10", "s1 left end 1 10", "s2 left end 1 0"),
        *("s0 left s0 1 -1", "s0 right s1 1 -1", "s1 left s2 1 -1", "s1 right s0 1 -1"),
        *("s2 left s1 1 -1", "s2 right end 1 -1"),
    ]
