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
      # A cache never changes, so each run of main saves its own, and the prefix finds the newest.
      - if: matrix.script == '.ci/run'
        id: stored
        uses: actions/cache/restore@v5
        with:
          path: build/stored
          key: report-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: report-
      - run: ${{ matrix.script }}
        env:
          KILN_STORED_RUN: ${{ steps.stored.outputs.cache-matched-key && 'build/stored/run.json' || '' }}
      - if: matrix.script == '.ci/run' && !cancelled() # a failed run needs its page most
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: |
            build/bench/report.html
            build/bench/run.json
      - if: &stores matrix.script == '.ci/run' && github.ref == 'refs/heads/main'
        run: install -D build/bench/run.json build/stored/run.json
      - if: *stores
        uses: actions/cache/save@v5
        with:
          path: build/stored
          key: ${{ steps.stored.outputs.cache-primary-key }}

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
