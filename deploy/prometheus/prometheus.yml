# Prometheus for gpuwarden. Paths are relative to this file.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

# To change a threshold or switch an alert off, add a file of your own to this folder: see docs/rules.md.
rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: gpuwarden
    static_configs:
      # List every GPU host. An exporter answers other hosts once it is started with --web.listen-address=:10400.
      - targets: ["127.0.0.1:10400"]
        # Optional: rules, dashboards and notifications keep clusters apart by this label.
        # labels: {cluster: research}
      # Hosts that people switch off page no one for it:
      # - targets: ["workstation:10400"]
      #   labels: {may_be_off: "true"}
