"""Run clang-tidy on all of our C++: `python tidy.py BUILD_FOLDER`.

It takes the batches that the build compiles, since one file at a time would read the standard library a hundred times.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GCC_ONLY_FLAGS = ["-fno-tree-ter", "-mtls-dialect=gnu2"]
# Their sources are those of the AVX2 kernels, or are not ours.
SKIPPED_TARGETS = ["ortolan_avx512.dir", "vnni.dir", "ortolan_baseline.dir", "nanobind-static.dir", "/_deps/"]


def write_database(build: Path, folder: Path) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not any(target in entry["command"] for target in SKIPPED_TARGETS)]
    for entry in entries:
        for flag in GCC_ONLY_FLAGS:
            entry["command"] = entry["command"].replace(flag, "")
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return [entry["file"] for entry in entries]


def main(build: Path) -> int:
    database = build / "tidy"

    def passes(file: str) -> bool:
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", str(database), file]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout, result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(passes, write_database(build, database)))
    print(f"clang-tidy: {sum(results)} of {len(results)} batches are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
