# What `gpuwarden enforce` reports.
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
  - name: a warning about a process and one about a job, which a dry run does not raise
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x10'}
      - series: gpuwarden_enforcer_due_timestamp_seconds{instance="a",pid="1",user="ada",command="fit",place="GPU 0",reason="overtime",at="noon"}
        values: '1 1 1 stale'
      - series: gpuwarden_enforcer_due_timestamp_seconds{instance="a",job_id="12",user="bob",place="n[1-2]",reason="idle",at="one"}
        values: '1 1 1 stale'
      - series: gpuwarden_enforcer_due_timestamp_seconds{instance="a",pid="2",dry_run="true"}
        values: '1x10'
    alert_rule_test:
      - alertname: GPUEnforcerWillEnd
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pid: "1", user: ada, command: fit, place: GPU 0, reason: overtime, at: noon}
            exp_annotations:
              summary: A runaway process or job will be ended
              description: >-
                Process 1 (fit) on GPU 0 of a, with its child processes, will be ended at noon, because it is past its
                time limit. Save its work before then, or ask an administrator for a longer limit.
              host: a
              runbook_url: docs/runbooks/GPUEnforcerWillEnd.md
          - exp_labels: {severity: warning, instance: a, job_id: "12", user: bob, place: "n[1-2]", reason: idle, at: one}
            exp_annotations:
              summary: A runaway process or job will be ended
              host: a
              runbook_url: docs/runbooks/GPUEnforcerWillEnd.md
              description: >-
                Job 12 on n[1-2] will be ended at one, because it has computed nothing for longer than the policy
                allows. To keep it, give its GPU some work before then, or ask an administrator to exempt it.
      - {alertname: GPUEnforcerWillEnd, eval_time: 3m, exp_alerts: []}

  - name: each ending is told with its outcome, and stands while the host is down
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1 1 0 0 1 1'}
      - series: gpuwarden_enforcer_ended_timestamp_seconds{instance="a",pid="1",command="fit",place="GPU 0",reason="idle",at="noon",outcome="memory_held"}
        values: '1 1 stale'
      - series: gpuwarden_enforcer_ended_timestamp_seconds{instance="a",job_id="12",place="n1",reason="idle",at="one",outcome="ended"}
        values: '1 1 stale'
      - series: gpuwarden_enforcer_ended_timestamp_seconds{instance="a",pid="2",dry_run="true"}
        values: '1x10'
    alert_rule_test:
      - alertname: GPUEnforcerEnded
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pid: "1", command: fit, place: GPU 0, reason: idle, at: noon, outcome: memory_held}
            exp_annotations:
              summary: A runaway process or job was ended, or could not be
              description: >-
                Process 1 (fit) on GPU 0 of a was past its idle limit, and was ended at noon. Its GPU memory has not
                come back. An administrator should read the enforcer's log.
              host: a
              runbook_url: docs/runbooks/GPUEnforcerEnded.md
          - exp_labels: {severity: warning, instance: a, job_id: "12", place: n1, reason: idle, at: one, outcome: ended}
            exp_annotations:
              summary: A runaway process or job was ended, or could not be
              host: a
              runbook_url: docs/runbooks/GPUEnforcerEnded.md
              description: Job 12 on n1 was past its idle limit, and was ended at one.
      - {alertname: GPUEnforcerEnded, eval_time: 4m, exp_alerts: []}

  - name: a long pause is told, and a short one is not
    interval: 1m
    input_series:
      - {series: 'gpuwarden_enforcer_paused{instance="a",cause="policy"}', values: '1x20'}
      - {series: 'gpuwarden_enforcer_paused{instance="b",cause="evidence"}', values: '1x13 stale'}
    alert_rule_test:
      - {alertname: GPUEnforcerPaused, eval_time: 14m, exp_alerts: []}
      - alertname: GPUEnforcerPaused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: policy}
            exp_annotations:
              summary: The enforcer is holding back
              description: >-
                The enforcer on a ends nothing, because its policy file is bad, or others can write to it. Its log says
                which.
              host: a
              runbook_url: docs/runbooks/GPUEnforcerPaused.md
