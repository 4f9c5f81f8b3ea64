"""`ortolan exec`, on programs that know nothing of Ortolan. tests/drop_in/ has one in C++."""

import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
from graphs import Graph, floats


@pytest.fixture
def python(command):
    return lambda program, *arguments: command("exec", "--", sys.executable, "-c", textwrap.dedent(program), *arguments)


def test_the_arguments_and_the_exit_status_are_the_programs(command):
    awkward = ["--help", "", "[a,b]", "{}", "--", "two words"]
    assert command("exec", "--", "printf", "%s|", *awkward) == "|".join(awkward) + "|"
    command("exec", "--", "sh", "-c", "exit 7", status=7)
    assert "cannot run 'no-such-program'" in command("exec", "--", "no-such-program", status=1)
    assert "ortolan exec [--report] -- COMMAND" in command("exec", "ls", status=2)


def test_python_gets_ortolan_with_the_package_metadata(python):
    program = """
        import importlib.metadata
        import onnxruntime
        print(importlib.metadata.version("onnxruntime") == onnxruntime.__version__, onnxruntime.get_build_info())
    """
    assert python(program).startswith("True Ortolan")


def test_one_line_reports_the_run(command, demo):
    program = f"""if True:
        import numpy, onnxruntime
        loaded = onnxruntime.InferenceSession({str(demo / "digits.onnx")!r})
        for _ in range(2):
            loaded.run(None, {{"picture": numpy.zeros((1, 1, 8, 8), "f")}})
        raise SystemExit(3)"""
    (line,) = command("exec", "--report", "--", sys.executable, "-c", program, status=3).splitlines()
    assert line.startswith("Ortolan ") and "digits.onnx" in line
    assert command("exec", "--", sys.executable, "-c", program, status=3) == ""


def test_errors_have_onnx_runtimes_classes_and_words(python, demo):
    program = """
        import sys, onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile
        try:
            onnxruntime.InferenceSession("absent.onnx")
        except NoSuchFile as error:
            print(error)
        try:
            onnxruntime.InferenceSession(sys.argv[1]).run(None, {"picture": [[[[0.0]]]]})
        except InvalidArgument as error:
            print(error)
    """
    printed = python(program, demo / "digits.onnx")
    assert "[ONNXRuntimeError] : 3 : NO_SUCHFILE : Load model from absent.onnx failed" in printed
    assert "[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Got invalid dimensions for input: picture" in printed
    assert "axis 2 must have size 8" in printed


def test_the_real_packages_tools_still_work(python, rng, tmp_path):
    g = Graph()
    onnx.save(g.model(g.MatMul(g.input(floats(rng, 1, 64)), floats(rng, 64, 8))), tmp_path / "m.onnx")
    program = """
        import sys, numpy as np, onnxruntime
        from onnxruntime.capi._pybind_state import quantize_matmul_4bits
        from onnxruntime.quantization import quantize_dynamic
        quantize_dynamic(sys.argv[1], sys.argv[2])
        for path in sys.argv[1:]:
            print(*onnxruntime.InferenceSession(path).run(None, {"x0": np.ones((1, 64), "f")})[0][0])
        assert onnxruntime.InferenceSession.__module__.startswith("ortolan")
    """
    exact, rounded = np.loadtxt(python(program, tmp_path / "m.onnx", tmp_path / "q.onnx").splitlines())
    assert 0 < np.abs(exact - rounded).max() < 0.5


def test_a_program_still_opens_libraries_by_its_own_runpath(command, tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugin.c").write_text("int answer = 42;")
    (tmp_path / "main.c").write_text('#include <dlfcn.h>\nint main() { return !dlopen("libplugin.so", RTLD_NOW); }')
    for arguments in ("-shared plugin.c -o plugins/libplugin.so", "main.c -ldl -Wl,-rpath,$ORIGIN/plugins -o main"):
        subprocess.run(["cc", *arguments.split()], cwd=tmp_path, check=True)
    command("exec", "--", tmp_path / "main")
