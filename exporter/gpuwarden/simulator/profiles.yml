# The cards that a scenario can name. A scenario can override any key; null makes a reading unsupported,
# and `auto` makes it follow the load. Units are NVML's own, except for watts, joules and seconds.

# As an H100 80GB HBM3 answered under driver 580.178.04.
h100: &h100
  name: NVIDIA H100 80GB HBM3
  uuid: auto
  bus: auto # its number on the PCI bus
  minor: auto # the N of /dev/nvidiaN
  vbios: 96.00.99.00.0D
  compute_mode: default
  temperature: 40
  memory_temperature: 46
  thresholds: {shutdown: 95, slowdown: 89, memory_max: 95, gpu_max: 87}
  margins: null # or {current, shutdown, slowdown, memory_max, gpu_max}, as nvidia-smi prints T.Limit
  fan: null
  memory_total: 85520809984
  memory_reserved: 503316480
  orphaned_memory: 0
  numa_node: null # a number where the card's memory is one, as on Grace
  fabric: null # with NVSwitches: not_started, in_progress or completed
  processes: []
  allocations: [] # of {job_id, user, uid, scheduler, account, partition, gpu_instance}
  mig: null # or a list of {profile, memory, gpu_instance, compute_instance, placement, uuid, orphaned_memory}
  mig_capable: true
  mig_pending: auto # whether MIG will be on after the next reset
  utilization: auto
  period: null
  light_work: 0 # SM activity in percent while utilization is 0
  sample_spacing: 0.2 # between the utilization samples in its buffer
  memory_bus: auto
  encoder: 0
  decoder: 0
  idle_power: 73.5
  power: auto
  power_limit: 700
  power_max_limit: auto
  energy: auto
  performance_state: 0
  persistence: 1
  vgpu_licensed: null
  clocks: auto
  idle_clocks: {graphics: 345, sm: 345, memory: 2619, video: 765}
  max_clocks: {graphics: 1980, sm: 1980, memory: 2619, video: 1545}
  clock_events: auto # or a list of reasons, which also makes their throttled time grow
  throttled: {power_cap: 0, sync_boost: 0, software_thermal: 0, hardware_thermal: 0, power_brake: 0}
  ecc_enabled: 1
  ecc_errors: {corrected: 0, uncorrected: 0}
  ecc_lifetime_errors: {corrected: 0, uncorrected: 0}
  remapped_rows: {corrected: 0, uncorrected: 0}
  row_remap_pending: 0
  row_remap_failed: 0
  retired_pages: null
  retired_pages_pending: null
  recovery_action: 0
  pcie_generation: 5
  pcie_max_generation: 5
  pcie_width: 16
  pcie_max_width: 16
  pcie_replays: 0
  pcie_throughput: {transmit: 1610, receive: 430} # KiB/s, from the blocking call
  nvlinks: null # or for each link a 1, a 0, or a 2 if it is asleep
  nvlink_peers: null # or for each link the index of a GPU; 64 and up stand for switches
  cpu_node: null # the NUMA node that it is nearest to
  nvlink_generation: 4 # 3, 4 or 5, which keep their errors in different fields
  nvlink_data: auto # KiB
  nvlink_errors: {crc: 0, replay: 0, recovery: 0}
  # GPM at full utilization, scaled down with it: percent, and MiB/s.
  gpm: {sm: 95.3, occupancy: 14.1, integer: 1.3, tensor: 92.5, dram: 23.2, fp64: 0, fp32: 0, fp16: 0,
        pcie_transmit: 0.5, pcie_receive: 2.2, nvlink_transmit: 0, nvlink_receive: 0}
  cuda: &cuda
    compute_capability_major: 9
    compute_capability_minor: 0
    multiprocessors: 132
    clock_rate_hertz: 1980000000
    l2_cache_bytes: 52428800
    shared_memory_per_block_bytes: 49152
    registers_per_block: 65536
    warp_size: 32
    memory_pitch_bytes: 2147483647
    max_threads_per_block: 1024
    max_block_size: {x: 1024, y: 1024, z: 64}
    max_grid_size: {x: 2147483647, y: 65535, z: 65535}
    constant_memory_bytes: 65536
    texture_alignment_bytes: 512
    device_overlap: 1
    kernel_timeout_enabled: 0
    integrated: 0
    can_map_host_memory: 1
  xids: []
  fail: null
  hang: false

# The other two are plausible cards, not recordings.
a100:
  <<: *h100
  name: NVIDIA A100-SXM4-80GB
  vbios: 92.00.45.00.05
  memory_total: 85899345920
  memory_reserved: 800063488
  thresholds: {shutdown: 92, slowdown: 89, memory_max: 95, gpu_max: 85}
  idle_power: 61
  power_limit: 400
  idle_clocks: {graphics: 210, sm: 210, memory: 1593, video: 795}
  max_clocks: {graphics: 1410, sm: 1410, memory: 1593, video: 1290}
  encoder: null
  pcie_generation: 4
  pcie_max_generation: 4
  nvlinks: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
  nvlink_generation: 3
  gpm: null
  cuda: {<<: *cuda, compute_capability_major: 8, multiprocessors: 108, clock_rate_hertz: 1410000000,
         l2_cache_bytes: 41943040}

desktop:
  <<: *h100
  name: NVIDIA GeForce RTX 4090
  vbios: 95.02.3C.00.8C
  memory_temperature: 0 # what a card without the sensor answers
  thresholds: {shutdown: 97, slowdown: 94, memory_max: null, gpu_max: 90}
  fan: 30
  memory_total: 25757220864
  memory_reserved: 369098752
  mig_capable: false
  idle_power: 21
  power_limit: 450
  performance_state: 2
  persistence: 0
  idle_clocks: {graphics: 210, sm: 210, memory: 405, video: 1185}
  max_clocks: {graphics: 3105, sm: 3105, memory: 10501, video: 2415}
  ecc_enabled: null
  ecc_errors: null
  ecc_lifetime_errors: null
  remapped_rows: null
  row_remap_pending: null
  row_remap_failed: null
  pcie_generation: 4
  pcie_max_generation: 4
  gpm: null
  cuda: {<<: *cuda, compute_capability_major: 8, compute_capability_minor: 9, multiprocessors: 128,
         clock_rate_hertz: 2520000000, l2_cache_bytes: 75497472, kernel_timeout_enabled: 1}
