"""Providers, devices and memory: the CPU, and CUDA."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ortolan import _core
from ortolan.errors import Error, InvalidArgument, Unsupported

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"

ProviderOptions = Mapping[str, Any]
Provider = str | tuple[str, ProviderOptions]


def get_available_providers() -> list[str]:
    return [CUDA_PROVIDER, CPU_PROVIDER] if _core.is_cuda_installed() else [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CUDA_PROVIDER, CPU_PROVIDER]


def get_device() -> str:
    return "GPU" if _core.is_cuda_installed() else "CPU"


def is_gpu(device: str) -> bool:
    """Raises for a device that Ortolan does not offer."""
    if device.lower() not in ("cpu", "cuda"):
        raise Unsupported(f"Can't allocate memory on the {device} device: Ortolan has 'cpu' and 'cuda'")
    return device.lower() == "cuda"


def choose_providers(
    providers: Sequence[Provider] | None, options: Sequence[ProviderOptions] | None
) -> dict[str, dict[str, str]]:
    """Those that will run the model, with their options. One stands in for another only where the caller listed it."""
    listed = [providers] if isinstance(providers, str) else providers or [CPU_PROVIDER]
    if providers and options and len(options) != len(listed):
        raise InvalidArgument("'providers' and 'provider_options' should be the same length if both are given.")
    absence = ""
    for index, provider in enumerate(listed):
        name, given = (provider, options[index] if options else {}) if isinstance(provider, str) else provider
        settings = {key: str(int(value) if isinstance(value, bool) else value) for key, value in (given or {}).items()}
        reason = _reason_to_pass_over(name, settings)
        if not reason:
            if absence:
                warnings.warn(
                    f"{absence}. The model runs on the {'CPU' if name == CPU_PROVIDER else 'GPU'}.", stacklevel=3
                )
            return {name: settings, CPU_PROVIDER: {}}
        absence = f"{absence}. {reason}" if absence else reason
    raise Unsupported(f"{absence}. Add {CPU_PROVIDER!r} to the list, and the model runs on the CPU.")


def _reason_to_pass_over(name: str, settings: dict[str, str]) -> str:
    if name not in get_all_providers():
        available = ", ".join(get_available_providers())
        return f"Specified provider {name!r} is not in available provider names.Available providers: {available!r}"
    try:
        if name == CUDA_PROVIDER:
            _core.Settings().append_cuda(settings)
    except InvalidArgument:
        raise
    except Error as error:
        return f"Failed to create {name}: {error}"
    return ""


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    """Each of them chooses the CPU."""

    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class OrtMemoryInfo:
    def __init__(self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType) -> None:
        self.name = name
        self.allocator_type = allocator_type
        self.device_id = device_id
        self.mem_type = mem_type


def cpu_memory() -> OrtMemoryInfo:
    return OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """From a dict, or from `max_mem` and three tuning values, which have no effect. A `max_mem` of 0 is no limit."""

    def __init__(self, settings: int | Mapping[str, int], *tuning: int) -> None:
        self.max_mem = settings if isinstance(settings, int) else settings.get("max_mem", 0)


class OrtDevice:
    def __init__(self, kind: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU, device_id: int = 0) -> None:
        self._kind = kind
        self._id = device_id

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        return OrtDevice(OrtHardwareDeviceType.GPU, device_id) if is_gpu(ort_device_name) else OrtDevice()

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return self._kind


class OrtHardwareDevice:
    def __init__(self) -> None:
        self.type = OrtHardwareDeviceType.CPU
        self.vendor = ""
        self.vendor_id = 0
        self.device_id = 0
        self.metadata: dict[str, str] = {}


class OrtEpDevice:
    def __init__(self) -> None:
        self.ep_name = CPU_PROVIDER
        self.ep_vendor = "Ortolan"
        self.ep_metadata: dict[str, str] = {}
        self.ep_options: dict[str, str] = {}
        self.device = OrtHardwareDevice()


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]
