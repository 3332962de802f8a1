ARG RUST_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# A stage of its own, so that a change to the source does not build oha again.
FROM ${RUST_IMAGE} AS oha
COPY scripts/ensure-oha /
RUN /ensure-oha /opt/oha

FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY crates crates
COPY server server
COPY loadtest loadtest
COPY xtask xtask
RUN cargo build --profile dist --locked \
    && mkdir /out \
    && mv target/dist/rosetta-mock target/dist/rosetta-loadtest /out \
    && rm -rf target

FROM ${RUNTIME_IMAGE}
RUN useradd --uid 10001 --no-create-home rosetta
# The slim image has no public CAs, which --url https:// needs.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=oha /opt/oha/bin/oha /usr/local/bin/
COPY --from=build /out/ /usr/local/bin/
COPY deploy/docker/ /usr/local/bin/
# By number, so that Kubernetes can tell that it is not root.
USER 10001
ENV ROSETTA_HOST=0.0.0.0
EXPOSE 8080
CMD ["rosetta-mock"]
