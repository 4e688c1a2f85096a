"""Asks Prometheus what Grafana would ask it for a dashboard."""

import json
import re
from dataclasses import dataclass
from math import isnan
from urllib.error import HTTPError
from urllib.parse import urlencode

from gpuwarden.stack.programs import open_url
from support.tools import ROOT

DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))}
PANELS = [(name, panel) for name, board in DASHBOARDS.items() for panel in board["panels"] if panel["type"] != "row"]


def titled(dashboard, title):
    (panel,) = (panel for name, panel in PANELS if (name, panel["title"]) == (dashboard, title))
    return panel


def columns(table):
    """Titles by field: a label, or "Value #" and a query's refId."""
    return table["transformations"][-1]["options"]["renameByName"]


@dataclass
class View:
    """The dashboards as of `end`. Variables are as in a query: the multi-valued ones are regular expressions."""

    url: str
    end: float
    seconds: int = 3600
    cluster: str = ".*"
    instance: str = ""
    gpu: str = ".*"
    user: str = ".*"
    job_id: str = "4242"

    def ask(self, endpoint, **parameters):
        try:
            with open_url(f"{self.url}/api/v1/{endpoint}?{urlencode(parameters)}", timeout=60) as reply:
                return json.load(reply)["data"]
        except HTTPError as error:
            raise AssertionError(f"{error.read().decode()} for {parameters}") from None

    def fill(self, expr):
        timing = {"__range": f"{self.seconds}s", "__interval": "1m", "__interval_ms": 60000, "__rate_interval": "2m"}
        return re.sub(r"\$(\w+)", lambda name: str((vars(self) | timing)[name[1]]), expr)

    def choices(self, variable):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", self.fill(variable["query"])).groups()
        return self.ask(f"label/{label}/values", start=self.end - self.seconds, end=self.end, **{"match[]": series})

    def answer(self, target):
        """Each series' labels and last value, less the filler of an empty column."""
        query = self.fill(target["expr"])
        if target["instant"]:
            found = self.ask("query", query=query, time=self.end)
        else:
            found = self.ask("query_range", query=query, start=self.end - self.seconds, end=self.end, step=60)
        values = [(s["metric"], float((s.get("value") or s["values"][-1])[1])) for s in found["result"]]
        return [(labels, value) for labels, value in values if not (isnan(value) and query.endswith("* NaN"))]

    def value(self, dashboard, title):
        """The number in a stat panel, or None."""
        found = self.answer(titled(dashboard, title)["targets"][0])
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def rows(self, dashboard, title):
        """A table's cells by column. Fails where Grafana's merge would add a row, or have two values for a cell."""
        table = titled(dashboard, title)
        first, *others = table["targets"]
        rows = [dict(labels) for labels, _ in self.answer(first)]
        for target in others:
            field = f"Value #{target['refId']}"
            for labels, value in self.answer(target):
                matching = [row for row in rows if all(row.get(name, text) == text for name, text in labels.items())]
                assert matching, f"{title}: {field} has no row for {labels}"
                for row in matching:
                    assert field not in row, f"{title}: {field} has two values for {row}"
                    row.update(labels | {field: value})
        return [{title: row[field] for field, title in columns(table).items() if field in row} for row in rows]
