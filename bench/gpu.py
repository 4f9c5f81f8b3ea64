"""Build Ortolan, then check and time it on a GPU beside its peers: `python gpu.py [NAME...]`.

This Python needs what zoo.py does, with a PyTorch for CUDA, and CMake and nanobind. ONNX Runtime takes part if it has
its CUDA provider. The engines take turns, with TF32 off, and with inputs and outputs on the GPU. Eager PyTorch in
float32 gives the true outputs. A peer that disagrees is left out of that row; if Ortolan does, the status is 1.
"""

import argparse
import importlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1", ORTOLAN_CUDA="1")
import numpy as np
import onnxruntime
import torch
import zoo
from race import QUANTISED_SLACK, ROUND_SECONDS, ROUNDS, TOLERANCE, Array, worst_error

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
CUDA = "CUDAExecutionProvider"
NETWORKS = [
    *("squeezenet", "resnet50", "mobilenet_v3", "yolov8n", "yolov8s_seg", "superpoint"),
    *("minilm", "minilm_mixed", "vit_small", "whisper_encoder"),
]
WARM_UP_PASSES = 4  # Both kinds of CUDA graph are recorded by the third.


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


def build() -> ModuleType:
    settings = ["-DORTOLAN_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    subprocess.run(["cmake", "--preset", "release", *settings], cwd=ROOT, check=True)
    subprocess.run(["cmake", "--build", BUILD, "--parallel", str(os.cpu_count())], check=True)
    sys.path.insert(0, str(BUILD / "python"))
    return importlib.import_module("ortolan")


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
    torch.onnx.export(converted(net, dtype), arguments, file, **export.call_args.kwargs)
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
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)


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


def race(ortolan: ModuleType, case: Case, device: str) -> dict[str, Any]:
    torch.compiler.reset()
    compiled = torch.compile(case.net, mode="reduce-overhead", dynamic=False)
    contestants = {
        "ortolan": on_session(ortolan, case),
        "compiled": on_torch(compiled, case.feeds, device),
        "eager": on_torch(case.net, case.feeds, device),
    }
    if CUDA in onnxruntime.get_available_providers():
        contestants["onnxruntime"] = on_session(onnxruntime, case)

    errors = {}
    for engine, contestant in contestants.items():
        for _ in range(WARM_UP_PASSES):
            contestant.run()
        errors[engine] = worst_error([array.astype(np.float32) for array in contestant.outputs()], case.truth)
    tolerance = max(TOLERANCE, QUANTISED_SLACK * errors["eager"])
    agreeing = {engine: contestant for engine, contestant in contestants.items() if errors[engine] <= tolerance}
    return {
        "ms": milliseconds(agreeing),
        "errors": errors,
        "first_result_s": seconds_to_first_result(case),
        "reals_on_cpu": reals_on_cpu(case.file),
    }


def describe(row: dict[str, Any]) -> str:
    times, cells = row["ms"], []
    for engine, error in row["errors"].items():
        cells.append(f"{engine} {times[engine]:.4g} ms" if engine in times else f"{engine} WRONG by {error:.1e}")
        if engine != "ortolan" and {engine, "ortolan"} <= times.keys():
            cells[-1] += f" ({times[engine] / times['ortolan']:.2f}x)"
    cells.append(f"first result {row['first_result_s']:.2f} s")
    return ", ".join(cells + [f"{operators} ON THE CPU" for operators in row["reals_on_cpu"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=NETWORKS)
    parser.add_argument("--types", nargs="+", default=["float32", "float16"], choices=["float32", "float16"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--torch-device", default="cuda", help="`cpu` tries this script on the emulator")
    parser.add_argument("--json", type=Path, help="write every figure here")
    args = parser.parse_args()
    ortolan = build()
    warnings.filterwarnings("ignore")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    rows = {}
    for name, type_name, batch in itertools.product(args.names, args.types, args.batches):
        label = f"{name} {type_name} x{batch}"
        with tempfile.TemporaryDirectory() as folder:
            case = prepare(name, batch, getattr(torch, type_name), args.torch_device, Path(folder, "model.onnx"))
            rows[label] = race(ortolan, case, args.torch_device)
        print(f"{label:28}", describe(rows[label]), flush=True)
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1))
    sys.exit(any("ortolan" not in row["ms"] or row["reals_on_cpu"] for row in rows.values()))


if __name__ == "__main__":
    main()
