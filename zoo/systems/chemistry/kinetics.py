"""A network as chemical kinetics: it predicts production and loss; the graph keeps the books."""

from collections.abc import Sequence

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.signature import Variable, get_column_names
from zoo.models.scaling import Standard
from zoo.models.transform import Transform, TransformSettings
from zoo.systems.chemistry.mechanism import NITROGEN_ATOMS

# A host's float64 concentration can be a little below the float32 that the graph sees.
MOST_LOST = 1 - 2.0**-21
SMALLEST = 1e-36  # mol/mol; near it float32 starts to lose digits
LARGEST_EXPONENT = 18.0
LEAST_SPREAD = 0.03  # of a logarithm; methane hardly varies within one world


class Kinetics(TransformSettings):
    """The tables are TS4's. Another mechanism gives its own."""

    nitrogen: dict[str, PositiveFloat] = dict(NITROGEN_ATOMS)  # atoms in each conserved species
    nitrogen_sink: str | None = "NDEP"  # takes what the mechanism itself loses
    # Odd oxygen: the family that changes slowly while ozone and NO2 trade places.
    odd_oxygen: dict[str, PositiveFloat] = {
        "NO2": 1, "NO3": 2, "N2O5": 3, "HNO3": 1, "HO2NO2": 1, "PAN": 1, "MPAN": 1,
    }  # fmt: skip
    # Weights in the loss, where O3 stands for odd oxygen and NO2 for NOx. Others have 1.
    weights: dict[str, PositiveFloat] = {"O3": 12, "NO2": 6, "NO": 3, "PAN": 3, "HNO3": 2, "CO": 2}

    def check(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], *, network: bool
    ) -> None:
        species = get_column_names(targets)
        if not network:
            raise UserError(
                "transform=kinetics needs a network, such as model=mlp. Trees take transform=paper."
            )
        if get_column_names(inputs)[: len(species)] != species:
            raise UserError(
                "transform=kinetics needs every species as a target, and as the first inputs."
            )
        named = {
            "O3",
            "NO",
            "NO2",
            *self.nitrogen,
            *self.odd_oxygen,
            *self.weights,
            self.nitrogen_sink or "NO",
        }
        for name in sorted(named - set(species)):
            raise make_unknown_name_error(
                "species", name, species, "the data, though the transform's tables name it"
            )
        if self.nitrogen.get("NO2") != 1:
            raise UserError("transform.nitrogen must hold NO2, which closes the nitrogen budget.")

    def build(
        self, inputs: Sequence[Variable], targets: Sequence[Variable], x: Tensor, y: Tensor
    ) -> Transform:
        return _Kinetics(self, get_column_names(inputs), get_column_names(targets), x, y)


class _Kinetics(Transform):
    """The network reads logarithms, and gives the logarithms of a production P and a loss rate k.

    Mass action is then nearly linear, and an implicit step gives the change (P - k c) / (1 + k).
    """

    is_scaled = True

    def __init__(
        self, settings: Kinetics, inputs: list[str], species: list[str], x: Tensor, y: Tensor
    ) -> None:
        super().__init__(
            inputs, [f"{kind} of {n}" for kind in ("production", "loss") for n in species]
        )
        self._count = len(species)

        def vector(table: dict[str, float], default: float = 0.0) -> Tensor:
            return torch.tensor([float(table.get(name, default)) for name in species])

        nitrogen, ozone, no2 = vector(settings.nitrogen), species.index("O3"), species.index("NO2")
        self.nitrogen = nn.Buffer(nitrogen[:, None])
        self.holds_nitrogen = nn.Buffer((nitrogen > 0).float()[None])
        self.sink = nn.Buffer(vector({settings.nitrogen_sink or "": 1.0}))
        # NO2 closes the nitrogen budget, and ozone is odd oxygen less its other members.
        closure = torch.eye(len(species))
        closure[:, no2] = -nitrogen
        closure[no2, no2] = 0.0
        closure[:, ozone] -= closure @ vector(settings.odd_oxygen)
        self.closure = nn.Buffer(closure)
        families = torch.eye(len(species))
        families[:, ozone] += vector(settings.odd_oxygen)
        families[:, no2] += vector({"NO": 1.0})
        self.families = nn.Buffer(families)
        self.weights = nn.Buffer(
            vector(settings.weights, 1.0) / vector(settings.weights, 1.0).mean()
        )

        # Below its knee an input is nearly zero to the network.
        knee = (0.01 * _quantile(x.abs(), 0.75)).clamp(min=1e-16)
        logarithms = Standard((x.relu() + knee).log())
        # Centred inside the logarithm, where float32 keeps more of a temperature's digits.
        self.slope = nn.Buffer((-logarithms.mean).exp())
        self.intercept = nn.Buffer(knee * self.slope)
        self.per_spread = nn.Buffer(1 / logarithms.spread.clamp(min=LEAST_SPREAD))
        before, change = x[:, : len(species)] @ families, (y @ families).abs()
        self.typical_change = nn.Buffer(_quantile(change, 0.75).clamp(min=1e-18))
        self.turnover = nn.Buffer(_quantile(change / (before + 1e-18), 0.6).clamp(1e-7, 0.1))
        self.typical_rates = nn.Buffer(torch.cat([self.typical_change, self.turnover]) / 3)
        self.facts = {"conserves": "oxidised nitrogen: " + ", ".join(settings.nitrogen)}

    def features(self, x: Tensor) -> Tensor:
        return torch.log(x.relu() * self.slope + self.intercept) * self.per_spread

    def outputs(self, x: Tensor, estimate: Tensor) -> Tensor:
        before = x[..., : self._count].relu()
        rates = estimate.clamp(-25.0, LARGEST_EXPONENT).exp() * self.typical_rates
        production, loss_rate = rates.split(self._count, dim=-1)
        change = ((production - loss_rate * before) / (1 + loss_rate)) @ self.closure
        # Nothing loses more than it has. Nitrogen that is then missing is taken from the gains.
        gains = change.relu()
        losses = torch.minimum(gains - change, (before * MOST_LOST - SMALLEST).relu())
        funded = (losses @ self.nitrogen / (gains @ self.nitrogen + SMALLEST)).clamp(max=1.0)
        kept = funded @ self.holds_nitrogen + (1 - self.holds_nitrogen[0])
        return torch.sub(gains * kept, losses)

    def prepare(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return x, y - (y @ self.nitrogen) * self.sink

    def loss(self, network: nn.Module, features: Tensor, targets: Tensor) -> Tensor:
        """The error that builds up over a window, with each step started from the last one's.

        It is measured against each cell's own turnover: ozone depends on a few ppt of NOx in
        clean air as much as on ppb in a city.
        """
        before = features[..., : self._count] @ self.families
        scales = (
            0.5 * (targets @ self.families).abs()
            + self.turnover * before
            + 0.1 * self.typical_change
        )
        scales = scales.cumsum(dim=1)
        error, errors = torch.zeros_like(targets[:, 0]), []
        for step, (x, y) in enumerate(zip(features.unbind(1), targets.unbind(1), strict=True)):
            state = x + nn.functional.pad(error, (0, x.shape[1] - self._count)) if step else x
            error = error + self.outputs(state, network(self.features(state))) - y
            errors.append(error)
        relative = torch.stack(errors, dim=1) @ self.families / scales
        # Squared while small, so that errors average to zero and do not drift.
        robust = nn.functional.smooth_l1_loss(
            relative, torch.zeros_like(relative), reduction="none", beta=0.05
        )
        return (robust @ self.weights).mean() / self._count


def _quantile(values: Tensor, share: float) -> Tensor:
    return values.kthvalue(max(1, int(share * len(values))), dim=0).values
