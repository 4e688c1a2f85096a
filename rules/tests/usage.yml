# How full hosts and clusters are, and who holds the GPUs.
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
  - name: a cluster weighs GPUs and not hosts, and leaves out what is unknown
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_busy_seconds_total{instance="a",gpu="0",uuid="A0"}', values: '600+60x20'}
      - {series: 'gpuwarden_observed_seconds_total{instance="a",gpu="0",uuid="A0"}', values: '6000+60x20'}
      - {series: 'gpuwarden_memory_used_bytes{instance="a",gpu="0",uuid="A0"}', values: '20x20'}
      - {series: 'gpuwarden_memory_total_bytes{instance="a",gpu="0",uuid="A0"}', values: '20x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_power_watts{instance="a",gpu="0",uuid="A0"}', values: '300x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '70x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="0",uuid="B0"}', values: '1x20'}
      - {series: 'gpuwarden_busy_seconds_total{instance="b",gpu="0",uuid="B0"}', values: '600+15x20'}
      - {series: 'gpuwarden_observed_seconds_total{instance="b",gpu="0",uuid="B0"}', values: '6000+60x20'}
      - {series: 'gpuwarden_memory_used_bytes{instance="b",gpu="0",uuid="B0"}', values: '60x20'}
      - {series: 'gpuwarden_memory_total_bytes{instance="b",gpu="0",uuid="B0"}', values: '80x20'}
      - {series: 'gpuwarden_slots{instance="b",gpu="0",uuid="B0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="b",gpu="0",uuid="B0"}', values: '1x20'}
      - {series: 'gpuwarden_power_watts{instance="b",gpu="0",uuid="B0"}', values: '200x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="b",gpu="0",uuid="B0"}', values: '50x20'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="1",uuid="B1"}', values: '1x20'}
      - {series: 'gpuwarden_memory_used_bytes{instance="b",gpu="1",uuid="B1"}', values: '10x20'}
      - {series: 'gpuwarden_memory_total_bytes{instance="b",gpu="1",uuid="B1"}', values: '80x20'}
      - {series: 'gpuwarden_slots{instance="b",gpu="1",uuid="B1"}', values: '6x20'}
      - {series: 'gpuwarden_slots_occupied{instance="b",gpu="1",uuid="B1"}', values: '2x20'}
      - {series: 'gpuwarden_power_watts{instance="b",gpu="1",uuid="B1"}', values: '100x20'}
      - {series: 'gpuwarden_temperature_celsius{instance="b",gpu="1",uuid="B1"}', values: '40x20'}
      # one that never answered, and one whose index another has taken
      - {series: 'gpuwarden_device_up{instance="b",gpu="2"}', values: '0x20'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="1",uuid="LOST"}', values: '0x20'}
    promql_expr_test:
      - expr: instance:gpuwarden_gpus:count
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus:count{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_gpus:count{instance="b"}', value: 4}
      - expr: cluster:gpuwarden_gpus:count
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus:count', value: 5}
      - expr: instance:gpuwarden_gpus_up:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus_up:sum{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_gpus_up:sum{instance="b"}', value: 2}
      - expr: cluster:gpuwarden_gpus_up:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus_up:sum', value: 3}
      - expr: instance:gpuwarden_slots:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_slots:sum{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_slots:sum{instance="b"}', value: 7}
      - expr: cluster:gpuwarden_slots:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots:sum', value: 8}
      - expr: instance:gpuwarden_slots_occupied:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_slots_occupied:sum{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_slots_occupied:sum{instance="b"}', value: 3}
      - expr: cluster:gpuwarden_slots_occupied:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_occupied:sum', value: 4}
      - expr: instance:gpuwarden_slots_free:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_slots_free:sum{instance="a"}', value: 0}
          - {labels: 'instance:gpuwarden_slots_free:sum{instance="b"}', value: 4}
      - expr: cluster:gpuwarden_slots_free:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_free:sum', value: 4}
      - expr: instance:gpuwarden_memory_used_bytes:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_memory_used_bytes:sum{instance="a"}', value: 20}
          - {labels: 'instance:gpuwarden_memory_used_bytes:sum{instance="b"}', value: 70}
      - expr: cluster:gpuwarden_memory_used_bytes:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_memory_used_bytes:sum', value: 90}
      - expr: instance:gpuwarden_memory_total_bytes:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_memory_total_bytes:sum{instance="a"}', value: 20}
          - {labels: 'instance:gpuwarden_memory_total_bytes:sum{instance="b"}', value: 160}
      - expr: cluster:gpuwarden_memory_total_bytes:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_memory_total_bytes:sum', value: 180}
      - expr: instance:gpuwarden_busy_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_busy_seconds:rate5m{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_busy_seconds:rate5m{instance="b"}', value: 0.25}
      - expr: cluster:gpuwarden_busy_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_busy_seconds:rate5m', value: 1.25}
      - expr: instance:gpuwarden_observed_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_observed_seconds:rate5m{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_observed_seconds:rate5m{instance="b"}', value: 1}
      - expr: cluster:gpuwarden_observed_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_observed_seconds:rate5m', value: 2}
      - expr: instance:gpuwarden_power_watts:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_power_watts:sum{instance="a"}', value: 300}
          - {labels: 'instance:gpuwarden_power_watts:sum{instance="b"}', value: 300}
      - expr: cluster:gpuwarden_power_watts:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_power_watts:sum', value: 600}
      - expr: instance:gpuwarden_temperature_celsius:max
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_temperature_celsius:max{instance="a"}', value: 70}
          - {labels: 'instance:gpuwarden_temperature_celsius:max{instance="b"}', value: 50}
      - expr: cluster:gpuwarden_temperature_celsius:max
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:max', value: 70}
      - expr: instance:gpuwarden_utilization:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_utilization:ratio_rate5m{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_utilization:ratio_rate5m{instance="b"}', value: 0.25}
      - expr: cluster:gpuwarden_utilization:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_utilization:ratio_rate5m', value: 0.625}
      - expr: instance:gpuwarden_slots_occupied:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_slots_occupied:ratio{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_slots_occupied:ratio{instance="b"}', value: 0.42857142857142855}
      - expr: cluster:gpuwarden_slots_occupied:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_occupied:ratio', value: 0.5}
      - expr: instance:gpuwarden_memory_used:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_memory_used:ratio{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_memory_used:ratio{instance="b"}', value: 0.4375}
      - expr: cluster:gpuwarden_memory_used:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_memory_used:ratio', value: 0.5}
      - expr: gpu:gpuwarden_utilization:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'gpu:gpuwarden_utilization:ratio_rate5m{instance="a",gpu="0",uuid="A0"}', value: 1}
          - {labels: 'gpu:gpuwarden_utilization:ratio_rate5m{instance="b",gpu="0",uuid="B0"}', value: 0.25}
      - expr: gpu:gpuwarden_slots_free:min
        eval_time: 10m
        exp_samples:
          - {labels: 'gpu:gpuwarden_slots_free:min{instance="b",gpu="1",uuid="B1"}', value: 4}
      - expr: cluster:gpuwarden_dominant_resource:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_dominant_resource:ratio', value: 0.625}

  - name: a host that is gone leaves nothing behind
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x5 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x5 stale'}
      - {series: 'gpuwarden_busy_seconds_total{instance="a",gpu="0",uuid="A0"}', values: '600+30x5 stale'}
      - {series: 'gpuwarden_observed_seconds_total{instance="a",gpu="0",uuid="A0"}', values: '6000+60x5 stale'}
      - {series: 'gpuwarden_memory_used_bytes{instance="a",gpu="0",uuid="A0"}', values: '40x5 stale'}
      - {series: 'gpuwarden_memory_total_bytes{instance="a",gpu="0",uuid="A0"}', values: '80x5 stale'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1x5 stale'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '1x5 stale'}
      - {series: 'gpuwarden_power_watts{instance="a",gpu="0",uuid="A0"}', values: '100x5 stale'}
      - {series: 'gpuwarden_temperature_celsius{instance="a",gpu="0",uuid="A0"}', values: '40x5 stale'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="a",user="ada"}', values: '0+30x5 stale'}
      - {series: 'gpuwarden_user_busy_seconds_total{instance="a",user="ada"}', values: '0+30x5 stale'}
      - {series: 'gpuwarden_user_wasted_seconds_total{instance="a",user="ada"}', values: '0+30x5 stale'}
    promql_expr_test:
      - {expr: 'instance:gpuwarden_gpus:count', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_gpus:count', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_gpus_up:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_gpus_up:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_slots:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_slots:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_slots_occupied:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_slots_occupied:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_slots_free:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_slots_free:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_memory_used_bytes:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_memory_used_bytes:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_memory_total_bytes:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_memory_total_bytes:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_busy_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_busy_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_observed_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_observed_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_power_watts:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_power_watts:sum', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_temperature_celsius:max', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_temperature_celsius:max', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_utilization:ratio_rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_utilization:ratio_rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_slots_occupied:ratio', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_slots_occupied:ratio', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_memory_used:ratio', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_memory_used:ratio', eval_time: 12m, exp_samples: []}
      - {expr: 'gpu:gpuwarden_utilization:ratio_rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'gpu:gpuwarden_slots_free:min', eval_time: 12m, exp_samples: []}
      - {expr: 'user:gpuwarden_held_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'user:gpuwarden_busy_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'user:gpuwarden_wasted_seconds:rate5m', eval_time: 12m, exp_samples: []}
      - {expr: 'instance:gpuwarden_names:count', eval_time: 12m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_dominant_resource:ratio', eval_time: 12m, exp_samples: []}

  - name: a GPU counts once under two jobs that disagree, and under a second name for its host
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{cluster="east",instance="a",job="one",rack="r1"}', values: '1x20'}
      - series: gpuwarden_device_up{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '1x20'
      - series: gpuwarden_busy_seconds_total{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '600+15x20'
      - series: gpuwarden_observed_seconds_total{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '6000+60x20'
      - series: gpuwarden_memory_used_bytes{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '40x20'
      - series: gpuwarden_memory_total_bytes{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '80x20'
      - {series: 'gpuwarden_slots{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}', values: '1x20'}
      - series: gpuwarden_slots_occupied{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '1x20'
      - series: gpuwarden_power_watts{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '100x20'
      - series: gpuwarden_temperature_celsius{cluster="east",instance="a",gpu="0",uuid="A0",job="one",rack="r1"}
        values: '40x20'
      - series: gpuwarden_user_held_seconds_total{cluster="east",instance="a",job="one",rack="r1",user="ada"}
        values: '600+60x20'
      - {series: 'gpuwarden_driver_up{cluster="east",instance="a",job="two"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}', values: '1x20'}
      - series: gpuwarden_busy_seconds_total{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}
        values: '600+15x20'
      - series: gpuwarden_observed_seconds_total{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}
        values: '6000+60x20'
      - {series: 'gpuwarden_memory_used_bytes{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}', values: '0x20'}
      - series: gpuwarden_memory_total_bytes{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}
        values: '80x20'
      - {series: 'gpuwarden_slots{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}', values: '0x20'}
      - {series: 'gpuwarden_power_watts{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}', values: '100x20'}
      - series: gpuwarden_temperature_celsius{cluster="east",instance="a",gpu="0",uuid="A0",job="two"}
        values: '40x20'
      - series: gpuwarden_user_held_seconds_total{cluster="east",instance="a",job="two",user="ada"}
        values: '600+60x20'
      - {series: 'gpuwarden_driver_up{cluster="east",instance="10.0.0.1",job="three"}', values: '1x20'}
      - series: gpuwarden_device_up{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '1x20'
      - series: gpuwarden_busy_seconds_total{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '600+15x20'
      - series: gpuwarden_observed_seconds_total{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '6000+60x20'
      - series: gpuwarden_memory_used_bytes{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '40x20'
      - series: gpuwarden_memory_total_bytes{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '80x20'
      - {series: 'gpuwarden_slots{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}', values: '1x20'}
      - series: gpuwarden_slots_occupied{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '1x20'
      - series: gpuwarden_power_watts{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '100x20'
      - series: gpuwarden_temperature_celsius{cluster="east",instance="10.0.0.1",gpu="0",uuid="A0",job="three"}
        values: '40x20'
      - series: gpuwarden_user_held_seconds_total{cluster="east",instance="10.0.0.1",job="three",user="ada"}
        values: '600+60x20'
    promql_expr_test:
      - expr: cluster:gpuwarden_gpus:count
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus:count{cluster="east"}', value: 1}
      - expr: cluster:gpuwarden_gpus_up:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus_up:sum{cluster="east"}', value: 1}
      - expr: cluster:gpuwarden_slots:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots:sum{cluster="east"}', value: 1}
      - expr: cluster:gpuwarden_slots_occupied:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_occupied:sum{cluster="east"}', value: 1}
      - expr: cluster:gpuwarden_slots_free:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_free:sum{cluster="east"}', value: 0}
      - expr: cluster:gpuwarden_memory_used_bytes:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_memory_used_bytes:sum{cluster="east"}', value: 40}
      - expr: cluster:gpuwarden_memory_total_bytes:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_memory_total_bytes:sum{cluster="east"}', value: 80}
      - expr: cluster:gpuwarden_busy_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_busy_seconds:rate5m{cluster="east"}', value: 0.25}
      - expr: cluster:gpuwarden_observed_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_observed_seconds:rate5m{cluster="east"}', value: 1}
      - expr: cluster:gpuwarden_power_watts:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_power_watts:sum{cluster="east"}', value: 100}
      - expr: cluster:gpuwarden_temperature_celsius:max
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_temperature_celsius:max{cluster="east"}', value: 40}
      - expr: cluster:gpuwarden_utilization:ratio_rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_utilization:ratio_rate5m{cluster="east"}', value: 0.25}
      - expr: cluster:gpuwarden_slots_occupied:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_occupied:ratio{cluster="east"}', value: 1}
      - expr: cluster:gpuwarden_memory_used:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_memory_used:ratio{cluster="east"}', value: 0.5}
      - expr: instance:gpuwarden_names:count
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_names:count{cluster="east",instance="a"}', value: 2}
          - {labels: 'instance:gpuwarden_names:count{cluster="east",instance="10.0.0.1"}', value: 2}
      - expr: user:gpuwarden_held_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'user:gpuwarden_held_seconds:rate5m{cluster="east",user="ada"}', value: 1}
      - expr: cluster:gpuwarden_dominant_resource:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_dominant_resource:ratio{cluster="east"}', value: 0.5}

  - name: no ratio divides by zero, and the dominant resource is the one that is known
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{cluster="no-memory",instance="a"}', values: '1x20'}
      - series: gpuwarden_busy_seconds_total{cluster="no-memory",instance="a",gpu="0",uuid="A0"}
        values: '600+15x20'
      - series: gpuwarden_observed_seconds_total{cluster="no-memory",instance="a",gpu="0",uuid="A0"}
        values: '6000+60x20'
      # prohibited
      - {series: 'gpuwarden_slots{cluster="no-memory",instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_slots_occupied{cluster="no-memory",instance="a",gpu="0",uuid="A0"}', values: '0x20'}
      - {series: 'gpuwarden_driver_up{cluster="no-time",instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_busy_seconds_total{cluster="no-time",instance="b",gpu="0",uuid="B0"}', values: '5x20'}
      - {series: 'gpuwarden_observed_seconds_total{cluster="no-time",instance="b",gpu="0",uuid="B0"}', values: '9x20'}
      - {series: 'gpuwarden_memory_used_bytes{cluster="no-time",instance="b",gpu="0",uuid="B0"}', values: '60x20'}
      - {series: 'gpuwarden_memory_total_bytes{cluster="no-time",instance="b",gpu="0",uuid="B0"}', values: '80x20'}
    promql_expr_test:
      - expr: cluster:gpuwarden_dominant_resource:ratio
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_dominant_resource:ratio{cluster="no-memory"}', value: 0.25}
          - {labels: 'cluster:gpuwarden_dominant_resource:ratio{cluster="no-time"}', value: 0.75}
      - {expr: 'gpu:gpuwarden_utilization:ratio_rate5m{cluster="no-time"}', eval_time: 10m, exp_samples: []}
      - {expr: 'instance:gpuwarden_utilization:ratio_rate5m{cluster="no-time"}', eval_time: 10m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_utilization:ratio_rate5m{cluster="no-time"}', eval_time: 10m, exp_samples: []}
      - {expr: 'instance:gpuwarden_slots_occupied:ratio', eval_time: 10m, exp_samples: []}
      - {expr: 'instance:gpuwarden_memory_used:ratio{cluster="no-memory"}', eval_time: 10m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_slots_occupied:ratio', eval_time: 10m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_memory_used:ratio{cluster="no-memory"}', eval_time: 10m, exp_samples: []}

  - name: a slot whose state is unknown is neither free nor occupied
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_slots_occupied{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_slots{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
    promql_expr_test:
      - expr: cluster:gpuwarden_slots:sum
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots:sum', value: 2}
      - expr: cluster:gpuwarden_slots_free:sum
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_free:sum', value: 0}
      - expr: cluster:gpuwarden_slots_occupied:ratio
        eval_time: 1m
        exp_samples:
          - {labels: 'cluster:gpuwarden_slots_occupied:ratio', value: 1}

  - name: a driver that lists no GPU has none, and one that is down has an unknown number
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '0x20'}
    promql_expr_test:
      - expr: instance:gpuwarden_gpus:count
        eval_time: 1m
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus:count{instance="a"}', value: 0}
      - expr: instance:gpuwarden_gpus_up:sum
        eval_time: 1m
        exp_samples:
          - {labels: 'instance:gpuwarden_gpus_up:sum{instance="a"}', value: 0}

  - name: a user's GPUs add up across hosts, and across a restart of the exporter
    interval: 1m
    input_series:
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="a",user="ada"}', values: '900+120x7 120+120x12'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="b",user="ada"}', values: '900+60x20'}
      - {series: 'gpuwarden_user_busy_seconds_total{instance="a",user="ada"}', values: '900+30x7 30+30x12'}
      - {series: 'gpuwarden_user_busy_seconds_total{instance="b",user="ada"}', values: '900+60x20'}
      - {series: 'gpuwarden_user_wasted_seconds_total{instance="a",user="ada"}', values: '900+90x7 90+90x12'}
      - {series: 'gpuwarden_user_wasted_seconds_total{instance="b",user="ada"}', values: '900+0x20'}
    promql_expr_test:
      - expr: user:gpuwarden_held_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'user:gpuwarden_held_seconds:rate5m{user="ada"}', value: 3}
      - expr: user:gpuwarden_busy_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'user:gpuwarden_busy_seconds:rate5m{user="ada"}', value: 1.5}
      - expr: user:gpuwarden_wasted_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'user:gpuwarden_wasted_seconds:rate5m{user="ada"}', value: 1.5}

  - name: unfit GPUs are counted once each, whatever the number of reasons
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1x20'}
      - {series: 'gpuwarden_unfit{instance="a",gpu="0",uuid="A0",reason="fatal_xid"}', values: '1x4 stale'}
      - {series: 'gpuwarden_unfit{instance="a",gpu="0",uuid="A0",reason="uncorrectable_ecc"}', values: '1x4 stale'}
    promql_expr_test:
      - expr: cluster:gpuwarden_gpus_unfit:count
        eval_time: 4m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus_unfit:count{}', value: 1}
      - expr: cluster:gpuwarden_gpus_unfit:count
        eval_time: 5m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus_unfit:count{}', value: 0}
      - {expr: 'instance:gpuwarden_gpus_unfit:count', eval_time: 5m, exp_samples: []}
      - {expr: 'cluster:gpuwarden_gpus_unfit:count{cluster="other"}', eval_time: 5m, exp_samples: []}

  - name: a dead host's GPUs count as down for as long as it is a target
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1 0x99 stale'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1 stale'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1 stale'}
    promql_expr_test:
      - expr: cluster:gpuwarden_gpus:count
        eval_time: 100m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus:count{}', value: 2}
      - expr: cluster:gpuwarden_gpus_up:sum
        eval_time: 100m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus_up:sum{}', value: 0}
      - {expr: 'cluster:gpuwarden_gpus:count', eval_time: 101m, exp_samples: []}
      - {expr: 'instance:gpuwarden_names:max5m', eval_time: 107m, exp_samples: []}

  - name: a GPU that has moved halves neither host
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="0",uuid="A0"}', values: '1 0x19'}
      - {series: 'gpuwarden_device_up{instance="a",gpu="1",uuid="A1"}', values: '1x20'}
      - {series: 'gpuwarden_device_up{instance="b",gpu="0",uuid="A0"}', values: '_ 1x19'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="b",user="ada"}', values: '0+60x20'}
    promql_expr_test:
      - expr: cluster:gpuwarden_gpus_up:sum
        eval_time: 10m
        exp_samples:
          - {labels: 'cluster:gpuwarden_gpus_up:sum{}', value: 2}
      - expr: user:gpuwarden_held_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'user:gpuwarden_held_seconds:rate5m{user="ada"}', value: 1}
      - expr: instance:gpuwarden_names:max5m
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:gpuwarden_names:max5m{instance="a"}', value: 1}
          - {labels: 'instance:gpuwarden_names:max5m{instance="b"}', value: 1}

  - name: a user's GPUs still count while every fourth scrape fails
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1 1 1 0 1 1 1 0 1 1 1 0 1 1 1 0 1 1 1 0 1 1 1 0'}
      - series: gpuwarden_driver_up{instance="a"}
        values: '1 1 1 stale 1 1 1 stale 1 1 1 stale 1 1 1 stale 1 1 1 stale 1 1 1 stale'
      - series: gpuwarden_user_held_seconds_total{instance="a",user="ada"}
        values: '900 960 1020 stale 1140 1200 1260 stale 1380 1440 1500 stale 1620 1680 1740 stale 1860 1920 1980 stale 2100 2160 2220 stale'
    promql_expr_test:
      - expr: sum_over_time(user:gpuwarden_held_seconds:rate5m[719s]) / 12 > bool 0.9
        eval_time: 22m
        exp_samples:
          - {labels: '{user="ada"}', value: 1}

  - name: a first short job is counted whole, and the months in a counter that is new to Prometheus are not
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x30'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x30'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="a",user="ada"}', values: '_x10 45x20'}
      - {series: 'gpuwarden_user_busy_seconds_total{instance="a",user="ada"}', values: '_x10 30x20'}
      - {series: 'gpuwarden_user_wasted_seconds_total{instance="a",user="ada"}', values: '_x10 15x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '_x10 1x20'}
      - {series: 'gpuwarden_user_held_seconds_total{instance="b",user="bo"}', values: '_x10 9e6x20'}
    promql_expr_test:
      - expr: round(60 * sum_over_time(user:gpuwarden_held_seconds:rate5m[30m]))
        eval_time: 30m
        exp_samples:
          - {labels: '{user="ada"}', value: 45}
          - {labels: '{user="bo"}', value: 0}
      - expr: round(60 * sum_over_time(user:gpuwarden_busy_seconds:rate5m[30m]))
        eval_time: 30m
        exp_samples:
          - {labels: '{user="ada"}', value: 30}
      - expr: round(60 * sum_over_time(user:gpuwarden_wasted_seconds:rate5m[30m]))
        eval_time: 30m
        exp_samples:
          - {labels: '{user="ada"}', value: 15}

  - name: a service's GPUs add up by unit, apart from the users'
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="a"}', values: '1x20'}
      - {series: 'up{instance="b"}', values: '1x20'}
      - {series: 'gpuwarden_driver_up{instance="b"}', values: '1x20'}
      - series: gpuwarden_service_held_seconds_total{instance="a",unit="vllm.service",user="svc-a"}
        values: '900+60x20'
      - series: gpuwarden_service_busy_seconds_total{instance="a",unit="vllm.service",user="svc-a"}
        values: '900+15x20'
      - series: gpuwarden_service_held_seconds_total{instance="b",unit="vllm.service",user="svc-b"}
        values: '900+60x20'
      - series: gpuwarden_service_busy_seconds_total{instance="b",unit="vllm.service",user="svc-b"}
        values: '900+15x20'
    promql_expr_test:
      - expr: service:gpuwarden_held_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'service:gpuwarden_held_seconds:rate5m{unit="vllm.service"}', value: 2}
      - expr: service:gpuwarden_busy_seconds:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'service:gpuwarden_busy_seconds:rate5m{unit="vllm.service"}', value: 0.5}
      - {expr: 'user:gpuwarden_held_seconds:rate5m', eval_time: 10m, exp_samples: []}
      - {expr: 'service:gpuwarden_held_seconds:rate5m', eval_time: 30m, exp_samples: []}
      - {expr: 'service:gpuwarden_busy_seconds:rate5m', eval_time: 30m, exp_samples: []}
