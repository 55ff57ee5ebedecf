"""Statistics of monthly mean maps, gathered day by day."""

from collections.abc import Mapping

import numpy as np

FEWEST_MONTHS = 3  # for a correlation; two points always give ±1


class Correlation:
    """Pearson's r between two series of maps, in each pixel. Gaps are skipped."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count, self._products = np.zeros((2, *shape))
        self.means, self._squares = np.zeros((2, 2, *shape))

    def add(self, first: np.ndarray, second: np.ndarray) -> None:
        known = np.isfinite(first) & np.isfinite(second)
        self.count += known
        departures = np.where(known, np.array([first, second]) - self.means, 0)
        share = 1 / self.count.clip(min=1)
        self.means += departures * share
        self._squares += departures**2 * (1 - share)
        self._products += departures[0] * departures[1] * (1 - share)

    def r(self) -> np.ndarray:
        """NaN where the first series is short or constant; 0 where only the second is constant."""
        varies = self._squares > 1e-12 * self.count * self.means**2
        with np.errstate(all="ignore"):
            r = np.where(varies[1], self._products / np.sqrt(self._squares).prod(axis=0), 0.0)
        return np.asarray(np.where(varies[0] & (self.count >= FEWEST_MONTHS), r, np.nan))


class MonthlyMeans:
    """Several series of maps, all averaged over the days on which the first is observed."""

    def __init__(self, pairs: list[tuple[str, str]], areas: Mapping[str, np.ndarray]) -> None:
        """`pairs` of series are correlated. `areas` are weights [lat, lon] for regional means."""
        self._areas, shape = areas, next(iter(areas.values())).shape
        self.correlations = {pair: Correlation(shape) for pair in pairs}
        self.months: list[np.datetime64] = []
        self.regional: dict[tuple[str, str], list[float]] = {}  # by area and series
        self._sums: dict[str, np.ndarray] = {}  # [(values, days), lat, lon]

    def add(self, time: np.datetime64, maps: Mapping[str, np.ndarray]) -> None:
        """Days come in order."""
        month = time.astype("datetime64[M]")
        if not self.months or month != self.months[-1]:
            self.close()
            self.months.append(month)
        observed = np.isfinite(next(iter(maps.values())))
        for name, values in maps.items():
            known = observed & np.isfinite(values)
            sums = self._sums.setdefault(name, np.zeros((2, *values.shape)))
            np.add(sums[0], values, out=sums[0], where=known)
            sums[1] += known

    def close(self) -> None:
        """End the current month."""
        with np.errstate(invalid="ignore"):
            means = {name: total / days for name, (total, days) in self._sums.items()}
            for (first, second), correlation in self.correlations.items() if means else ():
                correlation.add(means[first], means[second])
            for name, mean in means.items():
                for area, weights in self._areas.items():
                    regional = np.nansum(mean * weights) / weights[np.isfinite(mean)].sum()
                    self.regional.setdefault((area, name), []).append(float(regional))
        self._sums = {}
