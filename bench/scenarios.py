"""This project's own comparisons."""

from collections.abc import Callable
from pathlib import Path

from catalogue import EXPERIMENTS
from figures import P99, THROUGHPUT, WRITES, Runs, by, number, paragraphs, table

STRATEGY = {"Strategy": "approach"}
READS = {"Answered": "answered_ratio", "p50, ms": "p50_read_latency_ms", "p99, ms": P99}
HEALTH = {"/health p99, ms": "health_p99_ms"}
SYNC = {"Write completion": WRITES}
LATENESS = {"Generator lateness p99, ms": "generator_late_p99_ms"}
THREADS = {"Threads": "server_threads_max"}


def block(name: str, keys: dict[str, str], columns: dict[str, str]) -> Callable[[Path], str]:
    def render(folder: Path) -> str:
        runs = Runs.load(folder, name)
        return paragraphs(by(runs, keys | STRATEGY, columns), runs.source())

    return render


default = block("default", {}, READS | HEALTH | SYNC | THREADS | LATENESS)
checkpoints = block("checkpoints", {}, READS | {"p99.9, ms": "p999_read_latency_ms"} | SYNC)
checkpoints_1000 = block(
    "checkpoints-1000", {}, READS | HEALTH | SYNC | {"Memory, MB": "server_rss_mb_max"}
)
icrc = block("icrc", {}, READS | HEALTH | SYNC)
catch_up = block("catch-up", {}, READS | HEALTH | {"Blocks/s": "sync_blocks_per_sec"})
noisy_neighbour = block(
    "noisy-neighbour",
    {"Flood": "flood_connections"},
    READS | {"Canary p99, ms": "canary_p99_ms", "Scans/s": "flood_throughput_per_sec"},
)
scale = block(
    "scale",
    {"DBs": "num_databases"},
    {"p99, ms": P99} | SYNC | THREADS | {"Memory, MB": "server_rss_mb_max"},
)
flat_out = block(
    "flat-out", {"Route": "mix"}, {"Requests/s": THROUGHPUT, "Server CPU, %": "server_cpu_pct"}
)


def capacity(folder: Path) -> str:
    runs = Runs.load(folder, "capacity")
    lines = [
        [
            found["figures"]["approach"],
            *(
                number(found[key]) if found[key] else "none"
                for key in ("passed_per_sec", "failed_per_sec")
            ),
            "yes" if found["generator_limited"] else "no",
        ]
        for found in runs.record["capacities"]
    ]
    header = ["Strategy", "Passed twice, requests/s", "Failed", "Generator at its limit"]
    return paragraphs(table(header, lines), runs.source())


def hardware(runs: Runs) -> str:
    machine = runs.record["machine"]
    return (
        f"{machine['cpu']}, {machine['cores']} cores, {machine['kernel']}, {machine['file_system']}"
    )


def machine(folder: Path) -> str:
    """One line for each machine and build that any experiment ran on."""
    names: dict[str, list[str]] = {}
    for name in EXPERIMENTS:
        runs = Runs.load(folder, name)
        used = runs.record["machine"]
        versions = f"commit {used['commit']}, SQLite {used['sqlite']}, Tokio {used['tokio']}"
        names.setdefault(f"{hardware(runs)}; {versions}", []).append(name)
    oha = Runs.load(folder, "default").record["machine"]["oha"]
    if len(names) == 1:
        return f"{next(iter(names))}, oha {oha}."
    return "\n".join(f"- {text}, oha {oha}: {', '.join(ran)}." for text, ran in names.items())


def headline(folder: Path) -> str:
    runs = Runs.load(folder, "default")
    lines = [
        [
            f"`{name}`",
            *(
                runs.where(approach=name).cell(c, c == P99)
                for c in (P99, WRITES, *THREADS.values())
            ),
        ]
        for name in runs.distinct("approach")
    ]
    return paragraphs(
        table(["Strategy", "p99, ms", "Write completion", "Threads"], lines),
        f"Median and range of {len(runs.distinct('repeat'))} runs on {hardware(runs)}, with the"
        ' generator on the same cores. "missed": more than 1% of requests got no answer in time.',
    )
