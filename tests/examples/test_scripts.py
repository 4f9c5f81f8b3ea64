import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import snapshot_download
from sklearn.datasets import load_iris
from small_models import model_from
from tokenizers import Tokenizer, Truncation, decoders, models, pre_tokenizers

SEARCH = "sentence_embeddings/search.py"


@pytest.fixture(scope="module")
def minilm():
    return Path(snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["onnx/model.onnx", "tokenizer.json"]))


def test_search_ranks_by_meaning_as_onnxruntime_does(script, minilm, tmp_path):
    query, answer = "Which animal is asleep?", "A kitten dozes on the sofa."
    lines = [f"Train {number} leaves from platform {number % 7}." for number in range(35)]
    lines += [answer, "Éclairs à la crème", " ".join(["Prices rose again."] * 200)]
    (tmp_path / "lines.txt").write_text("\n\n".join(lines), encoding="utf-8")
    printed = script(SEARCH, query, tmp_path / "lines.txt", "--top", 100)
    ranking = [line.split(" ", 1) for line in printed.splitlines()]

    session = onnxruntime.InferenceSession(minilm / "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(minilm / "tokenizer.json").compile()

    def embed_alone(sentence):
        ids = np.array([tokenizer.encode(sentence, padding=None, truncation=Truncation(256)).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = session.run(None, feed)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    assert ranking[0][1] == answer
    expected = {line: embed_alone(line) @ embed_alone(query) for line in lines}
    assert {line: float(similarity) for similarity, line in ranking} == pytest.approx(expected, abs=1e-4)


def test_search_names_a_missing_file(script, tmp_path):
    assert re.fullmatch(r"search.py: .*absent.txt.*\n", script(SEARCH, "query", "absent.txt", status=1))
    error = script(SEARCH, "query", __file__, "--folder", tmp_path, status=1)
    assert re.fullmatch(r"search.py: .*model.onnx.*\n", error)


def test_the_pipeline_agrees_with_scikit_learn(script, tmp_path):
    printed = script("scikit_learn/pipeline.py", tmp_path / "iris.onnx")
    right, count = map(int, re.search(r"(\d+) of (\d+) unseen", printed).groups())
    assert right > 0.9 * count
    assert float(re.search(r"at most (\S+)", printed)[1]) < 1e-5

    iris = load_iris()
    sepal_length, sepal_width, petal_length, petal_width = iris.data.astype(np.float32).T[:, :, None]
    feed = {"sepal_length": sepal_length, "sepal_width": sepal_width, "petal_length": petal_length}
    feed["petals"] = np.where(petal_width > 1.75, "wide", "narrow")
    species, _ = onnxruntime.InferenceSession(tmp_path / "iris.onnx").run(None, feed)
    assert np.mean(species == iris.target_names[iris.target]) > 0.9


def test_generation_keeps_its_cache_and_stops_at_the_end_of_the_turn(script, tmp_path):
    """This model says the word whose number is the length of its cache. tests/real has one that answers questions."""
    words = ["<|im_start|>", "user", "assistant", "count", "?", "?2", "one", "two", "three", "<|im_end|>", "four"]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.save(tmp_path / "tokenizer.json")
    graph = """counter (int64[1, new] tokens, int64[1, all] mask, int64[1, new] positions, float[1, old] past)
            => (float[1, 1, 11] scores, float[1, all] present) {
        fresh = Cast<to = 1>(tokens)
        present = Concat<axis = 1>(past, fresh)
        length = Size(present)
        scores = Gather(one_hot, length)
    }"""
    model = model_from(graph, one_hot=np.eye(11)[:, None, None])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert script("text_generation/generate.py", tmp_path, "count").split() == ["one", "two", "three"]
