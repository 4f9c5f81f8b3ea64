"""Inputs and outputs that are named once, for many runs."""

import copy
from collections.abc import Sequence
from typing import Any

from ortolan import _core
from ortolan.devices import require_cpu
from ortolan.errors import InvalidArgument
from ortolan.values import Array, ElementType, OrtValue, array_at


class IOBinding:
    """An output that is bound to memory is written there, even if that memory is an input's too."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, Array | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self._inputs[name] = array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue.numpy()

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
        require_cpu(device_type)
        if buffer_ptr is None:
            return self.bind_ortvalue_output(name, OrtValue(None))
        if element_type is None or shape is None:
            raise InvalidArgument("`element_type` and `shape` are to be provided if pre-allocated memory is provided")
        return self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(result) for result in self._results.values()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(result) for result in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory is never behind."""

    def synchronize_outputs(self) -> None:
        """The CPU's memory is never behind."""

    def _run(self, session: _core.Session, options: _core.RunOptions | None) -> None:
        if not self._buffers:
            raise InvalidArgument("At least one output should be requested: bind one first")
        results = session.run(list(self._buffers), self._inputs, options, tuple(self._buffers.values()))
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is None:
                self._results[name] = result
