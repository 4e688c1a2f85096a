"""The numbers that nvml.h and cuda.h give a scenario's keys. The driver layer has its own, and tests compare."""

from gpuwarden.simulator.nvml_types import SIGNED_INT, UNSIGNED_INT, UNSIGNED_LONG_LONG

# By function, less nvmlDeviceGet: the key, and for the numbered ones what each value of their argument selects.
PLAIN = {
    "FanSpeed": "fan",
    "NumaNodeId": "numa_node",
    "PerformanceState": "performance_state",
    "PersistenceMode": "persistence",
    "CurrPcieLinkGeneration": "pcie_generation",
    "MaxPcieLinkGeneration": "pcie_max_generation",
    "CurrPcieLinkWidth": "pcie_width",
    "MaxPcieLinkWidth": "pcie_max_width",
}
_CLOCKS = "graphics", "sm", "memory", "video"
NUMBERED: dict[str, tuple[str, tuple[str | None, ...]]] = {
    "Temperature": ("temperature", (None,)),
    "ClockInfo": ("clocks", _CLOCKS),
    "MaxClockInfo": ("max_clocks", _CLOCKS),
    "TemperatureThreshold": ("thresholds", ("shutdown", "slowdown", "memory_max", "gpu_max")),
    "PcieThroughput": ("pcie_throughput", ("transmit", "receive")),
}
LISTS = {"Compute": ("compute", "both", "mps_client"), "Graphics": ("graphics", "both"), "MPSCompute": ("mps_client",)}
FABRIC_STATES = {None: 0, "not_started": 1, "in_progress": 2, "completed": 3}
COMPUTE_MODES = {"default": 0, "prohibited": 2, "exclusive_process": 3}
CLOCK_EVENTS = {
    "idle": 0x1,
    "applications_clocks": 0x2,
    "power_cap": 0x4,
    "hardware_slowdown": 0x8,
    "sync_boost": 0x10,
    "software_thermal": 0x20,
    "hardware_thermal": 0x40,
    "power_brake": 0x80,
    "display_clocks": 0x100,
}
GPU_SAMPLES, MEMORY_SAMPLES = 1, 2
XID_EVENTS = 0x8

# By field: the key, its label, and the type that an H100 gives it.
FIELDS: dict[int, tuple[str, str | None, int]] = {
    1: ("ecc_enabled", None, UNSIGNED_LONG_LONG),
    3: ("ecc_errors", "corrected", UNSIGNED_LONG_LONG),
    4: ("ecc_errors", "uncorrected", UNSIGNED_LONG_LONG),
    5: ("ecc_lifetime_errors", "corrected", UNSIGNED_LONG_LONG),
    6: ("ecc_lifetime_errors", "uncorrected", UNSIGNED_LONG_LONG),
    29: ("retired_pages", "corrected", UNSIGNED_LONG_LONG),
    30: ("retired_pages", "uncorrected", UNSIGNED_LONG_LONG),
    31: ("retired_pages_pending", None, UNSIGNED_LONG_LONG),
    74: ("throttled", "power_cap", UNSIGNED_LONG_LONG),
    75: ("throttled", "software_thermal", UNSIGNED_LONG_LONG),
    76: ("throttled", "sync_boost", UNSIGNED_LONG_LONG),
    82: ("memory_temperature", None, UNSIGNED_INT),
    94: ("pcie_replays", None, UNSIGNED_INT),
    142: ("remapped_rows", "corrected", UNSIGNED_LONG_LONG),
    143: ("remapped_rows", "uncorrected", UNSIGNED_LONG_LONG),
    144: ("row_remap_pending", None, UNSIGNED_LONG_LONG),
    145: ("row_remap_failed", None, UNSIGNED_LONG_LONG),
    193: ("margins", "shutdown", SIGNED_INT),
    194: ("margins", "slowdown", SIGNED_INT),
    195: ("margins", "memory_max", SIGNED_INT),
    196: ("margins", "gpu_max", SIGNED_INT),
    230: ("recovery_action", None, UNSIGNED_INT),
    269: ("throttled", "software_thermal", UNSIGNED_LONG_LONG),
    270: ("throttled", "hardware_thermal", UNSIGNED_LONG_LONG),
    271: ("throttled", "power_brake", UNSIGNED_LONG_LONG),
}
NVLINK_STATE = 165
NVLINK_DATA = {138: "transmit", 139: "receive"}
# By generation of NVLink. Up to the third, a field is the total of all links; later ones have a value for each.
NVLINK_ERRORS = {
    3: {38: "crc", 52: "replay", 59: "recovery"},
    4: {163: "crc", 161: "replay", 162: "recovery"},
    5: {208: "crc", 215: "recovery"},
}
GPM = {
    1: "graphics",
    2: "sm",
    3: "occupancy",
    4: "integer",
    5: "tensor",
    10: "dram",
    11: "fp64",
    12: "fp32",
    13: "fp16",
    20: "pcie_transmit",
    21: "pcie_receive",
    60: "nvlink_receive",
    61: "nvlink_transmit",
}
CUDA_ATTRIBUTES = {
    1: "max_threads_per_block",
    2: "max_block_size.x",
    3: "max_block_size.y",
    4: "max_block_size.z",
    5: "max_grid_size.x",
    6: "max_grid_size.y",
    7: "max_grid_size.z",
    8: "shared_memory_per_block_bytes",
    9: "constant_memory_bytes",
    10: "warp_size",
    11: "memory_pitch_bytes",
    12: "registers_per_block",
    13: "clock_rate_hertz",
    14: "texture_alignment_bytes",
    15: "device_overlap",
    16: "multiprocessors",
    17: "kernel_timeout_enabled",
    18: "integrated",
    19: "can_map_host_memory",
    38: "l2_cache_bytes",
    75: "compute_capability_major",
    76: "compute_capability_minor",
}
