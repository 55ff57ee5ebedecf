"""Where training in bfloat16 is quicker, and how a network runs in it."""

import torch
from torch import Tensor, nn

# Below this many multiplications a batch, converting takes as long as it saves.
_WORTH_CONVERTING = 10_000_000


class InBfloat16(nn.Module):
    """Only the network: the transform and the loss need float32's digits."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, torch.bfloat16):
            estimate: Tensor = self.network(features)
        return estimate.float()


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def is_wide_and_dense(network: nn.Module, rows: int) -> bool:
    """Whether all its weights are in dense layers that batches of `rows` keep busy."""
    layers = [layer for layer in network.modules() if list(layer.parameters(recurse=False))]
    weights = sum(parameter.numel() for parameter in network.parameters())
    is_dense = all(isinstance(layer, nn.Linear) for layer in layers)
    return is_dense and rows * weights >= _WORTH_CONVERTING
