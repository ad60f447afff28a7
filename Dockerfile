FROM debian:bookworm-slim AS build
# The upgrade matters: the base's own libraries are copied into the final image.
RUN apt-get update && apt-get upgrade -y && apt-get install -y --no-install-recommends \
        gcc make libc6-dev pkg-config libcurl4-openssl-dev libev-dev libjansson-dev \
        libyaml-dev libmicrohttpd-dev libgnutls28-dev libssl-dev uthash-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN make -j"$(nproc)" && strip build/evictd && hack/image/rootfs.sh build/evictd /rootfs

FROM scratch
LABEL org.opencontainers.image.title="evictd" \
      org.opencontainers.image.description="Evicts pods from tainted Kubernetes nodes"
COPY --from=build /rootfs /
ENV PATH=/usr/bin
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/bin/evictd"]
CMD ["run"]
