name: Run as root
description: Runs a command that may start the lab, with cached tools, and keeps what failed tests leave.

inputs:
  name:
    description: Names the cache and the artifact.
    required: true
  run:
    description: The command.
    required: true

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: 1.26.x
        check-latest: true
    - uses: actions/cache@v4
      with:
        path: .tools
        key: tools-${{ runner.arch }}-${{ hashFiles('integration/lab/tools.sh') }}-${{ inputs.name }}
        restore-keys: tools-${{ runner.arch }}-${{ hashFiles('integration/lab/tools.sh') }}-test
    - shell: bash
      env:
        COMMAND: ${{ inputs.run }}
      run: sudo env "PATH=$PATH" "LAB_TOOLS=$PWD/.tools" "GOCACHE=$(go env GOCACHE)" "GOMODCACHE=$(go env GOMODCACHE)" bash -c "$COMMAND"
    - name: Give root's files back, for the caches
      if: always()
      shell: bash
      run: sudo chown -R "$(id -u)" . "$(go env GOCACHE)" "$(go env GOMODCACHE)"
    - uses: actions/upload-artifact@v4
      if: failure()
      with:
        name: failed-${{ inputs.name }}
        path: artifacts
        if-no-files-found: ignore
