"""The four published experiments, each beside this project's figures."""

from pathlib import Path

from figures import P99, THROUGHPUT, WRITES, Runs, by, paragraphs, percent, ratios, table, times

ORIGINAL_THREE = ["direct", "spawn_blocking", "tokio_rusqlite"]
# From mbjorkqvist/rust-sqlite-async-benchmark: write completion, reads a second and p99 in ms.
STARVATION_1S = {
    "1": ["100% / 3 / 2,000", "100% / 3 / 1,000", "100% / 3 / 1,000"],
    "10": ["27% / 16 / 1,000", "100% / 30 / 2,000", "100% / 30 / 1,000"],
    "50": ["6% / 32 / 1,000", "100% / 130 / 3,000", "100% / 150 / 1,000"],
    "100": ["2% / 40 / 1,000", "100% / 256 / 3,000", "100% / 301 / 1,000"],
}
# From cruzluna.dev: requests a second with the mutex, and with the pool.
POOL = {"8 cores": (9151, 21316), "2 vCPUs": (2354, 2197)}
# From kerkour.com: inserts a second, by concurrency.
INSERTS = {"3": 15329, "100": 9751}
# From ic-rusqlite: millions of cycles, in the order of the steps.
CYCLES = [1940, 20050, 6270, 202.28, 781.46, 9.03, 23.14, 29880, 1530]


def starvation_table(runs: Runs, published: dict[str, list[str]]) -> str:
    sizes = runs.distinct("num_databases")
    lines = []
    for name in runs.distinct("approach"):
        cases = [runs.where(approach=name, num_databases=size) for size in sizes]
        cells = (" / ".join(case.cell(c) for c in (WRITES, THROUGHPUT, P99)) for case in cases)
        lines.append([name, *cells])
        if published and name in ORIGINAL_THREE:
            theirs = (f"*{published[size][ORIGINAL_THREE.index(name)]}*" for size in sizes)
            lines.append(["*published*", *theirs])
    return paragraphs(table(["DBs", *sizes], lines), runs.source())


def starvation(folder: Path) -> str:
    runs = Runs.load(folder, "starvation-1s")
    direct, blocking, fair, thread = (
        runs.where(approach=name, num_databases=100)
        for name in ("direct", "spawn_blocking", "fair_blocking", "tokio_rusqlite")
    )
    return paragraphs(
        "**1 s delay**",
        starvation_table(runs, STARVATION_1S),
        f"- At 100 DBs `direct` answered {direct.cell('answered_ratio')} of its requests, and its"
        f" p99 is {direct.cell(P99)}. Its canary was {direct.cell('canary_p99_ms')} ms late.\n"
        f"- At 100 DBs the p99 is {blocking.cell(P99)} ms for `spawn_blocking`,"
        f" {fair.cell(P99)} ms for `fair_blocking` and {thread.cell(P99)} ms for `tokio_rusqlite`."
        f" `spawn_blocking` used {blocking.cell('server_threads_max')} threads.",
        "**100 ms delay**",
        starvation_table(Runs.load(folder, "starvation-100ms"), {}),
        "**10 s delay**",
        starvation_table(Runs.load(folder, "starvation-10s"), {}),
    )


def pool(folder: Path) -> str:
    runs = Runs.load(folder, "pool")
    columns = {
        "Requests/s": THROUGHPUT,
        "Mean, ms": "avg_read_latency_ms",
        "Server CPU, %": "server_cpu_pct",
        "Generator CPU, %": "generator_cpu_pct",
    }
    gains = [
        [f"published, {machine}", f"{times(after / before)} ({before:,} to {after:,} a second)"]
        for machine, (before, after) in POOL.items()
    ]
    for cores in runs.distinct("server_cores"):
        mutex, inline = (
            runs.where(server_cores=cores, approach=name).values(THROUGHPUT)
            for name in ("async_mutex", "r2d2_inline")
        )
        gains.append([f"here, {cores} core(s)", ratios(inline, mutex, True).text(times)])
    return paragraphs(
        table(["", "Pool over mutex"], gains),
        by(runs, {"Server cores": "server_cores", "Strategy": "approach"}, columns),
        runs.source(),
    )


def inserts(folder: Path) -> str:
    runs = Runs.load(folder, "inserts")
    levels = runs.distinct("concurrency")
    lines = [["*published, sqlx*", *(f"*{INSERTS[c]:,}*" if c in INSERTS else "" for c in levels)]]
    for name in runs.distinct("approach"):
        cases = [runs.where(approach=name, concurrency=level) for level in levels]
        columns = ("inserts_per_sec", "p99_ms", "busy_errors")
        lines.append([name, *(" / ".join(case.cell(c) for c in columns) for case in cases)])
    return paragraphs(table(["Concurrency", *levels], lines), runs.source())


def pragmas(folder: Path) -> str:
    runs, http = Runs.load(folder, "pragmas"), Runs.load(folder, "pragmas-http")
    profiles, steps = runs.distinct("pragmas"), runs.distinct("step")
    canister = runs.where(pragmas="canister")
    cpu_ms = {step: canister.where(step=step).spread("cpu_ms").median for step in steps}
    lines = [
        [
            step,
            f"*{percent(cycles / sum(CYCLES))}*",
            percent(cpu_ms[step] / sum(cpu_ms.values())),
            *(runs.where(pragmas=p, step=step).cell("wall_ms", False) for p in profiles),
        ]
        for step, cycles in zip(steps, CYCLES, strict=True)
    ]
    header = ["Step", "*Published share*", "Our share", *(f"`{p}`, ms" for p in profiles)]
    columns = {"p50, ms": "p50_read_latency_ms", "p99, ms": P99, "Write completion": WRITES}
    return paragraphs(
        table(header, lines),
        runs.source(),
        "The default HTTP load under each profile:",
        by(http, {"Profile": "pragmas", "Strategy": "approach"}, columns),
        http.source(),
    )
