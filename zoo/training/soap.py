"""The SOAP optimiser (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradients."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, VARIANCE_MEMORY = 0.95, 0.99
STEPS_PER_BASIS = 20


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weights in group["params"]:
                    if weights.grad is None:
                        continue
                    gradient = weights.grad.reshape(len(weights), -1)
                    direction = _direction(self.state[weights], gradient).view_as(weights)
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(direction, alpha=group["lr"])
        return loss


def _direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    covariances = [gradient @ gradient.T, gradient.T @ gradient]
    if not state:
        state.update(
            step=0,
            mean=torch.zeros_like(gradient),
            variance=torch.zeros_like(gradient),
            covariances=covariances,
            bases=[torch.linalg.eigh(c.double())[1].flip(1).float() for c in covariances],
        )
        # In a basis made from this one gradient, most of it would be rounding noise.
        return torch.zeros_like(gradient)
    state["step"] += 1
    step, (left, right) = state["step"], state["bases"]
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    state["variance"].lerp_((left.T @ gradient @ right).square_(), 1 - VARIANCE_MEMORY)
    spread = (state["variance"] / (1 - VARIANCE_MEMORY**step)).sqrt_().add_(1e-8)
    rotated = (left.T @ state["mean"] @ right).div_(spread).div_(1 - MOMENTUM**step)
    direction: Tensor = left @ rotated @ right.T

    for axis, covariance in enumerate(state["covariances"]):
        covariance.lerp_(covariances[axis], 1 - VARIANCE_MEMORY)
        if step % STEPS_PER_BASIS == 0:
            # One power iteration, with the variances kept beside their eigenvectors.
            stretched = covariance @ state["bases"][axis]
            order = (stretched * state["bases"][axis]).sum(dim=0).argsort(descending=True)
            state["variance"] = state["variance"].index_select(axis, order)
            state["bases"][axis] = torch.linalg.qr(stretched[:, order])[0]
    return direction
