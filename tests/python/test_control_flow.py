"""If, Loop, Scan, SequenceMap and a model's own functions."""

import re

import numpy as np
import pytest
from graphs import check, f32, floats, ints, session
from onnx import parser

import ortolan


class Text:
    """Stands for a Graph in check()."""

    def __init__(self, text, opset=21):
        self.proto = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]> main {text}')

    def model(self):
        return self.proto


def function(text, header=""):
    return f'<domain: "my", opset_import: ["": 21, "my": 1]{header}> {text}'


BRANCHES = {
    "outer values": ("o = Add(x, r)", "o = Mul(r, w)"),
    "passed through": ("o = Identity(x)", "o = Identity(w)"),
    "constants": ("o = Constant<value = float[2] {1, 2}>()", "o = Identity(r)"),
    "other ranks": ("o = ReduceSum<keepdims = 0>(x)", "o = Concat<axis = 0>(x, r)"),
    "views": ("o = Transpose(r)", "o = Flatten<axis = 0>(x)"),
    "sizes from values": ("n = NonZero(r) o = Cast<to = 1>(n)", "s = Shape(x) o = ConstantOfShape(s)"),
    "nested": (
        "o = If(c) <then_branch = a() => (p) {p = Sub(x, r)}, else_branch = b() => (p) {p = Neg(w)}>",
        "o = Abs(x)",
    ),
}


@pytest.mark.parametrize("case", BRANCHES)
def test_if(rng, case):
    first, second = BRANCHES[case]
    g = Text(f"""(bool c, float[N, 3] x) => (y, z, r) <float[3] w = {{1, 2, 3}}> {{
        r = Relu(x)
        y = If(c) <then_branch = t() => (o) {{ {first} }}, else_branch = e() => (o) {{ {second} }}>
        z = Neg(y) }}""")
    check(g, feeds=[{"c": np.array(c), "x": floats(rng, n, 3)} for n in (2, 5, 2) for c in (True, False)])


@pytest.mark.parametrize("declared", ["N", "4"])
@pytest.mark.parametrize(
    "invalid",
    [
        "o = Reshape(x, six)",
        "o = Squeeze(x, zero)",
        "o = Gather(x, six)",
        "o = MatMul(x, w)",
        'o = Einsum<equation = "ab->b">(x)',
    ],
)
def test_a_branch_that_is_not_taken_may_be_invalid(rng, invalid, declared):
    g = Text(f"""(bool c, float[{declared}] x) => (y)
        <int64[1] six = {{6}}, int64[1] zero = {{0}}, float[2, 1] w = {{1, 2}}> {{
        y = If(c) <then_branch = t() => (o) {{ {invalid} }}, else_branch = e() => (o) {{ o = Neg(x) }}> }}""")
    x = floats(rng, 4)
    check(g, feeds=[{"c": np.array(False), "x": x}], oracle=[-x])
    with pytest.raises(ortolan.ComputationError, match=re.findall(r"\w+", invalid)[1]):
        session(g.proto).run(None, {"c": np.array(True), "x": x})


def test_a_branch_chosen_by_shape(rng):
    g = Text("""(float[N, M] x) => (z) <int64[1] one = {1}> {
        n = Shape<start = 1>(x)
        c = Equal(n, one)
        y = If(c) <then_branch = t() => (o) {o = Squeeze(x, one)}, else_branch = e() => (o) {o = Identity(x)}>
        z = Softmax(y) }""")
    check(g, feeds=[{"x": floats(rng, 3, m)} for m in (1, 4, 1)])


def test_a_branch_gives_outer_values_and_its_own_initializers(rng):
    g = Text("""(bool c, float[2] x) => (y, z) {
        y, z = If(c) <then_branch = t() => (x, x) {}, else_branch = e() => (k, x) <float[1] k = {7}> {}> }""")
    x = floats(rng, 2)
    check(g, feeds=[{"c": np.array(True), "x": x}], oracle=[x, x])
    check(g, feeds=[{"c": np.array(False), "x": x}], oracle=[f32([7]), x])


TURNS = {
    "sum": "b = Add(a, x) each = Mul(x, f)",
    "growing": "b = Concat<axis = 0>(a, x) each = ReduceSum(b)",
    "gaining axes": "b = Unsqueeze(a, zero) each = ReduceSum<keepdims = 0>(b)",
    "unchanged": "b = Identity(a) each = Identity(x)",
    "view": "b = Transpose(a) each = Reshape(b, all)",
    "sized by the turn": "e = Unsqueeze(i, zero) b = Slice(x, zero, e) each = Identity(f)",
    "nested": """b = Loop(i, "", a) <body = inner(int64 j, bool k, p) => (l, q) {l = Identity(k) q = Add(p, f)}>
        each = If(more) <then_branch = t() => (o) {o = Add(b, x)}, else_branch = e() => (o) {o = Neg(a)}>""",
}


def loop(turn):
    return Text(f"""(int64 n, bool c, float[N, 2] x) => (last, stack)
        <int64[1] zero = {{0}}, int64[1] all = {{-1}}, int64 three = {{3}}> {{
        last, stack = Loop(n, c, x) <body = turn(int64 i, bool go, a) => (more, b, each) {{
            f = Cast<to = 1>(i) more = Less(i, three) {turn} }}> }}""")


@pytest.mark.parametrize("case", TURNS)
def test_loop(rng, case):
    g = loop(TURNS[case])
    carried = g.proto.graph.node[0].attribute[0].g.input[2]
    carried.type.tensor_type.elem_type = 1
    feeds = [{"n": np.array(n), "c": np.array(True), "x": floats(rng, rows, 2)} for n, rows in [(1, 3), (9, 3), (3, 1)]]
    check(g, feeds=feeds)


@pytest.mark.parametrize(("n", "c"), [(0, True), (-1, True), (5, False)])
def test_a_loop_of_no_turns(rng, n, c):
    x = floats(rng, 3, 2)
    feed = {"n": np.array(n), "c": np.array(c), "x": x}
    check(loop("b = Neg(a) each = ReduceSum<keepdims = 0>(x, zero)"), feeds=[feed], oracle=[x, floats(rng, 0, 2)])


def test_turns_that_cannot_be_stacked(rng):
    running = session(loop("b = Concat<axis = 0>(a, x) each = Neg(b)").proto)
    with pytest.raises(ortolan.ComputationError, match=r"(?s)Loop.*cannot be joined"):
        running.run(None, {"n": np.array(2), "c": np.array(True), "x": floats(rng, 1, 2)})


def test_a_while_loop_that_swaps_and_appends():
    g = Text("""(int64 a0, int64 b0) => (a, b, list) <int64 limit = {100}, bool yes = {1}> {
        none = SequenceEmpty<dtype = 7>()
        a, b, list = Loop("", yes, a0, b0, none) <body = turn(int64 i, bool go, p, q, s) => (more, q, sum, t) {
            sum = Add(p, q) more = Less(sum, limit) t = SequenceInsert(s, p) }> }""")
    terms = [np.array(term) for term in (13, 21, 34, 55, 89, 144)]
    check(g, feeds=[{"a0": terms[0], "b0": terms[1]}] * 2, oracle=[terms[4], terms[5], terms[:4]])


@pytest.mark.parametrize("backwards", [0, 1])
@pytest.mark.parametrize(("axis", "out_axis"), [(0, 0), (1, -1), (-1, 1)])
def test_scan(rng, axis, out_axis, backwards):
    g = Text(f"""(float[A, B] s, float[C, D, E] x, float k) => (last, ys) {{
        last, ys = Scan(s, x, x) <num_scan_inputs = 2, scan_input_axes = [{axis}, {axis}],
            scan_input_directions = [{backwards}, 0], scan_output_axes = [{out_axis}],
            scan_output_directions = [{backwards}],
            body = turn(a, u, v) => (b, y) {{ m = Mul(a, k) b = Add(m, u) y = Sub(b, v) }}> }}""")
    inputs = [floats(rng, 2, 3, 4), floats(rng, 5, 1, 2)]
    check(g, feeds=[{"s": x.sum(axis), "x": x, "k": f32(0.5)} for x in inputs])


def test_a_scan_of_nothing(rng):
    g = Text("""(float[2] s, float[N, 2] x) => (last, ys) {
        last, ys = Scan(s, x) <num_scan_inputs = 1, body = turn(a, u) => (b, y) { b = Add(a, u) y = Neg(u) }> }""")
    s, x = floats(rng, 2), floats(rng, 0, 2)
    check(g, feeds=[{"s": s, "x": x}], oracle=[s, x])


def test_batched_scan(rng):
    g = Text(
        """(int64[2] n, float[2, 3] s, float[2, 4, 3] x) => (last, ys) {
        last, ys = Scan(n, s, x) <num_scan_inputs = 1, directions = [1],
            body = turn(float[3] a, float[3] u) => (float[3] b, float[3] y) { b = Add(a, u) y = Neg(b) }> }""",
        opset=8,
    )
    check(g, feeds=[{"n": ints(4, 2), "s": floats(rng, 2, 3), "x": floats(rng, 2, 4, 3)}])


@pytest.mark.parametrize("sizes", [[], [1, 4, 0]])
def test_sequence_map(rng, sizes):
    g = Text("""(seq(float[N]) s, float k, float outer) => (ys, shapes) {
        ys, shapes = SequenceMap(s, k, s) <body = item(a, b, c) => (y, n) {
            y = Sum(a, b, c, outer) n = Shape(a) }> }""")
    items = [floats(rng, size) for size in sizes]
    expected = [[2 * item + 3 for item in items], [ints(size) for size in sizes]]
    check(g, feeds=[{"s": items, "k": f32(1), "outer": f32(2)}], oracle=expected)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("SequenceLength(x)", "must be a sequence"),
        ("SequenceMap(x) <body = item(a) => (a) {}>", "must be a sequence"),
        ("SplitToSequence(s)", "must be a tensor"),
        ('Loop("", c) <body = turn(int64 i, bool go) => (go, s) {}>', "only tensors"),
        ('Loop("", c, x) <body = turn(int64 i, bool go) => (go, x) {}>', "1 carried values"),
        ("If(c) <then_branch = t() => (x) {}, else_branch = e() => (c) {}>", "both float32 and bool"),
        ("If(c) <then_branch = t() => (x) {}, else_branch = e() => (x, x) {}>", "2 outputs"),
    ],
)
def test_malformed_nodes(node, cause):
    with pytest.raises(ortolan.InvalidModel, match=cause):
        session(Text(f"(bool c, float[2] x, seq(float[2]) s) => (y) {{ y = {node} }}").proto)


def test_functions_with_attributes_and_branches(rng):
    g = Text(
        "(float[N] x, bool c) => (a, b, d) { a = my.leak(x) b = my.leak<slope = 0.5>(a) d = my.pick<s = 3.0>(x, c) }"
        + function("leak <slope: float = 0.25> (x) => (y) { a = LeakyRelu<alpha: float = @slope>(x) y = Add(a, x) }")
        + function("""pick <s> (a, c) => (y) {
            y = If(c) <then_branch = t() => (o) { o = my.leak<slope: float = @s>(a) },
            else_branch = e() => (o) { k = Constant<value_float: float = @s>() o = Mul(a, k) }> }""")
    )
    x = floats(rng, 9)

    def leak(x, slope):
        return np.where(x < 0, x * slope, x) + x

    for c, picked in [(True, leak(x, 3)), (False, x * 3)]:
        check(g, feeds=[{"x": x, "c": np.array(c)}], oracle=[leak(x, 0.25), leak(leak(x, 0.25), 0.5), picked])


def test_overloads_and_omitted_inputs(rng):
    g = Text(
        '(float[N] x, float top) => (a, b, c) { a = my.f(x, "", top) b = my.f:other(x) c = my.f(x, top) }'
        + function("f (x, low, high) => (y) { y = Clip(x, low, high) }")
        + function("f (x) => (x) {}", ', overload: "other"')
    )
    x = floats(rng, 9)
    check(g, feeds=[{"x": x, "top": f32(0)}], oracle=[np.minimum(x, 0), x, np.maximum(x, 0)])


def test_recursion_is_refused():
    g = Text(
        "(float x) => (y) { y = my.f(x) }"
        + function("f (x) => (y) { y = my.g(x) }")
        + function("g (x) => (y) { y = my.f(x) }")
    )
    with pytest.raises(ortolan.InvalidModel, match="calls itself"):
        session(g.proto)


def test_unknown_operators_are_listed_from_every_scope():
    g = Text(
        """(bool c, float x) => (y) { a = my.f(x)
        y = If(c) <then_branch = t() => (o) { o = Second(a) }, else_branch = e() => (o) { o = my.Third(a) }> }"""
        + function("f (x) => (y) { y = First(x) }")
    )
    with pytest.raises(ortolan.Unsupported, match=r"(?s)First.*Second.*my\.Third"):
        session(g.proto)
