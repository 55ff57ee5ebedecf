"""Transforms: what stands between physical values and an estimator, in training and in the file."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor, nn

from zoo.core.settings import Settings
from zoo.core.signature import Variable, get_column_names


class Transform(nn.Module):
    """The identity. `x` and `y` are physical inputs and targets, float32 [rows, columns]."""

    is_scaled = False  # True if it needs none of the architecture's scaling
    scales_targets = True  # False if its own `loss` weighs them

    def __init__(self, feature_names: Sequence[str], target_names: Sequence[str]) -> None:
        super().__init__()
        self.feature_names = list(feature_names)
        self.target_names = list(target_names)
        self.facts: dict[str, Any] = {}  # for the file's `valid_for`
        self.extra_outputs: tuple[Variable, ...] = ()  # which `outputs` gives after the targets

    def features(self, x: Tensor) -> Tensor:
        """What the estimator reads."""
        return x

    def targets(self, x: Tensor, y: Tensor) -> Tensor:
        """What the estimator learns."""
        return y

    def outputs(self, x: Tensor, estimate: Tensor) -> Tensor:
        """Physical outputs from the estimator's: the inverse of `targets`."""
        return estimate

    def operands(self, x: Tensor, outputs: Tensor) -> Tensor:
        """The size whose float32 rounding each output has: a difference has that of its terms."""
        return outputs.abs()

    def hidden_features(self, target: int) -> list[int]:
        """The features that one target's estimator may not use."""
        return []

    def prepare(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """What `loss` needs, computed once before training."""
        return self.features(x), self.targets(x, y)

    def augment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A training batch of images, changed before it is prepared."""
        return x, y

    def calibrate(self, network: nn.Module, validation: Iterable[tuple[Tensor, ...]]) -> None:
        """Adjust to the trained network, on batches of `x` and `y`."""

    def loss(self, network: nn.Module, features: Tensor, targets: Tensor) -> Tensor:
        """A network's loss on prepared values, [windows, time steps, columns]."""
        return nn.functional.mse_loss(network(features), targets)


class TransformSettings(Settings):
    """The `transform` group of a config. This one changes nothing."""

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        """Raise, before any compute, if the variables or the kind of model do not suit."""

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        """Any statistics come from the training rows `x` and `y`."""
        return Transform(get_column_names(inputs), get_column_names(targets))


class Physical(nn.Module):
    """A network with its transform: physical values in and out."""

    def __init__(self, transform: Transform, network: nn.Module) -> None:
        super().__init__()
        self.transform = transform
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        return self.transform.outputs(x, self.network(self.transform.features(x)))
