#!/usr/bin/env bash
# Compiles the programs of the image: programs.sh ARCH FOLDER [LDFLAGS]
set -euo pipefail
export CGO_ENABLED=0 GOOS=linux GOARCH=$1
go build -ldflags="-s -w ${3-}" -o "$2/" ./cmd/operator
# Every pod keeps these in memory, so they are built for size. They go without inlining, without
# apimachinery's fuzzers, and without net/http's own HTTP/2, for which client-go brings another.
go build -trimpath -gcflags=all=-l -tags notest,nethttpomithttp2,http2legacy -ldflags="-s -w -funcalign=16 ${3-}" \
  -o "$2/" ./cmd/agent ./cmd/launcher ./cmd/supervisor
