"""Measures how often `run --service ... --service ... --fail-on-regression` is wrong.

Each comparison is that one command, with runs of one second, on gate_service.py. The second service
is the same as the first, or takes 1.5 or 5 times as long in one route of three. By default that
route waits. Such a service is light, so several comparisons run side by side, and still disturb
each other a little. With `--work count --jobs 1` the route uses the CPU instead, which is noisier.

Each result is printed and kept in FOLDER as it comes. A later call with that FOLDER goes on from
there, so give the quiet and the busy series a folder each.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

KINDS = {"same": 1.0, "1.5x": 1.5, "5x": 5.0}
STATUSES = {3: "failed", 1: "INCONCLUSIVE", 0: "passed"}
LOAD = shlex.split(
    "--rate 120 --rate-connections 20 --duration 1 --warmup 0.1 --fail-on-regression"
)
ROUTES = ["get", "list", "report"]
SERVICE = [sys.executable, "-S", str(Path(__file__).with_name("gate_service.py"))]
MAX_COMPARISON_SECS = 600


@dataclass
class Result:
    kind: str
    number: int
    status: int
    rounds: int
    # The median over rounds of the second service's p50 of `report`, over that of the first.
    slowdown: float
    other_programs_pct: float


def compare(program: Path, folder: Path, work: str, kind: str, number: int) -> Result:
    output = folder / f"{kind}-{number}"
    command = [str(program), "run", "--requests", str(folder / "load.toml"), *LOAD]
    command += ["--seed", str(number), "--output", str(output)]
    for name, factor in [("a", 1.0), ("b", KINDS[kind])]:
        service = shlex.join([*SERVICE, work, str(factor)])
        command += ["--service", f"{name}={service}"]
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=MAX_COMPARISON_SECS
    )
    assert done.returncode in STATUSES and "error: " not in done.stderr, done.stderr
    runs = json.loads(max(output.glob("run_*.json")).read_text())["runs"]
    p50s_ms: dict[str, list[float]] = {"a": [], "b": []}
    for run in runs:
        [report] = [own for own in run["endpoints"] if own["endpoint"] == "report"]
        p50s_ms[run["figures"]["approach"]].append(float(report["p50_ms"]))
    slowdown = statistics.median(b / a for a, b in zip(p50s_ms["a"], p50s_ms["b"], strict=True))
    others_pct = statistics.median(run["figures"]["other_programs_pct"] for run in runs)
    return Result(kind, number, done.returncode, len(p50s_ms["a"]), slowdown, others_pct)


def saved(folder: Path) -> list[Result]:
    return [Result(**json.loads(path.read_text())) for path in folder.glob("*/result.json")]


def measure(flags: argparse.Namespace) -> None:
    folder: Path = flags.folder
    folder.mkdir(parents=True, exist_ok=True)
    requests = [f'[[request]]\nname = "{name}"\npath = "/{name}"\n' for name in ROUTES]
    (folder / "load.toml").write_text("\n".join(requests))
    finished = {(result.kind, result.number) for result in saved(folder)}
    wanted = [(kind, number) for number in range(1, flags.count + 1) for kind in KINDS]
    deadline = time.monotonic() + flags.seconds

    def add(comparison: tuple[str, int]) -> None:
        if comparison in finished or time.monotonic() > deadline:
            return
        result = compare(flags.binaries / "rosetta-loadtest", folder, flags.work, *comparison)
        path = folder / f"{result.kind}-{result.number}" / "result.json"
        path.write_text(json.dumps(asdict(result)))
        outcome = f"{STATUSES[result.status]} after {result.rounds} rounds"
        print(f"{result.kind} {result.number}: {outcome}, at {result.slowdown:.2f}x", flush=True)

    print(f"{flags.jobs} comparison(s) run side by side.", flush=True)
    with ThreadPoolExecutor(flags.jobs) as pool:
        list(pool.map(add, wanted))


def print_table(results: list[Result]) -> None:
    medians = ["measured slowdown", "rounds", "other programs, % of the cores"]
    headings = ["one route", "comparisons", *STATUSES.values(), *medians]
    print(f"\n| {' | '.join(headings)} |\n|---|{'---:|' * (len(headings) - 1)}")
    for kind in KINDS:
        if own := [result for result in results if result.kind == kind]:
            cells = [kind, str(len(own))]
            cells += [str(sum(result.status == status for result in own)) for status in STATUSES]
            cells.append(f"{statistics.median(result.slowdown for result in own):.2f}x")
            cells.append(f"{statistics.median(result.rounds for result in own):.0f}")
            cells.append(f"{statistics.median(result.other_programs_pct for result in own):.0f}")
            print(f"| {' | '.join(cells)} |")
    print("The last three columns are medians.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder of rosetta-loadtest")
    parser.add_argument("folder", type=Path, help="where the results are kept")
    parser.add_argument("--count", type=int, default=40, help="comparisons of each kind")
    parser.add_argument("--jobs", type=int, default=4, help="comparisons side by side")
    parser.add_argument("--seconds", type=float, default=3600, help="start none after this time")
    parser.add_argument("--work", choices=["wait", "count"], default="wait")
    flags = parser.parse_args()
    measure(flags)
    print_table(saved(flags.folder))


if __name__ == "__main__":
    main()
