"""Who is on which GPU of many hosts, from their metrics. The fields' names are the keys of the JSON."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuwarden.cluster.prometheus import Sample
from gpuwarden.views.host_table import STATE_STYLES, used_of
from gpuwarden.views.screen import RED, UNKNOWN, Column, Screen, Styled, celsius, percent

_NAMES = """driver_up device_info device_up unfit slots slots_occupied holders temperature_celsius utilization_ratio
    memory_used_bytes memory_total_bytes process_info job_info reservation_info policy_compute_mode"""
METRICS = [f"gpuwarden_{name}" for name in _NAMES.split()]
COLUMNS = (
    Column("HOST"),
    Column("GPU", right=True),
    Column("NAME", spare=4),
    Column("TEMP", right=True, spare=3),
    Column("UTIL", right=True, spare=1),
    Column("MEMORY", right=True, spare=2),
    Column("STATE"),
    Column("WHO"),
)


class RemoteGpuView(NamedTuple):
    index: int | None  # type: ignore[assignment]  # hides tuple.index
    uuid: str
    name: str
    state: str
    temperature_celsius: float | None
    utilization_ratio: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    users: list[str]
    jobs: list[str]
    reserved_by: list[str]


class RemoteHostView(NamedTuple):
    host: str
    error: str | None
    gpus: list[RemoteGpuView]


class LabView(NamedTuple):
    hosts: list[RemoteHostView]


def view_remote(host: str, answer: Sequence[Sample] | str) -> RemoteHostView:
    if isinstance(answer, str):
        return RemoteHostView(host, answer, [])
    by_gpu: dict[tuple[str, str], dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in answer:
        labels = sample.labels
        name = labels.get("__name__", "").removeprefix("gpuwarden_")
        by_gpu[labels.get("gpu", ""), labels.get("uuid", "")][name].append(sample)
    down = any(not sample.value for sample in by_gpu.pop(("", ""), {}).get("driver_up", ()))
    gpus = sorted((_gpu(*key, series) for key, series in by_gpu.items()), key=lambda gpu: gpu.index or 0)
    return RemoteHostView(host, "its driver is down" if down else None, gpus)


def _gpu(index: str, uuid: str, series: dict[str, list[Sample]]) -> RemoteGpuView:
    values = {name: samples[0].value for name, samples in series.items()}
    holders = [sample for sample in series["process_info"] if sample.labels.get("kind") != "graphics"]
    prohibited = "prohibited" in _distinct(series["policy_compute_mode"], "mode")
    used, total = (round(values[key]) if key in values else None for key in ("memory_used_bytes", "memory_total_bytes"))
    return RemoteGpuView(
        index=int(index) if index.isdecimal() and len(index) < 9 else None,
        uuid=uuid,
        name="".join(_distinct(series["device_info"], "name")[:1]),
        state=_state(values, in_use=bool(holders or values.get("holders")), prohibited=prohibited),
        temperature_celsius=values.get("temperature_celsius"),
        utilization_ratio=values.get("utilization_ratio"),
        memory_used_bytes=used,
        memory_total_bytes=total,
        users=_distinct(holders + series["job_info"], "user"),
        jobs=_distinct(holders + series["job_info"], "job_id"),
        reserved_by=_distinct(series["reservation_info"], "user"),
    )


def _state(values: dict[str, float], in_use: bool, prohibited: bool) -> str:
    if values.get("device_up") == 0:
        return "lost"
    if "unfit" in values:
        return "unfit"
    if values.get("slots") == 0:
        return "unavailable"
    if "slots" not in values or "slots_occupied" not in values:
        return "unknown"
    if values["slots_occupied"] < values["slots"]:
        return "unavailable" if prohibited else "free"
    if not in_use and "job_info" in values:
        return "allocated"
    return "reserved" if not in_use and "reservation_info" in values else "occupied"


def _distinct(samples: Iterable[Sample], label: str) -> list[str]:
    return sorted({sample.labels.get(label, "") for sample in samples} - {""})


def draw_lab(view: LabView, screen: Screen) -> Iterator[str]:
    yield from screen.table(COLUMNS, lab_rows(view.hosts))


def lab_rows(hosts: Iterable[RemoteHostView]) -> list[list[str | Styled]]:
    rows: list[list[str | Styled]] = []
    for host in hosts:
        if host.error or not host.gpus:
            state = Styled("down", RED) if host.error else "no GPU"
            rows.append([host.host, "", "", "", "", "", state, Styled(host.error or "", RED)])
        for gpu in host.gpus:
            who = [*gpu.users, *(f"job {job}" for job in gpu.jobs)]
            who += [f"reserved by {user}" for user in gpu.reserved_by if user not in gpu.users]
            identity = host.host, UNKNOWN if gpu.index is None else str(gpu.index), gpu.name.removeprefix("NVIDIA ")
            memory = used_of(gpu.memory_used_bytes, gpu.memory_total_bytes)
            readings = celsius(gpu.temperature_celsius), percent(gpu.utilization_ratio), memory
            rows.append([*identity, *readings, Styled(gpu.state, STATE_STYLES.get(gpu.state, "")), ", ".join(who)])
    return rows
