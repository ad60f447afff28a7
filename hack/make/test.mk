.PHONY: deps test test-e2e run-e2e demo
# The end-to-end tests mostly wait, so several control planes share the cores.
E2E_JOBS ?= 3
export PYTHONPATH := $(CURDIR)/hack

deps: ## Install all that the build, the demo, the tests and lint need
	@hack/deps.sh build cluster test fuzz lint
	@hack/tools.sh >/dev/null

# A second make does the building, since this one asked pkg-config before the libraries were there.
# The simulation runs in the CPU time that the end-to-end tests leave unused.
test: ## Run the C tests, and the end-to-end tests on a real control plane
	@hack/deps.sh build cluster test fuzz
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	$(MAKE) -j$(JOBS) test-unit test-fuzz build/asan/sim build/evictd build/asan/evictd
	$(MAKE) -j2 run-e2e test-sim SIM_PRIORITY='chrt --idle 0'

test-e2e: ## Run only the end-to-end tests (PYTEST_ARGS, E2E_JOBS, KUBE_VERSION, KUBE_BIN)
	@hack/deps.sh build cluster test
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	$(MAKE) -j$(JOBS) build/evictd build/asan/evictd
	$(MAKE) run-e2e

run-e2e:
	$(PYTHON) -m pytest tests/e2e --numprocesses=$(E2E_JOBS) --dist=loadgroup $(PYTEST_ARGS)

demo: ## Show two drains and a taint on a local control plane; KEEP=1 leaves it up to play with
	@hack/deps.sh build cluster
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	@$(MAKE) --silent -j$(JOBS) build/evictd
	@$(PYTHON) hack/demo.py build/evictd $(if $(filter-out 0,$(KEEP)),--keep)
