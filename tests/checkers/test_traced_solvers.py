"""What the solvers return for a traced MDP is what they return for a real one, in a batch and in a statement."""

import numpy as np
import pytest

from mdpcheck.checkers.tracing import trace
from mdpcheck.models import (
    MDP,
    InputError,
    Regulariser,
    Softmax,
    backup,
    entropy,
    evaluate,
    evaluate_average,
    greedy,
    kl_divergence,
    linear_solve,
    markov_chain,
    policy_gradient,
    solve,
    solve_average,
    span,
    total_variation,
    uniform,
    worst,
)

from .traced_values import check_batches, check_statements, claim_about, run_on_batch

FIXED = Regulariser(entropy=1)


def side_by_side(*tables):
    return np.stack(tables, -1)


def values(found):
    return side_by_side(found.q, found.policy, found.policy * found.v[..., None])


def whole(mdp):
    """Every part of an MDP has a share in it."""
    return mdp.transitions + (mdp.ends + 2 * mdp.rewards)[..., None] + mdp.gamma * mdp.start[..., None, None, :]


def in_the_long_run(found):
    by_state = side_by_side(found.gain, found.bias, found.stationary, found.gain + found.objective[..., None])
    return side_by_side(found.q, found.advantage, found.policy)[..., None] + by_state[..., None, None, :]


def never_ending(mdp):
    return MDP(mdp.transitions + mdp.ends[..., None] / mdp.n_states, mdp.rewards, mdp.gamma, mdp.start)


# By topic, the expressions that have a statement. Each also suits a claim that is declared `batched`.
STATED = {
    "models": [
        lambda mdp: whole(mdp.negated()),
        lambda mdp, r, start, y: whole(mdp.replace(rewards=r, start=start, gamma=mdp.gamma / 2)),
        lambda mdp, model: whole(mdp.replace(transitions=(mdp.transitions + model.transitions) / 2, start=0)),
        lambda mdp, r, start: whole(MDP(mdp.transitions, r, 0.5, start, ends=mdp.ends)),
        lambda mdp: whole(never_ending(mdp)),
        lambda mdp: MDP(mdp.transitions, mdp.rewards, 0.5, ends=mdp.ends).start,
        lambda mdp: mdp.available,
        lambda mdp, v: v * mdp.n_states + mdp.n_actions if mdp else v,
    ],
    "one step": [
        lambda mdp, v, model: side_by_side(backup(mdp, v), backup(v=2 * v, mdp=model), backup(mdp, v)),
        lambda mdp, q, r: side_by_side(greedy(mdp, q), greedy(mdp, -r), uniform(mdp)),
        lambda mdp, p: markov_chain(mdp, p) + 2 * markov_chain(mdp, uniform(mdp)),
        lambda p, p2, q: side_by_side(total_variation(p, p2), span(q)),
        lambda mdp, c, v: linear_solve(c + 4 * np.eye(mdp.n_states), v),
        lambda mdp, c, q: linear_solve(c + 4 * np.eye(mdp.n_states), q) + np.linalg.solve(c + 5 * np.eye(len(c.T)), q),
    ],
    "policies": [
        lambda mdp, p: values(evaluate(mdp, p)),
        lambda mdp, p, q: evaluate(mdp, p).advantage + evaluate(mdp, policy=greedy(mdp, q)).advantage,
        lambda mdp, p, start: evaluate(mdp.replace(start=start), p).visitation + evaluate(mdp, p).visitation,
        lambda mdp, p, p2: evaluate(mdp, (p + p2) / 2).objective,
        lambda mdp, p: policy_gradient(mdp, Softmax.at(p)),
        lambda mdp, p, phi: policy_gradient(mdp, softmax=Softmax.at(p, phi)),
    ],
    "optima": [
        lambda mdp: side_by_side(values(solve(mdp)), values(worst(mdp))),
        lambda mdp, model: solve(mdp).objective + 2 * worst(model).objective,
        lambda mdp: side_by_side(solve(mdp).optimal, worst(mdp).optimal),
        lambda mdp: evaluate(mdp, worst(mdp).policy).v,
    ],
    "horizons": [
        lambda mdp, p: side_by_side(values(evaluate(mdp, p, 1)), values(evaluate(mdp, p, horizon=3))),
        lambda mdp, p: side_by_side(evaluate(mdp, p, 1).visitation, evaluate(mdp, p, 3).visitation),
        lambda mdp: side_by_side(values(solve(mdp, 2)), values(worst(mdp, 2)), values(solve(mdp, 1))),
    ],
}

ONLY_IN_FLOATS = {
    "softmax": [
        lambda mdp, q: Softmax(q).probabilities(mdp) + 2 * Softmax(2000 * q).probabilities(mdp),
        lambda mdp, w, phi, p: values(evaluate(mdp, Softmax(w, phi, p))),
        lambda mdp, q: policy_gradient(mdp, Softmax(q), 3),
        lambda mdp, w, phi: policy_gradient(mdp, Softmax(w, features=phi)),
        lambda p, p2: side_by_side(kl_divergence(p, p2), entropy(p)),
    ],
    "regularisers": [
        lambda mdp, p: values(evaluate(mdp, p, 3, regulariser=FIXED)),
        lambda mdp, p, p2, y: evaluate(mdp, p, regulariser=Regulariser(entropy=y, kl=0.5, reference=p2)).advantage,
        lambda mdp, q: evaluate(mdp, Softmax(q), regulariser=Regulariser(kl=2)).objective,
        lambda mdp, p: evaluate(mdp, p, regulariser=FIXED).visitation,
        lambda mdp, y: values(solve(mdp, 2, regulariser=Regulariser(entropy=y + 1))),
        lambda mdp, q: policy_gradient(mdp, Softmax(q), regulariser=FIXED),
    ],
    "average reward": [
        lambda mdp, p: in_the_long_run(evaluate_average(mdp, p)),
        lambda mdp, p: in_the_long_run(evaluate_average(never_ending(mdp), p)),
        lambda mdp: in_the_long_run(solve_average(never_ending(mdp))),
        lambda mdp: solve_average(mdp).optimal,
    ],
}


@pytest.mark.parametrize("topic", STATED | ONLY_IN_FLOATS)
@pytest.mark.parametrize("batched", [False, True])
def test_a_batch_gives_each_case_the_solvers_value(topic, batched):
    check_batches((STATED | ONLY_IN_FLOATS)[topic], batched=batched)


@pytest.mark.parametrize("topic", STATED)
def test_a_statement_gives_each_entry_the_solvers_value(topic):
    check_statements(STATED[topic])


def test_an_action_that_is_not_available_is_treated_as_the_solvers_treat_it():
    expressions = [
        lambda mdp, r, model: whole(mdp.replace(rewards=r, transitions=model.transitions)),
        lambda mdp, q: side_by_side(greedy(mdp, q), uniform(mdp), Softmax(q).probabilities(mdp), mdp.available),
        lambda mdp, p, v: side_by_side(evaluate(mdp, p).advantage, solve(mdp).q, worst(mdp).q, backup(mdp, v)),
        lambda mdp, p: side_by_side(solve(mdp, regulariser=FIXED).policy, evaluate_average(mdp, p).advantage),
    ]
    check_batches(expressions, unavailable=True)


def test_every_case_may_have_the_same_gamma_at_either_end_of_its_range():
    check_batches([lambda mdp: solve(mdp.replace(gamma=0)).q, lambda mdp: solve(mdp.replace(gamma=1)).q])


def test_a_system_may_have_further_axes():
    expressions = [
        lambda g, w: linear_solve(g[:, :2] + 3 * np.eye(2), w),
        lambda c, psi: linear_solve(np.stack([c, c.T]) + 4 * np.eye(len(c)), psi),
    ]
    check_batches(expressions)
    check_statements(expressions)


def test_a_batched_claim_may_go_through_its_batch():
    def each_in_turn(mdp):
        (only,) = mdp
        return solve(only).v + len(mdp) * mdp[0].start + sum(mdp.batch_shape) + len(only.batch_shape)

    found = run_on_batch(trace(claim_about(each_in_turn, batched=True), exact=False))
    own = run_on_batch(trace(claim_about(lambda mdp: solve(mdp).v + mdp.start + 1), exact=False))
    assert np.allclose(found, own)


def test_a_batch_rejects_what_the_solvers_reject():
    for expression, message in [
        (lambda mdp: mdp.replace(gamma=2 * mdp.gamma).gamma, r"^\S+: gamma must lie in \[0, 1\]$"),
        (lambda mdp: mdp.replace(gamma=-mdp.gamma).gamma, "gamma must lie in"),
        (lambda mdp, start: mdp.replace(start=2 * start).start, "sum to 2"),
        (lambda mdp, p: markov_chain(mdp, 2 * p), "the policy at .* sum to 2"),
        (lambda mdp: mdp.replace(transitions=2 * mdp.transitions).transitions, "sum to"),
        (lambda mdp, q: greedy(mdp, np.log(q)), r"^\S+.*: q is nan$"),
    ]:
        with pytest.raises(InputError, match=message):
            run_on_batch(trace(claim_about(expression), exact=False))
