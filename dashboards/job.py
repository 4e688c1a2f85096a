"""One job or pod, across its hosts, from the exporter's own series."""

from dataclasses import replace

import looks
from columns import CLUSTER_NAME, GPU, HOST
from grafana_foundation_sdk.builders import table as sdk
from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models.dashboard import FieldConfig
from looks import PLAIN, WARNING, amount, look
from page import CLUSTER, Page, choose_one
from panels import Line, by_gpu, caption, efficiency, figure
from tables import Column, table

JOB = f'{CLUSTER}, job_id="$job_id"'
CARD = "cluster, instance, gpu, uuid"


def last(name: str, by: str = "uuid") -> str:
    """A job's counters run from its start, and their last values stand after it has ended."""
    return f"max by ({by}) (last_over_time(gpuwarden_job_{name}{{{JOB}}}[$__range]))"


def build() -> Page:
    page = Page(
        "job",
        "How one job or pod used its GPUs. The time range must reach its end, or now.",
        "24h",
        choose_one("job_id", "Job", f"gpuwarden_job_start_timestamp_seconds{{{CLUSTER}}}"),
    )
    figures(page)
    page.band(8, (24, gpus()))
    history(page)
    return page


def figures(page: Page) -> None:
    held, busy, wasted = (f"sum({last(f'{kind}_seconds_total')})" for kind in ("held", "busy", "wasted"))
    owner = caption(
        "Owner",
        "The user and the account. More than one means that the id was used again within the time range.",
        Line("{{user}} {{account}}", f"group by (user, account) ({last('held_seconds_total', 'user, account')})"),
        looks.TEXT,
    )
    totals = (
        figure("GPUs", "On all its hosts.", f"count({last('held_seconds_total')})", looks.COUNT),
        figure("GPU-hours held", "Since it started.", f"{held} / 3600", amount(PLAIN, decimals=1)),
        figure("GPU-hours wasted", "Held but not used.", f"{wasted} / 3600", amount(WARNING, decimals=1)),
        figure("Efficiency", "Used over used and wasted.", efficiency(busy, wasted), looks.UTILIZATION),
        figure("Energy", "What its GPUs drew.", f"sum({last('energy_joules_total')}) / 3600", look("watth")),
    )
    page.band(4, (4, owner), *((4, panel) for panel in totals))


def gpus() -> sdk.Panel:
    used = efficiency(last("busy_seconds_total", CARD), last("wasted_seconds_total", CARD))
    return table(
        "GPUs of the job",
        "Since it started. A dash is a reading that the card does not give, as a MIG device gives no utilization.",
        last("held_seconds_total", CARD),
        replace(CLUSTER_NAME, hidden=True),
        HOST,
        GPU,
        Column("Utilization", expr=used, look=looks.UTILIZATION, cell="gauge"),
        Column("Peak memory", expr=last("memory_peak_bytes", CARD), look=looks.BYTES, width=130),
        Column("Held for", expr=last("held_seconds_total", CARD), look=looks.DURATION, width=130),
        Column("Energy", expr=f"{last('energy_joules_total', CARD)} / 3600", look=look("watth"), width=130),
        sort="Host",
        empty="No such job in this range",
    )


def history(page: Page) -> None:
    def rate(kind: str) -> str:
        return f"max by ({CARD}) (rate(gpuwarden_job_{kind}_seconds_total{{{JOB}}}[$__rate_interval]))"

    def of_its_gpus(name: str) -> str:
        return f"max by ({CARD}) (gpuwarden_{name}{{{CLUSTER}}}) and on (uuid) gpuwarden_job_info{{{JOB}}}"

    def lines(title: str, description: str, style: FieldConfig, expr: str) -> timeseries.Panel:
        return by_gpu(title, description, style, Line("{{instance}} GPU {{gpu}}", expr), "No data")

    whole = "Of each whole GPU, while the job had it."
    use = lines("Utilization", "The job's own work.", looks.UTILIZATION, efficiency(rate("busy"), rate("wasted")))
    memory = lines("Memory used", whole, looks.BYTES, of_its_gpus("memory_used_bytes"))
    page.band(9, (24, use))
    page.band(8, (12, memory), (12, lines("Power", whole, looks.WATTS, of_its_gpus("power_watts"))))
