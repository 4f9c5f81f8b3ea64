import enum
from collections.abc import Sequence
from os import PathLike
from typing import Any

ONNXRUNTIME_RELEASE: str

class ErrorKind(enum.Enum):
    File = 0
    NotAModel = 1
    InvalidModel = 2
    Unsupported = 3
    InvalidArgument = 4
    Computation = 5
    OutOfMemory = 6
    Stopped = 7

class Dimension:
    size: int | None
    name: str

class Port:
    name: str
    type: str
    dimensions: list[Dimension] | None

class Metadata:
    producer: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    model_version: int | None
    custom: dict[str, str]

class Environment:
    def set_global_threads(self, threads: int, /) -> None: ...
    def share_allocator(self, limit: int, /) -> None: ...

class Settings:
    threads: int
    rewrite: bool
    sizes: dict[str, int]
    sizes_by_denotation: dict[str, int]
    seed: int | None
    uses_global_threads: bool
    profile_prefix: str | None
    optimized_model_path: str
    log_level: int
    log_id: str
    def cancel_load(self) -> None: ...
    def add_config(self, key: str, value: str, /) -> None: ...
    def append_cuda(self, settings: dict[str, str], /) -> None: ...
    def add_library(self, path: str | PathLike[str], /) -> None: ...
    def add_weight(self, name: str, array: Any, /) -> None: ...

class RunOptions:
    terminate: bool
    log_severity_level: int
    log_verbosity_level: int
    logid: str
    def _add_config(self, key: str, value: str) -> None: ...

class Session:
    inputs: list[Port]
    optional_inputs: list[Port]
    outputs: list[Port]
    metadata: Metadata
    warnings: list[str]
    profiling_start_time: int
    def __init__(self, source: bytes | str, settings: Settings, environment: Environment, /) -> None: ...
    def end_profiling(self) -> str: ...
    def run(
        self,
        names: Sequence[str],
        feeds: dict[str, Any],
        options: RunOptions | None,
        buffers: tuple[Any, ...],
        keeps_outputs_on_device: bool,
        /,
    ) -> list[Any]: ...

class GpuArray:
    element_type: int
    shape: list[int]
    nbytes: int
    address: int
    @staticmethod
    def empty(element_type: int, shape: Sequence[int], device_id: int, /) -> GpuArray: ...
    @staticmethod
    def at(address: int, element_type: int, shape: Sequence[int], device_id: int, /) -> GpuArray: ...
    @staticmethod
    def from_dlpack(source: object, /) -> GpuArray: ...
    def numpy(self) -> Any: ...
    def assign(self, source: object, /) -> None: ...
    def __dlpack__(self, **options: Any) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def is_cuda_installed() -> bool: ...
def version() -> str: ...
def instruction_set() -> str: ...
