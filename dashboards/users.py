"""Who held the GPUs, and what they did with them."""

from dataclasses import replace
from typing import TypeVar

import looks
from columns import ACCOUNT, CLUSTER_NAME, COMMAND, HOST, JOB, NAMESPACE, POD, SCHEDULER, USER
from grafana_foundation_sdk.builders import stat
from grafana_foundation_sdk.builders import table as sdk
from looks import NEUTRAL, PLAIN, TEAL, WARNING, WORK, amount, look
from page import CLUSTER, Page, choose_any
from panels import Line, efficiency, figure, graph, stacked, timeline
from tables import Column, table

from gpuwarden.cluster import gpu_hours

NAMES = {"user": "user", "service": "unit"}
USERS = f'{CLUSTER}, user=~"$user"'

Summing = TypeVar("Summing", stat.Panel, sdk.Panel)


def counter(party: str, kind: str) -> gpu_hours.Counter:
    return gpu_hours.Counter(party, kind, CLUSTER, 'user=~"$user"' if party == "user" else "")


def gpus(kind: str, party: str = "user") -> str:
    return gpu_hours.gpus(counter(party, kind), NAMES[party])


def added(by: str, parts: dict[str, str]) -> str:
    """Unlike `+`, this keeps a series that only some of the parts have."""
    marked = (f'label_replace({part}, "part", "{name}", "", "")' for name, part in parts.items())
    return f"sum by ({by}) ({' or '.join(marked)})"


def hours(kind: str, party: str = "user") -> str:
    of, by = counter(party, kind), NAMES[party]
    exact = gpu_hours.total(of, by, window="$__range", length="$__range")
    earlier = gpu_hours.total_from_rates(of, by, "$__range", step="$__interval", step_milliseconds="$__interval_ms")
    return f"{added(by, exact | {'earlier': earlier})} / 3600"


def finely(panel: Summing) -> Summing:
    """Sets the step of the estimate in hours(): a minute for up to a week, and 5 minutes for up to a month."""
    return panel.interval("1m").max_data_points(10_000)


def some(kind: str) -> str:
    return f"({hours(kind)} > 1e-7)"  # and not what rounding leaves


def known(kind: str) -> str:
    """No zeros are recorded, but used and wasted time are known together."""
    return f"({some(kind)} or 0 * {some('busy' if kind == 'wasted' else 'wasted')})"


def used_share(by: str) -> str:
    """Stays within the 16 KiB that VictoriaMetrics allows a query, which known() would not."""
    observed = added(by, {kind: some(kind) for kind in ("busy", "wasted")})
    wasters = f"count by ({by}) (count_over_time({counter('user', 'wasted').recorded(gpu_hours.INCREASE)}[$__range]))"
    return f"sum by ({by}) ({hours('busy')}) / {observed} or 0 * {wasters}"


def build() -> Page:
    page = Page(
        "users",
        "GPU-hours held, used and wasted by each user, and the jobs that hold GPUs now.",
        "6h",
        choose_any("user", "User", f"user:gpuwarden_held_seconds:rate5m{{{CLUSTER}}}"),
    )
    figures(page)
    page.band(10, (24, finely(accounts())))
    history(page)
    page.band(6, (24, finely(services())))
    page.band(9, (24, allocations()))
    page.band(14, (24, jobs()))
    return page


def figures(page: Page) -> None:
    held, used, wasted = (f"sum({part})" for part in (some("held"), known("busy"), known("wasted")))
    nobody = f"0 * count(cluster:gpuwarden_gpus:count{{{CLUSTER}}})"
    totals = (
        figure(
            "GPU-hours held",
            "In the chosen range. A shared GPU's time is split equally between its users.",
            f"{held} or {nobody}",
            amount(PLAIN, decimals=1),
        ),
        figure(
            "GPU-hours used",
            "The part of the held time in which the GPU was computing.",
            f"{used} or ({nobody} unless {held})",
            amount(WORK, decimals=1),
        ),
        figure(
            "GPU-hours wasted",
            "Held but not used. Time on a GPU whose utilization is unknown is neither used nor wasted.",
            f"{wasted} or ({nobody} unless {held})",
            amount(WARNING, decimals=1),
        ),
        figure("Efficiency", "Used over used and wasted.", used_share(""), looks.UTILIZATION),
    )
    page.band(4, *((6, finely(panel)) for panel in totals))


def accounts() -> sdk.Panel:
    def gauge(title: str, expr: str, color: str) -> Column:
        return Column(title, expr=expr, look=amount(color, decimals=1), cell="gauge")

    holders = some("held")
    return table(
        "GPU-hours by user",
        "Over the chosen range. Time on a GPU whose utilization is unknown is held, but neither used nor wasted.",
        holders,
        USER,
        gauge("Held", holders, NEUTRAL),
        gauge("Used", known("busy"), WORK),
        gauge("Wasted", known("wasted"), WARNING),
        Column(
            "Efficiency",
            expr=used_share("user"),
            look=looks.share(WARNING, (0.3, PLAIN)),
            width=110,
        ),
        Column("GPUs now", expr=f"{gpus('held')} > 0 and {holders}", look=amount(PLAIN, decimals=1), width=110),
        sort="-Held",
        empty="No one held a GPU in this range",
    )


def services() -> sdk.Panel:
    holders = f"({hours('held', 'service')} > 1e-7)"
    return table(
        "GPU-hours by service",
        "System services, over the chosen range. Waiting for requests is their job, so none of their time is waste, "
        "and none of it is in the users' figures.",
        holders,
        Column("Unit", "unit"),
        Column("Held", expr=holders, look=amount(NEUTRAL, decimals=1), cell="gauge"),
        Column("Used", expr=f"{hours('busy', 'service')} and {holders}", look=amount(WORK, decimals=1), cell="gauge"),
        Column(
            "GPUs now", expr=f"{gpus('held', 'service')} > 0 and {holders}", look=amount(PLAIN, decimals=1), width=110
        ),
        sort="-Held",
        empty="No service held a GPU in this range",
    )


def history(page: Page) -> None:
    # Ranked once, at the range's end, or the ten would change from one step to the next.
    largest = f"topk(10, sum_over_time({gpus('held')}[$__range:$__interval] @ end()) > 0)"
    by_user = timeline(
        "GPUs held, by user",
        "The ten users who held the most in this range. The brighter, the more GPUs they held.",
        Line("{{user}}", f"round({gpus('held')}, 0.5) > 0 and {largest}"),
        look("none", "#2f4a52", (2, "#2d6a70"), (4, TEAL), (8, "#4fc4c0"), (32, "#9be8e4")),
        "No one held a GPU in this range",
    )
    use = graph(
        "GPUs used and wasted",
        "Held GPUs, split by whether they were computing.",
        amount(PLAIN),
        Line("Used", f"sum({gpus('busy')})", WORK),
        Line("Wasted", f"sum({gpus('wasted')})", WARNING),
        empty="No one held a GPU in this range",
    )
    page.band(9, (12, by_user), (12, stacked(use)))


def allocations() -> sdk.Panel:
    job = "cluster, scheduler, job_id, user, account"
    given = f"group by ({job}, uuid) (gpuwarden_job_info{{{USERS}}})"

    def lately(kind: str) -> str:
        rates = f"max by ({job}, uuid) (rate(gpuwarden_job_{kind}_seconds_total{{{USERS}}}[5m]))"
        return f"sum by ({job}) ({rates} and {given})"

    return table(
        "Allocations",
        "A row for each job or pod that has GPUs now, with a process or without. Utilization is over 5 minutes.",
        f"group by ({job}) ({given})",
        USER,
        ACCOUNT,
        SCHEDULER,
        replace(JOB, width=220),
        CLUSTER_NAME,
        Column("GPUs", expr=f"count by ({job}) ({given})", look=looks.COUNT, width=80),
        Column("Utilization", expr=efficiency(lately("busy"), lately("wasted")), look=looks.UTILIZATION, cell="gauge"),
        sort="-GPUs",
        empty="No job has a GPU",
        large=True,
    )


def jobs() -> sdk.Panel:
    process = "cluster, instance, uuid, pid, user, command"
    owner = "scheduler, job_id, k8s_namespace, k8s_pod"
    job = f"cluster, instance, user, command, {owner}"
    holders = f'group by ({process}, {owner}) (gpuwarden_process_info{{kind=~"compute|mps_client", {USERS}}})'

    def of_holders(name: str) -> str:
        return f"{holders} * on ({process}) group_left () max by ({process}) (gpuwarden_process_{name}{{{USERS}}})"

    now = f"max by (cluster, instance) (gpuwarden_sample_timestamp_seconds{{{CLUSTER}}})"
    started = f"min by ({job}) ({of_holders('start_timestamp_seconds')})"
    return table(
        "Jobs that hold GPUs now",
        "A row for each job or pod, host and command. Activity is the mean over the job's GPUs in the last sample.",
        f"group by ({job}) ({holders})",
        USER,
        SCHEDULER,
        JOB,
        NAMESPACE,
        POD,
        COMMAND,
        CLUSTER_NAME,
        HOST,
        Column("GPUs", expr=f"count by ({job}) (group by ({job}, uuid) ({holders}))", look=looks.COUNT, width=80),
        Column("Memory", expr=f"sum by ({job}) ({of_holders('memory_bytes')})", look=looks.BYTES, width=100),
        Column(
            "Activity",
            expr=f"avg by ({job}) (sum by ({job}, uuid) ({of_holders('utilization_ratio')}))",
            look=looks.UTILIZATION,
            cell="gauge",
            width=180,
        ),
        Column(
            "Held for", expr=f"{now} - on (cluster, instance) group_right () {started}", look=looks.DURATION, width=110
        ),
        sort="-GPUs",
        empty="No visible process holds a GPU",
        large=True,
    )
