"""Looks for layers on which Kiln is slow, among random ones of every kind."""
