# What must be remembered for days. Here one step is 30 minutes, and 48 steps are a day.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 30m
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
  - name: an exporter stays down for longer than any range in the rules
    interval: 30m
    input_series:
      - {series: 'up{instance="a",job="nodes"}', values: '1 0x479 1x4'}
      - {series: 'gpuwarden_driver_up{instance="a",job="nodes"}', values: '1 stale _x479 1x4'}
      - {series: 'up{instance="a",job="database"}', values: '0x485'}
    alert_rule_test:
      - alertname: GPUExporterDown
        eval_time: 10d
        exp_alerts:
          - exp_labels: {instance: a, job: nodes, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape a gpuwarden exporter
              description: >-
                Prometheus cannot scrape gpuwarden on a, so no other GPU alert can fire there. Check the host, then the
                service, then the error on Prometheus's targets page.
              host: a
              runbook_url: docs/runbooks/GPUExporterDown.md
      - {alertname: GPUExporterDown, eval_time: 10d1h, exp_alerts: []}
    promql_expr_test:
      - expr: target:gpuwarden_exporter:seen
        eval_time: 10d
        exp_samples:
          - {labels: 'target:gpuwarden_exporter:seen{instance="a",job="nodes"}', value: 1}
      - {expr: 'target:gpuwarden_exporter:seen{job="database"}', eval_time: 10d, exp_samples: []}

  - name: a host does not come back from an outage that took Prometheus too
    interval: 30m
    input_series:
      - {series: 'up{instance="a"}', values: '1 stale _x142 0x4'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1 stale'}
    alert_rule_test:
      - {alertname: GPUExporterDown, eval_time: 2d, exp_alerts: []}
      - alertname: GPUExporterDown
        eval_time: 3d1h
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: Prometheus cannot scrape a gpuwarden exporter
              description: >-
                Prometheus cannot scrape gpuwarden on a, so no other GPU alert can fire there. Check the host, then the
                service, then the error on Prometheus's targets page.
              host: a
              runbook_url: docs/runbooks/GPUExporterDown.md

  - name: a GPU that is missing after days of downtime is remembered for a week
    interval: 30m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1 stale _x94 1x300'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1 stale _x94 1x300'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1 stale'}
    alert_rule_test:
      - alertname: GPUMissing
        eval_time: 2d1h
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: A host has fewer GPUs than it had before
              description: >-
                The driver on a lists 1 fewer GPU than earlier this week. Compare `nvidia-smi -L` with `lspci -d 10de:`,
                and power-cycle the host. If the change was meant, silence this alert for a week.
              host: a
              runbook_url: docs/runbooks/GPUMissing.md
      - alertname: GPUMissing
        eval_time: 6d23h
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: A host has fewer GPUs than it had before
              description: >-
                The driver on a lists 1 fewer GPU than earlier this week. Compare `nvidia-smi -L` with `lspci -d 10de:`,
                and power-cycle the host. If the change was meant, silence this alert for a week.
              host: a
              runbook_url: docs/runbooks/GPUMissing.md
      - {alertname: GPUMissing, eval_time: 7d3h, exp_alerts: []}
    promql_expr_test:
      - expr: instance:gpuwarden_gpus:max35m
        eval_time: 3d
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus:max35m{instance="a"}', value: 1}
      - {expr: 'instance:gpuwarden_gpus:max35m', eval_time: 1d, exp_samples: []}
      - expr: instance:gpuwarden_gpus:max7d
        eval_time: 3d
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus:max7d{instance="a"}', value: 2}

  - name: a retired host is forgotten
    interval: 30m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1 stale'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="0",uuid="A0"}', values: '1 stale'}
    promql_expr_test:
      - {expr: 'instance:gpuwarden_gpus:max7d', eval_time: 8d, exp_samples: []}
      - {expr: 'uuid:gpuwarden_nvlinks_up:sum', eval_time: 1h, exp_samples: []}
      - {expr: 'target:gpuwarden_exporter:seen', eval_time: 2h, exp_samples: []}

  - name: an NVLink that dies in a night's downtime is remembered for a week
    interval: 30m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1 stale _x30 1x320'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="0",uuid="A0"}', values: '2 stale _x30 1x320'}
      # never bridged
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="1",uuid="A1"}', values: '0x48'}
    alert_rule_test:
      - alertname: GPUNVLinkDown
        eval_time: 6d22h
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU has fewer working NVLinks than it had before
              description: >-
                GPU 0 on a has lost 1 of the NVLinks that worked earlier this week, so jobs that span GPUs slow down or
                fail. `nvidia-smi nvlink -s` shows which. Drain the host, and reset its GPUs.
              host: a
              runbook_url: docs/runbooks/GPUNVLinkDown.md
      - {alertname: GPUNVLinkDown, eval_time: 7d3h, exp_alerts: []}
    promql_expr_test:
      - expr: uuid:gpuwarden_nvlinks_up:sum
        eval_time: 1d
        exp_samples:
          - {labels: 'uuid:gpuwarden_nvlinks_up:sum{uuid="A0"}', value: 1}
          - {labels: 'uuid:gpuwarden_nvlinks_up:sum{uuid="A1"}', value: 0}
      - expr: uuid:gpuwarden_nvlinks_up:seen
        eval_time: 1d
        exp_samples:
          - {labels: 'uuid:gpuwarden_nvlinks_up:seen{uuid="A0"}', value: 1}
      - {expr: 'uuid:gpuwarden_nvlinks_up:seen{uuid="A1"}', eval_time: 1d, exp_samples: []}
      - expr: uuid:gpuwarden_nvlinks_up:before
        eval_time: 23h
        exp_samples:
          - {labels: 'uuid:gpuwarden_nvlinks_up:before{uuid="A0"}', value: 2}
      - {expr: 'uuid:gpuwarden_nvlinks_up:before', eval_time: 0m, exp_samples: []}

  - name: a kernel log that cannot be read
    interval: 30m
    input_series:
      - {series: 'gpuwarden_kernel_log_readable{instance="a"}', values: '0x12'}
      - {series: 'gpuwarden_kernel_log_readable{instance="b"}', values: '1x12'}
    alert_rule_test:
      - {alertname: GPUKernelLogUnreadable, eval_time: 359m, exp_alerts: []}
      - alertname: GPUKernelLogUnreadable
        eval_time: 6h
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: The exporter cannot read the kernel's log
              description: >-
                The exporter on a cannot read /dev/kmsg, so it misses the Xids that only the kernel reports, such as
                those of a stuck GPU. Give it CAP_SYSLOG and access to that device.
              host: a
              runbook_url: docs/runbooks/GPUKernelLogUnreadable.md

  - name: a job at a few percent, and not one that works on one of two GPUs, is idle, or has ended
    interval: 30m
    input_series:
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '0+1800x8'}
      - series: gpuwarden_job_info{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '1x8 stale'
      - series: gpuwarden_job_busy_seconds_total{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '9000+90x8'
      - series: gpuwarden_job_wasted_seconds_total{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '0+1710x8'
      - series: gpuwarden_job_info{instance="a",gpu="1",uuid="A1",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '1x8 stale'
      - series: gpuwarden_job_busy_seconds_total{instance="a",gpu="1",uuid="A1",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '9000+0x8'
      - series: gpuwarden_job_wasted_seconds_total{instance="a",gpu="1",uuid="A1",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '0+1800x8'
      - series: gpuwarden_job_info{instance="a",gpu="2",uuid="A2",job_id="13",user="ada",scheduler="slurm",account="lab"}
        values: '1x8 stale'
      - series: gpuwarden_job_busy_seconds_total{instance="a",gpu="2",uuid="A2",job_id="13",user="ada",scheduler="slurm",account="lab"}
        values: '9000+1500x8'
      - series: gpuwarden_job_wasted_seconds_total{instance="a",gpu="2",uuid="A2",job_id="13",user="ada",scheduler="slurm",account="lab"}
        values: '0+300x8'
      - series: gpuwarden_job_info{instance="a",gpu="3",uuid="A3",job_id="13",user="ada",scheduler="slurm",account="lab"}
        values: '1x8 stale'
      - series: gpuwarden_job_busy_seconds_total{instance="a",gpu="3",uuid="A3",job_id="13",user="ada",scheduler="slurm",account="lab"}
        values: '9000+0x8'
      - series: gpuwarden_job_wasted_seconds_total{instance="a",gpu="3",uuid="A3",job_id="13",user="ada",scheduler="slurm",account="lab"}
        values: '0+1800x8'
      - series: gpuwarden_job_info{instance="a",gpu="4",uuid="A4",job_id="14",user="ada",scheduler="slurm",account="lab"}
        values: '1x8 stale'
      - series: gpuwarden_job_busy_seconds_total{instance="a",gpu="4",uuid="A4",job_id="14",user="ada",scheduler="slurm",account="lab"}
        values: '9000+0x8'
      - series: gpuwarden_job_wasted_seconds_total{instance="a",gpu="4",uuid="A4",job_id="14",user="ada",scheduler="slurm",account="lab"}
        values: '0+1800x8'
      - series: gpuwarden_job_last_active_timestamp_seconds{instance="a",gpu="4",uuid="A4",job_id="14",user="ada",scheduler="slurm",account="lab"}
        values: '0x8'
      - series: gpuwarden_job_idle_limit_seconds{instance="a",gpu="4",uuid="A4",job_id="14",user="ada",scheduler="slurm",account="lab"}
        values: '3600x8'
      - series: gpuwarden_job_info{instance="a",gpu="5",uuid="A5",job_id="15",user="ada",scheduler="slurm",account="lab"}
        values: '1x6 stale'
      - series: gpuwarden_job_busy_seconds_total{instance="a",gpu="5",uuid="A5",job_id="15",user="ada",scheduler="slurm",account="lab"}
        values: '9000+30x8'
      - series: gpuwarden_job_wasted_seconds_total{instance="a",gpu="5",uuid="A5",job_id="15",user="ada",scheduler="slurm",account="lab"}
        values: '0+1770x8'
    promql_expr_test:
      - {expr: 'job_id:gpuwarden_utilization:ratio3h', eval_time: 150m, exp_samples: []}
      - expr: job_id:gpuwarden_utilization:ratio3h{job_id="12"}
        eval_time: 180m
        exp_samples:
          - labels: job_id:gpuwarden_utilization:ratio3h{instance="a",job_id="12",user="ada",scheduler="slurm",account="lab"}
            value: 0.025
    alert_rule_test:
      - {alertname: GPUJobUnderused, eval_time: 209m, exp_alerts: []}
      - alertname: GPUJobUnderused
        eval_time: 210m
        exp_alerts:
          - exp_labels: {instance: a, job_id: "12", user: ada, scheduler: slurm, account: lab, severity: info}
            exp_annotations:
              summary: A job has made little use of its GPUs for hours
              description: >-
                Job 12 of user ada has kept its GPUs on a busy for 2.5% of the last 3 hours. Its owner should look for
                what it waits for, or ask for fewer or smaller GPUs.
              host: a
              runbook_url: docs/runbooks/GPUJobUnderused.md
