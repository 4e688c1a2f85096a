"""One host, from the exporter's own series."""

from dataclasses import replace

import looks
from alerts import alert_count, alert_table
from columns import ACCOUNT, COMMAND, JOB, NAMESPACE, PID, POD, SCHEDULER, USER
from grafana_foundation_sdk.builders import table as sdk
from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models.dashboard import FieldConfig
from looks import CRITICAL, GOOD, MEMORY, NEUTRAL, PLAIN, QUIET, TEAL, WARNING, WORK, amount, look, states
from page import CLUSTER, Page, choose_any, choose_one
from panels import Line, by_gpu, caption, figure, timeline
from tables import Column, table

HOST = f'{CLUSTER}, instance="$instance"'
GPUS = f'{HOST}, gpu=~"$gpu"'
PROCESS = "gpu, uuid, pid, user, command"
GPU = Column("GPU", "gpu", width=70)
FAULTS = amount(GOOD, (1, CRITICAL))


def series(name: str, *matchers: str) -> str:
    return f"gpuwarden_{name}{{{', '.join((*matchers, GPUS))}}}"


def reading(name: str, *matchers: str, by: str = "gpu, uuid") -> str:
    """The maximum is only there to make one series of the copies that two scrape jobs store."""
    return f"max by ({by}) ({series(name, *matchers)})"


def rate(name: str, window: str = "$__rate_interval") -> str:
    return f"max by (gpu, uuid) (rate({series(name)}[{window}]))"


def since(name: str, by: str) -> str:
    """Seconds since a timestamp, by the exporter's clock, which need not agree with Prometheus's."""
    return f"scalar(max(gpuwarden_sample_timestamp_seconds{{{HOST}}})) - {reading(name, by=by)}"


def first_of(*conditions: tuple[int, str]) -> str:
    """The code of the first condition that holds."""
    return " or ".join(f"0 * ({condition}) + {code}" for code, condition in conditions)


def gpu_table(title: str, description: str, *columns: Column, labels: str = "gpu, uuid") -> sdk.Panel:
    """Rows come from device_info, which a GPU has whatever readings it lacks."""
    return table(title, description, reading("device_info", by=labels), GPU, *columns, sort="GPU", empty="No GPUs")


def gpu_graph(title: str, description: str, expr: str, style: FieldConfig) -> timeseries.Panel:
    return by_gpu(title, description, style, Line("GPU {{gpu}}", expr), "Not reported by these GPUs")


UTILIZATION = f"{rate('busy_seconds_total')} / ({rate('observed_seconds_total')} > 0)"
MEMORY_USED = f"{reading('memory_used_bytes')} / ({reading('memory_total_bytes')} > 0)"
MODES = {
    "default": ("Shared", NEUTRAL),
    "exclusive_process": ("Exclusive", TEAL),
    "prohibited": ("Prohibited", WARNING),
}
MODE = first_of(*((code, reading("compute_mode", f'mode="{mode}"') + " == 1") for code, mode in enumerate(MODES)))


def build() -> Page:
    page = Page(
        "host",
        "One host's GPUs, processes and health.",
        "3h",
        choose_one("instance", "Host", f"gpuwarden_driver_up{{{CLUSTER}}}"),
        choose_any("gpu", "GPU", f"gpuwarden_device_info{{{HOST}}}"),
    )
    figures(page)
    page.band(10, (24, gpus().inspect(True)))  # to copy a whole UUID
    page.band(7, (24, allocations()))
    page.band(11, (24, processes()))
    activity(page)
    conditions(page)
    health(page)
    mig(page)
    cuda(page)
    return page


def figures(page: Page) -> None:
    driver_up = f"gpuwarden_driver_up{{{HOST}}}"
    # A target that has been this exporter in the last week, and no other exporter on an instance of the same name.
    silent = f"up{{{HOST}}} == 0 and on (job) last_over_time({driver_up}[1w])"
    driver = figure(
        "Driver",
        "Whether the driver answers. Released means that the exporter was told to let go of it.",
        first_of((2, f"max(gpuwarden_driver_released{{{HOST}}}) == 1"))
        + f" or max({driver_up}) or "
        + first_of((3, f"max({silent})")),
        states({0: ("Down", CRITICAL), 1: ("Up", GOOD), 2: ("Released", NEUTRAL), 3: ("No exporter", CRITICAL)}),
    )
    version = caption(
        "Version",
        "The driver's version, and the newest CUDA that it supports.",
        Line(
            "{{driver_version}}, CUDA {{cuda_version}}",
            f"group by (driver_version, cuda_version) (gpuwarden_driver_info{{{HOST}}})",
        ),
        looks.TEXT,
    )
    free = figure(
        "Free GPUs",
        "Slots known not to be occupied. A GPU is one slot, and a MIG GPU has one for each MIG device.",
        f"sum({reading('slots')} - {reading('slots_occupied')})",
        looks.FREE,
    )
    compute = figure(
        "Compute",
        "Busy time over observed time, in the last 5 minutes.",
        f"sum({rate('busy_seconds_total', '5m')}) / (sum({rate('observed_seconds_total', '5m')}) > 0)",
        looks.UTILIZATION,
    )
    memory = figure(
        "Memory",
        "GPU memory in use over all GPU memory.",
        f"sum({reading('memory_used_bytes')}) / (sum({reading('memory_total_bytes')}) > 0)",
        looks.MEMORY_USED,
    )
    critical = alert_count("critical", HOST, driver_up)
    warning = alert_count("warning", HOST, driver_up)
    page.band(3, (3, driver), (6, version), *((3, panel) for panel in (free, compute, memory, critical, warning)))


def gpus() -> sdk.Panel:
    slots, occupied = reading("slots"), reading("slots_occupied")
    state = first_of(
        (0, f"{reading('device_up')} == 0"),
        *((code, reading("unfit", f'reason="{reason}"')) for code, reason in enumerate(looks.UNFIT, start=5)),
        (1, f"{slots} == 0"),
        (2, f"{occupied} == 0"),
        (3, f"{occupied} < {slots}"),
        (4, occupied),
    )
    names = ("Down", CRITICAL), ("No slots", NEUTRAL), ("Free", GOOD), ("Partly free", GOOD), ("Occupied", PLAIN)
    return gpu_table(
        "GPUs",
        "A row for each GPU, as of the last sample. A dash is a reading that the card does not give.",
        Column("Model", "name", width=230),
        Column(
            "State",
            expr=state,
            look=states(dict(enumerate((*names, *looks.UNFIT.values())))),
            width=170,
            blank="Unknown",
        ),
        Column("Mode", expr=MODE, look=states(dict(enumerate(MODES.values()))), width=105),
        Column("Holders", expr=reading("holders"), look=looks.COUNT, width=80),
        Column("Utilization", expr=reading("utilization_ratio"), look=looks.UTILIZATION, cell="gauge"),
        Column("Memory", expr=MEMORY_USED, look=looks.MEMORY_USED, cell="gauge"),
        Column("Memory free", expr=reading("memory_free_bytes"), look=looks.BYTES, width=115),
        Column("Temperature", expr=reading("temperature_celsius"), look=looks.TEMPERATURE, cell="gauge"),
        Column(
            "Power of limit",
            expr=f"{reading('power_watts')} / ({reading('power_limit_watts')} > 0)",
            look=looks.share(NEUTRAL),
            cell="gauge",
        ),
        Column("UUID", "uuid", width=135),
        labels="gpu, uuid, name",
    )


def allocations() -> sdk.Panel:
    job = "gpu, uuid, job_id, user"
    idle = since("job_last_active_timestamp_seconds", job)
    return table(
        "Allocations",
        "The jobs and pods that have these GPUs now, with a process or without.",
        reading("job_info", by=f"{job}, scheduler, account, partition"),
        GPU,
        replace(JOB, width=220),
        USER,
        SCHEDULER,
        ACCOUNT,
        Column("Partition", "partition"),
        Column("Idle for", expr=f"{idle} >= 60", look=look("s", WARNING, decimals=1), width=100),
        Column(
            "Held for",
            expr=f"({since('job_start_timestamp_seconds', job)}) and {reading('job_info', by=job)}",
            look=looks.DURATION,
            width=100,
        ),
        sort="GPU",
        empty="No job has these GPUs",
    )


def processes() -> sdk.Panel:
    held = since("process_start_timestamp_seconds", PROCESS)
    idle = since("process_last_active_timestamp_seconds", PROCESS)
    return table(
        "Processes",
        "What is on the GPUs now. Time limit is the part of the policy's limit that a process has used.",
        reading("process_info", by=f"{PROCESS}, kind, scheduler, job_id, k8s_namespace, k8s_pod"),
        GPU,
        USER,
        COMMAND,
        PID,
        Column("Kind", "kind", width=100),
        SCHEDULER,
        JOB,
        NAMESPACE,
        POD,
        Column("Memory", expr=reading("process_memory_bytes", by=PROCESS), look=looks.BYTES, width=95),
        Column(
            "Activity",
            expr=reading("process_utilization_ratio", by=PROCESS),
            look=looks.UTILIZATION,
            cell="gauge",
            width=160,
        ),
        Column("Idle for", expr=f"{idle} >= 60", look=look("s", WARNING, decimals=1), width=100),
        Column("Held for", expr=held, look=looks.DURATION, width=100),
        Column(
            "Time limit",
            expr=f"({held}) / ({reading('process_time_limit_seconds', by=PROCESS)} > 0)",
            look=looks.share(PLAIN, (1, WARNING)),
            width=95,
        ),
        sort="GPU",
        empty="No visible processes",
    )


def activity(page: Page) -> None:
    def mean(name: str, *matchers: str) -> str:
        return f"max by (gpu, uuid) (avg_over_time({series(name, *matchers)}[$__rate_interval]))"

    utilization = gpu_graph(
        "Utilization", "The share of time in which any kernel ran, however small.", UTILIZATION, looks.UTILIZATION
    )
    sm = gpu_graph(
        "SM activity",
        "The share of multiprocessors with work. Far below utilization, the kernels are too small to fill the GPU. "
        "Hopper and newer.",
        mean("sm_activity_ratio"),
        looks.UTILIZATION,
    )
    tensor = gpu_graph(
        "Tensor activity",
        "The share of time in which the tensor cores were busy. Hopper and newer.",
        mean("pipe_activity_ratio", 'pipe="tensor"'),
        looks.UTILIZATION,
    )
    page.heading("Activity")
    page.band(8, (8, utilization), (8, sm), (8, tensor))


def conditions(page: Page) -> None:
    def slowed(reasons: str) -> str:
        flags = series("clock_event_active", f'reason=~"{reasons}"')
        return f"max by (gpu, uuid) (max_over_time({flags}[$__rate_interval]))"

    memory = gpu_graph("Memory used", "As nvidia-smi counts it.", reading("memory_used_bytes"), looks.BYTES)
    temperature = gpu_graph("Temperature", "Of the core.", reading("temperature_celsius"), look("celsius", decimals=0))
    power = gpu_graph("Power", "What each board draws.", reading("power_watts"), looks.WATTS)
    clock = gpu_graph(
        "SM clock",
        "It drops when a GPU is idle or throttled.",
        reading("clock_hertz", 'clock="sm"'),
        look("rothz", scale=(0, None)),
    )
    throttling = timeline(
        "Throttling",
        "The worst reason for which the clocks were held down. The power cap is normal on a busy card.",
        Line(
            "GPU {{gpu}}",
            first_of(
                (3, slowed("hardware_slowdown|hardware_thermal|power_brake") + " == 1"),
                (2, slowed("software_thermal") + " == 1"),
            )
            + f" or {slowed('power_cap')}",
        ),
        states({0: ("None", QUIET), 1: ("Power cap", WORK), 2: ("Thermal", WARNING), 3: ("Hardware", CRITICAL)}),
        "Not reported by these GPUs",
    )
    mode = timeline(
        "Compute mode",
        "Shared is the driver's default mode. A reboot goes back to it.",
        Line("GPU {{gpu}}", MODE),
        states(dict(enumerate(MODES.values()))),
        "Not reported by these GPUs",
    )
    page.heading("Memory, temperature and power")
    page.band(8, (8, memory), (8, temperature), (8, power))
    page.band(8, (8, clock), (8, throttling), (8, mode))


def health(page: Page) -> None:
    def total(name: str, label: str) -> str:
        return f"sum by (gpu, uuid) ({reading(name, by=f'gpu, uuid, {label}')})"

    def flag(color: str) -> FieldConfig:
        return states({0: ("No", GOOD), 1: ("Yes", color)})

    hardware = gpu_table(
        "Hardware",
        "Needs is the recovery action that the driver asks for. Counts are since the driver loaded, "
        "but remapped rows and retired pages are for the card's life. "
        "An idle GPU lowers its PCIe generation to save power.",
        Column(
            "Needs",
            "action",
            reading("recovery_action", by="gpu, uuid, action"),
            look=states({"none": ("Nothing", GOOD)}),
        ),
        Column("ECC uncorrected", expr=reading("ecc_errors_total", 'type="uncorrected"'), look=FAULTS, width=145),
        Column("ECC corrected", expr=reading("ecc_errors_total", 'type="corrected"'), look=looks.COUNT, width=125),
        Column("Rows remapped", expr=total("remapped_rows", "type"), look=looks.COUNT, width=135),
        Column("Remap pending", expr=reading("row_remap_pending"), look=flag(WARNING), width=135),
        Column("Remap failed", expr=reading("row_remap_failed"), look=flag(CRITICAL), width=120),
        Column("Pages retired", expr=total("retired_pages", "type"), look=looks.COUNT, width=120),
        Column("PCIe gen", expr=reading("pcie_generation"), look=looks.COUNT),
        Column("PCIe lanes", expr=reading("pcie_width_lanes"), look=looks.COUNT),
        Column("PCIe replays", expr=reading("pcie_replays_total"), look=looks.COUNT, width=115),
        Column("NVLinks up", expr=total("nvlink_up", "link"), look=looks.COUNT),
        Column("NVLink errors", expr=total("nvlink_errors_total", "type"), look=amount(GOOD, (1, WARNING)), width=125),
    )
    xid = "gpu, uuid, xid"
    xids = table(
        "Xid errors",
        "The driver's error reports since the exporter started. 13, 31, 43, 45 and 68 are an application's own fault.",
        reading("xid_errors_total", by=xid),
        GPU,
        Column("Xid", "xid"),
        Column("Count", expr=reading("xid_errors_total", by=xid), look=looks.COUNT),
        Column("Since the last", expr=since("xid_last_timestamp_seconds", xid), look=looks.DURATION),
        sort="GPU",
        empty="No Xid errors",
    )
    page.heading("Health")
    page.band(6, (16, alert_table(HOST, GPU, USER, COMMAND, PID, JOB)), (8, xids))
    page.band(10, (24, hardware))


def mig(page: Page) -> None:
    instance = "gpu, uuid, gpu_instance"
    used = reading("mig_memory_used_bytes", by=instance)

    def gauge(title: str, name: str, *matchers: str) -> Column:
        return Column(title, expr=reading(name, *matchers, by=instance), look=looks.UTILIZATION, cell="gauge")

    devices = table(
        "MIG devices",
        "Compute instances of one GPU instance share its memory and its activity. Activity needs Hopper or newer.",
        reading("mig_info", by=f"{instance}, compute_instance, profile, mig_uuid"),
        GPU,
        Column("GPU instance", "gpu_instance", width=120),
        Column("Compute instance", "compute_instance", width=150),
        Column("Profile", "profile", width=110),
        Column(
            "State",
            expr=reading("mig_occupied", by=f"{instance}, compute_instance"),
            look=states({0: ("Free", GOOD), 1: ("Occupied", PLAIN)}),
            width=105,
            blank="Unknown",
        ),
        Column(
            "Memory",
            expr=f"{used} / ({reading('mig_memory_total_bytes', by=instance)} > 0)",
            look=looks.share(MEMORY),
            cell="gauge",
        ),
        gauge("Utilization", "mig_utilization_ratio"),
        gauge("SM activity", "mig_sm_activity_ratio"),
        gauge("Tensor activity", "mig_pipe_activity_ratio", 'pipe="tensor"'),
        Column("UUID", "mig_uuid", width=135),
        sort="GPU",
        empty="No MIG devices",
    )
    page.heading("MIG")
    page.band(6, (24, devices.inspect(True)))


def cuda(page: Page) -> None:
    def column(title: str, name: str, style: FieldConfig = looks.COUNT) -> Column:
        return Column(title, expr=reading(f"cuda_{name}"), look=style)

    def axes(title: str, name: str) -> list[Column]:
        return [
            Column(f"{title} {axis}", expr=reading(f"cuda_{name}", f'axis="{axis}"'), look=looks.COUNT)
            for axis in "xyz"
        ]

    capability = f"{reading('cuda_compute_capability_major')} + {reading('cuda_compute_capability_minor')} / 10"
    device = gpu_table(
        "Device",
        "What CUDA says of each GPU. Overlap is whether it can copy memory while a kernel runs.",
        Column("Capability", expr=capability, look=look("none", decimals=1)),
        column("Multiprocessors", "multiprocessors"),
        column("Clock rate", "clock_rate_hertz", look("rothz")),
        column("Global memory", "global_memory_bytes", looks.BYTES),
        column("Constant memory", "constant_memory_bytes", looks.BYTES),
        column("L2 cache", "l2_cache_bytes", looks.BYTES),
        column("Overlap", "device_overlap", looks.YES_NO),
        column("Kernel timeout", "kernel_timeout_enabled", looks.YES_NO),
        column("Integrated", "integrated", looks.YES_NO),
        column("Maps host memory", "can_map_host_memory", looks.YES_NO),
    )
    limits = gpu_table(
        "Kernel limits",
        "The most that a kernel launch may ask for. Threads, registers and shared memory are per block.",
        column("Warp size", "warp_size"),
        column("Threads", "max_threads_per_block"),
        column("Registers", "registers_per_block"),
        replace(column("Shared memory", "shared_memory_per_block_bytes", looks.BYTES), width=135),
        *axes("Block", "max_block_size"),
        *axes("Grid", "max_grid_size"),
        column("Memory pitch", "memory_pitch_bytes", looks.BYTES),
        replace(column("Texture alignment", "texture_alignment_bytes", looks.BYTES), width=150),
    )
    page.heading("CUDA properties")
    page.band(10, (24, device))
    page.band(10, (24, limits))
