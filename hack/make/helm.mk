IMAGE ?= evictd
TAG ?= $(VERSION)
BUILDER ?= docker

.PHONY: image
image: ## Build the image IMAGE:TAG with BUILDER (docker, buildah or podman) and BUILD_FLAGS
	$(BUILDER) build $(BUILD_FLAGS) --tag $(IMAGE):$(TAG) .
