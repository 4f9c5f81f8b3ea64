"""The rest of ONNX Runtime's Python interface."""

import json
import os
import pickle
import queue
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close, f32, floats, session
from onnx import TensorProto, helper

import ortolan as ort

WEIGHTS = f32([[0, 2], [2, 0]])
X = f32([[1, 2]])


def product(weight_is_input=False):
    g = Graph()
    model = g.model(g.MatMul(g.input(X, ["n", 2], "x"), WEIGHTS))
    if weight_is_input:
        model.graph.input.append(helper.make_tensor_value_info("c0", TensorProto.FLOAT, [2, 2]))
    return model.SerializeToString()


def test_free_dimensions_can_be_fixed():
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    loaded = ort.InferenceSession(product(), options)
    assert [arg.shape for arg in loaded.get_inputs() + loaded.get_outputs()] == [[3, 2], [3, 2]]


def test_a_weight_is_replaced_even_if_its_file_is_missing(tmp_path):
    onnx.save(
        onnx.load_from_string(product()),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        size_threshold=0,
        location="w",
    )
    (tmp_path / "w").unlink()
    options = ort.SessionOptions()
    options.add_external_initializers(["c0"], [ort.OrtValue.ortvalue_from_numpy(np.eye(2, dtype=np.float32))])
    assert_close(ort.InferenceSession(tmp_path / "m.onnx", options).run(None, {"x": X}), [X])

    options = ort.SessionOptions()
    options.add_initializer("c0", ort.OrtValue.ortvalue_from_numpy(X))
    with pytest.raises(ort.InvalidArgument, match=r"'c0': it is float32\[2, 2\], so float32\[1, 2\] cannot replace it"):
        ort.InferenceSession(product(), options)


def test_an_overridable_initializer_is_fed_after_its_file_is_gone(tmp_path):
    (tmp_path / "m.onnx").write_bytes(product(weight_is_input=True))
    loaded = ort.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert [arg.name for arg in loaded.get_inputs() + loaded.get_overridable_initializers()] == ["x", "c0"]
    assert_close(loaded.run(None, {"x": X, "c0": [[1, 0], [0, 1]]}), [X])
    assert_close(loaded.run(None, {"x": X}), [X @ WEIGHTS])


def test_an_overwritten_file_is_never_read_for_an_overridable_initializer(tmp_path):
    (tmp_path / "m.onnx").write_bytes(product(weight_is_input=True))
    loaded = ort.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(b"")
    with pytest.raises(ort.FileError, match="has been overwritten"):
        loaded.run(None, {"x": X, "c0": WEIGHTS})
    assert_close(loaded.run(None, {"x": X}), [X @ WEIGHTS])


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_sessions_share_equal_weights_and_only_those(rng, tmp_path):
    table, matrix = floats(rng, 4096, 1024), floats(rng, 1024, 4096)

    def save(name):
        g = Graph()
        onnx.save(g.model(g.MatMul(g.Gather(table, g.input(np.array([5]))), matrix)), tmp_path / name)
        return tmp_path / name, [table[[5]] @ matrix]

    path, expected = save("a.onnx")
    sessions = [session(path)]
    before = resident_bytes()
    sessions += [session(path) for _ in range(8)]
    assert resident_bytes() - before < table.nbytes

    matrix[-1, -1] += 100
    other_path, other_expected = save("b.onnx")
    other = session(other_path)
    assert_close(sessions[-1].run(None, {"x0": [5]}), expected)
    sessions.clear()
    assert_close(other.run(None, {"x0": [5]}), other_expected)


def test_terminate_ends_an_endless_loop():
    flag = [helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in ("go", "a")]
    body = helper.make_graph([], "body", [helper.make_tensor_value_info("i", TensorProto.INT64, []), *flag], flag)
    g = Graph()
    x = g.input(True)
    loaded = session(g.model(g.Loop(None, x, x, body=body)))
    options = ort.RunOptions()
    threading.Timer(0.02, setattr, (options, "terminate", True)).start()
    with pytest.raises(ort.Stopped):
        loaded.run(None, g.feeds, options)
    options.terminate = False
    assert_close(loaded.run(None, {x: False}, options), [False])


def test_run_async_calls_back_with_outputs_or_an_error():
    calls = queue.Queue()
    loaded = ort.InferenceSession(product())
    loaded.run_async(None, {"x": X}, lambda *arguments: calls.put(arguments), "mine")
    outputs, user_data, error = calls.get(timeout=60)
    assert_close(outputs, [X @ WEIGHTS])
    assert (user_data, error) == ("mine", "")
    loaded.run_async(None, {}, lambda *arguments: calls.put(arguments), None)
    assert "input 'x' is missing" in calls.get(timeout=60)[2]


def test_values_share_memory_with_arrays_and_through_dlpack():
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([1, 2], "tensor(float)", TensorProto.FLOAT)
    shared = [value, ort.OrtValue.from_dlpack(array), ort.OrtValue.from_dlpack(value._ortvalue.to_dlpack(), False)]
    assert {each.data_ptr() for each in shared} == {array.ctypes.data, np.from_dlpack(value).ctypes.data}
    value.update_inplace(f32([[3, 4]]))
    (result,) = ort.InferenceSession(product()).run_with_ort_values(None, {"x": shared[2]})
    assert_close([result.numpy(), array], [f32([[8, 6]]), f32([[3, 4]])])

    bits = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.array([0x3F80], np.uint16), TensorProto.BFLOAT16)
    assert_close([bits.numpy()], [np.ones(1, ml_dtypes.bfloat16)])
    with pytest.raises(ort.Unsupported, match="cann"):
        ort.OrtValue.ortvalue_from_numpy(array, "cann", 0)


def test_a_binding_writes_into_the_callers_memory_even_an_inputs():
    loaded = ort.InferenceSession(product())
    name = loaded.get_outputs()[0].name
    state = X.copy()
    binding = loaded.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, state.shape, state.ctypes.data)
    binding.bind_output(name, "cpu", 0, TensorProto.FLOAT, state.shape, state.ctypes.data)
    for _ in range(2):
        loaded.run_with_iobinding(binding)
    assert_close([state, *binding.copy_outputs_to_cpu()], [4 * X, 4 * X])

    binding.bind_cpu_input("x", np.ones((3, 2), np.float32))
    with pytest.raises(
        ort.InvalidArgument, match=r"is float32\[3, 2\], but the tensor given for it is float32\[1, 2\]"
    ):
        loaded.run_with_iobinding(binding)
    binding.bind_output(name)
    loaded.run_with_iobinding(binding)
    assert binding.get_outputs()[0].shape() == [3, 2]


def test_a_profile_is_a_chrome_trace_whatever_the_names(tmp_path):
    name = 'say "hi"\\\n'
    g = Graph()
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "p")
    loaded = ort.InferenceSession(g.model(g.Relu(g.input(X), name=name)).SerializeToString(), options)
    loaded.run(None, g.feeds)
    assert loaded.get_profiling_start_time_ns() > 0
    load, step, run = json.loads(Path(loaded.end_profiling()).read_text())
    assert [load["name"], step["name"], run["name"]] == ["session_initialization", name + "_kernel_time", "model_run"]
    assert (step["args"]["op_name"], step["ph"]) == ("Relu", "X")
    assert load["ts"] <= run["ts"] <= step["ts"]


class Labelled(ort.InferenceSession):
    def __init__(self, path, label, **options):
        super().__init__(path, **options)
        self.label = label


def test_a_subclass_is_pickled_with_the_options_that_it_was_made_with(tmp_path, monkeypatch):
    (tmp_path / "m.onnx").write_bytes(product())
    monkeypatch.chdir(tmp_path)
    options = ort.SessionOptions()
    options.add_initializer("c0", ort.OrtValue.ortvalue_from_numpy(np.eye(2, dtype=np.float32)))
    original = Labelled(Path("m.onnx"), "mine", sess_options=options)
    options.add_free_dimension_override_by_name("n", 7)
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(original))
    assert (copy.label, copy._model_path, copy._providers) == ("mine", "m.onnx", ["CPUExecutionProvider"])
    assert_close(copy.run(None, {"x": X}), [X])


def test_set_seed_makes_sessions_repeat(monkeypatch):
    g = Graph()
    model = g.model(g.RandomUniform(shape=[8]), g.RandomUniform(shape=[8]))
    monkeypatch.setattr(ort.environment.defaults, "seed", None)
    ort.set_seed(3)
    first, again = session(model).run(None, {}), session(model).run(None, {})
    ort.set_seed(4)
    assert_close(first, again, tolerance=0)
    assert len({tuple(each) for each in first + session(model).run(None, {})}) == 4


def test_the_saved_model_is_a_copy_and_is_refused_without_its_weights(tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    with pytest.warns(UserWarning, match="plain copy"):
        ort.InferenceSession(product(), options)
    assert (tmp_path / "saved.onnx").read_bytes() == product()

    (tmp_path / "other").mkdir()
    onnx.save(onnx.load_from_string(product()), tmp_path / "other/m.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(ort.Unsupported, match="would lack weights"):
        ort.InferenceSession(tmp_path / "other/m.onnx", options)


def test_onnxruntime_extensions_tokenise_as_in_onnx_runtime():
    import onnxruntime
    from onnxruntime_extensions import get_library_path

    g = Graph()
    texts = g.input(np.array(["Hello, world", "hello"], object), ["n"])
    upper = g.StringUpper(texts, domain="ai.onnx.contrib")
    tokens = g.BertTokenizer(
        texts, outputs=3, domain="ai.onnx.contrib", vocab_file="[UNK]\n[CLS]\n[SEP]\nhello\n,\nworld\n[PAD]\n[MASK]"
    )
    g.feeds[texts] = g.feeds[texts][:1]
    model = g.model(upper, g.Neg(tokens[0]))
    model.opset_import.append(helper.make_opsetid("ai.onnx.contrib", 1))
    results = []
    for engine in (ort, onnxruntime):
        options = engine.SessionOptions()
        options.register_custom_ops_library(get_library_path())
        results.append(engine.InferenceSession(model.SerializeToString(), options).run(None, g.feeds))
    assert_close(*results)
    assert results[0][1].tolist() == [-1, -3, -4, -5, -2]
