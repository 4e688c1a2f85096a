"""Writes a site's folder, and runs Prometheus, Alertmanager, Grafana and exporters from it, for `up` and the demo."""
