# Copy this to .github/workflows/load.yml, and change the build, the two commands and the rate.
# The repository variable ROSETTA_BENCH_URL holds the Git URL of rosetta-bench.
name: load

on: pull_request

permissions:
  contents: read

jobs:
  before-and-after:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: before
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: after
          persist-credentials: false
      - name: Install the load test
        env:
          URL: ${{ vars.ROSETTA_BENCH_URL }}
        run: cargo install --locked --git "$URL" rosetta-loadtest
      - name: Build both versions
        run: |
          cargo build --release --manifest-path before/Cargo.toml
          cargo build --release --manifest-path after/Cargo.toml
      - name: Fail on a regression
        run: >-
          rosetta-loadtest run --requests after/load.toml --rate 200 --fail-on-regression
          --service "before=before/target/release/app --data \$RUN_DIR"
          --service "after=after/target/release/app --data \$RUN_DIR"
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('results/changes_*.md') != '' }}
        run: cat results/changes_*.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: load-report
          path: results
