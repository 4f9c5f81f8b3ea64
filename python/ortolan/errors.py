"""What Ortolan raises. Each class is also the built-in exception that fits it."""

from ortolan._core import ErrorKind


class Error(Exception):
    """Any failure. The message names the cause in the model's own terms."""


class FileError(Error, OSError):
    """A file is missing or cannot be read."""


class InvalidModel(Error, ValueError):
    """The bytes are not a valid ONNX model."""


class Unsupported(Error, NotImplementedError):
    """The model is valid, but uses something that Ortolan lacks."""


class InvalidArgument(Error, ValueError):
    """The caller passed a wrong name, type, shape or option."""


class ComputationError(Error, RuntimeError):
    """A node cannot compute with the shapes or values that reached it."""


class OutOfMemory(Error, MemoryError):
    """A tensor does not fit in memory."""


_CLASSES = {
    ErrorKind.File: FileError,
    ErrorKind.InvalidModel: InvalidModel,
    ErrorKind.Unsupported: Unsupported,
    ErrorKind.InvalidArgument: InvalidArgument,
    ErrorKind.Computation: ComputationError,
    ErrorKind.OutOfMemory: OutOfMemory,
}


def from_core(kind: ErrorKind, message: str) -> Error:
    """The exception for an error of the C++ engine, which calls this."""
    return _CLASSES[kind](message)
