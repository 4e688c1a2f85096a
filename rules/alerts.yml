# gpuwarden's alerts. Load this file together with recording.yml. docs/rules.md is the reference.
#
# It needs no editing per site. Limits come from the exporter's policy file, as metrics, and a site changes a threshold
# or switches an alert off by recording a `site:` series in a file of its own.
#
# critical pages, warning waits for morning, info explains. Every alert keeps its target's labels, for routing.
# An age is taken from gpuwarden_sample_timestamp_seconds, never from time(), so a host's clock may be wrong.
#
# An alert's condition ends at `unless on () site:`. The lines after that keep a firing alert as it is, with a value of
# -1, while its host or GPU cannot be seen: its series vanish then, which must not read as an all-clear.
#
# A group runs only as often as its alerts need, and at least every 2 minutes, so that ALERTS outlasts one missed
# evaluation. A wait (`for`) lasts until the next evaluation after it ends.
groups:
  - name: gpuwarden-holders
    interval: 1m
    rules:
      # The right side is how many holders are allowed: 0 or 1, by the stricter of the mode and the policy.
      - alert: GPUExclusiveModeViolation
        expr: |
          gpuwarden_holders > min without (mode) (
            0 * (gpuwarden_compute_mode{mode="prohibited"} == 1 or gpuwarden_policy_compute_mode{mode="prohibited"})
            or gpuwarden_compute_mode{mode="exclusive_process"} == 1
            or gpuwarden_policy_compute_mode{mode="exclusive_process"}
          )
          unless on () site:gpuwarden_alert:off{alert="GPUExclusiveModeViolation"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUExclusiveModeViolation", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A GPU has more holders than its mode or policy allows
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}GPU {{ $labels.gpu }}
            on {{ $labels.instance }} is held by {{ $value }} {{ if eq $value 1.0 }}process{{ else }}processes{{ end }},
            more than its compute mode or policy allows. Run `gpuwarden status` there to see whose, and ask the latest
            to move.{{ end }}
          # The host's own name, else its `instance`. It is no label, since a host that is down does not give it.
          host: &host >-
            {{ with printf "last_over_time(gpuwarden_host_info{cluster=%q, instance=%q}[1d])"
            (or $labels.cluster "") $labels.instance | query }}{{ . | first | label "hostname" }}{{ else
            }}{{ $labels.instance }}{{ end }}
          runbook_url: docs/runbooks/GPUExclusiveModeViolation.md

      # The wait lets the last job's processes end.
      - alert: GPUUsedOutsideAllocation
        expr: |
          gpuwarden_process_outside_allocation
          * on (cluster, job, instance, gpu, pid) group_left (job_id, unit, system_account)
          topk by (cluster, job, instance, gpu, pid) (1,
            label_join(gpuwarden_process_info{job_id="", k8s_pod!=""}, "job_id", "/", "k8s_namespace", "k8s_pod")
            or ignoring (job_id) gpuwarden_process_info
          )
          unless on () site:gpuwarden_alert:off{alert="GPUUsedOutsideAllocation"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUUsedOutsideAllocation", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A process is on a GPU that was given to another job
          description: >-
            Process {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }}{{ with $labels.user }} of user
            {{ . }}{{ end }}{{ with $labels.job_id }} in job {{ . }}{{ end }} is on GPU {{ $labels.gpu }} on
            {{ $labels.instance }}, which the scheduler gave to another job. Its owner should end it, and ask the
            scheduler for a GPU.
          host: *host
          runbook_url: docs/runbooks/GPUUsedOutsideAllocation.md

  - name: gpuwarden-policy
    interval: 2m
    rules:
      # The `mode` label is the mode that the policy asks for.
      - alert: GPUComputeModeMismatch
        expr: |
          gpuwarden_policy_compute_mode and gpuwarden_compute_mode == 0
          unless on () site:gpuwarden_alert:off{alert="GPUComputeModeMismatch"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUComputeModeMismatch", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU is not in the compute mode that the policy sets
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} should be in compute mode {{ $labels.mode }}, and is not. As
            root there, run `nvidia-smi -i {{ $labels.gpu }} -c {{ $labels.mode | toUpper }}`, or correct the policy.
          host: *host
          runbook_url: docs/runbooks/GPUComputeModeMismatch.md

      # The value is NVML's number for the new mode.
      - alert: GPUComputeModeChanged
        expr: |
          (gpuwarden_device_up == 1)
          * on (cluster, uuid) group_left () last_over_time(uuid:gpuwarden_compute_mode:changed[1h])
          unless ignoring (mode) gpuwarden_policy_compute_mode
          unless on () site:gpuwarden_alert:off{alert="GPUComputeModeChanged"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUComputeModeChanged", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        labels:
          severity: warning
        annotations:
          summary: A GPU's compute mode has changed
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The compute mode of GPU
            {{ $labels.gpu }} on {{ $labels.instance }} changed within the last hour, to
            {{ if eq $value 3.0 }}exclusive_process{{ else if eq $value 2.0 }}prohibited{{ else }}default{{ end }}. A
            reboot resets it. If nobody meant this, set it back with `nvidia-smi -c`, and state the mode in the
            policy.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUComputeModeChanged.md

      - alert: GPUTooManyUsers
        expr: |
          gpuwarden_users > gpuwarden_policy_max_users
          unless on () site:gpuwarden_alert:off{alert="GPUTooManyUsers"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUTooManyUsers", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU has more users than the policy allows
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}{{ $value }} users hold
            GPU {{ $labels.gpu }} on {{ $labels.instance }}, more than the policy allows. Run `gpuwarden status` there
            to see who, and ask the latest to move.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUTooManyUsers.md

      - alert: GPUPolicyReloadFailed
        expr: |
          gpuwarden_policy_last_reload_successful == 0
          unless on () site:gpuwarden_alert:off{alert="GPUPolicyReloadFailed"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUPolicyReloadFailed", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The exporter could not reload its policy
          description: >-
            The exporter on {{ $labels.instance }} refused its new policy file. It keeps the old policy, but will not
            start again with this file. Fix the error that its log names, and send it SIGHUP.
          host: *host
          runbook_url: docs/runbooks/GPUPolicyReloadFailed.md

  - name: gpuwarden-runaways
    interval: 2m # these take many minutes or hours to come about
    rules:
      # An alert about a process takes its job or pod from gpuwarden_process_info. topk picks one such series, since a
      # process can have two for a while.
      - alert: GPURunawayProcessOvertime
        expr: |
          (
            gpuwarden_sample_timestamp_seconds
            - ignoring (gpu, uuid, pid, user, command) group_right () gpuwarden_process_start_timestamp_seconds
            > gpuwarden_process_time_limit_seconds
          )
          * on (cluster, job, instance, gpu, pid) group_left (job_id, unit, system_account)
          topk by (cluster, job, instance, gpu, pid) (1,
            label_join(gpuwarden_process_info{job_id="", k8s_pod!=""}, "job_id", "/", "k8s_namespace", "k8s_pod")
            or ignoring (job_id) gpuwarden_process_info
          )
          unless on () site:gpuwarden_alert:off{alert="GPURunawayProcessOvertime"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURunawayProcessOvertime", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A process has held a GPU past its time limit
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}Process
            {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }}{{ with $labels.user }} of user
            {{ . }}{{ end }}{{ with $labels.job_id }} in job {{ . }}{{ end }} has held GPU {{ $labels.gpu }} on
            {{ $labels.instance }} for {{ $value | humanizeDuration }}, which is past its time limit. Its owner should
            end it, or ask for a longer limit.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPURunawayProcessOvertime.md

      # The wait lets a process show activity again after a gap in sampling. Where a scheduler gave the GPU to the
      # process's job, GPUJobIdle speaks for it.
      - alert: GPURunawayProcessIdle
        expr: |
          (
            gpuwarden_sample_timestamp_seconds
            - ignoring (gpu, uuid, pid, user, command) group_right () gpuwarden_process_last_active_timestamp_seconds
            >= gpuwarden_process_idle_limit_seconds
          )
          * on (cluster, job, instance, gpu, pid) group_left (job_id, unit, system_account)
          topk by (cluster, job, instance, gpu, pid) (1,
            label_join(gpuwarden_process_info{job_id="", k8s_pod!=""}, "job_id", "/", "k8s_namespace", "k8s_pod")
            or ignoring (job_id) gpuwarden_process_info
          )
          unless on (cluster, job, instance, gpu, job_id) gpuwarden_job_idle_limit_seconds
          unless on () site:gpuwarden_alert:off{alert="GPURunawayProcessIdle"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURunawayProcessIdle", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A process holds a GPU and computes nothing
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}Process
            {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }}{{ with $labels.user }} of user
            {{ . }}{{ end }}{{ with $labels.job_id }} in job {{ . }}{{ end }} holds memory on GPU {{ $labels.gpu }} on
            {{ $labels.instance }}, but has computed nothing for {{ $value | humanizeDuration }}. Its owner should end
            it if it is finished or stuck.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPURunawayProcessIdle.md

      # The value is the seconds until the GPU is full; the first line only supplies the labels. The process must have
      # grown in each of six 5-minute parts, which loading a model does not. The rate is the lower quartile, so that a
      # load on top of a slow creep does not count either.
      - alert: GPURunawayProcessMemoryGrowth
        expr: |
          (
            0 * gpuwarden_process_memory_bytes
            + on (cluster, instance, gpu, uuid, pid) group_left () (
              min by (cluster, instance, gpu, uuid) (gpuwarden_memory_free_bytes)
              / on (cluster, instance, gpu, uuid) group_right () (
                quantile_over_time(0.25, pid:gpuwarden_process_memory_bytes:growth5m[25m]) / 300
                and pid:gpuwarden_process_memory_bytes:growth5m
                and pid:gpuwarden_process_memory_bytes:growth5m offset 5m
                and pid:gpuwarden_process_memory_bytes:growth5m offset 10m
                and pid:gpuwarden_process_memory_bytes:growth5m offset 15m
                and pid:gpuwarden_process_memory_bytes:growth5m offset 20m
                and pid:gpuwarden_process_memory_bytes:growth5m offset 25m
              )
            )
            < 3600
          )
          * on (cluster, job, instance, gpu, pid) group_left (job_id, unit, system_account)
          topk by (cluster, job, instance, gpu, pid) (1,
            label_join(gpuwarden_process_info{job_id="", k8s_pod!=""}, "job_id", "/", "k8s_namespace", "k8s_pod")
            or ignoring (job_id) gpuwarden_process_info
          )
          unless on () site:gpuwarden_alert:off{alert="GPURunawayProcessMemoryGrowth"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURunawayProcessMemoryGrowth", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        labels:
          severity: warning
        annotations:
          summary: A process is about to use up a GPU's memory
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}Process
            {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }}{{ with $labels.user }} of user
            {{ . }}{{ end }}{{ with $labels.job_id }} in job {{ . }}{{ end }} has kept growing for 30 minutes, and will
            fill GPU {{ $labels.gpu }} on {{ $labels.instance }} in about {{ $value | humanizeDuration }}. Its owner
            should save its work and look for a leak.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPURunawayProcessMemoryGrowth.md

      # Needs GPM (Hopper and newer). A polling loop does some integer work of its own, so that pipe is compared with
      # the activity of the SMs. The runbook gives the measurements behind the thresholds.
      - alert: GPURunawayProcessSpinning
        expr: |
          (
            gpuwarden_process_utilization_ratio > 0
            and ignoring (pid, user, command) (
              gpuwarden_utilization_ratio > 0.95
              and gpuwarden_dram_activity_ratio < 0.001
              and gpuwarden_pipe_activity_ratio{pipe="integer"} <= ignoring (pipe) 0.25 * gpuwarden_sm_activity_ratio
              unless ignoring (pipe) gpuwarden_pipe_activity_ratio{pipe=~"tensor|fp64|fp32|fp16"} > 0.0001
              unless ignoring (direction) gpuwarden_pcie_throughput_bytes_per_second > 50e6
              unless ignoring (direction) gpuwarden_nvlink_throughput_bytes_per_second > 50e6
            )
          )
          * on (cluster, job, instance, gpu, pid) group_left (job_id, unit, system_account)
          topk by (cluster, job, instance, gpu, pid) (1,
            label_join(gpuwarden_process_info{job_id="", k8s_pod!=""}, "job_id", "/", "k8s_namespace", "k8s_pod")
            or ignoring (job_id) gpuwarden_process_info
          )
          unless on () site:gpuwarden_alert:off{alert="GPURunawayProcessSpinning"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURunawayProcessSpinning", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A process keeps a GPU fully busy and does no work
          description: >-
            Process {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }}{{ with $labels.user }} of user
            {{ . }}{{ end }}{{ with $labels.job_id }} in job {{ . }}{{ end }} keeps GPU {{ $labels.gpu }} on
            {{ $labels.instance }} fully busy with next to no memory, arithmetic or link activity, as a deadlocked
            collective or an endless kernel does. Its owner should check that it still makes progress, and end it if
            not.
          host: *host
          runbook_url: docs/runbooks/GPURunawayProcessSpinning.md

      - alert: GPUJobIdle
        expr: |
          (
            gpuwarden_sample_timestamp_seconds
            - ignoring (gpu, uuid, job_id, user, scheduler, account) group_right ()
            gpuwarden_job_last_active_timestamp_seconds
            >= gpuwarden_job_idle_limit_seconds
          )
          * on (cluster, job, instance, gpu, job_id) group_left (system_account)
          topk by (cluster, job, instance, gpu, job_id) (1, gpuwarden_job_info)
          unless on () site:gpuwarden_alert:off{alert="GPUJobIdle"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUJobIdle", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A job was given a GPU and computes nothing on it
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on
            {{ $labels.instance }}.{{ else }}{{ with $labels.job_id }}Job {{ . }}{{ else }}A
            job{{ end }}{{ with $labels.user }} of user {{ . }}{{ end }} has GPU {{ $labels.gpu }} on
            {{ $labels.instance }}, but has computed nothing on it for {{ $value | humanizeDuration }}. Its owner should
            end it if it is finished or stuck, or ask for fewer GPUs.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUJobIdle.md

      # One alert for all of a job's GPUs on a host. An idle job has its own alert, and gets no second one.
      - alert: GPUJobUnderused
        expr: |
          (
            last_over_time(job_id:gpuwarden_utilization:ratio3h[25m])
            < scalar(max(site:gpuwarden_alert:threshold{alert="GPUJobUnderused"}) or vector(0.05))
          )
          * on (cluster, job, instance, job_id) group_left (system_account)
          topk by (cluster, job, instance, job_id) (1, gpuwarden_job_info)
          unless on (cluster, job_id) ALERTS{alertname=~"GPUJobIdle|GPURunawayProcessIdle"}
          unless on () site:gpuwarden_alert:off{alert="GPUJobUnderused"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUJobUnderused", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 30m
        labels:
          severity: info
        annotations:
          summary: A job has made little use of its GPUs for hours
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on
            {{ $labels.instance }}.{{ else }}{{ with $labels.job_id }}Job {{ . }}{{ else }}A
            job{{ end }}{{ with $labels.user }} of user {{ . }}{{ end }} has kept its GPUs on {{ $labels.instance }}
            busy for {{ $value | humanizePercentage }} of the last 3 hours. Its owner should look for what it waits for,
            or ask for fewer or smaller GPUs.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUJobUnderused.md

      # The second case is for older exporters, which give no verdict of their own. Memory that is unlisted beside a
      # live process is that process's, as managed memory is.
      - alert: GPUMemoryOrphaned
        expr: |
          (
            gpuwarden_memory_orphaned_bytes > 2 ^ 30
            or gpuwarden_memory_unattributed_bytes > 2 ^ 30 and gpuwarden_processes == 0
            and gpuwarden_slots_occupied > 0
            unless ignoring (pid, user, command) gpuwarden_memory_orphaned_bytes
          )
          unless on () site:gpuwarden_alert:off{alert="GPUMemoryOrphaned"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUMemoryOrphaned", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: GPU memory is in use that no process accounts for
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on
            {{ $labels.instance }}.{{ else }}{{ $value | humanize1024 }}B of memory on GPU {{ $labels.gpu }} on
            {{ $labels.instance }} belongs to no live process.{{ with $labels.pid }} Its last known owner was process
            {{ . }}{{ with $labels.command }} ({{ . }}){{ end }}{{ with $labels.user }} of user
            {{ . }}{{ end }}.{{ end }} Workers of a killed job usually hold it: find them with `fuser -v /dev/nvidia*`,
            and end them.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUMemoryOrphaned.md

      - alert: GPUProcessesHidden
        expr: |
          count without (gpu, uuid) (
            gpuwarden_device_up == 1 unless gpuwarden_holders
            unless ignoring (reason) gpuwarden_unfit
          )
          unless on () site:gpuwarden_alert:off{alert="GPUProcessesHidden"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUProcessesHidden", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The exporter cannot see who uses a host's GPUs
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The exporter on
            {{ $labels.instance }} cannot list the processes on {{ $value }} of its GPUs, so the policy and runaway
            alerts are blind there. Run it in the host's PID namespace (`--pid=host`, or `hostPID`).{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUProcessesHidden.md

  # What `gpuwarden enforce` has to say. These run at the server's own interval, since an owner's grace is running.
  # They stand only while the target is down, since the enforcer for Slurm has no driver.
  - name: gpuwarden-enforcer
    rules:
      # The label `at` makes each warning an alert of its own.
      - alert: GPUEnforcerWillEnd
        expr: |
          gpuwarden_enforcer_due_timestamp_seconds{dry_run=""}
          unless on () site:gpuwarden_alert:off{alert="GPUEnforcerWillEnd"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUEnforcerWillEnd", alertstate="firing"})
          and on (cluster, job, instance) up == 0
        labels:
          severity: warning
        annotations:
          summary: A runaway process or job will be ended
          description: >-
            {{ if $labels.pid }}Process {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }} on
            {{ $labels.place }} of {{ $labels.instance }}, with its child processes,{{ else }}Job {{ $labels.job_id }}
            on {{ $labels.place }}{{ end }} will be ended at {{ $labels.at }},
            {{ if eq $labels.reason "idle" }}because it has computed nothing for longer than the policy allows. To keep
            it, give its GPU some work before then, or ask an administrator to exempt it.{{ else }}because it is past
            its time limit. Save its work before then, or ask an administrator for a longer limit.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUEnforcerWillEnd.md

      - alert: GPUEnforcerEnded
        expr: |
          gpuwarden_enforcer_ended_timestamp_seconds{dry_run=""}
          unless on () site:gpuwarden_alert:off{alert="GPUEnforcerEnded"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUEnforcerEnded", alertstate="firing"})
          and on (cluster, job, instance) up == 0
        labels:
          severity: warning
        annotations:
          summary: A runaway process or job was ended, or could not be
          description: >-
            {{ if $labels.pid }}Process {{ $labels.pid }}{{ with $labels.command }} ({{ . }}){{ end }} on
            {{ $labels.place }} of {{ $labels.instance }}{{ else }}Job {{ $labels.job_id }} on
            {{ $labels.place }}{{ end }} was past its {{ if eq $labels.reason "idle" }}idle{{ else }}time{{ end }}
            limit, and {{ if eq $labels.outcome "failed" }}could not be ended{{ else }}was ended{{ end }} at
            {{ $labels.at }}.{{ if eq $labels.outcome "memory_held" }} Its GPU memory has not come
            back.{{ else if eq $labels.outcome "unconfirmed" }} That could not be
            confirmed.{{ end }}{{ if ne $labels.outcome "ended" }} An administrator should read the enforcer's
            log.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUEnforcerEnded.md

      - alert: GPUEnforcerPaused
        expr: |
          gpuwarden_enforcer_paused
          unless on () site:gpuwarden_alert:off{alert="GPUEnforcerPaused"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUEnforcerPaused", alertstate="firing"})
          and on (cluster, job, instance) up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The enforcer is holding back
          description: >-
            The enforcer on {{ $labels.instance }} ends nothing, because {{ if eq $labels.cause "limit" }}it has ended
            as many as it may for now. Check that the others really are runaways.{{ else if eq $labels.cause "policy"
            }}its policy file is bad, or others can write to it. Its log says which.{{ else }}it lacks fresh, whole
            evidence. Its log says what is missing.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUEnforcerPaused.md

  - name: gpuwarden-availability
    interval: 1m
    rules:
      - alert: GPULost
        expr: |
          gpuwarden_device_up == 0 and ignoring (gpu, uuid) gpuwarden_driver_up == 1
          unless on () site:gpuwarden_alert:off{alert="GPULost"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPULost", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A GPU has stopped answering
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} does not answer, although the driver does. Jobs on it have
            probably failed. Drain the host, look for an Xid in `dmesg`, and reset the GPU or reboot.
          host: *host
          runbook_url: docs/runbooks/GPULost.md

      # A GPU that is gone after a reboot leaves no gpuwarden_device_up to be 0. The value is how many are missing.
      # It counts for itself, since the recorded count may be a minute old.
      - alert: GPUMissing
        expr: |
          (gpuwarden_driver_up == 1)
          * on (cluster, instance) group_left () (
            last_over_time(instance:gpuwarden_gpus:max7d[1h])
            - max by (cluster, instance) (count without (gpu, uuid) (gpuwarden_device_up) or 0 * gpuwarden_driver_up)
            > 0
          )
          unless on () site:gpuwarden_alert:off{alert="GPUMissing"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUMissing", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A host has fewer GPUs than it had before
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The driver on
            {{ $labels.instance }} lists {{ $value }} fewer {{ if eq $value 1.0 }}GPU{{ else }}GPUs{{ end }} than
            earlier this week. Compare `nvidia-smi -L` with `lspci -d 10de:`, and power-cycle the host. If the change
            was meant, silence this alert for a week.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUMissing.md

      # An operator can tell the exporter to let go of the driver, for a reset or an upgrade.
      - alert: GPUDriverDown
        expr: |
          gpuwarden_driver_up == 0 unless gpuwarden_driver_released == 1
          unless on () site:gpuwarden_alert:off{alert="GPUDriverDown"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUDriverDown", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: A host's NVIDIA driver is not working
          description: >-
            The NVIDIA driver on {{ $labels.instance }} is missing, mismatched, crashed or stuck, so its GPUs are
            unwatched and probably unusable. The exporter's log says which. After a driver upgrade, reboot.
          host: *host
          runbook_url: docs/runbooks/GPUDriverDown.md

      - alert: GPUSamplesStopped
        expr: |
          gpuwarden_sample_timestamp_seconds == gpuwarden_sample_timestamp_seconds offset 5m
          and gpuwarden_driver_up == 1
          unless on () site:gpuwarden_alert:off{alert="GPUSamplesStopped"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUSamplesStopped", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An exporter has stopped taking samples
          description: >-
            The exporter on {{ $labels.instance }} answers, but its readings are over 10 minutes old, so no other GPU
            alert can fire there. Restart it, and check that its log is being read.
          host: *host
          runbook_url: docs/runbooks/GPUSamplesStopped.md

      # A target is known by what it has served, or else, if it never came up, by the name of its job.
      - alert: GPUExporterDown
        expr: |
          up{may_be_off!="true"} == 0
          and (
            up{job=~"gpuwarden.*"}
            or present_over_time(gpuwarden_driver_up[1h])
            or present_over_time(target:gpuwarden_exporter:seen[1h])
          )
          unless on () site:gpuwarden_alert:off{alert="GPUExporterDown"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape a gpuwarden exporter
          description: >-
            Prometheus cannot scrape gpuwarden on {{ $labels.instance }}, so no other GPU alert can fire there. Check
            the host, then the service, then the error on Prometheus's targets page.
          host: *host
          runbook_url: docs/runbooks/GPUExporterDown.md

      # It is sent to no one. It is there to inhibit the alerts that the host had when it went off.
      - alert: GPUHostSwitchedOff
        expr: |
          up{may_be_off="true"} == 0
          and (up{job=~"gpuwarden.*"} or present_over_time(target:gpuwarden_exporter:seen[1h]))
          unless on () site:gpuwarden_alert:off{alert="GPUHostSwitchedOff"}
        for: 5m
        labels:
          severity: info
        annotations:
          summary: A host that may be switched off is off
          description: >-
            Prometheus cannot scrape gpuwarden on {{ $labels.instance }}, which is marked as a host that may be switched
            off. Nothing needs doing.
          host: *host
          runbook_url: docs/runbooks/GPUHostSwitchedOff.md

  - name: gpuwarden-faults
    interval: 1m # as often as the exporter takes most of these readings
    rules:
      # The Xid alerts read the time of the last event. A counter's increase would miss the first, which creates the
      # series. The NVLink errors 144 to 150 are fatal only where the kernel's line says so, which the exporter reads.
      # The classes are those of policy/xids.py.
      - alert: GPUXidCritical
        expr: |
          gpuwarden_sample_timestamp_seconds
          - ignoring (gpu, uuid, xid) group_right () (
            gpuwarden_xid_last_timestamp_seconds{
              xid=~"46|48|62|64|74|79|95|109|110|119|120|136|140|143|151|155|156|158|167|169|173"
            }
            or gpuwarden_xid_last_timestamp_seconds{xid=~"144|145|146|147|148|149|150"}
            and ignoring (xid, reason) gpuwarden_unfit{reason="fatal_xid"}
          )
          < 3600
          unless on () site:gpuwarden_alert:off{alert="GPUXidCritical"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUXidCritical", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        labels:
          severity: critical
        annotations:
          summary: A GPU reported a fatal Xid
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} reported Xid {{ $labels.xid }}, a fault of the hardware or
            its firmware. Drain the host, save the output of `nvidia-bug-report.sh`, and reset the GPU or reboot.
          host: *host
          runbook_url: docs/runbooks/GPUXidCritical.md

      # Every code that is in no other class and is not to be ignored. Without the kernel's log, an NVLink error may be
      # fatal for all that we know.
      - alert: GPUXidWarning
        expr: |
          gpuwarden_sample_timestamp_seconds
          - ignoring (gpu, uuid, xid) group_right () (
            gpuwarden_xid_last_timestamp_seconds{
              xid!~"46|48|62|64|74|79|95|109|110|119|120|136|140|143|151|155|156|158|167|169|173",
              xid!~"8|11|13|25|31|32|39|4[01]|6[089]|7[0-25-7]|8[02-689]|9[46-9]|10[0-5]|12[6-9]|13[0-59]",
              xid!~"37|38|43|44|45|63|66|67|92|93|106|107|121|137|141|152|153|154|157|160|161",
              xid!~"144|145|146|147|148|149|150"
            }
            or gpuwarden_xid_last_timestamp_seconds{xid=~"144|145|146|147|148|149|150"}
            unless ignoring (gpu, uuid, xid) gpuwarden_kernel_log_readable == 1
          )
          < 3600
          unless on () site:gpuwarden_alert:off{alert="GPUXidWarning"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUXidWarning", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        labels:
          severity: warning
        annotations:
          summary: A GPU reported an Xid
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} reported Xid {{ $labels.xid }}. Read the full message in
            `dmesg`, and look the code up in NVIDIA's Xid catalog. If it recurs, drain and test the GPU.
          host: *host
          runbook_url: docs/runbooks/GPUXidWarning.md

      - alert: GPUXidApplicationFault
        expr: |
          gpuwarden_sample_timestamp_seconds
          - ignoring (gpu, uuid, xid) group_right ()
          gpuwarden_xid_last_timestamp_seconds{
            xid=~"8|11|13|25|31|32|39|4[01]|6[089]|7[0-25-7]|8[02-689]|9[46-9]|10[0-5]|12[6-9]|13[0-59]"
          }
          < 900
          unless on () site:gpuwarden_alert:off{alert="GPUXidApplicationFault"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUXidApplicationFault", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        labels:
          severity: info
        annotations:
          summary: A program faulted on a GPU
          description: >-
            A program on GPU {{ $labels.gpu }} on {{ $labels.instance }} caused Xid {{ $labels.xid }}, which is usually
            its own bug, such as a bad address. `dmesg` names the process. The GPU needs nothing, unless many programs
            fail on it alone.
          host: *host
          runbook_url: docs/runbooks/GPUXidApplicationFault.md

      # The count restarts with the driver, so the reset that cures the fault also ends the alert.
      - alert: GPUUncorrectableECCErrors
        expr: |
          gpuwarden_ecc_errors_total{type="uncorrected"} > 0
          unless on () site:gpuwarden_alert:off{alert="GPUUncorrectableECCErrors"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUUncorrectableECCErrors", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUUncorrectableECCErrors", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        labels:
          severity: critical
        annotations:
          summary: A GPU's memory had an uncorrectable error
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}GPU {{ $labels.gpu }}
            on {{ $labels.instance }} has had uncorrectable memory errors ({{ $value }} since its driver loaded). Drain
            and reset it, and rerun the job that was on it.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUUncorrectableECCErrors.md

      - alert: GPURowRemapFailed
        expr: |
          gpuwarden_row_remap_failed == 1
          unless on () site:gpuwarden_alert:off{alert="GPURowRemapFailed"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPURowRemapFailed", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPURowRemapFailed", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        labels:
          severity: critical
        annotations:
          summary: A GPU could not replace a bad memory row
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} could not replace a bad memory row with a spare. Take it out
            of service, and ask the vendor for a replacement.
          host: *host
          runbook_url: docs/runbooks/GPURowRemapFailed.md

      - alert: GPURecoveryActionRequired
        expr: |
          gpuwarden_recovery_action{action!="none"} == 1
          unless on () site:gpuwarden_alert:off{alert="GPURecoveryActionRequired"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURecoveryActionRequired", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURecoveryActionRequired", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The driver asks for a GPU to be recovered
          description: >-
            The driver asks for the recovery action {{ $labels.action }} on GPU {{ $labels.gpu }} on
            {{ $labels.instance }}. Stop sending it jobs, and carry that out.
          host: *host
          runbook_url: docs/runbooks/GPURecoveryActionRequired.md

      # What drivers before 570 give in place of a recovery action.
      - alert: GPUResetRequired
        expr: |
          gpuwarden_unfit{reason="reset_required"}
          unless on () site:gpuwarden_alert:off{alert="GPUResetRequired"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUResetRequired", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUResetRequired", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A GPU needs a reset
          description: >-
            The driver refuses readings of GPU {{ $labels.gpu }} on {{ $labels.instance }} until it is reset. Drain it,
            and reset it or reboot.
          host: *host
          runbook_url: docs/runbooks/GPUResetRequired.md

      # The fabric takes some minutes to come up after a boot, and the exporter asks CUDA again every 5 at most.
      - alert: GPUFabricNotReady
        expr: |
          count without (gpu, uuid, reason) (gpuwarden_unfit{reason="fabric_not_ready"})
          unless on () site:gpuwarden_alert:off{alert="GPUFabricNotReady"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUFabricNotReady", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: CUDA cannot start on a host, because its fabric is not ready
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}No job can start on the
            {{ $value }} GPUs of {{ $labels.instance }}, because its NVLink fabric is not ready. Start
            nvidia-fabricmanager there, and check that its version is the driver's.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUFabricNotReady.md

  - name: gpuwarden-hardware
    interval: 2m # none of these pages, and each waits 5 minutes or more
    rules:
      # Many hosts keep the log from ordinary users, and the driver still reports most Xids, so this is no warning.
      - alert: GPUKernelLogUnreadable
        expr: |
          gpuwarden_kernel_log_readable == 0
          unless on () site:gpuwarden_alert:off{alert="GPUKernelLogUnreadable"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUKernelLogUnreadable", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 6h
        labels:
          severity: info
        annotations:
          summary: The exporter cannot read the kernel's log
          description: >-
            The exporter on {{ $labels.instance }} cannot read /dev/kmsg, so it misses the Xids that only the kernel
            reports, such as those of a stuck GPU. Give it CAP_SYSLOG and access to that device.
          host: *host
          runbook_url: docs/runbooks/GPUKernelLogUnreadable.md

      - alert: GPURowRemapPending
        expr: |
          gpuwarden_row_remap_pending == 1
          unless on () site:gpuwarden_alert:off{alert="GPURowRemapPending"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURowRemapPending", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURowRemapPending", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU needs a reset to replace a bad memory row
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} has found a bad memory row, and will use a spare only after
            a reset. Drain and reset it.
          host: *host
          runbook_url: docs/runbooks/GPURowRemapPending.md

      - alert: GPURetiredPagesPending
        expr: |
          gpuwarden_retired_pages_pending > 0
          unless on () site:gpuwarden_alert:off{alert="GPURetiredPagesPending"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURetiredPagesPending", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPURetiredPagesPending", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU needs a reset to retire a bad memory page
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} has found a bad memory page, which stays in use until the
            driver reloads. Drain it, and reset it or reboot.
          host: *host
          runbook_url: docs/runbooks/GPURetiredPagesPending.md

      # The wait is longer than the range, so that one bad spell is not enough. A driver that stays down is
      # GPUDriverDown's.
      - alert: GPUDriverUnstable
        expr: |
          (increase(gpuwarden_driver_restarts_total[15m]) >= 2 or resets(gpuwarden_driver_up[15m]) >= 2)
          unless max_over_time(gpuwarden_driver_up[3m]) == 0
          unless on () site:gpuwarden_alert:off{alert="GPUDriverUnstable"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUDriverUnstable", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: A host's NVIDIA driver keeps failing
          description: >-
            The NVIDIA driver on {{ $labels.instance }} keeps crashing or hanging and then recovering, so other alerts
            there may never finish their wait. The exporter's log and `dmesg` say why. Drain the host and reboot it.
          host: *host
          runbook_url: docs/runbooks/GPUDriverUnstable.md

      # The counter has the stalls that fall between scrapes. Older exporters lack it.
      - alert: GPUStalling
        expr: |
          (increase(gpuwarden_device_outages_total[15m]) >= 2 or resets(gpuwarden_device_up[15m]) >= 2)
          unless ignoring (gpu, uuid) resets(gpuwarden_driver_up[15m]) >= 2
          unless on () site:gpuwarden_alert:off{alert="GPUStalling"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUStalling", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: A GPU keeps stalling
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} keeps failing to answer and then recovering, so other alerts
            on it may never finish their wait. Look for an Xid in `dmesg`, then drain and reset it.
          host: *host
          runbook_url: docs/runbooks/GPUStalling.md

      - alert: GPUReadingFailing
        expr: |
          rate(gpuwarden_reading_errors_total[5m]) > 0
          unless on () site:gpuwarden_alert:off{alert="GPUReadingFailing"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUReadingFailing", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A reading of a GPU keeps failing
          description: >-
            The reading {{ $labels.reading }} of GPU {{ $labels.gpu }} on {{ $labels.instance }} keeps failing, so its
            series are absent and the alerts on them are blind. The exporter's log gives the driver's error.
          host: *host
          runbook_url: docs/runbooks/GPUReadingFailing.md

      # The slowdown alerts average the flags, which flicker; older drivers have no counters for the hardware reasons.
      # There is no alert for the power cap, which is normal on a busy card.
      - alert: GPUThermalSlowdown
        expr: |
          max without (reason) (
            avg_over_time(gpuwarden_clock_event_active{reason=~"software_thermal|hardware_thermal"}[5m])
            > scalar(max(site:gpuwarden_alert:threshold{alert="GPUThermalSlowdown"}) or vector(0.5))
          )
          unless on () site:gpuwarden_alert:off{alert="GPUThermalSlowdown"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUThermalSlowdown", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUThermalSlowdown", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A GPU is slowing down because of heat
          description: >-
            Heat holds back the clocks of GPU {{ $labels.gpu }} on {{ $labels.instance }} most of the time, so its jobs
            run slowly. Check the fans, the airflow and the inlet temperature.
          host: *host
          runbook_url: docs/runbooks/GPUThermalSlowdown.md

      - alert: GPUPowerBrake
        expr: |
          avg_over_time(gpuwarden_clock_event_active{reason="power_brake"}[5m])
          > scalar(max(site:gpuwarden_alert:threshold{alert="GPUPowerBrake"}) or vector(0.5))
          unless on () site:gpuwarden_alert:off{alert="GPUPowerBrake"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUPowerBrake", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUPowerBrake", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The chassis is braking a GPU to save power
          description: >-
            The chassis applies the power brake to GPU {{ $labels.gpu }} on {{ $labels.instance }} most of the time,
            which at least halves its clocks. Check the power supplies, their feeds and the BMC's log.
          host: *host
          runbook_url: docs/runbooks/GPUPowerBrake.md

      # Heat and the power brake raise this flag too, so their alerts, pending or firing, take its place.
      - alert: GPUHardwareSlowdown
        expr: |
          avg_over_time(gpuwarden_clock_event_active{reason="hardware_slowdown"}[5m])
          > scalar(max(site:gpuwarden_alert:threshold{alert="GPUHardwareSlowdown"}) or vector(0.5))
          unless on (cluster, instance, uuid) ALERTS{alertname=~"GPUThermalSlowdown|GPUPowerBrake"}
          unless on () site:gpuwarden_alert:off{alert="GPUHardwareSlowdown"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUHardwareSlowdown", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUHardwareSlowdown", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A GPU's hardware is slowing it down
          description: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} is in hardware slowdown for most of the time, which at least
            halves its clocks, and gives neither heat nor the power brake as the cause. Check its power cables and the
            supplies.
          host: *host
          runbook_url: docs/runbooks/GPUHardwareSlowdown.md

      # These two wait longer than GPUThermalSlowdown can take, so that it comes first and inhibits them.
      - alert: GPUTemperatureHigh
        expr: |
          gpuwarden_temperature_celsius
          >= min without (threshold) (gpuwarden_temperature_threshold_celsius{threshold=~"gpu_max|slowdown"})
          - scalar(max(site:gpuwarden_alert:threshold{alert="GPUTemperatureHigh"}) or vector(3))
          unless on () site:gpuwarden_alert:off{alert="GPUTemperatureHigh"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUTemperatureHigh", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUTemperatureHigh", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A GPU's core is near its temperature limit
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The core of GPU
            {{ $labels.gpu }} on {{ $labels.instance }} is at {{ $value }} C, close to or past the point where the card
            slows down. Check the fans, the airflow and the inlet temperature.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUTemperatureHigh.md

      - alert: GPUMemoryTemperatureHigh
        expr: |
          gpuwarden_memory_temperature_celsius
          >= ignoring (threshold) gpuwarden_temperature_threshold_celsius{threshold="memory_max"}
          - scalar(max(site:gpuwarden_alert:threshold{alert="GPUMemoryTemperatureHigh"}) or vector(3))
          unless on () site:gpuwarden_alert:off{alert="GPUMemoryTemperatureHigh"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUMemoryTemperatureHigh", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUMemoryTemperatureHigh", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A GPU's memory is near its temperature limit
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The memory of GPU
            {{ $labels.gpu }} on {{ $labels.instance }} is at {{ $value }} C, close to or past the card's limit. Check
            the cooling. If the core is cool, suspect the heat sink's contact.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUMemoryTemperatureHigh.md

      # Many healthy cards never have their nominal width, so each is compared with its own past. Some cards narrow the
      # link in their power-saving states. Nearly all lower its generation, so that has no alert.
      - alert: GPUPCIeLinkNarrowed
        expr: |
          gpuwarden_pcie_width_lanes
          < on (cluster, instance, uuid) group_left () last_over_time(uuid:gpuwarden_pcie_width_lanes:max7d[1h])
          unless gpuwarden_performance_state >= 5
          unless on () site:gpuwarden_alert:off{alert="GPUPCIeLinkNarrowed"}
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUPCIeLinkNarrowed", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity)
          (ALERTS{alertname="GPUPCIeLinkNarrowed", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A GPU's PCIe link is narrower than it was
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The PCIe link of GPU
            {{ $labels.gpu }} on {{ $labels.instance }} is down to x{{ $value }}, so copies to and from it are slow.
            Drain the host, and reseat the card and its riser.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUPCIeLinkNarrowed.md

      - alert: GPUPCIeReplays
        expr: |
          60 * rate(gpuwarden_pcie_replays_total[5m])
          > scalar(max(site:gpuwarden_alert:threshold{alert="GPUPCIeReplays"}) or vector(8))
          unless on () site:gpuwarden_alert:off{alert="GPUPCIeReplays"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUPCIeReplays", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUPCIeReplays", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A GPU's PCIe link keeps resending packets
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The PCIe link of GPU
            {{ $labels.gpu }} on {{ $labels.instance }} resends {{ $value | printf "%.0f" }} packets a minute, a sign of
            a poor connection. Drain the host, and reseat the card and its riser.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUPCIeReplays.md

      # A link with no bridge is always down, and MIG turns links off. The value is how many were lost.
      # When a host comes back, the alert is also held until its links have been recorded again.
      - alert: GPUNVLinkDown
        expr: |
          (gpuwarden_device_up == 1 unless gpuwarden_mig_enabled == 1)
          * on (cluster, uuid) group_left () (
            max_over_time(uuid:gpuwarden_nvlinks_up:before[6d]) - uuid:gpuwarden_nvlinks_up:sum > 0
          )
          unless on () site:gpuwarden_alert:off{alert="GPUNVLinkDown"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUNVLinkDown", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUNVLinkDown", alertstate="firing"})
          and on (cluster, job, instance, gpu) (
            gpuwarden_device_up == 0 or gpuwarden_nvlinks_up unless on (cluster, uuid) uuid:gpuwarden_nvlinks_up:sum
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A GPU has fewer working NVLinks than it had before
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}GPU {{ $labels.gpu }}
            on {{ $labels.instance }} has lost {{ $value }} of the NVLinks that worked earlier this week, so jobs that
            span GPUs slow down or fail. `nvidia-smi nvlink -s` shows which. Drain the host, and reset its
            GPUs.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUNVLinkDown.md

      # Healthy links have a few CRC errors and replays. A recovery means that a link had to be retrained, and one is
      # enough.
      - alert: GPUNVLinkErrors
        expr: |
          (
            60 * rate(gpuwarden_nvlink_errors_total{type=~"crc|replay"}[5m])
            > scalar(max(site:gpuwarden_alert:threshold{alert="GPUNVLinkErrors"}) or vector(100))
            or 60 * rate(gpuwarden_nvlink_errors_total{type="recovery"}[15m]) > 0
          )
          unless on () site:gpuwarden_alert:off{alert="GPUNVLinkErrors"}
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUNVLinkErrors", alertstate="firing"})
          and on (cluster, job, instance) (up unless gpuwarden_driver_up == 1)
          or -max without (alertname, alertstate, severity) (ALERTS{alertname="GPUNVLinkErrors", alertstate="firing"})
          and on (cluster, job, instance, gpu) gpuwarden_device_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A GPU's NVLinks have errors
          description: >-
            {{ if lt $value 0.0 }}This was so when last seen on {{ $labels.instance }}.{{ else }}The NVLinks of GPU
            {{ $labels.gpu }} on {{ $labels.instance }} have {{ $value | printf "%.1f" }} {{ $labels.type }} errors a
            minute. `nvidia-smi nvlink -e` shows which link. Drain the host and reset its GPUs; if the errors return,
            call the vendor.{{ end }}
          host: *host
          runbook_url: docs/runbooks/GPUNVLinkErrors.md
