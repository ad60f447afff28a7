.PHONY: bench bench-downtime bench-traffic bench-cost bench-scale bench-plan bench-guard bench-webhook bench-requests bench-build

BENCH_ENV = EVICTD=$${EVICTD:-build/evictd} PYTHONPATH=hack:tests/e2e
BENCH = $(BENCH_ENV) $(PYTHON) -B

bench: ## Run bench-downtime, then bench-cost
	@$(MAKE) --no-print-directory bench-downtime BENCH_ARGS=
	@$(MAKE) --no-print-directory bench-cost

bench-downtime: bench-build ## Empty nodes by the built-in, kubectl drain, a rollout and evictd (BENCH_ARGS=--help for options)
	@$(BENCH) tests/bench/downtime.py $(BENCH_ARGS)

bench-traffic: traffic-tools ## Count failed requests in drains and node failures, on real kubelets (root, or sudo; BENCH_ARGS=--help)
	@$(AS_ROOT) $(BENCH_ENV) VERBOSE=$(VERBOSE) \
		hack/node/enter.sh $(PYTHON) -B tests/bench/traffic.py $(BENCH_ARGS)

bench-cost: bench-build ## Compare evictd's speed and cost with the built-in's (BENCH_ARGS=--help for options)
	@$(BENCH) tests/bench/compare.py $(BENCH_ARGS)

bench-scale: bench-build ## Measure evictd on 5,000 nodes (BENCH_ARGS=--help for options)
	@$(BENCH) tests/bench/scale.py $(BENCH_ARGS)

bench-plan: ## Measure `plan` on 150,000 pods, and on one workload of 5,000 (BENCH_ARGS=--help for options)
	@hack/deps.sh build test
	@$(MAKE) --silent -j$(JOBS) build/evictd
	@$(BENCH) tests/bench/plan.py $(BENCH_ARGS)
	@$(BENCH) tests/bench/one_workload.py

bench-guard: ## Measure what the guard costs the API server (BENCH_ARGS=--help for options)
	@hack/deps.sh cluster test
	@hack/tools.sh >/dev/null
	@$(BENCH) tests/bench/guard.py $(BENCH_ARGS)

bench-webhook: bench-build ## Measure what the Eviction webhook costs
	@$(BENCH) tests/bench/hook.py

bench-requests: bench-build ## Measure what each kind of request costs the API server
	@$(BENCH) tests/bench/request_cost.py $(BENCH_ARGS)

bench-build:
	@hack/deps.sh build cluster test
	@hack/tools.sh >/dev/null
	@hack/tools.sh helm >/dev/null
	@$(MAKE) --silent -j$(JOBS) build/evictd
