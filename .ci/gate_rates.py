"""Measures how often `compare --fail-on-regression` is wrong, on real runs.

Usage: gate_rates.py FOLDER_OF_BINARIES FOLDER_OF_RUNS [SECONDS]

It adds rounds to FOLDER_OF_RUNS for about SECONDS, and then prints the rates over all that the
folder holds. A round is four invocations of three repeats each: the Rosetta load, three SQL calls,
the same calls with one of them twice as slow, and the same with a slow tail in one of them. Every
ordered pair of rounds is compared, and so is one repeat of each, so the pairs are not independent.
"""

import itertools
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

REPEATS = 3
RUN = f"run --strategies r2d2 --rate 1000 --duration 1 --warmup 0.2 --repeats {REPEATS}".split()
ROSETTA = shlex.split("--dbs 4 --write-delays 0 --start fresh -- --initial-blocks 200")
# Nearly all the time of `report` goes into counting. `search` has 50 requests a run, too few for a
# p99, and 4 in 10 of them count more rows.
CALLS = """
schema = "schema.sql"
[[call]]
name = "get"
weight = 60
sql = "SELECT i FROM t WHERE i = 7"
[[call]]
name = "list"
weight = 25
sql = "SELECT i FROM t LIMIT 20"
[[call]]
name = "report"
weight = 10
sql = "SELECT sum(i % 7) FROM t WHERE i <= {report_rows}"
[[call]]
name = "search"
weight = 5
sql = "SELECT sum(i % 7) FROM t WHERE i <= iif(:draw <= 4, {tail_rows}, 100)"
params.draw.int = [1, 10]
"""
SCHEMA = """
CREATE TABLE t (i INTEGER PRIMARY KEY);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
INSERT INTO t SELECT i FROM n;
"""
COUNTED_ROWS = {
    "sql": {"report_rows": 20_000, "tail_rows": 100},
    "doubled": {"report_rows": 45_000, "tail_rows": 100},
    "tail": {"report_rows": 20_000, "tail_rows": 45_000},
}
STATUSES = {3: "regression (exit 3)", 1: "INCONCLUSIVE (exit 1)", 0: "pass"}


def measure(program: Path, folder: Path, scratch: Path, seconds: float) -> None:
    (scratch / "schema.sql").write_text(SCHEMA)
    loads = {"rosetta": ROSETTA}
    for name, rows in COUNTED_ROWS.items():
        (scratch / f"{name}.toml").write_text(CALLS.format(**rows))
        loads[name] = ["--sql", str(scratch / f"{name}.toml")]
    end, round_secs = time.monotonic() + seconds, 0.0
    while (start := time.monotonic()) + round_secs < end:
        for name, flags in loads.items():
            command = [str(program), "-o", str(folder / name), *RUN, *flags]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            # A run that a busy machine spoiled is part of what the gate must cope with.
            assert done.returncode in STATUSES and "error: " not in done.stderr, done.stderr
        round_secs = time.monotonic() - start


def single_repeat(path: Path, position: int, scratch: Path) -> Path:
    record = json.loads(path.read_text())
    record["runs"] = [record["runs"][position % REPEATS]]
    single = scratch / f"{path.parent.name}_{path.name}"
    single.write_text(json.dumps(record))
    return single


def print_rates(program: Path, title: str, old: list[Path], new: list[Path]) -> None:
    counts: Counter[int] = Counter()
    for pair in itertools.product(old, new):
        if pair[0] != pair[1]:
            command = [str(program), "compare", "--fail-on-regression", *map(str, pair)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert done.returncode in STATUSES and not done.stderr, done.stderr
            counts[done.returncode] += 1
    cells = [f"{counts[status]} ({counts[status] / counts.total():.1%})" for status in STATUSES]
    print(f"| {title} | {counts.total()} | {' | '.join(cells)} |")


def report_p50_ms(paths: list[Path]) -> float:
    runs = [run for path in paths for run in json.loads(path.read_text())["runs"]]
    endpoints = [own for run in runs for own in run["endpoints"] if own["endpoint"] == "report"]
    return statistics.median(float(own["p50_ms"]) for own in endpoints)


def print_table(program: Path, folder: Path, scratch: Path) -> None:
    whole = {name: sorted(folder.glob(f"{name}/run_*.json")) for name in ["rosetta", *COUNTED_ROWS]}
    single = {
        name: [single_repeat(path, position, scratch) for position, path in enumerate(paths)]
        for name, paths in whole.items()
    }
    before, after = report_p50_ms(whole["sql"]), report_p50_ms(whole["doubled"])
    print(f"{len(whole['sql'])} rounds. The p50 of `report`: {before:.2f} ms, doubled {after:.2f}.")
    print(f"| compared | pairs | {' | '.join(STATUSES.values())} |\n|---|---:|---:|---:|---:|")
    for size, files in [(f"{REPEATS} repeats", whole), ("single runs", single)]:
        print_rates(program, f"Rosetta against itself, {size}", files["rosetta"], files["rosetta"])
        print_rates(program, f"SQL against itself, {size}", files["sql"], files["sql"])
        print_rates(program, f"one call doubled, {size}", files["sql"], files["doubled"])
        print_rates(program, f"a tail in a rare call, {size}", files["sql"], files["tail"])


if __name__ == "__main__":
    loadtest, runs_folder = Path(sys.argv[1]) / "rosetta-loadtest", Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as temporary:
        if len(sys.argv) > 3:
            measure(loadtest, runs_folder, Path(temporary), float(sys.argv[3]))
        print_table(loadtest, runs_folder, Path(temporary))
