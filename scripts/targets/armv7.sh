# shellcheck shell=bash
# Sourced by configure_target: installs what armv7 needs.
need_cross armhf arm-linux-gnueabihf
