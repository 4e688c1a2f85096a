"""Panels and queries about firing alerts."""

from grafana_foundation_sdk.builders import stat
from grafana_foundation_sdk.builders import table as sdk
from looks import CRITICAL, DURATION, GOOD, SEVERITY, WARNING, amount
from panels import figure
from tables import Column, table

# Alerts keep their target's labels. Leaving those out counts an alert once when two jobs scrape its host.
IDENTITY = "alertname, severity, cluster, instance, gpu, uuid, pid, user, command, job_id, xid, reading, type"
OURS = "GPU.+"
COLORS = {"critical": CRITICAL, "warning": WARNING}


def firing(scope: str, *names: str) -> str:
    return f'group by ({IDENTITY}) (ALERTS{{alertstate="firing", alertname=~"{"|".join(names) or OURS}", {scope}}})'


def firing_at(severity: str, scope: str) -> str:
    return firing(f'severity="{severity}", {scope}')


def count(severity: str, scope: str, watched: str) -> str:
    """Zero only while `watched` has series: with no data at all, nothing is known to be well."""
    return f"count({firing_at(severity, scope)}) or 0 * count({watched})"


def alert_count(severity: str, scope: str, watched: str) -> stat.Panel:
    return figure(
        f"{severity.title()} alerts",
        f"gpuwarden's {severity} alerts that are firing now, silenced or not.",
        count(severity, scope, watched),
        amount(GOOD, (1, COLORS[severity])),
    )


def alert_table(scope: str, *columns: Column) -> sdk.Panel:
    since = f'min by ({IDENTITY}) (ALERTS_FOR_STATE{{alertname=~"{OURS}", {scope}}})'
    return table(
        "Firing alerts",
        "gpuwarden's alerts that are firing now, silenced or not. Each has a runbook of the same name.",
        firing(scope),
        Column("Severity", "severity", look=SEVERITY, width=100),
        Column("Alert", "alertname", width=280),
        *columns,
        Column("For", expr=f"time() - ({since} and {firing(scope)})", look=DURATION, width=100),
        sort="Severity",
        empty="No alert is firing",
        large=True,
    )
