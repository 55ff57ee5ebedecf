"""Every transform gives the physical targets back from a perfect estimate."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zoo.core.signature import Variable
from zoo.models.background import BackgroundSettings
from zoo.models.maps import Maps
from zoo.models.scaling import Scaled, Standard
from zoo.models.transform import TransformSettings
from zoo.systems.carbon_monoxide.corrections import CellAnomalies, Residual
from zoo.systems.chemistry.kinetics import Kinetics
from zoo.systems.chemistry.mechanism import NITROGEN_ATOMS, SPECIES, by_species
from zoo.systems.chemistry.predictors import PaperPredictors
from zoo.systems.radiation import columns
from zoo.systems.radiation.best import fluxes
from zoo.systems.radiation.generator import generate

SEEDS = st.integers(0, 999)
ROWS = 200
ROUNDING = 2e-6  # of the largest term in a column
BACKGROUND = BackgroundSettings(knots=12)


def built(settings, inputs, targets, x, y):
    """As a run builds it, with its training rows."""
    x, y = (torch.tensor(values, dtype=torch.float32) for values in (x, y))
    transform = settings.build(inputs, targets, x, y)
    if not transform.is_scaled:
        transform = Scaled(transform, Standard(transform.features(x)), x, y)
    return transform, x, y


def described(fields):
    variables = [
        Variable(name, minimum=[float(v.min())], maximum=[float(v.max())], mean=[float(v.mean())])
        for name, v in fields.items()
    ]
    return variables, np.column_stack(list(fields.values()))


@pytest.mark.parametrize(
    "settings",
    [
        TransformSettings(),
        Maps(),
        Maps(scaling="min_max"),
        Maps(background=BACKGROUND, intervals=True),
        Residual(control="control"),
        Residual(control="control", background=BACKGROUND, intervals=True),
        CellAnomalies(control="control"),
    ],
)
@given(SEEDS, st.sampled_from([1e-12, 1e-4, 300.0, 1e16]))
def test_rows_and_maps(settings, seed, magnitude):
    rng = np.random.default_rng(seed)
    truth = magnitude * rng.lognormal(0, 0.3, ROWS)
    place = {"lat": [-10.0, 0, 10], "lon": [0.0, 20, 40, 60], "month": np.arange(1.0, 13)}
    fields = {name: rng.choice(values, ROWS) for name, values in place.items()}
    inputs, x = described({"control": truth * rng.uniform(0.8, 1.4, ROWS), **fields})
    targets, y = described({"truth": truth})
    transform, x, y = built(settings, inputs, targets, x, y)
    spreads = len(transform.target_names) - 1
    estimate = torch.nn.functional.pad(transform.targets(x, y), (0, spreads))
    assert (transform.outputs(x, estimate)[:, :1] - y).abs().max() <= ROUNDING * y.max()


def air(seed):
    """Species from ppt to ppm, and changes that keep them positive and conserve nitrogen."""
    rng = np.random.default_rng(seed)
    typical, turnover = 10 ** rng.uniform([[-12], [-4]], [[-6], [-0.5]], (2, len(SPECIES)))
    nitrogen, no2 = by_species(NITROGEN_ATOMS), SPECIES.index("NO2")
    typical[[no2, SPECIES.index("O3")]] = 30 * typical @ nitrogen  # they close the budgets
    before = typical * rng.uniform(0.5, 2, (ROWS, len(SPECIES)))
    change = before * turnover * rng.uniform(-1, 1, before.shape)
    change[:, no2] -= change @ nitrogen
    variables = [Variable(name, "mol mol-1") for name in SPECIES]
    return variables, variables, before, change


@pytest.mark.parametrize("family", [True, False])
@given(SEEDS)
def test_the_forest_paper_s_predictors(family, seed):
    transform, x, y = built(PaperPredictors(nox_family=family), *air(seed))
    error = (transform.outputs(x, transform.targets(x, y)) - y).abs()
    assert (error <= ROUNDING * (x + y.abs()).amax(dim=0)).all()


@given(SEEDS)
def test_kinetics(seed):
    """It has no targets of its own, so the estimate is the rates that make each change."""
    transform, x, y = built(Kinetics(), *air(seed))
    change, ozone = y.clone(), SPECIES.index("O3")
    change[:, ozone] = (y @ transform.families)[:, ozone]
    rates = torch.cat([change.relu(), (-change).relu() / (x + change)], dim=1)
    error = (transform.outputs(x, (rates / transform.typical_rates).log()) - y).abs()
    assert (error <= ROUNDING * (x + y.abs()).amax(dim=0)).all()


@given(SEEDS)
def test_flux_profiles(seed):
    rng = np.random.default_rng(seed)
    found = generate(rng, 7)
    thickness = -np.diff(columns.interface_pressures(found["surface_pressure"]))
    shares = rng.uniform(0.05, 1, (2, 2, 7, fluxes.LEVELS))
    units = fluxes.LONGWAVE_UNIT, found["insolation"][:, None]
    for band, unit, both in zip(columns.BANDS, units, shares, strict=True):
        up, down = unit * both
        heating = columns.KELVIN_A_DAY * np.diff(down - up) / thickness
        ends = dict(zip(columns.FLUXES, (up[:, -1], up[:, 0], down[:, 0]), strict=True))
        parts = {"up": up, "down": down, "heating_rate": heating, **ends}
        found |= {f"{band}_{name}": values for name, values in parts.items()}
    sides = fluxes.INPUTS, columns.OUTPUTS + columns.PROFILES
    transform, x, y = built(fluxes.Fluxes(), *sides, *(columns.as_rows(found, s) for s in sides))
    estimate = torch.tensor(np.hstack(list(np.concatenate(shares))), dtype=torch.float32)
    error = (transform.outputs(x, estimate) - y).abs()
    assert (error <= ROUNDING * transform.operands(x, y).amax(dim=0)).all()
