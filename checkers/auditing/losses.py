"""Rules from losses. A loss sees θ only through the log-probabilities, so by the chain rule

    update = −∇_θ loss = −Σ_t (∂ loss / ∂ log_prob_t) · score_t

Neither library is imported until its adapter is called.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ...models import Array
from .calling import Rule
from .rollouts import Rollout

Loss = Callable[[Any, Rollout], Any]


def _arrays(rollout: Rollout) -> dict[str, Array]:
    return {name: value for name, value in vars(rollout).items() if name != "gamma"}


def torch_loss(loss: Loss) -> Rule:
    """The rule that descends `loss(log_probs, rollout)`, a PyTorch scalar.

    The rollout holds tensors, whose floats have torch's default type. Only the first argument carries a gradient,
    so `rollout.log_probs` serves as the old log-probabilities of a ratio.
    """
    import torch

    def tensor(array: Array) -> Any:
        return torch.tensor(array, dtype=torch.get_default_dtype() if array.dtype.kind == "f" else None)

    @wraps(loss)
    def rule(rollout: Rollout) -> Array:
        tensors = Rollout(rollout.gamma, **{name: tensor(array) for name, array in _arrays(rollout).items()})
        with torch.enable_grad():
            log_probs = tensor(rollout.log_probs).requires_grad_()
            (slopes,) = torch.autograd.grad(loss(log_probs.clone(), tensors), log_probs)
        return -slopes.double().numpy() @ rollout.scores

    return rule


def jax_loss(loss: Loss, *, jit: bool = False) -> Rule:
    """The rule that descends `loss(log_probs, rollout)`, a JAX scalar. The rollout holds JAX arrays.

    `jit` is much quicker, for a loss that can be traced. γ is then traced too.
    """
    import jax

    def slopes(arrays: dict[str, Any], gamma: Any) -> Any:
        return jax.grad(loss)(arrays["log_probs"], Rollout(gamma, **arrays))

    compiled = jax.jit(slopes)

    @wraps(loss)
    def rule(rollout: Rollout) -> Array:
        arrays = _arrays(rollout)
        found = compiled(arrays, rollout.gamma) if jit else slopes(jax.device_put(arrays), rollout.gamma)
        return -np.asarray(found, float) @ rollout.scores

    return rule
