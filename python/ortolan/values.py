"""OrtValue: an array, or a list or dict of them, under ONNX Runtime's interface."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ortolan._core import GpuArray
from ortolan.devices import OrtMemoryInfo, is_gpu
from ortolan.errors import InvalidArgument, Unsupported

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
ElementType: TypeAlias = "int | np.typing.DTypeLike"

# By ONNX's number: ONNX's name, and that of NumPy or ml_dtypes.
_TYPES = {
    1: ("float", "float32"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("string", "object"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("double", "float64"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
}
_FIRST_TYPE_OF_ML_DTYPES = 16


def _dtype_of(element_type: ElementType) -> "np.dtype[Any]":
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in _TYPES:
        raise Unsupported(f"an OrtValue cannot be made of ONNX's element type {element_type}")
    if element_type >= _FIRST_TYPE_OF_ML_DTYPES:
        __import__("ml_dtypes")  # It teaches NumPy the names.
    return np.dtype(_TYPES[element_type][1])


def _number_of(array: "Array | GpuArray") -> int:
    if isinstance(array, GpuArray):
        return array.element_type
    name = "object" if array.dtype.kind in "SUT" else array.dtype.name
    for number, (_, numpy_name) in _TYPES.items():
        if numpy_name == name:
            return number
    raise Unsupported(f"an OrtValue cannot describe the element type {name}")


def _type_name(value: Any) -> str:
    if isinstance(value, list):
        return f"seq({_type_name(value[0]) if value else 'tensor(float)'})"
    if isinstance(value, dict):
        return f"map({'string' if any(isinstance(key, str) for key in value) else 'int64'},tensor(float))"
    return f"tensor({_TYPES[_number_of(value)][0]})"


class _ForeignMemory:
    """Shows NumPy the bytes at an address."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"version": 3, "data": (address, False), "shape": (size,), "typestr": "|u1"}


def array_at(address: int, element_type: ElementType, shape: Sequence[int]) -> Array:
    """The caller's memory, which must outlive the array."""
    dtype = _dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if dtype.hasobject or any(extent < 0 for extent in shape) or (size > 0 and not address):
        raise InvalidArgument(f"cannot bind {dtype}{list(shape)} at the address {address}: it needs numbers in memory")
    return np.asarray(_ForeignMemory(address, size)).view(dtype).reshape(shape) if size else np.empty(shape, dtype)


def gpu_array_at(address: int, element_type: ElementType, shape: Sequence[int], device_id: int) -> GpuArray:
    return GpuArray.at(address, _gpu_number_of(element_type), shape, device_id)


def _gpu_number_of(element_type: ElementType) -> int:
    if isinstance(element_type, int) and element_type >= _FIRST_TYPE_OF_ML_DTYPES:
        return element_type
    dtype = _dtype_of(element_type)
    if dtype.kind in "OSUT":
        raise InvalidArgument("a GPU cannot hold strings")
    return _number_of(np.empty(0, dtype))


def _is_on_gpu(source: Any) -> bool:
    """Of anything that speaks DLPack. A bare capsule cannot be asked, and is taken to be on the host."""
    cuda = 2
    return hasattr(source, "__dlpack_device__") and source.__dlpack_device__()[0] == cuda


class _Capsule:
    """Gives a bare DLPack capsule the protocol that NumPy asks for."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> object:
        return self._capsule


class OrtValue:
    """It shares memory with the array or tensor that it is made from."""

    def __init__(self, value: Any, numpy_obj: object = None) -> None:
        self._ortolan_value: Any = value._ortolan_value if isinstance(value, OrtValue) else value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        array = np.asarray(numpy_obj, order="C")
        if not is_gpu(device_type):
            return cls(array)
        copy = cls.ortvalue_from_shape_and_type(array.shape, array.dtype, device_type, device_id)
        copy.update_inplace(array)
        return copy

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> "OrtValue":
        """Takes the array's bits as elements of another type of the same width."""
        dtype = _dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"elements of {data.dtype} cannot be read as {dtype}, which has another width")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        if is_gpu(memory_info.name if memory_info else device_type):
            return cls(
                GpuArray.empty(_gpu_number_of(element_type), shape, memory_info.device_id if memory_info else device_id)
            )
        return cls(np.zeros(shape, _dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /, is_bool_tensor: bool = False) -> "OrtValue":
        """From a capsule, or from anything that has `__dlpack__`."""
        if _is_on_gpu(data):
            return cls(GpuArray.from_dlpack(data))
        source: Any = data if hasattr(data, "__dlpack__") else _Capsule(data)
        array = np.from_dlpack(source)
        return cls(array.view(np.bool_) if is_bool_tensor else array)

    def _array(self) -> "Array | GpuArray":
        if not isinstance(self._ortolan_value, np.ndarray | GpuArray):
            raise InvalidArgument(f"the OrtValue holds {type(self._ortolan_value).__name__}, not a tensor")
        return self._ortolan_value

    def numpy(self) -> Any:
        return self._ortolan_value.numpy() if isinstance(self._ortolan_value, GpuArray) else self._ortolan_value

    def __array__(self, dtype: "np.typing.DTypeLike | None" = None, copy: bool | None = None) -> Array:
        array = OrtValue(self._array()).numpy()
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(self, **options: Any) -> object:
        return self._array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array().__dlpack_device__()

    def to_dlpack(self) -> object:
        return self.__dlpack__()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        target = self._array()
        if isinstance(target, GpuArray):
            return target.assign(
                data if isinstance(data, OrtValue) else np.ascontiguousarray(data).reshape(target.shape)
            )
        source = np.asarray(data)
        if (source.dtype, source.size) != (target.dtype, target.size):
            raise InvalidArgument(f"{source.dtype}{list(source.shape)} does not fit {target.dtype}{list(target.shape)}")
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        array = self._array()
        address: int = array.address if isinstance(array, GpuArray) else array.__array_interface__["data"][0]
        return address

    def device_name(self) -> str:
        return "cuda" if isinstance(self._ortolan_value, GpuArray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._array().shape)

    def data_type(self) -> str:
        return _type_name(self._ortolan_value)

    def element_type(self) -> int:
        return _number_of(self._array())

    def tensor_size_in_bytes(self) -> int:
        return self._array().nbytes

    def has_value(self) -> bool:
        return self._ortolan_value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._ortolan_value, np.ndarray | GpuArray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._ortolan_value, list) and not any(isinstance(item, dict) for item in self._ortolan_value)

    def is_sparse_tensor(self) -> bool:
        return False

    # ONNX Runtime's class wraps a native one, which programs reach for to get at DLPack.
    @property
    def _ortvalue(self) -> "OrtValue":
        return self

    def _get_c_value(self) -> "OrtValue":
        return self
