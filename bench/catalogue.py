"""The experiments behind docs/results.md, as arguments of rosetta-loadtest."""

SHORT = "--duration 5 --repeats 3"
FOUR = "--strategies direct,tokio_rusqlite,r2d2,split"
ONE_CORE = "--strategies split --write-delays 0 --workers 1 --server-cores 1"
ONE_CHAIN = "run --strategies split --dbs 1 --write-delays 0"
STARVATION = "run --scenario starvation"

# Searches, because they cost the server enough for one generator core to offer twice its capacity.
CAPACITY_PROBE = f"run {ONE_CORE} --mix search --connections 100 {SHORT}"
# The target asks for twice the capacity, which a short probe tends to underestimate.
EXCESS_RATIO = 2.5

EXPERIMENTS: dict[str, str] = {
    "default": "run --strategies all --repeats 3",
    "checkpoints": "run --strategies tokio_rusqlite,r2d2,split --duration 45",
    "checkpoints-1000": "run --scenario scale --strategies r2d2,split --dbs 1000 --duration 50",
    "flat-out": "run --strategies tokio_rusqlite,r2d2,split --write-delays 0 --workers 1"
    " --server-cores 1 --connections 100 --mix balance --mix health --duration 4 --warmup 1"
    " --repeats 5",
    "noisy-neighbour": f"run --scenario noisy-neighbour {FOUR} {SHORT}",
    # {excess} is EXCESS_RATIO times the best run of CAPACITY_PROBE.
    "overload": f"run {ONE_CORE} --mix search --rate {{excess}} --connections 100 --recovery"
    " --duration 30 --repeats 3",
    "calm": f"run {ONE_CORE} --mix search --rate 500 --duration 2 --repeats 3",
    "scale": f"run --scenario scale --strategies tokio_rusqlite,r2d2,split {SHORT}",
    "catch-up": f"run --scenario catch-up {FOUR} {SHORT}",
    "icrc": f"run --scenario icrc {FOUR} {SHORT}",
    "capacity": "capacity --slo-p99 50ms --duration 5 --timeout 1",
    "starvation-100ms": f"{STARVATION} --write-delays 100ms --duration 5",
    "starvation-1s": f"{STARVATION} --strategies all --write-delays 1s --duration 10",
    "starvation-10s": f"{STARVATION} --write-delays 10s --duration 20 --timeout 35",
    "pool": "run --scenario pool --duration 4 --warmup 1",
    "inserts": "sql inserts -c 1,3,10,100 -i 100000",
    "inserts-split": "sql inserts -c 3,100 -i 100000 --strategies sqlx,split --repeats 3",
    "pragmas": "sql pragmas --repeats 3",
    "pragmas-http": "run --strategies tokio_rusqlite,split --pragmas wal,durable,icrc,canister"
    " --duration 5",
    "chain-10k": f"{ONE_CHAIN} {SHORT} -- --initial-blocks 10000",
    "chain-1m": f"{ONE_CHAIN} {SHORT} -- --initial-blocks 1000000",
    "sync": f"{ONE_CHAIN} --server-cores 1 --rate 10 --mix status --duration 35 --warmup 0"
    " --repeats 3 -- --backlog 100000000",
}

GROUPS: dict[str, list[str]] = {
    "all": list(EXPERIMENTS),
    "tables": [],
    "split-targets": ["default", "flat-out", "noisy-neighbour", "overload", "calm", "scale"],
    "size-targets": ["chain-10k", "chain-1m", "sync", "scale"],
}
