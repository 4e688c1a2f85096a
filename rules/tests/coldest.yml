# The coldest GPU, and the coldest free one.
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
  - name: one per host and per cluster, with ties going to the lowest index
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{cluster="east",instance="a",gpu="0",uuid="A0"}', values: '31x20'}
      - {series: 'gpuwarden_device_index{cluster="east",instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_slots{cluster="east",instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="east",instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      # "10" sorts before "2"
      - {series: 'gpuwarden_temperature_celsius{cluster="east",instance="a",gpu="10",uuid="A10"}', values: '35x20'}
      - {series: 'gpuwarden_device_index{cluster="east",instance="a",gpu="10",uuid="A10"}', values: '10x20'}
      - {series: 'gpuwarden_slots{cluster="east",instance="a",gpu="10",uuid="A10"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="east",instance="a",gpu="10",uuid="A10"}', values: '0x20'}
      - {series: 'gpuwarden_temperature_celsius{cluster="east",instance="a",gpu="2",uuid="A2"}', values: '35x20'}
      - {series: 'gpuwarden_device_index{cluster="east",instance="a",gpu="2",uuid="A2"}', values: '2x20'}
      - {series: 'gpuwarden_slots{cluster="east",instance="a",gpu="2",uuid="A2"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="east",instance="a",gpu="2",uuid="A2"}', values: '0x20'}
      # prohibited
      - {series: 'gpuwarden_temperature_celsius{cluster="east",instance="a",gpu="3",uuid="A3"}', values: '33x20'}
      - {series: 'gpuwarden_device_index{cluster="east",instance="a",gpu="3",uuid="A3"}', values: '3x20'}
      - {series: 'gpuwarden_slots{cluster="east",instance="a",gpu="3",uuid="A3"}', values: '0x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="east",instance="a",gpu="3",uuid="A3"}', values: '0x20'}
      # MIG, with room
      - {series: 'gpuwarden_temperature_celsius{cluster="east",instance="b",gpu="4",uuid="B4"}', values: '35x20'}
      - {series: 'gpuwarden_device_index{cluster="east",instance="b",gpu="4",uuid="B4"}', values: '4x20'}
      - {series: 'gpuwarden_slots{cluster="east",instance="b",gpu="4",uuid="B4"}', values: '7x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="east",instance="b",gpu="4",uuid="B4"}', values: '3x20'}
      - {series: 'gpuwarden_temperature_celsius{cluster="west",instance="c",gpu="0",uuid="C0"}', values: '70.5x20'}
      - {series: 'gpuwarden_device_index{cluster="west",instance="c",gpu="0",uuid="C0"}', values: '0x20'}
      - {series: 'gpuwarden_slots{cluster="west",instance="c",gpu="0",uuid="C0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="west",instance="c",gpu="0",uuid="C0"}', values: '1x20'}
    promql_expr_test:
      - expr: instance:gpuwarden_temperature_celsius:coldest
        eval_time: 1m
        exp_samples:
          - labels: instance:gpuwarden_temperature_celsius:coldest{cluster="east",instance="a",gpu="0",uuid="A0"}
            value: 31
          - labels: instance:gpuwarden_temperature_celsius:coldest{cluster="east",instance="b",gpu="4",uuid="B4"}
            value: 35
          - labels: instance:gpuwarden_temperature_celsius:coldest{cluster="west",instance="c",gpu="0",uuid="C0"}
            value: 70.5
      - expr: instance:gpuwarden_temperature_celsius:coldest_free
        eval_time: 1m
        exp_samples:
          - labels: instance:gpuwarden_temperature_celsius:coldest_free{cluster="east",instance="a",gpu="2",uuid="A2"}
            value: 35
          - labels: instance:gpuwarden_temperature_celsius:coldest_free{cluster="east",instance="b",gpu="4",uuid="B4"}
            value: 35
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 1m
        exp_samples:
          - labels: cluster:gpuwarden_temperature_celsius:coldest{cluster="east",instance="a",gpu="0",uuid="A0"}
            value: 31
          - labels: cluster:gpuwarden_temperature_celsius:coldest{cluster="west",instance="c",gpu="0",uuid="C0"}
            value: 70.5
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 1m
        exp_samples:
          - labels: cluster:gpuwarden_temperature_celsius:coldest_free{cluster="east",instance="a",gpu="2",uuid="A2"}
            value: 35
      - expr: instance:gpuwarden_temperature_rank:coldest{cluster="west"}
        eval_time: 1m
        exp_samples:
          - labels: instance:gpuwarden_temperature_rank:coldest{cluster="west",instance="c",gpu="0",uuid="C0"}
            value: 70.5
      - expr: instance:gpuwarden_temperature_rank:coldest_free
        eval_time: 1m
        exp_samples:
          - labels: instance:gpuwarden_temperature_rank:coldest_free{cluster="east",instance="a",gpu="2",uuid="A2"}
            value: 35.000002
          - labels: instance:gpuwarden_temperature_rank:coldest_free{cluster="east",instance="b",gpu="4",uuid="B4"}
            value: 35.000004
      - {expr: 'instance:gpuwarden_temperature_celsius:coldest_free{cluster="west"}', eval_time: 1m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_temperature_celsius:coldest_free{cluster="west"}', eval_time: 1m, exp_samples: []}
      - {expr: 'instance:gpuwarden_temperature_rank:coldest_free{cluster="west"}', eval_time: 1m, exp_samples: []}

  - name: a lost GPU is never the coldest
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '30x4 stale'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="1",uuid="A1"}', values: '60x9 stale'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1"}', values: '0x20'}
    promql_expr_test:
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 4m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="a",gpu="0",uuid="A0"}', value: 30}
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 5m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="a",gpu="1",uuid="A1"}', value: 60}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 5m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="1",uuid="A1"}', value: 60}
      - {expr: 'instance:gpuwarden_temperature_celsius:coldest', eval_time: 10m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_temperature_celsius:coldest', eval_time: 10m, exp_samples: []}
      - {expr: 'instance:gpuwarden_temperature_rank:coldest', eval_time: 10m, exp_samples: []}

  - name: between equal hosts the holder stays, whichever is stored first
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '41 40 40 39 40 40'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="b",gpu="0",uuid="B0"}', values: '40 40 40 40 40 40'}
      - {series: 'gpuwarden_device_index{instance="b",gpu="0",uuid="B0"}', values: '0x20'}
      - {series: 'gpuwarden_slots{instance="b",gpu="0",uuid="B0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="b",gpu="0",uuid="B0"}', values: '0x20'}
    promql_expr_test:
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 2m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="b",gpu="0",uuid="B0"}', value: 40}
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 3m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="a",gpu="0",uuid="A0"}', value: 39}
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 5m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="a",gpu="0",uuid="A0"}', value: 40}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 2m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="b",gpu="0",uuid="B0"}', value: 40}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 3m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="0",uuid="A0"}', value: 39}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 5m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="0",uuid="A0"}', value: 40}

  - name: the holder still yields to an equal with a lower index
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="1",uuid="A1"}', values: '40x20'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1"}', values: '0x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="b",gpu="0",uuid="B0"}', values: '41 40 40'}
      - {series: 'gpuwarden_device_index{instance="b",gpu="0",uuid="B0"}', values: '0x20'}
      - {series: 'gpuwarden_slots{instance="b",gpu="0",uuid="B0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="b",gpu="0",uuid="B0"}', values: '0x20'}
    promql_expr_test:
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 0m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="a",gpu="1",uuid="A1"}', value: 40}
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="b",gpu="0",uuid="B0"}', value: 40}

  - name: two jobs that disagree give one answer, and a slot that either sees taken is not free
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0",job="one"}', values: '31x20'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="0",uuid="A0",job="one"}', values: '0x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0",job="one"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0",job="one"}', values: '0x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0",job="two"}', values: '32x20'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="0",uuid="A0",job="two"}', values: '0x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0",job="two"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0",job="two"}', values: '1x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="1",uuid="A1",job="one"}', values: '40x20'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="1",uuid="A1",job="one"}', values: '1x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="1",uuid="A1",job="one"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1",job="one"}', values: '0x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="1",uuid="A1",job="two"}', values: '40x20'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="1",uuid="A1",job="two"}', values: '1x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="1",uuid="A1",job="two"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1",job="two"}', values: '0x20'}
    promql_expr_test:
      - expr: instance:gpuwarden_temperature_celsius:coldest
        eval_time: 1m
        exp_samples:
          - {labels: 'instance:gpuwarden_temperature_celsius:coldest{instance="a",gpu="0",uuid="A0"}', value: 31}
      - expr: instance:gpuwarden_temperature_celsius:coldest_free
        eval_time: 1m
        exp_samples:
          - {labels: 'instance:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="1",uuid="A1"}', value: 40}
      - expr: cluster:gpuwarden_temperature_celsius:coldest
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest{instance="a",gpu="0",uuid="A0"}', value: 31}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="1",uuid="A1"}', value: 40}

  - name: a small card is offered last, with its true temperature, and one that the policy prohibits never
    interval: 1m
    input_series:
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '50x5'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="0",uuid="A0"}', values: '0x5'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1x5'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '0 0 1x3'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="1",uuid="A1"}', values: '30x5'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="1",uuid="A1"}', values: '1x5'}
      - {series: 'gpuwarden_slots{instance="a",gpu="1",uuid="A1"}', values: '1x5'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="1",uuid="A1"}', values: '0x5'}
      - {series: 'gpuwarden_undersized{instance="a",gpu="1",uuid="A1"}', values: '1x5'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="2",uuid="A2"}', values: '20x5'}
      - {series: 'gpuwarden_device_index{instance="a",gpu="2",uuid="A2"}', values: '2x5'}
      - {series: 'gpuwarden_slots{instance="a",gpu="2",uuid="A2"}', values: '1x5'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="2",uuid="A2"}', values: '0x5'}
      - {series: 'gpuwarden_policy_compute_mode{instance="a",gpu="2",uuid="A2",mode="prohibited"}', values: '1x5'}
    promql_expr_test:
      - expr: instance:gpuwarden_temperature_celsius:coldest_free
        eval_time: 1m
        exp_samples:
          - {labels: 'instance:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="0",uuid="A0"}', value: 50}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="0",uuid="A0"}', value: 50}
      - expr: instance:gpuwarden_temperature_celsius:coldest_free
        eval_time: 2m
        exp_samples:
          - {labels: 'instance:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="1",uuid="A1"}', value: 30}
      - expr: cluster:gpuwarden_temperature_celsius:coldest_free
        eval_time: 2m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:coldest_free{instance="a",gpu="1",uuid="A1"}', value: 30}
