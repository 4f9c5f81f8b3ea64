"""The tests that test_ray.py runs inside its network namespace."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from small_models import model_from

assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not run here: use test_ray.py"

EXAMPLES = Path(__file__).parents[2] / "examples/on_ray"


@pytest.fixture(scope="module")
def raylets():
    """Starts two nodes that claim three cores each, and gives their processes."""
    # pytest's folders have names too long for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", folder)
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Makes every node use the loopback address.
        patch.setenv("RAY_DEDUP_LOGS", "0")
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        nodes = [cluster.add_node(num_cpus=3, include_dashboard=False) for _ in range(2)]
        patch.setenv("RAY_ADDRESS", cluster.address)
        yield [psutil.Process(node.all_processes["raylet"][0].process.pid) for node in nodes]
        cluster.shutdown()


class Running:
    """An example in the background."""

    def __init__(self, log, name, *arguments):
        self.log = log
        with log.open("w") as stream:
            command = [sys.executable, "-u", EXAMPLES / name, *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=stream, stderr=stream)

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)

    def loads(self):
        """The id and the cores of a worker, for each time that one loaded the model."""
        loads = re.findall(r"Process (\d+) loaded \S+ with cores=(\d+)", self.log.read_text())
        return [(int(pid), int(cores)) for pid, cores in loads if int(pid) != self.process.pid]

    def finish(self):
        assert self.process.wait(120) == 0, self.log.read_text()


@pytest.fixture
def start(raylets, tmp_path):
    with contextlib.ExitStack() as cleanup:

        def start_example(name, *arguments):
            running = Running(tmp_path / "log.txt", name, *arguments)
            cleanup.callback(running.process.kill)
            return running

        yield start_example


def raylet_of(pid, raylets):
    (raylet,) = (raylet for raylet in raylets if raylet in psutil.Process(pid).parents())
    return raylet


@pytest.fixture
def network(saved):
    """Slow enough to be interrupted. It fails on a `kind` beyond 2."""
    graph = """network (float[batch, 4] features, int64[batch] kind) => (float[batch, 2] scores, int64[batch] best) {
        offset = Gather(offsets, kind)
        shifted = Add(features, offset)
        first = MatMul(shifted, widen)
        active = Tanh(first)
        second = MatMul(active, mix)
        bounded = Tanh(second)
        scores = MatMul(bounded, narrow)
        best = ArgMax<axis = 1, keepdims = 0>(features)
    }"""
    random = np.random.default_rng(0)
    shapes = {"offsets": (3, 4), "widen": (4, 1024), "mix": (1024, 1024), "narrow": (1024, 2)}
    weights = {name: random.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    return saved(model_from(graph, **weights))


def test_batch_loses_no_row_when_a_worker_is_killed(start, raylets, network, tmp_path):
    count, files = 96_000, 24
    random = np.random.default_rng(1)
    features, kinds = random.normal(size=(count, 4)).astype(np.float32), random.integers(0, 3, count)
    (scores,) = onnxruntime.InferenceSession(network).run(["scores"], {"features": features, "kind": kinds})

    lists = features.tolist()
    lists[5], lists[6], lists[50_000], kinds[90_001] = None, [1.0, 2.0], [1.0, None, 3.0, 4.0], 7
    errors = {5: "'features' is missing", 6: "a list of 4", 50_000: "has a missing value", 90_001: "Gather"}
    table = pa.table({"id": np.arange(count), "features": lists, "kind": kinds})
    source, target = tmp_path / "source", tmp_path / "target"
    source.mkdir()
    for index in range(files):
        pq.write_table(table.slice(index * count // files, count // files), source / f"{index}.parquet")

    job = start("batch.py", network, source, target, "--cores", 2, "--batch-size", 200)
    job.wait_for(lambda: len(job.loads()) == 2)
    workers = [pid for pid, _ in job.loads()]
    assert {raylet_of(pid, raylets) for pid in workers} == set(raylets)

    # Ray shows the task that a worker is on in its title. Stopped first, the worker cannot finish after we have looked.
    victim = psutil.Process(workers[0])

    def is_caught_at_work():
        victim.suspend()
        if ".submit" in victim.cmdline()[0] and any(target.glob("*.parquet")):
            return True
        victim.resume()
        return False

    job.wait_for(is_caught_at_work)
    os.kill(victim.pid, signal.SIGKILL)
    job.finish()
    assert "the task will be retried" in job.log.read_text()

    results = pq.read_table(target).sort_by("id")
    assert results.select(table.column_names).to_pydict() == table.to_pydict()
    explained = {row: error for row, error in enumerate(results["prediction_error"].to_pylist()) if error}
    assert explained.keys() == errors.keys()
    assert all(errors[row] in explained[row] for row in errors), explained
    assert results["predicted_scores"].null_count == len(errors)
    good = np.setdiff1d(np.arange(count), list(errors))
    np.testing.assert_allclose(results["predicted_scores"].take(good).to_pylist(), scores[good], atol=1e-4)
    np.testing.assert_array_equal(results["predicted_best"].take(good), features[good].argmax(axis=1))

    pids, cores = zip(*job.loads(), strict=True)
    assert len(set(pids)) == len(pids) == 3, "two workers and a replacement load the model, once each"
    assert set(cores) == {2}


def test_batch_refuses_what_would_fail_or_double_every_row(raylets, script, network, tmp_path):
    source = tmp_path / "rows.parquet"
    pq.write_table(pa.table({"features": [[1.0, 2.0, 3.0, 4.0]]}), source)
    assert "absent.onnx" in script("on_ray/batch.py", "absent.onnx", source, tmp_path / "new", status=1)
    assert "no Parquet at absent" in script("on_ray/batch.py", network, "absent", tmp_path / "new", status=1)
    assert "needs the columns ['kind']" in script("on_ray/batch.py", network, source, tmp_path / "new", status=1)
    pq.write_table(pa.table({"features": [[1.0, 2.0, 3.0, 4.0]], "kind": [0]}), source)
    assert "largest has 3" in script("on_ray/batch.py", network, source, tmp_path / "new", "--cores", 3, status=1)
    assert "already exists" in script("on_ray/batch.py", network, source, tmp_path, status=1)


def post(body):
    """The status and the JSON of the endpoint's answer."""
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxies.open("http://127.0.0.1:8123/", data, timeout=60) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_the_endpoint_answers_and_survives_bad_requests(start, raylets, script, tmp_path):
    model = tmp_path / "iris.onnx"
    script("scikit_learn/pipeline.py", model)
    service = start("endpoint.py", model, "--cores", 2, "--port", 8123)
    service.wait_for(lambda: "is ready" in service.log.read_text() and len(service.loads()) == 2)
    loads = service.loads()
    assert {raylet_of(pid, raylets) for pid, _ in loads} == set(raylets)

    setosa = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petals": "narrow"}
    virginica = {"sepal_length": 6.3, "sepal_width": 3, "petal_length": 6, "petals": "wide"}
    mistakes = [
        (None, 405, "use POST"),
        (b"{", 400, "not JSON"),
        (b"\xff", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b" " * (16 * 2**20 + 1), 413, "at most"),
        ([], 400, "a list of one or more objects"),
        (setosa, 400, "a list of one or more objects"),
        ([setosa, {}], 400, "'sepal_length' is missing"),
        ([setosa | {"sepal_width": "wide"}], 400, "'sepal_width' must be one float"),
        ([setosa | {"sepal_width": [1, 2]}], 400, "'sepal_width' must be one float"),
        ([setosa | {"sepal_width": {"a": 1}}], 400, "'sepal_width' must be one float"),
        ([setosa | {"sepal_width": 10**30}], 400, "'sepal_width'"),
        ([setosa, setosa | {"sepal_width": "wide"}], 400, "'sepal_width'"),
        ([setosa | {"petals": "frilly"}], 400, "frilly"),
    ]
    for body, expected_status, words in mistakes:
        status, answer = post(body)
        assert status == expected_status and words in answer["error"], answer

    rows = [setosa, virginica]
    feed = {name: np.array([[row[name]] for row in rows], str if name == "petals" else np.float32) for name in setosa}
    _, probabilities = onnxruntime.InferenceSession(model).run(None, feed)
    for _ in range(10):
        status, answer = post(rows)
        assert (status, [row["label"] for row in answer]) == (200, ["setosa", "virginica"])
        np.testing.assert_allclose([row["probabilities"] for row in answer], probabilities, atol=1e-6)
    status, answer = post([virginica | {"petal_length": 123_456_789}])  # No float32 is exactly this.
    assert (status, answer[0]["label"]) == (200, "virginica")
    assert service.loads() == loads

    os.kill(loads[0][0], signal.SIGKILL)
    service.wait_for(lambda: len(service.loads()) == 3)
    assert [post(rows)[0] for _ in range(10)] == [200] * 10

    replicas = [psutil.Process(pid) for pid, _ in service.loads()[1:]]
    service.process.send_signal(signal.SIGINT)
    service.finish()
    assert psutil.wait_procs(replicas, timeout=30)[1] == []
