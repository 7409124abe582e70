"""Kiln's generator: manifests and templates in; kernels, registry rows and CMake lists out."""

__version__ = "0.1.0"  # as in CMakeLists.txt; kiln_add_kernels() compares them
