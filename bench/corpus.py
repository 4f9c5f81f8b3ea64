"""Time other projects' models beside ONNX Runtime: `python corpus.py DIR [NAME...] [--threads N]`.

DIR has the models and their manifest.json. Each shows the best of several rounds in microseconds, through the Python
interface. The ratio is ONNX Runtime's time over Ortolan's.
"""

import argparse
import json
import statistics
from pathlib import Path

from timing import HEADING, compare  # isort: skip

import numpy as np
from manifest import make_feeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print(f"{'':28}{HEADING}")
    ratios = {}
    for entry in json.loads((options.folder / "manifest.json").read_text()):
        file = options.folder / entry["file"]
        if options.names and file.stem not in options.names:
            continue
        times = compare(str(file), make_feeds(np.random.default_rng(0), entry), options.threads)
        ratios[file.stem] = times.ratio
        print(f"{file.stem:28}{times}", flush=True)
    if not ratios:
        parser.error("the manifest has no such model")
    print(f"geometric mean: {statistics.geometric_mean(ratios.values()):.2f}")
    print("slower than ONNX Runtime:", ", ".join(name for name, ratio in ratios.items() if ratio < 1) or "none")


if __name__ == "__main__":
    main()
