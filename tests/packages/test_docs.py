"""The code in the manual runs against the packages, each page in a folder of its own."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
COMPILE = "c++ -std=c++20 block.cc $(pkg-config --with-path=$prefix/lib/pkgconfig --cflags --libs ortolan)"


def blocks_of(page):
    """But for the commands that set up, or that stand for a program of the reader's own."""
    blocks = re.findall(r"^```(python|cpp|cmake|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in blocks if language != "sh" or "demo/" in code]


def as_program(code):
    return code if "int main" in code else f"#include <ortolan/ortolan.h>\nint main() {{\n{code}}}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
def test_the_code_runs(shell, tmp_path, page):
    for language, code in blocks_of(page):
        if language == "python":
            (tmp_path / "block.py").write_text(code)
            shell("python block.py")
        elif language == "cpp":
            (tmp_path / "block.cc").write_text(as_program(code))
            shell(f"{COMPILE} && LD_LIBRARY_PATH=$prefix/lib ./a.out")
        elif language == "cmake":
            (tmp_path / "CMakeLists.txt").write_text(code)
            shell("ortolan inspect demo/digits.onnx --code cpp > main.cc")
            shell("cmake -B build -DCMAKE_PREFIX_PATH=$prefix && cmake --build build && build/my_program")
        else:
            shell(code)


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
