"""How much the fast products round on real weights and real activations. Run with -s to see the figures."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from test_real_weights import LEVELS, MODELS, photographs, worst_row_error

import ortolan


def feed_for(name):
    rng = np.random.default_rng(0)
    tokens = rng.integers(1000, 30000, (2, 200))
    if name == "resnet18":
        return {"images": (photographs() - np.float32(0.45)) / np.float32(0.225)}
    if name == "whisper_encoder":
        return {"features": np.float32(rng.standard_normal((1, 80, 3000)) * 0.3)}
    if name == "minilm":
        return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
    past = {f"past.{k}": np.zeros((1, 12, 0, 64), np.float32) for k in range(24)}
    return {"tokens": tokens[:1], "mask": np.ones_like(tokens[:1]), "positions": np.arange(200)[None], **past}


def products_of(name):
    """The left and the constant right matrix of each MatMul, Gemm and 1x1 convolution, in a run of the model."""
    model = onnx.load(MODELS / f"{name}.onnx")
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = [n for n in model.graph.node if n.op_type in ("MatMul", "Gemm", "Conv") and n.input[1] in constants]
    nodes = [n for n in nodes if n.op_type != "Conv" or set(constants[n.input[1]].shape[2:]) == {1}]
    names = sorted({node.input[0] for node in nodes})
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    lefts = dict(
        zip(names, onnxruntime.InferenceSession(model.SerializeToString()).run(names, feed_for(name)), strict=True)
    )
    for node in nodes:
        a, b = lefts[node.input[0]], constants[node.input[1]]
        if node.op_type == "Conv":
            a, b = np.moveaxis(a, 1, -1), b.reshape(len(b), -1).T
        elif any(attribute.name == "transB" and attribute.i for attribute in node.attribute):
            b = b.T
        yield np.ascontiguousarray(a.reshape(-1, len(b))), np.ascontiguousarray(b)


def run(model, feed, level="ORT_ENABLE_ALL", precision="float32"):
    options = ortolan.SessionOptions()
    options.graph_optimization_level = getattr(ortolan.GraphOptimizationLevel, level)
    options.add_session_config_entry("ortolan.precision", precision)
    return ortolan.InferenceSession(model, options).run(None, feed)[0]


def channel_errors(a, b, level):
    ports = (
        [helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, a.shape)],
        [helper.make_empty_tensor_value_info("y")],
    )
    product = helper.make_node("MatMul", ["a", "b"], ["y"])
    model = helper.make_model(helper.make_graph([product], "product", *ports, [numpy_helper.from_array(b, "b")]))
    return np.linalg.norm(run(model.SerializeToString(), {"a": a}, level) - np.float64(a) @ b, axis=0)


@pytest.mark.parametrize("name", ["minilm", "whisper_encoder", "gpt2", "resnet18"])
def test_every_channel_rounds_at_most_four_times_as_much_as_in_a_plain_product(name):
    errors = [[channel_errors(a, b, level) for level in LEVELS] for a, b in products_of(name)]
    fast, plain = np.maximum(np.concatenate(errors, axis=1), 1e-30)
    print(f"{name}: median {np.median(fast / plain):.2f}, worst {np.max(fast / plain):.1f} of {len(fast)} channels")
    assert np.max(fast / plain) <= 4


@pytest.mark.parametrize("name", ["minilm", "whisper_encoder", "gpt2", "resnet18"])
def test_bfloat16_stays_close(name):
    results = [
        run(MODELS / f"{name}.onnx", feed_for(name), precision=precision) for precision in ("bfloat16", "float32")
    ]
    overall = worst_row_error(*(result.ravel() for result in results))
    print(f"{name}: relative error {overall:.1e}, in the worst row {worst_row_error(*results):.1e}")
    assert overall < 3e-2
