"""Providers, devices and memory, of which there is one each: the CPU."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ortolan.errors import InvalidArgument, Unsupported

CPU_PROVIDER = "CPUExecutionProvider"

ProviderOptions = Mapping[str, Any]
Provider = str | tuple[str, ProviderOptions]


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def require_cpu(device: str) -> None:
    if device.lower() != "cpu":
        raise Unsupported(f"Can't allocate memory on the {device} device: Ortolan runs on the CPU")


def check_providers(providers: Sequence[Provider] | None, options: Sequence[ProviderOptions] | None) -> None:
    """The CPU stands in for a missing provider only where the caller listed it."""
    listed = [providers] if isinstance(providers, str) else providers or [CPU_PROVIDER]
    if providers and options and len(options) != len(listed):
        raise InvalidArgument("'providers' and 'provider_options' should be the same length if both are given.")
    names = [provider if isinstance(provider, str) else provider[0] for provider in listed]
    if names[0] == CPU_PROVIDER:
        return
    absence = (
        f"Specified provider {names[0]!r} is not in available provider names.Available providers: {CPU_PROVIDER!r}"
    )
    if CPU_PROVIDER not in names:
        raise Unsupported(f"{absence}. Add that to the list, and the model runs on the CPU.")
    warnings.warn(f"{absence}. The model runs on the CPU.", stacklevel=3)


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
    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        require_cpu(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return OrtHardwareDeviceType.CPU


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
