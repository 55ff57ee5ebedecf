"""Scores of a monthly record through the years, gathered a year at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from zoo.core.signature import Z90
from zoo.data.grids.grid import Grid
from zoo.evaluation.metrics import Moments

TARGET = "target"


class RecordScores:
    """Series are `model`, and `control` and `bias_table` where there is a control."""

    def __init__(self, grid: Grid, name: str, units: str, chose: Sequence[int]) -> None:
        self.grid, self.name, self.units, self.chose = grid, name, units, list(chose)
        self.area = np.cos(np.radians(grid.lat))[:, None] * np.ones(len(grid.lon))
        self.times: list[np.datetime64] = []
        self.means: dict[str, list[float]] = defaultdict(list)  # global, for each month
        self.monthly: dict[str, list[dict[str, float]]] = defaultdict(list)
        self.unweighted: dict[str, list[float]] = defaultdict(list)  # those means and scores
        self.pooled: dict[tuple[str, str], Moments] = defaultdict(Moments)  # by series and suffix
        self.annual: dict[str, dict[int, np.ndarray]] = defaultdict(dict)  # of whole years
        self.scored_years: list[int] = []
        self.flagged: dict[int, float] = {}  # each year's share of values out of range
        self._covered, self._sums = (
            np.zeros(2),
            defaultdict[str, np.ndarray](lambda: np.zeros(grid.shape)),
        )
        self._origin: float | None = None  # keeps the sums of squares small

    def add(
        self,
        times: np.ndarray,
        truth: np.ndarray,
        series: Mapping[str, np.ndarray],
        flags: np.ndarray,
        spread: np.ndarray | None,
        *,
        trusted: bool,
    ) -> None:
        """One year, as [months, lat, lon]. One that is not `trusted` is only drawn."""
        year, made = (
            times[0].astype("datetime64[Y]").astype(int) + 1970,
            np.isfinite(series["model"]),
        )
        self.flagged[int(year)] = float(flags[made].mean()) if made.any() else np.nan
        known, area = made & np.isfinite(truth), np.broadcast_to(self.area, truth.shape)
        self.times += list(times)
        for month, here in enumerate(known):
            shown = here if here.any() else made[month]
            for name, values in {TARGET: truth, **series}.items():
                self.means[name].append(_mean(values[month], self.area * shown))
                self.unweighted[f"{name}_mean"].append(_mean(values[month], 1.0 * shown))
            for name, values in series.items():
                found = Moments().add(
                    truth[month][here], values[month][here], weights=self.area[here]
                )
                self.monthly[name].append(found.scores() if trusted else {})
                plain = (
                    Moments().add(truth[month][here], values[month][here]).scores()
                    if trusted
                    else {}
                )
                for score in ("rmse", "r2"):
                    self.unweighted[f"{name}_{score}"].append(plain.get(score, np.nan))
        is_scored = trusted and bool(known.any(axis=(1, 2)).all())
        if len(times) == 12:
            self.scored_years += [int(year)] * is_scored
            for name, values in {TARGET: truth, **series}.items():
                kept = np.where(known if is_scored else made, values, np.nan)
                self.annual[name][int(year)] = kept.mean(axis=0, dtype=float)
        if not trusted or not known.any():
            return
        self._origin = float(truth[known].mean()) if self._origin is None else self._origin
        centred = np.where(known, truth - self._origin, 0).astype(np.float64)
        for name, power in (("count", 0), ("first", 1), ("second", 2)):
            self._sums[name] += (known * centred**power).sum(axis=0)
        for name, values in series.items():
            self._sums[name] += (np.where(known, values - truth, 0).astype(np.float64) ** 2).sum(
                axis=0
            )
            suffixes = {"": area[known], "_unweighted": None}
            suffixes |= {} if year in self.chose else {"_in_other_years": area[known]}
            for suffix, weights in suffixes.items():
                self.pooled[name, suffix].add(truth[known], values[known], weights=weights)
        if spread is not None:
            inside = np.abs(series["model"] - truth) <= Z90 * spread
            self._covered += [area[known & inside].sum(), area[known].sum()]

    def anomalies(self, series: str) -> dict[int, np.ndarray]:
        """Each year's mean, less the series' own mean over the scored years."""
        years = self.annual[series]
        if len(self.scored_years) < 2:
            return {}
        usual = np.ma.masked_invalid([years[year] for year in self.scored_years]).mean(axis=0)
        return {year: values - usual.filled(np.nan) for year, values in years.items()}

    def by_cell(self, series: str) -> dict[str, np.ndarray]:
        """Maps of `rmse` and `r2` through time."""
        count, first, second = (self._sums[name] for name in ("count", "first", "second"))
        with np.errstate(all="ignore"):
            error = self._sums[series]
            return {"rmse": np.sqrt(error / count), "r2": 1 - error / (second - first**2 / count)}

    def dataset(self) -> xr.Dataset:
        """The numbers behind the plots."""
        arrays: dict[str, Any] = {
            f"{k}_unweighted": ("time", v) for k, v in self.unweighted.items()
        }
        coords: dict[str, Any] = {"time": self.times, **self.grid.coords}
        for name, means in self.means.items():
            arrays[f"{name}_mean"] = "time", means
            if anomalies := self.anomalies(name):
                coords["year"] = list(anomalies)
                arrays[f"{name}_anomaly"] = (
                    ("year", "lat", "lon"),
                    np.array(list(anomalies.values()), np.float32),
                )
        for name, months in self.monthly.items():
            for score, cells in self.by_cell(name).items():
                arrays[f"{name}_{score}"] = "time", [each.get(score, np.nan) for each in months]
                arrays[f"{name}_{score}_by_cell"] = ("lat", "lon"), cells
        return xr.Dataset(arrays, coords, {"variable": self.name, "units": self.units})

    def metrics(self, series: str) -> dict[str, float]:
        found = {
            score + suffix: value
            for (name, suffix), moments in self.pooled.items()
            for score, value in moments.scores().items()
            if name == series
        }
        ours, theirs = self.anomalies(series), self.anomalies(TARGET)
        pairs = [(ours[year], theirs[year]) for year in self.scored_years if year in ours]
        for suffix, weights in (
            (("", self.area), ("_unweighted", np.ones_like(self.area))) if pairs else ()
        ):
            agreements = [_mean(np.sign(a * b).clip(min=0), weights) for a, b in pairs]
            found[f"sign_agreement{suffix}"] = float(np.mean(agreements))
            found[f"anomaly_rmse{suffix}"] = float(
                np.mean([_mean((a - b) ** 2, weights) ** 0.5 for a, b in pairs])
            )
        if series == "model" and self._covered[1]:
            found["coverage_90"] = self._covered[0] / self._covered[1]
        return {key: float(value) for key, value in found.items() if np.isfinite(value)}


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    total = weights[np.isfinite(values)].sum()
    return float(np.nansum(values * weights) / total) if total else np.nan
