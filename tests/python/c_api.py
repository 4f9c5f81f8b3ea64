"""The drop-in library, called as a program in C would call it."""

import ctypes
import re
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parents[2]
SLOTS = re.findall(r'"(\w+)"', (ROOT / "src/ort/slot_names.h").read_text())


class Refusal(Exception):
    pass


class CApi(ExitStack):
    """Calls slots by name. Every argument fills one register, so no declarations are needed."""

    def __init__(self):
        super().__init__()
        library = ctypes.CDLL(ROOT / "build/dev/drop-in/libonnxruntime.so")
        table = ctypes.POINTER(ctypes.c_void_p)
        library.OrtGetApiBase.restype = table
        self.table = ctypes.CFUNCTYPE(table, ctypes.c_uint32)(library.OrtGetApiBase()[0])(24)

    def slot(self, name, *arguments):
        signature = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(arguments))
        return signature(self.table[SLOTS.index(name)])(*arguments)

    def require(self, name, *arguments):
        if status := self.slot(name, *arguments):
            self.callback(self.slot, "ReleaseStatus", status)
            raise Refusal(ctypes.string_at(self.slot("GetErrorMessage", status)).decode())

    def make(self, kind, name, *arguments):
        made = ctypes.c_void_p()
        self.require(name, *arguments, ctypes.byref(made))
        self.callback(self.slot, f"Release{kind}", made)
        return made
