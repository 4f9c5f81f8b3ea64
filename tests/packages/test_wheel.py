import json

SESSION = """
import numpy as np, onnxruntime
print(onnxruntime.InferenceSession('demo/digits.onnx').run(None, {'picture': np.zeros((2, 1, 8, 8), 'f')})[0].shape)
"""

VERSION = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_char_p))
print(library.OrtGetApiBase()[1]().decode())
"""


def test_numpy_is_the_only_dependency(shell):
    names = {package["name"] for package in json.loads(shell("pip list --format json"))}
    assert names - {"pip", "setuptools"} == {"numpy", "ortolan"}


def test_the_command_classifies_a_picture(shell):
    assert json.loads(shell("ortolan run demo/digits.onnx demo/seven.png --json"))["outputs"][0]["top"][0]["index"] == 7


def test_it_stands_in_for_onnxruntime(shell):
    assert shell(f'ortolan exec -- python -c "{SESSION}"') == "(2, 10)\n"
    folder = '$(python -c "import ortolan; print(ortolan.drop_in_folder())")'
    for name in ["libonnxruntime.so.1", "libonnxruntime.so", "libonnxruntime.so.1.17.1"]:
        assert shell(f'python -c "{VERSION}" {folder}/{name}') == "1.32.0\n"


def test_it_needs_only_the_c_and_cpp_libraries_of_the_system(shell, environment):
    (package,) = environment.glob("lib/*/site-packages/ortolan")
    for program in [
        package / "bin/ortolan",
        *package.glob("_core*.so"),
        package / "lib/ortolan/drop-in/libonnxruntime.so.1",
    ]:
        outside = [
            line.split()[0]
            for line in shell(f"ldd {program}").splitlines()
            if "=>" in line and str(package) not in line
        ]
        assert {name.split(".")[0] for name in outside} <= {
            "libc",
            "libm",
            "libdl",
            "libpthread",
            "libgcc_s",
            "libstdc++",
        }
