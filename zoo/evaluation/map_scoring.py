"""Scoring a grid model's file, beside climatology."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter

from zoo.core.signature import UNCERTAINTY_SUFFIX, Z90, iter_column_slices
from zoo.data.grids.climatology import Climatology
from zoo.data.grids.grid import Grid
from zoo.data.grids.pairs import Pairs
from zoo.data.grids.task import Provision
from zoo.evaluation.metrics import Moments
from zoo.evaluation.monthly import Correlation, MonthlyMeans
from zoo.evaluation.scoring import CLIMATOLOGY_NOTE, Scores
from zoo.runtime.model import Model

OBSERVED, MODEL, CLIMATOLOGY, WHOLE = "Observed", "Model", "Climatology", "Whole grid"
# The interpolation's width in cells, and its pull to climatology where data is thin.
# They are the best of a search on TROPOMI's validation year.
WIDTH, DAMPING = 4.0, 0.06


@dataclass
class MapScores:
    grid: Grid
    areas: dict[str, np.ndarray]  # weights [lat, lon]
    pooled: Scores = field(
        default_factory=lambda: Scores(baseline_note=CLIMATOLOGY_NOTE, unit="pixels")
    )
    monthly: dict[str, MonthlyMeans] = field(default_factory=dict)  # by target, as the rest
    # By key prefix and target: further baselines; and, where areas weigh, all without weights.
    peers: dict[tuple[str, str], Moments] = field(default_factory=lambda: defaultdict(Moments))
    unweighted: dict[tuple[str, str], Moments] = field(default_factory=lambda: defaultdict(Moments))
    covered: dict[str, float] = field(
        default_factory=lambda: defaultdict(float)
    )  # by the intervals
    example: dict[str, tuple[np.datetime64, dict[str, np.ndarray]]] = field(default_factory=dict)

    def of_target(self, name: str, series: str = MODEL, area: str = WHOLE) -> dict[str, float]:
        """The monthly scores of the model or of climatology."""
        monthly, regional = self.monthly[name], Correlation(())
        if (OBSERVED, series) not in monthly.correlations:
            return {}
        for pair in zip(*(monthly.regional[area, s] for s in (OBSERVED, series)), strict=True):
            regional.add(*map(np.array, pair))
        pixels = monthly.correlations[OBSERVED, series].r()[self.areas[area] > 0]
        return _means({"monthly_pixel_r": pixels, "monthly_regional_r": regional.r()})

    def with_inputs(self, name: str) -> dict[str, float]:
        """How closely the model, and the observations, follow single inputs."""
        return _means(
            {
                f"{series.lower()}_monthly_pixel_r_with/{other.removeprefix('input ')}": pair.r()
                for (series, other), pair in self.monthly[name].correlations.items()
                if other.startswith("input ")
            }
        )

    def metrics(self, split: str) -> dict[str, float]:
        flat = self.pooled.metrics(split)
        for name in self.monthly:
            groups = {f"{split}/{name}": self.with_inputs(name)}
            for area in self.areas:
                where = f"{split}/{name}" + (f"/box/{area}" if area != WHOLE else "")
                groups[where] = groups.get(where, {}) | self.of_target(name, MODEL, area)
                groups[f"baseline/{where}"] = self.of_target(name, CLIMATOLOGY, area)
            if name in self.covered and (count := self.pooled.model[name].count):
                groups[f"{split}/{name}"]["coverage_90"] = self.covered[name] / count
            flat |= {f"{key}/{k}": v for key, scores in groups.items() for k, v in scores.items()}
        for moments, suffix in ((self.peers, ""), (self.unweighted, "_unweighted")):
            for (prefix, name), found in moments.items():
                flat |= {
                    f"{prefix}{split}/{name}/{k}{suffix}": v for k, v in found.scores().items()
                }
        return flat


def score_maps(model: Model, pairs: Pairs, climatology: Climatology | None) -> MapScores:
    """Observed pixels that lack a required input are only counted."""
    signature, provision, grid = model.signature, Provision.read(model.signature), pairs.grid
    cells = np.cos(np.radians(grid.lat))[:, None] * np.ones(len(grid.lon))
    boxes = {
        name: cells * np.outer(box.holds_lat(grid.lat), box.holds_lon(grid.lon))
        for name, box in provision.boxes.items()
    }
    scores = MapScores(grid, {WHOLE: cells} | {n: box for n, box in boxes.items() if box.any()})
    scores.pooled.baseline_note += " Pixels count by their area." * provision.area_weighted
    compared = {
        f"input {v.name}": span.start + v.current_day_index
        for v, span in iter_column_slices(signature.inputs)
        if v.name in provision.compare_with
    }
    correlated = [
        (OBSERVED, series) for series in ((MODEL, CLIMATOLOGY) if climatology else (MODEL,))
    ]
    correlated += [(series, name) for name in compared for series in (MODEL, OBSERVED)]
    scores.monthly = {v.name: MonthlyMeans(correlated, scores.areas) for v in pairs.targets}
    outputs = [variable.name for variable in signature.outputs]
    for steps in pairs.blocks():
        (x, y), times = pairs.read(steps), pairs.times[steps]
        predicted, *flags = model.run(x)
        usual = climatology.at(times, grid) if climatology else None
        observed, complete = np.isfinite(y).any(axis=1), pairs.complete(x)
        scores.pooled.rows += int((observed & complete).sum())
        scores.pooled.dropped_rows += int((observed & ~complete).sum())
        scores.pooled.flagged_rows += sum(int(flag[observed & complete].sum()) for flag in flags)
        for i, target in enumerate(pairs.targets):
            name, known = target.name, np.isfinite(y[:, i]) & complete
            maps = {OBSERVED: np.where(known, y[:, i], np.nan), MODEL: predicted[:, i]}
            maps |= {} if usual is None else {CLIMATOLOGY: usual[:, i]}
            truth, ours, baseline = (
                y[:, i][known],
                predicted[:, i][known],
                None if usual is None else usual[:, i][known],
            )
            weights = (
                np.broadcast_to(cells, known.shape)[known] if provision.area_weighted else None
            )
            scores.pooled.add(name, target.units, truth[:, None], ours[:, None], baseline, weights)
            if name + UNCERTAINTY_SUFFIX in outputs:
                half_width = Z90 * predicted[:, outputs.index(name + UNCERTAINTY_SUFFIX)][known]
                scores.covered[name] += np.sum(
                    (np.abs(ours - truth) <= half_width) * (1 if weights is None else weights)
                )
            peers = {
                prefix: values[known]
                for prefix, values in _peers(pairs, provision, i, x, usual).items()
            }
            for prefix, values in peers.items():
                scores.peers[prefix, name].add(truth, values, weights=weights)
            every = {"": ours, **({} if baseline is None else {"baseline/": baseline}), **peers}
            for prefix, values in every.items() if provision.area_weighted else ():
                scores.unweighted[prefix, name].add(truth, values)
            shown = dict(maps)
            if i in pairs.visible:
                shown = {
                    "Given": x[:, pairs.visible[i]],
                    "Hidden": maps[OBSERVED],
                    MODEL: maps[MODEL],
                }
            if name not in scores.example and (counts := known.sum(axis=(1, 2))).any():
                day = counts.argmax()
                scores.example[name] = times[day], {k: v[day].copy() for k, v in shown.items()}
            maps |= {label: x[:, channel] for label, channel in compared.items()}
            for day, time in enumerate(times):
                scores.monthly[name].add(time, {k: values[day] for k, values in maps.items()})
    for monthly in scores.monthly.values():
        monthly.close()
    return scores


def _peers(
    pairs: Pairs, provision: Provision, target: int, x: np.ndarray, usual: np.ndarray | None
) -> dict[str, np.ndarray]:
    """The baselines beside climatology, as maps by their key prefixes."""
    peers = {}
    if target in pairs.visible and usual is not None:
        anomalies = x[:, pairs.visible[target]] - usual[:, target]
        peers["interpolation/"] = usual[:, target] + interpolated(anomalies)
    if provision.control and not target:
        peers["control/"] = x[:, pairs.channels[provision.control]]
        peers |= {} if usual is None else {"bias_table/": peers["control/"] + usual[:, -1]}
    return peers


def interpolated(
    anomalies: np.ndarray, width: float = WIDTH, damping: float = DAMPING
) -> np.ndarray:
    """Each day's anomalies [days, lat, lon], spread into their gaps by a Gaussian."""
    total, weight = (
        gaussian_filter(a, (0, width, width), mode="constant")
        for a in (np.nan_to_num(anomalies), np.isfinite(anomalies).astype(np.float32))
    )
    return np.asarray(total / (weight + damping))


def _means(maps: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(np.nanmean(r)) for name, r in maps.items() if np.isfinite(r).any()}
