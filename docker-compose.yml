# `docker compose up` starts the server, measures it once and leaves it up. See docs/install.md.
x-image: &image
  image: rosetta-bench
  ulimits:
    nofile: { soft: "${NOFILE:-16384}", hard: "${NOFILE:-16384}" }

services:
  server:
    <<: *image
    build:
      context: .
      args: [RUST_IMAGE, RUNTIME_IMAGE]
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
    <<: *image
    depends_on:
      server: { condition: service_healthy }
    network_mode: service:server
    cpuset: "${LOAD_CPUS:-}"
    # Root only until the script has switched to the owner of this file, who then owns the reports.
    user: root
    command: [rosetta-compose-load]
    environment:
      DBS: "${DBS:-100}"
      RATE: "${RATE:-1000}"
      DURATION: "${DURATION:-10}"
    volumes:
      - "${OUT:-./results}:/results"
      - ./docker-compose.yml:/owner:ro
