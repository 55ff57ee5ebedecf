import zipfile
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import zoo
from zoo.data import limits
from zoo.data.providers import containers

HOURS = pd.date_range("2020-03-01", periods=4, freq="h")
GRID = {"latitude": [20.0, 10.0], "longitude": [0.0, 120.0, 240.0]}


def era5(times=HOURS, time="valid_time", name="t2m", offset=0):
    """Synthetic, in the CDS's layout. A value is 1000 × its hour + its longitude + its latitude."""
    values = 1000 * times.hour.values[:, None, None] + np.add.outer(*GRID.values()) + offset
    variable = (time, *GRID), values.astype(np.float32), {"units": "K"}
    return xr.Dataset({name: variable}, {time: times, **GRID})


def assert_is_era5(found, times=HOURS, name="t2m"):
    assert found[name].dims == ("time", "lat", "lon")
    assert isinstance(found[name].data, dask.array.Array)
    assert found[name].units == "K"
    assert set(found.coords) == {"time", "lat", "lon"}
    assert (found.lat.values.tolist(), found.lon.values.tolist()) == ([10, 20], [-120, 0, 120])
    np.testing.assert_array_equal(found.time, times)
    expected = 1000 * found.time.dt.hour + found.lat + found.lon % 360
    np.testing.assert_array_equal(found[name], expected)


def test_every_real_gridded_file_opens(shared_data):
    files = [
        file
        for file in sorted(shared_data.rglob("*.*"))
        if file.suffix != ".md" and not {"radiation", "geos_cf", "stations"} & set(file.parts)
    ]
    assert len(files) > 30
    for file in files:
        found = zoo.open_dataset(file)
        assert found.time.dtype.kind == "M", file
        assert found.indexes["time"].is_unique, file
        assert found.indexes["time"].is_monotonic_increasing, file
        if "lat" in found.dims:
            assert (np.diff(found.lat) > 0).all(), file
            assert (np.diff(found.lon) > 0).all(), file
            assert abs(found.lon).max() <= 180, file
        field = max(found.data_vars.values(), key=lambda array: array.size)
        assert isinstance(field.data, dask.array.Array), file
        assert 0 < abs(field.isel(time=0)).max() < 1e20, file


@pytest.mark.parametrize(
    ("path", "times", "variables"),
    [
        ("era5/new_cds_zip_named_nc.nc", 168, {"d2m", "u10", "v10", "sp", "tp"}),
        ("era5/new_cds_monthly", 240, {"t2m", "tp"}),
        ("era5/new_cds_mixed_expver", 132, {"t2m", "slt", "tp", "cp", "lsp", "mx2t", "mn2t"}),
        ("era5_land/kerala_daily/*.nc", 1352, {"t2m", "d2m", "sp", "u10", "v10", "tp"}),
        ("cams/forecast_new_ads_plev.zip", 9, {"go3"}),
    ],
)
def test_real_downloads_in_several_parts_become_one_record(shared_data, path, times, variables):
    found = zoo.open_dataset(shared_data / path)
    assert (found.sizes["time"], set(found.data_vars)) == (times, variables)
    for array in found.data_vars.values():
        assert array.notnull().any([dim for dim in array.dims if dim != "time"]).all()


def test_real_values_stay_at_their_places(shared_data):
    file = shared_data / "sst_pair/sst.mnmean.nc"
    expected = xr.open_dataset(file).sst.sel(lat=10, lon=220)
    np.testing.assert_array_equal(zoo.open_dataset(file).sst.sel(lat=10, lon=-140), expected)
    hourly = zoo.open_dataset(shared_data / "geoschem/hourly")
    assert hourly.SpeciesConcVV_CH4.sizes["time"] == hourly.Met_PEDGE.sizes["time"] == 2
    assert "time" not in hourly.AREA.dims


def test_a_table_trains_on_a_real_zip(shared_data, cli):
    data = f"data.path={shared_data}/era5/new_cds_zip_named_nc.nc", "data.inputs=[lat,lon,tp]"
    cli("train", "experiment=table", *data, "data.targets=[sp]", "model.trees=2", "out=run")
    assert cli.metrics("run")["test/sp/r2"] > 0.9


def test_final_era5_comes_before_the_preliminary_and_is_never_summed():
    final, preliminary = era5(time="time"), era5(time="time")
    final.t2m[2:] = np.nan
    preliminary.t2m[0], preliminary.t2m[1] = np.nan, -5.0
    xr.concat([preliminary, final], xr.Variable("expver", [5, 1])).to_netcdf("old.nc")
    assert_is_era5(zoo.open_dataset("old.nc"))

    era5(HOURS[:2]).assign_coords(expver=("valid_time", ["0001"] * 2)).to_netcdf("new1.nc")
    late = preliminary.rename(time="valid_time").isel(valid_time=slice(1, None))
    late.assign_coords(expver=("valid_time", ["0005"] * 3), number=0).to_netcdf("new0.nc")
    assert_is_era5(zoo.open_dataset("new?.nc"))


def test_dates_written_as_integers():
    months = pd.date_range("2024-10-01", periods=3, freq="MS")
    era5(months, "date").assign_coords(date=[20241001, 20241101, 20241201]).to_netcdf("a.nc")
    found = zoo.open_dataset("a.nc")
    assert_is_era5(found, months)
    assert "missing_days" not in found.attrs


def test_overlapping_forecasts_give_the_shortest_lead():
    runs = [era5(HOURS[start : start + 3], "forecast_period") for start in (0, 1)]
    runs[0].t2m[1:] = -1.0
    runs = [run.assign_coords(forecast_period=[0.0, 1, 2]) for run in runs]
    forecasts = xr.concat(runs, xr.Variable("forecast_reference_time", HOURS[:2]))
    valid = ("forecast_reference_time", "forecast_period"), [HOURS[:3], HOURS[1:]]
    forecasts.assign_coords(valid_time=valid).to_netcdf("a.nc")
    assert_is_era5(zoo.open_dataset("a.nc"))


def test_a_repeated_time_must_repeat_its_values():
    era5(HOURS[:3]).to_netcdf("a.nc")
    era5(HOURS[2:]).to_netcdf("b.nc")
    assert_is_era5(zoo.open_dataset(["b.nc", Path("a.nc")]))
    era5(HOURS[3:], offset=1).to_netcdf("c.nc")
    with pytest.raises(zoo.UserError, match=r"'t2m' for 2020-03-01T03.*b\.nc and .*c\.nc"):
        zoo.open_dataset(".")


def test_different_grids_are_named():
    era5().to_netcdf("a.nc")
    era5(name="sp").assign_coords(latitude=[30.0, 20.0]).to_netcdf("b.nc")
    with pytest.raises(zoo.UserError, match=r"a\.nc and .*b\.nc differ in 'lat'"):
        zoo.open_dataset("*.nc")


def write_omi(day, *, flattened):
    """Synthetic, in OMHCHOd's layout."""
    column = np.float32([[1e16, -1e30, 2e16], [3e15, 4e15, 1e15 * day]])
    fields = {
        "key_science_data": {"column_amount": (tuple(GRID), column, {"units": "molecules/cm2"})},
        "qa_statistics": {"data_quality_flag": (tuple(GRID), np.zeros((2, 3), dtype=np.int8))},
    }
    root = xr.Dataset(
        coords={"latitude": [5.05, 5.15], "longitude": np.float32([60.05, 60.15, 60.25])}
    )
    name = f"OMI-Aura_L3-OMHCHOd_2012m11{day:02}_v003-2019m0726t084104.nc"
    if flattened:
        joined = {f"{group}_{n}": v for group, named in fields.items() for n, v in named.items()}
        root.assign(joined).to_netcdf(f"{name}4")
        return
    root.attrs = {
        "RangeBeginningDate": f"2012-11-{day:02}",
        "ProductGenerationAlgorithm": "OMHCHOd",
    }
    root.to_netcdf(name)
    for group, named in fields.items():
        xr.Dataset(named).to_netcdf(name, "a", group=group)


def test_omi_days_with_groups_or_flattened_and_missing_days():
    for day, flattened in ((9, False), (10, True), (13, False)):
        write_omi(day, flattened=flattened)
    found = zoo.open_dataset(".")
    assert found.time.dt.strftime("%Y-%m-%d").values.tolist() == [
        "2012-11-09",
        "2012-11-10",
        "2012-11-13",
    ]
    assert set(found.data_vars) == {"column_amount", "data_quality_flag"}
    assert found.column_amount.units == "molecules/cm2"
    assert found.column_amount.sel(lat=5.05, lon=60.15).isnull().all()
    np.testing.assert_allclose(
        found.column_amount.sel(lat=5.15, lon=60.25), [9e15, 1e16, 1.3e16], 1e-6
    )
    assert found.missing_days == 2


def test_wrf_times_come_from_their_characters():
    place = ("Time", "south_north", "west_east"), np.ones((2, 3, 4))
    times = np.array(["2005-08-28_12:00:00", "2005-08-28_15:00:00"], dtype="S19")
    wrf = {"T2": place, "XLAT": place, "XLONG": place, "Times": ("Time", times)}
    xr.Dataset(wrf | {"XTIME": ("Time", [0.0, 180.0], {"units": ""})}).to_netcdf("wrfout_d01")
    found = zoo.open_dataset(".")
    assert found.time.dt.hour.values.tolist() == [12, 15]
    assert found.lat.dims == found.T2.dims == ("time", "south_north", "west_east")


def test_a_zip_is_read_whatever_its_name_and_cannot_write_outside_the_cache():
    era5().to_netcdf("member")
    with zipfile.ZipFile("download.nc", "w") as archive:
        archive.writestr("../../escape.nc", Path("member").read_bytes())
        archive.writestr("README.txt", "not data")
    found = zoo.open_dataset("download.nc")
    assert_is_era5(found)
    unpacked = containers._unpacked(Path("download.nc").resolve())
    assert sorted(file.name for file in unpacked.iterdir()) == ["0000-escape.nc", "0001-README.txt"]


def test_a_zip_that_expands_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(containers, "SMALL_ENOUGH", 1000)
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.nc", bytes(10**6))
    with pytest.raises(zoo.UserError, match="over 200 times"):
        zoo.open_dataset("bomb.zip")


def test_a_zip_that_outgrows_the_disk_or_understates_its_size_is_refused(monkeypatch):
    with zipfile.ZipFile("big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.nc", bytes(10**6))
    true, small = ((size).to_bytes(4, "little") for size in (10**6, 10))
    Path("liar.zip").write_bytes(Path("big.zip").read_bytes().replace(true, small))
    monkeypatch.setattr(limits, "free_bytes", lambda _: 10**5)
    with pytest.raises(zoo.UserError, match=r"big\.zip needs 1.0 MiB.*ZOO_CACHE"):
        zoo.open_dataset("big.zip")
    with pytest.raises(zoo.UserError, match=r"liar\.zip.*damaged"):
        zoo.open_dataset("liar.zip")


@pytest.mark.parametrize(
    "file",
    [
        "era5/era5-2mt-2019-03-uk.grib",
        "era5/new_cds_zip_named_nc.nc",
        "era5/old_cds_t2m_bengaluru_05utc.nc",
        "cams/eac4_new_ads_nox.nc",
    ],
)
def test_a_truncated_download_is_named(shared_data, file):
    content = (shared_data / file).read_bytes()
    Path("download.nc").write_bytes(content[: len(content) * 7 // 9])
    with pytest.raises(zoo.UserError, match=r"download\.nc.*cut short"):
        zoo.open_dataset("download.nc")


@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_a_classic_file_that_lacks_only_its_last_bytes_is_named(unlimited):
    packed = {"t2m": {"dtype": "int16", "scale_factor": 1.0, "_FillValue": -1}}
    dataset = era5(time="time")
    dataset.to_netcdf("a.nc", format="NETCDF3_64BIT", encoding=packed, unlimited_dims=unlimited)
    assert_is_era5(zoo.open_dataset("a.nc"))
    Path("b.nc").write_bytes(Path("a.nc").read_bytes()[:-6])
    with pytest.raises(zoo.UserError, match=r"b\.nc is cut short"):
        zoo.open_dataset("b.nc")
