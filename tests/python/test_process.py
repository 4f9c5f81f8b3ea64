"""Living in someone else's process: signals, forks, exit and idle threads."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from graphs import endless_loop

BUILD = Path(__file__).parents[2] / "build/dev"

PRELUDE = """
import os, sys, threading, time
import numpy as np
import ortolan
options = ortolan.SessionOptions()
options.intra_op_num_threads = 2
digits = ortolan.InferenceSession(sys.argv[1], options)
pictures = {"picture": np.random.default_rng(0).random((500, 1, 8, 8), np.float32)}
def keep_running():
    while True:
        digits.run(None, pictures)
"""


@pytest.fixture
def program(demo, tmp_path):
    """The command line of a script that has `digits`, and the file of an endless loop as sys.argv[2]."""
    (tmp_path / "loop.onnx").write_bytes(endless_loop().SerializeToString())
    return lambda script: [sys.executable, "-c", PRELUDE + script, demo / "digits.onnx", tmp_path / "loop.onnx"]


def output_of(arguments):
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_ctrl_c_interrupts_a_run_and_the_session_goes_on(program):
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
loop = ortolan.InferenceSession(sys.argv[2])
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    loop.run(None, {"turns": np.array(2**62)})
except KeyboardInterrupt:
    print(loop.run(None, {"turns": np.array(7)})[0])
"""
    assert output_of(program(script)) == "7"


def test_ctrl_c_interrupts_the_command(tmp_path):
    (tmp_path / "loop.onnx").write_bytes(endless_loop().SerializeToString())
    np.save(tmp_path / "turns.npy", np.array(2**62))
    arguments = [BUILD / "ortolan", "run", tmp_path / "loop.onnx", tmp_path / "turns.npy"]
    with subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT


def test_a_forked_child_uses_and_frees_a_model_that_other_threads_were_running(program):
    script = """
expected = digits.run(None, pictures)[0]
for _ in range(3):
    threading.Thread(target=keep_running, daemon=True).start()
own = ortolan.InferenceSession(sys.argv[1], options)
own.run(None, pictures)
statuses = set()
for _ in range(100):
    if (child := os.fork()) == 0:
        is_right = all(np.array_equal(each.run(None, pictures)[0], expected) for each in (digits, own))
        del digits, own
        os._exit(0 if is_right else 1)
    statuses.add(os.waitpid(child, 0)[1])
print(statuses)
"""
    assert output_of(program(script)) == "{0}"


@pytest.mark.parametrize("ending", ["", "import ctypes; ctypes.CDLL(None).exit(0)"])
def test_the_process_ends_cleanly_while_other_threads_run(program, ending):
    script = f"""
for _ in range(3):
    threading.Thread(target=keep_running, daemon=True).start()
loop = ortolan.InferenceSession(sys.argv[2])
threading.Thread(target=loop.run, args=[None, {{"turns": np.array(2**62)}}], daemon=True).start()
time.sleep(0.1)
print("ending", flush=True)
{ending}
"""
    for _ in range(3):
        assert output_of(program(script)) == "ending"


def test_idle_workers_sleep(program):
    script = """
def states():
    others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    return {open(f"/proc/self/task/{task}/stat").read().rsplit(")")[-1].split()[0] for task in others}
digits.run(None, pictures)
while states() != {"S"}:
    time.sleep(0.01)
print("asleep")
"""
    assert output_of(program(script)) == "asleep"


def test_the_thread_count_obeys_affinity(demo):
    core = min(os.sched_getaffinity(0))
    arguments = [BUILD / "ortolan", "bench", demo / "digits.onnx", "--seconds", "0", "--json"]
    report = subprocess.check_output(arguments, text=True, preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert json.loads(report)["resources"]["threads"] == 1


def test_the_library_stays_mapped_for_its_workers_after_dlclose():
    script = """
import _ctypes, sys
_ctypes.dlclose(_ctypes.dlopen(sys.argv[1]))
print("libortolan" in open("/proc/self/maps").read())
"""
    assert output_of([sys.executable, "-c", script, BUILD / "libortolan.so"]) == "True"
