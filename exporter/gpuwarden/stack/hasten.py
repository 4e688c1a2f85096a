"""Turns the shipped configuration into the demo's: shorter waits and its own hosts, but the same expressions."""

from collections.abc import Mapping
from typing import Any

from gpuwarden.units import parse_duration

INTERVAL = "2s"  # of samples, scrapes, rules and notifications
# A live exporter counts idleness from its own start. Under a longer limit, the alert would lapse as history ends.
IDLE_LIMIT = INTERVAL


def rules(shipped: Any) -> Any:
    def hasten(rule: Any) -> Any:
        # A wait of 20 minutes or more is what tells a lasting state from a passing one, so it stays. Short ones stay
        # shorter than the others, because an alert can only inhibit one that comes after it.
        wait = parse_duration(rule.get("for", "0"))
        return rule | {"for": "4s" if wait < 5 * 60 else "10s"} if 0 < wait < 20 * 60 else rule

    groups = shipped["groups"]
    return {"groups": [group | {"interval": INTERVAL, "rules": list(map(hasten, group["rules"]))} for group in groups]}


def prometheus(shipped: Any, exporters: Mapping[str, str], labels: Mapping[str, str]) -> Any:
    targets = [{"targets": [address], "labels": {"instance": host, **labels}} for host, address in exporters.items()]
    return shipped | {
        "global": {"scrape_interval": INTERVAL, "evaluation_interval": INTERVAL},
        "scrape_configs": [job | {"static_configs": targets} for job in shipped["scrape_configs"]],
    }


def route(shipped: Any, wait: str, interval: str) -> Any:
    below = [route(child, wait, interval) for child in shipped.get("routes", ())]
    return shipped | {"group_wait": wait, "group_interval": interval, "routes": below}


def alertmanager(shipped: Any) -> Any:
    return shipped | {"route": route(shipped["route"], INTERVAL, INTERVAL)}


def data_source(shipped: Any, step: int) -> Any:
    """Grafana makes a rate's window four steps long, and that has to span samples of the history."""
    sources = [source | {"jsonData": {"timeInterval": f"{step}s"}} for source in shipped["datasources"]]
    return shipped | {"datasources": sources}
