"""Rules from losses. A loss sees θ only through the log-probabilities, so by the chain rule

    update = −∇_θ loss = −Σ_t (∂ loss / ∂ log_prob_t) · score_t

Neither library is imported until its adapter is called.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from numbers import Real
from typing import Any

import numpy as np

from ...models import Array
from .rollouts import Rollout
from .rules import Rule

Loss = Callable[[Any, Rollout], Any]


def _arrays(rollout: Rollout) -> dict[str, Array]:
    return {name: value for name, value in vars(rollout).items() if name != "gamma"}


@contextmanager
def with_gradients() -> Iterator[None]:
    """Lets a rule use PyTorch's autograd, even where the caller has turned it off."""
    if torch := sys.modules.get("torch"):
        with torch.inference_mode(False), torch.enable_grad():
            yield
    else:
        yield


def torch_loss(loss: Loss) -> Rule:
    """The rule that descends `loss(log_probs, rollout)`, a PyTorch scalar.

    The rollout holds tensors, whose floats have torch's default type. Only the first argument carries a gradient,
    so `rollout.log_probs` serves as the old log-probabilities of a ratio.
    """
    import torch

    def tensor(array: Array) -> Any:
        return torch.tensor(array, dtype=torch.get_default_dtype() if array.dtype.kind == "f" else None)

    @wraps(loss)
    @with_gradients()
    def rule(rollout: Rollout) -> Array:
        tensors = Rollout(rollout.gamma, **{name: tensor(array) for name, array in _arrays(rollout).items()})
        log_probs = tensor(rollout.log_probs).requires_grad_()
        value = loss(log_probs.clone(), tensors)
        if not isinstance(value, Real | torch.Tensor):
            raise TypeError(f"a loss must be a tensor or a number; got {type(value).__name__}")
        # The added zero ties a loss that is constant on this rollout to the log-probabilities, with slopes of 0.
        (slopes,) = torch.autograd.grad(value + 0 * log_probs.sum(), log_probs)
        return -slopes.double().numpy() @ rollout.scores

    return rule


def jax_loss(loss: Loss, *, jit: bool = False) -> Rule:
    """The rule that descends `loss(log_probs, rollout)`, a JAX scalar. The rollout holds JAX arrays.

    `jit` is much quicker, for a loss that can be traced. γ is then traced too. It is implied if `loss` is jitted.
    """
    import jax

    with suppress(ValueError):  # It is registered already. As a pytree, a rollout can enter any jitted function.
        jax.tree_util.register_dataclass(Rollout)
    jit = jit or isinstance(loss, jax.stages.Wrapped)

    def slopes(arrays: dict[str, Any], gamma: Any) -> Any:
        rollout = Rollout(gamma, **arrays)
        return jax.grad(lambda log_probs: 1.0 * loss(log_probs, rollout))(rollout.log_probs)  # It may be a plain 0.

    compiled = jax.jit(slopes)

    @wraps(loss)
    def rule(rollout: Rollout) -> Array:
        arrays = _arrays(rollout)
        found = compiled(arrays, rollout.gamma) if jit else slopes(jax.device_put(arrays), rollout.gamma)
        return -np.asarray(found, float) @ rollout.scores

    return rule
