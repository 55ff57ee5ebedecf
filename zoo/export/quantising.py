"""Static int8: a network's layers in 8-bit integers, with ranges taken from typical inputs.

A layer reads codes from 0 to 255, with a step of its own for each channel, which is folded into
its weights. Codes pass straight from one layer to the next where only a ReLU lies between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zoo.core.errors import UserError
from zoo.export.editor import Editor
from zoo.export.layers import Layer, layers
from zoo.export.narrow import on_long_rows
from zoo.export.rounding import rounded
from zoo.runtime.session import open_session

FEWEST_SAMPLES, MOST_SAMPLES = 100, 8192
MARGIN, TAIL_SPREADS = 0.1, 4.2
_CHANNELS_IN, _CHANNELS_OUT = 4, 16  # the fastest kernels need multiples of these
_ONE, _FEWEST_DISTINCT_WEIGHTS = np.array(1, np.float32), 32


@dataclass(frozen=True)
class _Coding:
    """A channel's value is step × (code - zero) + offset."""

    step: np.ndarray
    offset: np.ndarray
    zero: int

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Less the zero, for values [..., channels]."""
        codes: np.ndarray = np.round((values - self.offset) / self.step)
        return codes.clip(-self.zero, 255 - self.zero)

    def first(self, channels: int) -> "_Coding":
        return _Coding(self.step[:channels], self.offset[:channels], self.zero)

    @property
    def zero_point(self) -> np.ndarray:
        return np.array(self.zero, np.uint8)


def quantise(editor: Editor, typical: np.ndarray, numbers: Sequence[int], *, finest: bool) -> None:
    """Those `numbers` of the layers that are `worth_quantising`."""
    candidates = worth_quantising(editor)
    chosen = [candidates[number] for number in numbers]
    seen = _inputs_seen(editor, typical, chosen)
    passed: dict[str, tuple[str, _Coding]] = {}  # the codes that stand for a value
    for layer in chosen:
        values, after = seen[layer.source], _after_relu(editor, layer)
        feeds_next = any(other.source == after for other in chosen)
        with editor.replacing(layer.node):
            codes, coding = passed.get(layer.source) or _encode(editor, layer, values, finest)
            if not layer.is_convolution and not feeds_next:
                _add_dense(editor, layer, codes, coding, values)
                continue
            codes, coding = _add_coded(editor, layer, codes, coding, values, after, feeds_next)
            if feeds_next:
                passed[after] = codes, coding
            _decode(editor, layer, codes, coding)  # dropped again, if only the codes are read
    if len(editor.outputs) == 1:
        _keep_gaps(editor, typical.ndim)


def worth_quantising(editor: Editor) -> list[Layer]:
    """A table of a few distinct numbers states a law, such as conservation, and must stay exact."""
    chosen: list[Layer] = []
    for layer in layers(editor):
        follows = any(_after_relu(editor, other) == layer.source for other in chosen)
        wide = len(layer.weights) >= 8 or (follows and not layer.is_convolution)
        if wide and len(np.unique(layer.weights)) >= _FEWEST_DISTINCT_WEIGHTS:
            chosen.append(layer)
    return chosen


def _after_relu(editor: Editor, layer: Layer) -> str:
    """The name of its output after a ReLU, if nothing else reads that output."""
    reader = editor.only_reader(layer.node.output[0])
    return str(reader.output[0]) if reader and reader.op_type == "Relu" else ""


def _inputs_seen(editor: Editor, typical: np.ndarray, chosen: list[Layer]) -> dict[str, np.ndarray]:
    """Each layer's inputs in float32, with the channels last, without samples that hold NaN."""
    names = list(dict.fromkeys(layer.source for layer in chosen if layer.source != editor.input))
    session = open_session(editor.finish(names).SerializeToString())
    found = session.run(names, {editor.input: typical}) if names else []
    seen = {}
    for name, values in zip([editor.input, *names], [typical, *found], strict=True):
        whole = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        seen[name] = np.moveaxis(values[whole], 1, -1)
    fewest = min(seen[layer.source][..., 0].size for layer in chosen)
    if fewest < FEWEST_SAMPLES:
        raise UserError(
            "precision=int8 takes each layer's range from typical inputs, and one layer meets "
            f"only {fewest} rows, or pixels of whole maps, without gaps. Give it some thousands. "
            "Maps with gaps need guards."
        )
    return seen


def _ends(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's range. A tail goes on beyond what a few samples show of it."""
    flat = values.reshape(-1, values.shape[-1])
    mean, spread, least = (
        flat.mean(axis=0, dtype=float),
        flat.std(axis=0, dtype=float),
        flat.min(axis=0),
    )
    below, above = (
        np.maximum((1 + MARGIN) * reach, TAIL_SPREADS * spread * (reach > 2.5 * spread))
        for reach in (mean - least, flat.max(axis=0) - mean)
    )
    return np.where(least >= 0, np.maximum(mean - below, 0), mean - below), mean + above


def _encode(editor: Editor, layer: Layer, values: np.ndarray, finest: bool) -> tuple[str, _Coding]:
    """With the `finest` coding, or else the cheapest that is nearly as fine."""
    (low, high), source = _ends(values), layer.source
    zero = 0 if low.min() >= 0 else 128
    reach = np.maximum(high / (255 - zero), -low / 128)
    none = np.zeros_like(low)
    codings = [_Coding(none + reach.max(), none, zero), _Coding(reach, none, zero)]
    if not any(layer.window.get("pads", ())):  # the zeros of a border must have a code
        codings.append(_Coding((high - low) / 255, low, 0))
    sensitivity = (np.moveaxis(layer.weights, 1, -1) ** 2).reshape(-1, len(low)).sum(axis=0)
    noises = [sensitivity @ coding.step**2 for coding in codings]
    most = noises[-1] * (1.2 if finest else 2.5)
    coding = next(c for c, noise in zip(codings, noises, strict=True) if noise <= most)
    step = coding.step.astype(np.float32)
    # A channel that was always the same counts as that constant.
    per_step = np.divide(1, step, out=np.zeros_like(step), where=step > 1e-37)
    coding = replace(coding, step=np.where(per_step, step, np.inf))
    alike = bool(per_step.all() and (step == step[0]).all())
    steps = {"Sub": coding.offset.astype(np.float32)} if coding.offset.any() else {}
    steps |= {} if alike else {"Mul": per_step}
    if steps and not layer.is_convolution:
        source = on_long_rows(editor, source, steps)
    else:
        for operator, constant in steps.items():
            source = editor.add(operator, source, layer.per_channel(constant))
    scale = np.array(step[0]) if alike else _ONE
    return editor.add("QuantizeLinear", source, scale, coding.zero_point), coding


def _decode(editor: Editor, layer: Layer, codes: str, coding: _Coding) -> None:
    channels = len(layer.weights)
    if len(coding.step) > channels:  # padded for the next layer
        codes = editor.add("Slice", codes, *np.array([[0], [channels], [1]]))
        coding = coding.first(channels)
    values = editor.add("DequantizeLinear", codes, _ONE, coding.zero_point)
    values = editor.add("Mul", values, layer.per_channel(coding.step).astype(np.float32))
    if coding.offset.any():
        editor.add("Add", values, layer.per_channel(coding.offset).astype(np.float32))


def _samples(layer: Layer, values: np.ndarray) -> np.ndarray:
    """What the weights of one output meet: [samples, height, width, channels]."""
    if not layer.is_convolution:
        return values[:MOST_SAMPLES, None, None].astype(float)
    top, left, bottom, right = layer.window["pads"]
    (down, across), kernel = layer.window["dilations"], np.array(layer.weights.shape[2:])
    padded = np.pad(values, ((0, 0), (top, bottom), (left, right), (0, 0)))
    windows = sliding_window_view(padded, tuple((kernel - 1) * (down, across) + 1), axis=(1, 2))
    places = int(np.prod(windows.shape[:3]))
    picked = np.random.default_rng(0).choice(places, min(places, MOST_SAMPLES), replace=False)
    patches = windows[..., ::down, ::across][np.unravel_index(picked, windows.shape[:3])]
    return np.array(np.moveaxis(patches, 1, -1), dtype=float)


def _integers(
    layer: Layer, coding: _Coding, values: np.ndarray, side_by_side: int = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights [outputs, height, width, channels], each output's step, and its bias in its units.

    A kernel's columns are joined `side_by_side`, as further channels. Channels that only pad the
    codes get zeros.
    """
    samples, given = _samples(layer, values), values.shape[-1]
    weights = np.moveaxis(
        np.expand_dims(layer.weights, () if layer.is_convolution else (2, 3)), 1, -1
    )
    mean = layer.bias + np.tensordot(weights, samples.mean(axis=0), 3)
    coding = coding.first(given)

    def arranged(array: np.ndarray) -> np.ndarray:
        joined = array.reshape(*array.shape[:2], -1, side_by_side * given)
        return np.pad(joined, [(0, 0)] * 3 + [(0, -joined.shape[-1] % multiple)])

    multiple = _CHANNELS_IN if side_by_side > 1 else 1
    codes = arranged(coding.codes(samples)).reshape(len(samples), -1)
    exact = arranged(weights * np.nan_to_num(coding.step, posinf=0))
    whole, step = rounded(exact.reshape(len(exact), -1), codes)
    # The bias keeps each output's mean, whatever the roundings did. It must fit 32 bits.
    step = np.where(whole.any(axis=1), step, np.abs(mean) / 2**20 + 1e-30)
    return whole.reshape(exact.shape), step, mean - step * (whole @ codes.mean(axis=0))


def _bias(bias: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(bias / step).clip(-(2**30), 2**30), np.int32)


def _add_dense(
    editor: Editor, layer: Layer, codes: str, coding: _Coding, values: np.ndarray
) -> None:
    """From codes to float32, in the standard form that ONNX Runtime makes one kernel of."""
    whole, step, bias = _integers(layer, coding, values)
    whole = np.pad(whole[:, 0, 0], ((0, 0), (0, len(coding.step) - values.shape[-1])))
    scale = step.astype(np.float32)
    editor.add(
        "Gemm",
        editor.add("DequantizeLinear", codes, _ONE, coding.zero_point),
        editor.add(
            "DequantizeLinear", whole.T.copy(), scale, np.zeros_like(scale, np.int8), axis=1
        ),
        editor.add("DequantizeLinear", _bias(bias, step), scale, axis=0),
    )


def _add_coded(
    editor: Editor,
    layer: Layer,
    codes: str,
    coding: _Coding,
    values: np.ndarray,
    rectified: str,
    feeds_next: bool,
) -> tuple[str, _Coding]:
    """From codes to codes. A dense layer runs as a convolution, whose kernel is the faster."""
    window, side_by_side = layer.window, _columns_to_join(layer, len(coding.step))
    whole, step, bias = _integers(layer, coding, values, side_by_side)
    low, high = _ends(_outputs(layer, values))
    low = np.zeros_like(low) if rectified else low
    # A unit that the typical inputs hardly woke may wake later.
    reach = np.maximum(high - low, 0.1 * np.median(high - low) * bool(rectified)).clip(min=1e-30)
    spare = -len(whole) % _CHANNELS_OUT if feeds_next else 0
    after = _Coding(np.pad(reach / 255, (0, spare), constant_values=1), np.pad(low, (0, spare)), 0)
    if side_by_side > 1:
        codes, window = _join_columns(editor, layer, codes, coding, side_by_side)
    elif not layer.is_convolution:
        codes = editor.add("Unsqueeze", codes, np.array([0, 1]))
        codes = editor.add("Transpose", codes, perm=[0, 3, 1, 2])
    unread = 0 if side_by_side > 1 else len(coding.step) - whole.shape[-1]
    codes = editor.add(
        "QLinearConv",
        *(codes, _ONE, coding.zero_point),
        np.pad(np.moveaxis(whole, -1, 1), ((0, spare), (0, unread), (0, 0), (0, 0))),
        np.pad(255 * step / reach, (0, spare), constant_values=1).astype(np.float32),
        np.zeros(len(after.step), np.int8),
        *(_ONE, after.zero_point),
        np.pad(_bias(bias - low, step), (0, spare)),
        **window,
    )
    if not layer.is_convolution:
        codes = editor.add("Transpose", codes, perm=[0, 2, 3, 1])
        codes = editor.add("Squeeze", codes, np.array([0, 1]))
    return codes, after


def _outputs(layer: Layer, values: np.ndarray) -> np.ndarray:
    weights = np.moveaxis(layer.weights, 1, -1).reshape(len(layer.weights), -1)
    samples = _samples(layer, values)
    return np.asarray(samples.reshape(len(samples), -1) @ weights.T + layer.bias)


def _columns_to_join(layer: Layer, channels: int) -> int:
    """How many of a kernel's columns fill the vectors best, for an awkward number of channels."""
    if not layer.is_convolution or channels % _CHANNELS_IN == 0:
        return 1
    columns = layer.weights.shape[3]
    counts = [n for n in range(2, columns + 1) if columns % n == 0]
    return min(counts, key=lambda n: -(n * channels) % _CHANNELS_IN / n, default=1)


def _join_columns(
    editor: Editor, layer: Layer, codes: str, coding: _Coding, count: int
) -> tuple[str, dict[str, list[int]]]:
    """Shifted copies of the image as further channels, and the window that reads those."""
    (top, left, bottom, right), (down, across) = layer.window["pads"], layer.window["dilations"]
    codes = editor.add(
        "Pad", codes, np.array([0, 0, top, left, 0, 0, bottom, right]), coding.zero_point
    )
    copies = [
        editor.add(
            "Slice", codes, *np.array([[n * across], [(n + 1 - count) * across or 2**62], [3]])
        )
        for n in range(count)
    ]
    codes = editor.add("Concat", *copies, axis=1)
    spare = -(count * len(coding.step)) % _CHANNELS_IN
    codes = editor.add("Pad", codes, np.array([0, 0, 0, 0, 0, spare, 0, 0]))
    return codes, layer.window | {"pads": [0] * 4, "dilations": [down, across * count]}


def _keep_gaps(editor: Editor, rank: int) -> None:
    """NaN has no code, so without guards a gap would give finite, wrong numbers."""
    (output,) = editor.outputs
    maker = next(node for node in editor.nodes if output in node.output)
    maker.output[0] = computed = editor.new_name()
    if rank == 2:
        zeros = np.zeros((1, (editor.shape(editor.input) or (0, 0))[1] or 0), np.float32)
        gaps = editor.add(
            "Reshape", editor.add("Gemm", zeros, editor.input, transB=1), np.array([-1, 1])
        )
    else:
        total = editor.add("ReduceSum", editor.input, np.array([1, 2, 3]))
        gaps = editor.add("Sub", total, total)
    editor.add("Add", computed, gaps)
    editor.nodes[-1].output[0] = output
