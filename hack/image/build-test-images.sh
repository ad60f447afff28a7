#!/bin/bash
# Usage: build-test-images.sh FOLDER NAME...
# Builds each image as FOLDER/NAME.tar: evictd from the Dockerfile, and any other from NAME.c here.
# Nothing is pulled: the base comes from this machine's apt sources. It bears the name of Debian's
# image, so it lives in a store of its own, where it can't shadow the real one.
set -euo pipefail
cd "$(dirname "$0")/../.."
out=$1
cache=${XDG_CACHE_HOME:-$HOME/.cache}/evictd/images
buildah=(buildah --root "$cache/store" --runroot "$cache/run")
base=debian:bookworm-slim
mkdir -p "$cache" "$out"

# Usage: commit NAME FILE [OPTION OF buildah config...]. A tar FILE is unpacked.
commit() {
  local container
  container=$("${buildah[@]}" from scratch)
  "${buildah[@]}" add --quiet "$container" "$2" /
  "${buildah[@]}" config "${@:3}" "$container"
  "${buildah[@]}" commit --quiet --rm "$container" "$1"
}

build_evictd() {
  if ! "${buildah[@]}" images --quiet "$base" &>/dev/null; then
    echo "making a Debian base image in $cache"
    hack/image/debian-root.sh bookworm "$cache/base.tar"
    commit "$base" "$cache/base.tar" --env PATH=/usr/sbin:/usr/bin:/sbin:/bin
    rm "$cache/base.tar"
  fi
  make image BUILDER="${buildah[*]}" IMAGE=localhost/evictd TAG=test \
    BUILD_FLAGS="--layers --network=host --pull-never"
}

build_static() {
  cc -static -O2 -Wall -Wextra -Werror "hack/image/$1.c" -o "$out/$1"
  commit "localhost/$1:test" "$out/$1" --entrypoint "[\"/$1\"]" --user 65535 >/dev/null
}

for name in "${@:2}"; do
  if [[ $name == evictd ]]; then build_evictd; else build_static "$name"; fi
  rm -f "$out/$name.tar"
  "${buildah[@]}" push --quiet "localhost/$name:test" \
    "docker-archive:$out/$name.tar:localhost/$name:test"
done
