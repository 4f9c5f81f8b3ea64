"""Build Ortolan, then check and time it on a GPU beside its peers: `python gpu.py [NAME...]`.

This Python needs what zoo.py does, with a PyTorch for CUDA, and CMake and nanobind. ONNX Runtime takes part if it has
its CUDA provider. The engines take turns, with TF32 off, and with inputs and outputs on the GPU. Eager PyTorch in
float32 gives the true outputs. A peer that disagrees is left out of that row; if Ortolan does, the status is 1.
Compiling takes PyTorch a minute a row, so several rows get ready at once. Each is then timed while the others sleep.
"""

import argparse
import copy
import importlib
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1")
os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", CUDNN_CONV_WSCAP_DBG="4096")  # Rows share the machine.
import numpy as np
import onnxruntime
import torch
import zoo
from race import QUANTISED_SLACK, ROUNDS, TOLERANCE, Array, worst_error

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
CUDA = "CUDAExecutionProvider"
NETWORKS = [
    *("squeezenet", "resnet50", "mobilenet_v3", "yolov8n", "yolov8s_seg", "superpoint"),
    *("minilm", "minilm_mixed", "vit_small", "whisper_encoder"),
]
WARM_UP_PASSES = 4  # Both kinds of CUDA graph are recorded by the third.
ROUND_SECONDS = 0.04

all_are_ready: Barrier
turn: Lock


@dataclass
class Case:
    net: torch.nn.Module
    feeds: list[zoo.Feed]
    file: Path
    truth: list[Array]


@dataclass
class Contestant:
    """Each of these runs all feeds, and returns when the GPU is done."""

    run: Callable[[], object]
    outputs: Callable[[], list[Array]]


def build() -> None:
    settings = ["-DORTOLAN_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    subprocess.run(["cmake", "--preset", "release", *settings], cwd=ROOT, check=True)
    subprocess.run(["cmake", "--build", BUILD, "--parallel", str(os.cpu_count())], check=True)


def on_torch(net: Callable[..., Any], feeds: list[zoo.Feed], device: str) -> Contestant:
    def run() -> None:
        for feed in feeds:
            net(*feed.values())
            torch.get_device_module(device).synchronize()

    def outputs() -> list[Array]:
        arrays = []
        for feed in feeds:
            result = net(*feed.values())
            arrays += [tensor.cpu().numpy() for tensor in (result if isinstance(result, tuple) else [result])]
        return arrays

    return Contestant(run, outputs)


def on_session(engine: ModuleType, case: Case) -> Contestant:
    session = engine.InferenceSession(str(case.file), providers=[(CUDA, {"use_tf32": 0})])
    if session.get_providers()[0] != CUDA:
        raise RuntimeError(f"{engine.__name__} fell back to the CPU")
    bindings = [session.io_binding() for _ in case.feeds]
    for binding, feed in zip(bindings, case.feeds, strict=True):
        for name, tensor in feed.items():
            binding.bind_ortvalue_input(name, engine.OrtValue.ortvalue_from_numpy(tensor.cpu().numpy(), "cuda", 0))
        for output in session.get_outputs():
            binding.bind_output(output.name, "cuda")

    def run() -> None:
        for binding in bindings:
            session.run_with_iobinding(binding)

    return Contestant(run, lambda: [array for binding in bindings for array in binding.copy_outputs_to_cpu()])


def converted(net: torch.nn.Module, dtype: torch.dtype) -> torch.nn.Module:
    """YOLO keeps its grid in plain attributes, which `to` passes over."""
    for layer in net.modules():
        for name, value in vars(layer).items():
            if torch.is_tensor(value) and value.is_floating_point():
                setattr(layer, name, value.to(dtype))
    return net.to(dtype)


def prepare(name: str, batch: int, dtype: torch.dtype, device: str, file: Path) -> Case:
    # The zoo gives out only files, so the network is caught on its way to the exporter.
    torch.manual_seed(0)
    with mock.patch.object(torch.onnx, "export") as export:
        feeds = zoo.MODELS[name](file)
    net, example, _ = export.call_args.args

    def placed(tensor: torch.Tensor, real: torch.dtype) -> torch.Tensor:
        return torch.cat([tensor] * batch).to(device, real if tensor.is_floating_point() else None)

    def feeds_in(real: torch.dtype) -> list[zoo.Feed]:
        return [{key: placed(tensor, real) for key, tensor in feed.items()} for feed in feeds]

    truth = on_torch(net.to(device), feeds_in(torch.float32), device).outputs()
    arguments = tuple(placed(tensor, dtype) for tensor in example)
    exported = converted(net, dtype)
    if dtype != torch.float32 and isinstance(exported, zoo.Hidden):
        # With PyTorch's own attention, the exporter writes a float32 mask, and all that follows it in float32.
        exported = copy.deepcopy(exported)
        exported.net.set_attn_implementation("eager")
    torch.onnx.export(exported, arguments, file, **export.call_args.kwargs)
    return Case(net, feeds_in(dtype), file, truth)


def milliseconds(contestants: dict[str, Contestant]) -> dict[str, float]:
    medians: dict[str, list[float]] = {engine: [] for engine in contestants}
    for _, (engine, contestant) in itertools.product(range(ROUNDS), contestants.items()):
        times: list[float] = []
        while sum(times) < ROUND_SECONDS:
            start = time.perf_counter()
            contestant.run()
            times.append(time.perf_counter() - start)
        medians[engine].append(statistics.median(times) * 1e3)
    return {engine: statistics.median(values) for engine, values in medians.items()}


def command(verb: str, file: Path, *arguments: str | Path) -> Any:
    words = [BUILD / "ortolan", verb, file, *arguments, "--device", "cuda", "--json"]
    as_on_first_use = os.environ | {"CUDA_CACHE_DISABLE": "1"}
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, env=as_on_first_use, check=True).stdout)


def seconds_to_first_result(case: Case) -> float:
    """Of a whole process, since this one has NVIDIA's libraries open already."""
    feed = case.file.with_suffix(".npz")
    np.savez(feed, **{name: tensor.cpu().numpy() for name, tensor in case.feeds[0].items()})
    start = time.perf_counter()
    command("run", case.file, feed)
    return time.perf_counter() - start


def reals_on_cpu(file: Path) -> list[str]:
    plan = command("inspect", file, "--plan")["plan"]
    return [node["operators"] for node in plan if node["device"] == "cpu" and "float" in node["results"]]


def warmed_up(case: Case, device: str) -> dict[str, Contestant]:
    compiled = torch.compile(case.net, mode="reduce-overhead", dynamic=False)
    contestants = {
        "ortolan": on_session(importlib.import_module("ortolan"), case),
        "compiled": on_torch(compiled, case.feeds, device),
        "eager": on_torch(case.net, case.feeds, device),
    }
    if CUDA in onnxruntime.get_available_providers():
        contestants["onnxruntime"] = on_session(onnxruntime, case)
    for contestant, _ in itertools.product(contestants.values(), range(WARM_UP_PASSES)):
        contestant.run()
    return contestants


def join_wave(barrier: Barrier, lock: Lock) -> None:
    global all_are_ready, turn
    all_are_ready, turn = barrier, lock
    sys.path.insert(0, str(BUILD / "python"))
    warnings.filterwarnings("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True


def race(name: str, type_name: str, batch: int, device: str, file: Path) -> dict[str, Any]:
    """In a process of its own, which stays until the whole wave is timed, since ending one disturbs the GPU."""
    try:
        case = prepare(name, batch, getattr(torch, type_name), device, file)
        torch.cuda.empty_cache()
        contestants = warmed_up(case, device)
        errors = {
            engine: worst_error([array.astype(np.float32) for array in contestant.outputs()], case.truth)
            for engine, contestant in contestants.items()
        }
        row: dict[str, Any] = {"errors": errors, "reals_on_cpu": reals_on_cpu(file)}
        torch.cuda.empty_cache()
    finally:
        all_are_ready.wait()
    tolerance = max(TOLERANCE, QUANTISED_SLACK * errors["eager"])
    with turn:
        row["ms"] = milliseconds({engine: each for engine, each in contestants.items() if errors[engine] <= tolerance})
        if batch == 1:
            row["first_result_s"] = seconds_to_first_result(case)
    return row


def race_wave(wave: list[tuple[str, str, int]], device: str) -> dict[str, dict[str, Any]]:
    forks = multiprocessing.get_context("fork")
    shared = (forks.Barrier(len(wave)), forks.Lock())
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(len(wave), forks, join_wave, shared) as pool:
        futures = {
            "{} {} x{}".format(*row): pool.submit(race, *row, device, Path(folder, f"{number}.onnx"))
            for number, row in enumerate(wave)
        }
    return {label: {"failure": repr(f.exception())} if f.exception() else f.result() for label, f in futures.items()}


def describe(row: dict[str, Any]) -> str:
    if "failure" in row:
        return f"FAILED: {row['failure']}"
    times, cells = row["ms"], []
    for engine, error in row["errors"].items():
        cells.append(f"{engine} {times[engine]:.4g} ms" if engine in times else f"{engine} WRONG by {error:.1e}")
        if engine != "ortolan" and {engine, "ortolan"} <= times.keys():
            cells[-1] += f" ({times[engine] / times['ortolan']:.2f}x)"
    if "first_result_s" in row:
        cells.append(f"first result {row['first_result_s']:.2f} s")
    return ", ".join(cells + [f"{operators} ON THE CPU" for operators in row["reals_on_cpu"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=NETWORKS)
    parser.add_argument("--types", nargs="+", default=["float32", "float16"], choices=["float32", "float16"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--torch-device", default="cuda", help="`cpu` tries this script on the emulator")
    parser.add_argument("--json", type=Path, help="write every figure here")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many rows get ready at once")
    args = parser.parse_args()
    build()

    wanted = list(itertools.product(args.batches, args.types, args.names))
    wave_count = -(-len(wanted) // args.jobs)
    rows = {}
    for first in range(wave_count):  # Each wave gets its share of the large batches.
        wave = [(name, type_name, batch) for batch, type_name, name in wanted[first::wave_count]]
        for label, row in race_wave(wave, args.torch_device).items():
            rows[label] = row
            print(f"{label:28}", describe(row), flush=True)
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1))
    sys.exit(any("ortolan" not in row.get("ms", {}) or row["reals_on_cpu"] for row in rows.values()))


if __name__ == "__main__":
    main()
