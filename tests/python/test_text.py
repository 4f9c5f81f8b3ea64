"""Strings: their own operators, scikit-learn's text pipelines, casts and data movement."""

import re

import numpy as np
import pytest
from graphs import Graph, assert_close, by_reference, check, f32, ints, session
from onnx import TensorProto
from skl2onnx import to_onnx
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import ortolan


def texts(*values):
    return np.array(values, object)


CORPUS = texts("The bird sings, the bird flies.", "Is this the first bird?", "a", "", "Sings and sings  and SINGS")
FOREIGN = texts("Été à Zürich, été", "ПТИЦА поёт птица", "the ÉTÉ")


@pytest.mark.parametrize(
    ("vectorizer", "corpus", "options"),
    [
        (CountVectorizer(), CORPUS, {}),
        (CountVectorizer(ngram_range=(1, 3), binary=True), CORPUS, {}),
        (CountVectorizer(ngram_range=(2, 2), lowercase=False), CORPUS, {}),
        (CountVectorizer(stop_words=["the", "and"]), CORPUS, {}),
        (TfidfVectorizer(ngram_range=(1, 2)), CORPUS, {}),
        (TfidfVectorizer(norm="l1"), CORPUS, {"separators": [" ", "[.,?]"]}),
        (TfidfVectorizer(), FOREIGN, {"tokenexp": r"\pL\pL+"}),
    ],
)
@pytest.mark.parametrize("rewrite", [False, True])
def test_vectorizers(vectorizer, corpus, options, rewrite):
    running = session(to_onnx(vectorizer.fit(corpus), corpus[:, None], options=options, target_opset=18), rewrite)
    for batch in [corpus, *corpus[:, None]]:
        assert_close(running.run(None, {"X": batch[:, None]}), [f32(vectorizer.transform(batch).toarray())])


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize("least", [1, 3])
@pytest.mark.parametrize(
    "rule", [{"tokenexp": "[a-zé]+"}, {"tokenexp": r"\b\w+\b"}, {"separators": [" ", "t", "[,.]"]}]
)
def test_tokenizer(rule, least, mark):
    g = Graph()
    x = g.free_input(np.concatenate([CORPUS, FOREIGN]).reshape(2, 4))
    check(g, g.Tokenizer(x, domain="com.microsoft", mark=mark, mincharnum=least, pad_value="#", **rule))


@pytest.mark.parametrize("rule", [{"tokenexp": "."}, {"separators": [""]}])
def test_tokenizer_by_characters(rule):
    g = Graph()
    check(g, g.Tokenizer(g.input(FOREIGN), domain="com.microsoft", mark=1, mincharnum=1, pad_value="#", **rule))


@pytest.mark.parametrize("minds_case", [0, 1])
@pytest.mark.parametrize(("action", "change"), [("NONE", str), ("LOWER", str.lower), ("UPPER", str.upper)])
def test_normalizer_needs_no_locale(action, change, minds_case):
    words = ["Été", "éTÉ", "Птица", "Ζέβρα", "鳥", "two Words"]
    g = Graph()
    y = g.StringNormalizer(
        g.input(texts(words)),
        case_change_action=action,
        is_case_sensitive=minds_case,
        stopwords=["Été"],
        locale="xx_XX",
    )
    check(g, y, oracle=[texts([change(word) for word in words[2 - minds_case :]])])


def test_capitals_of_letters_with_several_small_forms():
    word = "μικρός \u00b5 \u0131 \u017f \u01c5 \u03d1"
    g = Graph()
    check(g, g.StringNormalizer(g.input(texts(word)), case_change_action="UPPER"), oracle=[texts(word.upper())])


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 1, 0), (1, 3, 2), (2, 2, 1), (2, 3, 0)])
def test_ngrams(rng, mode, shortest, longest, skips):
    g = Graph()
    pool = {"pool_int64s": [0, 2, 0, 1, 2, 2, 1, 0, 1], "ngram_counts": [0, 2, 6], "ngram_indexes": [3, 1, 0, 2, 4]}
    lengths = {"min_gram_length": shortest, "max_gram_length": longest, "max_skip_count": skips}
    check(
        g,
        g.TfIdfVectorizer(
            g.free_input(rng.integers(0, 3, (4, 20))), mode=mode, weights=[1.0, 2.0, 3.0, 4.0, 5.0], **pool, **lengths
        ),
    )


@pytest.mark.parametrize("most", [-1, 0, 1])
@pytest.mark.parametrize("delimiter", ["", " ", "é", "--"])
def test_split(delimiter, most):
    x = texts(" a  b\tc ", "été", "---", "one")
    pieces = [text.split(delimiter or None, most) for text in x]
    table = texts(*(row + [""] * (max(map(len, pieces)) - len(row)) for row in pieces))
    g = Graph()
    check(
        g,
        *g.StringSplit(g.input(x), outputs=2, delimiter=delimiter, maxsplit=most),
        oracle=[table, ints(*map(len, pieces))],
    )


@pytest.mark.parametrize("pattern", ["", "(?i)ÉT.", r"\w+@\w+\.(com|org)", "(a*)*b", r"[^\d]{1,3}", r"\p{Han}|a+?"])
def test_regular_expressions(pattern):
    g = Graph()
    check(g, g.RegexFullMatch(g.input(texts("", "été", "me@x.org", "a" * 5000, "aab", "鳥", "\n")), pattern=pattern))


def test_a_bad_pattern_is_named():
    g = Graph()
    with pytest.raises(ortolan.Error, match=re.escape("(a")):
        session(g.model(g.RegexFullMatch(g.input(CORPUS), pattern="(a")))


@pytest.mark.parametrize(
    "x",
    [
        f32([0, -1.5, 0.1, 1e20, 1e-7, np.nan, np.inf, -np.inf]),
        ints(0, -(2**63)),
        np.uint64([2**64 - 1]),
        np.int8([-5]),
    ],
)
def test_casts_to_strings(x):
    g = Graph()
    check(g, g.Cast(g.input(x), to=TensorProto.STRING))


@pytest.mark.parametrize(
    ("x", "to"),
    [
        (texts("1e-3", "+2", "-.5", "INF", "-inf", "+INF", "NaN", " 7"), TensorProto.FLOAT),
        (texts("0.1", "1E300"), TensorProto.DOUBLE),
        (texts("9007199254740993", "-4", "+5", "100.5"), TensorProto.INT64),
        (texts("18446744073709551615"), TensorProto.UINT64),
    ],
)
def test_casts_from_strings(x, to):
    g = Graph()
    check(g, g.Cast(g.input(x), to=to))


def test_a_string_that_is_no_number():
    g = Graph()
    with pytest.raises(ortolan.ComputationError, match="bird"):
        session(g.model(g.Cast(g.input(texts("bird")), to=TensorProto.FLOAT))).run(None, g.feeds)


MOVES = {
    "gather": lambda g, x: g.Gather(x, ints(2, -1, 0), axis=1),
    "gather_elements": lambda g, x: g.GatherElements(x, ints(1, 0, 1)[None]),
    "gather_nd": lambda g, x: g.GatherND(x, ints(1, 2)[None]),
    "scatter_nd": lambda g, x: g.ScatterND(x, ints(1, 2)[None], texts("new")),
    "scatter_elements": lambda g, x: g.ScatterElements(x, ints(1)[None], texts(["new"])),
    "concat": lambda g, x: g.Concat(x, texts(["p"], ["q"]), x, axis=1),
    "where": lambda g, x: g.Where(g.Equal(x, texts("")), texts("empty"), x),
    "slice": lambda g, x: g.Slice(x, ints(-1), ints(-9), ints(1), ints(-2)),
    "transpose": lambda g, x: g.Reshape(g.Transpose(x), ints(-1)),
    "expand": lambda g, x: g.Expand(x, ints(2, 1, 1)),
    "tile": lambda g, x: g.Tile(x, ints(2, 2)),
    "split": lambda g, x: g.Split(x, ints(1, 2), axis=1, outputs=2)[1],
    "compress": lambda g, x: g.Compress(x, np.array([True, False, True]), axis=1),
    "unique": lambda g, x: g.Unique(x),
    "one_hot": lambda g, x: g.OneHot(ints(0, 2), ints(3), g.Gather(g.Reshape(x, ints(-1)), ints(0, 1))),
    "reverse": lambda g, x: g.ReverseSequence(x, ints(2, 1, 2)),
    "sequence": lambda g, x: g.ConcatFromSequence(g.SplitToSequence(x, axis=1), axis=0),
    "join": lambda g, x: g.StringConcat(x, texts(["é"], [""])),
}


@pytest.mark.parametrize("move", MOVES)
def test_strings_move_like_numbers(move):
    x = texts(["", "long enough to be on the heap", "é"], ["b", "鳥" * 20, "b"])
    g = Graph()
    y = MOVES[move](g, g.StringConcat(g.free_input(x), texts("")))
    check(g, y, MOVES[move](g, x), feeds=[{"x0": x}, {"x0": x[::-1].copy()}])


@pytest.mark.parametrize("count", [3, 5000])
def test_strings_move_alike_whether_few_or_many(count):
    g = Graph()
    words = [np.array([[f"{run} {i}" * (i % 9), "b"] for i in range(count)], object) for run in range(2)]
    x = g.input(words[0])
    joined = g.Concat(g.Transpose(x), g.Transpose(g.Gather(x, ints(1), axis=1)), axis=0)
    check(g, joined, g.Gather(joined, ints(0)), oracle=by_reference, feeds=[{x: each} for each in words])
