"""The clusters as tables."""

from collections.abc import Iterator, Sequence

from gpuwarden.units import format_duration
from gpuwarden.views import lab
from gpuwarden.views.cluster import ClustersView, ClusterView
from gpuwarden.views.screen import BOLD, DIM, RED, UNKNOWN, YELLOW, Column, Screen, Styled, celsius, percent

MAX_ROWS, MAX_COLDEST, MAX_GPUS = 15, 5, 64
SERVICE_COLUMNS = Column("SERVICE"), Column("HELD", right=True), Column("BUSY", right=True)
COLDEST_COLUMNS = Column("HOST"), Column("GPU", right=True), Column("TEMP", right=True), Column("UUID", spare=1)
USER_COLUMNS = Column("USER"), Column("HELD", right=True), Column("WASTED", right=True)
ALERT_COLUMNS = Column("ALERT"), Column("SEVERITY", spare=1), Column("HOST"), Column("GPU", right=True)


def draw_clusters(view: ClustersView, screen: Screen) -> Iterator[str]:
    window = format_duration(view.window_seconds)
    for number, cluster in enumerate(view.clusters):
        if number:
            yield ""
        yield screen.paragraph(_headline(cluster), BOLD)
        yield screen.paragraph(_in_use(cluster))
        coldest = [
            [gpu.instance, str(gpu.index), celsius(gpu.temperature_celsius), gpu.uuid, ""]
            for gpu in cluster.coldest_free
        ]
        users = [
            [user.user or UNKNOWN, _hours(user.held_gpu_hours), _hours(user.wasted_gpu_hours), ""]
            for user in cluster.users
        ]
        yield from _section(screen, "Coldest free GPU of each host", COLDEST_COLUMNS, coldest, MAX_COLDEST)
        yield from _section(screen, "Who is on which GPU", lab.COLUMNS[:-1], lab.lab_rows(cluster.hosts), MAX_GPUS)
        yield from _section(screen, f"GPU-hours in the last {window}", USER_COLUMNS, users, MAX_ROWS)
        if services := [
            [one.unit or UNKNOWN, _hours(one.held_gpu_hours), _hours(one.busy_gpu_hours), ""]
            for one in cluster.services
        ]:
            yield from _section(
                screen, f"Services' GPU-hours in the last {window}", SERVICE_COLUMNS, services, MAX_ROWS
            )
        yield from _section(screen, "Firing alerts", ALERT_COLUMNS, list(map(_alert, cluster.alerts)), MAX_ROWS)


def _headline(cluster: ClusterView) -> str:
    name = f"Cluster {cluster.cluster}" if cluster.cluster else "Cluster"
    gpus, up, free = (UNKNOWN if n is None else n for n in (cluster.gpus, cluster.gpus_up, cluster.slots_free))
    if cluster.gpus is None:
        return f"{name}: no exporter reports a GPU"
    unfit = f", {cluster.gpus_unfit} unfit" if cluster.gpus_unfit else ""
    return f"{name}: {up} of {gpus} GPUs up{unfit}, {free} {'slot' if free == 1 else 'slots'} free"


def _in_use(cluster: ClusterView) -> str:
    ratios = {
        "compute": cluster.utilization_ratio,
        "slots": cluster.slots_occupied_ratio,
        "memory": cluster.memory_used_ratio,
        "dominant resource": cluster.dominant_resource_ratio,
    }
    return "In use: " + ", ".join(f"{name} {percent(ratio)}" for name, ratio in ratios.items())


def _section(
    screen: Screen, title: str, columns: Sequence[Column], rows: Sequence[Sequence[str | Styled]], most: int
) -> Iterator[str]:
    yield ""
    yield screen.paragraph(title if rows else f"{title}: none", BOLD)
    if rows:
        yield from screen.table([*columns, Column("")], rows[:most])
    if len(rows) > most:
        yield screen.paragraph(f"and {len(rows) - most} more, which --json lists", DIM)


def _hours(hours: float | None) -> str:
    return UNKNOWN if hours is None else f"{hours:.2f}"


def _alert(labels: dict[str, str]) -> list[str | Styled]:
    severity = labels.get("severity", "")
    name = Styled(labels.get("alertname", ""), {"critical": RED, "warning": YELLOW}.get(severity, ""))
    about = ", ".join(f"{key} {labels[key]}" for key in ("user", "job_id", "command", "pid", "xid") if key in labels)
    return [name, severity, labels.get("instance", ""), labels.get("gpu", ""), about]
