# Build on it, with `FROM`, to add the tools that a project needs.
FROM docker.io/library/ubuntu:24.04
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash ca-certificates curl git tar \
    && rm -rf /var/lib/apt/lists/*
COPY fx-agent /usr/local/bin/fx-agent
# A program for another system fails here, rather than in every run.
RUN chmod 755 /usr/local/bin/fx-agent && fx-agent --version
