"""The JSON object in a model file's metadata. docs/model-file.md specifies it."""

import json
from collections.abc import Mapping
from typing import Any

from zoo.core.errors import UserError
from zoo.core.schemas.versioning import StoredFormat
from zoo.core.signature import Signature, Variable

FORMAT = StoredFormat()
METADATA_KEY = "atmos_zoo"
# The stored keys. They equal the attributes of `Variable` and `Signature`; to rename an attribute,
# map its key here.
_VARIABLE_KEYS = (
    "name", "units", "description", "size", "dimension", "levels", "level_units", "gappy",
    "minimum", "maximum", "mean",
)  # fmt: skip
_VARIABLE_LIST_KEYS = ("inputs", "outputs")
_OTHER_KEYS = (
    "layout", "task", "data", "valid_for", "provenance", "rows_per_call", "climatology",
    "precision",
)  # fmt: skip


def encode_signature(signature: Signature) -> dict[str, str]:
    """Return `signature` as ONNX metadata properties."""
    content: dict[str, Any] = {
        list_key: [
            {key: getattr(variable, key) for key in _VARIABLE_KEYS}
            for variable in getattr(signature, list_key)
        ]
        for list_key in _VARIABLE_LIST_KEYS
    }
    content |= {key: getattr(signature, key) for key in _OTHER_KEYS}
    return {METADATA_KEY: json.dumps(FORMAT.add_version(content), allow_nan=False)}


def decode_signature(metadata: Mapping[str, str], source: object) -> Signature:
    """Return the signature in the ONNX `metadata` properties. Errors name the file `source`."""
    if METADATA_KEY not in metadata:
        raise UserError(
            f"{source} is an ONNX file, but not one of the zoo's: it does not name its "
            "variables. Export the model with zoo.to_onnx."
        )
    try:
        content = FORMAT.migrate(json.loads(metadata[METADATA_KEY]), source)
        for key in _VARIABLE_LIST_KEYS:
            content[key] = tuple(Variable(**variable) for variable in content[key])
        return Signature(**content)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise UserError(f"The metadata of {source} is damaged ({error}).") from error
