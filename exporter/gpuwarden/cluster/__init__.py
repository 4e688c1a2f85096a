"""The Prometheus client, and what we ask it."""
