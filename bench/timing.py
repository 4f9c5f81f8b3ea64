"""The time of one run beside ONNX Runtime's, in one process. Import this before NumPy, whose threads it turns off."""

import os
import time
import timeit
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
import onnxruntime

import ortolan

ROUNDS, ROUND_SECONDS, PAUSE_SECONDS = 5, 0.01, 0.05
HEADING = f"{'Ortolan':>11}{'ORT':>11}{'ratio':>7}"


@dataclass
class Microseconds:
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        return f"{self.ours:11.1f}{self.theirs:11.1f}{self.ratio:7.2f}"


def best_round(engine: ModuleType, model: bytes | str, feeds: dict[str, Any], threads: int) -> float:
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = engine.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    timer = timeit.Timer(partial(session.run, None, feeds))
    time.sleep(PAUSE_SECONDS)  # Lets the other engine's threads stop spinning.
    count = int(ROUND_SECONDS / min(timer.repeat(3, 1))) + 1
    return min(timer.repeat(ROUNDS, count)) / count * 1e6


def compare(model: bytes | str, feeds: dict[str, Any], threads: int) -> Microseconds:
    return Microseconds(*(best_round(engine, model, feeds, threads) for engine in (ortolan, onnxruntime)))
