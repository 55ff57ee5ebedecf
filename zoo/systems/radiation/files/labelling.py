"""A user's columns, labelled by RRTMG."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from zoo.core.signature import Signature
from zoo.systems.radiation.columns import OUTPUTS, PROFILES, Columns, as_rows
from zoo.systems.radiation.files.defaults import Defaults
from zoo.systems.radiation.files.reading import ColumnFile, describe_defaults
from zoo.systems.radiation.rrtmg import RRTMG


class FileSettings(Defaults):
    draws: int = Field(16, ge=1)  # of McICA, averaged into each label
    seed: int = Field(0, ge=0)


def labelled(columns: Columns, rrtmg: RRTMG, draws: np.ndarray | int) -> Columns:
    """With RRTMG's outputs, which are NaN for columns with gaps. `draws` may differ by column."""
    complete = np.isfinite(columns["surface_pressure"])
    outputs = {
        v.name: np.full((len(complete), v.size) if v.dimension else len(complete), np.nan)
        for v in OUTPUTS + PROFILES
    }
    for count in np.unique(np.broadcast_to(draws, complete.shape)[complete]):
        rows = complete & (draws == count)
        for name, values in rrtmg({n: v[rows] for n, v in columns.items()}, int(count)).items():
            outputs[name][rows] = values
    return columns | outputs


def label_files(
    signature: Signature, files: Sequence[ColumnFile], settings: FileSettings
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rrtmg = RRTMG(settings.seed)
    for file in files:
        for piece in file.pieces():
            columns = labelled(file.read(piece), rrtmg, settings.draws)
            yield as_rows(columns, signature.inputs), as_rows(columns, signature.outputs)


def describe(files: Sequence[ColumnFile], settings: FileSettings) -> str:
    """Once the files have been labelled."""
    lacking = {name for file in files for name in file.lacking}
    unused = sorted(settings.model_fields_set & set(Defaults.model_fields) - lacking)
    return (
        f"RRTMG labelled the columns on the model's layers, averaged over {settings.draws} McICA "
        f"draws. {describe_defaults(files)}"
        + (f" The files' own values were used for {', '.join(unused)}." if unused else "")
    )
