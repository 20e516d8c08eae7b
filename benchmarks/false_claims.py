"""Plausible claims that are false. They measure the search, which is not tuned to them."""

import numpy as np

from mdpcheck.checkers import Perturbed, Rewards, Table, assume, at_least, at_most, claim, equal
from mdpcheck.models import backup, evaluate, greedy, solve

SCOPE = {"states": (1, 4), "actions": (2, 3), "gamma": (0, 0.99), "families": "continuing"}


@claim(**SCOPE)
def mixing_policies_never_beats_both(mdp, p, q):
    return at_most(evaluate(mdp, (p + q) / 2).objective, max(evaluate(mdp, p).objective, evaluate(mdp, q).objective))


@claim(**SCOPE)
def surrogate_gain_is_real_gain(mdp, p, q):
    old = evaluate(mdp, p)
    assume(old.visitation @ (q * old.advantage).sum(-1) > 0)
    return at_least(evaluate(mdp, q).objective, old.objective)


@claim(**SCOPE, inputs={"v": Table("s", -1, 1)})
def a_backup_never_worsens_the_greedy_policy(mdp, v):
    once = backup(mdp, v)
    return at_most(evaluate(mdp, greedy(mdp, once)).v, evaluate(mdp, greedy(mdp, backup(mdp, once.max(-1)))).v)


@claim(**SCOPE, inputs={"v": Table("s", -1, 1)})
def the_backup_contracts_in_the_2_norm(mdp, v):
    best = solve(mdp).v
    return at_most(((backup(mdp, v).max(-1) - best) ** 2).sum(), 3 * ((v - best) ** 2).sum())


@claim(**SCOPE)
def two_rounds_of_policy_iteration_halve_the_gap(mdp, policy):
    first = evaluate(mdp, policy)
    last = evaluate(mdp, greedy(mdp, evaluate(mdp, greedy(mdp, first.q)).q))
    best = solve(mdp).v
    return at_most((best - last.v).max(), (best - first.v).max() / 2)


@claim(**SCOPE)
def a_policy_optimal_at_two_discounts_is_optimal_between(mdp):
    policy = solve(mdp).policy
    low, middle = mdp.replace(gamma=mdp.gamma / 3), mdp.replace(gamma=2 * mdp.gamma / 3)
    assume(equal(evaluate(low, policy).v, solve(low).v))
    return equal(evaluate(middle, policy).v, solve(middle).v)


@claim(**SCOPE, inputs={"other": Rewards()})
def the_optimum_of_a_sum_is_no_worse_than_average_for_either(mdp, other):
    both, half = solve(mdp.replace(rewards=mdp.rewards + other)).policy, 0 * other + 1
    chance = half / half.sum(-1, keepdims=True)
    gains = [evaluate(m, both).objective - evaluate(m, chance).objective for m in (mdp, mdp.replace(rewards=other))]
    return at_least(min(gains), -1.2 / (1 - mdp.gamma))


@claim(**SCOPE, rewards=(0, 1), inputs={"model": Perturbed(0.05)})
def planning_in_a_near_model_loses_one_simulation_error(mdp, model):
    loss = solve(mdp).v - evaluate(mdp, solve(model).policy).v
    return at_most(loss, 0.05 * mdp.gamma / (1 - mdp.gamma) ** 2)


@claim(**SCOPE)
def visitation_moves_less_than_the_policy(mdp, p, q):
    shift = abs(evaluate(mdp, p).visitation - evaluate(mdp, q).visitation).sum() * (1 - mdp.gamma)
    return at_most(shift, 0.9 * mdp.gamma / (1 - mdp.gamma) * abs(p - q).sum(-1).max())


@claim(**SCOPE)
def ten_steps_of_lookahead_find_the_best_first_action(mdp):
    return at_most(solve(mdp).objective - evaluate(mdp, solve(mdp, horizon=10).policy).objective, 5)


@claim(**SCOPE)
def the_optimal_value_is_convex_or_concave_in_gamma(mdp):
    values = np.array([solve(mdp.replace(gamma=mdp.gamma * k / 4)).objective for k in range(5)])
    bends = np.diff(values, 2)
    return at_most(min(bends[0], -bends[1], bends[2]), 0.001)


CLAIMS = [value for value in dict(globals()).values() if hasattr(value, "domain")]
