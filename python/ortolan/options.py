"""How a session or a run is set up, under ONNX Runtime's names."""

import copy
import enum
import os
from collections.abc import Sequence

from ortolan import _core
from ortolan.devices import (
    CPU_PROVIDER,
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    ProviderOptions,
    choose_providers,
)
from ortolan.environment import defaults
from ortolan.errors import InvalidArgument
from ortolan.values import OrtValue


class GraphOptimizationLevel(enum.IntEnum):
    """ORT_DISABLE_ALL runs every node as written; any other level turns all rewrites on."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Either way, nodes run one after another and each uses all threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Any of them runs nodes in the model's order."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Config:
    """Settings by string, under ONNX Runtime's limits."""

    def __init__(self) -> None:
        self.entries: dict[str, str] = {}

    def add(self, key: str, value: str) -> None:
        _core.Settings().add_config(key, value)
        self.entries[key] = value

    def get(self, key: str) -> str:
        if key not in self.entries:
            raise RuntimeError(f"the options do not have configuration with key: {key}")
        return self.entries[key]


class SessionOptions:
    """Setting a name that is not listed is an AttributeError, so an option that matters is never silently lost."""

    __slots__ = (
        "__weakref__",
        "_config",
        "_libraries",
        "_load_is_canceled",
        "_providers",
        "_sizes",
        "_sizes_by_denotation",
        "_weights",
        "enable_cpu_mem_arena",
        "enable_mem_pattern",
        "enable_mem_reuse",
        "enable_profiling",
        "execution_mode",
        "execution_order",
        "graph_optimization_level",
        "inter_op_num_threads",
        "intra_op_num_threads",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "optimized_model_filepath",
        "profile_file_prefix",
        "use_deterministic_compute",
        "use_per_session_threads",
    )

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.use_per_session_threads = True
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.optimized_model_filepath = ""
        self.enable_profiling = False
        self.profile_file_prefix = "onnxruntime_profile_"
        self.log_severity_level = -1
        self.logid = ""

        # These tune parts of ONNX Runtime that Ortolan does not have.
        self.inter_op_num_threads = 0
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.enable_cpu_mem_arena = True
        self.enable_mem_pattern = True
        self.enable_mem_reuse = True
        self.log_verbosity_level = 0
        self.use_deterministic_compute = False

        self._config = _Config()
        self._sizes: dict[str, int] = {}
        self._sizes_by_denotation: dict[str, int] = {}
        self._weights: dict[str, OrtValue] = {}
        self._libraries: list[str] = []
        self._providers: list[tuple[str, ProviderOptions]] = []
        self._load_is_canceled = False

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._config.add(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._config.get(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation[denotation] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the model's weight of that name."""
        if name in self._weights:
            raise InvalidArgument(f"An OrtValue for this name has already been added: {name}")
        self._weights[name] = value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """The same, with copies of the values."""
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, OrtValue(value.numpy().copy()))

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        _core.Settings().add_library(path)  # So that a wrong path is reported here.
        self._libraries.append(os.fspath(path))

    def set_load_cancellation_flag(self, value: bool) -> None:
        self._load_is_canceled = value

    def add_provider(self, provider_name: str, provider_options: ProviderOptions) -> None:
        choose_providers([provider_name], [provider_options])
        self._providers.append((provider_name, dict(provider_options)))

    def add_provider_for_devices(self, ep_devices: Sequence[OrtEpDevice], provider_options: ProviderOptions) -> None:
        for device in ep_devices:
            self.add_provider(device.ep_name, provider_options)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        self._providers.append((CPU_PROVIDER, {}))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def _snapshot(self) -> "SessionOptions":
        """A copy that shares only the weights' arrays."""
        return copy.deepcopy(self, {id(weight): weight for weight in self._weights.values()})

    def _settings(self) -> _core.Settings:
        settings = _core.Settings()
        settings.threads = max(self.intra_op_num_threads, 0)
        settings.uses_global_threads = not self.use_per_session_threads
        settings.rewrite = self.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.sizes = self._sizes
        settings.sizes_by_denotation = self._sizes_by_denotation
        settings.seed = defaults.seed
        settings.optimized_model_path = os.fspath(self.optimized_model_filepath)
        settings.log_level = self.log_severity_level if self.log_severity_level >= 0 else defaults.log_level
        settings.log_id = self.logid
        if self.enable_profiling:
            settings.profile_prefix = os.fspath(self.profile_file_prefix)
        if self._load_is_canceled:
            settings.cancel_load()
        for key, value in self._config.entries.items():
            settings.add_config(key, value)
        for name, weight in self._weights.items():
            settings.add_weight(name, weight)
        for path in self._libraries:
            settings.add_library(path)
        return settings


class RunOptions(_core.RunOptions):
    """Setting `terminate`, from any thread, ends the runs that use these options."""

    def __init__(self) -> None:
        super().__init__()
        self.only_execute_path_to_fetches = False
        self._config = _Config()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add_config(key, value)
        self._config.add(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._config.get(key)
