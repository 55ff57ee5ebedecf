"""Small synthetic ERA5-Land, CAMS and OMI downloads, with a planted relationship.

Formaldehyde follows temperature, sunlight and isoprene. Leaf area, methane and the other VOCs vary
too, and have no effect. Hours outside the paper's, and pixels that its rules reject, mislead.
"""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from zoo.core.progress import create_progress_bar
from zoo.data.grids.region import Region
from zoo.data.grids.source import Gridded
from zoo.data.providers import layouts

MOST_DEGREES = 15
_DRIVERS = ("t2m", "sun", "isoprene", "lai_hv", "lai_lv", "methane", "voc")
_ERA5_HOURS, _CAMS_HOURS = np.arange(4, 11), np.arange(0, 12, 3)
_SUN_BY_HOUR = np.array([0.5, 0.8, 1.05, 1.2, 1.1, 0.85, 0.4])  # its mean over 05 to 09 UTC is 1
_HOUR = np.timedelta64(1, "h")


class Synthetic(Gridded):
    """Generated for `region`, from `start` to `end`."""

    origin: str = "Synthetic files in the providers' layouts, with a planted relationship."
    region: Region
    start: date
    end: date
    every: int = Field(4, ge=1)  # days
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _is_small_and_generated(self) -> Self:
        if self.root != "." or self.path:
            raise ValueError(
                "these files are generated. For yours, use experiment=formaldehyde/paper"
            )
        if max(self.region.width, self.region.north - self.region.south) > MOST_DEGREES:
            raise ValueError(f"a synthetic region spans at most {MOST_DEGREES}°")
        return self

    def located(self) -> Gridded:
        day = np.timedelta64(1, "D")
        days = np.arange(np.datetime64(self.start), np.datetime64(self.end) + day, self.every * day)
        facts = self.seed, self.product_of("voc").variables["voc"]
        folder = layouts.generated(
            lambda root: write_downloads(root, self.region, days, *facts),
            __file__,
            self.region,
            days.tolist(),
            facts,
        )
        return self.model_copy(update={"root": str(folder)})


@dataclass(frozen=True)
class Air:
    """Smooth fields that can be read at any place, so that every product sees the same air."""

    days: np.ndarray
    seed: int

    def driver(self, name: str, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """[days, lat, lon], with a spread near 1: a season, and weather that changes by the day."""
        number, ordinals = _DRIVERS.index(name), self.days.astype(int)
        draws = np.array(
            [np.random.default_rng([self.seed, number, day + 10**6]).random(3) for day in ordinals]
        )[..., None, None]
        heading, phase, offset = 2 * np.pi * draws[:, 0], 2 * np.pi * draws[:, 1], draws[:, 2]
        wave = np.sin(0.6 * (np.sin(heading) * lat[:, None] + np.cos(heading) * lon) + phase)
        season = np.sin(2 * np.pi * (ordinals / 365.25 + number / 5))[:, None, None]
        return np.asarray(0.6 * season + wave + 2 * (offset - 0.5))

    def formaldehyde(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """The planted truth, in molecules/cm²."""
        warmth, sun, isoprene = (self.driver(name, lat, lon) for name in _DRIVERS[:3])
        return np.asarray(
            1e15 * (12 + 6 * np.exp(0.2 * warmth) * (1 + 0.15 * sun) + 1.5 * isoprene)
        )


def write_downloads(
    root: Path, region: Region, days: np.ndarray, seed: int, vocs: list[str]
) -> None:
    for product in ("era5", "cams", "omi"):
        (root / product).mkdir(parents=True)
    years = days.astype("datetime64[Y]")
    with create_progress_bar("Writing synthetic files", len(days)) as bar:
        for year in np.unique(years):
            air = Air(days[years == year], seed)
            _write_era5_land(root / "era5" / f"{year}.nc", air, *_axes(region, 0.1))
            _write_cams(root / "cams" / f"{year}.zip", air, *_axes(region, 0.75), vocs)
            _write_omi(root / "omi", air, *(axis + 0.05 for axis in _axes(region, 0.1)))
            bar.update(len(air.days))


def _axes(region: Region, step: float) -> tuple[np.ndarray, np.ndarray]:
    lat, lon = (
        step * np.arange(np.floor(low / step) - 3, np.ceil(high / step) + 3)
        for low, high in ((region.south, region.north), (region.west, region.west + region.width))
    )
    return lat, lon


def _hourly(daily: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.asarray(daily[:, None] * factors[:, None, None]).reshape(-1, *daily.shape[1:])


def _write_era5_land(path: Path, air: Air, lat: np.ndarray, lon: np.ndarray) -> None:
    land = np.where(np.add.outer(lat - lat[0], lon - lon[0]) < 1.5, np.nan, 1.0)
    wanted = (_ERA5_HOURS >= 5) & (_ERA5_HOURS <= 9)
    t2m, sun, lai_hv, lai_lv = (
        land * air.driver(n, lat, lon) for n in ("t2m", "sun", "lai_hv", "lai_lv")
    )
    steady = np.ones(len(_ERA5_HOURS))
    fields = {
        "t2m": (300 + _hourly(4 * t2m, np.where(wanted, 1, -3)), "K"),
        "ssrd": (_hourly(2.4e6 * (1 + 0.15 * sun), _SUN_BY_HOUR.cumsum()), "J m**-2"),
        "lai_hv": (_hourly(3 + lai_hv, steady), "m**2 m**-2"),
        "lai_lv": (_hourly(1.5 + 0.5 * lai_lv, steady), "m**2 m**-2"),
    }
    times = (air.days[:, None] + _ERA5_HOURS * _HOUR).ravel()
    layouts.write_copernicus(path, {"data_0.nc": fields}, times, lat, lon)


def _write_cams(path: Path, air: Air, lat: np.ndarray, lon: np.ndarray, vocs: list[str]) -> None:
    isoprene, methane, voc = (
        _hourly(air.driver(name, lat, lon), np.where(_CAMS_HOURS, 1, -1))
        for name in ("isoprene", "methane", "voc")
    )
    columns = {"tc_c5h8": 1e-7 * (3 + isoprene), "tc_ch4": 1e-2 * (1 + 0.01 * methane)}
    columns |= {name: 1e-6 * number * (3 + voc) for number, name in enumerate(vocs, start=1)}
    fields = {name: (values, "kg m**-2") for name, values in columns.items()}
    times = (air.days[:, None] + _CAMS_HOURS * _HOUR).ravel()
    layouts.write_copernicus(path, {"data_sfc.nc": fields}, times, lat, lon)


def _write_omi(folder: Path, air: Air, lat: np.ndarray, lon: np.ndarray) -> None:
    for day, truth in zip(air.days, air.formaldehyde(lat, lon), strict=True):
        rng = np.random.default_rng([air.seed, len(_DRIVERS), day.astype(int) + 10**6])
        amount, uncertainty = (
            truth + 1e15 * rng.normal(size=truth.shape),
            np.full(truth.shape, 1e15),
        )
        fault = rng.integers(12, size=truth.shape)
        amount[fault == 0], uncertainty[fault == 0] = -4e16, -5e16  # only its sign rejects it
        amount[fault == 1], uncertainty[fault == 1] = 9e16, 1e17
        amount[fault == 2] = 2e17
        amount[np.sin(np.add.outer(1.3 * lat, 0.9 * lon) + 7 * rng.random()) > 0.6] = (
            np.nan
        )  # cloud
        layouts.write_omi(
            folder, day, (lat, lon), amount, uncertainty, (fault == 2).astype(np.int8)
        )
