name: Nightly

# Everything that is too slow for "make test".
on:
  schedule:
    - cron: "43 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.make }}
    strategy:
      fail-fast: false
      matrix:
        make: [unit-race, unit-long, sim-long, fuzz, cluster-ipv6, cluster-long, soak]
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The test of an upgrade builds the previous release.
          fetch-depth: 0
      - uses: ./.github/actions/as-root
        with:
          name: ${{ matrix.make }}
          run: make ${{ matrix.make }} SEED=${{ github.run_number }}
