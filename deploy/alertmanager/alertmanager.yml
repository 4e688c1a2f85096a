# Alertmanager for gpuwarden. Nothing is delivered until you replace the addresses under `.invalid`, which never
# resolve. Delete the channels that you do not use.

global:
  smtp_smarthost: mail.example.invalid:587
  smtp_from: gpuwarden@example.invalid
  slack_api_url: https://slack.example.invalid/your-incoming-webhook

templates:
  - templates/*.tmpl

route:
  receiver: admins
  group_by: [cluster, instance]  # one message for each host
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - receiver: nobody
      matchers: [alertname = "GPUHostSwitchedOff"]
    # An alert about a process or job also goes to its owner, if `user` can be the first half of an address and names
    # a person. Older exporters do not mark system accounts.
    - receiver: owner
      matchers:
        - alertname =~ "GPURunawayProcess.+|GPUJob.+|GPUUsedOutsideAllocation|GPUEnforcerWillEnd|GPUEnforcerEnded"
        - user =~ "[A-Za-z_][A-Za-z0-9_.-]*"
        - user !~ "root|nobody"
        - system_account != "true"
      group_by: [cluster, instance, user]
      repeat_interval: 24h
      continue: true
      routes:
        # The owner's grace is running, so these wait for nothing else.
        - receiver: owner-notice
          matchers: [alertname =~ "GPUEnforcerWillEnd|GPUEnforcerEnded"]
          group_by: [cluster, instance, user, alertname]
          group_wait: 10s
          group_interval: 1m
        - &job  # one message for a job, on however many hosts
          matchers: [job_id != ""]
          group_by: [cluster, job_id, user]
          group_wait: 2m
    - receiver: admins-notice
      matchers: [alertname =~ "GPUEnforcerWillEnd|GPUEnforcerEnded"]
      group_by: [cluster, instance, alertname]
    - receiver: on-call
      matchers: [severity = "critical"]
      repeat_interval: 4h
      routes:
        # What a power cut or an upgrade does to many hosts at once is one page.
        - matchers: [alertname =~ "GPUExporterDown|GPUDriverDown|GPUFabricNotReady|GPUSamplesStopped"]
          group_by: [cluster, alertname]
          group_wait: 1m
    - receiver: admins
      matchers: [severity = "warning"]
      routes: [*job]
    - receiver: chat
      matchers: [severity = "info"]
      repeat_interval: 24h
      routes:
        - *job
        - matchers: [alertname = "GPUKernelLogUnreadable"]
          group_by: [cluster, alertname]
          repeat_interval: 4d

# A cause silences its symptoms. `equal` also holds where both alerts lack the label, so `cluster` stays optional.
inhibit_rules:
  - source_matchers: [alertname =~ "GPUExporterDown|GPUHostSwitchedOff"]
    target_matchers: [alertname =~ "GPU.+", alertname !~ "GPUExporterDown|GPUHostSwitchedOff|GPUEnforcerEnded"]
    equal: [cluster, instance]
  - source_matchers: [alertname =~ "GPUDriverDown|GPUSamplesStopped"]
    target_matchers:
      - alertname =~ "GPU.+"
      - alertname !~ "GPUExporterDown|GPUHostSwitchedOff|GPUDriverDown|GPUSamplesStopped|GPUPolicyReloadFailed"
      - alertname !~ "GPUEnforcerWillEnd|GPUEnforcerEnded"  # the enforcer has a driver process of its own
    equal: [cluster, instance]
  - source_matchers: [alertname = "GPULost"]
    target_matchers: [alertname =~ "GPU.+", alertname != "GPULost"]
    equal: [cluster, instance, gpu]
  - source_matchers: [alertname = "GPULost"]
    target_matchers: [alertname = "GPUEnforcerPaused", cause = "evidence"]
    equal: [cluster, instance]
  # The GPU is about to be drained and reset, which settles these too.
  - source_matchers:
      - alertname =~ "GPUXidCritical|GPUUncorrectableECCErrors|GPURowRemapFailed|GPURecoveryActionRequired|GPUResetRequired"
    target_matchers:
      - alertname =~ "GPUXidWarning|GPUXidApplicationFault|GPURowRemapPending|GPURetiredPagesPending|GPUReadingFailing"
    equal: [cluster, instance, gpu]
  # The Xid's alert ends after an hour, which would be a second message about a fault that lasts.
  - source_matchers:
      - alertname =~ "GPUUncorrectableECCErrors|GPURowRemapFailed|GPURecoveryActionRequired|GPUResetRequired"
    target_matchers: [alertname = "GPUXidCritical"]
    equal: [cluster, instance, gpu]
  # The exporter replaces its driver process to get rid of a stuck call.
  - source_matchers: [alertname =~ "GPUStalling|GPULost"]
    target_matchers: [alertname = "GPUDriverUnstable"]
    equal: [cluster, instance]
  - source_matchers: [alertname = "GPUUsedOutsideAllocation"]
    target_matchers: [alertname =~ "GPUExclusiveModeViolation|GPUTooManyUsers"]
    equal: [cluster, instance, gpu]
  - source_matchers: [alertname = "GPUThermalSlowdown"]
    target_matchers: [alertname =~ "GPUTemperatureHigh|GPUMemoryTemperatureHigh"]
    equal: [cluster, instance, gpu]
  - source_matchers: [alertname = "GPUExclusiveModeViolation"]
    target_matchers: [alertname = "GPUTooManyUsers"]
    equal: [cluster, instance, gpu]

receivers:
  - name: on-call
    webhook_configs:  # or your pager's own kind, such as pagerduty_configs
      - url: https://pager.example.invalid/alerts
    slack_configs:
      - &slack
        send_resolved: true
        color: '{{ template "gpuwarden.slack.color" . }}'
        title: '{{ template "gpuwarden.slack.title" . }}'
        fallback: '{{ template "gpuwarden.slack.title" . }}'
        text: '{{ template "gpuwarden.slack.text" . }}'
        mrkdwn_in: [pretext]  # not the text, so that a * or ` in a program's name stays what it is

  - name: admins
    slack_configs: [*slack]
    email_configs:
      - &email
        to: gpu-admins@example.invalid
        send_resolved: true
        headers:
          Subject: '{{ template "gpuwarden.subject" . }}'
        text: '{{ template "gpuwarden.email.text" . }}'
        html: '{{ template "gpuwarden.email.html" . }}'

  # A warning or an ending is said once. "Resolved" would read as an all-clear for what has just been ended.
  - name: admins-notice
    slack_configs: [{<<: *slack, send_resolved: false}]
    email_configs: [{<<: *email, send_resolved: false}]

  - name: chat
    slack_configs: [*slack]

  - name: nobody

  - name: owner
    email_configs:
      - &owner
        <<: *email
        to: '{{ .GroupLabels.user }}@example.invalid'

  - name: owner-notice
    email_configs: [{<<: *owner, send_resolved: false}]
