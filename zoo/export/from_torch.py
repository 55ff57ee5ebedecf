"""Torch modules as ONNX graphs."""

import functools
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest import mock

import onnx
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer
from torch import Tensor, nn

from zoo.core.errors import UserError
from zoo.export.graph import OPSET


class Method(nn.Module):
    """One method of a module, as a module of its own."""

    def __init__(self, owner: nn.Module, name: str) -> None:
        super().__init__()
        self.owner, self._name = owner, name

    def forward(self, *inputs: Tensor) -> Tensor:
        method: Callable[..., Tensor] = getattr(self.owner, self._name)
        return method(*inputs)


def convert_torch(
    module: nn.Module, *examples: Tensor, map_axes: tuple[int, ...] = ()
) -> onnx.ModelProto:
    """The graph of a module in evaluation mode, for any number of rows.

    Images may have any size along `map_axes`.
    """
    # A size of one would be taken for a fixed one.
    for axis in (0, *map_axes):
        examples = tuple(
            e.index_select(axis, torch.arange(max(3, e.shape[axis]) if axis else 3) % e.shape[axis])
            for e in examples
        )
    shapes = torch.export.ShapesCollection()
    for example in examples:
        shapes[example] = dict.fromkeys((0, *map_axes), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), _translations_kept():
            program = torch.onnx.export(
                module,
                examples,
                dynamic_shapes=shapes.dynamic_shapes(module, examples),
                opset_version=OPSET,
                # The optimiser would delete "+ 1e-9" as an addition of zero.
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"torch cannot export this module, perhaps as it branches on its data: {cause}"
        ) from error
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    passes.ClearMetadataAndDocStringPass()(program.model)  # stack traces hold absolute paths
    return program.model_proto


@contextmanager
def _translations_kept() -> Iterator[None]:
    """torch parses its whole library of translations again for each export, in half a second."""
    with ExitStack() as stack:
        with suppress(ImportError, AttributeError):  # a torch that has moved it is only slower
            from torch.onnx._internal.exporter._registration import ONNXRegistry

            kept = staticmethod(_cached(ONNXRegistry.from_torchlib))
            stack.enter_context(mock.patch.object(ONNXRegistry, "from_torchlib", kept))
        yield


@functools.cache
def _cached(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.cache(function)
