"""Declares the metrics, and encodes the state as Prometheus's text."""
