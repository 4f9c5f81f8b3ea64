"""A short run of the fuzzer's mutations, the same every time."""

import subprocess
from pathlib import Path

from seeds import write_seeds

PROGRAM = Path(__file__).parents[2] / "build/dev/tests/fuzz/ortolan_mutants"


def test_mutants_of_the_standards_models_give_errors_or_results(tmp_path):
    write_seeds(tmp_path)
    names = sorted(file.name for file in tmp_path.iterdir())
    result = subprocess.run([PROGRAM, "40", *names], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    last_line = result.stdout.splitlines()[-1]
    assert result.returncode == 0, last_line
    assert int(last_line.split()[0]) > 10 * len(names)
