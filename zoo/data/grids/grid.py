"""The cells of a latitude-longitude grid."""

import hashlib
from dataclasses import dataclass

import numpy as np

from zoo.core.errors import UserError
from zoo.data.grids.region import SLACK, Region
from zoo.runtime.images import unwrap_longitudes

MOST_CELLS = 2**25  # a global grid of 0.05° has 26 million


@dataclass(frozen=True, repr=False, eq=False)
class Grid:
    """Cell centres in degrees, ascending. Across the date line, `lon` goes on past 180."""

    lat: np.ndarray
    lon: np.ndarray

    @classmethod
    def of(cls, lat: np.ndarray, lon: np.ndarray) -> "Grid":
        return cls(
            np.sort(np.asarray(lat, dtype=np.float64)), np.sort(unwrap_longitudes(lon)).round(4)
        )

    @classmethod
    def regular(cls, region: Region, steps: tuple[float, float]) -> "Grid":
        """With cell centres on the region's edges."""
        spans = region.north - region.south, min(region.width, 360 - steps[1])
        rows, columns = (
            int(span / step + 0.01) + 1 if step else 1
            for span, step in zip(spans, steps, strict=True)
        )
        if rows * columns > MOST_CELLS:
            raise UserError(
                f"A grid of {steps[0]}° has {rows * columns:,} cells, and the limit is "
                f"{MOST_CELLS:,}. Raise data.grid, or shrink data.region."
            )
        west = (region.west + 180) % 360 - 180
        return cls.of(
            (region.south + steps[0] * np.arange(rows)).round(4),
            west + steps[1] * np.arange(columns),
        )

    def __repr__(self) -> str:
        digest = hashlib.sha256(self.lat.tobytes() + self.lon.tobytes()).hexdigest()[:16]
        return f"Grid({len(self.lat)}x{len(self.lon)}, {digest})"

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def coords(self) -> dict[str, tuple[str, np.ndarray, dict[str, str]]]:
        return {
            "lat": ("lat", self.lat, {"units": "degrees_north", "standard_name": "latitude"}),
            "lon": ("lon", self.lon, {"units": "degrees_east", "standard_name": "longitude"}),
        }

    @property
    def steps(self) -> tuple[float, float]:
        return spacing(self.lat), spacing(self.lon)

    @property
    def is_global(self) -> bool:
        """Whether its longitudes go all the way round."""
        return bool(abs(len(self.lon) * self.steps[1] - 360) < self.steps[1] / 2)

    def has_steps(self, degrees: tuple[float, float]) -> bool:
        return bool(np.allclose(self.steps, degrees, rtol=0.01))

    def extent(self, margin: tuple[float, float] = (0.0, 0.0)) -> Region:
        """From the first to the last centres, and `margin` degrees of latitude and longitude."""
        south, west = self.lat[0] - margin[0], self.lon[0] - margin[1]
        north = max(self.lat[-1] + margin[0], south + SLACK)
        east = max(self.lon[-1] + margin[1], west + SLACK)
        west, east = (-180, 180) if east - west >= 360 else (west, east - 360 * (east > 360))
        return Region(south=max(-90, south), north=min(90, north), west=west, east=east)

    def within(self, region: Region) -> "Grid":
        lon = self.lon[region.holds_lon(self.lon)]
        eastward = np.sort((region.west + 180) % 360 - 180 + region.eastward(lon))
        return Grid.of(self.lat[region.holds_lat(self.lat)], eastward)


def spacing(centres: np.ndarray) -> float:
    """A lone cell is taken to be a point."""
    return float(np.median(np.diff(centres))) if len(centres) > 1 else 10 * SLACK
