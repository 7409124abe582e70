# shellcheck shell=bash
# Sourced by scripts/test isas: installs what armv7 needs.
need_cross armhf arm-linux-gnueabihf
