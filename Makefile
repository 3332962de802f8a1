TOOLS := $(CURDIR)/.tools
BIN := $(or $(CARGO_TARGET_DIR),target)/release
# For each command, since the make of macOS does not search a PATH that it exports.
WITH_OHA := PATH="$(TOOLS)/bin:$$PATH"
LOADTEST := $(WITH_OHA) $(BIN)/rosetta-loadtest
ENSURE_OHA := $(WITH_OHA) scripts/ensure-oha '$(TOOLS)'
CORES ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

# $(call flag,--name,VALUE) is the flag with its value, or nothing.
flag = $(if $(2),$(1) '$(2)')
QUICK_FLAG = $(if $(filter-out 0,$(QUICK)),--quick)
RESULT_FLAGS = $(call flag,--repeats,$(REPEATS)) $(call flag,--output,$(OUT))
COMMON_FLAGS = $(call flag,--disk,$(DISK)) $(RESULT_FLAGS)
RUN_FLAGS = $(strip $(call flag,--scenario,$(SCENARIO)) $(QUICK_FLAG) \
	$(call flag,--strategies,$(STRATEGY)) $(call flag,--dbs,$(DBS)) \
	$(call flag,--write-delays,$(WRITE_DELAY)) $(call flag,--rate,$(RATE)) \
	$(call flag,--duration,$(DURATION)) \
	$(call flag,--workers,$(WORKERS)) $(call flag,--slo-p99,$(SLO_P99)) \
	$(call flag,--slo-lag,$(SLO_LAG)) $(call flag,--sql,$(SQL)) \
	$(call flag,--generator,$(GENERATOR)) $(COMMON_FLAGS) $(ARGS))
NEEDS_OHA = $(findstring oha,$(or $(GENERATOR),$(if $(SQL),builtin,oha)) $(filter oha %=oha,$(ARGS)))
PROGRAMS = $(if $(NEEDS_OHA),build-with-oha,build)
SQL_FLAGS = $(strip $(COMMON_FLAGS) $(ARGS))
SERVE_FLAGS = $(strip $(call flag,--strategy,$(STRATEGY)) $(call flag,--dbs,$(DBS)) \
	$(call flag,--write-delay,$(WRITE_DELAY)) $(call flag,--workers,$(WORKERS)) \
	$(call flag,--disk,$(DISK)) $(ARGS))
EXPERIMENT = $(WITH_OHA) $(BIN)/xtask $(strip $(RESULT_FLAGS) $(ARGS))

.PHONY: help build oha build-with-oha xtask serve bench sweep capacity bench-inserts bench-pragmas \
	bench-split bench-real-disk bench-scale experiment results soak test lint compose-test kubernetes-test install-test

help: ## Show this list
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo "Variables: STRATEGY DBS WRITE_DELAY RATE DURATION REPEATS WORKERS SCENARIO QUICK SLO_P99"
	@echo "           SLO_LAG DISK SQL GENERATOR OUT, and ARGS for any other flags, such as ARGS=--dry-run."
	@echo "Example:   make bench STRATEGY=r2d2 DBS=10,100"

build: ## Build both programs in release mode
	@test -x $(BIN)/rosetta-loadtest || echo "Building both programs: about 3 minutes on 2 cores, once."
	cargo build --release --locked

oha:
	@$(ENSURE_OHA)

# Each build fills two cores. With more they overlap, in a pipeline so that Ctrl-C stops both.
build-with-oha:
	@{ test $(CORES) -le 2 || $(ENSURE_OHA); } | $(MAKE) --no-print-directory build
	@$(ENSURE_OHA)

# With --workspace, the dependencies keep the features that they were built with.
xtask: build-with-oha
	cargo build --release --locked --workspace

serve: build ## Run the mock server on 127.0.0.1:8080
	$(BIN)/rosetta-mock $(SERVE_FLAGS)

bench: $(PROGRAMS) ## Compare the default strategies (about a minute)
	@$(LOADTEST) run $(RUN_FLAGS)

sweep: SCENARIO ?= starvation
sweep: $(PROGRAMS) ## Run the starvation matrix (an hour; QUICK=1 takes minutes)
	@$(LOADTEST) run $(RUN_FLAGS)

capacity: SLO_P99 ?= 50ms
capacity: $(PROGRAMS) ## Find each strategy's highest rate within a 50 ms p99
	@$(LOADTEST) capacity $(RUN_FLAGS)

bench-inserts: build ## Concurrent inserts through every strategy, without HTTP
	@$(LOADTEST) sql inserts $(call flag,--strategies,$(STRATEGY)) $(SQL_FLAGS)

bench-pragmas: build-with-oha ## Nine SQL steps, then the default HTTP load, under each pragma profile
	@$(LOADTEST) sql pragmas $(if $(QUICK_FLAG),--scale 0.1) $(SQL_FLAGS)
	@$(LOADTEST) run --strategies tokio_rusqlite,split --pragmas wal,durable,icrc,canister \
		$(QUICK_FLAG) $(COMMON_FLAGS)

bench-split: xtask ## Hold split against its targets, and show what each part earns (an hour)
	cargo bench --locked -p sqlite-split --bench targets
	@$(EXPERIMENT) split-targets,split-parts

bench-real-disk: xtask ## Run production on real ext4 over an emulated cloud disk (needs root)
	@$(EXPERIMENT) real-disk

bench-scale: xtask ## Hold the server against its size targets
	@$(EXPERIMENT) size-targets

experiment: xtask ## Make the measurements ONLY=a,b into OUT, and print their tables and targets
	@$(EXPERIMENT) '$(ONLY)'

results: xtask ## Measure docs/results.md again (an hour; needs root), or ONLY=a,b of it; ONLY=tables redraws
	@$(EXPERIMENT) --publish '$(or $(ONLY),all)'

soak: xtask ## 1,000 kills, a full disk, the oracle and ten minutes of overload (50 minutes)
	scripts/soak
	@$(EXPERIMENT) soak

test: oha ## Run all tests
	$(WITH_OHA) cargo test --workspace --locked

lint: ## Check formatting, and run clippy on all code
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

compose-test: ## Build the image, bring the stack up, check it and take it down (needs Docker)
	.ci/compose-test '$(or $(OUT),results)'

kubernetes-test: build ## Run docs/hosts.md on kubectl's cluster, with IMAGE=an image of ours
	IMAGE='$(IMAGE)' PATH="$(abspath $(BIN)):$$PATH" .ci/kubernetes-test '$(or $(OUT),results)'

install-test: oha ## Install from git and from packaged crates, and run each from an empty folder
	$(WITH_OHA) .ci/install-test
