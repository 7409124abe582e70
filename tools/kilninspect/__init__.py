"""Reads a kernel's inner loops as compilers emit them. See scripts/inspect."""
