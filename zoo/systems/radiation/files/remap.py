"""From a file's layers to the model's, with the mass of everything conserved."""

import numpy as np

from zoo.core.errors import UserError
from zoo.systems.radiation.columns import (
    CLOUD_LAYERS,
    GRAVITY,
    Columns,
    interface_pressures,
    layer_pressures,
)
from zoo.systems.radiation.files.defaults import (
    standard_humidity,
    standard_ozone,
    standard_temperature,
)
from zoo.systems.radiation.rrtmg import CLOUD_FIELDS, LIMITS

FU_SIZE_PER_RADIUS = 8 / (3 * np.sqrt(3))  # from the two definitions, for hexagonal crystals
LEAST_FRACTION, LEAST_WATER = 1e-6, 1e-9  # below either, a layer is clear; kg/kg
OVERCAST_WATER = 1e-6  # kg/kg, in a file without cloud fraction
_TRACE = 1e-5  # g/m²: less is a host's rounding
_SLIVER = 0.1  # of the thinner of two layers
_PHASES = {
    "liquid": ("liquid_water_path", "liquid_radius"),
    "ice": ("ice_water_path", "ice_size"),
}


def remapped(edges: np.ndarray, air: Columns, name: str) -> Columns:
    """`air` on the model's layers. `edges` are in hPa, [columns, layers + 1], from variable `name`.

    Either end may come first. `air` has `temperature`, in the layers or at their edges, and any
    of the gases, `cloud_fraction`, grid-mean `liquid` and `ice` in kg/kg, and their sizes in µm.
    """
    top_first = edges[:, :1] < edges[:, -1:]
    edges = np.where(top_first, edges[:, ::-1], edges)
    air = {key: np.where(top_first, values[:, ::-1], values) for key, values in air.items()}
    if edges.shape[1] < 4 or (np.diff(edges) >= 0).any() or (edges[:, 0] < 300).any():
        raise UserError(
            f"{name!r} must fall steadily through three layers or more, from a surface beyond "
            f"300 hPa; its largest value is {np.nanmax(edges):g} hPa. Check its units and levels."
        )
    layers = _Layers(edges)
    pressure, temperature = layer_pressures(edges[:, 0]), air.pop("temperature")
    if temperature.shape == edges.shape:
        at_edges, temperature = temperature, _middles(temperature)
    else:
        at_edges = edge_values(edges, temperature)
    above = standard_temperature(pressure, _middles(edges)[:, -1:], temperature[:, -1:])
    columns = {
        "surface_pressure": edges[:, 0],
        "pressure": pressure,
        "air_at_surface": at_edges[:, 0].clip(*LIMITS["skin_temperature"]),
        "temperature": layers.means(temperature, at_edges[:, :-1], at_edges[:, 1:], above),
    }
    if air.keys() & {"cloud_fraction", *_PHASES}:
        columns |= _clouds(edges, air)
    standard = {
        "humidity": standard_humidity(pressure, columns["temperature"]),
        "ozone": standard_ozone(pressure),
    }
    for gas in (key for key in air if key in LIMITS and key not in CLOUD_FIELDS):
        ends = _monotonic(air[gas], edge_values(edges, air[gas]).clip(min=0))
        means = layers.means(air[gas], *ends, standard.get(gas, air[gas][:, -1:]))
        columns[gas] = means.clip(*LIMITS[gas])
    if "co2" in columns:
        columns["co2"] = (columns["co2"] * layers.thickness).sum(1) / layers.thickness.sum(1)
    return columns


def edge_values(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear in pressure between the layers' middles, and beyond the outer ones."""
    middles = _middles(edges)
    below = np.arange(-1, values.shape[1]).clip(0, values.shape[1] - 2)
    slopes = (np.diff(values) / np.diff(middles))[:, below]
    return np.asarray(values[:, below] + slopes * (edges - middles[:, below]))


class _Layers:
    """Where the model's interfaces lie among a file's."""

    def __init__(self, edges: np.ndarray) -> None:
        ours = interface_pressures(edges[:, 0])
        covered = np.maximum(ours, edges[:, -1:])
        self.thickness, self._theirs = -np.diff(ours), -np.diff(edges)
        self._uncovered = self.thickness + np.diff(covered)
        self._index = (edges[:, None, 1:-1] > covered[:, :, None]).sum(axis=2)
        self._way_up = (self._picked(edges) - covered) / self._picked(self._theirs)

    def means(
        self, values: np.ndarray, bottom: np.ndarray, top: np.ndarray, above: np.ndarray
    ) -> np.ndarray:
        """Means of a parabola in each of the file's layers, and of `above` beyond the last."""
        mass = values * self._theirs
        mean, low, high, s = *map(self._picked, (values, bottom, top)), self._way_up
        partial = low * s * (1 - s) ** 2 + mean * s**2 * (3 - 2 * s) - high * s**2 * (1 - s)
        total = self._picked(mass.cumsum(axis=1) - mass) + partial * self._picked(self._theirs)
        return np.asarray((np.diff(total) + above * self._uncovered) / self.thickness)

    def _picked(self, values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, self._index, axis=1)


def _monotonic(values: np.ndarray, at_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each layer's bottom and top value, drawn in until its parabola stays between them."""
    down, up = at_edges[:, :-1] - values, at_edges[:, 1:] - values
    sloping = down * up < 0
    bottom = values + sloping * down.clip(-2 * abs(up), 2 * abs(up))
    return bottom, values + sloping * up.clip(-2 * abs(down), 2 * abs(down))


def _clouds(edges: np.ndarray, air: Columns) -> Columns:
    """Grid-mean water, and its optical depth, are conserved."""
    ours = interface_pressures(edges[:, 0])[:, : CLOUD_LAYERS + 1]
    thinner = np.minimum(-np.diff(ours)[:, :, None], -np.diff(edges)[:, None])
    ours[:, -1] = 0  # the highest cloud layer takes all that lies above it
    shared = np.minimum(ours[:, :-1, None], edges[:, None, :-1])
    shared = (shared - np.maximum(ours[:, 1:, None], edges[:, None, 1:])).clip(min=0)  # hPa

    def summed(values: np.ndarray) -> np.ndarray:
        return np.asarray((shared @ values[:, :, None])[:, :, 0])

    phases = [phase for phase in _PHASES if phase in air]
    water = sum(air[phase] for phase in phases) if phases else np.inf
    theirs = air.get("cloud_fraction", np.asarray(water > OVERCAST_WATER))
    theirs = theirs * ((theirs >= LEAST_FRACTION) & (water >= LEAST_WATER))
    # Cloud in adjacent layers overlaps fully, so the largest fraction keeps the cover.
    largest = (theirs[:, None] * (shared > _SLIVER * thinner)).max(axis=2)
    fraction = np.maximum(largest, summed(theirs) / -np.diff(ours)).clip(max=1)
    fraction *= fraction >= LEAST_FRACTION
    clouds = {"cloud_fraction": fraction}
    for phase in phases:
        path, size = _PHASES[phase]
        mass = air[phase] * (theirs > 0) * 1e5 / GRAVITY  # g/m² in 1 hPa
        given = air.get(size, np.zeros(()))
        depth = summed(mass / np.where(given > 0, given.clip(*LIMITS[size]), CLOUD_FIELDS[size]))
        total = summed(mass)
        wet = (total > _TRACE) & (fraction > 0)
        clouds[path] = np.where(wet, total / fraction, 0).clip(*LIMITS[path])
        if size in air:
            clouds[size] = np.where(wet, total / depth, CLOUD_FIELDS[size]).clip(*LIMITS[size])
    return clouds


def _middles(at_edges: np.ndarray) -> np.ndarray:
    return np.asarray((at_edges[:, :-1] + at_edges[:, 1:]) / 2)
