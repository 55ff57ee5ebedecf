"""A small synthetic control run, reanalysis and fire record, in the providers' layouts.

The control is biased by region, by season, by the month's mean fire emission and by formaldehyde.
Isoprene has no effect. From 2025 the reanalysis has lost its satellite, and drifts to the control.
"""

from pathlib import Path

import numpy as np
from pydantic import Field

from zoo.core.errors import UserError
from zoo.data.grids.source import Gridded
from zoo.data.providers import layouts

YEARS, LAST_OBSERVED_YEAR = range(2003, 2026), 2024
ORIGIN = (
    "Synthetic: a small twin of a control run, a reanalysis and GFAS, with planted biases. These "
    "scores say nothing about real carbon monoxide, and are not the paper's."
)
_FOLDERS = "control", "eac4", "gfas"
FIRE_UNIT = 1e-10  # kg/m²/s
_FIRES = (
    (-10, 25, 8),
    (5, 15, 1),
    (-10, 305, 9),
    (60, 115, 7),
    (0, 110, 10),
    (55, 250, 7),
)  # lat, lon, month


class ControlRun(Gridded):
    """The files under `root`; with none, the twin."""

    root: str = ""
    seed: int = Field(0, ge=0)
    twin_degrees: int = Field(10, ge=2, le=30)

    def located(self) -> Gridded:
        if self.root:
            return self
        paths = {path for product in self.products.values() for path in product.path or ()}
        if self.path or paths - set(_FOLDERS):
            raise UserError(
                "With files of your own, set data.root too. Without it, all is synthetic."
            )
        facts = self.seed, self.twin_degrees
        folder = layouts.generated(lambda root: write_twin(root, *facts), __file__, facts)
        return self.model_copy(update={"root": str(folder), "origin": ORIGIN})


def write_twin(root: Path, seed: int, degrees: int, years: range = YEARS) -> None:
    """`control/`, `eac4/` and `gfas/`, the last on cells half as wide."""
    axes, fine = (cell_centres(step) for step in (degrees, degrees / 2))
    for folder in _FOLDERS:
        (root / folder).mkdir(parents=True)
    for year in years:
        rng = np.random.default_rng([seed, year])
        months = np.arange(f"{year}-01", f"{year + 1}-01", dtype="datetime64[M]")
        days = np.arange(f"{year}-01-01", f"{year + 1}-01-01", dtype="datetime64[D]")
        month_of = days.astype("datetime64[M]").astype(int) % 12
        level = fire_level(rng, *axes)
        # A few days hold most of some months' fire, so that its spread says little about its mean.
        steadiness = np.exp(rng.uniform(-2.5, 2, level.shape))[month_of]
        daily = rng.gamma(steadiness, level[month_of] / steadiness)
        fire = np.array([daily[month_of == month].mean(axis=0) for month in range(12)])
        fields = monthly_fields(rng, year, fire, *axes)
        stamps = months.astype("datetime64[s]")
        for folder, own in (("control", ("tcco", "tchcho", "tc_c5h8")), ("eac4", ("truth",))):
            columns = {name.replace("truth", "tcco"): (fields[name], "kg m**-2") for name in own}
            layouts.write_copernicus(
                root / folder / f"{year}.zip", {"data_allhours_sfc.nc": columns}, stamps, *axes
            )
        emission = FIRE_UNIT * daily.repeat(2, axis=1).repeat(2, axis=2)
        members = {"data.nc": {"cofire": (emission, "kg m**-2 s**-1")}}
        ends = (days + np.timedelta64(1, "D")).astype(
            "datetime64[s]"
        )  # GFAS stamps a day at its end
        layouts.write_copernicus(root / "gfas" / f"{year}.nc", members, ends, *fine)


def cell_centres(step: float) -> tuple[np.ndarray, np.ndarray]:
    rows = round(180 / step)
    return (np.arange(rows) + 0.5) * 180 / rows - 90, (np.arange(2 * rows) + 0.5) * 180 / rows


def fire_level(rng: np.random.Generator, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """[12, lat, lon] in FIRE_UNIT: seasons of fire, which differ from year to year."""
    level = np.zeros((12, len(lat), len(lon)))
    for north, east, peak in _FIRES:
        distance = np.add.outer(
            ((lat - north) / 14) ** 2, (((lon - east + 180) % 360 - 180) / 24) ** 2
        )
        season = np.exp(1.5 * np.cos((np.arange(1, 13) - peak) * np.pi / 6) - 1.5)
        level += (
            3 * rng.lognormal(0, 0.4) * season[:, None, None] * np.exp(-distance) * (distance < 4)
        )
    return np.asarray(level * rng.lognormal(0, 0.6, level.shape))


def monthly_fields(
    rng: np.random.Generator, year: int, fire: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> dict[str, np.ndarray]:
    """[12, lat, lon] in kg/m²: the control's three columns, and the reanalysis as `truth`."""
    north, east = np.radians(lat)[:, None], np.radians(lon)
    season = (np.arange(12) * np.pi / 6)[:, None, None]

    def weather(times: int = 12) -> np.ndarray:
        phases = rng.uniform(0, 2 * np.pi, (4, 2, times, 1, 1))
        return np.asarray(
            sum(np.sin(k * north + a) * np.cos(k * east + b) for k, (a, b) in enumerate(phases, 1))
        )

    formaldehyde, isoprene = weather(), weather()
    truth = 7 + 2 * np.sin(north) + 1.2 * np.sin(north) * np.cos(season - 1) - 0.02 * (year - 2014)
    truth = truth + 0.5 * weather() + 0.3 * weather(1) + np.log1p(fire)
    regional = 0.09 * np.cos(north) * np.sin(east - 1) + 0.04 * np.sin(2 * north)
    control = truth * (1.12 + regional + 0.06 * np.cos(season)) + 2 * np.log1p(fire)
    control = control + 0.2 * formaldehyde + 0.06 * rng.normal(size=truth.shape)
    return {
        "tcco": 1e-4 * control,
        "tchcho": 2e-6 * np.exp(0.2 * formaldehyde),
        "tc_c5h8": 1e-7 * np.exp(0.5 * isoprene),
        "truth": 1e-4 * (truth if year <= LAST_OBSERVED_YEAR else (truth + 2 * control) / 3),
    }
