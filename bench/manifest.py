"""Valid inputs for a model, from its entry in the manifest.json of a folder of real models."""

from typing import Any

import numpy as np

Array = np.typing.NDArray[Any]


def make_input(rng: np.random.Generator, dtype: str, shape: list[int], fill: str, **settings: Any) -> Array:
    values: Array
    if fill == "uniform":
        values = rng.uniform(settings["low"], settings["high"], shape)
    elif fill == "randint":
        values = rng.integers(settings["low"], settings["high"], shape)
    elif fill == "choice":
        values = rng.choice(settings["values"], shape)
    else:
        values = np.broadcast_to(settings["value"], shape)
    return np.array(values, object if dtype == "string" else dtype)


def make_feeds(rng: np.random.Generator, entry: dict[str, Any]) -> dict[str, Array]:
    return {name: make_input(rng, **recipe) for name, recipe in entry["inputs"].items()}
