"""Loading and running a model."""

import functools
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ortolan import _core
from ortolan.binding import IOBinding
from ortolan.descriptions import ModelMetadata, NodeArg
from ortolan.devices import (
    CUDA_PROVIDER,
    OrtEpDevice,
    OrtMemoryInfo,
    Provider,
    ProviderOptions,
    choose_providers,
    cpu_memory,
)
from ortolan.environment import WARNING_LEVEL, defaults
from ortolan.errors import InvalidArgument
from ortolan.options import RunOptions, SessionOptions
from ortolan.values import OrtValue

if TYPE_CHECKING:
    from concurrent.futures import Executor


@functools.cache
def _background(process_id: int) -> "Executor":
    """One for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor  # It would double the time that importing Ortolan takes.

    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="ortolan")


class InferenceSession:
    """A loaded model. Any number of threads may run it at once. Unpickling loads it again from its path or bytes.

    Its private attributes have the names of ONNX Runtime's, since applications read those.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **tuning: Any,
    ) -> None:
        if not isinstance(path_or_bytes, bytes | str | os.PathLike):
            raise TypeError(
                f"the model must be a path or bytes, not {type(path_or_bytes).__name__}; "
                "for a ModelProto, pass its SerializeToString()"
            )
        chosen = choose_providers(providers or (sess_options._providers if sess_options else None), provider_options)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = sess_options or SessionOptions()

        # The caller may go on to change its options, or its folder.
        self._recipe = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else os.path.abspath(path_or_bytes),
            self._sess_options._snapshot(),
        )
        settings = self._sess_options._settings()
        self._load(self._model_path or self._recipe[0], settings, chosen)
        self._inputs_meta = [NodeArg(port) for port in self._sess.inputs]
        self._outputs_meta = [NodeArg(port) for port in self._sess.outputs]
        self._model_meta = ModelMetadata(self._sess.metadata)
        for warning in self._sess.warnings if settings.log_level <= WARNING_LEVEL else []:
            warnings.warn(warning, stacklevel=2)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sess"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load(self._recipe[0], self._recipe[1]._settings(), self._provider_options)

    def _load(self, source: str | bytes, settings: _core.Settings, providers: dict[str, dict[str, str]]) -> None:
        if CUDA_PROVIDER in providers:
            settings.append_cuda(providers[CUDA_PROVIDER])
        self._sess = _core.Session(source, settings, defaults.core)
        self._provider_options: dict[str, dict[str, str]] = providers
        self._providers = list(providers)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Returns the named outputs, or all of them. Arrays are read in place, with the GIL released."""
        if isinstance(output_names, str):
            raise InvalidArgument(f"output_names must be a list, such as [{output_names!r}], or None for all outputs")
        if not isinstance(input_feed, dict):
            if not isinstance(input_feed, Mapping):
                names = [arg.name for arg in self._inputs_meta]
                raise InvalidArgument(f"input_feed must be a dict from the input names {names} to arrays")
            input_feed = dict(input_feed)
        return self._sess.run(output_names or (), input_feed, run_options, (), False)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread then calls `callback(outputs, user_data, error)`, with "" for no error."""
        feed = dict(input_feed)

        def run_and_call_back() -> None:
            try:
                outputs, message = InferenceSession.run(self, output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            try:
                callback(outputs, user_data, message)
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)

        _background(os.getpid()).submit(run_and_call_back)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(value) for value in InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        ]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self._sess, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [NodeArg(port) for port in self._sess.optional_inputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """Writes the profile, and returns the name of its file."""
        return self._sess.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._sess.profiling_start_time

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[ProviderOptions] | None = None
    ) -> None:
        chosen = choose_providers(providers, provider_options)
        if chosen != self._provider_options:
            self._load(self._recipe[0], self._recipe[1]._settings(), chosen)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [cpu_memory() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [cpu_memory() for _ in self._outputs_meta]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._inputs_meta]

    def enable_fallback(self) -> None:
        """A run that fails is an error: it is never tried again on another provider."""

    def disable_fallback(self) -> None:
        """A run that fails is an error: it is never tried again on another provider."""
