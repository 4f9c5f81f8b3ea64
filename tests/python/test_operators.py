"""Matrix products, reductions, data movement and elementwise operators, on random shapes and layouts."""

import numpy as np
import pytest
from graphs import Graph, by_reference, check, f32, floats, ints
from onnx import TensorProto, helper

NUMBER_TYPES = [np.float32, np.float64, np.int64, np.int32, np.int16, np.int8, np.uint64, np.uint32, np.uint8]


def random_shape(rng, least_rank=1):
    return rng.choice([1, 2, 3, 5, 17], rng.integers(least_rank, 5)).tolist()


def scrambled(g, rng, array):
    """An input that reaches the operator as a view in a random order."""
    if array.ndim == 0:
        return g.input(array)
    order = rng.permutation(array.ndim)
    return g.Transpose(g.free_input(array.transpose(order).copy()), perm=np.argsort(order).tolist())


def broadcastable_to(rng, shape):
    return [size if rng.random() < 0.6 else 1 for size in shape[rng.integers(len(shape) + 1) :]]


@pytest.mark.parametrize("case", range(100))
def test_matmul(rng, case):
    rows, depth, columns = rng.choice([1, 2, 7, 33], 3)
    batch = rng.choice([1, 2, 3], 2).tolist()
    a = floats(rng, depth) if case % 7 == 0 else floats(rng, *broadcastable_to(rng, batch), rows, depth)
    b = floats(rng, depth) if case % 5 == 0 else floats(rng, *broadcastable_to(rng, batch), depth, columns)
    g = Graph()
    check(g, g.MatMul(scrambled(g, rng, a), b if case % 2 else scrambled(g, rng, b)), oracle=[a @ b])


@pytest.mark.parametrize(("a", "b"), [((0, 4), (4,)), ((3, 0), (0, 5)), ((2, 3, 0), (2, 0, 4)), ((0, 2, 3), (3, 4))])
def test_matmul_of_empty_tensors(rng, a, b):
    a, b = floats(rng, *a), floats(rng, *b)
    g = Graph()
    check(g, g.MatMul(g.free_input(a), b), g.MatMul(a, g.free_input(b)), oracle=[a @ b] * 2)


@pytest.mark.parametrize("case", range(48))
def test_gemm(rng, case):
    rows, depth, columns = rng.choice([1, 6, 21], 3)
    flip_a, flip_b = case % 2, case // 2 % 2
    b = floats(rng, *[depth, columns][:: -1 if flip_b else 1])
    c = floats(rng, *broadcastable_to(rng, [rows, columns])) if case % 3 else None
    g = Graph()
    a = g.free_input(floats(rng, *[rows, depth][:: -1 if flip_a else 1]))
    alpha, beta = map(float, rng.choice([1, 1, -0.5], 2))
    y = g.Gemm(a, g.input(b) if case % 5 == 0 else b, c, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta)
    check(g, g.Relu(y))


@pytest.mark.parametrize("operator", ["Sum", "Mean", "L2", "SumSquare", "Max", "Min"])
@pytest.mark.parametrize("case", range(15))
def test_reduce(rng, operator, case):
    x = (floats(rng, *random_shape(rng)) * 9).astype([np.float32, np.float32, np.float64, np.int32][case % 4])
    axes = rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)] - x.ndim * (case % 2)
    g = Graph()
    y = getattr(g, f"Reduce{operator}")(scrambled(g, rng, x), axes, keepdims=int(case % 3 == 0))
    check(g, y, oracle=[np.asarray(by_reference(g.model(y), g.feeds)[0], x.dtype)])


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("case", range(20))
def test_softmax(rng, opset, case):
    x = floats(rng, *random_shape(rng)) * 20
    g = Graph(opset)
    check(g, g.Softmax(scrambled(g, rng, x), axis=int(rng.integers(-x.ndim, x.ndim))))


@pytest.mark.parametrize("case", range(30))
def test_layer_normalization(rng, case):
    x = floats(rng, *random_shape(rng), 6)
    axis = int(rng.integers(x.ndim))
    shape = x.shape[axis:] if case % 2 else broadcastable_to(rng, x.shape)
    g = Graph()
    results = g.LayerNormalization(scrambled(g, rng, x), floats(rng, *shape), floats(rng, *shape), axis=axis, outputs=3)
    check(g, *results, oracle=by_reference)


@pytest.mark.parametrize("case", range(150))
def test_slice_and_its_shape(rng, case):
    x = floats(rng, *rng.integers(0, 7, 3))
    axes = rng.permutation(3)[: rng.integers(1, 4)]
    starts, ends = rng.choice([-(2**63), -9, -3, -1, 0, 1, 2, 5, 9, 2**63 - 1], (2, len(axes)))
    steps = rng.choice([1, 1, 2, -1, -3, 2**63 - 1], len(axes))
    index = [slice(None)] * 3
    for axis, start, end, step in zip(axes, starts.tolist(), ends.tolist(), steps.tolist(), strict=True):
        # Going backward from before the first element, ONNX starts at that element, where NumPy gives nothing.
        index[axis] = slice(max(start, -x.shape[axis]) if step < 0 else start, end, step)
    g = Graph()
    y = g.Slice(scrambled(g, rng, x), g.input(starts) if case % 3 == 0 else starts, ends, axes, steps)
    check(g, y, g.Shape(y), oracle=[x[tuple(index)], ints(*x[tuple(index)].shape)])


@pytest.mark.parametrize("case", range(40))
def test_gathers(rng, case):
    x = (floats(rng, *random_shape(rng)) * 50).astype(NUMBER_TYPES[case % 6])
    axis = int(rng.integers(x.ndim))
    size = x.shape[axis]
    picks = rng.integers(-size, size, rng.integers(1, 4, case % 3))
    elements = rng.integers(-size, size, rng.integers(1, np.add(x.shape, 1))).astype(np.int32)
    g = Graph()
    data = scrambled(g, rng, x)
    y = g.Gather(data, g.input(picks) if case % 2 else picks, axis=axis)
    check(g, y, g.GatherElements(data, scrambled(g, rng, elements), axis=axis))


@pytest.mark.parametrize("case", range(40))
def test_views_in_a_row(rng, case):
    x = floats(rng, 2, 6, 1, 4)
    g = Graph()
    y = g.Reshape(scrambled(g, rng, x), ints(*[[0, -1], [4, 3, 4], [2, 2, 3, -1], [0, 0, 2, 2]][case % 4]))
    left, right = g.Split(y, axis=1, num_outputs=2, outputs=2)
    joined = g.Concat(right, g.Relu(y), left, axis=1)
    widened = g.Expand(g.Unsqueeze(joined, ints(0, -1)), ints(3))
    check(g, g.Flatten(widened, axis=case % 4), g.Squeeze(widened), left, g.Shape(widened, start=1, end=-1))


@pytest.mark.parametrize("dtype", NUMBER_TYPES)
def test_arithmetic_and_comparison(rng, dtype):
    shape = random_shape(rng, least_rank=3)
    a = rng.integers(-100, 100, shape).astype(dtype)
    b = rng.integers(1, 100, broadcastable_to(rng, shape)).astype(dtype)
    g = Graph()
    x, y = scrambled(g, rng, a), g.input(b)
    results = [getattr(g, name)(x, y) for name in ["Add", "Sub", "Mul", "Equal", "GreaterOrEqual", "Less", "Max"]]
    expected = [a + b, a - b, a * b, a == b, a >= b, a < b, np.maximum(a, b), np.where(a < b, b, a)]
    check(g, *results, g.Where(results[5], y, x), oracle=expected)


def test_integer_division_rounds_toward_zero():
    g = Graph()
    check(g, g.Div(g.input(ints(7, -7, 7, -7)), ints(2, 2, -2, -2)), oracle=[ints(3, -3, -3, 3)])


@pytest.mark.parametrize("source", [*NUMBER_TYPES, np.float16, bool])
def test_cast(source):
    x = np.array([0, 0.75, 1, 2.5, 100]).astype(source)
    targets = [*NUMBER_TYPES, np.float16, bool]
    g = Graph()
    data = g.input(x)
    results = [g.Cast(data, to=helper.np_dtype_to_tensor_dtype(np.dtype(target))) for target in targets]
    check(g, *results, oracle=[x.astype(target) for target in targets])


def test_nan_passes_through_activations():
    x = f32([np.nan, -2, 0.5, np.inf] * 5)
    g = Graph()
    data = g.input(x)
    results = [g.Relu(data), g.Clip(data, f32(-1), g.input(f32(1))), g.Min(data, f32(0)), g.HardSigmoid(data)]
    check(g, *results, oracle=[np.maximum(x, 0), x.clip(-1, 1), np.minimum(x, 0), (x * f32(0.2) + 0.5).clip(0, 1)])


def test_attributes_that_later_became_inputs(rng):
    g = Graph(opset=9)
    y = g.Slice(g.free_input(floats(rng, 4, 1, 6)), starts=[1], ends=[-1], axes=[2])
    first, second = g.Split(g.Unsqueeze(g.Squeeze(y, axes=[1]), axes=[0]), axis=1, split=[1, 3], outputs=2)
    check(g, g.Clip(first, min=-0.5, max=0.25), g.ReduceL2(second, axes=[1]), g.Dropout(y, ratio=0.5))


def test_broadcasting_along_an_axis_before_opset_7(rng):
    a, b = floats(rng, 2, 3, 3), floats(rng, 3)
    g = Graph(opset=6)
    y = g.Relu(g.Add(g.input(a), b, broadcast=1, axis=1))
    check(g, y, oracle=[np.maximum(a + b[:, None], 0)])


def test_shapes_that_depend_on_values(rng):
    g = Graph()
    x, rows = g.input(floats(rng, 12)), g.input(f32([3]))
    count = g.Cast(g.Relu(rows), to=TensorProto.INT64)
    matrix = g.Reshape(g.Sigmoid(x), g.Concat(count, ints(-1), axis=0))
    numbers = g.Range(f32(0), g.Squeeze(rows), f32(0.5))
    feeds = [{**g.feeds, rows: f32([value])} for value in [3, 4, 3, 1]]
    check(g, g.Softmax(matrix), numbers, g.ConstantOfShape(count), feeds=feeds)
