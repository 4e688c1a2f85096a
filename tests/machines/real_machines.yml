# Real machines. The figures are transcribed from the public nvidia-smi captures that each `source` credits.
# `healthy`, `fault` and `idle` are model-labelled; idle means that no compute job runs (desktop programs do not count).
#
# A key that a capture lacks or shows as N/A is left out. MIG profiles are among them: `nvidia-smi -q` prints none.
# Temperatures are in C, and `margins` are the T.Limit figures as printed. Fan and utilization are in percent, and power
# in watts (the average, where there are two readings). ECC counts add SRAM to DRAM. Of a larger host, only the first
# GPUs are given. `numa_node: 0` marks a Grace card by its model: no capture shows whether it is a node, or which.

- id: h100-hgx
  kind: data-centre
  about: Two of eight idle cards, which give margins and have counted some 150 PCIe replays each
  source: NVIDIA/k8s-test-infra, tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-h100.xml
  driver: "580.105.08"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA H100 80GB HBM3, compute_mode: default, temperature: 29, memory_temperature: 37,
       margins: {current: 58, shutdown: -8, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 81559MiB,
       memory_reserved: 480MiB, memory_used: 0MiB, utilization: 0, power: 68.57, power_limit: 700,
       power_max_limit: 700, performance_state: 0, persistence: 1, clock_events: [idle], pcie_generation: 5,
       pcie_max_generation: 5, pcie_width: 16, pcie_max_width: 16, pcie_replays: 150,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0}
    - {name: NVIDIA H100 80GB HBM3, compute_mode: default, temperature: 30, memory_temperature: 39,
       margins: {current: 56, shutdown: -8, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 81559MiB,
       memory_reserved: 480MiB, memory_used: 0MiB, utilization: 0, power: 67.01, power_limit: 700,
       power_max_limit: 700, performance_state: 0, persistence: 1, clock_events: [idle], pcie_generation: 5,
       pcie_max_generation: 5, pcie_width: 16, pcie_max_width: 16, pcie_replays: 144,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0}

- id: h100-power-brake
  kind: data-centre
  about: One of eight cards, cold and empty, with its clock at 86 MHz
  source: leptonai/gpud, pkg/nvidia-query/testdata/nvidia-smi-query.535.161.08.out.0.valid
  driver: "535.161.08"
  healthy: false
  fault: the power brake is on
  idle: true
  gpus:
    - {name: NVIDIA H100 80GB HBM3, compute_mode: default, temperature: 29, memory_temperature: 39,
       margins: {current: 56, shutdown: -8, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 81559MiB,
       memory_reserved: 551MiB, memory_used: 0MiB, utilization: 0, power: 67.74, power_limit: 700,
       power_max_limit: 700, performance_state: 0, persistence: 1, clock_events: [hardware_slowdown, power_brake],
       pcie_generation: 5, pcie_max_generation: 5, pcie_width: 16, pcie_max_width: 16, pcie_replays: 67,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0}

- id: rtx4090-server
  kind: data-centre
  about: One of eight GeForce cards; a job holds 22 GiB and does nothing, and the fan is at 100% at 27 C
  source: leptonai/gpud, components/accelerator/nvidia/query/testdata/nvidia-smi-query.535.154.05.out.3.valid
  driver: "535.154.05"
  healthy: true
  idle: false
  gpus:
    - {name: NVIDIA GeForce RTX 4090, compute_mode: default, temperature: 27,
       margins: {current: 57, shutdown: -7, slowdown: -2, gpu_max: 0}, fan: 100, memory_total: 24564MiB,
       memory_reserved: 346MiB, memory_used: 22078MiB, utilization: 0, power: 46.62, power_limit: 450,
       power_max_limit: 450, performance_state: 8, persistence: 1, clock_events: [idle], pcie_generation: 1,
       pcie_max_generation: 4, pcie_width: 16, pcie_max_width: 16, pcie_replays: 0,
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0,
       processes: [{type: C, command: python, memory: 22072MiB}]}

- id: a100-40gb
  kind: cloud
  about: A rented SXM card, passed through alone
  source: NVIDIA/k8s-test-infra, tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-a100.xml
  driver: "570.148.08"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA A100-SXM4-40GB, compute_mode: default, temperature: 33, memory_temperature: 34,
       thresholds: {shutdown: 92, slowdown: 89, memory_max: 95, gpu_max: 85}, memory_total: 40960MiB,
       memory_reserved: 518MiB, memory_used: 0MiB, utilization: 0, power: 49.68, power_limit: 400,
       power_max_limit: 400, performance_state: 0, persistence: 1, clock_events: [idle], pcie_generation: 4,
       pcie_max_generation: 4, pcie_width: 16, pcie_max_width: 16, pcie_replays: 0,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0}

- id: t4-x8
  kind: cloud
  about: At x8 of x16 in P0, drawing half its limit while idle, with one corrected error in its life
  source: NVIDIA/k8s-test-infra, tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-t4.xml
  driver: "595.91.07"
  healthy: true
  idle: true
  gpus:
    - {name: Tesla T4, compute_mode: default, temperature: 33, thresholds: {shutdown: 96, slowdown: 93, gpu_max: 85},
       memory_total: 15360MiB, memory_reserved: 448MiB, memory_used: 0MiB, utilization: 0, power: 33.51,
       power_limit: 70, power_max_limit: 70, performance_state: 0, persistence: 1, clock_events: [idle],
       pcie_generation: 3, pcie_max_generation: 3, pcie_width: 8, pcie_max_width: 16, pcie_replays: 0,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 1, uncorrected: 0},
       retired_pages: {corrected: 0, uncorrected: 0}, retired_pages_pending: 0, recovery_action: 0}

- id: l40s-x8
  kind: cloud
  about: At x8 of x16 in P0; gives margins, but none for its memory
  source: NVIDIA/k8s-test-infra, tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-l40s.xml
  driver: "595.91.07"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA L40S, compute_mode: default, temperature: 29,
       margins: {current: 59, shutdown: -5, slowdown: -2, gpu_max: 0}, memory_total: 46068MiB, memory_reserved: 609MiB,
       memory_used: 0MiB, utilization: 0, power: 65.64, power_limit: 350, power_max_limit: 350, performance_state: 0,
       persistence: 1, clock_events: [idle], pcie_generation: 4, pcie_max_generation: 4, pcie_width: 8,
       pcie_max_width: 16, pcie_replays: 0, ecc_errors: {corrected: 0, uncorrected: 0},
       ecc_lifetime_errors: {corrected: 0, uncorrected: 0}, remapped_rows: {corrected: 0, uncorrected: 0},
       row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0}

- id: a10g-x8
  kind: cloud
  about: At x8 and generation 1, with an X server and a fan reading of 0
  source: influxdata/telegraf, plugins/inputs/nvidia_smi/testdata/a10g.xml
  driver: "515.105.01"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA A10G, compute_mode: default, temperature: 17,
       thresholds: {shutdown: 98, slowdown: 95, gpu_max: 88}, fan: 0, memory_total: 23028MiB, memory_reserved: 435MiB,
       memory_used: 22MiB, utilization: 0, power: 25.58, power_limit: 300, power_max_limit: 300, performance_state: 8,
       persistence: 0, clock_events: [idle], pcie_generation: 1, pcie_max_generation: 4, pcie_width: 8,
       pcie_max_width: 16, pcie_replays: 0, ecc_errors: {corrected: 0, uncorrected: 0},
       ecc_lifetime_errors: {corrected: 0, uncorrected: 0}, remapped_rows: {corrected: 0, uncorrected: 0},
       row_remap_pending: 0, row_remap_failed: 0,
       processes: [{type: G, command: Xorg, memory: 22MiB}]}

- id: p100
  kind: cloud
  about: Slows down at only 82 C, and has three corrected errors in its life
  source: netdata/netdata, src/go/plugin/go.d/collector/nvidia_smi/testdata/tesla-p100.xml
  driver: "510.47.03"
  healthy: true
  idle: true
  gpus:
    - {name: Tesla P100-PCIE-16GB, compute_mode: default, temperature: 38, thresholds: {shutdown: 85, slowdown: 82},
       memory_total: 16384MiB, memory_reserved: 103MiB, memory_used: 0MiB, utilization: 0, power: 26.16,
       power_limit: 250, power_max_limit: 250, performance_state: 0, persistence: 0, clock_events: [idle],
       pcie_generation: 3, pcie_max_generation: 3, pcie_width: 16, pcie_max_width: 16, pcie_replays: 0,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 3, uncorrected: 0},
       retired_pages: {corrected: 0, uncorrected: 0}, retired_pages_pending: 0}

- id: a10-remap-pending
  kind: cloud
  about: Its ECC counts are all 0, and nvidia-smi says that no reset is required
  source: leptonai/gpud, components/accelerator/nvidia/query/testdata/nvidia-smi-query.535.129.03.out.0.valid.a10
  driver: "535.129.03"
  healthy: false
  fault: four rows had uncorrectable errors, and a remapping waits for a reset
  idle: true
  gpus:
    - {name: NVIDIA A10, compute_mode: default, temperature: 33,
       thresholds: {shutdown: 101, slowdown: 98, gpu_max: 91}, fan: 0, memory_total: 23028MiB, memory_reserved: 512MiB,
       memory_used: 4MiB, utilization: 0, power: 43.89, power_limit: 150, power_max_limit: 150, performance_state: 8,
       persistence: 1, clock_events: [idle], pcie_generation: 4, pcie_max_generation: 4, pcie_width: 16,
       pcie_max_width: 16, pcie_replays: 0, ecc_errors: {corrected: 0, uncorrected: 0},
       ecc_lifetime_errors: {corrected: 0, uncorrected: 0}, remapped_rows: {corrected: 0, uncorrected: 4},
       row_remap_pending: 1, row_remap_failed: 0}

- id: rtx4080-kde
  kind: desktop
  about: The compositor is in both lists, and 244 MiB belong to no process; an Ada card without margins
  source: utkuozdemir/nvidia_gpu_exporter, internal/captures/linux-x86_64__nvidia-geforce-rtx-4080-super__595.71.05.txt
  driver: "595.71.05"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GeForce RTX 4080 SUPER, compute_mode: default, temperature: 43,
       thresholds: {shutdown: 101, slowdown: 96, gpu_max: 90}, fan: 0, memory_total: 16376MiB, memory_reserved: 434MiB,
       memory_used: 596MiB, utilization: 0, power: 25.92, power_limit: 320, power_max_limit: 400, performance_state: 8,
       persistence: 0, clock_events: [idle], pcie_generation: 1, pcie_max_generation: 4, pcie_width: 16,
       pcie_max_width: 16, pcie_replays: 0, recovery_action: 0,
       processes: [{type: C+G, command: kwin_wayland, memory: 25MiB},
                   {type: G, command: plasma-keyboard, memory: 200MiB}, {type: G, command: Xwayland, memory: 4MiB},
                   {type: G, command: plasmashell, memory: 120MiB},
                   {type: G, command: xwaylandvideobridge, memory: 3MiB}]}

- id: rtx4000-ada-cosmic
  kind: desktop
  about: 2,330 MiB belong to no listed process, beside a browser in both lists and a small job
  source: influxdata/telegraf, plugins/inputs/nvidia_smi/testdata/rtx-4000-sff-ada-v13.xml
  driver: "595.84"
  healthy: true
  idle: false
  gpus:
    - {name: NVIDIA RTX 4000 SFF Ada Generation, compute_mode: default, temperature: 38,
       margins: {current: 49, shutdown: -7, slowdown: -2, gpu_max: 0}, fan: 30, memory_total: 20475MiB,
       memory_reserved: 460MiB, memory_used: 3534MiB, utilization: 0, power: 8.81, power_limit: 70,
       power_max_limit: 70, performance_state: 8, persistence: 1, clock_events: [idle], pcie_generation: 1,
       pcie_max_generation: 4, pcie_width: 16, pcie_max_width: 16, pcie_replays: 0,
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0,
       processes: [{type: G, command: cosmic-comp, memory: 410MiB}, {type: G, command: code, memory: 451MiB},
                   {type: C, command: python, memory: 160MiB}, {type: C+G, command: chromium, memory: 183MiB}]}

- id: rtx3060-no-display
  kind: desktop
  about: 116 MiB are in use with an empty process list
  source: influxdata/telegraf, plugins/inputs/nvidia_smi/testdata/rtx-3060-v12.xml
  driver: "570.124.04"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GeForce RTX 3060, compute_mode: default, temperature: 42,
       thresholds: {shutdown: 98, slowdown: 95, gpu_max: 93}, fan: 0, memory_total: 12288MiB, memory_reserved: 368MiB,
       memory_used: 116MiB, utilization: 0, power: 11.6, power_limit: 170, power_max_limit: 190, performance_state: 8,
       persistence: 1, clock_events: [idle], pcie_generation: 1, pcie_max_generation: 4, pcie_width: 16,
       pcie_max_width: 16, pcie_replays: 0, recovery_action: 0}

- id: rtx3050-laptop
  kind: laptop
  about: Idle by its owner's account; summary table only, with the name cut short and the process list not seen
  source: bayasdev/envycontrol#152
  driver: "565.77"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GeForce RTX 3050, compute_mode: default, temperature: 48, memory_total: 4096MiB,
       memory_used: 11MiB, utilization: 0, power: 6, power_limit: 45, performance_state: 8, persistence: 1}

- id: a100-mig
  kind: mig
  about: Four empty instances that each use 12 MiB; no utilization and no remapped rows
  source: influxdata/telegraf, plugins/inputs/nvidia_smi/testdata/a100-sxm4-v12.xml
  driver: "535.54.03"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA A100-SXM4-80GB, compute_mode: default, temperature: 27, memory_temperature: 44,
       thresholds: {shutdown: 92, slowdown: 89, memory_max: 95, gpu_max: 85}, memory_total: 81920MiB,
       memory_reserved: 869MiB, memory_used: 50MiB, power: 67.03, power_limit: 500, power_max_limit: 500,
       performance_state: 0, persistence: 0, clock_events: [], pcie_generation: 4, pcie_max_generation: 4,
       pcie_width: 16, pcie_max_width: 16, pcie_replays: 0, ecc_errors: {corrected: 0, uncorrected: 0},
       ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       mig: [{gpu_instance: 3, compute_instance: 0, memory: 19968MiB, memory_used: 12MiB},
             {gpu_instance: 4, compute_instance: 0, memory: 19968MiB, memory_used: 12MiB},
             {gpu_instance: 5, compute_instance: 0, memory: 19968MiB, memory_used: 12MiB},
             {gpu_instance: 6, compute_instance: 0, memory: 19968MiB, memory_used: 12MiB}]}

- id: h200-mig-shared
  kind: mig
  about: Two compute instances share one GPU instance, and each reports all its memory
  source: utkuozdemir/nvidia_gpu_exporter, internal/captures/linux-x86_64__nvidia-h200-mig__590.48.01.txt
  driver: "590.48.01"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA H200, compute_mode: default, temperature: 28, memory_temperature: 32,
       margins: {current: 59, shutdown: -8, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 143771MiB,
       memory_reserved: 614MiB, memory_used: 55MiB, power: 78.28, power_limit: 700, power_max_limit: 700,
       performance_state: 0, persistence: 1, clock_events: [idle], pcie_generation: 5, pcie_max_generation: 5,
       pcie_width: 16, pcie_max_width: 16, pcie_replays: 0, ecc_errors: {corrected: 0, uncorrected: 0},
       ecc_lifetime_errors: {corrected: 0, uncorrected: 0}, recovery_action: 0,
       mig: [{gpu_instance: 2, compute_instance: 0, memory: 71424MiB, memory_used: 22MiB},
             {gpu_instance: 2, compute_instance: 1, memory: 71424MiB, memory_used: 22MiB},
             {gpu_instance: 3, compute_instance: 0, memory: 33280MiB, memory_used: 17MiB},
             {gpu_instance: 9, compute_instance: 0, memory: 16384MiB, memory_used: 9MiB},
             {gpu_instance: 10, compute_instance: 0, memory: 16384MiB, memory_used: 9MiB}]}

- id: h100-mig-busy
  kind: mig
  about: Three jobs in one of four instances; temperature and margin add up to 77, where idle H100s give about 87
  source: utkuozdemir/nvidia_gpu_exporter, internal/captures/linux-x86_64__nvidia-h100-mig__590.48.01.txt
  driver: "590.48.01"
  healthy: true
  idle: false
  gpus:
    - {name: NVIDIA H100 80GB HBM3, compute_mode: default, temperature: 53, memory_temperature: 58,
       margins: {current: 24, shutdown: -8, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 81559MiB,
       memory_reserved: 479MiB, memory_used: 11125MiB, power: 432.21, power_limit: 700, power_max_limit: 700,
       performance_state: 0, persistence: 1, clock_events: [], pcie_generation: 5, pcie_max_generation: 5,
       pcie_width: 16, pcie_max_width: 16, pcie_replays: 9, ecc_errors: {corrected: 0, uncorrected: 0},
       ecc_lifetime_errors: {corrected: 0, uncorrected: 0}, recovery_action: 0,
       mig: [{gpu_instance: 2, compute_instance: 0, memory: 40448MiB, memory_used: 11091MiB},
             {gpu_instance: 3, compute_instance: 0, memory: 20096MiB, memory_used: 17MiB},
             {gpu_instance: 9, compute_instance: 0, memory: 9984MiB, memory_used: 9MiB},
             {gpu_instance: 10, compute_instance: 0, memory: 9984MiB, memory_used: 9MiB}],
       processes: [{type: C, command: memhog, memory: 2296MiB, gpu_instance: 2},
                   {type: C, command: memhog, memory: 1272MiB, gpu_instance: 2},
                   {type: C, command: gpu_burn, memory: 7484MiB, gpu_instance: 2}]}

- id: gh200
  kind: grace
  about: Each of four cards has a different amount in use and no process; summary table only
  source: AI-Hypercomputer/maxtext#3520, read in a copy of the issue
  driver: "590.48.01"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GH200 120GB, compute_mode: default, temperature: 46, memory_total: 97871MiB, memory_used: 5MiB,
       utilization: 0, power: 100, power_limit: 900, performance_state: 0, persistence: 1, numa_node: 0}
    - {name: NVIDIA GH200 120GB, compute_mode: default, temperature: 46, memory_total: 97871MiB, memory_used: 40MiB,
       utilization: 0, power: 104, power_limit: 900, performance_state: 0, persistence: 1, numa_node: 0}
    - {name: NVIDIA GH200 120GB, compute_mode: default, temperature: 46, memory_total: 97871MiB, memory_used: 35MiB,
       utilization: 0, power: 80, power_limit: 900, performance_state: 0, persistence: 1, numa_node: 0}
    - {name: NVIDIA GH200 120GB, compute_mode: default, temperature: 45, memory_total: 97871MiB, memory_used: 23MiB,
       utilization: 0, power: 105, power_limit: 900, performance_state: 0, persistence: 1, numa_node: 0}

- id: gb200
  kind: grace
  about: One of four cards in an NVLink cluster; draws 166 W while idle
  source: NVIDIA/k8s-test-infra, tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-gb200.xml
  driver: "580.173.02"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GB200, compute_mode: default, temperature: 27, memory_temperature: 27,
       margins: {current: 60, shutdown: -5, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 189471MiB,
       memory_reserved: 742MiB, memory_used: 0MiB, utilization: 0, power: 165.93, power_limit: 1200,
       power_max_limit: 1200, performance_state: 0, persistence: 1, clock_events: [idle], pcie_generation: 5,
       pcie_max_generation: 5, pcie_width: 16, pcie_max_width: 16, pcie_replays: 0,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0,
       numa_node: 0}

- id: gb300
  kind: grace
  about: One of four cards, on PCIe generation 6 with a limit of 1,400 W
  source: NVIDIA/k8s-test-infra, tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-gb300.xml
  driver: "580.173.02"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GB300, compute_mode: default, temperature: 38, memory_temperature: 38,
       margins: {current: 49, shutdown: -5, slowdown: -2, memory_max: 0, gpu_max: 0}, memory_total: 284208MiB,
       memory_reserved: 947MiB, memory_used: 0MiB, utilization: 0, power: 180.36, power_limit: 1400,
       power_max_limit: 1400, performance_state: 0, persistence: 1, clock_events: [idle], pcie_generation: 6,
       pcie_max_generation: 6, pcie_width: 16, pcie_max_width: 16, pcie_replays: 0,
       ecc_errors: {corrected: 0, uncorrected: 0}, ecc_lifetime_errors: {corrected: 0, uncorrected: 0},
       remapped_rows: {corrected: 0, uncorrected: 0}, row_remap_pending: 0, row_remap_failed: 0, recovery_action: 0,
       numa_node: 0}

- id: gb10
  kind: grace
  about: No memory figures or power limit, a link at x1 of x16, and a nameless process with 24 GiB
  source: utkuozdemir/nvidia_gpu_exporter, internal/captures/linux-aarch64__nvidia-gb10__595.91.07.txt
  driver: "595.91.07"
  healthy: true
  idle: false
  gpus:
    - {name: NVIDIA GB10, compute_mode: default, temperature: 45, margins: {current: 51, gpu_max: 0}, utilization: 0,
       power: 12.32, performance_state: 0, persistence: 1, clock_events: [], pcie_generation: 1,
       pcie_max_generation: 1, pcie_width: 1, pcie_max_width: 16, pcie_replays: 0, recovery_action: 0,
       processes: [{type: C, memory: 24859MiB}]}

- id: rtx2080-470
  kind: old-driver
  about: No reserved memory; empty, yet in P0 at 62 W without the idle reason
  source: utkuozdemir/nvidia_gpu_exporter, internal/captures/linux-x86_64__nvidia-geforce-rtx-2080-super__470.256.02.txt
  driver: "470.256.02"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GeForce RTX 2080 SUPER, compute_mode: default, temperature: 36,
       thresholds: {shutdown: 100, slowdown: 97, gpu_max: 89}, fan: 58, memory_total: 7982MiB, memory_used: 0MiB,
       utilization: 0, power: 62.1, power_limit: 250, power_max_limit: 350, performance_state: 0, persistence: 0,
       clock_events: [], pcie_generation: 3, pcie_max_generation: 3, pcie_width: 16, pcie_max_width: 16,
       pcie_replays: 0}

- id: gt1030-kde
  kind: old-driver
  about: A desktop fills 44% of a small card, which has a power limit but no power reading
  source: influxdata/telegraf, plugins/inputs/nvidia_smi/testdata/gt-1030.xml
  driver: "470.74"
  healthy: true
  idle: true
  gpus:
    - {name: NVIDIA GeForce GT 1030, compute_mode: default, temperature: 36, thresholds: {shutdown: 102, slowdown: 99},
       fan: 35, memory_total: 1998MiB, memory_used: 875MiB, utilization: 0, power_limit: 30, power_max_limit: 30,
       performance_state: 0, persistence: 0, clock_events: [idle], pcie_generation: 3, pcie_max_generation: 3,
       pcie_width: 4, pcie_max_width: 4, pcie_replays: 0,
       processes: [{type: G, command: Xorg, memory: 547MiB}, {type: G, command: kded5, memory: 0MiB},
                   {type: G, command: kwin_x11, memory: 67MiB}, {type: G, command: plasmashell, memory: 51MiB},
                   {type: G, command: akonadi_archivemail_agent, memory: 1MiB},
                   {type: G, command: akonadi_mailfilter_agent, memory: 1MiB},
                   {type: G, command: akonadi_sendlater_agent, memory: 1MiB},
                   {type: G, command: akonadi_unifiedmailbox_agent, memory: 1MiB},
                   {type: G, command: chromium, memory: 130MiB}, {type: G, command: electron, memory: 65MiB}]}

- id: p400-418
  kind: old-driver
  about: No power readings, ECC or reserved memory
  source: influxdata/telegraf, plugins/inputs/nvidia_smi/testdata/quadro-p400.xml
  driver: "418.43"
  healthy: true
  idle: true
  gpus:
    - {name: Quadro P400, compute_mode: default, temperature: 33, thresholds: {shutdown: 103, slowdown: 100}, fan: 34,
       memory_total: 1998MiB, memory_used: 0MiB, utilization: 0, performance_state: 8, persistence: 0,
       clock_events: [idle], pcie_generation: 1, pcie_max_generation: 3, pcie_width: 16, pcie_max_width: 16,
       pcie_replays: 0}
