"""Runs Prometheus, Alertmanager and simulated hosts for the demo, all on loopback."""
