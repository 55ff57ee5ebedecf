"""A model's reference inputs and outputs, which every runtime in every language must reproduce."""

import io
from dataclasses import dataclass

import numpy as np

from zoo.core.errors import UserError
from zoo.core.filenames import REFERENCE_FILE
from zoo.core.files import compute_sha256
from zoo.core.schemas.versioning import VERSION_KEY, StoredFormat
from zoo.runtime.model import ROUNDING_ERROR, Model
from zoo.runtime.synthetic_inputs import generate_synthetic_inputs

FORMAT = StoredFormat()
# Of an output's range. Processors sum in different orders, and int8 can then round the other way.
RELATIVE_TOLERANCES = {"float32": 1e-3, "int8": 2e-2}
_STORED_ARRAYS = ("inputs", "outputs", "out_of_range", "tolerance")


@dataclass(frozen=True)
class Reference:
    """The arrays of `reference.npz`, in physical units."""

    inputs: np.ndarray  # float32 [N, inputs], or [N, inputs, lat, lon]
    outputs: np.ndarray  # float32 [N, outputs], or [N, outputs, lat, lon]
    out_of_range: np.ndarray  # bool [N] or [N, lat, lon]; all false for a file without guards
    tolerance: np.ndarray  # float32 [outputs]: the maximum absolute difference

    def compute_error(self, actual: np.ndarray) -> float:
        """Return the maximum difference of `actual` from `outputs`, divided by its tolerance."""
        if actual.shape != self.outputs.shape or (np.isnan(actual) != np.isnan(self.outputs)).any():
            return np.inf
        differs = (actual != self.outputs) & ~np.isnan(actual)
        tolerance = self.tolerance.reshape(-1, *[1] * (actual.ndim - 2))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.abs(actual - self.outputs) / tolerance
        return float(ratios.max(initial=0, where=differs))

    def to_bytes(self, model_sha256: str) -> bytes:
        """Return the content of `reference.npz`, for the model file with `model_sha256`."""
        arrays = {name: getattr(self, name) for name in _STORED_ARRAYS}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **FORMAT.add_version({"model_sha256": model_sha256, **arrays}))
        return buffer.getvalue()


def compute_reference(model: Model, inputs: np.ndarray) -> Reference:
    """Run `model` on `inputs` [N, inputs] or [N, inputs, lat, lon], and derive the tolerances."""
    outputs, *flags = model.run(inputs)
    values = np.ma.masked_invalid(np.moveaxis(outputs, 1, 0).reshape(outputs.shape[1], -1))
    tolerance = RELATIVE_TOLERANCES[model.signature.precision] * values.ptp(axis=1)
    tolerance += ROUNDING_ERROR * np.abs(values).max(axis=1)
    out_of_range = flags[0] if flags else np.zeros((len(inputs), *inputs.shape[2:]), dtype=bool)
    return Reference(inputs, outputs, out_of_range, tolerance.filled(0).astype(np.float32))


def get_reference(model: Model) -> Reference:
    """Return the reference published with `model`, or else compute one on synthetic inputs."""
    return read_reference(model) or compute_reference(
        model, generate_synthetic_inputs(model.signature)
    )


def read_reference(model: Model) -> Reference | None:
    """Return the reference beside `model`'s file; None if there is none or it is another file's."""
    path = model.path.with_name(REFERENCE_FILE)
    if not path.is_file():
        return None
    try:
        with np.load(path, allow_pickle=False) as arrays:
            content = FORMAT.migrate({**arrays, VERSION_KEY: int(arrays[VERSION_KEY])}, path)
        model_sha256 = str(content["model_sha256"])
        reference = Reference(*(content[name] for name in _STORED_ARRAYS))
    except UserError:
        raise
    except Exception as error:  # zipfile, zlib and numpy each raise their own
        raise UserError(f"{path} is damaged ({error}). Pull the model again.") from error
    return reference if model_sha256 == compute_sha256(model.path) else None
