"""Warns the owners of runaways, waits, and ends them. Nothing else signals a process that we did not start."""
