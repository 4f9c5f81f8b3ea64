"""What a session tells about its model, in ONNX Runtime's spelling."""

from ortolan import _core

_ONNX_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}


def _element_name(port: _core.Port) -> str:
    return _ONNX_TYPE_NAMES.get(port.type, port.type.replace("_", ""))


def _type_name(port: _core.Port) -> str:
    if port.type == "sequence":
        name = f"seq({_type_name(port.parts[0])})"
    elif port.type == "map":
        name = f"map({_element_name(port.parts[0])},{_type_name(port.parts[1])})" if port.parts else "map"
    else:
        name = f"tensor({_element_name(port)})"
    return f"optional({name})" if port.is_optional else name


def _size_or_name(dimension: _core.Dimension) -> int | str | None:
    if dimension.size is not None:
        return dimension.size
    return dimension.name or None


class NodeArg:
    """An input or output. Each entry of `shape` is a size, the name of a free axis, or None."""

    def __init__(self, port: _core.Port) -> None:
        self.name = port.name
        self.type = _type_name(port)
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
        self.version = metadata.model_version
        self.custom_metadata_map = metadata.custom
