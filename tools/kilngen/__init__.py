"""Kiln's generator: manifests and templates in; kernels, registry rows and CMake lists out."""
