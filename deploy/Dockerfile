# From the repository's root: docker build -f deploy/Dockerfile -t borneout-worker:0.1.0 .
# Checks run with this image's tools, so add your projects' toolchains in an image built from it.

FROM python:3.11-slim-trixie AS base
RUN pip install --no-cache-dir uv==0.14.0

FROM base AS build
COPY . /source
RUN uv venv /opt/borneout \
    && uv pip install --python /opt/borneout --no-cache --compile-bytecode "/source[claude,codex]"

FROM base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git make openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && bwrap --help | grep -q -e --tmp-overlay
RUN useradd --uid 10001 --user-group --create-home borneout \
    && install -d -o borneout -g borneout -m 0700 /var/lib/borneout
COPY --from=build /opt/borneout /opt/borneout
# A link, not PATH: a project's `python` must not be the worker's own.
RUN ln -s /opt/borneout/bin/borneout /usr/local/bin/borneout

USER 10001:10001
ENV HOME=/home/borneout BORNEOUT_HOME=/var/lib/borneout BORNEOUT_HEALTH_PORT=8081
WORKDIR /home/borneout
# An overlay cannot keep its writes on the container's own overlay file system.
VOLUME /var/lib/borneout
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD curl --fail --silent --noproxy "*" "http://127.0.0.1:${BORNEOUT_HEALTH_PORT}/healthz"
# tini reaps what a killed sandbox leaves.
ENTRYPOINT ["tini", "--", "borneout"]
CMD ["worker", "--policy", "/etc/borneout/policy.toml"]
