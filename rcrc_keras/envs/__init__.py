"""Environments. Nothing here imports Keras."""
