# Processes that overstay, idle, leak or spin, and memory that nothing owns.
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
  - name: a process past its time limit, on a host whose clock is a day slow
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '-86400+60x20'}
      - series: gpuwarden_process_start_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '-86400x20'
      - series: gpuwarden_process_time_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '630x20'
    alert_rule_test:
      - {alertname: GPURunawayProcessOvertime, eval_time: 11m, exp_alerts: []}
      - alertname: GPURunawayProcessOvertime
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, severity: warning}
            exp_annotations:
              summary: A process has held a GPU past its time limit
              description: >-
                Process 1 (fit) of user ada has held GPU 0 on a for 12m 0s, which is past its time limit. Its owner
                should end it, or ask for a longer limit.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessOvertime.md

  - name: "not past its time limit: exempt, unknown, or only by Prometheus's clock"
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="2",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="3",user="ada",command="fit"}
        values: '1x70'
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '-86400+60x20'}
      - series: gpuwarden_process_start_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '-999999x20'
      - series: gpuwarden_process_time_limit_seconds{instance="a",gpu="0",uuid="A0",pid="2",user="ada",command="fit"}
        values: '60x20'
      - series: gpuwarden_process_start_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="3",user="ada",command="fit"}
        values: '-86400x20'
      - series: gpuwarden_process_time_limit_seconds{instance="a",gpu="0",uuid="A0",pid="3",user="ada",command="fit"}
        values: '3600x20'
    alert_rule_test:
      - {alertname: GPURunawayProcessOvertime, eval_time: 20m, exp_alerts: []}

  - name: a process idle for its limit, on a host whose clock is a day slow
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '-86400+60x20'}
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '-86400x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '630x20'
    alert_rule_test:
      - {alertname: GPURunawayProcessIdle, eval_time: 11m, exp_alerts: []}
      - alertname: GPURunawayProcessIdle
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, severity: warning}
            exp_annotations:
              summary: A process holds a GPU and computes nothing
              description: >-
                Process 1 (fit) of user ada holds memory on GPU 0 on a, but has computed nothing for 12m 0s. Its owner
                should end it if it is finished or stuck.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessIdle.md

  - name: "not idle for its limit: exempt, unknown, or only by Prometheus's clock"
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="2",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="3",user="ada",command="fit"}
        values: '1x70'
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '-86400+60x20'}
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '-999999x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="0",uuid="A0",pid="2",user="ada",command="fit"}
        values: '60x20'
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="3",user="ada",command="fit"}
        values: '-86400x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="0",uuid="A0",pid="3",user="ada",command="fit"}
        values: '3600x20'
    alert_rule_test:
      - {alertname: GPURunawayProcessIdle, eval_time: 20m, exp_alerts: []}

  - name: a process that shows activity in the second sample after a gap is not idle
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '0+60x20'}
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '0 stale _x13 0 960+60x4'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '600 stale _x13 600x5'
    alert_rule_test:
      - {alertname: GPURunawayProcessIdle, eval_time: 15m, exp_alerts: []}
      - {alertname: GPURunawayProcessIdle, eval_time: 16m, exp_alerts: []}

  - name: two jobs, and a renamed process whose old series lingers, cause no error
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="one"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="renamed",job="one"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="two"}
        values: '1x70'
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a",job="one"}', values: '0+60x20'}
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a",job="two"}', values: '0+60x20'}
      - series: gpuwarden_process_start_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="one"}
        values: '0x9'
      - series: gpuwarden_process_time_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="one"}
        values: '60x9'
      - series: gpuwarden_process_start_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="renamed",job="one"}
        values: '_x10 0x10'
      - series: gpuwarden_process_time_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="renamed",job="one"}
        values: '_x10 60x10'
      - series: gpuwarden_process_start_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="two"}
        values: '0x20'
      - series: gpuwarden_process_time_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="two"}
        values: '60x20'
    alert_rule_test:
      - alertname: GPURunawayProcessOvertime
        eval_time: 12m
        exp_alerts:
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, job: one, severity: warning}
            exp_annotations:
              summary: A process has held a GPU past its time limit
              description: >-
                Process 1 (fit) of user ada has held GPU 0 on a for 12m 0s, which is past its time limit. Its owner
                should end it, or ask for a longer limit.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessOvertime.md
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: renamed, job: one, severity: warning}
            exp_annotations:
              summary: A process has held a GPU past its time limit
              description: >-
                Process 1 (renamed) of user ada has held GPU 0 on a for 12m 0s, which is past its time limit. Its owner
                should end it, or ask for a longer limit.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessOvertime.md
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, job: two, severity: warning}
            exp_annotations:
              summary: A process has held a GPU past its time limit
              description: >-
                Process 1 (fit) of user ada has held GPU 0 on a for 12m 0s, which is past its time limit. Its owner
                should end it, or ask for a longer limit.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessOvertime.md

  - name: a leak, through a change of name, under two jobs that disagree
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="python",job="one"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="one"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="two"}
        values: '1x70'
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="python",job="one"}
        values: '1e9+1e9x19'
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="one"}
        values: '_x20 21e9+1e9x20'
      - {series: 'gpuwarden_memory_free_bytes{instance="a",gpu="0",uuid="A0",job="one"}', values: '79e9-1e9x40'}
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job="two"}
        values: '0.9e9+1e9x40'
      - {series: 'gpuwarden_memory_free_bytes{instance="a",gpu="0",uuid="A0",job="two"}', values: '79.1e9-1e9x40'}
    alert_rule_test:
      - {alertname: GPURunawayProcessMemoryGrowth, eval_time: 29m, exp_alerts: []}
      - alertname: GPURunawayProcessMemoryGrowth
        eval_time: 30m
        exp_alerts:
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, job: one, severity: warning}
            exp_annotations:
              summary: A process is about to use up a GPU's memory
              description: >-
                Process 1 (fit) of user ada has kept growing for 30 minutes, and will fill GPU 0 on a in about 49m 0s.
                Its owner should save its work and look for a leak.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessMemoryGrowth.md
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, job: two, severity: warning}
            exp_annotations:
              summary: A process is about to use up a GPU's memory
              description: >-
                Process 1 (fit) of user ada has kept growing for 30 minutes, and will fill GPU 0 on a in about 49m 0s.
                Its owner should save its work and look for a leak.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessMemoryGrowth.md
    promql_expr_test:
      - expr: pid:gpuwarden_process_memory_bytes:growth5m
        eval_time: 22m
        exp_samples:
          - labels: pid:gpuwarden_process_memory_bytes:growth5m{instance="a",gpu="0",uuid="A0",pid="1"}
            value: 5000000000

  - name: a leak that grows in steps, and then stops
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '4e9x3 8e9x3 12e9x3 16e9x3 20e9x3 24e9x3 28e9x3 32e9x3 36e9x3 40e9x14'
      - {series: 'gpuwarden_memory_free_bytes{instance="a",gpu="0",uuid="A0"}', values: '2e10x50'}
    alert_rule_test:
      - alertname: GPURunawayProcessMemoryGrowth
        eval_time: 36m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, severity: warning}
            exp_annotations:
              summary: A process is about to use up a GPU's memory
              description: >-
                Process 1 (fit) of user ada has kept growing for 30 minutes, and will fill GPU 0 on a in about 25m 0s.
                Its owner should save its work and look for a leak.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessMemoryGrowth.md
      - {alertname: GPURunawayProcessMemoryGrowth, eval_time: 42m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'pid:gpuwarden_process_memory_bytes:growth5m', eval_time: 42m, exp_samples: []}

  - name: a leak with over an hour to go, a 20-minute load, and a load on top of a slow creep
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1e9+1e8x60'
      - {series: 'gpuwarden_memory_free_bytes{instance="a",gpu="0",uuid="A0"}', values: '6.1e9x60'}
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit"}
        values: '1e9x15 4e9+3e9x19 61e9x24'
      - {series: 'gpuwarden_memory_free_bytes{instance="a",gpu="1",uuid="A1"}', values: '5e9x60'}
      - series: gpuwarden_process_memory_bytes{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit"}
        values: '1e9+1e6x24 7e9+6e9x9 61.001e9+1e6x25'
      - {series: 'gpuwarden_memory_free_bytes{instance="a",gpu="2",uuid="A2"}', values: '5e9x60'}
    alert_rule_test:
      - {alertname: GPURunawayProcessMemoryGrowth, eval_time: 40m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname="GPURunawayProcessMemoryGrowth"}[1h])', eval_time: 60m, exp_samples: []}

  - name: a spin names the busy process, and not its idle neighbour
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="9",user="ada",command="fit"}
        values: '1x70'
      # threads that poll a flag, as measured
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="0",uuid="A0"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="0",uuid="A0"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="0",uuid="A0",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="0",uuid="A0",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="0",uuid="A0"}', values: '0.000004x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="0",uuid="A0",direction="receive"}
        values: '250000x40'
      - series: gpuwarden_nvlink_throughput_bytes_per_second{instance="a",gpu="0",uuid="A0",direction="transmit"}
        values: '0x40'
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="0",uuid="A0",pid="9",user="ada",command="fit"}
        values: '0x40'
    alert_rule_test:
      - {alertname: GPURunawayProcessSpinning, eval_time: 29m, exp_alerts: []}
      - alertname: GPURunawayProcessSpinning
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pid: "1", user: ada, command: fit, severity: warning}
            exp_annotations:
              summary: A process keeps a GPU fully busy and does no work
              description: >-
                Process 1 (fit) of user ada keeps GPU 0 on a fully busy with next to no memory, arithmetic or link
                activity, as a deadlocked collective or an endless kernel does. Its owner should check that it still
                makes progress, and end it if not.
              host: a
              runbook_url: docs/runbooks/GPURunawayProcessSpinning.md

  - name: any one kind of work is no spin
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="3",uuid="A3",pid="4",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="4",uuid="A4",pid="5",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="5",uuid="A5",pid="6",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="6",uuid="A6",pid="7",user="ada",command="fit"}
        values: '1x70'
      - series: gpuwarden_process_info{instance="a",gpu="7",uuid="A7",pid="8",user="ada",command="fit"}
        values: '1x70'
      # floating point on one SM
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="0",uuid="A0"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="0",uuid="A0"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="0",uuid="A0",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="0",uuid="A0",pipe="fp64"}', values: '0.002x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="0",uuid="A0"}', values: '0.000004x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="0",uuid="A0",direction="receive"}
        values: '250000x40'
      # integers on a few SMs
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="1",uuid="A1"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="1",uuid="A1"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="1",uuid="A1",pipe="integer"}', values: '0.053x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="1",uuid="A1",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="1",uuid="A1"}', values: '0.000004x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="1",uuid="A1",direction="receive"}
        values: '250000x40'
      # memory
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="2",uuid="A2"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="2",uuid="A2"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="2",uuid="A2",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="2",uuid="A2",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="2",uuid="A2"}', values: '0.002000x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="2",uuid="A2",direction="receive"}
        values: '250000x40'
      # PCIe
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="3",uuid="A3",pid="4",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="3",uuid="A3"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="3",uuid="A3"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="3",uuid="A3",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="3",uuid="A3",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="3",uuid="A3"}', values: '0.000004x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="3",uuid="A3",direction="receive"}
        values: '6e7x40'
      # NVLink
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="4",uuid="A4",pid="5",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="4",uuid="A4"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="4",uuid="A4"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="4",uuid="A4",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="4",uuid="A4",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="4",uuid="A4"}', values: '0.000004x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="4",uuid="A4",direction="receive"}
        values: '250000x40'
      - series: gpuwarden_nvlink_throughput_bytes_per_second{instance="a",gpu="4",uuid="A4",direction="transmit"}
        values: '6e7x40'
      # not fully busy
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="5",uuid="A5",pid="6",user="ada",command="fit"}
        values: '0.9x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="5",uuid="A5"}', values: '0.9x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="5",uuid="A5"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="5",uuid="A5",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="5",uuid="A5",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="5",uuid="A5"}', values: '0.000004x40'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="5",uuid="A5",direction="receive"}
        values: '250000x40'
      # no GPM
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="6",uuid="A6",pid="7",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="6",uuid="A6"}', values: '0.99x40'}
      # a moment of progress
      - series: gpuwarden_process_utilization_ratio{instance="a",gpu="7",uuid="A7",pid="8",user="ada",command="fit"}
        values: '0.99x40'
      - {series: 'gpuwarden_utilization_ratio{instance="a",gpu="7",uuid="A7"}', values: '0.99x40'}
      - {series: 'gpuwarden_sm_activity_ratio{instance="a",gpu="7",uuid="A7"}', values: '0.121x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="7",uuid="A7",pipe="integer"}', values: '0.0149x40'}
      - {series: 'gpuwarden_pipe_activity_ratio{instance="a",gpu="7",uuid="A7",pipe="tensor"}', values: '0x40'}
      - {series: 'gpuwarden_dram_activity_ratio{instance="a",gpu="7",uuid="A7"}', values: '0x19 0.2 0x19'}
      - series: gpuwarden_pcie_throughput_bytes_per_second{instance="a",gpu="7",uuid="A7",direction="receive"}
        values: '250000x40'
    alert_rule_test:
      - {alertname: GPURunawayProcessSpinning, eval_time: 40m, exp_alerts: []}

  - name: memory of a dead process, and memory with no process under an older exporter
    interval: 1m
    input_series:
      - series: gpuwarden_memory_orphaned_bytes{instance="a",gpu="0",uuid="A0",pid="7",user="ada",command="fit"}
        values: '3221225472x20'
      - {series: 'gpuwarden_memory_unattributed_bytes{instance="a",gpu="0",uuid="A0"}', values: '3221225472x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_processes{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_memory_unattributed_bytes{instance="a",gpu="1",uuid="A1"}', values: '3221225472x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_processes{instance="a",gpu="1",uuid="A1"}', values: '0x20'}
    alert_rule_test:
      - {alertname: GPUMemoryOrphaned, eval_time: 14m, exp_alerts: []}
      - alertname: GPUMemoryOrphaned
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pid: "7", user: ada, command: fit, severity: warning}
            exp_annotations:
              summary: GPU memory is in use that no process accounts for
              description: >-
                3GiB of memory on GPU 0 on a belongs to no live process. Its last known owner was process 7 (fit) of
                user ada. Workers of a killed job usually hold it: find them with `fuser -v /dev/nvidia*`, and end them.
              host: a
              runbook_url: docs/runbooks/GPUMemoryOrphaned.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: warning}
            exp_annotations:
              summary: GPU memory is in use that no process accounts for
              description: >-
                3GiB of memory on GPU 1 on a belongs to no live process. Workers of a killed job usually hold it: find
                them with `fuser -v /dev/nvidia*`, and end them.
              host: a
              runbook_url: docs/runbooks/GPUMemoryOrphaned.md

  - name: exactly 1 GiB, a list that is not whole, managed memory, and memory that the exporter has cleared
    interval: 1m
    input_series:
      - {series: 'gpuwarden_memory_unattributed_bytes{instance="a",gpu="0",uuid="A0"}', values: '1073741824x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_processes{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_memory_unattributed_bytes{instance="a",gpu="1",uuid="A1"}', values: '3e10x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_memory_unattributed_bytes{instance="a",gpu="2",uuid="A2"}', values: '3e10x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="2",uuid="A2"}', values: '1x20'}
      - {series: 'gpuwarden_processes{instance="a",gpu="2",uuid="A2"}', values: '1x20'}
      - {series: 'gpuwarden_memory_unattributed_bytes{instance="a",gpu="3",uuid="A3"}', values: '3e10x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="3",uuid="A3"}', values: '1x20'}
      - {series: 'gpuwarden_processes{instance="a",gpu="3",uuid="A3"}', values: '0x20'}
      - {series: 'gpuwarden_memory_orphaned_bytes{instance="a",gpu="3",uuid="A3"}', values: '0x20'}
    alert_rule_test:
      - {alertname: GPUMemoryOrphaned, eval_time: 20m, exp_alerts: []}
