"""Building small models, and holding Ortolan to an oracle on them."""

import os

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import ortolan


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def f32(value):
    return np.array(value, np.float32)


class Graph:
    """Any operator is a method: `g.Add(x, y)`. Arguments are value names, arrays (constants) or None (omitted)."""

    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.inputs, self.constants, self.feeds = [], [], [], {}

    def input(self, array, shape=None, name=None):
        """`shape` is what the model declares, by default that of `array`, which is what check() feeds."""
        array = np.asarray(array)
        name = name or f"x{len(self.inputs)}"
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element_type, array.shape if shape is None else shape))
        self.feeds[name] = array
        return name

    def free_input(self, array):
        return self.input(array, [f"x{len(self.inputs)}_{axis}" for axis in range(np.ndim(array))])

    def name_of(self, argument):
        if argument is None or isinstance(argument, str):
            return argument or ""
        self.constants.append(numpy_helper.from_array(np.asarray(argument), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*arguments, outputs=1, name=None, domain=None, **attributes):
            names = [f"v{len(self.nodes)}_{k}" for k in range(outputs)]
            inputs = [self.name_of(argument) for argument in arguments]
            self.nodes.append(helper.make_node(operator, inputs, names, name, domain=domain, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def model(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.constants)
        versions = {"": self.opset, "ai.onnx.ml": 3, "com.microsoft": 1}
        domains = sorted({""} | {node.domain for node in self.nodes if node.domain in versions})
        imports = [helper.make_opsetid(domain, versions[domain]) for domain in domains]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)


def endless_loop(gathers=False):
    """Counts up to its input "turns"."""
    types = {"turn": onnx.TensorProto.INT64, "go": onnx.TensorProto.BOOL, "count": onnx.TensorProto.INT64}
    body = Graph()
    body.inputs = [helper.make_tensor_value_info(name, kind, []) for name, kind in types.items()]
    count = body.Add("count", np.array(1))
    graph = body.model("go", *[count] * (2 if gathers else 1)).graph
    g = Graph()
    g.nodes.append(
        helper.make_node(
            "Loop", [g.input(np.array(0), name="turns"), "", "zero"], ["total", "all"][: 1 + gathers], body=graph
        )
    )
    g.constants.append(numpy_helper.from_array(np.array(0), "zero"))
    return g.model(*["total", "all"][: 1 + gathers])


def session(model, rewrite=True, threads=2):
    options = ortolan.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("ortolan.device", os.environ.get("ORTOLAN_TEST_DEVICE", "cpu"))
    if not rewrite:
        options.graph_optimization_level = ortolan.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ortolan.InferenceSession(model.SerializeToString() if hasattr(model, "graph") else model, options)


def by_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if hasattr(model, "graph") else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"]).run(None, feeds)


def by_reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def assert_close(actual, expected, tolerance=2e-5):
    """Types, shapes and integers exactly; floats relative to the largest finite one."""
    for result, truth in zip(actual, expected, strict=True):
        if isinstance(truth, dict):
            assert list(result) == list(truth)
            assert_close([np.array(list(result.values()))], [np.array(list(truth.values()))], tolerance)
        elif isinstance(truth, list):
            assert_close(result, truth, tolerance)
        else:
            assert_tensor_close(result, np.asarray(truth), tolerance)


def assert_tensor_close(result, truth, tolerance):
    assert (result.dtype, result.shape) == (truth.dtype, truth.shape)
    if "float" in truth.dtype.name:
        result, truth = np.float64(result), np.float64(truth)
        scale = np.abs(truth[np.isfinite(truth)]).max(initial=1e-30)
        np.testing.assert_allclose(result, truth, rtol=0, atol=tolerance * float(scale))
    else:
        np.testing.assert_array_equal(result, truth)


def check(graph, *outputs, oracle=by_onnxruntime, feeds=None, tolerance=2e-5):
    """With rewrites and without, Ortolan agrees with the oracle; and the thread count changes no bit."""
    model = graph.model(*outputs)
    sessions = [session(model), session(model, rewrite=False), session(model, threads=1)]
    for feed in feeds or [graph.feeds]:
        expected = oracle(model, feed) if callable(oracle) else oracle
        fast, plain, serial = (each.run(None, feed) for each in sessions)
        assert_close(plain, expected, tolerance)
        assert_close(fast, expected, tolerance)
        assert_close(serial, fast, tolerance=0)


def read_value(file, port):
    kind = port.type.WhichOneof("value")
    message, convert = {
        "tensor_type": (onnx.TensorProto(), numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto(), numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto(), numpy_helper.to_optional),
    }[kind]
    message.ParseFromString(file.read_bytes())
    return convert(message)


def read_case(folder):
    """The feeds and the expected outputs in a folder laid out as the onnx package's tests are."""
    graph, data = onnx.load(folder / "model.onnx").graph, folder / "test_data_set_0"
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in constants]
    feeds = {port.name: read_value(data / f"input_{k}.pb", port) for k, port in enumerate(inputs)}
    return feeds, [read_value(data / f"output_{k}.pb", port) for k, port in enumerate(graph.output)]
