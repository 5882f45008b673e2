FROM golang:1.27.5-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    tools/dist.sh "$VERSION" && mv dist/*/swarmkit /swarmkit

# DuckDB needs the C++ runtime, which this image has.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /swarmkit /usr/local/bin/swarmkit
COPY collector-config /etc/swarmkit/collector-config
RUN useradd --uid 10001 --user-group --home-dir /var/lib/swarmkit --no-create-home swarmkit \
    && install -d -o swarmkit -g swarmkit -m 0700 /var/lib/swarmkit

USER 10001:10001
ENV SWARMKIT_WORKSPACE=/var/lib/swarmkit
WORKDIR /var/lib/swarmkit
VOLUME /var/lib/swarmkit
EXPOSE 4317 4318 4319
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m CMD ["swarmkit", "doctor", "--health"]
ENTRYPOINT ["swarmkit"]
CMD ["serve", "--otlp-grpc", "0.0.0.0:4317", "--otlp-http", "0.0.0.0:4318", "--http", "0.0.0.0:4319"]
