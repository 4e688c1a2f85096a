# One GPU host with the whole stack: GRAFANA_PASSWORD=... docker compose --file deploy/compose.yml up --detach
#
# Every service shares the host's network and listens on 127.0.0.1 alone. So the configuration is the same as without
# containers, and no published port gets around the host's firewall.
name: gpuwarden

x-service: &service
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  exporter:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    # Docker gives capabilities only to root. The script becomes nobody at once, and keeps SYSLOG alone.
    user: "0:0"
    cap_add: [SETGID, SETUID, SYSLOG]
    devices: ["/dev/kmsg:/dev/kmsg:r"]
    entrypoint: [gpuwarden-supervised, start]
    healthcheck: {test: [CMD, gpuwarden-supervised, check, "10400"], interval: 30s, timeout: 10s}
    command: [serve, "--web.listen-address=127.0.0.1:10400"]
    pid: host  # elsewhere the driver leaves out other people's processes
    cgroup: host  # jobs and containers are recognized by their cgroups' full paths
    uts: host  # the policy's `hosts` match the host's name
    read_only: true
    tmpfs: ["/tmp:mode=1777,size=16m"]
    stop_grace_period: 20s
    volumes:
      - ./policy.yml:/etc/gpuwarden/policy.yml:ro
      - /etc/passwd:/etc/passwd:ro  # users' names
      - /run/gpuwarden-allocations:/run/gpuwarden-allocations:ro
      - /run/gpustat:/run/gpustat:ro  # jobstats' allocation files
      - exporter:/var/lib/gpuwarden
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu, compute, utility]}]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --web.listen-address=127.0.0.1:9090
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --web.listen-address=127.0.0.1:9093
      - --cluster.listen-address=
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:11.6.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      # Everyone who can log in to this host can reach loopback, so there is no default.
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's user admin}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ../dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  exporter:
  prometheus:
  alertmanager:
  grafana:
