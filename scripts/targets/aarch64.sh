# shellcheck shell=bash
# Sourced by scripts/test isas: installs what AArch64 needs.
need_cross arm64 aarch64-linux-gnu
