"""Ortolan's classes and exceptions, and the native helpers that the real package's tools need."""

import functools
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

from ortolan import *  # noqa: F403
from ortolan import Error
from ortolan.errors import NotImplemented as NotImplemented

_TOOL_PREFIXES = ("quantize_", "pack_", "get_shape_inference_function", "get_all_op", "schemadef", "opkernel")


class EPFail(Error):
    """Never raised, like the next three, but programs name them in `except` clauses."""


class EngineError(Error):
    pass


class NoModel(Error):
    pass


class ModelLoaded(Error):
    pass


@functools.cache
def _real_module() -> ModuleType | None:
    package, _, name = __name__.rpartition(".")
    spec = importlib.machinery.PathFinder.find_spec(name, sys.modules[package].__path__[1:])
    if spec is None or spec.loader is None:
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def __getattr__(name: str) -> Any:
    if name.startswith(_TOOL_PREFIXES) and (real := _real_module()):
        return getattr(real, name)
    raise AttributeError(f"Ortolan, which stands in for ONNX Runtime here, has no {name!r}")
