.PHONY: deps check test in-spare-time test-slow test-tools test-e2e run-e2e demo
# The end-to-end tests mostly wait, so several control planes share the cores.
E2E_JOBS ?= 3
export PYTHONPATH := $(CURDIR)/hack

deps: ## Install all that the build, the demo, the tests and lint need
	@hack/deps.sh build cluster test fuzz lint
	@hack/tools.sh >/dev/null

# These wait out real timeouts, play many random clusters, or build the program again.
SLOW_E2E := tests/e2e/faults $(addprefix tests/e2e/test_,blinks.py differential.py drain_random.py \
	empty_within.py install.py placement_random.py suspect_faults.py tools_that_drain.py webhook_faults.py)
E2E = tests/e2e

check: ## The quick loop: format, includes, the unit tests and a few simulation seeds
	@hack/deps.sh build test lint
	$(MAKE) -j$(JOBS) lint-includes lint-format test-unit test-sim SIM_SEEDS=500

# A second make does the building, since this one asked pkg-config before the libraries were there.
# The simulation runs, and the fuzzers are built, in the CPU time that the end-to-end tests leave unused.
test: test-tools ## Run the C tests, and the end-to-end tests on a real control plane
	$(MAKE) -j$(JOBS) test-unit build/evictd build/asan/evictd
	$(MAKE) -j2 run-e2e E2E='tests/e2e $(SLOW_E2E:%=--ignore=%)' in-spare-time
	$(MAKE) -j$(JOBS) test-fuzz

in-spare-time:
	chrt --idle 0 $(MAKE) test-sim SIM_SEEDS=1000 $(FUZZERS:%=build/fuzz/%)

test-slow: test-tools ## Run the slow end-to-end tests, 10,000 seeds, the planted bugs and the twin test
	$(MAKE) -j$(JOBS) build/asan/sim build/release/sim build/evictd build/asan/evictd
	$(MAKE) -j3 run-e2e E2E='$(SLOW_E2E)' test-sim sim-mutants SIM_PRIORITY='chrt --idle 0'
	$(MAKE) test-twin

test-tools:
	@hack/deps.sh build cluster test fuzz
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null

test-e2e: ## Run all end-to-end tests, and nothing else (PYTEST_ARGS, E2E_JOBS, KUBE_VERSION, KUBE_BIN)
	@hack/deps.sh build cluster test
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	$(MAKE) -j$(JOBS) build/evictd build/asan/evictd
	$(MAKE) run-e2e

run-e2e:
	$(PYTHON) -m pytest $(E2E) --numprocesses=$(E2E_JOBS) --dist=loadgroup $(PYTEST_ARGS)

demo: ## Show two drains and a taint on a local control plane; KEEP=1 leaves it up to play with
	@hack/deps.sh build cluster
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	@$(MAKE) --silent -j$(JOBS) build/evictd
	@$(PYTHON) hack/demo.py build/evictd $(if $(filter-out 0,$(KEEP)),--keep)
