"""A grid model applied to a Dataset."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from zoo.core.signature import (
    FILLED_SUFFIX,
    FLAG_NAME,
    UNCERTAINTY_SUFFIX,
    Signature,
    Variable,
    get_gap_filled_targets,
)
from zoo.core.units import get_unit_conversion
from zoo.core.xarray_types import XarrayVariable
from zoo.runtime.images import ImageReader
from zoo.runtime.rows import FLAG_ATTRS

RunFunction = Callable[[np.ndarray], list[np.ndarray]]


def predict_maps(
    signature: Signature, run: RunFunction, dataset: xr.Dataset, steps: slice = slice(None)
) -> xr.Dataset:
    """Apply `run` to `dataset` at `steps`, on its coordinates. Other steps serve as nearby days."""
    images = ImageReader(dataset, signature.inputs)
    results = [run(images.read(block)) for block in images.split_steps(steps)]
    outputs, *flags = (np.concatenate(blocks) for blocks in zip(*results, strict=True))
    result = images.unpack(outputs, signature.outputs, steps)
    for flag in flags:
        result[FLAG_NAME] = images.unpack(
            flag.view(np.int8)[:, None], [Variable(FLAG_NAME)], steps
        )[FLAG_NAME]
        result[FLAG_NAME].attrs = dict(FLAG_ATTRS)
    for name in get_gap_filled_targets(signature.inputs, signature.targets):
        _keep_observed(result, name, images.get_variable(name, steps))
    return result


def _keep_observed(result: xr.Dataset, name: str, source: XarrayVariable) -> None:
    """Restore the observed values of `name`, and convert the rest to their units and precision."""
    model_units, data_units = (
        result[name].attrs.get("units", ""),
        str(source.attrs.get("units", "")),
    )
    scale, offset = get_unit_conversion(model_units, data_units, name)
    estimate, units = result[name].variable, {"units": data_units} if data_units else {}
    observed = np.isfinite(source).set_dims(estimate.sizes) & (
        result[name + FILLED_SUFFIX].variable != 1
    )
    estimate = estimate.astype(np.result_type(source.dtype, np.float32)) * scale + offset
    result[name] = (
        result[name].copy(data=estimate.where(~observed, source).values).assign_attrs(units)
    )
    meanings = {"flag_values": np.int8([0, 1]), "flag_meanings": "observed not_observed"}
    result[name + FILLED_SUFFIX] = (
        result[name + FILLED_SUFFIX]
        .copy(data=(~observed).values.astype(np.int8))
        .assign_attrs(meanings)
    )
    if (uncertainty_name := name + UNCERTAINTY_SUFFIX) in result:
        result[uncertainty_name] = (
            result[uncertainty_name]
            .copy(data=result[uncertainty_name].values * scale)
            .assign_attrs(units)
        )
