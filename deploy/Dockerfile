# From the root of the checkout: docker build -f deploy/Dockerfile -t rondo .
FROM debian:13-slim AS build
WORKDIR /src
COPY scripts/lib scripts/lib
RUN bash -c 'source scripts/lib/setup.sh && need_packages build package'
COPY . .
RUN scripts/package

# The package names the libraries that it needs. curl is for health checks.
FROM debian:13-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends /build/rondo_*.deb curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin rondo
USER 10001
ENTRYPOINT ["rondo"]
CMD ["run"]
