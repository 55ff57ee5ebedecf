"""Unit conversion for the unit strings that atmospheric files use."""

import functools
import re
from typing import Any

from zoo.core.errors import UserError

_UNIT_ALIASES = (
    (r"(°|deg(rees?)?)?[ _]?(C|celsius)", "degC"),  # never coulombs
    (r"(°|deg(rees?)?)?[ _]?(F|fahrenheit)", "degF"),
    (r"(°|deg(rees?)?)?[ _]?(K|kelvins?)", "K"),
    (r"degrees?[ _]?(north|east|N|E)", "degree"),
    (r"\(0 ?- ?1\)|fraction|unitless|none|-|~", "1"),
    (r"v/v", "mol/mol"),
    (r"ppmv?", "umol/mol"),
    (r"ppbv?", "nmol/mol"),
    (r"pptv?", "pmol/mol"),
)
_TERM_ALIASES = (
    (r"\b(molec(ules?)?|mlc)\b\.?", "particle"),
    (r"\bvol\b", "mol"),  # GEOS-Chem's 'vol vol-1'
    (r"\bmb\b", "mbar"),  # never millibarns
    (r"\bgpm\b", "m"),
    (r"\b(deg ?)?C\b", "K"),  # within other units, a difference of temperatures
    (r"\b(W|J|kg)(m-\d)", r"\1 \2"),
    (r"\bms-1", "m s-1"),  # never per millisecond
    (r"(?<=[a-zA-Z])\.(?=[a-zA-Z])", " "),
    # CF writes exponents without an operator: m-2, cm2. In 1e15, the digits are not one.
    (r"(?<![\d.])([a-zA-Z]+)(-?\d+)", r"\1**\2"),
)


def get_unit_conversion(source: str, target: str, name: str) -> tuple[float, float]:
    """Return the scale and offset that convert the variable `name` from `source` to `target` units.

    Values whose units are unknown on either side are not converted.
    """
    source, target = source.strip(), target.strip()
    if not source or not target or source == target:
        return 1.0, 0.0
    old, new = _normalize_units(source), _normalize_units(target)
    if old == new:
        return 1.0, 0.0
    problem = f"{name!r} is in {source!r}, but {target!r} is needed"
    try:
        (old_factor, old), (new_factor, new) = _split_factor(old), _split_factor(new)
        quantity = _get_unit_registry().Quantity
        offset = quantity(0.0, old).to(new).magnitude / new_factor
        scale = (quantity(old_factor, old).to(new).magnitude / new_factor) - offset
    except Exception as error:  # pint's parser raises many kinds
        raise UserError(
            f"{problem}, and one does not convert to the other. "
            "Convert the values, or correct the 'units' attribute."
        ) from error
    if (
        quantity(1.0, old).dimensionless
        and len({_get_fraction_basis(old), _get_fraction_basis(new)} - {None}) > 1
    ):
        raise UserError(
            f"{problem}. Fractions by mass, mole and volume differ: convert the values first."
        )
    return float(scale), float(offset)


def _normalize_units(units: str) -> str:
    units = re.sub(r"[ _]dry( air)?$", "", units.strip())
    for pattern, replacement in _UNIT_ALIASES:
        if re.fullmatch(pattern, units, re.IGNORECASE):
            return replacement
    for pattern, replacement in _TERM_ALIASES:
        units = re.sub(pattern, replacement, units)
    return units


def _split_factor(units: str) -> tuple[float, str]:
    """Split '1e15 particle' into 1e15 and 'particle'."""
    match = re.fullmatch(r"(\d+\.?\d*(?:[eE][-+]?\d+)?)(?:[ *]+([^/ ].*))?", units)
    return (float(match[1]), match[2] or "1") if match else (1.0, units)


def _get_fraction_basis(units: str) -> str | None:
    if re.search(r"\b[kmuµμnp]?g\b", units):
        return "mass"
    if "mol" in units:
        return "mole"
    return "volume" if "m**3" in units else None


@functools.cache
def _get_unit_registry() -> Any:
    import pint  # slow to import, and most calls convert nothing

    registry: Any = pint.UnitRegistry()
    registry.define("dobson_unit = 2.6867e16 particle / cm**2 = DU")
    return registry
