# Alpine's Rust links statically, so the image needs nothing but the binary.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package ferrymq \
    && mkdir -p /image/data \
    && cp target/release/ferrymq /image/ \
    && strip /image/ferrymq

FROM scratch
COPY --from=build /image/ferrymq /ferrymq
COPY --from=build --chown=65532:65532 /image/data /data
USER 65532:65532
VOLUME /data
EXPOSE 5672
ENTRYPOINT ["/ferrymq"]
# On this address the broker starts only with a configured user or with --allow-anonymous.
CMD ["broker", "--listen", "0.0.0.0:5672", "--data-dir", "/data"]
