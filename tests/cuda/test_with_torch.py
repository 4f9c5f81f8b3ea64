"""These need a real GPU, and a PyTorch that can use it."""

import numpy as np
import pytest
from graphs import Graph, assert_close, floats

import ortolan as ort

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")

CUDA = "CUDAExecutionProvider"


def doubling(**options):
    g = Graph()
    model = g.model(g.Add(x := g.input(np.zeros((1000, 1000), np.float32), name="x"), x))
    session = ort.InferenceSession(model.SerializeToString(), providers=[(CUDA, options)])
    return session.io_binding(), session


def test_dlpack_copies_nothing_either_way():
    binding, session = doubling()
    x = torch.randn(1000, 1000, device="cuda")
    given = ort.OrtValue.from_dlpack(x)
    binding.bind_ortvalue_input("x", given)
    binding.bind_output(session.get_outputs()[0].name, "cuda")
    session.run_with_iobinding(binding)
    (result,) = binding.get_outputs()
    y = torch.from_dlpack(result)
    assert (given.data_ptr(), y.data_ptr()) == (x.data_ptr(), result.data_ptr())

    # The result is the caller's for as long as it is held.
    expected = x + x
    del result
    for _ in range(4):
        x.zero_()
        binding.bind_output(session.get_outputs()[0].name, "cuda")
        session.run_with_iobinding(binding)
    assert torch.equal(y, expected)


def test_a_run_waits_for_the_callers_stream():
    stream = torch.cuda.Stream()
    binding, session = doubling(user_compute_stream=str(stream.cuda_stream))
    x, y = torch.zeros(2, 1000, 1000, device="cuda")
    binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.data_ptr())
    binding.bind_output(session.get_outputs()[0].name, "cuda", 0, np.float32, y.shape, y.data_ptr())
    torch.cuda.synchronize()
    for value in range(1, 5):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(50_000_000)
            x.fill_(value)
        session.run_with_iobinding(binding)
        assert (y == 2 * value).all()


def test_gpt2_decodes_as_on_the_cpu(tmp_path):
    transformers, zoo = pytest.importorskip("transformers"), pytest.importorskip("zoo")
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    net = transformers.GPT2LMHeadModel(transformers.GPT2Config(attn_implementation="eager"))
    (first, *_) = zoo.decoder(tmp_path / "model.onnx", net, layers=12, heads=12, width=64)
    cpu = ort.InferenceSession(tmp_path / "model.onnx")
    gpu = ort.InferenceSession(tmp_path / "model.onnx", providers=[(CUDA, {"use_tf32": False})])

    caches = [name for name in first if name.startswith("past")]
    feeds = {"input_ids": np.array([[464]])} | {name: floats(rng, 1, 12, 20, 64) for name in caches}
    for position in range(20, 60):
        feeds |= {"attention_mask": np.ones((1, position + 1), np.int64), "position_ids": np.array([[position]])}
        logits, *present = results = gpu.run(None, feeds)
        assert_close(results, cpu.run(None, feeds))
        feeds |= {"input_ids": logits.argmax(-1)} | dict(zip(caches, present, strict=True))
