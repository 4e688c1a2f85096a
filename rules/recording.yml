# gpuwarden's recording rules. They need no editing per site; docs/rules.md is the reference.
#
# Series are grouped by the target labels `cluster`, which may be absent, and `instance`. Any other target label is
# dropped by an inner `max by` or `min by`, so a GPU that two jobs scrape is counted once.
# Rules read the results of those above them, so keep each group whole and in order. A result from another group may
# be one evaluation old. No group has over 20 rules, which is Mimir's default limit.
# A group runs only as often as its meaning needs. Results that are read without a range need an interval of 2 minutes
# or less, so that they outlast one missed evaluation: Prometheus looks back 5 minutes for a sample.
groups:
  - name: gpuwarden-hosts
    interval: 1m
    rules:
      # Counted in each target first, because a lost GPU may have no UUID, or an index that another has taken over.
      # A working driver that lists no GPU makes it 0. A host that should answer and does not keeps its last count, so
      # that its GPUs show as down. One with a second name does not, since it may still answer to that.
      - record: instance:gpuwarden_gpus:count
        expr: |
          max by (cluster, instance) (count without (gpu, uuid) (gpuwarden_device_up))
          or 0 * max by (cluster, instance) (gpuwarden_driver_up == 1)
          or last_over_time(instance:gpuwarden_gpus:count[30m])
          and on (cluster, instance) (
            gpuwarden_driver_up == 0
            or up{may_be_off!="true"} == 0
            and (present_over_time(gpuwarden_driver_up[35m]) or present_over_time(target:gpuwarden_exporter:seen[1h]))
          )
          unless last_over_time(instance:gpuwarden_names:count[30m]) > 1
      - record: instance:gpuwarden_gpus_up:sum
        expr: |
          max by (cluster, instance) (sum without (gpu, uuid) (gpuwarden_device_up))
          or 0 * instance:gpuwarden_gpus:count
      - record: instance:gpuwarden_gpus_unfit:count
        expr: count by (cluster, instance) (group by (cluster, instance, gpu) (gpuwarden_unfit))

      # Two jobs may also know one host by two names, say a DNS name and an address. The UUIDs of its first GPUs give
      # that away. This is the number of names, nearly always 1, and the totals divide by it. Only GPUs that answer
      # count, since one that has moved is still listed, as down, on its old host.
      - record: instance:gpuwarden_names:count
        expr: |
          min by (cluster, instance) (
            count by (cluster, uuid) (
              group by (cluster, instance, uuid) (gpuwarden_device_up{gpu=~"0|1", uuid!=""} == 1)
            )
            * on (cluster, uuid) group_right ()
            group by (cluster, instance, uuid) (gpuwarden_device_up{gpu=~"0|1"} == 1)
          )
          or last_over_time(instance:gpuwarden_names:count[30m]) and instance:gpuwarden_gpus:count
          or group by (cluster, instance) (gpuwarden_driver_up)
      # What rates are divided by. They outlast a failed scrape, so this must too.
      - record: instance:gpuwarden_names:max5m
        expr: max_over_time(instance:gpuwarden_names:count[5m])

      - record: cluster:gpuwarden_gpus:count
        expr: sum by (cluster) (instance:gpuwarden_gpus:count / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_gpus_up:sum
        expr: sum by (cluster) (instance:gpuwarden_gpus_up:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_gpus_unfit:count
        expr: |
          sum by (cluster) (instance:gpuwarden_gpus_unfit:count / instance:gpuwarden_names:count)
          or 0 * cluster:gpuwarden_gpus:count

  # People choose a GPU from these, so they run at the server's own interval. Keep anything else out of this group.
  - name: gpuwarden-slots
    rules:
      # Exists while a GPU has a free slot. When two jobs disagree, the slot is taken.
      - record: gpu:gpuwarden_slots_free:min
        expr: |
          min by (cluster, instance, gpu, uuid) (gpuwarden_slots - gpuwarden_slots_occupied) > 0
          unless on (cluster, instance, gpu, uuid) gpuwarden_policy_compute_mode{mode="prohibited"}
      - record: instance:gpuwarden_slots_occupied:sum
        expr: sum by (cluster, instance) (max by (cluster, instance, gpu) (gpuwarden_slots_occupied))
      - record: instance:gpuwarden_slots_free:sum
        expr: sum by (cluster, instance) (gpu:gpuwarden_slots_free:min) or 0 * instance:gpuwarden_slots_occupied:sum
      # A slot whose state is unknown is on neither side of the ratio.
      - record: instance:gpuwarden_slots_occupied:ratio
        expr: |
          instance:gpuwarden_slots_occupied:sum
          / (instance:gpuwarden_slots_occupied:sum + instance:gpuwarden_slots_free:sum > 0)

      - record: cluster:gpuwarden_slots_occupied:sum
        expr: sum by (cluster) (instance:gpuwarden_slots_occupied:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_slots_free:sum
        expr: sum by (cluster) (instance:gpuwarden_slots_free:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_slots_occupied:ratio
        expr: |
          cluster:gpuwarden_slots_occupied:sum
          / (cluster:gpuwarden_slots_occupied:sum + cluster:gpuwarden_slots_free:sum > 0)

      # A rank is the temperature plus a millionth of the index, so that the lowest index wins a tie.
      # Rounding it gives the temperature back. A GPU that is down has no temperature, and so no rank.
      # A small card, such as a display adapter, counts 1000 more, so that it is offered last.
      - record: instance:gpuwarden_temperature_rank:coldest_free
        expr: |
          bottomk by (cluster, instance) (1,
            min by (cluster, instance, gpu, uuid) (
              (gpuwarden_temperature_celsius and on (cluster, instance, gpu, uuid) gpu:gpuwarden_slots_free:min)
              + gpuwarden_device_index / 1e6
            )
            + (1000 * max by (cluster, instance, gpu, uuid) (gpuwarden_undersized) or 0 * gpu:gpuwarden_slots_free:min)
          )
      - record: instance:gpuwarden_temperature_celsius:coldest_free
        expr: round(instance:gpuwarden_temperature_rank:coldest_free % 1000, 0.001)
      # Hosts can tie on the index too, and PromQL cannot order their names. So the rule reads its own last result,
      # and gives that GPU a head start too small to beat anything but an equal.
      - record: cluster:gpuwarden_temperature_celsius:coldest_free
        expr: |
          round(
            bottomk by (cluster) (1,
              instance:gpuwarden_temperature_rank:coldest_free - 1e-7
                and cluster:gpuwarden_temperature_celsius:coldest_free
              or instance:gpuwarden_temperature_rank:coldest_free
            ) % 1000,
            0.001
          )

  - name: gpuwarden-totals
    interval: 2m
    rules:
      - record: instance:gpuwarden_gpus_in_jobs:count
        expr: count by (cluster, instance) (group by (cluster, instance, gpu) (gpuwarden_job_info))
      - record: instance:gpuwarden_slots:sum
        expr: sum by (cluster, instance) (max by (cluster, instance, gpu) (gpuwarden_slots))
      - record: instance:gpuwarden_power_watts:sum
        expr: sum by (cluster, instance) (max by (cluster, instance, gpu) (gpuwarden_power_watts))
      - record: instance:gpuwarden_temperature_celsius:max
        expr: max by (cluster, instance) (gpuwarden_temperature_celsius)

      - record: cluster:gpuwarden_slots:sum
        expr: sum by (cluster) (instance:gpuwarden_slots:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_power_watts:sum
        expr: sum by (cluster) (instance:gpuwarden_power_watts:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_temperature_celsius:max
        expr: max by (cluster) (instance:gpuwarden_temperature_celsius:max)

      # The coldest of all GPUs. The rules for the coldest free one, above, explain the ranks and the ties.
      - record: instance:gpuwarden_temperature_rank:coldest
        expr: |
          bottomk by (cluster, instance) (1,
            min by (cluster, instance, gpu, uuid) (gpuwarden_temperature_celsius + gpuwarden_device_index / 1e6)
          )
      - record: instance:gpuwarden_temperature_celsius:coldest
        expr: round(instance:gpuwarden_temperature_rank:coldest, 0.001)
      - record: cluster:gpuwarden_temperature_celsius:coldest
        expr: |
          round(
            bottomk by (cluster) (1,
              instance:gpuwarden_temperature_rank:coldest - 1e-7
                and cluster:gpuwarden_temperature_celsius:coldest
              or instance:gpuwarden_temperature_rank:coldest
            ),
            0.001
          )

  - name: gpuwarden-usage
    interval: 2m
    rules:
      - record: gpu:gpuwarden_utilization:ratio_rate5m
        expr: |
          max by (cluster, instance, gpu, uuid) (
            rate(gpuwarden_busy_seconds_total[5m]) / (rate(gpuwarden_observed_seconds_total[5m]) > 0)
          )
      - record: instance:gpuwarden_busy_seconds:rate5m
        expr: sum by (cluster, instance) (max by (cluster, instance, uuid) (rate(gpuwarden_busy_seconds_total[5m])))
      - record: instance:gpuwarden_observed_seconds:rate5m
        expr: sum by (cluster, instance) (max by (cluster, instance, uuid) (rate(gpuwarden_observed_seconds_total[5m])))
      - record: instance:gpuwarden_utilization:ratio_rate5m
        expr: instance:gpuwarden_busy_seconds:rate5m / (instance:gpuwarden_observed_seconds:rate5m > 0)
      - record: instance:gpuwarden_memory_used_bytes:sum
        expr: sum by (cluster, instance) (max by (cluster, instance, gpu) (gpuwarden_memory_used_bytes))
      - record: instance:gpuwarden_memory_total_bytes:sum
        expr: sum by (cluster, instance) (max by (cluster, instance, gpu) (gpuwarden_memory_total_bytes))
      - record: instance:gpuwarden_memory_used:ratio
        expr: instance:gpuwarden_memory_used_bytes:sum / (instance:gpuwarden_memory_total_bytes:sum > 0)

      - record: cluster:gpuwarden_busy_seconds:rate5m
        expr: sum by (cluster) (instance:gpuwarden_busy_seconds:rate5m / instance:gpuwarden_names:max5m)
      - record: cluster:gpuwarden_observed_seconds:rate5m
        expr: sum by (cluster) (instance:gpuwarden_observed_seconds:rate5m / instance:gpuwarden_names:max5m)
      - record: cluster:gpuwarden_utilization:ratio_rate5m
        expr: cluster:gpuwarden_busy_seconds:rate5m / (cluster:gpuwarden_observed_seconds:rate5m > 0)
      - record: cluster:gpuwarden_memory_used_bytes:sum
        expr: sum by (cluster) (instance:gpuwarden_memory_used_bytes:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_memory_total_bytes:sum
        expr: sum by (cluster) (instance:gpuwarden_memory_total_bytes:sum / instance:gpuwarden_names:count)
      - record: cluster:gpuwarden_memory_used:ratio
        expr: cluster:gpuwarden_memory_used_bytes:sum / (cluster:gpuwarden_memory_total_bytes:sum > 0)
      # The larger of compute and memory, or the one that is known.
      - record: cluster:gpuwarden_dominant_resource:ratio
        expr: |
          cluster:gpuwarden_utilization:ratio_rate5m > cluster:gpuwarden_memory_used:ratio
          or cluster:gpuwarden_memory_used:ratio
          or cluster:gpuwarden_utilization:ratio_rate5m

  # GPU-seconds per second are GPUs: held, used, and held but not used.
  # rate() misses what a counter held when first scraped, which is all of a short first job. So for its first 5 minutes,
  # a counter is taken to have risen from 0, if its host was being watched before. Otherwise it may hold months.
  - name: gpuwarden-users
    interval: 2m
    rules:
      - record: user:gpuwarden_held_seconds:rate5m
        expr: |
          sum by (cluster, user) (
            (
              max by (cluster, instance, user) (last_over_time(gpuwarden_user_held_seconds_total[5m])) / 300
              unless on (cluster, instance, user) present_over_time(gpuwarden_user_held_seconds_total[5m] offset 5m)
              and on (cluster, instance) max_over_time(gpuwarden_driver_up[5m] offset 5m) == 1
              or max by (cluster, instance, user) (rate(gpuwarden_user_held_seconds_total[5m]))
            )
            / on (cluster, instance) group_left () instance:gpuwarden_names:max5m
          )
      - record: user:gpuwarden_busy_seconds:rate5m
        expr: |
          sum by (cluster, user) (
            (
              max by (cluster, instance, user) (last_over_time(gpuwarden_user_busy_seconds_total[5m])) / 300
              unless on (cluster, instance, user) present_over_time(gpuwarden_user_busy_seconds_total[5m] offset 5m)
              and on (cluster, instance) max_over_time(gpuwarden_driver_up[5m] offset 5m) == 1
              or max by (cluster, instance, user) (rate(gpuwarden_user_busy_seconds_total[5m]))
            )
            / on (cluster, instance) group_left () instance:gpuwarden_names:max5m
          )
      - record: user:gpuwarden_wasted_seconds:rate5m
        expr: |
          sum by (cluster, user) (
            (
              max by (cluster, instance, user) (last_over_time(gpuwarden_user_wasted_seconds_total[5m])) / 300
              unless on (cluster, instance, user) present_over_time(gpuwarden_user_wasted_seconds_total[5m] offset 5m)
              and on (cluster, instance) max_over_time(gpuwarden_driver_up[5m] offset 5m) == 1
              or max by (cluster, instance, user) (rate(gpuwarden_user_wasted_seconds_total[5m]))
            )
            / on (cluster, instance) group_left () instance:gpuwarden_names:max5m
          )
      - record: service:gpuwarden_held_seconds:rate5m
        expr: |
          sum by (cluster, unit) (
            (
              max by (cluster, instance, unit, user) (last_over_time(gpuwarden_service_held_seconds_total[5m])) / 300
              unless on (cluster, instance, unit, user)
              present_over_time(gpuwarden_service_held_seconds_total[5m] offset 5m)
              and on (cluster, instance) max_over_time(gpuwarden_driver_up[5m] offset 5m) == 1
              or max by (cluster, instance, unit, user) (rate(gpuwarden_service_held_seconds_total[5m]))
            )
            / on (cluster, instance) group_left () instance:gpuwarden_names:max5m
          )
      - record: service:gpuwarden_busy_seconds:rate5m
        expr: |
          sum by (cluster, unit) (
            (
              max by (cluster, instance, unit, user) (last_over_time(gpuwarden_service_busy_seconds_total[5m])) / 300
              unless on (cluster, instance, unit, user)
              present_over_time(gpuwarden_service_busy_seconds_total[5m] offset 5m)
              and on (cluster, instance) max_over_time(gpuwarden_driver_up[5m] offset 5m) == 1
              or max by (cluster, instance, unit, user) (rate(gpuwarden_service_busy_seconds_total[5m]))
            )
            / on (cluster, instance) group_left () instance:gpuwarden_names:max5m
          )

  # What reports are added up from: docs/reports.md has the method. The label `counter` names the exporter's metric.
  # Each increase runs from one checkpoint to the next, so a missed scrape or evaluation only delays it.
  - name: gpuwarden-accounts
    interval: 5m
    rules:
      # `driver_up` is there to show that the host was being watched.
      - record: instance:gpuwarden_usage:checkpoint
        expr: |
          max by (cluster, instance, counter, uuid, job_id, scheduler, account, user, unit) (label_replace(
            last_over_time({__name__=~"gpuwarden_((user|service|job)_.+_total|driver_up)"}[10m]),
            "counter", "$1", "__name__", "gpuwarden_(.+)"
          ))
      # Each counter, less its last checkpoint. It is less 0 instead if it began again (it fell by over half: a small
      # fall is only a restart from a saved state), or if it is new on a host that was being watched. On any other
      # host, a new counter may hold months. Twelve hours of checkpoints are slow to read, so they are read only once.
      # Zeros are left out, to be quick to read, but for services: nothing else would tell idle from unknown.
      # The offset hides the checkpoint that has just been taken. After a restart, names may not have been counted yet.
      - record: instance:gpuwarden_usage:increase
        expr: |
          sum without (uuid) (
            max by (cluster, instance, counter, uuid, job_id, scheduler, account, user, unit) (label_replace(
              last_over_time({__name__=~"gpuwarden_(user|service|job)_.+_total"}[10m]),
              "counter", "$1", "__name__", "gpuwarden_(.+)"
            ))
            - (
              max by (cluster, instance, counter, uuid, job_id, scheduler, account, user, unit) (
                last_over_time(instance:gpuwarden_usage:checkpoint[12h] offset 1s)
              )
              <= 2 * max by (cluster, instance, counter, uuid, job_id, scheduler, account, user, unit) (label_replace(
                last_over_time({__name__=~"gpuwarden_(user|service|job)_.+_total"}[10m]),
                "counter", "$1", "__name__", "gpuwarden_(.+)"
              ))
              or 0 * max by (cluster, instance, counter, uuid, job_id, scheduler, account, user, unit) (label_replace(
                last_over_time({__name__=~"gpuwarden_(user|service|job)_.+_total"}[10m]),
                "counter", "$1", "__name__", "gpuwarden_(.+)"
              ))
              and on (cluster, instance)
              last_over_time(instance:gpuwarden_usage:checkpoint{counter="driver_up"}[12h] offset 1s)
            )
            > 0
            or
            0 * max by (cluster, instance, counter, user, unit) (
              last_over_time(instance:gpuwarden_usage:checkpoint{counter="service_busy_seconds_total"}[10m])
            )
          )
          / on (cluster, instance) group_left () (
            max by (cluster, instance) (avg_over_time(instance:gpuwarden_names:count[10m]))
            or group by (cluster, instance) (last_over_time(gpuwarden_driver_up[10m]))
          )
      # For a report's capacity and models, and the time for which no slot was free.
      - record: instance:gpuwarden_gpus_up:checkpoint
        expr: |
          count by (cluster, instance, name) (
            group by (cluster, instance, uuid, name) (last_over_time(gpuwarden_device_info[2m]))
            and on (cluster, instance, uuid) last_over_time(gpuwarden_device_up[2m]) == 1
          )
          / on (cluster, instance) group_left () (
            max by (cluster, instance) (instance:gpuwarden_names:max5m)
            or group by (cluster, instance) (last_over_time(gpuwarden_driver_up[2m]))
          )
      - record: instance:gpuwarden_slots_free:checkpoint
        expr: max by (cluster, instance) (last_over_time(instance:gpuwarden_slots_free:sum[2m]))

  # What the alerts need to know about the recent past. Reading hours of raw samples for every GPU would be slow, so
  # these are written every 2 minutes, and some only while there is something to say.
  - name: gpuwarden-changes
    interval: 2m
    rules:
      # NVML's number for the mode, where no policy sets one. By UUID, which is all that a reboot is sure to keep.
      - record: uuid:gpuwarden_compute_mode:code
        expr: |
          max by (cluster, uuid) (
            (3 * gpuwarden_compute_mode{mode="exclusive_process"} or 2 * gpuwarden_compute_mode{mode="prohibited"})
            unless ignoring (mode) gpuwarden_policy_compute_mode
          )
      # Exists at the moment when the mode differs from the one last seen, which may be from before a downtime.
      - record: uuid:gpuwarden_compute_mode:changed
        expr: uuid:gpuwarden_compute_mode:code != last_over_time(uuid:gpuwarden_compute_mode:code[2h] offset 30s)
      # Exists while a process grows. Without `user` and `command`, which can change during its life.
      - record: pid:gpuwarden_process_memory_bytes:growth5m
        expr: |
          max by (cluster, instance, gpu, uuid, pid) (gpuwarden_process_memory_bytes)
          - max by (cluster, instance, gpu, uuid, pid) (gpuwarden_process_memory_bytes offset 5m)
          > 0
      # A GPU that reports no links at all has 0, if its exporter still reads NVLinks and the reading did not fail.
      - record: uuid:gpuwarden_nvlinks_up:sum
        expr: |
          max by (cluster, uuid) (gpuwarden_nvlinks_up)
          or 0 * max by (cluster, uuid) (
            gpuwarden_device_up == 1
            and ignoring (gpu, uuid, type) (gpuwarden_nvlinks_up or gpuwarden_nvlink_errors_total{type="recovery"})
            unless ignoring (reading) rate(gpuwarden_reading_errors_total{reading="nvlink_up"}[5m]) > 0
          )
      # The number of links that a GPU had. Exists for a day after it loses one.
      - record: uuid:gpuwarden_nvlinks_up:before
        expr: max_over_time(uuid:gpuwarden_nvlinks_up:seen[1d]) > uuid:gpuwarden_nvlinks_up:sum

  - name: gpuwarden-jobs
    interval: 10m
    rules:
      # Of all a job's GPUs on a host, with every target label, for GPUJobUnderused. It is busy / (busy + wasted),
      # written so as to read each counter once. A difference is far cheaper than increase() over so long a range, and
      # is absent for a job that is younger than that.
      - record: job_id:gpuwarden_utilization:ratio3h
        expr: |
          1 / (
            1 + sum without (gpu, uuid) (
              last_over_time(gpuwarden_job_wasted_seconds_total[2m])
              - last_over_time(gpuwarden_job_wasted_seconds_total[2m] offset 3h) >= 0
            )
            / sum without (gpu, uuid) (
              last_over_time(gpuwarden_job_busy_seconds_total[2m])
              - last_over_time(gpuwarden_job_busy_seconds_total[2m] offset 3h) >= 0
            )
          )

  # What there used to be. Days at this interval are cheap to read, and outlast an outage of Prometheus itself.
  # The interval is longer than Prometheus looks back for a sample, so read these with a range.
  - name: gpuwarden-inventory
    interval: 30m
    rules:
      # Targets that are this exporter, with all their labels. One that is down renews its own entry, for ever.
      - record: target:gpuwarden_exporter:seen
        expr: |
          present_over_time(gpuwarden_driver_up[35m])
          or present_over_time(target:gpuwarden_exporter:seen[7d]) and up == 0
      - record: instance:gpuwarden_gpus:max35m
        expr: max_over_time(instance:gpuwarden_gpus:count[35m])
      - record: instance:gpuwarden_gpus:max7d
        expr: max_over_time(instance:gpuwarden_gpus:max35m[7d])
      - record: uuid:gpuwarden_nvlinks_up:seen
        expr: uuid:gpuwarden_nvlinks_up:sum > 0
      # By host too: a card that is moved may rightly get fewer lanes.
      - record: uuid:gpuwarden_pcie_width_lanes:seen
        expr: max by (cluster, instance, uuid) (gpuwarden_pcie_width_lanes)
      - record: uuid:gpuwarden_pcie_width_lanes:max7d
        expr: max_over_time(uuid:gpuwarden_pcie_width_lanes:seen[7d])
