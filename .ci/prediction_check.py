"""Holds the predictions for five services of `examples/services` against the real changes.

Usage: prediction_check.py LOADTEST FOLDER_OF_SERVICES FOLDER_OF_RUNS [REPEATS] [FAULT...]

Each service is recorded and replayed, and then measured with each change that it can make. Finished
steps are kept in FOLDER_OF_RUNS, and are not made again. A service takes about 90 s for each of the
REPEATS, of which the default is one. It needs a quiet machine, and exits with 1 if a target is missed.
"""

import itertools
import json
import shlex
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REQUESTS = Path(__file__).parent.parent / "examples/services/requests.toml"
LOAD = ["--requests", str(REQUESTS), *shlex.split("--rate 200 --warmup 0.5 --duration 8")]
MAX_CONTROL_RATIO = 1.5
MAX_PREDICTION_RATIO = 2
# A report claims a difference only beyond these.
NOISE_RATIO = 1.5
NOISE_MS = 2
UNCHANGED = "no change"

# Each fault has its service, and the program and flags that make each change of the report.
REWRITES = {
    "pool_writer": "pool-writer",
    "chunks of 25 + pool_writer": "pool-writer --chunks",
    "split": "split",
    "chunks of 25 + split": "split --chunks",
}
CASES = {
    "import": ("sqlx", {"chunks of 25": "sqlx --chunks", **REWRITES}),
    "sql-on-workers": ("mutex", {"r2d2": "mutex --fix", **REWRITES}),
    "one-connection": ("tokio-rusqlite", {"chunks of 25": "tokio-rusqlite --chunks", **REWRITES}),
    "missing-index": ("diesel", {"index": "diesel --setup-sql {sql}", "split": "split"}),
    "await-in-transaction": (
        "sqlx",
        {"awaits outside": "sqlx --fix", "awaits outside + split": "split"},
    ),
}


@dataclass(frozen=True)
class Bench:
    loadtest: Path
    services: Path
    folder: Path
    repeats: str

    def service(self, fault: str, words: str) -> str:
        return f"{shlex.quote(str(self.services))}/with-{words} --plant {fault}"

    def step(self, folder: Path, flags: list[str]) -> tuple[list[dict[str, Any]], str]:
        """Runs the load test unless the step is done. Returns its runs and its summary."""
        if not (folder / "report.txt").exists():
            print(f"{folder.relative_to(self.folder)} ...", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            command = [str(self.loadtest), "run", "-o", str(folder), *flags]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert done.returncode in (0, 1, 3) and "error: " not in done.stderr, done.stderr
            (folder / "report.txt").write_text(done.stdout)
        runs = json.loads(max(folder.glob("run_*.json")).read_text())["runs"]
        return runs, max(folder.glob("summary_*.md")).read_text().replace("\\", "")


def p99_ms(runs: list[dict[str, Any]]) -> float:
    return statistics.median_high(float(run["figures"]["p99_read_latency_ms"]) for run in runs)


def predicted_ms(summary: str) -> dict[str, float]:
    """Reads the table that a user reads: the recording, no change, and the changes by rank."""
    lines = summary[summary.index("| the recording") :].splitlines()
    rows = [line.split("|") for line in itertools.takewhile(lambda it: it.startswith("|"), lines)]
    cells = {row[1].strip(): row[2].split()[0].strip("*") for row in rows}
    return {name: float(ms.replace(",", "").replace("missed", "inf")) for name, ms in cells.items()}


def beside(ms: float, truth_ms: float, limit: float) -> str:
    is_near = max(ms / truth_ms, truth_ms / ms) <= limit
    return f"{ms:.1f} ({ms / truth_ms:.2f}x{'' if is_near else ', MISS'})"


def check(bench: Bench, fault: str) -> list[str]:
    """Returns the rows of one service, with the advised change first."""
    service, changes = CASES[fault]
    folder = bench.folder / fault
    recording = str(folder / "record/kept")
    flags = ["--service", bench.service(fault, service), *LOAD, "--record", recording]
    real = {UNCHANGED: p99_ms(bench.step(folder / "record", flags)[0])}
    repeats = ["--repeats", bench.repeats]
    replays, summary = bench.step(folder / "replay", ["--recording", recording, *repeats])
    predicted = predicted_ms(summary)
    recorded_ms = predicted.pop("the recording")
    control = beside(predicted[UNCHANGED], recorded_ms, MAX_CONTROL_RATIO)
    start = f"| {fault}, {service} | {recorded_ms:.1f} | {control} |"
    if len(predicted) == 1 or "No change is advised" in summary:
        return [f"{start} none: MISS | | | |"]

    edits = [edit for run in replays for edit in run["replay"]["change"] if isinstance(edit, dict)]
    sql = shlex.quote(next((edit["setup_sql"] for edit in edits if "setup_sql" in edit), ""))
    for name in (name for name in predicted if name in changes):
        command = bench.service(fault, changes[name].format(sql=sql))
        real[name] = p99_ms(bench.step(folder / name, ["--service", command, *LOAD, *repeats])[0])
    reversed_pairs = [
        f"{better} against {worse}"
        for better, worse in itertools.permutations(real, 2)
        if predicted[worse] > max(NOISE_RATIO * predicted[better], predicted[better] + NOISE_MS)
        and real[better] > real[worse]
    ]
    ranking = f"MISS: {'; '.join(reversed_pairs)}" if reversed_pairs else "no"
    advised, *others = list(predicted)[1:]

    def figures(name: str) -> str:
        if name not in real:
            return f"{predicted[name]:.1f} | not built: MISS"
        return f"{beside(predicted[name], real[name], MAX_PREDICTION_RATIO)} | {real[name]:.1f}"

    rows = [f"| | | | {name} | {figures(name)} | |" for name in others if name in real]
    return [f"{start} **{advised}** | {figures(advised)} | {ranking} |", *rows]


def main() -> int:
    loadtest, services, folder = (Path(word).resolve() for word in sys.argv[1:4])
    bench = Bench(loadtest, services, folder, sys.argv[4] if len(sys.argv) > 4 else "1")
    print("| service | recorded p99, ms | control | change | predicted | real | ranking reversed |")
    print("|---|---:|---:|---|---:|---:|---|", flush=True)
    is_met = True
    for fault in sys.argv[5:] or CASES:
        rows = "\n".join(check(bench, fault))
        print(rows, flush=True)
        is_met &= "MISS" not in rows
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
