"""Operators that select, place and order elements, on random shapes and on inputs in any memory order."""

import numpy as np
import pytest
from graphs import Graph, check, f32, floats, ints
from onnx import numpy_helper

CASES = range(12)


def shape_of(rng, ranks=(1, 2, 3, 4), sizes=(1, 2, 3, 5, 18)):
    return [int(size) for size in rng.choice(sizes, rng.choice(ranks))]


def values(rng, shape, dtype=None):
    dtype = dtype or rng.choice(["float32", "float32", "float64", "int64", "int32", "uint8"])
    return rng.integers(0, 9, shape).astype(dtype)


def shuffled(g, rng, array):
    """`array` as the result of a Transpose, which leaves it in another memory order."""
    order = rng.permutation(array.ndim)
    return g.Transpose(g.free_input(array.transpose(order).copy()), perm=np.argsort(order).tolist())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(rng, mode, case):
    g = Graph()
    x = values(rng, shape_of(rng))
    pads = rng.integers(0, 7, (2, x.ndim)) * rng.integers(0, 2, x.ndim)
    fill = x.dtype.type(3)
    expected = np.pad(x, pads.T, mode, **({"constant_values": fill} if mode == "constant" else {}))
    check(g, g.Pad(shuffled(g, rng, x), pads.ravel(), fill, mode=mode), oracle=[expected])


@pytest.mark.parametrize("mode", ["constant", "edge"])
def test_negative_pads_crop(rng, mode):
    g = Graph()
    check(g, g.Pad(g.free_input(floats(rng, 2, 5, 6)), g.input(ints(-1, 2, 3, -2)), None, ints(-1, 1), mode=mode))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters(rng, reduction, case):
    g = Graph()
    x = values(rng, shape_of(rng))
    axis = int(rng.integers(x.ndim))
    places = rng.random(x.shape).argsort(axis) // (1 if reduction == "none" else 2) - x.shape[axis] * (case % 2)
    updates = values(rng, x.shape, x.dtype)
    by_element = g.ScatterElements(*(shuffled(g, rng, a) for a in (x, places, updates)), axis=axis, reduction=reduction)
    rows = np.argwhere(rng.random(x.shape[: axis + 1]) < 0.5)
    rows = rows if reduction == "none" else np.concatenate([rows, rows])
    slices = values(rng, (len(rows), *x.shape[axis + 1 :]), x.dtype)
    check(g, by_element, g.ScatterND(shuffled(g, rng, x), g.input(rows), g.input(slices), reduction=reduction))


@pytest.mark.parametrize("case", range(30))
def test_ranking_with_ties(rng, case):
    g = Graph()
    x = values(rng, shape_of(rng, (1, 2, 3), (1, 3, 40, 70)), rng.choice(["float32", "float64", "int64", "int32"]))
    axis, flag, given = int(rng.integers(x.ndim)), int(rng.integers(2)), shuffled(g, rng, x)
    count = g.input(rng.integers(0, x.shape[axis] + 1, 1))
    top = g.TopK(given, count, axis=axis, largest=flag, outputs=2)
    best = [
        getattr(g, name)(given, axis=axis, keepdims=flag, select_last_index=case % 2) for name in ["ArgMax", "ArgMin"]
    ]
    check(g, *top, *best, g.Hardmax(g.Cast(given, to=1), axis=axis))


@pytest.mark.parametrize("case", range(24))
def test_outputs_whose_size_depends_on_the_data(rng, case):
    g = Graph()
    x = values(rng, shape_of(rng, (1, 2, 3)), rng.choice(["float32", "int64"])) % 2 * (case > 1)
    along = {"axis": int(rng.integers(x.ndim))} if case % 2 else {}
    given = shuffled(g, rng, x)
    wanted = g.input(rng.random(x.shape[along["axis"]] if along else x.size) < case / 20)
    distinct = g.Unique(given, sorted=case // 2 % 2, outputs=4, **along)
    check(g, g.Neg(g.NonZero(given)), g.Compress(given, wanted, **along), *distinct)


@pytest.mark.parametrize("case", CASES)
def test_rearranging(rng, case):
    g = Graph()
    x = shuffled(g, rng, floats(rng, 2, 12, 4, 6))
    along = {"batch_axis": case % 2, "time_axis": 1 - case % 2}
    check(
        g,
        g.DepthToSpace(x, blocksize=2, mode=rng.choice(["DCR", "CRD"])),
        g.SpaceToDepth(x, blocksize=2),
        g.Tile(x, rng.integers(0, 3, 4)),
        g.Trilu(x, g.input(rng.integers(-7, 7)), upper=case % 2),
        g.CumSum(x, rng.integers(-4, 4), exclusive=case % 2, reverse=case // 2 % 2),
        g.ReverseSequence(x, rng.integers(1, 3, 12) if case % 2 else rng.integers(1, 13, 2), **along),
        g.OneHot(g.input(rng.integers(-5, 5, (2, 3))), np.int64(5), f32([2, 7]), axis=case % 6 - 3),
    )


@pytest.mark.parametrize(
    "equation",
    [
        "ij,jk",
        "bij,bjk->bik",
        "bhqd,bhkd->bhqk",
        "ii->i",
        "iji",
        "ij->",
        "i,j->ji",
        "bi,ijk,bk->bj",
        "...ij,...jk->...ki",
        "bmchw,bnmc->bmhwn",
        "Ab,bC->CA",
        " i j , i j -> i ",
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_einsum(rng, equation, dtype):
    g = Graph()
    terms = equation.replace(" ", "").replace("...", "xy").split("->")[0].split(",")
    sizes = {letter: rng.integers(1, 7) for letter in sorted(set("".join(terms)))}
    operands = [values(rng, [sizes[letter] for letter in term], dtype) for term in terms]
    y = g.Einsum(*(shuffled(g, rng, operand) for operand in operands), equation=equation)
    check(g, y, oracle=[np.einsum(equation, *operands)])


@pytest.mark.parametrize("case", range(40))
def test_non_max_suppression(rng, case):
    g = Graph()
    count = rng.choice([0, 1, 50, 700, 700, 2000])
    boxes, scores = rng.random((2, count, 4), np.float32), rng.random((2, 3, count), np.float32)
    if case % 3:
        boxes[..., 2:] = boxes[..., 2:] / 9 + (0 if case % 2 else boxes[..., :2])
    limits = [ints(rng.choice([0, 5, 999, 2**62])), f32([rng.random() / 2]), f32([0.4]) if case % 4 else None]
    check(g, g.NonMaxSuppression(g.free_input(boxes), g.free_input(scores), *limits, center_point_box=case % 2))


@pytest.mark.parametrize("case", range(16))
def test_regions(rng, case):
    g = Graph()
    x = shuffled(g, rng, floats(rng, 2, 5, 9, 11))
    corners = np.sort(rng.uniform(-3, 24, (case % 5, 2, 2)).astype(np.float32), 1).reshape(-1, 4)
    settings = {"mode": ["avg", "max"][case % 2], "sampling_ratio": case % 3, "spatial_scale": 0.5}
    mapping = {"coordinate_transformation_mode": rng.choice(["half_pixel", "output_half_pixel"])}
    images = g.input(rng.integers(0, 2, len(corners)))
    check(g, g.RoiAlign(x, g.free_input(corners), images, output_height=3, output_width=2, **settings, **mapping))


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample(rng, mode, padding, aligned):
    g = Graph()
    x, grid = shuffled(g, rng, floats(rng, 2, 3, 5, 7)), g.input(floats(rng, 2, 4, 6, 2))
    check(g, g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=aligned))


def test_padding_token_ids_to_a_fixed_length():
    g = Graph()
    ids = g.free_input(ints(5, 6, 7))
    padding = g.ConstantOfShape(g.Sub(ints(6), g.Shape(ids)), value=numpy_helper.from_array(ints(0)))
    check(g, g.Concat(ints(101), ids, padding, axis=0), oracle=[ints(101, 5, 6, 7, 0, 0, 0)])


def test_reshaping_an_empty_batch(rng):
    g = Graph()
    y = g.Reshape(g.input(floats(rng, 0, 6, 4), ["batch", 6, 4]), ints(0, -1, 8))
    check(g, y, g.Shape(y), oracle=[floats(rng, 0, 3, 8), ints(0, 3, 8)])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot_of_a_given_depth_skips_indices_outside_it(rng, axis):
    g = Graph()
    indices = g.free_input(rng.integers(-9, 9, (3, 7)))
    y = g.OneHot(indices, g.input(ints(4), name="depth"), g.input(f32([2, 7])), axis=axis)
    check(g, y, feeds=[g.feeds, g.feeds | {"depth": ints(6)}])
