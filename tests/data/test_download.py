"""The real cdsapi and earthaccess clients, against one stand-in on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

import earthaccess
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.download_server import CONTENT, KEY, TOKEN, serve_downloads
from zoo.cli.main import main
from zoo.core.errors import UserError
from zoo.data.download import service
from zoo.data.download.copernicus import Copernicus
from zoo.data.download.fetch import fetch
from zoo.data.download.folder import Folder
from zoo.data.download.order import orders
from zoo.data.grids.product import Preparation
from zoo.data.paths import files_below

ASIA = {"south": 5, "north": 40, "west": 60, "east": 100}
NAMES = {"t2m": "2m_temperature", "ssrd": "surface_solar_radiation_downwards"}
LAND = {"service": "cds", "dataset": "reanalysis-era5-land", "names": NAMES}
EAC4 = {"service": "ads", "dataset": "cams-global-reanalysis-eac4", "names": NAMES}
OMI = {"service": "earthdata", "dataset": "OMHCHOd", "request": {"version": "003"}}
PAPER = ["download", "experiment=formaldehyde/paper"]


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every endpoint is the mock, every credential is made up, and no other host resolves."""
    for name in list(os.environ):
        if name.startswith(("CDSAPI_", "EARTHDATA_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CDSAPI_RC", str(tmp_path / ".cdsapirc"))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    monkeypatch.setattr(service, "PAUSE", 0)
    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"{host} is not the mock server")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    with serve_downloads() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def folder(download=LAND, start="2005-01-30", end="2005-02-02", region=ASIA, grid=None, **product):
    product = {"variables": ["t2m", "ssrd"], "download": download} | product
    data = Preparation(
        root="root", products={"p": product}, start=start, end=end, region=region, grid=grid
    )
    (order,) = orders(data, ["t2m"])
    return Folder(order)


def requests_of(*arguments, **settings):
    return [part.request for part in folder(*arguments, **settings).parts()]


def files():
    return [path.name for path in files_below(Path("root"))]


def test_era5_land_is_asked_for_by_month_with_the_hour_before():
    shared = {
        "variable": sorted(NAMES.values()),  # ssrd too, though only t2m is in use
        "time": ["04:00", "05:00", "06:00", "08:00", "09:00"],
        "area": [42, 58.5, 3, 102],
        "year": ["2005"],
        "data_format": "netcdf",
        "download_format": "unarchived",
    }
    assert requests_of(hours=[5, 6, 9], accumulated={"ssrd": "auto"}) == [
        shared | {"month": ["01"], "day": ["30", "31"]},
        shared | {"month": ["02"], "day": ["01", "02"]},
    ]
    assert requests_of(hours=[5], accumulated={"ssrd": False})[0]["time"] == ["05:00"]


@given(
    st.sets(st.integers(0, 23), min_size=1),
    st.sampled_from([0, -24, -1, -0.5, 5.5, 30]),
    st.booleans(),
)
def test_every_needed_time_is_asked_for_once_and_no_idle_day(hours, shift, accumulated):
    requests = requests_of(
        start="2004-12-31", end="2005-01-01", hours=sorted(hours), shift_hours=shift,
        accumulated={"ssrd": accumulated},
    )  # fmt: skip
    asked = [
        pd.Timestamp(f"{year}-{month}-{day} {time}")
        for r in requests
        for year in r["year"]
        for month in r["month"]
        for day in r["day"]
        for time in r["time"]
    ]
    needed = set()
    for stamp in pd.date_range("2004-12-25", "2005-01-07", freq="h"):
        ours = stamp + timedelta(hours=shift)
        if ours.hour in hours and date(2004, 12, 31) <= ours.date() <= date(2005, 1, 1):
            needed |= {stamp, stamp - timedelta(hours=accumulated)}
    assert len(asked) == len(set(asked))
    assert needed <= set(asked)
    assert {time.date() for time in asked} == {time.date() for time in needed}
    assert {time.hour for time in asked} == {time.hour for time in needed}


@pytest.mark.parametrize(
    ("dataset", "settings", "expected"),
    [
        (
            "cams-global-reanalysis-eac4",
            {"hours": [3, 6, 9]},
            {"time": ["03:00", "06:00", "09:00"], "area": [42, 58.5, 3, 102]}
            | {"date": "2005-11-20/2005-12-31", "data_format": "netcdf_zip"},
        ),
        (
            "cams-global-reanalysis-eac4-monthly",
            {},
            {"year": ["2005"], "month": ["11", "12"], "product_type": ["monthly_mean"]}
            | {"data_format": "netcdf_zip"},
        ),
        (  # stamped at the end of the day that the request names
            "cams-global-fire-emissions-gfas",
            {"shift_hours": -24},
            {"date": "2005-11-20/2005-11-30", "data_format": "netcdf"},
        ),
    ],
)
def test_the_ads_data_sets(dataset, settings, expected):
    first, *_, last = folder(
        EAC4 | {"dataset": dataset}, "2005-11-20", "2006-01-31", **settings
    ).parts()
    assert first.request == expected | {"variable": sorted(NAMES.values())}
    assert (last.first, last.last) == (date(2006, 1, 1), date(2006, 1, 31))


@pytest.mark.parametrize(
    ("edges", "grid", "area"),
    [
        ((-10, 10, 350, 10), None, [12, -12, -12, 12]),
        ((-10, 10, 170, -170), None, [12, 168, -12, 192]),
        ((60, 90, -180, -170), None, [90, 178.5, 58.5, 192]),
        ((-30, 30, -180, 180), None, [31.5, -180, -31.5, 180]),
        ((0, 30, 30, 60), 5, [34.5, 25.5, -4.5, 64.5]),
        ((-90, 90, 0, 360), None, None),
        ((), None, None),
    ],
)
def test_the_area_holds_the_region_and_a_margin(edges, grid, area):
    region = dict(zip(("south", "north", "west", "east"), edges, strict=False)) or None
    assert requests_of(region=region, grid=grid)[0].get("area") == area


def test_own_keys_win_and_count_towards_the_field_limit():
    levels = [str(level) for level in range(100, 1001, 25)]
    own = {"pressure_level": levels, "data_format": "grib", "area": None}
    download = LAND | {"dataset": "reanalysis-era5-pressure-levels", "request": own}
    requests = requests_of(download, "2005-01-01", "2005-01-31")
    assert [int(day) for request in requests for day in request["day"]] == list(range(1, 32))
    assert max(len(request["day"]) for request in requests) == 6000 // (2 * 24 * 37)
    assert (requests[0]["data_format"], requests[0]["product_type"]) == ("grib", ["reanalysis"])
    assert "area" not in requests[0]


def test_own_dates_are_asked_for_once():
    (request,) = requests_of(LAND | {"request": {"month": ["06"]}}, "2005-01-01", "2006-12-31")
    assert (request["year"], request["month"]) == (["2005", "2006"], ["06"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": None}, "Set data.start and data.end"),
        ({"end": "2999-01-01"}, "in the future"),
        ({"download": EAC4, "hours": [3, 5]}, "every 3 hours"),
        ({"keep": ["lsm > 0.5"]}, "download.names.lsm="),
    ],
)
def test_a_request_that_cannot_be_made(settings, message):
    with pytest.raises(UserError, match=message):
        folder(**settings)


def test_only_lacking_days_are_fetched(server):
    planned = requests_of()
    assert fetch([folder()]) == 2
    assert server.jobs == [("cds", "reanalysis-era5-land", request) for request in planned]
    assert all(Path("root/p", name).read_bytes() == CONTENT for name in files())

    server.calls.clear()
    assert fetch([folder()]) == fetch([folder(start="2005-02-02")]) == 0
    assert not server.calls

    Path("root/p", files()[0]).unlink()
    assert fetch([folder(end="2005-02-04")]) == 2
    assert [request["day"] for *_, request in server.jobs[2:]] == [["30", "31"], ["03", "04"]]


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ({}, {"region": ASIA | {"north": 50}}, r"area was \[42.0, .* is now \[52.5"),
        ({}, {"hours": [5]}, "time was"),
        ({}, {"variables": ["t2m"]}, "variable was"),
        ({}, {"download": LAND | {"dataset": "reanalysis-era5-single-levels"}}, "dataset was"),
        ({"download": OMI}, {"download": OMI | {"request": {"version": "004"}}}, "version was 003"),
    ],
)
def test_another_request_is_neither_taken_for_done_nor_mixed_in(server, before, after, named):
    fetch([folder(**before)])
    kept = files()
    server.calls.clear()
    assert not any(part.done for part in folder(**after).parts())
    with pytest.raises(UserError, match=f"{named}.*Choose another data.root"):
        fetch([folder(**after)])
    assert (files(), server.calls) == (kept, [])

    for name in kept:
        Path("root/p", name).unlink()
    assert fetch([folder(**after)]) == len(kept)


@pytest.mark.parametrize("download", [LAND, OMI])
def test_files_outlive_their_receipts(server, download):
    fetch([folder(download)])
    receipt, _ = sorted(Path("root/p/.requests").iterdir())
    receipt.write_text("{")
    with pytest.raises(UserError, match="damaged"):
        folder(download)
    receipt.unlink()
    assert fetch([folder(download)]) == 0
    assert all(part.done for part in folder(download).parts())


@pytest.mark.parametrize(
    ("download", "victim", "whole"), [(LAND, "files/job2", 1), (OMI, "2005m0202", 3)]
)
def test_a_cut_off_transfer_leaves_nothing_and_resumes(server, download, victim, whole):
    server.faults[victim] = lambda handler: handler.reply(CONTENT, cut=True)
    with pytest.raises(UserError, match=r"did not deliver.*resumes"):
        fetch([folder(download)])
    assert len(files()) == whole
    assert not list(Path("root/p").glob(".partial*"))
    assert [part.done for part in folder(download).parts()] == [True, False]
    server.faults.clear()
    assert fetch([folder(download)]) == 1


def test_earthdata_is_searched_by_month_and_keeps_its_names(server):
    pacific = {"south": -10, "north": 10, "west": 170, "east": -170}
    assert fetch([folder(OMI, region=pacific)]) == 4
    assert files() == [f"OMHCHOd_2005m{day}_v003.nc" for day in ("0130", "0131", "0201", "0202")]
    assert server.searches[0]["temporal[]"] == ["2005-01-30T00:00:00Z,2005-01-31T23:59:59Z"]
    assert server.searches[0]["bounding_box"] == ["168.0,-12.0,-168.0,12.0"]
    assert fetch([folder(OMI)]) == 0  # whole granules serve another region too


@pytest.mark.parametrize(
    ("download", "where", "reply", "message"),
    [
        (
            LAND,
            "execution",
            ({"title": "required licences not accepted"}, 403),
            "land.tab=download",
        ),
        (LAND, "execution", ({"title": "cost limits exceeded"}, 403), "refused.*cost limits"),
        (LAND, "execution", ({"detail": f"{KEY} is wrong"}, 400), r"refused.*\*\*\* is wrong"),
        (LAND, "jobs", ({"status": "dismissed"},), "did not deliver.*dismissed"),
        (LAND, "processes", (b"<html>",), "did not deliver"),
        (LAND, "files", (b"", 404), "did not deliver"),
        (LAND, "files", (CONTENT[:99],), "did not deliver.*99 byte"),
        (OMI, "search", ({"errors": [f"{TOKEN} is wrong"]}, 400), r"refused.*\*\*\* is wrong"),
        (OMI, "files", (b"EULA", 403), "accept the archive's licence"),
        (OMI, "files", (b"<html>", 200, [("Content-Type", "text/html")]), "withholds"),
        (OMI | {"dataset": "OMHCOd"}, "nowhere", (), "No file of OMHCOd matches"),
        (OMI | {"request": {"verson": "3"}}, "nowhere", (), "cannot be searched by verson"),
    ],
)
def test_a_failure_names_its_cause(server, download, where, reply, message):
    server.faults[where] = lambda handler: handler.reply(*reply)
    with pytest.raises(UserError, match=message):
        fetch([folder(download)])
    assert not Path("root").exists() or not files()


@pytest.mark.parametrize(("download", "where"), [(LAND, "execution"), (OMI, "search")])
@pytest.mark.parametrize("silent", [False, True])
def test_retrying_ends(server, monkeypatch, download, where, silent):
    monkeypatch.setattr(service, "TIMEOUT", 0.15 if silent else 60)
    monkeypatch.setattr(service, "TRIES", 2)
    server.faults[where] = lambda handler: time.sleep(0.5) if silent else handler.reply(b"", 503)
    with pytest.raises(UserError, match="Try again later"):
        fetch([folder(download)])
    assert sum(where in call for call in server.calls) <= 2
    assert silent or sum(where in call for call in server.calls) == 2


@pytest.mark.parametrize(
    ("download", "name", "value", "message"),
    [
        (LAND, "CDSAPI_KEY", "", "needs a key.*CDSAPI_KEY"),
        (LAND, "CDSAPI_KEY", "123:hidden", "old form"),
        (EAC4, "CDSAPI_KEY", "hidden", "ADS does not accept the key"),
        (OMI, "EARTHDATA_TOKEN", "", "needs a login.*netrc"),
        (OMI, "EARTHDATA_TOKEN", "hidden", "does not accept the login"),
    ],
)
def test_bad_credentials(monkeypatch, download, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=message) as caught:
        fetch([folder(download)])
    assert "hidden" not in str(caught.value)


def test_a_refused_password():
    # The host that checks passwords cannot be replaced by a plain HTTP one.
    refusal = earthaccess.exceptions.LoginAttemptFailure("invalid_credentials")
    with (
        mock.patch.object(earthaccess.Auth, "login", autospec=True, side_effect=refusal),
        pytest.raises(UserError, match="does not accept the login"),
    ):
        fetch([folder(OMI)])


def test_one_cdsapirc_serves_both_stores(server, monkeypatch):
    monkeypatch.delenv("CDSAPI_KEY")
    Path(".cdsapirc").write_text(f"url: https://cds.climate.copernicus.eu/api\nkey: {KEY}\n")
    assert fetch([folder(EAC4)]) == 1
    assert server.jobs[0][:2] == ("ads", "cams-global-reanalysis-eac4")
    monkeypatch.delenv("ZOO_ADS_URL")
    assert Copernicus("ads").url == "https://ads.atmosphere.copernicus.eu/api"  # nothing is sent
    monkeypatch.setenv("CDSAPI_URL", f"{server.url}/mirror/")
    assert Copernicus("ads").url == f"{server.url}/mirror"


def test_the_paper_is_downloaded_once_for_all_its_input_sets(cli, server, capsys):
    command = [*PAPER, "data.root=root", "data.start=2005-01-31", "data.end=2005-02-01"]
    Path("root/era5").mkdir(parents=True)
    Path("root/era5/mine.nc").write_text("mine")
    assert main(command) == 0
    printed = capsys.readouterr()
    assert "from elsewhere: mine.nc." in printed.err
    assert KEY not in printed.err + printed.out
    assert Path("root/era5/mine.nc").read_text() == "mine"
    assert [store for store, *_ in server.jobs] == ["cds", "cds", "ads"]
    folders = [path.parent.name for path in files_below(Path("root"))]
    assert folders == ["cams", "era5", "era5", "era5", "omi", "omi"]

    assert "New files: 0" in cli(*command, "data.inputs=[ssrd,voc]")
    plan = cli(*command, "data.end=2005-02-02", "--dry-run")
    assert (plan.count("  done "), plan.count("  todo ")) == (5, 3)
    assert "another request" in cli.refuses(*command, "data.region.north=50", "--dry-run")


def test_a_missing_login_is_found_before_any_request(cli, server, monkeypatch):
    monkeypatch.delenv("EARTHDATA_TOKEN")
    assert "EARTHDATA_TOKEN" in cli.refuses(*PAPER)
    assert not server.calls
    assert not list(Path().iterdir())


def test_a_dry_run_needs_nothing_and_leaves_nothing(server, monkeypatch):
    monkeypatch.delenv("CDSAPI_KEY")
    monkeypatch.delenv("EARTHDATA_TOKEN")
    program = (
        "import sys; from zoo.cli.main import main; status = main(sys.argv[1:]);"
        "sys.exit(status or {'torch', 'cdsapi', 'earthaccess'} & set(sys.modules) or 0)"
    )
    single = "data.products.era5.download.dataset=reanalysis-era5-single-levels"
    command = [sys.executable, "-c", program, *PAPER, single, "--dry-run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = [line.split(maxsplit=2) for line in done.stdout.splitlines() if "todo" in line]
    assert len(lines) == 180 + 15 + 180
    assert json.loads(lines[0][2])["product_type"] == ["reanalysis"]
    assert not server.calls
    assert not list(Path().iterdir())


def test_mistakes_on_the_command_line(cli):
    table = ["experiment=table", "data.path=a.nc", "data.inputs=[t]", "data.targets=[o3]"]
    assert "nothing to download" in cli.refuses("download", *table)
    assert "Did you mean 'data'" in cli.refuses(*PAPER, "dta.root=root")
