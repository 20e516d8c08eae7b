"""Generalised advantage estimation (Schulman et al., 2016), with and without its episode mask.

mdpcheck audit examples/audits/gae.py:gae --scenario all
mdpcheck audit examples/audits/gae.py:without_mask --scenario batch
"""

import numpy as np

LAMBDA = 0.95


def advantages(rollout, masked=True):
    going_on = ~rollout.terminated
    td_errors = rollout.rewards + rollout.gamma * going_on * rollout.next_values - rollout.values
    result, following = np.zeros(len(rollout)), 0.0
    for i in reversed(range(len(rollout))):
        following = result[i] = td_errors[i] + rollout.gamma * LAMBDA * following * (going_on[i] or not masked)
    return result


def gae(rollout):
    return (rollout.gamma**rollout.t * advantages(rollout)) @ rollout.scores


def without_mask(rollout):
    """Under the true critic its mean is right, since the next episode's TD errors then average zero."""
    return (rollout.gamma**rollout.t * advantages(rollout, masked=False)) @ rollout.scores
