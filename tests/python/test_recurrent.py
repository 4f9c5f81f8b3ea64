"""RNN, GRU and LSTM, and the standard's attention, which took their place."""

import numpy as np
import pytest
from graphs import Graph, by_onnxruntime, by_reference, check, floats, ints, session

import ortolan

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATIONS = {
    "RNN": {"activations": ["LeakyRelu"], "activation_alpha": [0.2]},
    "GRU": {
        "activations": ["HardSigmoid", "ScaledTanh"],
        "activation_alpha": [0.3, 0.9],
        "activation_beta": [0.4, 0.7],
    },
    "LSTM": {"activations": ["Sigmoid", "Softsign", "Elu"], "activation_alpha": [0.6]},
}


def layer_inputs(rng, operator, sides, batch, hidden):
    width = GATES[operator] * hidden
    shapes = {"x": (5, batch, 3), "w": (sides, width, 3), "r": (sides, width, hidden), "b": (sides, 2 * width)}
    shapes |= {"lengths": (), "h": (sides, batch, hidden)}
    if operator == "LSTM":
        shapes |= {"c": (sides, batch, hidden), "p": (sides, 3 * hidden)}
    return {name: floats(rng, *shape) / 3 if shape else None for name, shape in shapes.items()}


def add_layer(g, operator, inputs, variables=("x", "lengths", "h", "c"), **attributes):
    names = [g.free_input(x) if name in variables and x is not None else x for name, x in inputs.items()]
    return getattr(g, operator)(*names, outputs=3 if operator == "LSTM" else 2, **attributes)


@pytest.mark.parametrize("form", ["full", "bare", "lengths", "empty row", "clip", "activations", "variant", "variable"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("operator", GATES)
def test_layer(rng, operator, direction, form):
    sides, batch, hidden = 1 + (direction == "bidirectional"), rng.choice([1, 3, 13]), int(rng.choice([1, 6, 35]))
    inputs = layer_inputs(rng, operator, sides, batch, hidden)
    attributes = {"hidden_size": hidden, "direction": direction}
    if form == "bare":
        inputs = {name: inputs[name] for name in "xwr"}
    if form in ("lengths", "empty row"):
        inputs["lengths"] = np.int32(rng.integers(1, 6, batch))
        inputs["lengths"][0] *= form == "lengths"
    if form == "clip":
        attributes["clip"] = 0.3
    if form == "activations":
        attributes |= {name: values * sides for name, values in ACTIVATIONS[operator].items()}
    if form == "variant":
        attributes |= {"RNN": {}, "GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}[operator]
    g = Graph()
    check(g, *add_layer(g, operator, inputs, inputs if form == "variable" else ("x", "lengths", "h"), **attributes))


@pytest.mark.parametrize(("batch", "hidden"), [(1, 100), (1, 260), (14, 90)])
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize("operator", ["GRU", "LSTM"])
def test_layers_that_threads_share(rng, operator, direction, batch, hidden):
    inputs = layer_inputs(rng, operator, 1 + (direction == "bidirectional"), batch, hidden)
    inputs.pop("p", None)
    inputs["r"] /= 4
    inputs["lengths"] = np.int32(rng.integers(3, 6, batch))
    attributes = {"linear_before_reset": 1} if operator == "GRU" else {}
    g = Graph()
    check(g, *add_layer(g, operator, inputs, hidden_size=hidden, direction=direction, **attributes))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 2e-5), (np.float16, 4e-3)])
@pytest.mark.parametrize("operator", GATES)
def test_batch_first_in_each_type(rng, operator, dtype, tolerance):
    inputs, attributes = layer_inputs(rng, operator, 2, 3, 4), {"hidden_size": 4, "direction": "bidirectional"}
    plain, g = Graph(), Graph()
    y, *last = by_onnxruntime(plain.model(*add_layer(plain, operator, inputs, **attributes)), plain.feeds)
    expected = [each.astype(dtype) for each in (y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last))]
    inputs = {
        k: x if x is None else (x.swapaxes(0, 1) if x.ndim == 3 and k not in "wr" else x).astype(dtype)
        for k, x in inputs.items()
    }
    check(g, *add_layer(g, operator, inputs, layout=1, **attributes), oracle=expected, tolerance=tolerance)


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize(
    "fault",
    [
        {"lengths": np.int32([6, 1])},
        {"lengths": np.int32([-1, 1])},
        {"lengths": np.int32([1])},
        {"x": np.zeros((5, 2, 4), np.float32)},
        {"x": np.zeros((5, 3), np.float32)},
        {"r": np.zeros((1, 5, 4), np.float32)},
        {"b": np.zeros((1, 7), np.float32)},
        {"h": np.zeros((1, 3, 4), np.float32)},
        {"h": np.zeros((2, 2, 4), np.float32)},
    ],
)
def test_malformed_layers_are_named(rng, operator, fault):
    g = Graph()
    outputs = add_layer(g, operator, layer_inputs(rng, operator, 1, 2, 4) | fault, hidden_size=4, name="culprit")
    with pytest.raises(ortolan.Error, match="culprit"):
        session(g.model(*outputs)).run(None, g.feeds)


@pytest.mark.parametrize("case", range(64))
def test_attention(rng, case):
    is_packed, is_causal, has_past, is_capped = (case >> bit & 1 for bit in range(4))
    g, key_heads, queries, before = Graph(opset=23), int(rng.choice([1, 2, 4])), rng.choice([1, 5]), rng.choice([0, 3])

    def new(heads, length, width):
        return g.free_input(floats(rng, *((2, length, heads * width) if is_packed else (2, heads, length, width))))

    mask = floats(rng, *[(), (), (2, 1), (1, 4)][case // 16], queries, queries + before * has_past)
    mask[..., 0] = 1
    inputs = [new(4, queries, 8), new(key_heads, queries, 8), new(key_heads, queries, 6)]
    inputs.append(g.free_input(mask > 0 if case % 3 else mask) if case >= 16 else None)
    inputs += [g.free_input(floats(rng, 2, key_heads, before, width)) for width in (8, 6) if has_past]
    attributes = {"q_num_heads": 4, "kv_num_heads": key_heads} if is_packed else {}
    outputs = g.Attention(*inputs, is_causal=is_causal, softcap=2.0 * is_capped, outputs=1 + 2 * has_past, **attributes)
    check(g, *(outputs if has_past else [outputs]))


@pytest.mark.parametrize("mask", [np.array([[False] * 3, [True, True, False]]), np.float32([[-np.inf] * 3, [1, 2, 0]])])
def test_a_query_that_sees_no_key_gives_zeros(rng, mask):
    g = Graph(opset=23)
    check(g, g.Attention(*(g.free_input(floats(rng, 1, 2, length, 4)) for length in (2, 3, 3)), g.free_input(mask)))


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize("queries", [1, 3])
def test_attention_to_an_outside_cache(rng, queries, is_causal):
    g = Graph(opset=24)
    inputs = [g.free_input(floats(rng, 3, *shape, 4)) for shape in [(4, queries), (2, 6), (2, 6)]]
    check(g, g.Attention(*inputs, None, None, None, g.input(ints(6, 4, 2)), is_causal=is_causal))


@pytest.mark.parametrize("case", range(16))
def test_rotary_embedding(rng, case):
    is_packed, interleaved, has_positions, is_partial = (case >> bit & 1 for bit in range(4))
    g = Graph(opset=23)
    x = g.free_input(floats(rng, *((2, 3, 32) if is_packed else (2, 4, 3, 8))))
    tables = map(g.free_input, floats(rng, 2, *((9,) if has_positions else (2, 3)), 2 if is_partial else 4))
    positions = g.free_input(ints(0, 1, 2, 8, 4, 4).reshape(2, 3)) if has_positions else None
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": 4 * is_partial, "num_heads": 4}
    check(g, g.RotaryEmbedding(x, *tables, positions, **attributes), oracle=by_reference)
