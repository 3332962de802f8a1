"""Speed and size targets. A ratio is taken repeat by repeat, and judged by its median."""

from collections.abc import Callable
from pathlib import Path

from figures import P99, THROUGHPUT, WRITES, Runs, Spread, number, paragraphs, ratios, table, times

HEADER = ["Load", "Figure", "Target", "Measured", ""]
FLAT_MEMORY_RATIO = 1.1
Form = Callable[[float], str]


def at_most(load: str, figure: str, limit: float, got: Spread, form: Form = times) -> list[str]:
    verdict = "met" if got.median <= limit else "**missed**"
    return [load, figure, f"≤ {form(limit)}", got.text(form), verdict]


def at_least(load: str, figure: str, limit: float, got: Spread, form: Form = times) -> list[str]:
    verdict = "met" if got.median >= limit else "**missed**"
    return [load, figure, f"≥ {form(limit)}", got.text(form), verdict]


def ratio(column: str, above: Runs, below: Runs) -> Spread:
    return ratios(above.values(column), below.values(column), column.endswith("_per_sec"))


def flat_memory(runs: Runs) -> list[str]:
    series = [runs.record["rss_mb"][int(row["position"])] for row in runs.rows]
    growth = Spread.of(rss_mb[-1] / rss_mb[len(rss_mb) // 3] for rss_mb in series)
    return at_most("", "memory at the end over that at a third", FLAT_MEMORY_RATIO, growth)


def default_targets(runs: Runs) -> list[list[str]]:
    split, thread, r2d2 = (
        runs.where(approach=name) for name in ("split", "tokio_rusqlite", "r2d2")
    )
    over_health = ratios(split.values(P99), split.values("health_p99_ms"))
    return [
        at_least("default", "p99 of `tokio_rusqlite` over its own", 50, ratio(P99, thread, split)),
        at_most("", "p99 over that of `r2d2`", 1, ratio(P99, split, r2d2)),
        at_most("", "p99 over that of `/health`", 2, over_health),
        at_most("", "threads", 40, split.spread("server_threads_max"), number),
    ]


def flat_out_targets(runs: Runs) -> list[list[str]]:
    def over(approach: str, mix: str) -> Spread:
        split = runs.where(approach="split", mix="balance")
        return ratio(THROUGHPUT, split, runs.where(approach=approach, mix=mix))

    return [
        at_least("flat out", "rate over `tokio_rusqlite`", 1.2, over("tokio_rusqlite", "balance")),
        at_least("", "rate over `r2d2`", 1.5, over("r2d2", "balance")),
        at_least("", "rate over `/health`", 0.5, over("split", "health")),
    ]


def overloaded_runs(runs: Runs) -> Runs:
    return runs.where(rate_per_sec=next(filter(None, runs.distinct("rate_per_sec"))))


def overload_targets(runs: Runs, calm: Runs) -> list[list[str]]:
    flat_out = runs.where(rate_per_sec="")
    overloaded = overloaded_runs(runs)
    offered = ratios(overloaded.values("rate_per_sec"), flat_out.values(THROUGHPUT), True)
    # The best, since a disturbed calm run would excuse a slow recovery.
    normal_ms = min(calm.values(P99))
    recovery = Spread.of(ms / normal_ms for ms in overloaded.values("recovery_p99_ms"))
    return [
        at_least("overload", "load offered, over capacity", 2, offered),
        at_least("", "answers over capacity", 0.8, ratio(THROUGHPUT, overloaded, flat_out)),
        flat_memory(overloaded),
        at_most("", "p99 from 1 s after, over the best calm run's", 2, recovery),
    ]


def split_targets(folder: Path) -> str:
    default, flat_out, noisy, overload, calm, scale = (
        Runs.load(folder, name)
        for name in ("default", "flat-out", "noisy-neighbour", "overload", "calm", "scale")
    )
    quiet, flooded = (noisy.where(approach="split", flood_connections=n) for n in (0, 32))
    hundred, thousand = (scale.where(approach="split", num_databases=n) for n in (100, 1000))
    lines = [
        *default_targets(default),
        *flat_out_targets(flat_out),
        at_most("one token flooded", "the others' p99 over quiet", 3, ratio(P99, flooded, quiet)),
        at_most("", "canary p99, ms", 5, flooded.spread("canary_p99_ms"), number),
        *overload_targets(overload, calm),
        at_most("1,000 DBs", "p99 over that at 100", 2, ratio(P99, thousand, hundred)),
    ]
    writes = overloaded_runs(overload).cell(WRITES)
    split, thread = (default.where(approach=name) for name in ("split", "tokio_rusqlite"))
    with_grain = map(sum, zip(split.values(P99), split.values("generator_late_p99_ms")))
    return paragraphs(
        table(HEADER, lines, 2),
        "The first line leaves out the grain of the generator's timer, as [every latency does]"
        "(method.md#why-ohas-own-figures-are-not-used). With the p99 of that added to `split`'s,"
        f" it is {ratios(thread.values(P99), list(with_grain), True).text(times)}.",
        f"Under overload, `split` completed {writes} of its writes.",
        f"Overload: {overload.source()}",
        f"Calm: {calm.source()}",
    )


def insert_targets(folder: Path) -> str:
    runs = Runs.load(folder, "inserts-split")
    split, sqlx = (runs.where(approach=name) for name in ("split", "sqlx"))
    rate = "inserts_per_sec"
    kept = ratio(rate, split.where(concurrency=100), split.where(concurrency=3))
    lines = [at_least("3 to 100 writers", "rate that `split` keeps", 0.9, kept)]
    for writers, limit in ((3, 2), (100, 3)):
        gain = ratio(rate, split.where(concurrency=writers), sqlx.where(concurrency=writers))
        lines.append(at_least(f"{writers} writers", "`split` over `sqlx`", limit, gain))
    return paragraphs(table(HEADER, lines, 2), runs.source())


def size_targets(folder: Path) -> str:
    short, long, sync, scale = (
        Runs.load(folder, name) for name in ("chain-10k", "chain-1m", "sync", "scale")
    )
    lines = []
    for endpoint in ("block", "balance", "search"):
        above, below = ([run[endpoint] for run in runs.record["p50_ms"]] for runs in (long, short))
        lines.append(
            at_most(
                "1,000,000 blocks", f"{endpoint} p50 over that at 10,000", 2, ratios(above, below)
            )
        )
    memory_mb = scale.where(approach="split", num_databases=1000).spread("server_rss_mb_max")
    lines += [
        at_least(
            "a backlog, one core", "blocks/s", 30_000, sync.spread("sync_blocks_per_sec"), number
        ),
        flat_memory(sync),
        at_most("1,000 DBs", "memory, MB", 1500, memory_mb, number),
    ]
    return paragraphs(table(HEADER, lines, 2), *(runs.source() for runs in (short, long, sync)))
