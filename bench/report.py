"""Sum up several races for docs/performance.md: `python report.py RACE.json... [--chart FILE.svg]`.

Prints the median of each ratio as a Markdown table. The files come from `race.py --json`.
"""

import argparse
import html
import json
import math
import statistics
from pathlib import Path
from typing import Any

COLUMNS = {
    "speed": "Speed over ONNX Runtime",
    "speed_vs_best": "Speed over the faster peer",
    "first_result": "First result",
    "memory": "Peak memory",
}
TREES = {"lightgbm"}
Row = dict[str, float]


def median_rows(races: list[Any]) -> dict[str, Row]:
    rows = {}
    for name in races[0]["rows"]:
        entries = [race["rows"][name] for race in races]
        subjects = [next(iter(entry["engines"].values())) for entry in entries]
        rows[name] = {key: statistics.median(entry[key] for entry in entries) for key in COLUMNS}
        rows[name]["ms"] = statistics.median(subject["ms"] for subject in subjects)
    return rows


def table(rows: dict[str, Row]) -> str:
    lines = [["Model", "ms", *COLUMNS.values()], ["---"] * (len(COLUMNS) + 2)]
    lines += [[name, f"{row['ms']:.3g}", *(f"{row[key]:.2f}" for key in COLUMNS)] for name, row in rows.items()]
    groups = {"Geometric mean": list(rows.values())}
    if TREES & rows.keys():
        groups["Neural networks alone"] = [row for name, row in rows.items() if name not in TREES]
    for label, group in groups.items():
        means = (statistics.geometric_mean(row[key] for row in group) for key in COLUMNS)
        lines.append([f"**{label}**", "", *(f"**{mean:.2f}**" for mean in means)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def chart(rows: dict[str, Row]) -> str:
    """Bars of the speed over the faster peer, on a logarithmic axis."""
    width, origin, top, pitch, per_doubling = 720, 170, 44, 22, 90
    bottom = top + pitch * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}">',
        "<style>text { font: 13px sans-serif }</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="16" y="24">Speed over the faster of ONNX Runtime and OpenVINO</text>',
    ]
    for doublings in range(6):
        x = origin + doublings * per_doubling
        parts.append(f'<path d="M{x} {top - 4}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle" fill="#666">{2**doublings}x</text>')
    ratios = sorted(((row["speed_vs_best"], name) for name, row in rows.items()), reverse=True)
    for place, (ratio, name) in enumerate(ratios):
        y, length = top + place * pitch, round(math.log2(ratio) * per_doubling)
        parts.append(f'<text x="{origin - 30}" y="{y + 13}" text-anchor="end">{html.escape(name)}</text>')
        parts.append(f'<path d="M{origin} {y + 8}h{length}" stroke="#2b6cb0" stroke-width="15"/>')
        parts.append(f'<text x="{origin + max(length, 0) + 6}" y="{y + 13}">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("races", type=Path, nargs="+")
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    rows = median_rows([json.loads(file.read_text()) for file in args.races])
    print(table(rows))
    if args.chart:
        args.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
