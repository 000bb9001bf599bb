# docker build -t underspan:0.1.0 .                 (add --build-arg FLAVOUR=core for the core flavour)
# The user, the entry point and the configuration's path are those of otelcol-contrib's image.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG FLAVOUR=full
ARG TARGETARCH
# Root's group may write the store too, since an agent runs as root with no right to pass over a file's mode.
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOTOOLCHAIN=auto make image-root FLAVOUR="$FLAVOUR" ARCH="$TARGETARCH" IMAGE_ROOT=/image && \
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt && \
    chown 10001:0 /image/var/lib/underspan

FROM scratch
COPY --from=build /image/ /
USER 10001:10001
EXPOSE 4317 4318 13133
ENTRYPOINT ["/usr/bin/underspan"]
CMD ["--config", "/etc/otelcol-contrib/config.yaml"]
