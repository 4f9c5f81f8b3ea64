"""Loading and running a model."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ortolan import _core
from ortolan.descriptions import ModelMetadata, NodeArg
from ortolan.errors import InvalidArgument, Unsupported
from ortolan.options import GraphOptimizationLevel, SessionOptions

_CPU = "CPUExecutionProvider"

Provider = str | tuple[str, Mapping[str, Any]]


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def _check_providers(providers: Sequence[Provider] | None) -> None:
    """The CPU stands in for a missing provider only where the caller listed it."""
    if isinstance(providers, str):
        providers = [providers]
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers or [_CPU]]
    if _CPU not in names:
        raise Unsupported(f"none of the providers {names} is available; add {_CPU!r} to run on the CPU")
    if names[0] != _CPU:
        warnings.warn(f"provider {names[0]!r} is not available, so the model runs on the CPU", stacklevel=3)


class InferenceSession:
    """A loaded model. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        _check_providers(providers)
        self._sess_options = sess_options or SessionOptions()
        threads = self._sess_options.intra_op_num_threads
        rewrite = self._sess_options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        if isinstance(path_or_bytes, bytes):
            self._model = _core.Model.from_bytes(path_or_bytes, threads, rewrite)
        elif isinstance(path_or_bytes, str | os.PathLike):
            self._model = _core.Model.from_file(path_or_bytes, threads, rewrite)
        else:
            raise TypeError(
                f"the model must be a path or bytes, not {type(path_or_bytes).__name__}; "
                "for a ModelProto, pass its SerializeToString()"
            )
        for warning in self._model.metadata.warnings:
            warnings.warn(warning, stacklevel=2)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[Any]:
        """Returns the named outputs, or all of them. Arrays are read in place, with the GIL released."""
        if isinstance(output_names, str):
            raise InvalidArgument(f"output_names must be a list, such as [{output_names!r}], or None for all outputs")
        if not isinstance(input_feed, dict):
            if not isinstance(input_feed, Mapping):
                names = [arg.name for arg in self.get_inputs()]
                raise InvalidArgument(f"input_feed must be a dict from the input names {names} to arrays")
            input_feed = dict(input_feed)
        return self._model.run(output_names or (), input_feed)

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg(port) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._model.metadata)

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_session_options(self) -> SessionOptions:
        return self._sess_options
