.PHONY: test-c test-unit test-sim test-fuzz sim sim-mutants fuzz
SEEDS ?= 1000000
SIM_SEEDS ?= 10000
FUZZ_SECONDS ?= 300

UNIT := $(wildcard tests/unit/*.c)
SIM := $(wildcard tests/sim/*.c tests/sim/*/*.c)
# The simulation has its own client, clock and log, and takes from an archive what else it needs.
SIM_PRODUCT := $(filter-out k8s/client.c base/clock.c base/log.c,$(LIBRARY))
SIM_LIBS = -Wl,--wrap=report_taint_ended $(LIBS)
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))

test-c: test-unit test-sim test-fuzz ## Run only the Criterion tests, the simulation and the fuzzers

build/asan/unit: $(call objects,asan,$(UNIT) $(LIBRARY))
	@echo "LD $@"; $(CC) $(SANITIZE) $^ $(LIBS) -lcriterion -o $@

build/asan/product.a: $(call objects,asan,$(SIM_PRODUCT))
build/release/product.a: $(call objects,release,$(SIM_PRODUCT))
build/asan/product.a build/release/product.a:
	@echo "AR $@"; rm -f $@; $(AR) rcsT $@ $^

build/asan/sim: $(call objects,asan,$(SIM)) build/asan/product.a
	@echo "LD $@"; $(CC) $(SANITIZE) $^ $(SIM_LIBS) -o $@

build/release/sim: $(call objects,release,$(SIM)) build/release/product.a
	@echo "LD $@"; $(CC) $(CFLAGS) $^ $(SIM_LIBS) -o $@

# Criterion passes a test that leaks, so its output is searched for a report too.
test-unit: build/asan/unit
	$< --jobs $(JOBS) 2>&1 | tee build/unit.log
	@grep -q 'Failing: 0 | Crashing: 0' build/unit.log && ! grep -q 'Sanitizer' build/unit.log

# Recording where memory was allocated is slow. `build/asan/sim 1 SEED` shows that for a failure.
test-sim: build/asan/sim
	ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=32 $(SIM_PRIORITY) $< -j $(JOBS) $(SIM_SEEDS)

sim: build/release/sim ## Simulate a million seeds (SEEDS), or replay one with a trace (SEED)
	$< $(if $(SEED),1 $(SEED),-j $(JOBS) $(SEEDS))

sim-mutants: build/release/sim ## Plant bugs, and see the simulation catch each (ONLY picks by name)
	@COMPILE='$(CC) -std=gnu11 -w -I. -D_GNU_SOURCE' LIBS='$(SIM_LIBS)' JOBS=$(JOBS) \
		$(SIM_PRIORITY) tests/sim/mutants.sh $(call objects,release,$(SIM)) build/release/product.a

build/fuzz/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "CC $@"; $(CLANG) $(COMMON) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZERS:%=build/fuzz/%): build/fuzz/%: build/fuzz/tests/fuzz/%.o $(call objects,fuzz,$(LIBRARY))
	@echo "LD $@"; $(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(LIBS) -o $@

# New inputs go to the first folder, so the seeds stay as committed.
fuzz_with = rm -rf build/fuzz/corpus/$* && mkdir -p build/fuzz/corpus/$* && \
	{ $< $(1) -max_len=8192 -timeout=20 -artifact_prefix=build/fuzz/ build/fuzz/corpus/$* \
		tests/fuzz/seeds/$* >build/fuzz/$*.log 2>&1 || { tail -n 60 build/fuzz/$*.log; false; }; } && \
	echo "fuzz $*: $$(tail -n 1 build/fuzz/$*.log)"

test-fuzz: $(FUZZERS:%=test-fuzz-%)
test-fuzz-%: build/fuzz/%
	@$(call fuzz_with,-seed=1 -runs=20000)

fuzz: $(FUZZERS:%=fuzz-%) ## Run each fuzzer for five minutes (FUZZ_SECONDS)
fuzz-%: build/fuzz/%
	@$(call fuzz_with,-max_total_time=$(FUZZ_SECONDS))
