# Compute modes and sharing.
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
  - name: too many holders, by the mode or by the policy
    interval: 1m
    input_series:
      - {series: 'gpuwarden_holders{instance="a",gpu="0",uuid="A0",rack="r1"}', values: '2x20'}
      - series: gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",rack="r1",mode="exclusive_process"}
        values: '1x20'
      - series: gpuwarden_policy_compute_mode{instance="a",gpu="0",uuid="A0",rack="r1",mode="exclusive_process"}
        values: '1x20'
      - {series: 'gpuwarden_holders{instance="a",gpu="1",uuid="A1"}', values: '3x20'}
      - series: gpuwarden_policy_compute_mode{instance="a",gpu="1",uuid="A1",mode="exclusive_process"}
        values: '1x20'
      - {series: 'gpuwarden_holders{instance="a",gpu="2",uuid="A2"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="2",uuid="A2",mode="prohibited"}', values: '1x20'}
      - {series: 'gpuwarden_holders{instance="a",gpu="3",uuid="A3"}', values: '1x20'}
      - {series: 'gpuwarden_policy_compute_mode{instance="a",gpu="3",uuid="A3",mode="prohibited"}', values: '1x20'}
      - {series: 'gpuwarden_holders{instance="a",gpu="4",uuid="A4"}', values: '2x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="4",uuid="A4",mode="exclusive_process"}', values: '1x20'}
    alert_rule_test:
      - {alertname: GPUExclusiveModeViolation, eval_time: 1m, exp_alerts: []}
      - alertname: GPUExclusiveModeViolation
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, rack: r1, severity: warning}
            exp_annotations:
              summary: A GPU has more holders than its mode or policy allows
              description: >-
                GPU 0 on a is held by 2 processes, more than its compute mode or policy allows. Run `gpuwarden status`
                there to see whose, and ask the latest to move.
              host: a
              runbook_url: docs/runbooks/GPUExclusiveModeViolation.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: warning}
            exp_annotations:
              summary: A GPU has more holders than its mode or policy allows
              description: >-
                GPU 1 on a is held by 3 processes, more than its compute mode or policy allows. Run `gpuwarden status`
                there to see whose, and ask the latest to move.
              host: a
              runbook_url: docs/runbooks/GPUExclusiveModeViolation.md
          - exp_labels: {instance: a, gpu: "2", uuid: A2, severity: warning}
            exp_annotations:
              summary: A GPU has more holders than its mode or policy allows
              description: >-
                GPU 2 on a is held by 1 process, more than its compute mode or policy allows. Run `gpuwarden status`
                there to see whose, and ask the latest to move.
              host: a
              runbook_url: docs/runbooks/GPUExclusiveModeViolation.md
          - exp_labels: {instance: a, gpu: "3", uuid: A3, severity: warning}
            exp_annotations:
              summary: A GPU has more holders than its mode or policy allows
              description: >-
                GPU 3 on a is held by 1 process, more than its compute mode or policy allows. Run `gpuwarden status`
                there to see whose, and ask the latest to move.
              host: a
              runbook_url: docs/runbooks/GPUExclusiveModeViolation.md
          - exp_labels: {instance: a, gpu: "4", uuid: A4, severity: warning}
            exp_annotations:
              summary: A GPU has more holders than its mode or policy allows
              description: >-
                GPU 4 on a is held by 2 processes, more than its compute mode or policy allows. Run `gpuwarden status`
                there to see whose, and ask the latest to move.
              host: a
              runbook_url: docs/runbooks/GPUExclusiveModeViolation.md

  - name: one holder, a shared GPU, an empty prohibited GPU and a handover are fine
    interval: 1m
    input_series:
      - {series: 'gpuwarden_holders{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}', values: '1x20'}
      - {series: 'gpuwarden_holders{instance="a",gpu="1",uuid="A1"}', values: '5x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="exclusive_process"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="prohibited"}', values: '0x20'}
      - {series: 'gpuwarden_policy_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '1x20'}
      - {series: 'gpuwarden_holders{instance="a",gpu="2",uuid="A2"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="2",uuid="A2",mode="prohibited"}', values: '1x20'}
      - {series: 'gpuwarden_holders{instance="a",gpu="3",uuid="A3"}', values: '1x8 2 2'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="3",uuid="A3",mode="exclusive_process"}', values: '1x20'}
    alert_rule_test:
      - {alertname: GPUExclusiveModeViolation, eval_time: 10m, exp_alerts: []}

  - name: the mode is not the policy's, either way round
    interval: 1m
    input_series:
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="default"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="prohibited"}', values: '0x20'}
      - series: gpuwarden_policy_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}
        values: '1x20'
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="exclusive_process"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="prohibited"}', values: '0x20'}
      - {series: 'gpuwarden_policy_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '1x20'}
    alert_rule_test:
      - {alertname: GPUComputeModeMismatch, eval_time: 4m, exp_alerts: []}
      - alertname: GPUComputeModeMismatch
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, mode: exclusive_process, severity: warning}
            exp_annotations:
              summary: A GPU is not in the compute mode that the policy sets
              description: >-
                GPU 0 on a should be in compute mode exclusive_process, and is not. As root there, run `nvidia-smi -i 0
                -c EXCLUSIVE_PROCESS`, or correct the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeMismatch.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, mode: default, severity: warning}
            exp_annotations:
              summary: A GPU is not in the compute mode that the policy sets
              description: >-
                GPU 1 on a should be in compute mode default, and is not. As root there, run `nvidia-smi -i 1 -c
                DEFAULT`, or correct the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeMismatch.md

  - name: the right mode, no policy and an unknown mode are no mismatch
    interval: 1m
    input_series:
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="default"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="prohibited"}', values: '0x20'}
      - series: gpuwarden_policy_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}
        values: '1x20'
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="exclusive_process"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="prohibited"}', values: '0x20'}
      - series: gpuwarden_policy_compute_mode{instance="a",gpu="2",uuid="A2",mode="exclusive_process"}
        values: '1x20'
    alert_rule_test:
      - {alertname: GPUComputeModeMismatch, eval_time: 10m, exp_alerts: []}

  - name: a mode lost in 90 minutes of downtime is reported for an hour, although the pod and the index changed
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0",pod="new"}', values: '_x100 1x70'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A0",pod="old",mode="default"}', values: '0x9 stale'}
      - series: gpuwarden_compute_mode{instance="a",gpu="1",uuid="A0",pod="old",mode="exclusive_process"}
        values: '1x9 stale'
      - series: gpuwarden_compute_mode{instance="a",gpu="1",uuid="A0",pod="old",mode="prohibited"}
        values: '0x9 stale'
      - series: gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",pod="new",mode="default"}
        values: '_x100 1x70'
      - series: gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",pod="new",mode="exclusive_process"}
        values: '_x100 0x70'
      - series: gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",pod="new",mode="prohibited"}
        values: '_x100 0x70'
    alert_rule_test:
      - {alertname: GPUComputeModeChanged, eval_time: 99m, exp_alerts: []}
      - alertname: GPUComputeModeChanged
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pod: new, severity: warning}
            exp_annotations:
              summary: A GPU's compute mode has changed
              description: >-
                The compute mode of GPU 0 on a changed within the last hour, to default. A reboot resets it. If nobody
                meant this, set it back with `nvidia-smi -c`, and state the mode in the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeChanged.md
      - alertname: GPUComputeModeChanged
        eval_time: 159m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, pod: new, severity: warning}
            exp_annotations:
              summary: A GPU's compute mode has changed
              description: >-
                The compute mode of GPU 0 on a changed within the last hour, to default. A reboot resets it. If nobody
                meant this, set it back with `nvidia-smi -c`, and state the mode in the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeChanged.md
      - {alertname: GPUComputeModeChanged, eval_time: 161m, exp_alerts: []}
    promql_expr_test:
      - expr: uuid:gpuwarden_compute_mode:code
        eval_time: 5m
        exp_samples:
          - {labels: 'uuid:gpuwarden_compute_mode:code{uuid="A0"}', value: 3}
      - expr: uuid:gpuwarden_compute_mode:changed
        eval_time: 100m
        exp_samples:
          - {labels: 'uuid:gpuwarden_compute_mode:changed{uuid="A0"}', value: 0}
      - {expr: 'uuid:gpuwarden_compute_mode:changed', eval_time: 101m, exp_samples: []}

  - name: a change between the two restrictive modes counts, and so does one that was undone
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="default"}', values: '0x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}', values: '1x4 0x15'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="prohibited"}', values: '0x4 1x15'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '1x4 0 1x14'}
      - series: gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="exclusive_process"}
        values: '0x4 1 0x14'
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="prohibited"}', values: '0x20'}
    alert_rule_test:
      - alertname: GPUComputeModeChanged
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU's compute mode has changed
              description: >-
                The compute mode of GPU 0 on a changed within the last hour, to prohibited. A reboot resets it. If
                nobody meant this, set it back with `nvidia-smi -c`, and state the mode in the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeChanged.md
          - exp_labels: {instance: a, gpu: "1", uuid: A1, severity: warning}
            exp_annotations:
              summary: A GPU's compute mode has changed
              description: >-
                The compute mode of GPU 1 on a changed within the last hour, to default. A reboot resets it. If nobody
                meant this, set it back with `nvidia-smi -c`, and state the mode in the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeChanged.md

  - name: a new GPU, a reboot that keeps the mode, and a change under a policy are no news
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '_x10 1x10'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="2",uuid="A2"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="default"}', values: '_x10 0x10'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}', values: '_x10 1x10'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="prohibited"}', values: '_x10 0x10'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="default"}', values: '0x4 stale _x5 0x9'}
      - series: gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="exclusive_process"}
        values: '1x4 stale _x5 1x9'
      - series: gpuwarden_compute_mode{instance="a",gpu="1",uuid="A1",mode="prohibited"}
        values: '0x4 stale _x5 0x9'
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="2",uuid="A2",mode="default"}', values: '0x4 1x15'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="2",uuid="A2",mode="exclusive_process"}', values: '1x4 0x15'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="2",uuid="A2",mode="prohibited"}', values: '0x20'}
      - {series: 'gpuwarden_policy_compute_mode{instance="a",gpu="2",uuid="A2",mode="default"}', values: '1x20'}
    alert_rule_test:
      - {alertname: GPUComputeModeChanged, eval_time: 15m, exp_alerts: []}
    promql_expr_test:
      - {expr: 'uuid:gpuwarden_compute_mode:code{uuid="A2"}', eval_time: 15m, exp_samples: []}

  - name: setting a policy ends the alert
    interval: 1m
    input_series:
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="default"}', values: '0x4 1x15'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="exclusive_process"}', values: '1x4 0x15'}
      - {series: 'gpuwarden_compute_mode{instance="a",gpu="0",uuid="A0",mode="prohibited"}', values: '0x20'}
      - {series: 'gpuwarden_policy_compute_mode{instance="a",gpu="0",uuid="A0",mode="default"}', values: '_x10 1x10'}
    alert_rule_test:
      - alertname: GPUComputeModeChanged
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU's compute mode has changed
              description: >-
                The compute mode of GPU 0 on a changed within the last hour, to default. A reboot resets it. If nobody
                meant this, set it back with `nvidia-smi -c`, and state the mode in the policy.
              host: a
              runbook_url: docs/runbooks/GPUComputeModeChanged.md
      - {alertname: GPUComputeModeChanged, eval_time: 10m, exp_alerts: []}

  - name: more users than the policy allows
    interval: 1m
    input_series:
      - {series: 'gpuwarden_users{instance="a",gpu="0",uuid="A0"}', values: '3x20'}
      - {series: 'gpuwarden_policy_max_users{instance="a",gpu="0",uuid="A0"}', values: '2x20'}
    alert_rule_test:
      - {alertname: GPUTooManyUsers, eval_time: 4m, exp_alerts: []}
      - alertname: GPUTooManyUsers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", uuid: A0, severity: warning}
            exp_annotations:
              summary: A GPU has more users than the policy allows
              description: >-
                3 users hold GPU 0 on a, more than the policy allows. Run `gpuwarden status` there to see who, and ask
                the latest to move.
              host: a
              runbook_url: docs/runbooks/GPUTooManyUsers.md

  - name: as many users as allowed, or no limit
    interval: 1m
    input_series:
      - {series: 'gpuwarden_users{instance="a",gpu="0",uuid="A0"}', values: '2x20'}
      - {series: 'gpuwarden_policy_max_users{instance="a",gpu="0",uuid="A0"}', values: '2x20'}
      - {series: 'gpuwarden_users{instance="a",gpu="1",uuid="A1"}', values: '9x20'}
    alert_rule_test:
      - {alertname: GPUTooManyUsers, eval_time: 10m, exp_alerts: []}

  - name: a failed reload, until one succeeds
    interval: 1m
    input_series:
      - {series: 'gpuwarden_policy_last_reload_successful{instance="a"}', values: '0x9 1x10'}
    alert_rule_test:
      - {alertname: GPUPolicyReloadFailed, eval_time: 4m, exp_alerts: []}
      - alertname: GPUPolicyReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The exporter could not reload its policy
              description: >-
                The exporter on a refused its new policy file. It keeps the old policy, but will not start again with
                this file. Fix the error that its log names, and send it SIGHUP.
              host: a
              runbook_url: docs/runbooks/GPUPolicyReloadFailed.md
      - {alertname: GPUPolicyReloadFailed, eval_time: 16m, exp_alerts: []}
