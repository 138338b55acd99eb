FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY src src
# The manifest names it.
COPY benches/paths.rs benches/
RUN cargo build --release --locked --bin fx-proxy && mkdir /data

# glibc and root certificates, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /build/target/release/fx-proxy /usr/local/bin/fx-proxy
COPY --from=build --chown=65532:65532 /data /data
# PORT alone listens on 0.0.0.0, and a platform can set its own.
ENV PORT=8787 FX_DATA_DIR=/data
USER 65532:65532
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["fx-proxy"]
