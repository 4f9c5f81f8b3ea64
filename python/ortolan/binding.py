"""Inputs and outputs that are named once, for many runs."""

import copy
from collections.abc import Sequence
from typing import Any

from ortolan import _core
from ortolan.devices import is_gpu
from ortolan.errors import InvalidArgument
from ortolan.values import Array, ElementType, OrtValue, array_at, gpu_array_at


def _memory_at(
    address: int, element_type: ElementType, shape: Sequence[int], device_type: str, device_id: int
) -> OrtValue:
    if is_gpu(device_type):
        return OrtValue(gpu_array_at(address, element_type, shape, device_id))
    return OrtValue(array_at(address, element_type, shape))


class IOBinding:
    """An output that is bound to memory is written there, even if that memory is an input's too."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, Array | _core.GpuArray | None] = {}
        self._wanted_on_gpu: set[str] = set()
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._ortolan_value

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_ortvalue_input(name, _memory_at(buffer_ptr, element_type, shape, device_type, device_id))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue._ortolan_value

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: "ElementType | None" = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run gives the output new memory."""
        if is_gpu(device_type):
            self._wanted_on_gpu.add(name)
        else:
            self._wanted_on_gpu.discard(name)
        if buffer_ptr is None:
            return self.bind_ortvalue_output(name, OrtValue(None))
        if element_type is None or shape is None:
            raise InvalidArgument("`element_type` and `shape` are to be provided if pre-allocated memory is provided")
        return self.bind_ortvalue_output(name, _memory_at(buffer_ptr, element_type, shape, device_type, device_id))

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(result) for result in self._results.values()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(value.numpy()) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()
        self._wanted_on_gpu.clear()

    def synchronize_inputs(self) -> None:
        """A run waits for the caller's stream itself."""

    def synchronize_outputs(self) -> None:
        """A run is complete when it returns."""

    def _run(self, session: _core.Session, options: _core.RunOptions | None) -> None:
        if not self._buffers:
            raise InvalidArgument("At least one output should be requested: bind one first")
        results = session.run(
            list(self._buffers), self._inputs, options, tuple(self._buffers.values()), bool(self._wanted_on_gpu)
        )
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is None:
                self._results[name] = result if name in self._wanted_on_gpu else OrtValue(result).numpy()
