"""The cluster. Its panels read recorded series and alerts, so they stay quick at 10,000 GPUs."""

from dataclasses import replace

import looks
from alerts import COLORS, alert_count, alert_table, count, firing, firing_at
from columns import CLUSTER_NAME, COMMAND, GPU, HOST, JOB, PID, USER
from grafana_foundation_sdk.builders import table as sdk
from looks import CRITICAL, GOOD, MEMORY, NEUTRAL, PLAIN, WARNING, WORK, amount, states
from page import CLUSTER, Page
from panels import Line, bars, figure, graph, stacked
from tables import Column, table


def total(name: str) -> str:
    return f"sum(cluster:gpuwarden_{name}{{{CLUSTER}}})"


def per_host(name: str) -> str:
    return f"max by (cluster, instance) (instance:gpuwarden_{name}{{{CLUSTER}}})"


# Several clusters may be chosen, so each ratio is made from its parts.
COMPUTE = f"{total('busy_seconds:rate5m')} / ({total('observed_seconds:rate5m')} > 0)"
MEMORY_USED = f"{total('memory_used_bytes:sum')} / ({total('memory_total_bytes:sum')} > 0)"
OCCUPIED = f"{total('slots_occupied:sum')} / ({total('slots_occupied:sum')} + {total('slots_free:sum')} > 0)"
DOMINANT = f"({COMPUTE}) > ({MEMORY_USED}) or ({MEMORY_USED}) or ({COMPUTE})"
WATCHED = f"cluster:gpuwarden_gpus:count{{{CLUSTER}}}"

VIOLATIONS = {
    "GPUUsedOutsideAllocation": ("Not allocated", WARNING),
    "GPUExclusiveModeViolation": ("Exclusive mode", WARNING),
    "GPUTooManyUsers": ("Too many users", WARNING),
}
RUNAWAYS = {
    "GPURunawayProcessIdle": ("Idle", WARNING),
    "GPURunawayProcessOvertime": ("Over time", WARNING),
    "GPURunawayProcessMemoryGrowth": ("Memory growth", WARNING),
    "GPURunawayProcessSpinning": ("Spinning", WARNING),
    "GPUJobIdle": ("Idle job", WARNING),
}
LINKED_CLUSTER = replace(CLUSTER_NAME, hidden=True)


def build() -> Page:
    page = Page("cluster", "Which GPU to take, how full the cluster is, who breaks the rules and who wastes.", "3h")
    figures(page)
    capacity(page)
    offenders(page)
    page.band(8, (24, hosts()))
    trouble(page)
    return page


def figures(page: Page) -> None:
    free = figure(
        "Free GPUs",
        "Slots known not to be occupied. A GPU is one slot, and a MIG GPU has one for each MIG device.",
        total("slots_free:sum"),
        looks.FREE,
    )
    occupied = figure(
        "Occupied", "Occupied slots over all slots: a slot scheduler's view.", OCCUPIED, looks.share(PLAIN)
    )
    compute = figure("Compute", "Busy time over observed time, in the last 5 minutes.", COMPUTE, looks.UTILIZATION)
    memory = figure("Memory", "GPU memory in use over all GPU memory.", MEMORY_USED, looks.MEMORY_USED)
    dominant = figure(
        "Dominant",
        "The larger of compute and memory, or the one that is known: a resource scheduler's view.",
        DOMINANT,
        looks.share(PLAIN),
    )
    down = figure(
        "GPUs down",
        "GPUs that cannot be read, with those of hosts that should answer and do not.",
        f"{total('gpus:count')} - {total('gpus_up:sum')}",
        amount(GOOD, (1, CRITICAL)),
    )
    unfit = figure(
        "GPUs unfit",
        "GPUs that answer, but have a fault and are offered to no one. The Unfit GPUs table says why.",
        total("gpus_unfit:count"),
        amount(GOOD, (1, CRITICAL)),
    )
    critical = alert_count("critical", CLUSTER, WATCHED)
    warning = alert_count("warning", CLUSTER, WATCHED)
    page.band(4, (4, free), *((5, panel) for panel in (occupied, compute, memory, dominant)))
    page.band(3, *((6, panel) for panel in (down, unfit, critical, warning)))


def capacity(page: Page) -> None:
    coldest = f"instance:gpuwarden_temperature_celsius:coldest_free{{{CLUSTER}}}"
    coldest = f"bottomk(20, min by (cluster, instance, gpu) ({coldest}))"
    free = per_host("slots_free:sum")
    best = f"({coldest} or on () topk(20, {free} > 0))"  # a free GPU may report no temperature
    take = table(
        "Which GPU should I take?",
        "Each host's coldest free GPU, for the 20 hosts where it is coldest, with the number of free slots there.",
        best,
        LINKED_CLUSTER,
        HOST,
        GPU,
        Column("Temperature", expr=coldest, look=looks.look("celsius", GOOD, decimals=0), width=130),
        Column(
            "Free on host",
            expr=f"{free} and on (cluster, instance) {best}",
            look=looks.FREE,
            width=120,
        ),
        sort="Temperature",
        empty="No GPU is known to be free",
    )
    full = graph(
        "How full is the cluster?",
        "The share of slots that are occupied, of time spent computing, and of memory in use. "
        "The space between Occupied and Compute is held but not used.",
        looks.share(PLAIN),
        Line("Occupied", OCCUPIED, NEUTRAL),
        Line("Compute", COMPUTE, WORK),
        Line("Memory", MEMORY_USED, MEMORY),
    )
    page.band(7, (8, take), (16, full))


def offenders(page: Page) -> None:
    on_gpu = "on (cluster, instance, gpu, uuid)"
    intruding, *on_whole_gpu = VIOLATIONS
    intruders = f"group by (alertname, cluster, instance, gpu, uuid, user, command, pid) ({firing(CLUSTER, intruding)})"
    # A GPU that breaks several rules is listed under the first.
    broken = f" or {on_gpu} ".join(
        f"group by (alertname, cluster, instance, gpu, uuid) ({firing(CLUSTER, name)})" for name in on_whole_gpu
    )
    # These alerts name no one, so the dashboard reads the exporter's own series.
    holders = f'gpuwarden_process_info{{kind=~"compute|mps_client", {CLUSTER}}}'
    owners = (
        "group by (alertname, cluster, instance, gpu, uuid, user, command, pid) "
        f"({holders} * {on_gpu} group_left (alertname) ({broken}))"
    )
    rules = table(
        "Who is breaking the rules?",
        "Processes on another job's GPU, and every holder of a GPU that is shared against its mode or the policy.",
        f"{intruders} or {on_gpu} {owners} or {on_gpu} ({broken})",
        USER,
        COMMAND,
        Column("Rule", "alertname", look=states(VIOLATIONS), width=135),
        LINKED_CLUSTER,
        HOST,
        GPU,
        sort="Host",
        empty="No one is breaking the rules",
    )
    runaways = table(
        "Who is wasting a GPU?",
        "Processes and jobs that are idle for too long, past their time limit, about to fill the memory, or spinning.",
        firing(CLUSTER, *RUNAWAYS),
        USER,
        COMMAND,
        Column("Runaway", "alertname", look=states(RUNAWAYS), width=135),
        LINKED_CLUSTER,
        HOST,
        GPU,
        PID,
        replace(JOB, width=70),
        sort="User",
        empty="No runaway processes",
    )
    idle = bars(
        "GPUs held but not used",
        "The five users with the most: the GPUs they held, less the time those were busy, in the last 5 minutes.",
        f"sort_desc(topk(5, sum by (user) (user:gpuwarden_wasted_seconds:rate5m{{{CLUSTER}}}) > 0))",
        "user",
        amount(WARNING, decimals=1),
        "None",
    )
    page.band(6, (9, rules), (10, runaways), (5, idle))


def hosts() -> sdk.Panel:
    def alerts(severity: str, color: str) -> Column:
        on_host = f"count by (cluster, instance) ({firing_at(severity, CLUSTER)})"
        return Column(severity.title(), expr=on_host, look=amount(color), width=85)

    return table(
        "Hosts",
        "A row for each host. In jobs counts the GPUs that a job or pod has, with a process or without. "
        "A host whose exporter or driver is down keeps its row while its alert fires.",
        f"{per_host('gpus:count')} or group by (cluster, instance) ({firing(CLUSTER)})",
        replace(HOST, width=220),
        replace(CLUSTER_NAME, width=110),
        Column("GPUs", expr=per_host("gpus:count"), look=looks.COUNT, width=70),
        Column(
            "Down", expr=f"{per_host('gpus:count')} - {per_host('gpus_up:sum')} > 0", look=amount(CRITICAL), width=70
        ),
        Column("Unfit", expr=per_host("gpus_unfit:count"), look=amount(CRITICAL), width=70),
        Column("In jobs", expr=per_host("gpus_in_jobs:count"), look=looks.COUNT, width=80),
        Column("Free", expr=per_host("slots_free:sum"), look=looks.FREE, width=70),
        Column("Occupied", expr=per_host("slots_occupied:ratio"), look=looks.OCCUPIED, cell="gauge"),
        Column("Compute", expr=per_host("utilization:ratio_rate5m"), look=looks.UTILIZATION, cell="gauge"),
        Column("Memory", expr=per_host("memory_used:ratio"), look=looks.MEMORY_USED, cell="gauge"),
        Column("Hottest", expr=per_host("temperature_celsius:max"), look=looks.TEMPERATURE, width=90),
        Column("Power", expr=per_host("power_watts:sum"), look=looks.WATTS, width=100),
        alerts("critical", CRITICAL),
        alerts("warning", WARNING),
        sort="Host",
        empty="No hosts. Are the recording rules loaded?",
        large=True,
    )


def unfit_gpus() -> sdk.Panel:
    return table(
        "Unfit GPUs",
        "GPUs that must get no new work, with each reason. `gpuwarden health` on the host says what to do.",
        f"group by (cluster, instance, gpu, reason) (gpuwarden_unfit{{{CLUSTER}}})",
        LINKED_CLUSTER,
        HOST,
        GPU,
        Column("Why", "reason", look=states(looks.UNFIT), width=170),
        sort="Host",
        empty="No GPU is unfit",
    )


def trouble(page: Page) -> None:
    history = graph(
        "Alerts over time",
        "How many of gpuwarden's alerts were firing.",
        looks.COUNT,
        *(Line(severity.title(), count(severity, CLUSTER, WATCHED), color) for severity, color in COLORS.items()),
    )
    page.band(8, (16, alert_table(CLUSTER, LINKED_CLUSTER, HOST, GPU, USER, COMMAND, JOB)), (8, unfit_gpus()))
    free = graph(
        "Free GPUs over time",
        "Slots known not to be occupied.",
        looks.COUNT,
        Line("Free", total("slots_free:sum"), GOOD),
    )
    power = graph(
        "Power", "What the GPUs draw together.", looks.WATTS, Line("All GPUs", total("power_watts:sum"), NEUTRAL)
    )
    hottest = graph(
        "Hottest GPU",
        "The highest core temperature.",
        looks.look("celsius", decimals=0),
        Line("Hottest", f"max(cluster:gpuwarden_temperature_celsius:max{{{CLUSTER}}})", NEUTRAL),
    )
    page.band(6, *((6, panel) for panel in (stacked(history), free, power, hottest)))
