# See docs/install.md.
FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin statordb \
    && install --strip target/release/statordb /usr/local/bin/statordb

FROM debian:trixie-slim
RUN groupadd --gid 10001 statordb \
    && useradd --no-log-init --uid 10001 --gid 10001 --home-dir /data statordb \
    && install --directory --owner 10001 --group 10001 --mode 700 /data
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/statordb/
COPY --from=build /usr/local/bin/statordb /usr/local/bin/statordb
USER 10001:10001
# The default data folder is in here. STATORDB_DATA_DIR would rule out --in-memory.
WORKDIR /data
VOLUME /data
# A published port needs this address. The server then starts only with --keys or --allow-anonymous.
ENV STATORDB_HOST=0.0.0.0
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["statordb", "health"]
ENTRYPOINT ["statordb"]
