"""What a session tells about its model, in ONNX Runtime's spelling."""

from ortolan import _core

_UNSET_VERSION = 2**63 - 1


def _size_or_name(dimension: _core.Dimension) -> int | str | None:
    if dimension.size is not None:
        return dimension.size
    return dimension.name or None


class NodeArg:
    """An input or output. Each entry of `shape` is a size, the name of a free axis, or None."""

    def __init__(self, port: _core.Port) -> None:
        self.name = port.name
        self.type = port.type
        self.shape = [_size_or_name(dimension) for dimension in port.dimensions or []]

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape!r})"


class ModelMetadata:
    """The descriptive fields of the model's file."""

    def __init__(self, metadata: _core.Metadata) -> None:
        self.producer_name = metadata.producer
        self.domain = metadata.domain
        self.description = metadata.description
        self.graph_name = metadata.graph_name
        self.graph_description = metadata.graph_description
        self.version = _UNSET_VERSION if metadata.model_version is None else metadata.model_version
        self.custom_metadata_map = metadata.custom
