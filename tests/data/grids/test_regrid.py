import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.data.grids.grid import Grid
from zoo.data.grids.regrid import Regridder


def globe(step, west=-180):
    return Grid.of(
        np.arange(-90 + step / 2, 90, step), np.arange(west + step / 2, west + 360, step)
    )


def area_mean(field, grid):
    return np.average(field.mean(axis=1), weights=np.cos(np.radians(grid.lat)))


@given(st.sampled_from([4.0, 7.5, 10.0, 45.0]), st.floats(-180, 0), st.integers(0, 9))
def test_a_coarser_grid_keeps_the_global_mean(step, west, seed):
    source, target = globe(3.0), globe(step, round(west, 2))
    field = 1e16 * np.random.default_rng(seed).random(source.shape)
    found = Regridder(source, target, 0.5)(field)
    assert area_mean(found, target) == pytest.approx(area_mean(field, source), rel=1e-5)


@given(st.sampled_from([1.5, 3.0, 7.5, 45.0]), st.floats(-180, 0), st.integers(0, 9))
def test_a_constant_is_kept_beside_any_gaps(step, west, seed):
    source = globe(5.0)
    field = np.where(np.random.default_rng(seed).random(source.shape) < 0.3, np.nan, 1e-12)
    found = Regridder(source, globe(step, round(west, 2)), 0.5)(field)
    assert np.isfinite(found).mean() > 0.5
    np.testing.assert_allclose(found[np.isfinite(found)], 1e-12, rtol=1e-6)


def test_a_finer_grid_keeps_a_plane_and_has_nothing_outside():
    source = Grid.of([10.0, 12, 14], [170.0, 175, -180, -175])
    target = Grid.of(np.arange(8.5, 15, 0.5), np.arange(171, 190.0))
    found = Regridder(source, target, 0.5)(np.add.outer(3 * source.lat, source.lon))
    expected = np.add.outer(3 * target.lat.clip(10, 14), target.lon.clip(170, 185))
    expected[target.lat < 9], expected[:, target.lon > 187.5] = np.nan, np.nan
    np.testing.assert_allclose(found, expected)


def test_interpolation_goes_round_the_globe():
    source = Grid.of([0.0, 10], [-135.0, -45, 45, 135])
    found = Regridder(source, Grid.of([0.0, 10], [157.5, 180]), 0.5)(
        np.tile([8.0, 0, 0, 4], (2, 1))
    )
    np.testing.assert_allclose(found, [[5, 6]] * 2)


@given(st.integers(0, 20))
def test_land_values_and_their_mask_survive_both_ways(seed):
    coarse, fine = globe(30), globe(10)
    land = np.where(np.random.default_rng(seed).random(coarse.shape) < 0.5, 288.0, np.nan)
    finer = Regridder(coarse, fine, 0.5)(land)
    np.testing.assert_allclose(finer, np.kron(land, np.ones((3, 3))))
    np.testing.assert_allclose(Regridder(fine, coarse, 0.5)(finer), land)


@pytest.mark.parametrize(("cover", "expected"), [(0, 7.0), (0.5, np.nan)])
def test_a_coarse_cell_needs_its_cover(cover, expected):
    field = np.full(globe(10).shape, np.nan)
    field[9, 0] = 7.0
    found = Regridder(globe(10), globe(30), cover)(field)
    np.testing.assert_allclose(found[3, :2], [expected, np.nan])
