name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The first run builds Kubernetes from source; later ones find it in the cache.
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
          check-latest: true
      - uses: actions/cache@v4
        with:
          path: .tools
          key: tools-${{ runner.arch }}-${{ hashFiles('integration/lab/tools.sh') }}
      - name: Test
        run: sudo env "PATH=$PATH" "LAB_TOOLS=$PWD/.tools" "GOCACHE=$(go env GOCACHE)" "GOMODCACHE=$(go env GOMODCACHE)" .ci/run
      - name: Give root's files back, for the caches
        if: always()
        run: sudo chown -R "$(id -u)" . "$(go env GOCACHE)" "$(go env GOMODCACHE)"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: failed-tests
          path: artifacts
          if-no-files-found: ignore

  vulnerabilities:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
          check-latest: true
      - run: make vuln
