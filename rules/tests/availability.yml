# GPUs, drivers and exporters that fail, and what is no failure.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order:
  - gpuwarden-hosts
  - gpuwarden-slots
  - gpuwarden-totals
  - gpuwarden-usage
  - gpuwarden-users
  - gpuwarden-accounts
  - gpuwarden-changes
  - gpuwarden-jobs
  - gpuwarden-inventory
  - gpuwarden-holders
  - gpuwarden-policy
  - gpuwarden-runaways
  - gpuwarden-enforcer
  - gpuwarden-availability
  - gpuwarden-faults
  - gpuwarden-hardware
tests:
  - name: hidden processes are one alert for the host
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x40'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x40'}
    alert_rule_test:
      - {alertname: GPUProcessesHidden, eval_time: 29m, exp_alerts: []}
      - alertname: GPUProcessesHidden
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The exporter cannot see who uses a host's GPUs
              description: >-
                The exporter on a cannot list the processes on 2 of its GPUs, so the policy and runaway alerts are blind
                there. Run it in the host's PID namespace (`--pid=host`, or `hostPID`).
              host: a
              runbook_url: docs/runbooks/GPUProcessesHidden.md

  - name: an empty GPU and a lost one hide nothing
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x40'}
      - {series: 'gpuwarden_holders{instance="a",gpu="0",uuid="A0"}', values: '0x40'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '0x40'}
    alert_rule_test:
      - {alertname: GPUProcessesHidden, eval_time: 40m, exp_alerts: []}

  - name: a lost GPU, and one that never answered
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '0x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="2"}', values: '0x20'}
    alert_rule_test:
      - {alertname: GPULost, eval_time: 1m, exp_alerts: []}
      - alertname: GPULost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: critical}
            exp_annotations:
              summary: A GPU has stopped answering
              description: >-
                GPU 1 on a does not answer, although the driver does. Jobs on it have probably failed. Drain the host,
                look for an Xid in `dmesg`, and reset the GPU or reboot.
              host: a
              runbook_url: docs/runbooks/GPULost.md
          - exp_labels: {instance: a, gpu: "2", severity: critical}
            exp_annotations:
              summary: A GPU has stopped answering
              description: >-
                GPU 2 on a does not answer, although the driver does. Jobs on it have probably failed. Drain the host,
                look for an Xid in `dmesg`, and reset the GPU or reboot.
              host: a
              runbook_url: docs/runbooks/GPULost.md

  - name: a dead driver is one alert, and not one for each GPU
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x4 0x15'}
      - {series: 'gpuwarden_driver_released{instance="a"}', values: '0x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x4 0x15'}
    alert_rule_test:
      - {alertname: GPUDriverDown, eval_time: 7m, exp_alerts: []}
      - alertname: GPUDriverDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: A host's NVIDIA driver is not working
              description: >-
                The NVIDIA driver on a is missing, mismatched, crashed or stuck, so its GPUs are unwatched and probably
                unusable. The exporter's log says which. After a driver upgrade, reboot.
              host: a
              runbook_url: docs/runbooks/GPUDriverDown.md
      - {alertname: GPULost, eval_time: 20m, exp_alerts: []}
      - {alertname: GPUMissing, eval_time: 20m, exp_alerts: []}

  - name: nothing fires while the driver is released, or as it comes back
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x60'}
      - {series: 'gpuwarden_driver_released{instance="a"}', values: '0x9 1x29 0x20'}
      # a minute late
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x9 0x30 1x19'}
      # and later still
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x9 0x31 1x18'}
      - {series: 'gpuwarden_holders{instance="a",gpu="0",uuid="A0"}', values: '0x9 stale _x30 0x19'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="0",uuid="A0"}', values: '1x9 stale _x30 0 0 1x17'}
    alert_rule_test:
      - {alertname: GPUDriverDown, eval_time: 39m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: a host comes back from a reboot with one GPU fewer, and another with none
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a",pod="old"}', values: '1x9 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0",pod="old"}', values: '1x9 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1",pod="old"}', values: '1x9 stale'}
      - {series: 'gpuwarden_driver_up{instance="a",pod="new"}', values: '_x20 1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0",pod="new"}', values: '_x20 1x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x40'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="0",uuid="B0"}', values: '1x19 stale'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="1",uuid="B1"}', values: '1x19 stale'}
    alert_rule_test:
      - {alertname: GPUMissing, eval_time: 24m, exp_alerts: []}
      - alertname: GPUMissing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: a, pod: new, severity: critical}
            exp_annotations:
              summary: A host has fewer GPUs than it had before
              description: >-
                The driver on a lists 1 fewer GPU than earlier this week. Compare `nvidia-smi -L` with `lspci -d 10de:`,
                and power-cycle the host. If the change was meant, silence this alert for a week.
              host: a
              runbook_url: docs/runbooks/GPUMissing.md
          - exp_labels: {instance: b, severity: critical}
            exp_annotations:
              summary: A host has fewer GPUs than it had before
              description: >-
                The driver on b lists 2 fewer GPUs than earlier this week. Compare `nvidia-smi -L` with `lspci -d
                10de:`, and power-cycle the host. If the change was meant, silence this alert for a week.
              host: b
              runbook_url: docs/runbooks/GPUMissing.md

  - name: a replaced card, an added one and a lost one are not missing
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x4 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="NEW"}', values: '_x5 1x15'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x4 0x15'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="2",uuid="A2"}', values: '_x5 1x15'}
    alert_rule_test:
      - {alertname: GPUMissing, eval_time: 20m, exp_alerts: []}

  - name: the exporter is down, whatever its job is called, and its neighbour on the host is not ours
    interval: 1m
    input_series:
      - {series: 'up{instance="a",job="nodes"}', values: '1 0x19'}
      - {series: 'gpuwarden_driver_up{instance="a",job="nodes"}', values: '0 stale'}
      - {series: 'up{instance="a",job="database"}', values: '1 0x19'}
    alert_rule_test:
      - {alertname: GPUExporterDown, eval_time: 5m, exp_alerts: []}
      - alertname: GPUExporterDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, job: nodes, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape a gpuwarden exporter
              description: >-
                Prometheus cannot scrape gpuwarden on a, so no other GPU alert can fire there. Check the host, then the
                service, then the error on Prometheus's targets page.
              host: a
              runbook_url: docs/runbooks/GPUExporterDown.md

  - name: a restart, and a target that was removed, are no outage
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1 0x3 1x15'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1 stale _x3 1x15'}
      - {series: 'up{instance="b"}', values: '1 0 stale'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1 stale'}
    alert_rule_test:
      - {alertname: GPUExporterDown, eval_time: 6m, exp_alerts: []}

  - name: a target that never came up is known by its job's name, and a host may be marked as one that goes off
    interval: 1m
    input_series:
      - {series: 'up{instance="a",job="gpuwarden-lab"}', values: '0x10'}
      - {series: 'up{instance="b",job="gpuwarden",may_be_off="true"}', values: '1 0x10'}
      - {series: 'gpuwarden_driver_up{instance="b",job="gpuwarden",may_be_off="true"}', values: '1 stale'}
      - series: gpuwarden_device_up{instance="b",gpu="0",uuid="B0",job="gpuwarden",may_be_off="true"}
        values: '1 stale'
      - series: gpuwarden_host_info{instance="b",job="gpuwarden",may_be_off="true",hostname="desk-7"}
        values: '1 stale'
    alert_rule_test:
      - alertname: GPUExporterDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, job: gpuwarden-lab, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape a gpuwarden exporter
              description: >-
                Prometheus cannot scrape gpuwarden on a, so no other GPU alert can fire there. Check the host, then the
                service, then the error on Prometheus's targets page.
              host: a
              runbook_url: docs/runbooks/GPUExporterDown.md
      - {alertname: GPUHostSwitchedOff, eval_time: 5m, exp_alerts: []}
      - alertname: GPUHostSwitchedOff
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: b, job: gpuwarden, may_be_off: "true", severity: info}
            exp_annotations:
              summary: A host that may be switched off is off
              description: >-
                Prometheus cannot scrape gpuwarden on b, which is marked as a host that may be switched off. Nothing
                needs doing.
              host: desk-7
              runbook_url: docs/runbooks/GPUHostSwitchedOff.md
    promql_expr_test:
      - {expr: 'instance:gpuwarden_gpus:count', eval_time: 10m, exp_samples: []}

  - name: samples stop, which is not the same as a driver that is down or samples that are far apart
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '0 60x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '0x20'}
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="b"}', values: '0x20'}
      - {series: 'gpuwarden_driver_up{instance="c"}', values: '1x20'}
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="c"}', values: '0x7 480x7 960x7'}
    alert_rule_test:
      - {alertname: GPUSamplesStopped, eval_time: 10m, exp_alerts: []}
      - alertname: GPUSamplesStopped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: An exporter has stopped taking samples
              description: >-
                The exporter on a answers, but its readings are over 10 minutes old, so no other GPU alert can fire
                there. Restart it, and check that its log is being read.
              host: a
              runbook_url: docs/runbooks/GPUSamplesStopped.md

  - name: a driver keeps crashing, between scrapes or at them, and its GPUs get no alerts of their own
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x40'}
      - {series: 'gpuwarden_driver_restarts_total{instance="a"}', values: '0+3x40'}
      - series: gpuwarden_driver_up{instance="b"}
        values: '1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0'
      - series: gpuwarden_device_up{instance="b",gpu="0",uuid="B0"}
        values: '1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0'
    alert_rule_test:
      - {alertname: GPUDriverUnstable, eval_time: 20m, exp_alerts: []}
      - alertname: GPUDriverUnstable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A host's NVIDIA driver keeps failing
              description: >-
                The NVIDIA driver on a keeps crashing or hanging and then recovering, so other alerts there may never
                finish their wait. The exporter's log and `dmesg` say why. Drain the host and reboot it.
              host: a
              runbook_url: docs/runbooks/GPUDriverUnstable.md
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: A host's NVIDIA driver keeps failing
              description: >-
                The NVIDIA driver on b keeps crashing or hanging and then recovering, so other alerts there may never
                finish their wait. The exporter's log and `dmesg` say why. Drain the host and reboot it.
              host: b
              runbook_url: docs/runbooks/GPUDriverUnstable.md
      - {alertname: GPUStalling, eval_time: 30m, exp_alerts: []}

  - name: a GPU keeps stalling, between scrapes or at them
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x40'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x40'}
      - {series: 'gpuwarden_device_outages_total{instance="a",gpu="0",uuid="A0"}', values: '0+1x40'}
      - series: gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}
        values: '1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0'
    alert_rule_test:
      - {alertname: GPUStalling, eval_time: 20m, exp_alerts: []}
      - alertname: GPUStalling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU keeps stalling
              description: >-
                GPU 0 on a keeps failing to answer and then recovering, so other alerts on it may never finish their
                wait. Look for an Xid in `dmesg`, then drain and reset it.
              host: a
              runbook_url: docs/runbooks/GPUStalling.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: warning}
            exp_annotations:
              summary: A GPU keeps stalling
              description: >-
                GPU 1 on a keeps failing to answer and then recovering, so other alerts on it may never finish their
                wait. Look for an Xid in `dmesg`, then drain and reset it.
              host: a
              runbook_url: docs/runbooks/GPUStalling.md

  - name: one bad spell is not instability, and nor is a long outage with many restarts
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x70'}
      - {series: 'gpuwarden_driver_restarts_total{instance="a"}', values: '0 2 4 6x67'}
      - {series: 'gpuwarden_device_outages_total{instance="a",gpu="0",uuid="A0"}', values: '0 2 4 6x67'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1 0x29 1x39'}
      - {series: 'gpuwarden_driver_restarts_total{instance="b"}', values: '0+1x30 30x39'}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname=~"GPUStalling|GPUDriverUnstable", alertstate="firing"}[2h])', eval_time: 70m, exp_samples: []}

  - name: an alert stands while its host or GPU is out of sight, and ends once it is seen to be well or is retired
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x4 0x9 1x5'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x4 stale _x9 1x5'}
      - series: gpuwarden_ecc_errors_total{instance="a",gpu="0",uuid="A0",type="uncorrected"}
        values: '2x4 stale _x9 0x5'
      - {series: 'up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="0",uuid="B0"}', values: '1x4 0x9 1x5'}
      - series: gpuwarden_ecc_errors_total{instance="b",gpu="0",uuid="B0",type="uncorrected"}
        values: '2x4 stale _x9 0x5'
      - {series: 'up{instance="c"}', values: '1x4 0x2 stale'}
      - {series: 'gpuwarden_ecc_errors_total{instance="c",gpu="0",uuid="C0",type="uncorrected"}', values: '2x4 stale'}
      # another exporter on a host is no reason to keep its alerts
      - {series: 'up{instance="a",job="node"}', values: '0x20'}
    alert_rule_test:
      - alertname: GPUUncorrectableECCErrors
        eval_time: 14m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, type: uncorrected, severity: critical}
            exp_annotations:
              summary: A GPU's memory had an uncorrectable error
              description: >-
                This was so when last seen on a.
              host: a
              runbook_url: docs/runbooks/GPUUncorrectableECCErrors.md
          - exp_labels: {instance: b, gpu: "0", uuid: B0, type: uncorrected, severity: critical}
            exp_annotations:
              summary: A GPU's memory had an uncorrectable error
              description: >-
                This was so when last seen on b.
              host: b
              runbook_url: docs/runbooks/GPUUncorrectableECCErrors.md
      - {alertname: GPUUncorrectableECCErrors, eval_time: 15m, exp_alerts: []}
