"""Settings for the whole process."""

import os
from collections.abc import Mapping

from ortolan import _core
from ortolan.devices import OrtArenaCfg, OrtMemoryInfo, get_available_providers, is_gpu
from ortolan.errors import InvalidArgument

WARNING_LEVEL = 2


class _Defaults:
    """What each new session starts from."""

    core = _core.Environment()
    log_level = WARNING_LEVEL
    seed: int | None = None


defaults = _Defaults()


def set_default_logger_severity(severity: int) -> None:
    """From 0, verbose, to 4, fatal. Above 2, warnings about models are not shown."""
    if not 0 <= severity <= 4:
        raise InvalidArgument(f"Invalid logging severity {severity}. 0:Verbose, 1:Info, 2:Warning, 3:Error, 4:Fatal")
    defaults.log_level = severity


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect, as in ONNX Runtime's release builds."""


def set_seed(seed: int) -> None:
    """Seeds the random operators of later sessions, where the model does not."""
    defaults.seed = seed


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """The thread count of sessions that have `use_per_session_threads` off."""
    defaults.core.set_global_threads(intra_op_num_threads)


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena_config: OrtArenaCfg | None = None) -> None:
    """Sessions with the entry `session.use_env_allocators` then share its `max_mem`."""
    if is_gpu(memory_info.name):
        return  # Each session plans its own memory there.
    defaults.core.share_allocator(arena_config.max_mem if arena_config else 0)


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: Mapping[str, str], arena_config: OrtArenaCfg | None = None
) -> None:
    if provider not in get_available_providers():
        raise InvalidArgument(f"{provider} is not available, so it has no allocator")
    create_and_register_allocator(memory_info, arena_config)


def enable_telemetry_events() -> None:
    """Ortolan has no telemetry."""


def disable_telemetry_events() -> None:
    """Ortolan has no telemetry."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Running on the CPU needs no further libraries."""


def has_collective_ops() -> bool:
    return False


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface this is."""
    return _core.ONNXRUNTIME_RELEASE


def get_build_info() -> str:
    return f"Ortolan {_core.version()} ({_core.instruction_set()}), standing in for ONNX Runtime {get_version_string()}"


def stand_in_folder() -> str:
    """With this folder on PYTHONPATH, `import onnxruntime` gives Ortolan."""
    return os.path.join(os.path.dirname(__file__), "stand_in")


def drop_in_folder() -> str:
    """Where the wheel has the library that takes the place of libonnxruntime.so."""
    return os.path.join(os.path.dirname(__file__), "lib", "ortolan", "drop-in")
