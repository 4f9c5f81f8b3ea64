"""The inner modules that programs import exceptions and classes from. All three are one module here."""

import os
import sys

from .. import __path__ as _folders
from . import onnxruntime_pybind11_state

__path__.extend(os.path.join(folder, "capi") for folder in _folders[1:])

_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state
sys.modules[f"{__name__}._pybind_state"] = _pybind_state
sys.modules[f"{__name__}.onnxruntime_inference_collection"] = onnxruntime_inference_collection
