"""Kiln's generator: manifests and templates in; kernels, registry rows and CMake lists out."""

__version__ = "0.1.0"  # as in kiln/base.h; kiln_add_kernels() compares them
