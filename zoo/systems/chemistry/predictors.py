"""The paper's choice of what each forest predicts (its sections 2.5 and 2.7)."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.core.errors import UserError
from zoo.core.signature import Variable, get_column_names
from zoo.models.transform import Transform, TransformSettings

TRACE = 1e-20  # mol/mol: less than a molecule in a cm³, where a ratio means nothing


class PaperPredictors(TransformSettings):
    variability_limit: float = Field(0.1, gt=0)  # of after/before; short-lived from here on
    nox_family: bool = True
    photolysis_components: int | None = Field(None, ge=1)  # principal components for the rates

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        names = get_column_names(targets)
        for name in set(names) - set(get_column_names(inputs)):
            raise UserError(
                f"transform=paper needs the concentration of its target {name!r} as an input."
            )
        if self.nox_family and not {"NO", "NO2"} <= set(names):
            raise UserError(
                "The NOx family needs NO and NO2 among the targets, or transform.nox_family=false."
            )
        if (self.photolysis_components or 0) > len(_photolysis_columns(inputs)):
            raise UserError(
                "transform.photolysis_components is more than there are photolysis rates."
            )

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        return _Predictors(self, inputs, get_column_names(targets), x, y)


class _Predictors(Transform):
    """Long-lived species: the change. Short-lived: the concentration after, without its own input.

    With the family, NO2's place holds the change of NOx, and NO's the ratio NO/NOx after.
    """

    def __init__(
        self,
        settings: PaperPredictors,
        inputs: Sequence[Variable],
        species: list[str],
        x: Tensor,
        y: Tensor,
    ) -> None:
        input_names = get_column_names(inputs)
        own = torch.tensor([input_names.index(name) for name in species])
        before = x[:, own].double()
        ratio = torch.where(before > TRACE, 1 + y / before, torch.nan)
        variability = ((ratio - ratio.nanmean(dim=0)) ** 2).nanmean(dim=0).sqrt()
        short_lived = variability >= settings.variability_limit
        family = [species.index(name) for name in ("NO", "NO2")] if settings.nox_family else []
        short_lived[family] = False
        targets = [
            f"{n}_after" if short else n for n, short in zip(species, short_lived, strict=True)
        ]
        for place, name in zip(family, ("NO/NOx", "NOx"), strict=False):
            targets[place] = name

        super().__init__(input_names, targets)
        self._species, self._family = species, family
        self.own = nn.Buffer(own)
        self.short_lived = nn.Buffer(short_lived.float())
        self.places = nn.Buffer(torch.eye(len(species))[family])
        # The family's members are predicted as concentrations too, by way of their ratio.
        after = [n for i, n in enumerate(species) if short_lived[i] or i in family]
        self.facts = {"short_lived": after}
        self.components = None
        if settings.photolysis_components:
            rates = _photolysis_columns(inputs)
            self.components = _Components(x, rates, settings.photolysis_components)
            self.feature_names = [name for i, name in enumerate(input_names) if i not in rates]
            self.feature_names += [
                f"photolysis {i + 1}" for i in range(settings.photolysis_components)
            ]

    def features(self, x: Tensor) -> Tensor:
        return self.components.forward(x) if self.components else x

    def hidden_features(self, target: int) -> list[int]:
        return [self.feature_names.index(self._species[target])] if self.short_lived[target] else []

    def targets(self, x: Tensor, y: Tensor) -> Tensor:
        before = x[:, self.own]
        targets = y + self.short_lived * before
        if self._family:
            no, no2 = (before + y)[:, self._family].clamp(min=0).T
            targets[:, self._family[0]] = no / (no + no2 + TRACE)
            targets[:, self._family[1]] = y[:, self._family].sum(dim=1)
        return targets

    def outputs(self, x: Tensor, estimate: Tensor) -> Tensor:
        before = x.index_select(1, self.own)
        change = estimate - self.short_lived * before
        if not self._family:
            return change
        no, no2 = (slice(place, place + 1) for place in self._family)
        nox_after = (before[:, no] + before[:, no2] + estimate[:, no2]).relu()
        no_change = estimate[:, no] * nox_after - before[:, no]
        members = torch.cat([no_change, estimate[:, no2] - no_change], dim=1)
        return change * (1 - self.places.sum(dim=0)) + members @ self.places


class _Components(nn.Module):
    """Some columns replaced by their leading principal components, which come last.

    In float64: float32 sums round differently in each library, and trees would notice.
    """

    def __init__(self, x: Tensor, columns: list[int], count: int) -> None:
        super().__init__()
        values = x[:, columns].double()
        spread = values.std(dim=0).clamp(min=1e-30)
        directions = torch.linalg.eigh((values / spread).T.cov())[1].flip(1)[:, :count]
        self.columns = nn.Buffer(torch.tensor(columns))
        self.others = nn.Buffer(torch.tensor([i for i in range(x.shape[1]) if i not in columns]))
        self.projection = nn.Buffer(directions / spread[:, None])

    def forward(self, x: Tensor) -> Tensor:
        components = x.index_select(1, self.columns).double() @ self.projection
        return torch.cat([x.index_select(1, self.others), components.float()], dim=1)


def _photolysis_columns(inputs: Sequence[Variable]) -> list[int]:
    return [i for i, variable in enumerate(inputs) if variable.units == "s-1"]
