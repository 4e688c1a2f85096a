"""Chooses and reserves GPUs, for the commands and the Python API."""
