# What reports are added up from.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 5m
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
  - name: an increase runs from one checkpoint to the next, whatever happens to the counter
    interval: 5m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x4 stale _x5 1x5'}
      # months old, then: a rise, a fall to a saved state, a reset, no change, half an hour unseen, a rise
      - series: 'gpuwarden_user_held_seconds_total{instance="a",user="ada"}'
        values: '9000 9300 9290 40 40 stale _x5 2000'
    promql_expr_test:
      - expr: instance:gpuwarden_usage:checkpoint{user="ada"}
        eval_time: 0m
        exp_samples:
          - labels: 'instance:gpuwarden_usage:checkpoint{instance="a",user="ada",counter="user_held_seconds_total"}'
            value: 9000
      - {expr: 'instance:gpuwarden_usage:increase', eval_time: 0m, exp_samples: []}
      - {expr: 'sum(instance:gpuwarden_usage:increase)', eval_time: 5m, exp_samples: [{labels: '{}', value: 300}]}
      - {expr: 'instance:gpuwarden_usage:increase', eval_time: 10m, exp_samples: []}
      - {expr: 'sum(instance:gpuwarden_usage:increase)', eval_time: 15m, exp_samples: [{labels: '{}', value: 40}]}
      - {expr: 'instance:gpuwarden_usage:increase', eval_time: 20m, exp_samples: []}
      - {expr: 'instance:gpuwarden_usage:checkpoint', eval_time: 40m, exp_samples: []}
      - {expr: 'sum(instance:gpuwarden_usage:increase)', eval_time: 55m, exp_samples: [{labels: '{}', value: 1960}]}

  - name: a short job counts whole, and once on a host with two names
    interval: 5m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x6'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x6'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x6'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="0",uuid="A0"}', values: '1x6'}
      - {series: 'gpuwarden_job_held_seconds_total{instance="a",uuid="A0",job_id="7"}', values: '_ 60 60 stale'}
      - {series: 'gpuwarden_job_held_seconds_total{instance="b",uuid="A0",job_id="7"}', values: '_ 60 60 stale'}
    promql_expr_test:
      - expr: sum(sum_over_time(instance:gpuwarden_usage:increase[1h]))
        eval_time: 30m
        exp_samples: [{labels: '{}', value: 60}]

  - name: a new counter is left out on a host that was not being watched, and counts whole on one that was
    interval: 5m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="old"}', values: '1x3'}
      - {series: 'gpuwarden_driver_up{instance="new"}', values: '_ _ 1 1'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="old",user="ada"}', values: '_ _ 70 70'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="new",user="ada"}', values: '_ _ 9000 9005'}
    promql_expr_test:
      - expr: sum by (instance) (sum_over_time(instance:gpuwarden_usage:increase[1h]))
        eval_time: 15m
        exp_samples: [{labels: '{instance="old"}', value: 70}, {labels: '{instance="new"}', value: 5}]

  - name: an idle service is known to be idle
    interval: 5m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x6'}
      - {series: 'gpuwarden_service_busy_seconds_total{instance="a",unit="s"}', values: '5x6'}
    promql_expr_test:
      - expr: instance:gpuwarden_usage:increase
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_usage:increase{instance="a",unit="s",counter="service_busy_seconds_total"}', value: 0}

  - name: capacity is the GPUs that answer, and a GPU with two jobs is one
    interval: 5m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1 1 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1 1 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '0 0 stale'}
      - {series: 'gpuwarden_device_info{instance="a",gpu="0",uuid="A0",name="T4"}', values: '1 1 stale'}
      - {series: 'gpuwarden_device_info{instance="a",gpu="1",uuid="A1",name="T4"}', values: '1 1 stale'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1 1 stale'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '1 1 stale'}
      - {series: 'gpuwarden_job_info{instance="a",gpu="0",uuid="A0",job_id="1"}', values: '1 1 stale'}
      - {series: 'gpuwarden_job_info{instance="a",gpu="0",uuid="A0",job_id="2"}', values: '1 1 stale'}
    promql_expr_test:
      - expr: instance:gpuwarden_gpus_up:checkpoint
        eval_time: 5m
        exp_samples: [{labels: 'instance:gpuwarden_gpus_up:checkpoint{instance="a",name="T4"}', value: 1}]
      - expr: instance:gpuwarden_slots_free:checkpoint
        eval_time: 5m
        exp_samples: [{labels: 'instance:gpuwarden_slots_free:checkpoint{instance="a"}', value: 0}]
      - expr: instance:gpuwarden_gpus_in_jobs:count
        eval_time: 5m
        exp_samples: [{labels: 'instance:gpuwarden_gpus_in_jobs:count{instance="a"}', value: 1}]
      - {expr: 'instance:gpuwarden_gpus_up:checkpoint', eval_time: 15m, exp_samples: []}
      - {expr: 'instance:gpuwarden_slots_free:checkpoint', eval_time: 15m, exp_samples: []}
      - {expr: 'instance:gpuwarden_gpus_in_jobs:count', eval_time: 15m, exp_samples: []}
