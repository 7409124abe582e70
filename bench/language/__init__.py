"""Trained language models on real text, through the plug-in and through stock."""
