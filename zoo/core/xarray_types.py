"""Type aliases for xarray, which do not import it at run time."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr

type XarrayVariable = xr.Variable[Any, Any, Any]  # of any shape, dtype and dimension names
