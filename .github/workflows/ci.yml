# Everything here is a script that also runs on a developer's machine.
name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, script: .ci/run }
          - { runner: ubuntu-24.04-arm, script: scripts/test }
    runs-on: ${{ matrix.runner }}
    container:
      image: debian:12
      # TSan needs address randomisation off, which Docker's default profile refuses.
      options: --security-opt seccomp=unconfined
    timeout-minutes: 45
    steps:
      - &install-git
        run: |
          apt-get update && apt-get install -y --no-install-recommends git ca-certificates
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the abi suite builds the first release
      - run: ${{ matrix.script }}

  bench:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    timeout-minutes: 45
    defaults:
      run:
        shell: bash # with pipefail
    steps:
      - *install-git
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # a pull request is checked out as a merge, whose first parent is the base
      - run: scripts/bench && scripts/bench report
      - uses: actions/upload-artifact@v6
        with:
          name: benchmarks-${{ matrix.runner }}
          path: |
            build/bench/results.json
            build/bench/report.html
      - if: github.event_name == 'pull_request'
        run: scripts/bench compare HEAD^ | tee -a "$GITHUB_STEP_SUMMARY"
