IMAGE ?= evictd
TAG ?= $(VERSION)
BUILDER ?= docker
HELM_VERSIONS ?= 3.19.0 4.2.0
# The commit of the last release, from which an upgrade is tested.
LAST_RELEASE := b18e701

# The programs are fetched first, since nothing can be fetched from the node's namespaces.
HELM_TEST_ENV = PYTHONDONTWRITEBYTECODE=1 EVICTD=build/evictd \
	HELMS="$$(for v in $(HELM_VERSIONS); do HELM_VERSION=$$v hack/tools.sh helm; done)"
# Root must find the programs in this user's cache.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=KUBE_BIN,KUBE_VERSION) \
	env XDG_CACHE_HOME="$${XDG_CACHE_HOME:-$$HOME/.cache}"
HELM_PYTEST = $(PYTHON) -m pytest -p no:cacheprovider $(PYTEST_ARGS)

.PHONY: image chart test-chart test-guard test-traffic test-helm traffic-tools
image: ## Build the image IMAGE:TAG with BUILDER (docker, buildah or podman) and BUILD_FLAGS
	$(BUILDER) build $(BUILD_FLAGS) --tag $(IMAGE):$(TAG) .

chart: ## Package the chart as build/evictd-VERSION.tgz, with IMAGE as its default image
	rm -rf build/chart && mkdir -p build && cp -r charts/evictd build/chart
	sed -i 's|^  repository: ""|  repository: $(IMAGE)|' build/chart/values.yaml
	"$$(hack/tools.sh helm)/helm" package build/chart --destination build

test-chart: ## Test the chart's templates, schema and alerts, without a cluster
	hack/deps.sh build cluster test helm
	$(MAKE) -j$(JOBS) build/evictd
	$(HELM_TEST_ENV) $(HELM_PYTEST) tests/helm $(addprefix --ignore=tests/helm/,node guard traffic)

build/last-release/build/evictd:
	mkdir -p build/last-release
	git archive $(LAST_RELEASE) | tar -x -C build/last-release
	$(MAKE) -C build/last-release build/evictd CFLAGS=-O0

test-guard: ## Test the guard beside the real built-in controller (PYTEST_ARGS, KUBE_VERSION)
	hack/deps.sh build cluster test helm
	hack/tools.sh cluster
	$(MAKE) -j$(JOBS) build/asan/evictd \
		$$(git cat-file -e $(LAST_RELEASE) 2>/dev/null && echo build/last-release/build/evictd)
	$(HELM_TEST_ENV) EVICTD=build/asan/evictd $(HELM_PYTEST) tests/helm/guard

# A binary that EVICTD names is used as it is.
traffic-tools:
	@hack/deps.sh build cluster test node
	@for set in cluster kubelet helm; do hack/tools.sh $$set >/dev/null || exit; done
	@$(if $(EVICTD),,$(MAKE) --silent -j$(JOBS) build/evictd)
	@mkdir -p build/images
	@$(AS_ROOT) hack/image/build-test-images.sh build/images sleeper server

test-traffic: traffic-tools ## Test that a drain loses no request, on two real kubelets (root, or sudo)
	$(AS_ROOT) $(HELM_TEST_ENV) EVICTD=$${EVICTD:-build/evictd} \
		hack/node/enter.sh $(HELM_PYTEST) tests/helm/traffic

test-helm: test-chart test-guard test-traffic ## Build the image and test the chart on a real kubelet (root, or sudo)
	hack/tools.sh cluster && hack/tools.sh kubelet
	mkdir -p build/images
	$(AS_ROOT) hack/image/build-test-images.sh build/images evictd sleeper
	$(AS_ROOT) $(HELM_TEST_ENV) hack/node/enter.sh $(HELM_PYTEST) tests/helm/node
