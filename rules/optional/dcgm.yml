# Optional: dcgm-exporter's default metrics, with its labels and units, from gpuwarden's. See docs/dcgm-exporter.md.
# Stop scraping dcgm-exporter first, or each GPU is there twice. No group has over 20 rules, Mimir's default limit.
groups:
  - name: gpuwarden-dcgm
    rules:
      - record: gpu:gpuwarden_dcgm_device:info
        expr: |
          max without (uuid, name, vbios_version, driver_version) (
            label_replace(label_replace(label_replace(label_replace(label_replace(
              (gpuwarden_device_info and on (cluster, job, instance, gpu, uuid) gpuwarden_device_up == 1)
              * on (cluster, job, instance) group_left (driver_version) gpuwarden_driver_info
              * on (cluster, job, instance) group_left (hostname) gpuwarden_host_info,
              "UUID", "$1", "uuid", "(.+)"),
              "device", "nvidia$1", "gpu", "(.+)"),
              "modelName", "$1", "name", "(.+)"),
              "Hostname", "$1", "hostname", "(.+)"),
              "DCGM_FI_DRIVER_VERSION", "$1", "driver_version", "(.+)")
          )
      # A GPU in MIG mode is there once for each of its GPU instances, and any other once.
      - record: gpu:gpuwarden_dcgm_entity:info
        expr: |
          max without (gpu_instance, profile) (
            label_replace(label_replace(
              max without (uuid, mig_uuid, compute_instance) (gpuwarden_mig_info)
              * on (cluster, job, instance, gpu)
              group_left (UUID, device, modelName, pci_bus_id, Hostname, hostname, DCGM_FI_DRIVER_VERSION)
              gpu:gpuwarden_dcgm_device:info,
              "GPU_I_ID", "$1", "gpu_instance", "(.+)"),
              "GPU_I_PROFILE", "$1", "profile", "(?:[0-9]+c[.])?(.+)")
          )
          or on (cluster, job, instance, gpu) gpu:gpuwarden_dcgm_device:info
      # Those again, once for each pod that has one. Under a ServiceMonitor, pods are known as `exported_pod`.
      - record: gpu:gpuwarden_dcgm_labels:info
        expr: |
          max without (job_id) (
            label_replace(label_replace(label_replace(label_replace(
              gpu:gpuwarden_dcgm_entity:info
              * on (cluster, job, instance, gpu, GPU_I_ID)
              group_right (UUID, device, modelName, pci_bus_id, Hostname, hostname, DCGM_FI_DRIVER_VERSION, GPU_I_PROFILE)
              group without (uuid, user, scheduler, account, partition, system_account, pid, command, kind,
                             gpu_instance, container_id, k8s_namespace, k8s_pod, unit) (
                gpuwarden_job_info{scheduler="kubernetes"}
                or label_replace(
                  gpuwarden_process_info{scheduler="kubernetes", job_id!=""}, "GPU_I_ID", "$1", "gpu_instance", "(.+)"
                )
              ),
              "namespace", "$1", "job_id", "(.+)/.+"),
              "pod", "$1", "job_id", ".+/(.+)"),
              "exported_namespace", "$1", "job_id", "(.+)/.+"),
              "exported_pod", "$1", "job_id", ".+/(.+)")
          )
          or on (cluster, job, instance, gpu, GPU_I_ID) gpu:gpuwarden_dcgm_entity:info

      - record: DCGM_FI_DEV_SM_CLOCK
        expr: |
          gpuwarden_clock_hertz{clock="sm"} / 1e6
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_MEM_CLOCK
        expr: |
          gpuwarden_clock_hertz{clock="memory"} / 1e6
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_GPU_TEMP
        expr: |
          gpuwarden_temperature_celsius
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_MEMORY_TEMP
        expr: |
          gpuwarden_memory_temperature_celsius
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_POWER_USAGE
        expr: gpuwarden_power_watts * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION
        expr: |
          1000 * gpuwarden_energy_joules_total
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_GPU_UTIL
        expr: |
          round(100 * gpuwarden_utilization_ratio)
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_MEM_COPY_UTIL
        expr: |
          round(100 * gpuwarden_memory_bus_activity_ratio)
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_ENC_UTIL
        expr: |
          round(100 * gpuwarden_encoder_activity_ratio)
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_DEC_UTIL
        expr: |
          round(100 * gpuwarden_decoder_activity_ratio)
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_FB_USED
        expr: |
          (
            gpuwarden_memory_used_bytes
            or label_replace(gpuwarden_mig_memory_used_bytes, "GPU_I_ID", "$1", "gpu_instance", "(.+)")
          ) / 2 ^ 20
          * on (cluster, job, instance, gpu, GPU_I_ID) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_FB_FREE
        expr: |
          (
            gpuwarden_memory_free_bytes
            or label_replace(
              gpuwarden_mig_memory_total_bytes - gpuwarden_mig_memory_used_bytes, "GPU_I_ID", "$1", "gpu_instance", "(.+)"
            )
          ) / 2 ^ 20
          * on (cluster, job, instance, gpu, GPU_I_ID) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_FB_RESERVED
        expr: |
          gpuwarden_memory_reserved_bytes / 2 ^ 20
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_PROF_GR_ENGINE_ACTIVE
        expr: |
          (
            gpuwarden_utilization_ratio
            or label_replace(gpuwarden_mig_utilization_ratio, "GPU_I_ID", "$1", "gpu_instance", "(.+)")
          )
          * on (cluster, job, instance, gpu, GPU_I_ID) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_PROF_PIPE_TENSOR_ACTIVE
        expr: |
          (
            gpuwarden_pipe_activity_ratio{pipe="tensor"}
            or label_replace(gpuwarden_mig_pipe_activity_ratio{pipe="tensor"}, "GPU_I_ID", "$1", "gpu_instance", "(.+)")
          )
          * on (cluster, job, instance, gpu, GPU_I_ID) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_PROF_DRAM_ACTIVE
        expr: |
          (
            gpuwarden_dram_activity_ratio
            or label_replace(gpuwarden_mig_dram_activity_ratio, "GPU_I_ID", "$1", "gpu_instance", "(.+)")
          )
          * on (cluster, job, instance, gpu, GPU_I_ID) group_right () gpu:gpuwarden_dcgm_labels:info

  - name: gpuwarden-dcgm-health
    rules:
      - record: DCGM_FI_PROF_PCIE_TX_BYTES
        expr: |
          gpuwarden_pcie_throughput_bytes_per_second{direction="transmit"}
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_PCIE_TX_THROUGHPUT
        expr: |
          gpuwarden_pcie_throughput_bytes_per_second{direction="transmit"} / 1024
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_PROF_PCIE_RX_BYTES
        expr: |
          gpuwarden_pcie_throughput_bytes_per_second{direction="receive"}
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_PCIE_RX_THROUGHPUT
        expr: |
          gpuwarden_pcie_throughput_bytes_per_second{direction="receive"} / 1024
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_PCIE_REPLAY_COUNTER
        expr: |
          gpuwarden_pcie_replays_total
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL
        expr: |
          sum without (direction) (rate(gpuwarden_nvlink_data_bytes_total[3m])) / 1024000
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_VGPU_LICENSE_STATUS
        expr: gpuwarden_vgpu_licensed * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS
        expr: |
          gpuwarden_remapped_rows{type="corrected"}
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS
        expr: |
          gpuwarden_remapped_rows{type="uncorrected"}
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: DCGM_FI_DEV_ROW_REMAP_FAILURE
        expr: |
          gpuwarden_row_remap_failed
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
      - record: gpu:gpuwarden_dcgm_last_xid:info
        expr: topk by (cluster, job, instance, gpu) (1, gpuwarden_xid_last_timestamp_seconds) ^ 0
      # The code of the last Xid, or 0. PromQL cannot read a number from a label, so this adds up each digit's bits.
      - record: DCGM_FI_DEV_XID_ERRORS
        expr: |
          (
            (1 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[13579]"} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (2 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[2367]"} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (4 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[4567]"} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (8 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[89]"} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (10 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[13579]."} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (20 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[2367]."} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (40 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[4567]."} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (80 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[89]."} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (100 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[13579].."} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
            + (200 * gpu:gpuwarden_dcgm_last_xid:info{xid=~".*[2367].."} or 0 * gpu:gpuwarden_dcgm_last_xid:info)
          )
          * on (cluster, job, instance, gpu) group_right () gpu:gpuwarden_dcgm_labels:info
          or 0 * gpu:gpuwarden_dcgm_labels:info
