import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, assert_close, by_onnxruntime, f32, floats, session

import ortolan as ort


def test_a_program_written_for_onnx_runtime(demo, rng):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    loaded = ort.InferenceSession(
        str(demo / "digits.onnx"), sess_options=options, providers=ort.get_available_providers()
    )
    described = [(arg.name, arg.type, arg.shape) for arg in loaded.get_inputs() + loaded.get_outputs()]
    assert described == [("picture", "tensor(float)", ["batch", 1, 8, 8]), ("digit", "tensor(float)", ["batch", 10])]
    metadata = loaded.get_modelmeta()
    assert (metadata.producer_name, metadata.graph_name) == ("train_digits.py", "digits")
    assert float(metadata.custom_metadata_map["held_out_accuracy"]) > 0.95
    feeds = {"picture": floats(rng, 3, 1, 8, 8)}
    assert_close(loaded.run(["digit"], feeds), by_onnxruntime(demo / "digits.onnx", feeds))


def test_outputs_are_chosen_by_name():
    g = Graph()
    x = g.input(f32([-1]))
    loaded = session(g.model(g.Relu(x), g.Mul(x, f32(2))))
    assert_close(loaded.run(["v1_0", "v0_0"], g.feeds), [f32([-2]), f32([0])])
    with pytest.raises(ort.InvalidArgument, match=r"no output 'y'; the model's outputs are 'v0_0' float32\[1\], "):
        loaded.run(["y"], g.feeds)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: x.repeat(2, axis=1)[:, ::2],
        lambda x: x.astype(">f4"),
        unaligned,
        np.ndarray.tolist,
    ],
)
def test_arrays_in_any_form(rng, disguise):
    x, weights = floats(rng, 5, 9), floats(rng, 9, 2)
    g = Graph()
    name = g.input(x)
    loaded = session(g.model(g.MatMul(name, weights), g.Relu(name)))
    for feed in (x, disguise(x)):
        assert_close(loaded.run(None, {name: feed}), [x @ weights, np.maximum(x, 0)])


def test_an_input_is_not_copied():
    """Four terabytes, if it were."""
    huge = np.broadcast_to(f32(3), (10**6, 10**6))
    g = Graph()
    model = g.model(g.Slice(g.input(huge), np.array([0, 0]), np.array([1, 2])))
    assert_close(session(model).run(None, g.feeds), [f32([[3, 3]])])


@pytest.mark.parametrize("rewrite", [True, False])
def test_outputs_share_memory_with_nothing(rng, rewrite):
    g = Graph()
    x = g.input(floats(rng, 2, 3))
    y = g.Relu(x)
    loaded = session(g.model(x, g.Identity(x), y, g.Identity(y), g.Flatten(y, axis=0), g.Identity(f32([1]))), rewrite)
    first, second = loaded.run(None, g.feeds), loaded.run([y, y], g.feeds) + loaded.run(None, g.feeds)
    arrays = [g.feeds[x], *first, *second]
    assert all(array.flags.c_contiguous and array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(a, b) for k, a in enumerate(arrays) for b in arrays[:k])
    del loaded
    np.testing.assert_array_equal(first[2], np.maximum(g.feeds[x], 0))


def test_the_gil_is_released_during_a_run(rng):
    g = Graph()
    loaded = session(g.model(g.MatMul(g.input(floats(rng, 500, 500)), floats(rng, 500, 500))), threads=1)
    other_thread_ran = []

    def run_until_interleaved():
        for _ in range(2000):
            if other_thread_ran:
                return other_thread_ran.append("seen")
            loaded.run(None, g.feeds)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only giving the GIL up lets another thread run.
    try:
        runner = threading.Thread(target=run_until_interleaved)
        runner.start()
        other_thread_ran.append("ran")
        runner.join()
    finally:
        sys.setswitchinterval(interval)
    assert other_thread_ran == ["ran", "seen"]


def test_one_session_serves_many_threads(demo, rng):
    loaded = session(demo / "digits.onnx")
    feeds = [{"picture": floats(rng, batch % 40, 1, 8, 8)} for batch in range(200)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda feed: loaded.run(None, feed), feeds))
    for feed, result in zip(feeds, results, strict=True):
        assert_close(result, loaded.run(None, feed), tolerance=0)


def test_the_cpu_stands_in_for_a_provider_only_if_listed(demo):
    with pytest.raises(ort.Unsupported, match="TensorrtExecutionProvider"):
        ort.InferenceSession(demo / "digits.onnx", providers=["TensorrtExecutionProvider"])
    with pytest.warns(UserWarning, match="runs on the CPU"):
        ort.InferenceSession(
            demo / "digits.onnx", providers=[("TensorrtExecutionProvider", {}), "CPUExecutionProvider"]
        )


def test_the_memory_of_one_huge_input_goes_back(rng):
    def resident_megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20

    g = Graph()
    wide = g.Tanh(g.MatMul(g.input(floats(rng, 2, 4), ["rows", 4], "x"), floats(rng, 4, 2000)))
    model = session(g.model(g.MatMul(wide, floats(rng, 2000, 2))))
    (expected,) = model.run(None, g.feeds)
    before = resident_megabytes()
    model.run(None, {"x": floats(rng, 30_000, 4)})
    assert resident_megabytes() > before + 150
    for _ in range(10):
        np.testing.assert_array_equal(model.run(None, g.feeds)[0], expected)
    assert resident_megabytes() < before + 20
