# `docker compose up` compares the default strategies, and leaves a server up. With STRATEGY set, it
# measures that server instead. See docs/install.md.
x-image: &image
  build:
    context: .
    args: [RUST_IMAGE, RUNTIME_IMAGE]
  # Otherwise Compose asks a registry for the image's name, and never rebuilds an image that exists.
  pull_policy: build
  ulimits:
    nofile: { soft: "${NOFILE:-16384}", hard: "${NOFILE:-16384}" }

x-load-test: &load-test
  <<: *image
  # Root only until the script has switched to the owner of this file, who then owns the reports.
  user: root
  environment:
    STRATEGY: "${STRATEGY:-}"
    DBS: "${DBS:-100}"
    WRITE_DELAY: "${WRITE_DELAY:-100}"
    RATE: "${RATE:-1000}"
    DURATION: "${DURATION:-10}"
    SERVER_CPUS: "${SERVER_CPUS:-}"
    LOAD_CPUS: "${LOAD_CPUS:-}"
  volumes:
    - "${OUT:-./results}:/results"
    - ./docker-compose.yml:/owner:ro

services:
  # Starts a server of its own for each strategy.
  compare:
    <<: *load-test
    network_mode: none
    # A shell that is process 1 would ignore the signal to stop.
    init: true
    command: [rosetta-compose-load, compare]

  server:
    <<: *image
    image: rosetta-bench
    # Its writes and checkpoints would disturb the comparison.
    depends_on:
      compare: { condition: service_completed_successfully }
    environment:
      ROSETTA_STRATEGY: "${STRATEGY:-split}"
      ROSETTA_DBS: "${DBS:-100}"
      ROSETTA_WRITE_DELAY: "${WRITE_DELAY:-100}"
      ROSETTA_ADMIN_PORT: "9090"
    ports: ["127.0.0.1:${PORT:-8080}:8080"]
    # A cpuset, since a CPU quota adds stalls of its own.
    cpuset: "${SERVER_CPUS:-}"
    healthcheck:
      # The admin thread answers even while `direct` starves the runtime.
      test: [CMD, rosetta-healthcheck, "9090"]
      interval: 2s
      timeout: 5s
      start_period: 5m

  load:
    <<: *load-test
    depends_on:
      server: { condition: service_healthy }
    network_mode: service:server
    cpuset: "${LOAD_CPUS:-}"
    command: [rosetta-compose-load]
