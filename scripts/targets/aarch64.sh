# shellcheck shell=bash
# Sourced by configure_target: installs what AArch64 needs.
need_cross arm64 aarch64-linux-gnu
