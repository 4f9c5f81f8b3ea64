"""Small files and inputs that ask for huge amounts of time or memory."""

import subprocess
import sys

import numpy as np
import pytest
from graphs import Graph, endless_loop, floats, ints, session
from onnx import AttributeProto, TensorProto, helper

import ortolan

LOAD_UNDER_CAPS = """
import resource, sys
import ortolan
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
try:
    ortolan.InferenceSession(sys.argv[1])
    print("no error")
except ortolan.Error as error:
    print(error)
"""


def port(name, element_type=TensorProto.FLOAT, shape=()):
    return helper.make_tensor_value_info(name, element_type, shape)


def call(level, source, result, **attributes):
    return helper.make_node(f"f{level}", [source], [result], domain="own", **attributes)


def model_of(nodes, bodies=()):
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    functions = [helper.make_function("own", f"f{k}", ["x"], ["y"], body, imports) for k, body in enumerate(bodies)]
    graph = helper.make_graph(nodes, "test", [port("x")], [port("y")])
    return helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=10)


def doubling_functions(innermost, name=None):
    bodies = [innermost] + [[call(k, "x", "t", name=name), call(k, "t", "y", name=name)] for k in range(28)]
    return model_of([call(28, "x", "y", name=name)], bodies)


def doubling_nodes():
    return doubling_functions([helper.make_node("Neg", ["x"], ["y"])])


def doubling_names():
    return doubling_functions([helper.make_node("Neg", ["x"], ["y"])], name="n" * 10_000)


def doubling_constants():
    return doubling_functions([helper.make_node("Constant", [], ["y"], value_floats=[0.5] * 100_000)])


def graphs_that_refer_to_each_other():
    def branching(level):
        node = helper.make_node("If", ["x"], ["y"])
        for branch in ["then_branch", "else_branch"]:
            node.attribute.add(name=branch, ref_attr_name=f"g{level}", type=AttributeProto.GRAPH)
        return node

    graphs = {f"g{k}": helper.make_graph([branching(k + 1)], "g", [], [port("y")]) for k in range(28)}
    return model_of([call(0, "x", "y", **graphs)], [[branching(0)]])


def nested_loops(depth):
    """Each carries a value whose rank changes, so its body is compiled twice."""
    nodes = [helper.make_node("Constant", [], ["y"], value_float=1.0)]
    for _ in range(depth):
        inputs = [port("turn", TensorProto.INT64), port("go", TensorProto.BOOL), port("carried")]
        flatten = helper.make_node("Flatten", ["y"], ["next"], axis=0)
        body = helper.make_graph([*nodes, flatten], "body", inputs, [port("go", TensorProto.BOOL), port("next")])
        zero = helper.make_node("Constant", [], ["zero"], value_float=0.0)
        loop = helper.make_node("Loop", ["", "", "zero"], ["looped"], body=body)
        nodes = [zero, loop, helper.make_node("ReduceSum", ["looped"], ["y"], keepdims=0)]
    return model_of(nodes)


def loops_compiled_again_and_again():
    return nested_loops(24)


def deep_functions():
    return model_of(
        [call(40, "x", "y")], [[helper.make_node("Neg", ["x"], ["y"])]] + [[call(k, "x", "y")] for k in range(40)]
    )


def many_large_constants():
    g = Graph()
    large = g.ConstantOfShape(ints(1 << 18))
    return g.model(*[g.Sin(large) for _ in range(20_000)])


def a_costly_constant():
    g = Graph()
    large = g.Concat(*[g.ConstantOfShape(ints(1, 1, 1 << 18)) for _ in range(16)], axis=2)
    return g.model(g.Conv(large, large, pads=[(1 << 21) - 1] * 2))


def empty_weights_with_a_long_axis():
    g = Graph()
    return g.model(g.MatMul(g.input(np.zeros((0, 0), np.float32)), np.zeros((0, 1 << 46), np.float32)))


def weights_that_are_only_declared():
    g = Graph()
    image = np.zeros((1, 1, 1, 1), np.uint8)
    return g.model(g.ConvInteger(g.input(image), g.input(image, [1 << 30, 1, 1, 1])))


@pytest.mark.parametrize(
    ("build", "outcome"),
    [
        (doubling_nodes, "expand to more than 1000000 nodes"),
        (doubling_names, "functions expand to more than"),
        (doubling_constants, "functions expand to more than"),
        (graphs_that_refer_to_each_other, "functions expand to more than"),
        (loops_compiled_again_and_again, "subgraphs come to more than"),
        (deep_functions, "nest more than 32 deep"),
        (many_large_constants, "no error"),
        (a_costly_constant, "no error"),
        (empty_weights_with_a_long_axis, "no error"),
        (weights_that_are_only_declared, "no error"),
    ],
)
def test_a_small_file_is_loaded_or_refused_in_little_time_and_memory(tmp_path, build, outcome):
    (tmp_path / "model.onnx").write_bytes(build().SerializeToString())
    arguments = [sys.executable, "-c", LOAD_UNDER_CAPS, tmp_path / "model.onnx"]
    assert outcome in subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def test_a_resize_to_more_than_any_memory_is_refused_before_its_tables_are_made():
    g = Graph()
    y = g.Resize(g.input(np.zeros((1, 1, 2), np.float32)), None, None, g.input(ints(1, 1, 1 << 40)), mode="linear")
    with pytest.raises(ortolan.OutOfMemory, match="Resize"):
        session(g.model(y)).run(None, g.feeds)


@pytest.mark.parametrize("operator", ["SplitToSequence", "Unique"])
def test_no_table_is_made_along_an_endless_axis_of_an_empty_tensor(operator):
    g = Graph()
    y = getattr(g, operator)(g.input(np.zeros((1 << 40, 0), np.float32)), axis=0)
    with pytest.raises(ortolan.OutOfMemory, match="the memory that the process may use"):
        session(g.model(y)).run(None, g.feeds)


def test_the_largest_axis_is_refused():
    g = Graph()
    y = g.ReverseSequence(g.input(np.zeros((2, 2), np.float32)), ints(1, 1), batch_axis=2**63 - 1)
    with pytest.raises(ortolan.Error, match="'batch_axis' has the value 9223372036854775807"):
        session(g.model(y))


def test_the_most_negative_axis_is_refused():
    g = Graph(opset=23)
    y = g.RMSNormalization(g.input(np.ones(2)), np.ones(2), axis=-(2**31))
    with pytest.raises(ortolan.Error, match="there is no axis"):
        session(g.model(y))


def test_the_most_negative_pad_cuts_everything():
    g = Graph()
    y = g.Pad(g.input(np.ones(3, np.float32)), ints(-(2**63), 2**63 - 1))
    np.testing.assert_array_equal(session(g.model(y)).run(None, g.feeds)[0], [0, 0])


def limited(key, value):
    options = ortolan.RunOptions()
    options.add_run_config_entry(key, value)
    return options


def test_a_timeout_ends_a_loop_and_the_session_goes_on():
    loaded = session(endless_loop())
    with pytest.raises(ortolan.Stopped, match=r"longer than its timeout of 0\.05 s"):
        loaded.run(None, {"turns": np.array(2**62)}, limited("ortolan.timeout", "0.05"))
    assert loaded.run(None, {"turns": np.array(3)}, limited("ortolan.timeout", "1000"))[0] == 3


@pytest.mark.parametrize("threads", [1, 2])
def test_a_timeout_ends_a_run_within_its_only_step(threads):
    g = Graph()
    x = g.input(np.zeros((1, 1, 1 << 20), np.float32))
    y = g.AveragePool(x, kernel_shape=[1 << 19])
    with pytest.raises(ortolan.Stopped):
        session(g.model(y), threads=threads).run(None, g.feeds, limited("ortolan.timeout", "0.05"))


def test_a_memory_limit_refuses_a_run_and_the_session_goes_on(rng):
    g = Graph()
    x = g.free_input(floats(rng, 2000, 1))
    loaded = session(g.model(g.ReduceMax(g.MatMul(x, g.Transpose(x)))))
    options = limited("ortolan.memory_limit", "1000000")
    with pytest.raises(ortolan.OutOfMemory, match=r"MatMul.*the run's memory limit is 1000000 bytes"):
        loaded.run(None, g.feeds, options)
    assert loaded.run(None, {x: np.ones((3, 1), np.float32)}, options)[0] == 1


def test_a_memory_limit_counts_what_a_loop_gathers():
    with pytest.raises(ortolan.OutOfMemory, match="memory limit"):
        session(endless_loop(gathers=True)).run(
            None, {"turns": np.array(2**62)}, limited("ortolan.memory_limit", "1000000")
        )


@pytest.mark.parametrize("key", ["ortolan.timeout", "ortolan.memory_limit"])
@pytest.mark.parametrize("value", ["", "-1", "0", "1GB", "nan"])
def test_a_limit_must_be_a_positive_number(key, value):
    with pytest.raises(ortolan.InvalidArgument, match="must be a positive number of"):
        limited(key, value)


def test_the_command_takes_limits(command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(endless_loop(gathers=True).SerializeToString())
    np.save(tmp_path / "turns.npy", np.array(2**62))
    arguments = ["run", tmp_path / "model.onnx", tmp_path / "turns.npy"]
    assert "timeout of 0.05 s" in command(*arguments, "--timeout", 0.05, status=1)
    assert "limit is 1048576 bytes" in command(*arguments, "--memory-limit", "1MB", status=1)
