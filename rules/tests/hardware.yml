# Faults of the cards.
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
  - name: the first Xid of each class fires at once and clears, on a host whose clock is a day fast
    interval: 1m
    input_series:
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '86400+60x70'}
      - series: gpuwarden_xid_last_timestamp_seconds{instance="a",gpu="0",uuid="A0",xid="79"}
        values: '_x5 86690x65'
      - series: gpuwarden_xid_last_timestamp_seconds{instance="a",gpu="0",uuid="A0",xid="13"}
        values: '_x5 86690x65'
      - series: gpuwarden_xid_last_timestamp_seconds{instance="a",gpu="0",uuid="A0",xid="54"}
        values: '_x5 86690x65'
      # 7 is part of 79, and not in its class
      - {series: 'gpuwarden_xid_last_timestamp_seconds{instance="a",gpu="0",uuid="A0",xid="7"}', values: '_x5 86690x65'}
    alert_rule_test:
      - alertname: GPUXidCritical
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, xid: "79", severity: critical}
            exp_annotations:
              summary: A GPU reported a fatal Xid
              description: >-
                GPU 0 on a reported Xid 79, a fault of the hardware or its firmware. Drain the host, save the output of
                `nvidia-bug-report.sh`, and reset the GPU or reboot.
              host: a
              runbook_url: docs/runbooks/GPUXidCritical.md
      - alertname: GPUXidWarning
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, xid: "54", severity: warning}
            exp_annotations:
              summary: A GPU reported an Xid
              description: >-
                GPU 0 on a reported Xid 54. Read the full message in `dmesg`, and look the code up in NVIDIA's Xid
                catalog. If it recurs, drain and test the GPU.
              host: a
              runbook_url: docs/runbooks/GPUXidWarning.md
          - exp_labels: {instance: a, gpu: "0", uuid: A0, xid: "7", severity: warning}
            exp_annotations:
              summary: A GPU reported an Xid
              description: >-
                GPU 0 on a reported Xid 7. Read the full message in `dmesg`, and look the code up in NVIDIA's Xid
                catalog. If it recurs, drain and test the GPU.
              host: a
              runbook_url: docs/runbooks/GPUXidWarning.md
      - alertname: GPUXidApplicationFault
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, xid: "13", severity: info}
            exp_annotations:
              summary: A program faulted on a GPU
              description: >-
                A program on GPU 0 on a caused Xid 13, which is usually its own bug, such as a bad address. `dmesg`
                names the process. The GPU needs nothing, unless many programs fail on it alone.
              host: a
              runbook_url: docs/runbooks/GPUXidApplicationFault.md
      - {alertname: GPUXidApplicationFault, eval_time: 20m, exp_alerts: []}
      - alertname: GPUXidCritical
        eval_time: 64m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, xid: "79", severity: critical}
            exp_annotations:
              summary: A GPU reported a fatal Xid
              description: >-
                GPU 0 on a reported Xid 79, a fault of the hardware or its firmware. Drain the host, save the output of
                `nvidia-bug-report.sh`, and reset the GPU or reboot.
              host: a
              runbook_url: docs/runbooks/GPUXidCritical.md
      - {alertname: GPUXidCritical, eval_time: 65m, exp_alerts: []}
      - {alertname: GPUXidWarning, eval_time: 65m, exp_alerts: []}

  - name: an uncorrectable error, until the reset
    interval: 1m
    input_series:
      - {series: 'gpuwarden_ecc_errors_total{instance="a",gpu="0",uuid="A0",type="uncorrected"}', values: '2x9 0x10'}
    alert_rule_test:
      - alertname: GPUUncorrectableECCErrors
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, type: uncorrected, severity: critical}
            exp_annotations:
              summary: A GPU's memory had an uncorrectable error
              description: >-
                GPU 0 on a has had uncorrectable memory errors (2 since its driver loaded). Drain and reset it, and
                rerun the job that was on it.
              host: a
              runbook_url: docs/runbooks/GPUUncorrectableECCErrors.md
      - {alertname: GPUUncorrectableECCErrors, eval_time: 10m, exp_alerts: []}

  - name: corrected errors, and uncorrectable ones from before the last reset
    interval: 1m
    input_series:
      - {series: 'gpuwarden_ecc_errors_total{instance="a",gpu="0",uuid="A0",type="corrected"}', values: '0+5x20'}
      - {series: 'gpuwarden_ecc_errors_total{instance="a",gpu="0",uuid="A0",type="uncorrected"}', values: '0x20'}
      - series: gpuwarden_ecc_lifetime_errors_total{instance="a",gpu="0",uuid="A0",type="uncorrected"}
        values: '3x20'
    alert_rule_test:
      - {alertname: GPUUncorrectableECCErrors, eval_time: 10m, exp_alerts: []}

  - name: a row remap is pending, and then done
    interval: 1m
    input_series:
      - {series: 'gpuwarden_row_remap_pending{instance="a",gpu="0",uuid="A0"}', values: '1x9 0x10'}
      - {series: 'gpuwarden_row_remap_failed{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_remapped_rows{instance="a",gpu="0",uuid="A0",type="uncorrected"}', values: '0x9 1x10'}
    alert_rule_test:
      - alertname: GPURowRemapPending
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU needs a reset to replace a bad memory row
              description: >-
                GPU 0 on a has found a bad memory row, and will use a spare only after a reset. Drain and reset it.
              host: a
              runbook_url: docs/runbooks/GPURowRemapPending.md
      - {alertname: GPURowRemapPending, eval_time: 20m, exp_alerts: []}
      - {alertname: GPURowRemapFailed, eval_time: 20m, exp_alerts: []}

  - name: a row remap failed
    interval: 1m
    input_series:
      - {series: 'gpuwarden_row_remap_failed{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
    alert_rule_test:
      - alertname: GPURowRemapFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: critical}
            exp_annotations:
              summary: A GPU could not replace a bad memory row
              description: >-
                GPU 0 on a could not replace a bad memory row with a spare. Take it out of service, and ask the vendor
                for a replacement.
              host: a
              runbook_url: docs/runbooks/GPURowRemapFailed.md

  - name: a page waits to be retired, and then is
    interval: 1m
    input_series:
      - {series: 'gpuwarden_retired_pages_pending{instance="a",gpu="0",uuid="A0"}', values: '1x9 0x10'}
      - {series: 'gpuwarden_retired_pages{instance="a",gpu="0",uuid="A0",type="uncorrected"}', values: '1x20'}
    alert_rule_test:
      - alertname: GPURetiredPagesPending
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU needs a reset to retire a bad memory page
              description: >-
                GPU 0 on a has found a bad memory page, which stays in use until the driver reloads. Drain it, and reset
                it or reboot.
              host: a
              runbook_url: docs/runbooks/GPURetiredPagesPending.md
      - {alertname: GPURetiredPagesPending, eval_time: 20m, exp_alerts: []}

  - name: the driver asks for a reset, and then for nothing
    interval: 1m
    input_series:
      - {series: 'gpuwarden_recovery_action{instance="a",gpu="0",uuid="A0",action="reset"}', values: '1x9 stale'}
      - {series: 'gpuwarden_recovery_action{instance="a",gpu="0",uuid="A0",action="none"}', values: '_x10 1x10'}
    alert_rule_test:
      - alertname: GPURecoveryActionRequired
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, action: reset, severity: critical}
            exp_annotations:
              summary: The driver asks for a GPU to be recovered
              description: >-
                The driver asks for the recovery action reset on GPU 0 on a. Stop sending it jobs, and carry that out.
              host: a
              runbook_url: docs/runbooks/GPURecoveryActionRequired.md
      - {alertname: GPURecoveryActionRequired, eval_time: 20m, exp_alerts: []}

  - name: each cause of a slowdown has one alert, even if its flag flickers
    interval: 1m
    input_series:
      - series: gpuwarden_clock_event_active{instance="a",gpu="0",uuid="A0",reason="software_thermal"}
        values: '1x2 0 1x3 0 1x3'
      - series: gpuwarden_clock_event_active{instance="a",gpu="1",uuid="A1",reason="software_thermal"}
        values: '1x20'
      - series: gpuwarden_clock_event_active{instance="a",gpu="1",uuid="A1",reason="hardware_thermal"}
        values: '1x20'
      - series: gpuwarden_clock_event_active{instance="a",gpu="1",uuid="A1",reason="hardware_slowdown"}
        values: '1x20'
      - {series: 'gpuwarden_clock_event_active{instance="a",gpu="2",uuid="A2",reason="power_brake"}', values: '1x20'}
      - series: gpuwarden_clock_event_active{instance="a",gpu="2",uuid="A2",reason="hardware_slowdown"}
        values: '1x20'
      - series: gpuwarden_clock_event_active{instance="a",gpu="3",uuid="A3",reason="hardware_slowdown"}
        values: '1x20'
      - {series: 'gpuwarden_clock_event_active{instance="a",gpu="3",uuid="A3",reason="power_brake"}', values: '0x20'}
    alert_rule_test:
      - alertname: GPUThermalSlowdown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU is slowing down because of heat
              description: >-
                Heat holds back the clocks of GPU 0 on a most of the time, so its jobs run slowly. Check the fans, the
                airflow and the inlet temperature.
              host: a
              runbook_url: docs/runbooks/GPUThermalSlowdown.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: warning}
            exp_annotations:
              summary: A GPU is slowing down because of heat
              description: >-
                Heat holds back the clocks of GPU 1 on a most of the time, so its jobs run slowly. Check the fans, the
                airflow and the inlet temperature.
              host: a
              runbook_url: docs/runbooks/GPUThermalSlowdown.md
      - alertname: GPUPowerBrake
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "2", uuid: A2, reason: power_brake, severity: warning}
            exp_annotations:
              summary: The chassis is braking a GPU to save power
              description: >-
                The chassis applies the power brake to GPU 2 on a most of the time, which at least halves its clocks.
                Check the power supplies, their feeds and the BMC's log.
              host: a
              runbook_url: docs/runbooks/GPUPowerBrake.md
      - alertname: GPUHardwareSlowdown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "3", uuid: A3, reason: hardware_slowdown, severity: warning}
            exp_annotations:
              summary: A GPU's hardware is slowing it down
              description: >-
                GPU 3 on a is in hardware slowdown for most of the time, which at least halves its clocks, and gives
                neither heat nor the power brake as the cause. Check its power cables and the supplies.
              host: a
              runbook_url: docs/runbooks/GPUHardwareSlowdown.md

  - name: the power cap, idling, and a short or rare slowdown are fine
    interval: 1m
    input_series:
      - {series: 'gpuwarden_clock_event_active{instance="a",gpu="0",uuid="A0",reason="power_cap"}', values: '1x20'}
      - {series: 'gpuwarden_clock_event_active{instance="a",gpu="0",uuid="A0",reason="idle"}', values: '1x20'}
      - series: gpuwarden_clock_event_active{instance="a",gpu="1",uuid="A1",reason="software_thermal"}
        values: '0x3 1 0x3 1 0x3 1 0x3 1 0'
      - series: gpuwarden_clock_event_active{instance="a",gpu="2",uuid="A2",reason="power_brake"}
        values: '0x14 1x5'
      - series: gpuwarden_clock_event_active{instance="a",gpu="3",uuid="A3",reason="hardware_slowdown"}
        values: '0x14 1x5'
    alert_rule_test:
      - {alertname: GPUThermalSlowdown, eval_time: 20m, exp_alerts: []}
      - {alertname: GPUPowerBrake, eval_time: 20m, exp_alerts: []}
      - {alertname: GPUHardwareSlowdown, eval_time: 20m, exp_alerts: []}

  - name: core and memory come within 3 C of the card's own limits
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '83x14 84x20'}
      - series: gpuwarden_temperature_threshold_celsius{instance="a",gpu="0",uuid="A0",threshold="gpu_max"}
        values: '87x35'
      - series: gpuwarden_temperature_threshold_celsius{instance="a",gpu="0",uuid="A0",threshold="slowdown"}
        values: '89x35'
      - {series: 'gpuwarden_memory_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '91x14 92x20'}
      - series: gpuwarden_temperature_threshold_celsius{instance="a",gpu="0",uuid="A0",threshold="memory_max"}
        values: '95x35'
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="1",uuid="A1"}', values: '84x14 93x20'}
      # this card has no gpu_max
      - series: gpuwarden_temperature_threshold_celsius{instance="a",gpu="1",uuid="A1",threshold="slowdown"}
        values: '95x35'
      # and this has no limits
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="2",uuid="A2"}', values: '99x35'}
    alert_rule_test:
      - {alertname: GPUTemperatureHigh, eval_time: 19m, exp_alerts: []}
      - {alertname: GPUMemoryTemperatureHigh, eval_time: 19m, exp_alerts: []}
      - alertname: GPUTemperatureHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU's core is near its temperature limit
              description: >-
                The core of GPU 0 on a is at 84 C, close to or past the point where the card slows down. Check the fans,
                the airflow and the inlet temperature.
              host: a
              runbook_url: docs/runbooks/GPUTemperatureHigh.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: warning}
            exp_annotations:
              summary: A GPU's core is near its temperature limit
              description: >-
                The core of GPU 1 on a is at 93 C, close to or past the point where the card slows down. Check the fans,
                the airflow and the inlet temperature.
              host: a
              runbook_url: docs/runbooks/GPUTemperatureHigh.md
      - alertname: GPUMemoryTemperatureHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU's memory is near its temperature limit
              description: >-
                The memory of GPU 0 on a is at 92 C, close to or past the card's limit. Check the cooling. If the core
                is cool, suspect the heat sink's contact.
              host: a
              runbook_url: docs/runbooks/GPUMemoryTemperatureHigh.md

  - name: steady replays
    interval: 1m
    input_series:
      - {series: 'gpuwarden_pcie_replays_total{instance="a",gpu="0",uuid="A0"}', values: '100+12x20'}
    alert_rule_test:
      - alertname: GPUPCIeReplays
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU's PCIe link keeps resending packets
              description: >-
                The PCIe link of GPU 0 on a resends 12 packets a minute, a sign of a poor connection. Drain the host,
                and reseat the card and its riser.
              host: a
              runbook_url: docs/runbooks/GPUPCIeReplays.md

  - name: a few replays, one burst, and old ones
    interval: 1m
    input_series:
      - {series: 'gpuwarden_pcie_replays_total{instance="a",gpu="0",uuid="A0"}', values: '100+7x20'}
      - {series: 'gpuwarden_pcie_replays_total{instance="a",gpu="1",uuid="A1"}', values: '0x16 5000x3'}
      - {series: 'gpuwarden_pcie_replays_total{instance="a",gpu="2",uuid="A2"}', values: '9000x20'}
    alert_rule_test:
      - {alertname: GPUPCIeReplays, eval_time: 20m, exp_alerts: []}

  - name: a link goes down
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="0",uuid="A0"}', values: '2x4 1x15'}
    alert_rule_test:
      - {alertname: GPUNVLinkDown, eval_time: 14m, exp_alerts: []}
      - alertname: GPUNVLinkDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU has fewer working NVLinks than it had before
              description: >-
                GPU 0 on a has lost 1 of the NVLinks that worked earlier this week, so jobs that span GPUs slow down or
                fail. `nvidia-smi nvlink -s` shows which. Drain the host, and reset its GPUs.
              host: a
              runbook_url: docs/runbooks/GPUNVLinkDown.md

  - name: an unbridged link, and links that MIG turned off
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="1",uuid="A1"}', values: '1x4 0x15'}
      - {series: 'gpuwarden_mig_enabled{instance="a",gpu="1",uuid="A1"}', values: '0x4 1x15'}
    alert_rule_test:
      - {alertname: GPUNVLinkDown, eval_time: 20m, exp_alerts: []}

  - name: many CRC errors, and a single recovery
    interval: 1m
    input_series:
      - {series: 'gpuwarden_nvlink_errors_total{instance="a",gpu="0",uuid="A0",type="crc"}', values: '1000+150x20'}
      - {series: 'gpuwarden_nvlink_errors_total{instance="a",gpu="1",uuid="A1",type="recovery"}', values: '4x6 5x13'}
    alert_rule_test:
      - alertname: GPUNVLinkErrors
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, type: crc, severity: warning}
            exp_annotations:
              summary: A GPU's NVLinks have errors
              description: >-
                The NVLinks of GPU 0 on a have 150.0 crc errors a minute. `nvidia-smi nvlink -e` shows which link. Drain
                the host and reset its GPUs; if the errors return, call the vendor.
              host: a
              runbook_url: docs/runbooks/GPUNVLinkErrors.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, type: recovery, severity: warning}
            exp_annotations:
              summary: A GPU's NVLinks have errors
              description: >-
                The NVLinks of GPU 1 on a have 0.1 recovery errors a minute. `nvidia-smi nvlink -e` shows which link.
                Drain the host and reset its GPUs; if the errors return, call the vendor.
              host: a
              runbook_url: docs/runbooks/GPUNVLinkErrors.md

  - name: a few CRC errors and replays, and old recoveries
    interval: 1m
    input_series:
      - {series: 'gpuwarden_nvlink_errors_total{instance="a",gpu="0",uuid="A0",type="crc"}', values: '1000+90x20'}
      - {series: 'gpuwarden_nvlink_errors_total{instance="a",gpu="0",uuid="A0",type="replay"}', values: '1000+3x20'}
      - {series: 'gpuwarden_nvlink_errors_total{instance="a",gpu="0",uuid="A0",type="recovery"}', values: '4x20'}
    alert_rule_test:
      - {alertname: GPUNVLinkErrors, eval_time: 20m, exp_alerts: []}

  - name: a reading keeps failing
    interval: 1m
    input_series:
      - {series: 'gpuwarden_reading_errors_total{instance="a",gpu="0",uuid="A0",reading="fan"}', values: '_ 1+1x19'}
    alert_rule_test:
      - alertname: GPUReadingFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, reading: fan, severity: warning}
            exp_annotations:
              summary: A reading of a GPU keeps failing
              description: >-
                The reading fan of GPU 0 on a keeps failing, so its series are absent and the alerts on them are blind.
                The exporter's log gives the driver's error.
              host: a
              runbook_url: docs/runbooks/GPUReadingFailing.md

  - name: a reading fails for a while
    interval: 1m
    input_series:
      - series: gpuwarden_reading_errors_total{instance="a",gpu="0",uuid="A0",reading="fan"}
        values: '_ 1+6x8 49x10'
    alert_rule_test:
      - {alertname: GPUReadingFailing, eval_time: 17m, exp_alerts: []}
      - {alertname: GPUReadingFailing, eval_time: 20m, exp_alerts: []}

  - name: a narrowed link
    interval: 1m
    input_series:
      - {series: 'gpuwarden_pcie_width_lanes{instance="a",gpu="0",uuid="A0"}', values: '8 4x20'}
      - {series: 'gpuwarden_performance_state{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
    alert_rule_test:
      - {alertname: GPUPCIeLinkNarrowed, eval_time: 15m, exp_alerts: []}
      - alertname: GPUPCIeLinkNarrowed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU's PCIe link is narrower than it was
              description: >-
                The PCIe link of GPU 0 on a is down to x4, so copies to and from it are slow. Drain the host, and reseat
                the card and its riser.
              host: a
              runbook_url: docs/runbooks/GPUPCIeLinkNarrowed.md
    promql_expr_test:
      - expr: uuid:gpuwarden_pcie_width_lanes:seen
        eval_time: 0m
        exp_samples:
          - {labels: 'uuid:gpuwarden_pcie_width_lanes:seen{instance="a",uuid="A0"}', value: 8}
      - expr: uuid:gpuwarden_pcie_width_lanes:max7d
        eval_time: 0m
        exp_samples:
          - {labels: 'uuid:gpuwarden_pcie_width_lanes:max7d{instance="a",uuid="A0"}', value: 8}

  - name: a card that always had half its lanes, one that is saving power, and one that moved to a narrower slot
    interval: 1m
    input_series:
      - {series: 'gpuwarden_pcie_width_lanes{instance="a",gpu="0",uuid="A0"}', values: '8x30'}
      - {series: 'gpuwarden_pcie_max_width_lanes{instance="a",gpu="0",uuid="A0"}', values: '16x30'}
      - {series: 'gpuwarden_pcie_width_lanes{instance="a",gpu="1",uuid="A1"}', values: '16 1x30'}
      - {series: 'gpuwarden_performance_state{instance="a",gpu="1",uuid="A1"}', values: '0 8x30'}
      - {series: 'gpuwarden_pcie_width_lanes{instance="a",gpu="2",uuid="A2"}', values: '16 stale'}
      - {series: 'gpuwarden_pcie_width_lanes{instance="b",gpu="0",uuid="A2"}', values: '_ 8x30'}
    alert_rule_test:
      - {alertname: GPUPCIeLinkNarrowed, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'uuid:gpuwarden_pcie_width_lanes:seen{uuid="OTHER"}', eval_time: 0m, exp_samples: []}
      - {expr: 'uuid:gpuwarden_pcie_width_lanes:max7d{uuid="OTHER"}', eval_time: 0m, exp_samples: []}

  - name: links that vanish are down, unless the collector is off, the reading fails or the exporter has just started
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x25'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x25'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="2",uuid="A2"}', values: '1x25'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="0",uuid="B0"}', values: '1x25'}
      - {series: 'gpuwarden_device_up{instance="c",gpu="0",uuid="C0"}', values: '1x25'}
      - {series: 'gpuwarden_device_up{instance="d",gpu="0",uuid="D0"}', values: '1x25'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="0",uuid="A0"}', values: '4 stale'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="1",uuid="A1"}', values: '4x25'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",gpu="2",uuid="A2"}', values: '4 stale'}
      - {series: 'gpuwarden_reading_errors_total{instance="a",gpu="2",uuid="A2",reading="nvlink_up"}', values: '0+1x25'}
      - {series: 'gpuwarden_nvlinks_up{instance="b",gpu="0",uuid="B0"}', values: '4 stale'}
      - {series: 'gpuwarden_nvlinks_up{instance="c",gpu="0",uuid="C0"}', values: '4 stale 4x23'}
      - {series: 'gpuwarden_nvlinks_up{instance="d",gpu="0",uuid="D0"}', values: '4 stale'}
      - {series: 'gpuwarden_nvlink_errors_total{instance="d",gpu="0",uuid="D0",type="recovery"}', values: '0x25'}
    promql_expr_test:
      - expr: group by (uuid) (ALERTS{alertname=~"GPUNVLinkDown", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{uuid="A0"}', value: 1}
          - {labels: '{uuid="D0"}', value: 1}

  - name: a GPU needs a reset, and then has had one
    interval: 1m
    input_series:
      - {series: 'gpuwarden_unfit{instance="a",gpu="0",uuid="A0",reason="reset_required"}', values: '1x5 stale'}
    alert_rule_test:
      - {alertname: GPUResetRequired, eval_time: 0m, exp_alerts: []}
      - alertname: GPUResetRequired
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, reason: reset_required, severity: critical}
            exp_annotations:
              summary: A GPU needs a reset
              description: >-
                The driver refuses readings of GPU 0 on a until it is reset. Drain it, and reset it or reboot.
              host: a
              runbook_url: docs/runbooks/GPUResetRequired.md
      - {alertname: GPUResetRequired, eval_time: 6m, exp_alerts: []}

  - name: a fabric that stays down is one alert for the host, and one that comes up after a boot is none
    interval: 1m
    input_series:
      - {series: 'gpuwarden_unfit{instance="a",gpu="0",uuid="A0",reason="fabric_not_ready"}', values: '1x12'}
      - {series: 'gpuwarden_unfit{instance="a",gpu="1",uuid="A1",reason="fabric_not_ready"}', values: '1x12'}
      - {series: 'gpuwarden_unfit{instance="b",gpu="0",uuid="B0",reason="fabric_not_ready"}', values: '1x7 stale'}
    alert_rule_test:
      - {alertname: GPUFabricNotReady, eval_time: 9m, exp_alerts: []}
      - alertname: GPUFabricNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: CUDA cannot start on a host, because its fabric is not ready
              description: >-
                No job can start on the 2 GPUs of a, because its NVLink fabric is not ready. Start nvidia-fabricmanager
                there, and check that its version is the driver's.
              host: a
              runbook_url: docs/runbooks/GPUFabricNotReady.md
    promql_expr_test:
      - expr: instance:gpuwarden_gpus_unfit:count
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus_unfit:count{instance="a"}', value: 2}
