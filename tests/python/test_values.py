"""Sequences, maps, optionals, sparse constants and narrow types, as Python passes and gets them."""

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, assert_close, check, f32, floats, ints, session
from onnx import TensorProto, helper, numpy_helper

import ortolan

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
LIST = helper.make_sequence_type_proto(FLOATS)


def typed_input(g, type_proto, value):
    name = f"x{len(g.inputs)}"
    g.inputs.append(helper.make_value_info(name, type_proto))
    g.feeds[name] = value
    return name


def map_type(key, value):
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))


@pytest.mark.parametrize("position", [-3, -1, 0, 2])
def test_sequence_edits_leave_the_original(rng, position):
    g = Graph()
    items, at = typed_input(g, LIST, [floats(rng, 2), floats(rng, 0), floats(rng, 1, 3)]), g.input(position)
    longer = g.SequenceInsert(items, f32([1]))
    forks = [g.SequenceInsert(longer, f32([value])) for value in (2, 3)]
    edits = [g.SequenceInsert(items, f32(4), at), g.SequenceErase(items, at), g.SequenceErase(longer)]
    check(g, longer, *forks, *edits, g.SequenceAt(items, at), g.SequenceLength(items))


@pytest.mark.parametrize("position", [-2, 1])
@pytest.mark.parametrize("operator", ["SequenceAt", "SequenceErase"])
def test_positions_outside_a_sequence(operator, position):
    g = Graph()
    y = getattr(g, operator)(typed_input(g, LIST, [f32(1)]), g.input(position))
    with pytest.raises(ortolan.ComputationError, match="outside a sequence of 1"):
        session(g.model(y)).run(None, g.feeds)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize(("split", "keeps"), [(None, 0), (None, 1), (np.array(2), 1), (ints(1, 0, 4), 1)])
def test_split_and_join(rng, split, keeps, axis):
    g = Graph()
    items = g.SplitToSequence(g.Transpose(g.free_input(floats(rng, 5, 2, 5))), split, axis=axis, keepdims=keeps)
    check(g, items, g.Relu(g.ConcatFromSequence(items, axis=axis, new_axis=1 - keeps)))


def test_results_share_no_memory_with_feeds_constants_or_later_runs(rng):
    g = Graph()
    x = g.input(floats(rng, 2))
    items = g.SequenceConstruct(x, f32([1, 2]), g.Neg(x), x)
    running = session(g.model(items, g.SequenceAt(items, np.array(2)), g.Optional(x)))
    first = running.run(None, g.feeds)
    running.run(None, {x: floats(rng, 2)})
    given = g.feeds[x].copy()
    expected = [[given, f32([1, 2]), -given, given], -given, given]
    for array, truth in zip([*first[0], *first[1:]], [*expected[0], *expected[1:]], strict=True):
        assert_close([array], [truth])
        array.fill(0)
    assert_close(running.run(None, g.feeds), expected)


@pytest.mark.parametrize(("inner", "value"), [(FLOATS, f32([1, 2])), (LIST, [f32([1])]), (LIST, [])])
def test_optionals(inner, value):
    g = Graph()
    x = typed_input(g, helper.make_optional_type_proto(inner), value)
    running = session(g.model(g.OptionalHasElement(x), g.Identity(x), g.Optional(type=inner)))
    assert running.run(None, {x: None}) == running.run(None, {}) == [False, None, None]
    assert_close(running.run(None, g.feeds)[:2], [True, value])
    element = g.OptionalGetElement(x)
    check(g, element, oracle=[value])
    with pytest.raises(ortolan.ComputationError, match="empty"):
        session(g.model(element)).run(None, {x: None})


@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_INT64"])
@pytest.mark.parametrize(
    ("kind", "entries"), [(TensorProto.FLOAT, {3: 1.5, 0: -2.0}), (TensorProto.STRING, {3: "15", 0: "-2"})]
)
def test_cast_map(kind, entries, to, form):
    g = Graph()
    x = typed_input(g, map_type(TensorProto.INT64, kind), entries)
    row = [float(entries.get(key, 0)) for key in (range(5) if form == "SPARSE" else sorted(entries))]
    expected = np.array([row]).astype(np.float32 if to == "TO_FLOAT" else np.int64)
    check(g, g.CastMap(x, domain="ai.onnx.ml", cast_to=to, map_form=form, max_map=5), oracle=[expected])


def test_a_list_of_dicts_passes_through():
    g = Graph()
    rows = [{"a": 1.0, "é": 2.0}, {}, {"c": 3.0}]
    x = typed_input(g, helper.make_sequence_type_proto(map_type(TensorProto.STRING, TensorProto.FLOAT)), rows)
    assert session(g.model(x)).run(None, g.feeds) == [rows]


@pytest.mark.parametrize(
    ("port", "value"),
    [
        (FLOATS, None),
        (FLOATS, {1: 2.0}),
        (LIST, f32([1])),
        (LIST, [ints(1)]),
        (LIST, [None]),
        (map_type(TensorProto.INT64, TensorProto.FLOAT), {"a": 1.0}),
        (map_type(TensorProto.INT64, TensorProto.FLOAT), {1: [1.0, 2.0]}),
        (map_type(TensorProto.STRING, TensorProto.FLOAT), {1: 1.0}),
        (map_type(TensorProto.STRING, TensorProto.FLOAT), f32([1])),
        (helper.make_tensor_type_proto(TensorProto.STRING, None), ["\ud800"]),
    ],
)
def test_a_value_of_the_wrong_kind(port, value):
    g = Graph()
    running = session(g.model(typed_input(g, port, value)))
    with pytest.raises(ortolan.InvalidArgument, match="x0"):
        running.run(None, g.feeds)


@pytest.mark.parametrize(
    "name", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "int4", "uint4", "int2"]
)
def test_narrow_types(name):
    x = f32([[1, 0, 1], [-2, -1, 0]] if name != "uint4" else [[1, 0, 15], [8, 7, 0]]).astype(getattr(ml_dtypes, name))
    g = Graph(25)
    wide = g.Cast(g.input(x.T), to=TensorProto.FLOAT)
    check(g, wide, g.CastLike(wide, x), g.Identity(x), oracle=[f32(x.T), x.T, x])


@pytest.mark.parametrize("size", [3, 700])
@pytest.mark.parametrize("by_coordinates", [False, True])
def test_sparse_initializers(rng, by_coordinates, size):
    values, places = floats(rng, 3), ints(0, 2, size + 1)
    dense = np.zeros((2, size), np.float32)
    dense.flat[places] = values
    indices = np.argwhere(dense) if by_coordinates else places
    g = Graph()
    model = g.model(g.Add(g.input(f32(1)), "w"))
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices), dense.shape
    )
    model.graph.sparse_initializer.append(sparse)
    assert_close(session(model).run(None, g.feeds), [dense + 1])
    model.graph.sparse_initializer[0].dims[0] = 1
    with pytest.raises(ortolan.InvalidModel, match="'w'"):
        session(model)


@pytest.mark.parametrize(("opset", "ir_version", "warning"), [(99, 10, "opset 99"), (21, 99, "IR version 99")])
def test_newer_versions_are_tried(opset, ir_version, warning):
    g = Graph(opset)
    model = g.model(g.Neg(g.input(f32(1))))
    model.ir_version = ir_version
    with pytest.warns(UserWarning, match=warning):
        assert session(model).run(None, g.feeds) == [-1]
