# Jobs and pods that a scheduler has given GPUs to.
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
  - name: a job works on one of its GPUs, a pod on none, and their idle processes get no alerts of their own
    interval: 1m
    input_series:
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '0+60x20'}
      - series: gpuwarden_job_info{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '1x20'
      - series: gpuwarden_job_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '0x20'
      - series: gpuwarden_job_idle_limit_seconds{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '600x20'
      - series: gpuwarden_job_info{instance="a",gpu="1",uuid="A1",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '1x20'
      - series: gpuwarden_job_last_active_timestamp_seconds{instance="a",gpu="1",uuid="A1",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '0+60x20'
      - series: gpuwarden_job_idle_limit_seconds{instance="a",gpu="1",uuid="A1",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '600x20'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job_id="12"}
        values: '1x20'
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '0x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '600x20'
      - series: gpuwarden_job_info{instance="a",gpu="2",uuid="A2",job_id="ml/chat-0",user="",scheduler="kubernetes",account="ml",system_account="true"}
        values: '1x20'
      - series: gpuwarden_job_last_active_timestamp_seconds{instance="a",gpu="2",uuid="A2",job_id="ml/chat-0",user="",scheduler="kubernetes",account="ml"}
        values: '0x20'
      - series: gpuwarden_job_idle_limit_seconds{instance="a",gpu="2",uuid="A2",job_id="ml/chat-0",user="",scheduler="kubernetes",account="ml"}
        values: '600x20'
      - series: gpuwarden_process_info{instance="a",gpu="2",uuid="A2",pid="2",user="ada",command="fit",k8s_namespace="ml",k8s_pod="chat-0"}
        values: '1x20'
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="2",uuid="A2",pid="2",user="ada",command="fit"}
        values: '0x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="2",uuid="A2",pid="2",user="ada",command="fit"}
        values: '600x20'
    alert_rule_test:
      - {alertname: GPUJobIdle, eval_time: 10m, exp_alerts: []}
      - alertname: GPUJobIdle
        eval_time: 11m
        exp_alerts:
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, job_id: "12", user: ada, scheduler: slurm, account: lab, severity: warning}
            exp_annotations:
              summary: A job was given a GPU and computes nothing on it
              description: >-
                Job 12 of user ada has GPU 0 on a, but has computed nothing on it for 11m 0s. Its owner should end it if
                it is finished or stuck, or ask for fewer GPUs.
              host: a
              runbook_url: docs/runbooks/GPUJobIdle.md
          - exp_labels:
              {instance: a, gpu: "2", uuid: A2, job_id: ml/chat-0, scheduler: kubernetes, account: ml, system_account: "true", severity: warning}
            exp_annotations:
              summary: A job was given a GPU and computes nothing on it
              description: >-
                Job ml/chat-0 has GPU 2 on a, but has computed nothing on it for 11m 0s. Its owner should end it if it
                is finished or stuck, or ask for fewer GPUs.
              host: a
              runbook_url: docs/runbooks/GPUJobIdle.md
      - {alertname: GPURunawayProcessIdle, eval_time: 20m, exp_alerts: []}

  - name: with no allocation, the process's alert names its job, pod or unit
    interval: 1m
    input_series:
      - {series: 'gpuwarden_sample_timestamp_seconds{instance="a"}', values: '0+60x20'}
      - series: gpuwarden_job_info{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '1x20'
      - series: gpuwarden_job_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",job_id="12",user="ada",scheduler="slurm",account="lab"}
        values: '0x20'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit",job_id="12"}
        values: '1x20'
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '0x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="0",uuid="A0",pid="1",user="ada",command="fit"}
        values: '600x20'
      - series: gpuwarden_process_info{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit",k8s_namespace="ml",k8s_pod="chat-0"}
        values: '1x20'
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit"}
        values: '0x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="1",uuid="A1",pid="2",user="ada",command="fit"}
        values: '600x20'
      - series: gpuwarden_process_info{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit",unit="vllm.service",system_account="true"}
        values: '1x20'
      - series: gpuwarden_process_last_active_timestamp_seconds{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit"}
        values: '0x20'
      - series: gpuwarden_process_idle_limit_seconds{instance="a",gpu="2",uuid="A2",pid="3",user="ada",command="fit"}
        values: '600x20'
    alert_rule_test:
      - {alertname: GPUJobIdle, eval_time: 20m, exp_alerts: []}
    promql_expr_test:
      - expr: group by (job_id, unit, system_account) (ALERTS{alertname=~"GPU.+", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{job_id="12"}', value: 1}
          - {labels: '{job_id="ml/chat-0"}', value: 1}
          - {labels: '{unit="vllm.service",system_account="true"}', value: 1}

  - name: a process stays on another job's GPU, and one is only slow to end
    interval: 1m
    input_series:
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="1",user="bo",command="fit",job_id="13"}
        values: '1x5'
      - series: gpuwarden_process_outside_allocation{instance="a",gpu="0",uuid="A0",pid="1",user="bo",command="fit"}
        values: '1x5'
      - series: gpuwarden_process_info{instance="a",gpu="0",uuid="A0",pid="2",user="bo",command="fit"}
        values: '1 1 stale'
      - series: gpuwarden_process_outside_allocation{instance="a",gpu="0",uuid="A0",pid="2",user="bo",command="fit"}
        values: '1 1 stale'
    alert_rule_test:
      - {alertname: GPUUsedOutsideAllocation, eval_time: 1m, exp_alerts: []}
      - alertname: GPUUsedOutsideAllocation
        eval_time: 2m
        exp_alerts:
          - exp_labels:
              {instance: a, gpu: "0", uuid: A0, pid: "1", user: bo, command: fit, job_id: "13", severity: warning}
            exp_annotations:
              summary: A process is on a GPU that was given to another job
              description: >-
                Process 1 (fit) of user bo in job 13 is on GPU 0 on a, which the scheduler gave to another job. Its
                owner should end it, and ask the scheduler for a GPU.
              host: a
              runbook_url: docs/runbooks/GPUUsedOutsideAllocation.md
