# What this site expects of its GPUs. Put it at /etc/gpuwarden/policy.yml on each GPU host; SIGHUP makes the exporter
# read it again. As written it repeats the built-in defaults. `none` lifts a limit.

defaults:
  # compute_mode: exclusive_process  # what the GPUs should be set to; unset: anything
  # max_users: 1                     # per GPU; unset: any number
  # max_gpus: 2                      # that `run` and `reserve` give one user at once; unset: any number
  # time_limit: 7d                   # built in, except for jobs and pods; once set here, it binds those too
  idle_limit: 1h                     # how long a process may hold a GPU and compute nothing
  idle_memory: 1GiB                  # smaller idle processes are left alone
  on_runaway: alert                  # or `end`: `gpuwarden enforce` warns the owner, and then ends the process or job
  grace: 30m                         # from that warning to the end

# Later entries win, and all that a `match` gives must hold. Globs are allowed.
overrides:
  # - match: {hosts: ["desk-*"], gpus: [0]}
  #   compute_mode: default
  #   max_users: none
  #
  # Anyone can rename a program, so pair `commands` with `users`.
  # - match: {users: [inference], commands: ["triton*"]}
  #   time_limit: none
  #   idle_limit: none
  #
  # A service has no limits until an override gives it some.
  # - match: {units: [ollama]}
  #   idle_limit: 8h
  #
  # - match: {partitions: [interactive]}
  #   on_runaway: alert
