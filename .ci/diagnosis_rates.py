"""Measures how often the diagnosis names the faults that are planted in `examples/services`.

Usage: diagnosis_rates.py LOADTEST FOLDER_OF_SERVICES FOLDER_OF_RUNS [SECONDS] [CASE...]

It adds runs to FOLDER_OF_RUNS for about SECONDS, until each case has ten, and then prints the rates
over all that the folder holds. A run takes 8 s. The cases that need a slow disk run only under
`scripts/slow-disk/with-slow-disk`. It exits with 1 unless each case is right in nine runs of ten.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUNS = 10
MIN_RIGHT = 9
REQUESTS = Path(__file__).parent.parent / "examples/services/requests.toml"
LOAD = shlex.split("--rate 200 --warmup 0.5 --duration 6 --reruns 0")
# The first reads of a connection may leave the worker, and so may those that a busy machine slows.
MIN_INLINE_SHARE = 0.9
STAR, AUTHOR = "POST /entries/{id}/star", "GET /authors/{id}"


@dataclass(frozen=True)
class Case:
    """A service, its fault, and the first finding that is right. A job has no route."""

    service: str
    fault: str | None = None
    kind: str | None = None
    route: str | None = None
    sql: str | None = None
    needs_slow_disk: bool = False

    @property
    def name(self) -> str:
        return self.fault or f"calm-{self.service}"


CASES = [
    Case("sqlx", "import", "long_transaction", None, "INSERT INTO entries"),
    Case("mutex", "sql-on-workers", "sql_on_workers", None, "GROUP BY author_id"),
    Case("tokio-rusqlite", "one-connection", "shared_connection", None, "INSERT INTO entries"),
    Case("diesel", "missing-index", "scan", AUTHOR, "author_id"),
    Case("sqlx", "await-in-transaction", "idle_transaction", STAR, "UPDATE entries"),
    Case("tokio-rusqlite", "many-queries", "many_queries", AUTHOR, "SELECT stars"),
    Case("sqlx", "sync-each-commit", "commit_sync", STAR, "UPDATE entries", needs_slow_disk=True),
    Case("tokio-rusqlite", "long-checkpoint", "checkpoint", STAR, "saved_", needs_slow_disk=True),
    Case("sqlx", "slow-handler", "slow_handler", AUTHOR),
    *(Case(service) for service in ["sqlx", "mutex", "tokio-rusqlite", "diesel", "split"]),
]


def measure(case: Case, loadtest: Path, services: Path, folder: Path) -> None:
    command = [str(services / f"with-{case.service}")]
    if case.fault:
        command += ["--plant", case.fault]
    if case.needs_slow_disk:
        Path(os.environ["SLOW_SWITCH"]).touch()
        command = ["env", f"TMPDIR={os.environ['SLOW_DISK']}", *command]
    folder.mkdir(parents=True, exist_ok=True)
    if case.service == "split":
        command = ["sh", "-c", f"exec {shlex.join(command)} >{shlex.quote(str(folder / 'reads'))}"]
    flags = ["--service", shlex.join(command), "--requests", str(REQUESTS), *LOAD]
    run = [str(loadtest), "run", "-o", str(folder), *flags]
    done = subprocess.run(run, capture_output=True, text=True, check=False, timeout=120)
    assert "error: " not in done.stderr, done.stderr
    (folder / "report.txt").write_text(done.stdout)


def findings(folder: Path) -> list[dict[str, Any]]:
    record = json.loads(max(folder.glob("run_*.json")).read_text())
    diagnosis = record["runs"][0]["diagnosis"]
    assert diagnosis["requests"] > 0, f"{folder} has no recorded request"
    # A busy machine is no culprit in the service, and may be the truth in any run.
    return [finding for finding in diagnosis["findings"] if finding["kind"] != "busy_machine"]


def is_right(case: Case, folder: Path) -> bool:
    found = findings(folder)
    if case.service == "split":
        inline, reads = (int(word) for word in (folder / "reads").read_text().split()[:3:2])
        return not found and inline >= MIN_INLINE_SHARE * reads
    if case.kind is None or not found:
        return case.kind is None and not found
    first = found[0]
    if case.sql is None:
        names_statement = all(finding["sql"] is None for finding in found)
    else:
        names_statement = case.sql in (first["sql"] or "")
    return (first["kind"], first["route"]) == (case.kind, case.route) and names_statement


def finished_runs(case: Case, folder: Path) -> list[Path]:
    return sorted(report.parent for report in folder.glob(f"{case.name}/*/report.txt"))


def add_runs(cases: list[Case], loadtest: Path, services: Path, folder: Path, secs: float) -> None:
    end = time.monotonic() + secs
    for number in range(RUNS):
        for case in cases:
            run = folder / case.name / str(number)
            if run in finished_runs(case, folder):
                continue
            if time.monotonic() >= end:
                return
            measure(case, loadtest, services, run)
            said = ", ".join(f"{it['kind']} {it['share']:.0%}" for it in findings(run)) or "nothing"
            verdict = "right" if is_right(case, run) else "WRONG"
            print(f"{case.name} {number}: {verdict}: {said}", flush=True)


def main() -> int:
    loadtest, services, folder = (Path(word).resolve() for word in sys.argv[1:4])
    secs = float(sys.argv[4]) if len(sys.argv) > 4 else float("inf")
    names = sys.argv[5:] or [case.name for case in CASES]
    by_name = {case.name: case for case in CASES}
    cases = [by_name[name] for name in names]
    can_run = [case for case in cases if "SLOW_DISK" in os.environ or not case.needs_slow_disk]
    add_runs(can_run, loadtest, services, folder, secs)
    print("| planted | under | named rightly |\n|---|---|---:|")
    is_met = True
    for case in cases:
        runs = finished_runs(case, folder)
        right = sum(is_right(case, run) for run in runs)
        is_met &= right >= MIN_RIGHT
        rate = f"{right} of {len(runs)}" if runs else "not run"
        print(f"| {case.fault or 'nothing'} | {case.service} | {rate} |")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
