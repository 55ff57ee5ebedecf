"""Rules about whole columns and lines hold wherever a table is cut into frames."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from zoo import UserError
from zoo.data import converted, limits, tabular
from zoo.data.files import open_files


@pytest.fixture(autouse=True, params=[1, 6, 2**18], ids="{} values at once".format)
def _frames(request, monkeypatch):
    monkeypatch.setattr(tabular, "VALUES_PER_FRAME", request.param)
    monkeypatch.setattr(converted, "BYTES_IN_MEMORY", request.param)
    monkeypatch.setattr(converted, "HASHES_AT_ONCE", request.param)


def read(*texts, numeric=("x",)):
    for number, text in enumerate(texts):
        Path(f"{number}.csv").write_bytes(text.encode())
    return open_files(["*.csv"], numeric)


@pytest.mark.parametrize(
    ("text", "x", "other"),
    [
        ("x;o\n1,234;1\n2;2\n0,5;3\n", [1.234, 2, 0.5], [1, 2, 3]),
        ("x;o\n1,234;1\n2;\n2000;3.5", [1.234, 2, 2000], [1, np.nan, 3.5]),
        ("x,o\n1,7\nNA,8\n3,0101\n", [1, np.nan, 3], ["7", "8", "0101"]),
        ('x,o\n1,NA\n,\n,\n3,"a\nb"\n,\n,\n,\n', [1, np.nan, np.nan, 3], ["NA", "", "", "a\nb"]),
        ("\nx,o\n1,a,\n2\n3,c,\n", [1, 2, 3], ["a", "", "c"]),
        ("x,o\n\N{MINUS SIGN}1.5,a\n2,b\n", [-1.5, 2], ["a", "b"]),
        ("x,o\n", [], []),
    ],
)
def test_columns_are_read_as_a_whole(text, x, other):
    table = read(text)
    np.testing.assert_array_equal(table.x, x)
    np.testing.assert_array_equal(table.o, other)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;o\n1;1\n2;2\n1,234;3\n", "'1,234' in data row 3"),
        ("x;o\n1.5;1\n2;2\n0,5;3\n", "'0,5' in data row 3"),
        ("x;o\n0,5;1\n2;2\n<1;3\n", "'<1' in data row 3"),
        ("x,o\n1,1\n2,2\n3,3\n4,4,4\n", "too many fields"),
        ("x,o\n1,1\n2,2\n3,3\n4,4,4,4\n5,5\n", "too many fields"),
        ("x,o\n1,1\n2,2\n3.1", "cut short: it ends with '3.1'"),
        ("x,o\n1,1\n2\0\0\0,2\n", "damaged"),
        ("x,o\n1,a\n2,b\n3,Total\n", "a row called 'Total'"),
        ("Report,\n,\nx,o\n1,2\n", "remove the lines above 'x,o'"),
        ("sep=;\nx;o\n1;2\n", "remove the lines above 'x;o'"),
    ],
)
def test_a_late_fault_is_found(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_points_beside_decimal_commas_may_separate_thousands():
    with pytest.raises(UserError, match="points in 'o'"):
        read("x;o\n0,5;980\n1,5;1.013\n", numeric=["x", "o"])


def test_files_share_their_columns_types_but_not_their_rows():
    table = read("x,site,n\n1,7,1\n2,8,2\n", "x,site\n3,09\n")
    assert table.site.values.tolist() == ["7", "8", "09"]
    np.testing.assert_array_equal(table.n, [1, 2, np.nan])
    with pytest.raises(UserError, match=r"2 rows of .*1\.csv"):
        read("x\n1\n2\n3\n4\n", "x\n3\n4\n5\n")


def test_parquet_keeps_its_named_index_and_its_partitions():
    frame = pd.DataFrame({"x": [1.0, 2, 3], "site": list("aab")}, pd.RangeIndex(4, 7, name="n"))
    frame.to_parquet("one.parquet")
    frame.to_parquet("many.parquet", partition_cols=["site"], index=False)
    assert open_files(["one.parquet"], ["x"]).n.values.tolist() == [4, 5, 6]
    assert open_files(["many.parquet"], ["x"]).site.values.tolist() == list("aab")


def test_endless_and_cut_off_gzip_is_refused(monkeypatch):
    monkeypatch.setattr(tabular, "SMALL_ENOUGH", 1000)
    Path("endless.csv.gz").write_bytes(gzip.compress(b"x" * 10**7))
    with pytest.raises(UserError, match=r"over 200 times.*unpack it yourself"):
        open_files(["endless.csv.gz"], ["x"])
    Path("cut.csv.gz").write_bytes(gzip.compress(b"x\n1\n2\n3\n")[:-9])
    with pytest.raises(UserError, match=r"cut\.csv\.gz.*cut short"):
        open_files(["cut.csv.gz"], ["x"])


def test_a_table_that_outgrows_the_cache_is_refused(monkeypatch):
    monkeypatch.setattr(converted, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(limits, "free_bytes", lambda _: 100)
    with pytest.raises(UserError, match="ZOO_CACHE"):
        read("x\n1\n")
