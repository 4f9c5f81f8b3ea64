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


class Stopped(Error, RuntimeError):
    """The run's `terminate` flag was set, or its timeout passed."""


# ONNX Runtime's names. It raises Fail for many causes, so that one catches everything.
Fail = Error
NoSuchFile = FileError
InvalidProtobuf = InvalidGraph = InvalidModel
NotImplemented = Unsupported
RuntimeException = ComputationError

_CLASSES = {
    ErrorKind.File: FileError,
    ErrorKind.NotAModel: InvalidModel,
    ErrorKind.InvalidModel: InvalidModel,
    ErrorKind.Unsupported: Unsupported,
    ErrorKind.InvalidArgument: InvalidArgument,
    ErrorKind.Computation: ComputationError,
    ErrorKind.OutOfMemory: OutOfMemory,
    ErrorKind.Stopped: Stopped,
}

_CODE_NAMES = {
    1: "FAIL",
    2: "INVALID_ARGUMENT",
    3: "NO_SUCHFILE",
    6: "RUNTIME_EXCEPTION",
    7: "INVALID_PROTOBUF",
    9: "NOT_IMPLEMENTED",
    10: "INVALID_GRAPH",
    12: "MODEL_LOAD_CANCELED",
}

# True once the package stands in for `onnxruntime`, whose programs may match on the words of its messages.
quotes_onnxruntime = False


def from_core(kind: ErrorKind, explanation: str, code: int, phrase: str) -> Error:
    """The exception for an error of the C++ engine, which calls this."""
    start = f"[ONNXRuntimeError] : {code} : {_CODE_NAMES.get(code, 'FAIL')} : {phrase}" if quotes_onnxruntime else ""
    return _CLASSES[kind](start + explanation)
