"""Ortolan under ONNX Runtime's name. Subpackages such as `quantization` come from the real package, if there is one."""

import os
import sys

try:
    import ortolan
except ModuleNotFoundError as error:
    raise ImportError(
        f"`import onnxruntime` is switched to Ortolan, but {sys.executable} lacks the package {error.name}; "
        "install Ortolan's Python package there"
    ) from error

from ortolan import *  # noqa: F403

ortolan.errors.quotes_onnxruntime = True
__version__ = ortolan.get_version_string()


def _real_folders() -> list[str]:
    folders = (os.path.join(entry, __name__) for entry in sys.path)
    return [folder for folder in folders if os.path.isdir(os.path.join(folder, "quantization"))][:1]


sys.modules[__name__].__path__.extend(_real_folders())

from . import capi as capi  # noqa: E402
