"""Ortolan runs ONNX models, through ONNX Runtime's Python interface: `import ortolan as ort`."""

from ortolan._core import instruction_set
from ortolan._core import version as _version
from ortolan.descriptions import ModelMetadata, NodeArg
from ortolan.errors import ComputationError, Error, FileError, InvalidArgument, InvalidModel, OutOfMemory, Unsupported
from ortolan.options import ExecutionMode, GraphOptimizationLevel, SessionOptions
from ortolan.session import InferenceSession, get_available_providers, get_device

__version__ = _version()

__all__ = [
    "ComputationError",
    "Error",
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidModel",
    "ModelMetadata",
    "NodeArg",
    "OutOfMemory",
    "SessionOptions",
    "Unsupported",
    "get_available_providers",
    "get_device",
    "instruction_set",
]
