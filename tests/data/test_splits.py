import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from zoo import UserError
from zoo.data import files, splits
from zoo.data.splits import SplitRule, assign

DAYS = pd.date_range("2020-01-01", periods=40)


def labels(values, name="time", **rule):
    dataset = xr.Dataset({name: ("row", values)})
    return assign(SplitRule(**rule), dataset, {"row"}).labels.values


@given(st.integers(3, 60), st.integers(0, 99))
def test_a_group_stays_in_one_split(groups, seed):
    site = np.random.default_rng(seed).permutation(np.arange(5 * groups) % groups).astype(str)
    found = pd.Series(labels(site, "site", by="group", variable="site", seed=seed))
    assert (found.groupby(site).nunique() == 1).all()
    assert set(found) == {0, 1, 2}


@given(st.integers(0, 99))
def test_the_default_tests_on_the_latest_times(seed):
    times = np.random.default_rng(seed).permutation(DAYS.repeat(3))
    found = labels(times)
    assert np.bincount(found).tolist() == [84, 18, 18]
    assert (np.diff(found[times.argsort()]) >= 0).all()


@given(st.integers(10, 500), st.integers(0, 99))
def test_random_shares_are_exact(count, seed):
    found = SplitRule(by="random", test=0.3, seed=seed).at_random(count)
    assert np.count_nonzero(found == 2) == round(0.3 * count)


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_dates_cut_where_they_say(calendar):
    times = np.array(xr.date_range("2020-01-01", periods=40, calendar=calendar))
    found = labels(times, validation_from="2020-01-21", test_from="2020-02-01")
    assert np.bincount(found).tolist() == [20, 11, 9]


def test_an_empty_split_is_refused():
    with pytest.raises(UserError, match="do not fill"):
        labels(DAYS, test_from="2021-01-01")


@pytest.mark.parametrize(
    ("columns", "time_format"),
    [
        ({"Time": np.arange(40) % 24, "Date": DAYS.strftime("%Y-%m-%d")}, None),
        ({"Time": ["13:00"] * 40, "Date Local": DAYS.strftime("%d/%m/%Y")}, None),
        ({"date": DAYS.strftime("%Y%m%d").astype(int)}, None),
        ({"date": DAYS.strftime("%d%m%Y")}, "%d%m%Y"),
        ({"Times": DAYS.strftime("%Y-%m-%d_%H:%M:%S").to_numpy("S")}, None),
        ({"Tm": xr.date_range("2020", periods=40, calendar="noleap")}, None),
    ],
)
def test_the_date_is_found_however_it_is_written(columns, time_format):
    dataset = xr.Dataset({name: ("row", np.array(values)) for name, values in columns.items()})
    found = assign(SplitRule(time_format=time_format), dataset, {"row"}).labels.values
    assert found.tolist() == [0] * 28 + [1] * 6 + [2] * 6


def sampled_labels(values, **rule):
    """With too many distinct values to keep, read in several blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splits, "MOST_DISTINCT", 500)
        patch.setattr(files, "ROWS_PER_PIECE", 700)
        return labels(values, **rule)


@given(st.integers(300, 3000), st.sampled_from([None, "%d/%m/%Y %H:%M"]), st.integers(0, 99))
def test_any_number_of_times_is_split_in_order(count, spelling, seed):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2020", periods=count, freq="h") + pd.Timedelta(days=seed)
    times = pd.DatetimeIndex(rng.permutation(times.repeat(rng.integers(1, 3, count))))
    written = np.array(times.strftime(spelling) if spelling else times)
    written[7] = "" if spelling else np.datetime64("NaT", "s")
    found = pd.Series(sampled_labels(written), times)
    assert found.iloc[7] == splits.UNASSIGNED
    by_time = found[found >= 0].groupby(level=0)
    assert (by_time.nunique() == 1).all()
    assert by_time.first().is_monotonic_increasing
    np.testing.assert_allclose(np.bincount(by_time.first()) / count, [0.7, 0.15, 0.15], atol=0.08)
    cut = times.sort_values()[-100].to_pydatetime()
    tested = sampled_labels(written, test_from=cut) == 2
    assert (tested == (times >= cut))[found.values >= 0].all()


@given(st.integers(600, 3000), st.sampled_from([int, str, bytes]), st.integers(0, 99))
def test_any_number_of_groups_stays_apart(groups, kind, seed):
    site = np.random.default_rng(seed).permutation(np.arange(2 * groups) % groups).astype(kind)
    found = pd.Series(sampled_labels(site, name="site", by="group", variable="site", seed=seed))
    assert (found.groupby(site.astype(int)).nunique() == 1).all()
    np.testing.assert_allclose(np.bincount(found) / len(found), [0.7, 0.15, 0.15], atol=0.08)
