"""The kinds of architecture. A new one is a subclass here and a file in conf/model."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.core.settings import Settings
from zoo.models.scaling import Standard
from zoo.models.transform import TransformSettings


class Architecture(Settings, ABC):
    """The `model` group of a config."""

    def check(self, transform: TransformSettings) -> None:
        """Raise, before any compute, if it cannot work inside this transform."""

    def scaling(self, features: Tensor) -> nn.Module:
        """How to scale features like these training ones, [rows, features]."""
        return Standard(features)


class Network(Architecture):
    """Trained by Lightning, for all targets at once."""

    @abstractmethod
    def build(self, features: int, targets: int) -> nn.Module:
        """An untrained module from [..., features] to [..., targets]."""


class ImageNetwork(Network):
    """A network that reads whole maps."""

    @abstractmethod
    def convolutions(self, features: int, targets: int) -> nn.Module:
        """An untrained module from [N, features, lat, lon] to [N, targets, lat, lon]."""

    def build(self, features: int, targets: int) -> nn.Module:
        return OnMaps(self.convolutions(features, targets))


class OnMaps(nn.Module):
    """Transforms work on the last axis, and convolutions run fastest in that memory order."""

    def __init__(self, convolutions: nn.Module) -> None:
        super().__init__()
        self.convolutions, self._margin = convolutions, 0

    def wrap(self) -> None:
        """Join the eastern edge to the western one, for a grid that goes round the globe."""
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d))
        self._margin = sum(layer.dilation[1] * (layer.kernel_size[1] // 2) for layer in layers)

    def forward(self, features: Tensor) -> Tensor:
        margin, columns = self._margin, features.shape[2]
        if margin:
            around = torch.arange(columns + 2 * margin, device=features.device) + margin * (
                columns - 1
            )
            features = features.index_select(
                2, around % torch.full((), columns, device=features.device)
            )
        images: Tensor = self.convolutions(features.contiguous().permute(0, 3, 1, 2))
        images = images[..., margin:-margin] if margin else images
        return images.permute(0, 2, 3, 1)


class Estimator(Architecture):
    """Fitted by scikit-learn, once for each target column."""

    @abstractmethod
    def fit(self, features: np.ndarray, target: np.ndarray, seed: int) -> Any:
        """A fitted scikit-learn regressor, from [rows, features] and [rows]."""

    def check_size(self, rows: int, targets: int) -> None:
        """Raise if the fitted model could not be written to one file."""

    def importances(self, fitted: Any) -> np.ndarray | None:
        """Each feature's share in each member of the fitted model, [members, features]."""
        return None
