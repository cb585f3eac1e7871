# Targets: fluent-bit (the default) is Fluent Bit with sluice; init copies sluice into a volume.

# The builder's glibc must be no newer than that of the Fluent Bit image.
ARG GO_IMAGE=golang:1.26-bookworm
ARG FLUENT_BIT_IMAGE=fluent/fluent-bit:5.1.1
ARG INIT_IMAGE=busybox:1.37-musl
# BuildKit sets BUILDPLATFORM. Older buildah does not, so make passes this.
ARG BUILDER_PLATFORM=${BUILDPLATFORM}

# The builder runs natively and cross-compiles. The later stages only copy, so nothing is emulated.
FROM --platform=${BUILDER_PLATFORM} ${GO_IMAGE} AS builder
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$(go env GOHOSTARCH)" ]; then \
        apt-get update && apt-get install --yes --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN make check-glibc layer ARCH="$TARGETARCH" DESTDIR=/layer

FROM ${INIT_IMAGE} AS init
COPY --from=builder /layer/usr/local/ /usr/local/
USER 65532:65532
ENTRYPOINT ["cp", "-f", "/usr/local/lib/sluice/out_sluice.so", "/usr/local/lib/sluice/in_mongo_tail.so", "/usr/local/bin/sluice"]
CMD ["/plugins/"]

# The base has no shell, so this stage can only copy. in_mongo_tail.so brings a second
# Go runtime, and is loaded only by those who add -e for it.
FROM ${FLUENT_BIT_IMAGE} AS fluent-bit
COPY --from=builder /layer/ /
ENTRYPOINT ["/fluent-bit/bin/fluent-bit", "-e", "/usr/local/lib/sluice/out_sluice.so"]
CMD ["-c", "/fluent-bit/etc/fluent-bit.conf"]
