# syntax=docker/dockerfile:1
# An image that holds Leveret, one Rust project's handlers, and their compiled code. From the repository's root:
#
#   docker build --file deploy/Dockerfile --build-context project=../shop --tag shop .
#
# Without --build-context, the project is the one that `leveret new` makes. docs/install.md has the rest.

FROM rust:1.95-trixie AS tools
RUN rustup target add wasm32-wasip2
RUN --mount=type=bind,target=/leveret \
    --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/target \
    cargo install --locked --path /leveret/host/cli --target-dir /target --root /usr/local

FROM tools AS sample
RUN leveret new /shop && printf '\n[admin]\nlisten = "0.0.0.0:9464"\n' >> /shop/leveret.toml

# A build context of this name takes the place of this stage.
FROM scratch AS project
COPY --from=sample /shop /

FROM tools AS handlers
WORKDIR /app
COPY --from=project / .
RUN --mount=type=cache,target=/usr/local/cargo/registry leveret build && leveret check

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 /var/cache/leveret /var/lib/leveret
COPY --from=tools /usr/local/bin/leveret /usr/local/bin/
WORKDIR /app
# Add any other file that these two name, such as a schema.
COPY --from=handlers /app/leveret.toml /app/contract.yaml ./
COPY --from=handlers /app/build build

# A number, since Kubernetes can check `runAsNonRoot` only against one.
USER 10001:10001
ENV LEVERET_CACHE_DIR=/var/cache/leveret LEVERET_STATE_DIR=/var/lib/leveret/state
RUN leveret precompile

EXPOSE 9464
ENTRYPOINT ["leveret"]
CMD ["run"]
