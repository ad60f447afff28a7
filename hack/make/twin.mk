.PHONY: test-twin twin twin-tools
FIRST ?= 1
# The default of SEEDS is the simulation's.
TWIN_SEEDS = $(if $(filter file undefined,$(origin SEEDS)),120,$(SEEDS))
TWIN = $(PYTHON) -m pytest tests/twin $(PYTEST_ARGS)

test-twin: twin-tools ## Play a few stories with evictd and without, and compare their downtime
	$(TWIN)

twin: twin-tools ## Play 120 such stories (SEEDS), from the seed FIRST
	TWIN_FIRST=$(FIRST) TWIN_SEEDS=$(TWIN_SEEDS) $(TWIN)

twin-tools:
	@hack/deps.sh build cluster test
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	$(MAKE) -j$(JOBS) build/asan/evictd
