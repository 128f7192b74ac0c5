# From the repository's root: docker build --file docker/Dockerfile --tag thawdb .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY src src
# Cargo goes by modification times, and a copied file can be older than the cached build.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
	--mount=type=cache,target=/source/target,sharing=locked \
	touch src/lib.rs src/main.rs \
	&& cargo build --release --locked \
	&& install --strip target/release/thawdb /usr/local/bin/thawdb

FROM debian:bookworm-slim
# The certificates are for --remote, and curl is for the health check.
RUN apt-get update \
	&& apt-get install --yes --no-install-recommends ca-certificates curl \
	&& rm -rf /var/lib/apt/lists/* \
	&& groupadd --gid 10001 thawdb \
	&& useradd --no-log-init --uid 10001 --gid thawdb --home-dir /var/lib/thawdb thawdb \
	&& install --directory --owner thawdb --group thawdb /var/lib/thawdb \
	&& mkdir /docker-entrypoint-initdb.d
COPY LICENSE /usr/share/doc/thawdb/LICENSE
COPY --chmod=755 docker/entrypoint.sh docker/healthcheck.sh /usr/local/bin/
COPY --from=build /usr/local/bin/thawdb /usr/local/bin/thawdb

ENV THAWDB_LISTEN=0.0.0.0:5433
ENV THAWDB_HTTP=0.0.0.0:8765
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/thawdb
VOLUME /var/lib/thawdb
EXPOSE 5433 8765
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m CMD ["healthcheck.sh"]
ENTRYPOINT ["entrypoint.sh"]
CMD ["serve"]
