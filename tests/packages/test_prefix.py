import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = "cmake_minimum_required(VERSION 3.25)\nproject(my_program CXX)\nadd_executable(my_program main.cc)\n"


@pytest.fixture
def project(shell, tmp_path):
    shell("$prefix/bin/ortolan inspect demo/digits.onnx --code cpp > main.cc")
    return lambda lines: (tmp_path / "CMakeLists.txt").write_text(PROJECT + lines)


@pytest.mark.parametrize("target", ["ortolan", "static"])
def test_find_package(shell, project, target):
    project(f"find_package(ortolan 0.1 REQUIRED)\ntarget_link_libraries(my_program PRIVATE ortolan::{target})")
    shell("cmake -B build -DCMAKE_PREFIX_PATH=$prefix && cmake --build build")
    assert "digit: float32[1, 10]" in shell("build/my_program")
    assert ("libortolan" in shell("ldd build/my_program")) == (target == "ortolan")


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    "linking", ["$(pkg-config --libs ortolan)", "-l:libortolan.a $(pkg-config --libs --static ortolan)"]
)
def test_pkg_config(shell, linking):
    shell(
        f"export PKG_CONFIG_PATH=$prefix/lib/pkgconfig; c++ -std=c++20 main.cc $(pkg-config --cflags ortolan) {linking}"
    )
    assert "digit: float32[1, 10]" in shell("LD_LIBRARY_PATH=$prefix/lib ./a.out")


def test_fetch_content_optimises_the_engine_of_a_debug_build(shell, project, tmp_path):
    """Building it would take as long as all the other tests."""
    fetch = f"FetchContent_Declare(ortolan SOURCE_DIR {ROOT})\nFetchContent_MakeAvailable(ortolan)"
    project(f"include(FetchContent)\n{fetch}\ntarget_link_libraries(my_program PRIVATE ortolan::ortolan)")
    dependencies = f"-DORTOLAN_DEPENDENCY_PREFIX={ROOT}/build/dependencies"
    shell(f"cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_EXPORT_COMPILE_COMMANDS=ON {dependencies}")
    shell("ninja -C build CMakeFiles/my_program.dir/main.cc.o")
    for entry in json.loads((tmp_path / "build/compile_commands.json").read_text()):
        assert ("-O3" in entry["command"]) != entry["file"].endswith("main.cc")


def test_the_library_is_small_and_exports_only_the_public_interface(shell, prefix):
    assert (prefix / "lib/libortolan.so").stat().st_size < 12e6
    headers = "".join(header.read_text() for header in prefix.glob("include/ortolan/*.h"))
    symbols = shell("nm -DC --defined-only --format=just-symbols $prefix/lib/libortolan.so").splitlines()
    assert "ortolan::version()" in symbols
    for symbol in symbols:
        name = re.fullmatch(r"(?:typeinfo(?: name)? for |vtable for )?ortolan::([\w:~]+).*", symbol)
        assert name, symbol
        assert all(
            re.search(rf"\b{part.lstrip('~')}\b", headers) for part in name[1].removesuffix("::Engine").split("::")
        ), symbol
        assert "Engine::" not in symbol


def test_the_command_and_the_drop_in_library_work_from_there(shell):
    program = "import ctypes; print(ctypes.CDLL('libonnxruntime.so').OrtGetApiBase() != 0)"
    assert shell(f'$prefix/bin/ortolan exec -- python -c "{program}"') == "True\n"
    assert "/build/" not in shell("ldd $prefix/bin/ortolan $prefix/lib/ortolan/drop-in/libonnxruntime.so")
