import enum
from collections.abc import Sequence
from os import PathLike
from typing import Any

class ErrorKind(enum.Enum):
    File = 0
    InvalidModel = 1
    Unsupported = 2
    InvalidArgument = 3
    Computation = 4
    OutOfMemory = 5

class Dimension:
    size: int | None
    name: str

class Port:
    name: str
    type: str
    dimensions: list[Dimension] | None
    parts: list[Port]
    is_optional: bool

class Metadata:
    producer: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    model_version: int
    warnings: list[str]
    custom: dict[str, str]

class Model:
    inputs: list[Port]
    outputs: list[Port]
    metadata: Metadata
    @staticmethod
    def from_file(file: str | PathLike[str], threads: int, rewrite: bool, /) -> Model: ...
    @staticmethod
    def from_bytes(data: bytes, threads: int, rewrite: bool, /) -> Model: ...
    def run(self, wanted: Sequence[str], feeds: dict[str, Any], /) -> list[Any]: ...

def version() -> str: ...
def instruction_set() -> str: ...
