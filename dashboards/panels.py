"""The kinds of panel, apart from tables."""

from copy import copy
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import bargauge, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.builders.common import (
    ReduceDataOptions,
    StackingConfig,
    VizLegendOptions,
    VizTextDisplayOptions,
    VizTooltipOptions,
)
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    DynamicConfigValue,
    FieldColor,
    FieldColorModeId,
    FieldConfig,
    FieldConfigSource,
)
from looks import SERIES

DATASOURCE = DataSourceRef("prometheus", "${datasource}")

Panel = TypeVar("Panel", bargauge.Panel, stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)


class Line(NamedTuple):
    legend: str
    expr: str
    color: str | None = None


def efficiency(used: str, wasted: str) -> str:
    """Held time is no denominator: it also counts GPUs whose utilization is unknown."""
    return f"({used}) / (({used}) + ({wasted}) > 0)"


def query(expr: str, ref_id: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ref_id).expr(expr)


def over_time(line: Line, ref_id: str = "A") -> prometheus.Dataquery:
    # This step makes $__rate_interval two minutes, which is enough at Prometheus's default of one scrape a minute.
    return query(line.expr, ref_id).range().interval("30s").legend_format(line.legend)


def described(panel: Panel, title: str, description: str, look: FieldConfig, empty: str) -> Panel:
    """What every panel has. `empty` says what it means when there is nothing to show."""
    panel.build().field_config = FieldConfigSource(defaults=copy(look))
    return panel.title(title).description(description).datasource(DATASOURCE).no_value(empty)


def colored(color: str) -> list[DynamicConfigValue]:
    return [DynamicConfigValue("color", FieldColor(FieldColorModeId.FIXED, color))]


def _latest() -> ReduceDataOptions:
    return ReduceDataOptions().calcs(["lastNotNull"])


def _legend() -> VizLegendOptions:
    return (
        VizLegendOptions()
        .show_legend(True)
        .display_mode(common.LegendDisplayMode.LIST)
        .placement(common.LegendPlacement.BOTTOM)
    )


def figure(title: str, description: str, expr: str, look: FieldConfig, empty: str = "Unknown") -> stat.Panel:
    """One large number. Its query is instant, so a value that has gone is never shown as the present one."""
    return (
        described(stat.Panel(), title, description, look, empty)
        .with_target(query(expr).instant())
        .reduce_options(_latest())
        .graph_mode(common.BigValueGraphMode.NONE)
        .justify_mode(common.BigValueJustifyMode.CENTER)
        .text_mode(common.BigValueTextMode.VALUE)
    )


def caption(title: str, description: str, line: Line, look: FieldConfig) -> stat.Panel:
    """A label's value in place of a number."""
    return (
        figure(title, description, line.expr, look)
        .targets([query(line.expr).instant().legend_format(line.legend)])
        .text_mode(common.BigValueTextMode.NAME)
        .text(VizTextDisplayOptions().value_size(18))
    )


def bars(title: str, description: str, expr: str, label: str, look: FieldConfig, empty: str) -> bargauge.Panel:
    return (
        described(bargauge.Panel(), title, description, look, empty)
        .with_target(query(expr).instant())
        .display_name(f"${{__field.labels.{label}}}")  # a legend would be left out when there is one bar
        .reduce_options(_latest())
        .orientation(common.VizOrientation.HORIZONTAL)
        .display_mode(common.BarGaugeDisplayMode.BASIC)
        .name_placement(common.BarGaugeNamePlacement.LEFT)
        .text(VizTextDisplayOptions().value_size(16))
    )


def graph(title: str, description: str, look: FieldConfig, *lines: Line, empty: str = "No data") -> timeseries.Panel:
    if look.unit == "percentunit":  # Grafana's axis would count the decimals before scaling, and show only 0 and 100%
        look = copy(look)
        look.decimals = None
    panel = (
        described(timeseries.Panel(), title, description, look, empty)
        .line_width(2)
        .fill_opacity(12)
        .gradient_mode(common.GraphGradientMode.OPACITY)
        .show_points(common.VisibilityMode.NEVER)
        .legend(_legend().show_legend(len(lines) > 1 or "{{" in lines[0].legend))
        .tooltip(VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI).sort(common.SortOrder.DESCENDING))
    )
    for ref_id, line in zip("ABCDEF", lines, strict=False):
        panel.with_target(over_time(line, ref_id))
        if line.color:
            panel.override_by_query(ref_id, colored(line.color))
    return panel


def by_gpu(title: str, description: str, look: FieldConfig, line: Line, empty: str) -> timeseries.Panel:
    """A legend that ends in "GPU" and an index gets that index's colour."""
    panel = graph(title, description, look, line, empty=empty)
    for index, color in enumerate(SERIES):
        panel.override_by_regexp(f"/GPU ({index}|{index + len(SERIES)})$/", colored(color))
    return panel.fill_opacity(0).line_width(1)


def stacked(panel: timeseries.Panel) -> timeseries.Panel:
    return (
        panel.stacking(StackingConfig().mode(common.StackingMode.NORMAL))
        .gradient_mode(common.GraphGradientMode.NONE)
        .fill_opacity(45)
        .line_width(1)
    )


def timeline(title: str, description: str, line: Line, look: FieldConfig, empty: str) -> statetimeline.Panel:
    return (
        described(statetimeline.Panel(), title, description, look, empty)
        .with_target(over_time(line))
        .show_value(common.VisibilityMode.NEVER)
        .row_height(0.8)
        .fill_opacity(70)
        .line_width(0)
        .legend(_legend())
    )
