name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:bookworm
      # The chart's tests run a kubelet. The volume is for buildah, whose overlays can't nest.
      options: --init --privileged --cgroupns=host
      volumes: [/cache]
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - name: Check that the repository variable REGISTRY names the registry's host
        run: test -n "$REGISTRY"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ vars.REGISTRY_USERNAME || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - name: Package the chart, whose version must be the tag's
        run: |
          hack/tools.sh helm >>"$GITHUB_PATH"
          make chart IMAGE="$REGISTRY/${GITHUB_REPOSITORY,,}"
          test -f "build/evictd-${GITHUB_REF_NAME#v}.tgz"
      - name: Publish the image
        run: |
          make image IMAGE="$REGISTRY/${GITHUB_REPOSITORY,,}" BUILDER="docker buildx" \
            BUILD_FLAGS="--platform linux/amd64,linux/arm64 --push"
      - name: Publish the chart
        run: helm push build/evictd-*.tgz "oci://$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/charts"
