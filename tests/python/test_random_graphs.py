"""Rewrites change no result on random graphs. ORTOLAN_RANDOM_GRAPHS sets how many are tried."""

import os

import numpy as np
import onnxruntime
import pytest
from graphs import Graph, assert_close, by_onnxruntime, floats, ints, session
from onnx import TensorProto, numpy_helper

SEEDS = range(int(os.environ.get("ORTOLAN_RANDOM_GRAPHS", 200)))
MOVES = []
INVALID = tuple(
    getattr(onnxruntime.capi.onnxruntime_pybind11_state, name)
    for name in ["Fail", "InvalidArgument", "RuntimeException"]
)


class Generator:
    """Grows a graph by random moves, keeping those that ONNX Runtime finds valid and tame at two sizes of input."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.graph = Graph()
        self.shapes = {}
        self.feeds = [{}, {}]
        shape = [self.choose(1, 2, 3, 4, 8, 16, 17, 32) for _ in range(self.choose(1, 2, 3, 4, 4))]
        declared = [self.choose(size, f"d{axis}") for axis, size in enumerate(shape)]
        other = [size if size == name else self.choose(1, 2, 5, 8) for size, name in zip(shape, declared, strict=True)]
        for _ in range(2):
            name = self.graph.input(floats(self.rng, *shape), declared)
            self.shapes[name] = shape
            self.feeds[0][name], self.feeds[1][name] = self.graph.feeds[name], floats(self.rng, *other)

    def choose(self, *options):
        return options[self.rng.integers(len(options))]

    def value(self):
        """Mostly the newest, which makes chains; otherwise any, which makes shared values."""
        return self.choose(*self.shapes) if self.rng.random() < 0.3 else next(reversed(self.shapes))

    def axis(self, shape):
        return int(self.rng.integers(-len(shape), len(shape)))

    def operand(self, shape):
        """A value of the graph, or a constant that broadcasts to `shape`, which may be yet to be folded."""
        if self.rng.random() < 0.5:
            return self.choose(*self.shapes)
        constant = floats(self.rng, *[self.choose(1, size) for size in shape[self.rng.integers(len(shape) + 1) :]])
        return constant if self.rng.random() < 0.7 else self.graph.Neg(constant)

    def weights(self, *shape):
        return floats(self.rng, *shape) / np.float32(np.sqrt(np.prod(shape) / min(shape[0], shape[-1])))

    def is_tame(self, name):
        try:
            results = [by_onnxruntime(self.graph.model(name), feed)[0] for feed in self.feeds]
        except INVALID:
            return False
        if not all(0 < result.size < 2**18 and 0 < result.ndim < 6 and np.abs(result).max() < 30 for result in results):
            return False
        # A value that has cancelled out is rounding noise, which no two engines share.
        if any(np.abs(result).max() < 0.05 for result in results):
            return False
        self.shapes[name] = list(results[0].shape)
        return True

    def grow(self):
        node_count, constant_count = len(self.graph.nodes), len(self.graph.constants)
        x = self.value()
        name = self.choose(*MOVES)(self, self.graph, x, self.shapes[x])
        if name is None or not self.is_tame(name):
            del self.graph.nodes[node_count:], self.graph.constants[constant_count:]


def move(weight=1):
    return lambda function: MOVES.extend([function] * weight)


@move(weight=2)
def unary(r, g, x, shape):
    names = "Relu Sigmoid Tanh Erf Neg Abs Exp Sin Gelu HardSwish HardSigmoid LeakyRelu Elu Softplus Mish Identity"
    return getattr(g, r.choose(*names.split()))(x)


@move(weight=2)
def binary(r, g, x, shape):
    operands = r.choose(list, reversed)([x, r.operand(shape)])
    return getattr(g, r.choose("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Sum"))(*operands)


@move()
def gate(r, g, x, shape):
    other = r.operand(shape)
    return r.choose(
        lambda: g.Mul(x, g.Sigmoid(other)),
        lambda: g.Div(x, g.Add(g.Abs(other), np.float32(1))),
        lambda: g.Where(g.Greater(x, other), x, other),
        lambda: g.Clip(x, np.float32(-0.5), np.float32(1)),
        lambda: g.PRelu(x, other),
        lambda: g.Cast(g.Cast(x, to=TensorProto.DOUBLE), to=TensorProto.FLOAT),
    )()


@move(weight=2)
def idle(r, g, x, shape):
    return r.choose(
        lambda: g.Mul(x, np.float32(1)),
        lambda: g.Div(x, np.float32(1)),
        lambda: g.Concat(x, axis=r.axis(shape)),
        lambda: g.Reshape(x, g.Shape(x)),
        lambda: g.Expand(x, ints(1)),
        lambda: g.Cast(x, to=TensorProto.FLOAT),
        lambda: g.Dropout(x),
    )()


@move()
def transpose(r, g, x, shape):
    return g.Transpose(x, perm=r.rng.permutation(len(shape)).tolist())


@move()
def reshape(r, g, x, shape):
    kept = r.rng.integers(len(shape))
    return r.choose(
        lambda: g.Reshape(x, ints(*[0] * kept, -1)),
        lambda: g.Reshape(x, ints(*[0] * kept, 2, -1)),
        lambda: g.Reshape(x, g.Shape(r.value())),
        lambda: g.Reshape(x, g.Concat(ints(-1), g.Shape(x, start=-1), axis=0)),
        lambda: g.Flatten(x, axis=r.axis(shape)),
        lambda: g.Unsqueeze(x, ints(r.axis(shape))),
        lambda: g.Squeeze(x, ints(r.axis(shape))),
        lambda: g.Expand(x, g.Shape(r.value())),
    )()


@move()
def select(r, g, x, shape):
    axis = r.axis(shape)
    return r.choose(
        lambda: g.Slice(x, ints(r.choose(0, 1)), ints(r.choose(-1, 2, 99)), ints(axis), ints(r.choose(1, 2))),
        lambda: g.Slice(x, ints(-1), ints(-99), ints(axis), ints(-1)),
        lambda: r.choose(*g.Split(x, axis=axis, num_outputs=2, outputs=2)),
        lambda: g.Gather(x, r.choose(np.int64(0), ints(-1, 0, 0)), axis=axis),
        lambda: g.TopK(x, ints(1), axis=axis, outputs=2)[0],
    )()


@move()
def enlarge(r, g, x, shape):
    pads = r.rng.integers(0, 2, 2 * len(shape))
    return r.choose(
        lambda: g.Concat(x, r.value(), axis=r.axis(shape)),
        lambda: g.Concat(g.Relu(x), x, g.Tanh(x), axis=r.axis(shape)),
        lambda: g.Pad(x, pads, mode=r.choose("constant", "edge", "reflect")),
        lambda: g.Tile(x, r.rng.integers(1, 3, len(shape))),
    )()


@move()
def along_an_axis(r, g, x, shape):
    axis = r.axis(shape)
    reduction = getattr(g, r.choose("ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2"))
    return r.choose(
        lambda: reduction(x, ints(axis), keepdims=r.choose(0, 1)),
        lambda: g.Softmax(x, axis=axis),
        lambda: g.LogSoftmax(x, axis=axis),
        lambda: g.CumSum(x, np.int64(axis)),
        lambda: g.LayerNormalization(x, floats(r.rng, shape[-1]), floats(r.rng, shape[-1]), epsilon=0.1),
    )()


@move()
def product(r, g, x, shape):
    swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    return r.choose(
        lambda: g.MatMul(x, r.weights(shape[-1], r.choose(1, 5, 16, 33))),
        lambda: g.MatMul(x, r.value()),
        lambda: g.Gemm(x, r.weights(8, shape[-1]), floats(r.rng, 8), transB=1),
        lambda: g.MatMul(g.Softmax(g.Mul(g.MatMul(x, g.Transpose(x, perm=swap)), np.float32(0.05))), r.value()),
    )()


@move(weight=3)
def window(r, g, x, shape):
    if len(shape) not in (3, 4):
        return None
    channels, kernel = shape[1], [r.choose(1, 3)] * (len(shape) - 2)
    pad, stride = r.choose((0, 1), (kernel[0] // 2, 1), (kernel[0] // 2, 2))
    form = {"pads": [pad] * 2 * len(kernel), "strides": [stride] * len(kernel)}
    count = r.choose(channels, 3, 32)
    statistics = [floats(r.rng, channels) for _ in range(3)]
    return r.choose(
        lambda: g.Conv(x, r.weights(count, channels, *kernel), floats(r.rng, count), **form),
        lambda: g.Conv(x, floats(r.rng, channels, 1, *kernel) / 2, group=channels, **form),
        lambda: g.ConvTranspose(x, r.weights(channels, count, *kernel), **form),
        lambda: g.MaxPool(x, kernel_shape=kernel, **form),
        lambda: g.AveragePool(x, kernel_shape=kernel, **form),
        lambda: g.GlobalAveragePool(x),
        lambda: g.BatchNormalization(x, *statistics, np.abs(floats(r.rng, channels)) + 1),
        lambda: g.InstanceNormalization(x, *statistics[:2], epsilon=0.1),
        lambda: g.Resize(x, None, np.float32([1, 1, *[2] * len(kernel)]), mode=r.choose("nearest", "linear")),
    )()


def random_model(seed):
    generator = Generator(seed)
    for _ in range(24):
        generator.grow()
    names = list(generator.shapes)
    return generator.graph.model(*dict.fromkeys([*names[-2:], generator.choose(*names)])), generator.feeds


def make_float16(graph):
    scales = {node.input[2] for node in graph.node if node.op_type == "Resize"}
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scales:
            tensor.CopyFrom(numpy_helper.from_array(np.float16(numpy_helper.to_array(tensor)), tensor.name))
    for port in graph.input:
        port.type.tensor_type.elem_type = TensorProto.FLOAT16
    for node in graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT:
            node.attribute[0].i = TensorProto.FLOAT16


@pytest.mark.parametrize("seed", SEEDS)
def test_rewritten_graph_agrees_with_plain(seed):
    model, feeds = random_model(seed)
    plain, rewritten = session(model, rewrite=False), session(model)
    for feed in feeds * 2:
        expected = plain.run(None, feed)
        assert_close(rewritten.run(None, feed), expected, tolerance=2e-4)
        assert_close(expected, by_onnxruntime(model, feed), tolerance=2e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_rewritten_graph_agrees_with_plain_in_float16(seed):
    model, feeds = random_model(seed)
    make_float16(model.graph)
    plain, rewritten = session(model, rewrite=False), session(model)
    for feed in feeds:
        halves = {name: np.float16(array) for name, array in feed.items()}
        assert_close(rewritten.run(None, halves), plain.run(None, halves), tolerance=5e-3)
