"""A failure names the model's own node, input and shapes, and leaves the session usable."""

import numpy as np
import pytest
from graphs import Graph, f32, floats, ints, session

import ortolan


def message_of(error_class, graph, output, feeds=None, rewrite=True):
    with pytest.raises(error_class) as caught:
        session(graph.model(output), rewrite).run(None, graph.feeds if feeds is None else feeds)
    return str(caught.value)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "input 'images' is missing; the model's inputs are 'images' float32[batch, 3, 4, 5]"),
        ({"input": f32(0)}, "there is no input 'input'; the model's inputs are 'images' float32[batch, 3, 4, 5]"),
        ({"images": np.zeros((1, 3, 4, 5))}, "is float64[1, 3, 4, 5], but the model takes float32[batch, 3, 4, 5]"),
        ({"images": np.zeros((1, 3, 4, 5), np.uint8)}, "scale them"),
        ({"images": np.zeros((3, 4, 5), np.float32)}, "add a batch axis"),
        ({"images": np.zeros((1, 4, 5, 3), np.float32)}, "transpose it by (0, 3, 1, 2)"),
        ({"images": np.zeros((1, 3, 4, 6), np.float32)}, "axis 3 must have size 5"),
        ({"images": np.zeros(3, complex)}, "input 'images' has dtype complex128"),
        ({"images": [[1], [1, 2]]}, "input 'images' cannot be read as an array"),
    ],
)
def test_wrong_feeds(rng, feeds, message):
    g = Graph()
    y = g.Relu(g.input(floats(rng, 1, 3, 4, 5), ["batch", 3, 4, 5], name="images"))
    assert message in message_of(ortolan.InvalidArgument, g, y, feeds)


@pytest.mark.parametrize("rewrite", [True, False])
def test_a_fused_node_fails_under_the_users_own_name(rng, rewrite):
    g = Graph()
    y = g.Conv(g.free_input(floats(rng, 1, 3, 9, 9)), floats(rng, 4, 3, 3, 3), name="stem")
    y = g.Relu(g.Add(y, g.free_input(floats(rng, 1, 4, 9, 9)), name="skip"))
    assert message_of(ortolan.ComputationError, g, y, rewrite=rewrite) == (
        "Add node 'skip': shapes [1, 4, 7, 7] and [1, 4, 9, 9] cannot be broadcast together: sizes 7 and 9 differ\n"
        "  input 0: 'v0_0' float32[1, 4, 7, 7]\n"
        "  input 1: 'x1' float32[1, 4, 9, 9]\n"
        "  axis 2 of the input 'x0' is 9, and decides axis 2 of 'v0_0'\n"
        "  axis 3 of the input 'x0' is 9, and decides axis 3 of 'v0_0'"
    )


def test_an_odd_height_is_traced_from_the_skip_connection_to_the_input(rng):
    g = Graph()
    x = g.input(floats(rng, 1, 3, 33, 32), ["batch", 3, "height", "width"], name="images")
    small = g.MaxPool(x, kernel_shape=[4, 4], strides=[4, 4])
    y = g.Concat(g.Resize(small, None, f32([1, 1, 4, 4])), g.Relu(x), axis=1, name="skip")
    message = message_of(ortolan.ComputationError, g, y)
    assert message.startswith("Concat node 'skip'")
    assert "axis 2 of the input 'images' is 33, and decides axis 2 of 'v1_0' and axis 2 of 'v2_0'" in message
    assert message.endswith("the shapes fit if the input is padded to the next multiples of 4")


def test_a_constant_reshape_is_traced_to_the_image_size(rng):
    g = Graph()
    features = g.Conv(g.free_input(floats(rng, 1, 3, 40, 40)), floats(rng, 8, 3, 3, 3))
    message = message_of(ortolan.ComputationError, g, g.Reshape(features, ints(-1, 7200)))
    assert "axis 2 of the input 'x0' is 40" in message
    assert "the target shape is a constant" in message


def test_a_bad_index_is_traced_to_its_input(rng):
    g = Graph()
    ids = g.Flatten(g.Cast(g.input(np.int32([1, 250]), name="ids"), to=7))
    assert "comes from 'ids'" in message_of(ortolan.ComputationError, g, g.Gather(floats(rng, 100, 4), ids))


def test_inputs_that_disagree_on_a_named_axis_are_warned_of_once(rng):
    g = Graph()
    loaded = session(g.model(g.Add(g.input(floats(rng, 3, 2), ["batch", 2]), g.input(floats(rng, 1, 2), ["batch", 2]))))
    with pytest.warns(
        UserWarning, match="'batch' to axis 0 of input 'x0' and to axis 0 of input 'x1'.* 3 and 1"
    ) as caught:
        results = [loaded.run(None, g.feeds)[0] for _ in range(2)]
    assert len(caught) == 1
    np.testing.assert_array_equal(results[1], g.feeds["x0"] + g.feeds["x1"])


@pytest.mark.parametrize("from_file", [True, False])
def test_an_inner_value_can_be_fetched_though_it_was_fused_away(rng, tmp_path, from_file):
    g = Graph()
    inner = g.Neg(g.input(floats(rng, 5)))
    model = g.model(g.Relu(inner))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    loaded = session(tmp_path / "model.onnx" if from_file else model)
    negated, result = loaded.run([inner, "v1_0"], g.feeds)
    np.testing.assert_array_equal([negated, result], [-g.feeds["x0"], np.maximum(-g.feeds["x0"], 0)])
    with pytest.raises(ortolan.InvalidArgument, match="no output 'v9'; the model's outputs are 'v1_0'"):
        loaded.run(["v9"], g.feeds)


def test_an_inner_value_is_not_taken_from_an_overwritten_file(rng, tmp_path):
    g = Graph()
    inner = g.Neg(g.input(floats(rng, 5)))
    (tmp_path / "model.onnx").write_bytes(g.model(g.Relu(inner)).SerializeToString())
    loaded = session(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes(g.model(inner).SerializeToString())
    with pytest.raises(ortolan.FileError, match="overwritten"):
        loaded.run([inner], g.feeds)


def test_an_unused_node_does_not_take_the_blame(rng):
    g = Graph()
    x = g.free_input(floats(rng, 3))
    g.Add(x, floats(rng, 5), name="unused")
    assert "'lookup'" in message_of(ortolan.ComputationError, g, g.Gather(x, g.input(ints(7)), name="lookup"))


def test_channels_last_where_all_axes_are_free(rng):
    g = Graph()
    y = g.Relu(g.Conv(g.free_input(floats(rng, 1, 32, 32, 3)), floats(rng, 8, 3, 3, 3), name="stem"))
    message = message_of(ortolan.ComputationError, g, y)
    assert message.startswith("Conv node 'stem': the input has 32 channels (axis 1), but the weights expect 3")
    assert "'x0' float32[1, 32, 32, 3]" in message


def test_a_failure_while_computing_shows_this_runs_shapes_and_the_session_goes_on(rng):
    table = floats(rng, 100, 4)
    g = Graph()
    loaded = session(g.model(g.Gather(table, g.free_input(ints(0)), name="embed")))
    with pytest.raises(ortolan.ComputationError) as caught:
        loaded.run(None, {"x0": ints(1, 250)})
    assert "Gather node 'embed': index 250, at position 1 of the indices, is outside [-100, 99]" in str(caught.value)
    assert "'x0' int64[2]" in str(caught.value)
    np.testing.assert_array_equal(loaded.run(None, {"x0": ints(1, 2)})[0], table[1:3])


@pytest.mark.parametrize(("a", "b", "cause"), [(1, 0, "by zero"), (-(2**63), -1, "overflows")])
def test_integer_division_does_not_kill_the_process(a, b, cause):
    g = Graph()
    assert cause in message_of(ortolan.ComputationError, g, g.Div(g.input(ints(a)), ints(b)))


@pytest.mark.parametrize("size", [10**7, 2**62])
def test_a_tensor_beyond_memory(size):
    g = Graph()
    assert f"float32[{size}, {size}]" in message_of(
        ortolan.OutOfMemory, g, g.ConstantOfShape(g.input(ints(size, size)))
    )


def test_all_unknown_operators_are_listed_at_once(rng):
    g = Graph()
    y = g.Whoosh(g.Swoosh(g.input(floats(rng, 2)), name="first", domain="acme"))
    message = message_of(ortolan.Unsupported, g, y)
    assert "acme.Swoosh node 'first'" in message
    assert "Whoosh node that makes 'v1_0'" in message
    assert "custom operators" in message


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda g, x: g.Add(x, "nowhere"), "reads 'nowhere', which nothing makes"),
        (lambda g, x: g.Add(x, "v0_0"), "reads 'v0_0', which nothing makes"),
        (lambda g, x: g.Add(x), "input 1 is missing"),
        (lambda g, x: g.Add(x, ints(1)), "must have the same type"),
        (lambda g, x: g.MaxPool(x, kernel_shape=[2], strides=[0]), "attribute 'strides' is [0]"),
        (lambda g, x: g.MaxPool(x, kernel_shape=[9]), "the window spans 9"),
        (lambda g, x: g.Softmax(x, axis=3), "no axis 3 in a tensor of rank 3"),
        (lambda g, x: g.Softmax(x, axis=1.5), "attribute 'axis' has the wrong type"),
        (lambda g, x: g.Reshape(x, ints(-1, 5)), "24 elements of shape [2, 3, 4] do not fit the target shape [-1, 5]"),
        (lambda g, x: g.Transpose(x, perm=[0, 0, 1]), "name axis 0 twice"),
    ],
)
def test_invalid_graphs(rng, build, cause):
    g = Graph()
    message = message_of(ortolan.Error, g, build(g, g.input(floats(rng, 2, 3, 4))))
    assert cause in message
    assert "node that makes 'v0_0'" in message
