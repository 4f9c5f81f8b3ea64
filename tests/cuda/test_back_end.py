import ctypes
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from c_api import CApi, Refusal
from graphs import Graph, assert_close, f32, floats, ints, session

import ortolan as ort

ROOT = Path(__file__).parents[2]
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
RNG = np.random.default_rng(0)


def on_gpu(model, **options):
    return ort.InferenceSession(model.SerializeToString(), providers=[(CUDA, {"use_tf32": False} | options)])


def network():
    g = Graph()
    x = g.input(floats(RNG, 1, 4, 8, 8), ["batch", 4, "height", "width"], "x")
    y = g.Relu(g.Add(g.Conv(x, floats(RNG, 4, 4, 3, 3), floats(RNG, 4), pads=[1] * 4), x))
    y = g.MaxPool(g.Sigmoid(g.Conv(y, floats(RNG, 6, 4, 1, 1))), kernel_shape=[2, 2], strides=[2, 2])
    tokens = g.Transpose(g.Reshape(y, ints(0, 6, -1)), perm=[0, 2, 1])
    return g.model(g.Softmax(g.Add(g.MatMul(tokens, floats(RNG, 6, 5)), floats(RNG, 5))))


NETWORK = network()
OUTPUT = NETWORK.graph.output[0].name


def check_run(gpu, x):
    assert_close(gpu.run(None, {"x": x}), session(NETWORK).run(None, {"x": x}))


def command(*arguments, **variables):
    arguments = [ROOT / "build/dev/ortolan", *arguments, "--device", "cuda", "--json"]
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | variables, check=False)


def test_steady_shapes_replay_and_new_ones_compile_nothing(events):
    gpu = on_gpu(NETWORK)
    for _ in range(3):
        check_run(gpu, floats(RNG, 1, 4, 8, 8))
    assert events("replays") == 1
    for event in ["compilations", "launches", "uploads", "downloads"]:
        events(event)
    check_run(gpu, floats(RNG, 1, 4, 8, 8))
    assert [events(event) for event in ["replays", "launches", "uploads", "downloads"]] == [1, 0, 1, 1]

    # The larger one moves the arena, which the first one's recording must not outlive.
    for shape in [(3, 4, 20, 6), (1, 4, 8, 8)] * 4:
        check_run(gpu, floats(RNG, *shape))
    assert events("compilations") == 0


def run_on_many_threads():
    shared = on_gpu(NETWORK)
    inputs = [floats(RNG, 1 + k % 2, 4, 8, 8) for k in range(80)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: check_run(shared if k % 5 else on_gpu(NETWORK), inputs[k]), range(len(inputs))))


def test_callers_run_at_once_while_sessions_come_and_go():
    run_on_many_threads()


def test_all_memory_is_given_back(events):
    run_on_many_threads()
    assert events("bytes in use") == 0


def test_tf32_follows_the_provider_and_is_otherwise_off():
    g = Graph()
    x = g.input(np.full((64, 64), 1 + 2**-16, np.float32))
    weights = floats(RNG, 64, 64)
    weights[:, 0] = np.arange(64) == 0
    model = g.model(g.MatMul(x, weights)).SerializeToString()
    options = ort.SessionOptions()
    options.add_session_config_entry("ortolan.device", "cuda")
    sessions = [
        ort.InferenceSession(model, options),
        ort.InferenceSession(model, providers=[(CUDA, {"use_tf32": False})]),
        ort.InferenceSession(model, providers=[CUDA]),
    ]
    assert [each.run(None, g.feeds)[0][0, 0] for each in sessions] == [1 + 2**-16, 1 + 2**-16, 1]


def test_the_libraries_are_told_about_tf32(events):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    for use_tf32, uses in [(False, 0), (True, 3)]:
        gpu = ort.InferenceSession(NETWORK.SerializeToString(), options, [(CUDA, {"use_tf32": use_tf32})])
        gpu.run(None, {"x": floats(RNG, 1, 4, 8, 8)})
        assert events("uses of TF32") == uses


def test_placement(tmp_path):
    g = Graph()
    x = g.input(floats(RNG, 9, 9), ["rows", 9])
    sums = g.CumSum(g.MatMul(x, floats(RNG, 9, 9), name="product"), np.array(0), name="lacking")
    between = g.CumSum(g.Neg(sums, name="not worth two copies"), np.array(1), name="lacking too")
    y = g.Reshape(g.MatMul(between, floats(RNG, 9, 9), name="another"), g.Shape(x, name="shape"), name="view")
    (tmp_path / "model.onnx").write_bytes(g.model(g.Trilu(g.Tanh(y), name="last")).SerializeToString())
    plan = json.loads(command("inspect", tmp_path / "model.onnx", "--plan", "--no-rewrite").stdout)["plan"]
    assert [node["node"] for node in plan if node["device"] == "cpu"] == [
        "lacking",
        "not worth two copies",
        "lacking too",
        "shape",
        "last",
    ]
    assert command("check", tmp_path / "model.onnx").returncode == 0


def encoder_layer(dtype):
    """As PyTorch exports one: a scaled query, a softmax by way of float32, and a GELU that is spelt out."""
    g = Graph()

    def linear(x):
        return g.Add(g.MatMul(x, (floats(RNG, 32, 32) / 6).astype(dtype)), floats(RNG, 32).astype(dtype))

    x = g.input(floats(RNG, 2, 20, 32).astype(dtype))
    scores = g.MatMul(g.Mul(linear(x), np.array(0.2, dtype)), g.Transpose(linear(x), perm=[0, 2, 1]))
    y = linear(g.MatMul(g.CastLike(g.Softmax(g.Cast(scores, to=1)), x), linear(x)))
    twice_phi = g.Add(g.Erf(g.Div(y, np.array(2**0.5, dtype))), np.array(1, dtype))
    return g.model(g.Mul(g.Mul(y, twice_phi), np.array(0.5, dtype))), g.feeds


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_layer_takes_one_launch_for_each_product(events, dtype):
    model, feeds = encoder_layer(dtype)
    assert_close(on_gpu(model).run(None, feeds), session(model, rewrite=False).run(None, feeds), tolerance=3e-3)
    assert events("launches") + events("products") == 5


@pytest.mark.usefixtures("events")
def test_a_gpu_older_than_hopper_uses_the_libraries(tmp_path):
    for model in [NETWORK, encoder_layer(np.float32)[0]]:
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        assert command("check", tmp_path / "model.onnx", EMULATED_GENERATION="8").returncode == 0


@pytest.mark.usefixtures("events")
@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"EMULATED_DEVICES": "0"}, "there is no CUDA device 0: the driver sees 0"),
        ({"EMULATED_DRIVER": "11080"}, "driver serves CUDA 11.8"),
        ({"EMULATED_MEMORY": "1000"}, "the GPU is out of memory"),
    ],
)
def test_what_is_missing_is_named(variables, advice):
    assert advice in command("bench", ROOT / "demo/digits.onnx", **variables).stderr


@pytest.mark.usefixtures("events")
def test_a_library_that_is_too_old_is_named_with_the_version_wanted(tmp_path):
    (tmp_path / "libcudnn.so.9").symlink_to(ROOT / "build/dev/libortolan.so")
    path = f"{tmp_path}:{os.environ['LD_LIBRARY_PATH']}"
    message = command("bench", ROOT / "demo/digits.onnx", LD_LIBRARY_PATH=path).stderr
    assert "libcudnn.so.9 is too old" in message
    assert "install cuDNN 9" in message


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="this machine has a driver")
def test_a_missing_driver_is_named():
    message = command("bench", ROOT / "demo/digits.onnx", LD_LIBRARY_PATH="").stderr
    assert "CUDA needs libcuda.so.1; install NVIDIA's driver, for CUDA" in message


def test_the_cpu_takes_over_only_where_it_is_listed():
    absent = (CUDA, {"device_id": 99})
    with pytest.raises(ort.Unsupported, match="there is no CUDA device 99"):
        ort.InferenceSession(NETWORK.SerializeToString(), providers=[absent])
    with pytest.warns(UserWarning, match=r"there is no CUDA device 99.*runs on the CPU"):
        assert ort.InferenceSession(NETWORK.SerializeToString(), providers=[absent, CPU]).get_providers() == [CPU]
    assert on_gpu(NETWORK).get_providers() == [CUDA, CPU]


def test_it_is_listed_only_where_all_that_it_needs_is_installed(tmp_path):
    assert ort.get_available_providers() == [CUDA, CPU]
    (tmp_path / "libcudnn.so.9").symlink_to(ROOT / "build/dev/libortolan.so")
    program = """
import sys, ortolan
print(*ortolan.get_available_providers())
ortolan.InferenceSession(sys.argv[1], providers=ortolan.get_all_providers())
"""
    variables = os.environ | {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    words = [sys.executable, "-c", program, ROOT / "demo/digits.onnx"]
    result = subprocess.run(words, capture_output=True, text=True, env=variables, check=True)
    assert result.stdout.split() == [CPU]
    assert "libcudnn.so.9 is too old" in result.stderr


def test_failed_runs_leave_the_session_usable():
    g = Graph()
    table = floats(RNG, 10, 70)
    rows = g.Gather(table, g.input(ints(1), ["n"], "ids"), name="lookup")
    gpu = on_gpu(g.model(g.ReduceSum(g.Exp(g.Expand(rows, g.input(ints(1, 1, 1), name="shape"))), ints(0), keepdims=0)))
    good = {"ids": ints(3, -1), "shape": ints(1, 1, 1)}
    with pytest.raises(ort.ComputationError, match=r"(?s)lookup.*index 10 is outside \[-10, 9\].*'ids'"):
        gpu.run(None, good | {"ids": ints(3, 10)})
    assert_close(gpu.run(None, good), [np.exp(table[[3, -1]])])
    with pytest.raises(ort.OutOfMemory):
        gpu.run(None, good | {"shape": ints(1 << 31, 1, 1)})
    assert_close(gpu.run(None, good), [np.exp(table[[3, -1]])])


def test_tensors_stay_on_the_device(events):
    gpu, x = on_gpu(NETWORK), floats(RNG, 4, 4, 8, 8)
    (expected,) = session(NETWORK).run(None, {"x": x})
    value = ort.OrtValue.ortvalue_from_numpy(x, "cuda", 0)
    shared = ort.OrtValue.from_dlpack(value)
    assert (shared.device_name(), shared.data_ptr(), shared.shape()) == ("cuda", value.data_ptr(), [4, 4, 8, 8])

    buffer = ort.OrtValue.ortvalue_from_shape_and_type(expected.shape, np.float32, "cuda", 0)
    binding = gpu.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape, shared.data_ptr())
    for bind in [lambda: binding.bind_output(OUTPUT, "cuda"), lambda: binding.bind_ortvalue_output(OUTPUT, buffer)]:
        bind()
        events("uploads"), events("downloads")
        gpu.run_with_iobinding(binding)
        assert (events("uploads"), events("downloads"), binding.get_outputs()[0].device_name()) == (0, 0, "cuda")
        assert_close(binding.copy_outputs_to_cpu(), [expected])
    assert_close([buffer.numpy()], [expected])
    with pytest.raises(ort.InvalidArgument, match="another device than the model"):
        session(NETWORK).run(None, {"x": value})


@pytest.mark.parametrize("size", [3, 300])
def test_inputs_and_weights_that_are_outputs_are_copied(size):
    g = Graph()
    x, weight = g.input(floats(RNG, size), name="x"), floats(RNG, size)
    names = [x, g.Identity(weight), g.CumSum(x, np.array(0)), g.Add(x, f32(1))]
    gpu, value = on_gpu(g.model(*names)), ort.OrtValue.ortvalue_from_numpy(g.feeds["x"], "cuda", 0)
    expected = [g.feeds["x"], weight, np.cumsum(g.feeds["x"]), g.feeds["x"] + 1]
    assert_close(gpu.run(None, {"x": value}), expected)
    binding = gpu.io_binding()
    binding.bind_ortvalue_input("x", value)
    for name in names:
        binding.bind_output(name, "cuda")
    gpu.run_with_iobinding(binding)
    assert_close(binding.copy_outputs_to_cpu(), expected)
    assert value.data_ptr() not in [output.data_ptr() for output in binding.get_outputs()]


def test_the_c_api(tmp_path):
    (tmp_path / "model.onnx").write_bytes(NETWORK.SerializeToString())
    x = floats(RNG, 4, 4, 8, 8)
    (expected,) = session(NETWORK).run(None, {"x": x})
    received = np.zeros_like(expected)

    def texts(*words):
        return (ctypes.c_char_p * len(words))(*words)

    with CApi() as api:

        def on_host(array):
            cpu, shape = api.make("MemoryInfo", "CreateCpuMemoryInfo", 0, 0), ints(*array.shape)
            layout = array.ctypes.data, array.nbytes, shape.ctypes.data, array.ndim, 1
            return api.make("Value", "CreateTensorWithDataAsOrtValue", cpu, *layout)

        def copy(source, target):
            api.require("CopyTensors", environment, ctypes.byref(source), ctypes.byref(target), None, 1)

        environment = api.make("Env", "CreateEnv", 3, b"test")
        options = api.make("SessionOptions", "CreateSessionOptions")
        cuda = api.make("CUDAProviderOptions", "CreateCUDAProviderOptions")
        api.require("UpdateCUDAProviderOptions", cuda, texts(b"device_id", b"use_tf32"), texts(b"99", b"0"), 2)
        with pytest.raises(Refusal, match="there is no CUDA device 99"):
            api.require("SessionOptionsAppendExecutionProvider_CUDA_V2", options, cuda)
        api.require("UpdateCUDAProviderOptions", cuda, texts(b"device_id"), texts(b"0"), 1)
        api.require("SessionOptionsAppendExecutionProvider_CUDA_V2", options, cuda)
        loaded = api.make("Session", "CreateSession", environment, bytes(tmp_path / "model.onnx"), options)

        memory = api.make("MemoryInfo", "CreateMemoryInfo", b"Cuda", 0, 0, 0)
        allocator, shape = api.make("Allocator", "CreateAllocator", loaded, memory), ints(*x.shape)
        value = api.make("Value", "CreateTensorAsOrtValue", allocator, shape.ctypes.data, x.ndim, 1)
        copy(on_host(x), value)
        binding = api.make("IoBinding", "CreateIoBinding", loaded)
        api.require("BindInput", binding, b"x", value)
        api.require("BindOutputToDevice", binding, OUTPUT.encode(), memory)
        api.require("RunWithBinding", loaded, None, binding)

        heap, results, count = ctypes.c_void_p(), ctypes.POINTER(ctypes.c_void_p)(), ctypes.c_size_t()
        api.require("GetAllocatorWithDefaultOptions", ctypes.byref(heap))
        api.require("GetBoundOutputValues", binding, heap, ctypes.byref(results), ctypes.byref(count))
        copy(ctypes.c_void_p(results[0]), on_host(received))
        api.slot("ReleaseValue", results[0])
    assert_close([received], [expected])
