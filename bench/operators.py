"""Time common operators alone, beside ONNX Runtime: `python operators.py [NAME...] [--threads N]`.

Each runs through the Python interface at a small and a large size, and shows the best of several rounds in
microseconds. The ratio is ONNX Runtime's time over Ortolan's.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from timing import HEADING, compare  # isort: skip

import numpy as np
from onnx import TensorProto, helper, numpy_helper

Array = np.typing.NDArray[Any]
RNG = np.random.default_rng(0)


@dataclass
class Constant:
    array: Array


class Case:
    """A model of one node. `name` is the operator, and may go on after a space."""

    def __init__(self, name: str, *inputs: Array | Constant | None, outputs: int = 1, **attributes: Any) -> None:
        self.name = name
        named = {f"x{k}": given for k, given in enumerate(inputs)}
        self.feeds = {key: given for key, given in named.items() if isinstance(given, np.ndarray)}
        constants = [numpy_helper.from_array(c.array, key) for key, c in named.items() if isinstance(c, Constant)]
        ports = [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for key, array in self.feeds.items()
        ]
        results = [f"y{k}" for k in range(outputs)]
        arguments = ["" if given is None else key for key, given in named.items()]
        node = helper.make_node(name.split()[0], arguments, results, **attributes)
        graph = helper.make_graph([node], name, ports, [helper.make_empty_tensor_value_info(y) for y in results])
        graph.initializer.extend(constants)
        self.model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def floats(*shape: int) -> Array:
    return RNG.random(shape, np.float32) + np.float32(0.1)


def weights(*shape: int) -> Constant:
    return Constant(RNG.standard_normal(shape, np.float32) / 8)


def ints(*values: int) -> Constant:
    return Constant(np.array(values, np.int64))


def scalar(value: float, dtype: str = "float32") -> Constant:
    return Constant(np.array(value, dtype))


def elementwise(n: int) -> Iterator[Case]:
    x, whole = floats(n, n), RNG.integers(1, 99, (n, n))
    activations = ["Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "LeakyRelu", "Softplus"]
    for name in [*activations, "Erf", "Exp", "Log", "Sqrt", "Sin", "Neg", "Abs", "Floor", "Sign"]:
        yield Case(name, x)
    for name in ["Add", "Mul", "Div", "Max", "Pow", "Equal", "Less"]:
        yield Case(name, x, floats(n, n))
    yield Case("Add of a row", x, weights(n))
    yield Case("Mul by a column", x, floats(n, 1))
    yield Case("Add int64", whole, whole)
    yield Case("Equal int64", whole, scalar(3, "int64"))
    yield Case("Pow square", x, scalar(2))
    yield Case("Clip", x, scalar(0), scalar(1))
    yield Case("Where", x > 0.6, x, floats(n, n))
    yield Case("And", x > 0.6, x < 0.9)
    yield Case("Not", x > 0.6)
    yield Case("Cast to int64", x, to=TensorProto.INT64)
    yield Case("Cast to float16", x, to=TensorProto.FLOAT16)
    yield Case("Cast from float16", x.astype(np.float16), to=TensorProto.FLOAT)
    yield Case("Cast from uint8", whole.astype(np.uint8), to=TensorProto.FLOAT)
    yield Case("QuantizeLinear", x, scalar(0.01), scalar(3, "uint8"))
    yield Case("DequantizeLinear", whole.astype(np.uint8), scalar(0.01), scalar(3, "uint8"))
    yield Case("DynamicQuantizeLinear", x, outputs=3)


def along_axes(n: int) -> Iterator[Case]:
    x = floats(n, n)
    for axis in [0, 1]:
        for name in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"]:
            yield Case(f"{name} axis {axis}", x, ints(axis))
        for name in ["Softmax", "LogSoftmax", "ArgMax"]:
            yield Case(f"{name} axis {axis}", x, axis=axis)
        yield Case(f"CumSum axis {axis}", x, scalar(axis, "int64"))
    yield Case("LayerNormalization", x, weights(n), weights(n))
    yield Case("TopK of 5", x, ints(5), outputs=2)
    yield Case("TopK of all", x, ints(n), outputs=2)
    yield Case("Unique", RNG.integers(0, n, n * n // 4), outputs=4)
    yield Case("NonZero", x > 0.9)
    boxes = np.concatenate([corners := floats(1, 8 * n, 2), corners + 0.1], axis=2)
    yield Case("NonMaxSuppression", boxes, floats(1, 1, 8 * n), ints(n), scalar(0.5))


def movement(n: int) -> Iterator[Case]:
    x, places = floats(n, n), RNG.integers(0, n, (n, n))
    yield Case("Reshape", x, ints(-1))
    yield Case("Transpose", x)
    yield Case("Transpose of heads", floats(n, 8, n // 8), perm=[1, 0, 2])
    yield Case("Concat", x, x, axis=1)
    yield Case("Split", x, axis=1, num_outputs=2, outputs=2)
    yield Case("Slice", x, ints(1), ints(n), ints(1), ints(2))
    yield Case("Expand", floats(n, 1), ints(n, n))
    yield Case("Tile", floats(n, n // 4), ints(1, 4))
    yield Case("Pad", x, ints(1, 1, 1, 1))
    yield Case("Pad reflect", x, ints(1, 1, 1, 1), mode="reflect")
    yield Case("Gather rows", x, places[0])
    yield Case("Gather columns", x, places[0], axis=1)
    yield Case("GatherElements", x, places, axis=1)
    yield Case("GatherND", x, places.reshape(-1, 2))
    yield Case("ScatterElements", x, places, x, axis=1)
    yield Case("ScatterND", x, places[0, :, None], x)
    yield Case("Trilu", x)
    yield Case("OneHot", places[0], ints(n), weights(2))


def products(n: int) -> Iterator[Case]:
    rows, whole = floats(n // 4, n), RNG.integers(0, 99, (n, n), np.uint8)
    yield Case("MatMul", rows, weights(n, n))
    yield Case("MatMul of inputs", floats(8, n // 4, 64), floats(8, 64, n // 4))
    yield Case("Gemm of a row", floats(1, n), weights(n, n), weights(n), transB=1)
    yield Case("Einsum", rows, floats(n, n), equation="ij,kj->ik")
    yield Case("MatMulInteger", whole[: n // 4], Constant(whole.astype(np.int8)), scalar(3, "uint8"))
    size, steps = n // 4, floats(n // 16, 1, n // 4)
    yield Case("LSTM", steps, weights(1, 4 * size, size), weights(1, 4 * size, size), hidden_size=size)
    yield Case("GRU", steps, weights(1, 3 * size, size), weights(1, 3 * size, size), hidden_size=size)
    yield Case("STFT", floats(1, 400 + n * 50, 1), scalar(160, "int64"), weights(400))


def images(n: int) -> Iterator[Case]:
    c, side = max(n // 64 * 4, 8), max(n // 8, 8)
    x, same = floats(1, c, side, side), [1] * 4
    yield Case("Conv", x, weights(c, c, 3, 3), pads=same)
    yield Case("Conv 1x1", x, weights(c, c, 1, 1))
    yield Case("Conv depthwise", x, weights(c, 1, 3, 3), pads=same, group=c)
    yield Case("ConvTranspose", x, weights(c, c, 2, 2), strides=[2, 2])
    yield Case("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=same)
    yield Case("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    yield Case("GlobalAveragePool", x)
    yield Case("BatchNormalization", x, weights(c), weights(c), weights(c), Constant(floats(c)))
    yield Case("InstanceNormalization", x, weights(c), weights(c))
    yield Case("GroupNormalization", x, weights(c), weights(c), num_groups=4)
    yield Case("PRelu", x, weights(c, 1, 1))
    yield Case("DepthToSpace", x, blocksize=2, mode="CRD")
    for mode in ["nearest", "linear"]:
        yield Case(f"Resize {mode}", x, None, None, ints(1, c, 2 * side, 2 * side), mode=mode)
    yield Case("GridSample", x, floats(1, side, side, 2) - 0.6)
    regions = np.sort(floats(side, 2, 2) * side, axis=1).reshape(-1, 4)
    yield Case("RoiAlign", x, regions, np.zeros(side, np.int64), output_height=7, output_width=7, sampling_ratio=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print(f"{'':24}" + HEADING * 2)
    for family in [elementwise, along_axes, movement, products, images]:
        for sizes in zip(family(32), family(1000), strict=True):
            if options.names and sizes[0].name.split()[0] not in options.names:
                continue
            cells = "".join(str(compare(case.model.SerializeToString(), case.feeds, options.threads)) for case in sizes)
            print(f"{sizes[0].name:24}{cells}", flush=True)


if __name__ == "__main__":
    main()
