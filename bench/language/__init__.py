"""A small language model with int4 weights, through the plug-in and through stock."""
