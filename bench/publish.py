"""Fills the marked blocks of the docs from the saved figures. With --check, only compares."""

import math
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import published
import scenarios
import targets
from figures import P99, WRITES, Runs, number

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED = ROOT / "docs" / "results"
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
MARKED = re.compile(r"(<!-- begin ([\w-]+) -->\n).*?(<!-- end \2 -->)", re.DOTALL)

BLOCKS: dict[str, Callable[[Path], str]] = {
    "starvation": published.starvation,
    "pool": published.pool,
    "inserts": published.inserts,
    "pragmas": published.pragmas,
    "machine": scenarios.machine,
    "headline": scenarios.headline,
    "default": scenarios.default,
    "checkpoints": scenarios.checkpoints,
    "checkpoints-1000": scenarios.checkpoints_1000,
    "flat-out": scenarios.flat_out,
    "noisy-neighbour": scenarios.noisy_neighbour,
    "catch-up": scenarios.catch_up,
    "icrc": scenarios.icrc,
    "scale": scenarios.scale,
    "capacity": scenarios.capacity,
    "split-targets": targets.split_targets,
    "insert-targets": targets.insert_targets,
    "size-targets": targets.size_targets,
}

DOT_PLOT = """
set terminal svg size 720,300 font "sans-serif,13" background "white" noenhanced
set logscale x; set xrange [0.2:1500]; set yrange [8.6:-0.6]; set grid xtics; unset key
set xtics ("1" 1, "10" 10, "100" 100, "missed" 700)
set xlabel "p99 latency, ms (log scale; lower is better)"
set object rectangle from 350, graph 0 to graph 1, graph 1 \\
    fillcolor rgb "#fbe9e7" fillstyle solid noborder behind
plot $runs using 2:0:3:4:ytic(1) with xerrorbars pointtype 7 linecolor rgb "#0072b2", \\
     $runs using 3:0:5 with labels right offset -1,0
"""


def filled(page: Path) -> str:
    def fill(block: re.Match[str]) -> str:
        return f"{block[1]}\n{BLOCKS[block[2]](PUBLISHED)}\n\n{block[3]}"

    return MARKED.sub(fill, page.read_text())


def draw_charts() -> None:
    runs = Runs.load(PUBLISHED, "default")
    lines = []
    for name in runs.distinct("approach"):
        p99 = runs.where(approach=name).spread(P99)
        places = " ".join(
            str(700 if math.isinf(ms) else ms) for ms in (p99.median, p99.low, p99.high)
        )
        lines.append(f'{name} {places} "{"" if math.isinf(p99.median) else number(p99.median)}"')
    script = "\n".join(["$runs << END", *lines, "END", 'set output "default.svg"', DOT_PLOT])
    subprocess.run(["gnuplot"], input=script, text=True, cwd=PUBLISHED, check=True)
    settings = f"csv='starvation-1s.csv'; figure='{WRITES}'"
    template = ROOT / "loadtest/src/report/assets/plot.gp"
    subprocess.run(["gnuplot", "-e", settings, str(template)], cwd=PUBLISHED, check=True)


def update() -> None:
    for page in PAGES:
        page.write_text(filled(page))
    draw_charts()


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        sys.exit("usage: publish.py --check")
    if stale := [page.name for page in PAGES if filled(page) != page.read_text()]:
        sys.exit(
            f"{', '.join(stale)}: the tables differ from the CSVs; run make results ONLY=tables"
        )
    print("The published tables match their CSVs.")
