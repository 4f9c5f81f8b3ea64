"""Export more forests, recurrent layers and quantised networks for race.py: `python variants.py DIR [NAME...]`.

A name that ends in `_row` is the forest before it, asked about a single row.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import architectures
import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
import torch
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from torch import nn
from zoo import Builder, Feed, export, main, quantize_dynamic, quantize_static, squeezenet, table

TRAINING_ROWS, BATCH, COLUMNS = 10000, 2000, 30
BOOSTING = {"verbose": -1, "random_state": 0}
Table = Callable[[int], tuple[Any, Any]]


def numbers(rows: int) -> tuple[Any, Any]:
    return table(rows, COLUMNS)


def classes(rows: int) -> tuple[Any, Any]:
    x, y = numbers(rows)
    return x, np.argsort(np.argsort(y)) * 20 // rows


def with_gaps(rows: int) -> tuple[Any, Any]:
    x, y = numbers(rows)
    return np.where(np.random.rand(*x.shape) < 0.2, np.float32("nan"), x), y


def categories(rows: int) -> tuple[Any, Any]:
    x, y = numbers(rows)
    return np.floor(np.clip(x + 2, 0, 3.9) * 4), y


FORESTS: dict[str, tuple[Any, Table, dict[str, Any]]] = {
    "shallow": (lightgbm.LGBMRegressor(n_estimators=300, max_depth=4, **BOOSTING), numbers, {}),
    "boosted": (lightgbm.LGBMRegressor(n_estimators=500, num_leaves=63, **BOOSTING), numbers, {}),
    "boosted_classes": (lightgbm.LGBMClassifier(n_estimators=30, **BOOSTING), classes, {}),
    "missing": (lightgbm.LGBMRegressor(n_estimators=300, **BOOSTING), with_gaps, {}),
    "categorical": (
        lightgbm.LGBMRegressor(n_estimators=200, num_leaves=15, max_cat_threshold=4, **BOOSTING),
        categories,
        {"categorical_feature": list(range(0, COLUMNS, 3))},
    ),
    "deep": (ensemble.RandomForestRegressor(50, max_features="sqrt"), numbers, {}),
    # Whole votes over a power of two add up exactly in any order, so engines agree on the label where classes tie.
    "deep_classes": (ensemble.RandomForestClassifier(64, max_samples=0.3), classes, {}),
    "pruned_classes": (ensemble.RandomForestClassifier(100, max_depth=7), classes, {}),
}


@cache
def trained(name: str) -> Any:
    estimator, source, options = FORESTS[name]
    x, y = source(TRAINING_ROWS)
    estimator.fit(x, y, **options)
    if isinstance(estimator, lightgbm.LGBMModel):
        ports = [("X", FloatTensorType([None, COLUMNS]))]
        converted = onnxmltools.convert_lightgbm(estimator, initial_types=ports, zipmap=False)
        converted.graph.output[0].type.tensor_type.shape.dim[0].Clear()  # ONNX Runtime would warn at every run.
        return converted
    return skl2onnx.to_onnx(estimator, x[:1], options={"zipmap": False} if source is classes else None)


def forest(name: str, rows: int, path: Path) -> list[Feed]:
    path.write_bytes(trained(name).SerializeToString())
    return [{"X": FORESTS[name][1](rows)[0]}]


def recurrent(kind: Any, steps: int, batch: int, hidden: int, path: Path) -> list[Feed]:
    """A few steps are part of a stream, and carry their state in and out; a long sequence is read both ways."""
    is_stream = steps < 10

    class Layer(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.layer = kind(hidden, hidden, bidirectional=not is_stream)

        def forward(self, x: torch.Tensor, *states: torch.Tensor) -> Any:
            if not is_stream:
                return self.layer(x)[0]
            return self.layer(x, states if kind is nn.LSTM else states[0])[1]

    states = [] if not is_stream else ["h", "c"] if kind is nn.LSTM else ["h"]
    feed = {name: torch.randn(steps if name == "x" else 1, batch, hidden) for name in ["x", *states]}
    return export(path, Layer(), feed, [f"next_{name}" for name in states] or ["y"])


def statically_quantized(build: Builder, path: Path) -> list[Feed]:
    return quantize_static(path, build(path))


def distilbert_int8(path: Path) -> list[Feed]:
    feeds = architectures.distilbert(path)
    quantize_dynamic(path)
    return feeds


MODELS: dict[str, Builder] = {
    "distilbert_int8": distilbert_int8,
    "squeezenet_int8": partial(statically_quantized, squeezenet),
}
for name in ["mobilenet_v2", "resnet18"]:
    MODELS[f"{name}_int8"] = partial(statically_quantized, architectures.MODELS[name])
for name in FORESTS:
    MODELS[name] = partial(forest, name, BATCH)
    MODELS[f"{name}_row"] = partial(forest, name, 1)
for name, kind in [("lstm", nn.LSTM), ("gru", nn.GRU)]:
    MODELS[f"{name}_step"] = partial(recurrent, kind, 1, 1, 128)
    MODELS[f"{name}_chunk"] = partial(recurrent, kind, 8, 1, 256)
    MODELS[f"{name}_narrow"] = partial(recurrent, kind, 1000, 1, 48)
    MODELS[f"{name}_wide"] = partial(recurrent, kind, 300, 1, 256)
    MODELS[f"{name}_batch"] = partial(recurrent, kind, 100, 16, 128)

if __name__ == "__main__":
    main(MODELS)
