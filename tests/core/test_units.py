import pytest

from zoo import UserError
from zoo.core.units import get_unit_conversion


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [
        ("C", "K", 20, 293.15),
        ("degrees_Celsius", "K", 0, 273.15),
        ("K", "°C", 300, 26.85),
        ("degF", "degC", 212, 100),
        ("kg m**-2", "g/m2", 1, 1000),
        ("molec/cm2", "mol m-2", 6.02214076e19, 1),
        ("1e15 molec/cm2", "molecules cm-2", 2, 2e15),
        ("DU", "molec/cm^2", 1, 2.6867e16),
        ("mol mol-1 dry", "ppbv", 3e-8, 30),
        ("ppt", "mol/mol", 5, 5e-12),
        ("mb", "Pa", 850, 85000),
        ("%", "(0 - 1)", 50, 0.5),
        ("g kg-1", "kg kg**-1", 8, 0.008),
        ("ppbV", "PPM", 1000, 1),
        ("Deg C", "K", 0, 273.15),
        ("C/day", "K/hour", 24, 1),
        ("mb/hour", "Pa/s", 36, 1),
        ("Wm-2", "mW m-2", 1, 1000),
        ("ms-1", "km/h", 1, 3.6),
        (" ", "K", 7, 7),
        ("widgets", "widgets", 7, 7),
    ],
)
def test_unit_conversion_gives_expected_value(source, target, value, expected):
    scale, offset = get_unit_conversion(source, target, "x")
    assert value * scale + offset == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("source", "target"),
    [("K", "Pa"), ("kg kg-1", "mol mol-1"), ("ppb", "kg/kg"), ("m3 m-3", "kg/kg"), ("(?", "K")],
)
def test_incompatible_or_invalid_units_are_rejected(source, target):
    with pytest.raises(UserError, match="'no2' is in"):
        get_unit_conversion(source, target, "no2")
