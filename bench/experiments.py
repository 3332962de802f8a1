"""Runs experiments of the catalogue, keeps their figures, and prints or publishes their tables."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import publish
from catalogue import CAPACITY_PROBE, EXCESS_RATIO, EXPERIMENTS, GROUPS
from publish import PUBLISHED, ROOT

TARGET_MISSED = 3


def measure(binaries: Path, arguments: str) -> tuple[dict[str, Any], str]:
    """The record and the CSV of one invocation."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binaries.resolve() / "rosetta-loadtest"), *shlex.split(arguments)]
        status = subprocess.run(command, cwd=folder, check=False).returncode
        if status not in (0, TARGET_MISSED):
            sys.exit(f"rosetta-loadtest {arguments} ended with status {status}")
        [record], [table] = (Path(folder).glob(f"results/*.{kind}") for kind in ("json", "csv"))
        return json.loads(record.read_text()), table.read_text()


def run(binaries: Path, name: str, folder: Path) -> None:
    """Leaves NAME.csv, and in NAME.json what the tables need beyond its columns."""
    arguments = EXPERIMENTS[name]
    if "{excess}" in arguments:
        probe, _ = measure(binaries, CAPACITY_PROBE)
        capacity_per_sec = max(run["figures"]["read_throughput_per_sec"] for run in probe["runs"])
        arguments = arguments.format(excess=int(round(EXCESS_RATIO * capacity_per_sec, -2)))
    record, table = measure(binaries, arguments)
    kept = {key: record[key] for key in ("command", "started_utc", "machine")}
    kept["rss_mb"] = [
        [second["server_rss_mb"] for second in run["series"]] for run in record["runs"]
    ]
    kept["p50_ms"] = [
        {endpoint["endpoint"]: endpoint["p50_ms"] for endpoint in run["endpoints"]}
        for run in record["runs"]
    ]
    kept["capacities"] = [
        found | {"figures": {"approach": found["figures"]["approach"]}}
        for found in record["capacities"]
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.csv").write_text(table)
    (folder / f"{name}.json").write_text(json.dumps(kept) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", help=f"comma-separated: {', '.join([*GROUPS, *EXPERIMENTS])}")
    parser.add_argument("--bin", type=Path, default=ROOT / "target" / "release")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--publish", action="store_true", help="update docs/ and the README")
    where.add_argument("--output", type=Path, help="keep the figures in a new folder below this")
    options = parser.parse_args()
    asked = options.names.split(",")
    names = [name for word in asked for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in EXPERIMENTS]:
        parser.error(f"unknown experiment {unknown[0]}")
    if options.publish and not shutil.which("gnuplot"):
        parser.error("gnuplot is needed for the charts")

    folder = PUBLISHED
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{asked[0]}_", dir=options.output))
    for name in dict.fromkeys(names):
        run(options.bin, name, folder)

    if options.publish:
        publish.update()
    else:
        for block in (word for word in asked if word in publish.BLOCKS):
            print(publish.BLOCKS[block](folder))
        print(f"Saved: {folder}")


if __name__ == "__main__":
    main()
