"""Prints docs/metrics.md."""

from gpuwarden.metrics import declarations
from gpuwarden.nvidia.readings import PROFILING, SOURCES

_INTRODUCTION = """\
# Metrics

<!-- Generated from exporter/gpuwarden/metrics/declarations.py by `make generate`. -->

Every name starts with `gpuwarden_`. If a value is unknown, its series is absent. It is never 0, NaN or an old value.
[The exporter](exporter.md) defines holder, slot and the other terms, and lists the collectors. The enforcer's
metrics are there only while [`gpuwarden enforce`](enforce.md) runs.
"""
_DERIVED = {"nvlinks_up": "nvlink_up"}
_SCOPE_COLLECTORS: dict[object, str] = {
    declarations.cuda: "cuda",
    declarations.opencl: "opencl",
    **dict.fromkeys((declarations.user, declarations.service, declarations.job, declarations.running_job), "names"),
}


def reference() -> str:
    lines = [_INTRODUCTION]
    for scope in (*declarations.SCOPES, *declarations.ENFORCER_SCOPES):
        lines.append(f"## {scope.title}\n")
        if scope.labels:
            collector = f" Collector: `{_SCOPE_COLLECTORS[scope]}`." if scope in _SCOPE_COLLECTORS else ""
            lines.append(f"Labels: {_listed(scope.labels)}.{collector}\n")
        lines += ["| Metric | Type | Further labels | Meaning |", "|---|---|---|---|"]
        for metric in scope.metrics:
            labels, meaning = _listed(metric.labels), metric.help
            if scope is declarations.telemetry:
                labels, meaning = (
                    labels + _label_values(metric.name),
                    f"{meaning} Collector: {_collectors(metric.name)}.",
                )
            lines.append(f"| `{metric.name}` | {metric.type} | {labels} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _collectors(name: str) -> str:
    name = _DERIVED.get(name, name)
    profiled = ("gpm",) if any(name == entry[0] for entry in PROFILING.values()) else ()
    return _listed(profiled + ((SOURCES[name].collector,) if name in SOURCES else ()))


def _label_values(name: str) -> str:
    values = [label for reading, label, _ in PROFILING.values() if reading == name and label]
    if source := SOURCES.get(name):
        values = list(source.ways) if isinstance(source.ways, dict) else list(source.label_values)
    return f": {', '.join(values)}" if values and not values[0].isdecimal() else ""


if __name__ == "__main__":
    print(reference(), end="")
