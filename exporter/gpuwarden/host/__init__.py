"""Reads the host: /proc, users, jobs and the kernel log."""
