# Groups run at their own times. Here the alerts come first, and so read what was recorded one step earlier.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 2m
group_eval_order:
  - gpuwarden-holders
  - gpuwarden-policy
  - gpuwarden-runaways
  - gpuwarden-enforcer
  - gpuwarden-availability
  - gpuwarden-faults
  - gpuwarden-hardware
  - gpuwarden-hosts
  - gpuwarden-slots
  - gpuwarden-totals
  - gpuwarden-usage
  - gpuwarden-users
  - gpuwarden-accounts
  - gpuwarden-changes
  - gpuwarden-jobs
  - gpuwarden-inventory
tests:
  - name: a lost NVLink gets no all-clear when its host comes back
    interval: 2m
    input_series:
      - {series: 'up{instance="a",job="gpuwarden"}', values: '1x19 0x9 1x9'}
      - {series: 'gpuwarden_driver_up{instance="a",job="gpuwarden"}', values: '1x19 stale _x9 1x9'}
      - {series: 'gpuwarden_device_up{instance="a",job="gpuwarden",gpu="0",uuid="A0"}', values: '1x19 stale _x9 1x9'}
      - {series: 'gpuwarden_nvlinks_up{instance="a",job="gpuwarden",gpu="0",uuid="A0"}', values: '2x4 1x14 stale _x9 1x9'}
    promql_expr_test:
      - expr: sum(count_over_time(ALERTS{alertname="GPUNVLinkDown", alertstate="firing"}[39m]))
        eval_time: 78m
        exp_samples: [{labels: "{}", value: 20}]
