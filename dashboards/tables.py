"""Tables, declared as a list of columns."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Literal

from grafana_foundation_sdk.builders import table as sdk
from grafana_foundation_sdk.builders.common import TableSortByFieldState
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import (
    DashboardSpecialValueMapOptions,
    DataTransformerConfig,
    DynamicConfigValue,
    FieldConfig,
    SpecialValueMap,
    SpecialValueMatch,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from looks import NEUTRAL, TEXT
from panels import described, query

_CELLS = {
    "text": common.TableColorTextCellOptions(),
    "gauge": common.TableBarGaugeCellOptions(
        mode=common.BarGaugeDisplayMode.BASIC, value_display_mode=common.BarGaugeValueMode.TEXT
    ),
}


@dataclass(frozen=True)
class Column:
    """A label of the table's rows, or the value of a query with some or all of their labels, or that query's label."""

    title: str
    label: str = ""
    expr: str = ""
    look: FieldConfig = TEXT
    cell: Literal["text", "gauge"] = "text"
    width: int | None = None
    link: dict[str, str] | None = None
    hidden: bool = False
    blank: str = "\N{EN DASH}"

    def properties(self) -> list[DynamicConfigValue]:
        properties: dict[str, object] = {
            "noValue": "" if self.link else self.blank,  # a dash would be a link to nowhere
            "links": [self.link] if self.link else None,
            "custom.width": self.width,
            "custom.hidden": self.hidden or None,
        }
        if self.look is not TEXT:
            properties |= self.look.to_json() | {"custom.cellOptions": _CELLS[self.cell]}
        return [DynamicConfigValue(key, value) for key, value in properties.items() if value is not None]


def never_empty(column: Column, rows: str) -> Column:
    """Grafana merges on the labels that all results have. An empty one has none, and the merge turns quadratic."""
    look, blank = copy(column.look), ValueMappingResult(text=column.blank, color=NEUTRAL)
    filler = SpecialValueMap(DashboardSpecialValueMapOptions(SpecialValueMatch.NA_N, blank))
    look.mappings = [*(look.mappings or ()), filler]
    return replace(column, expr=f"({column.expr}) or on () topk(1, {rows}) * NaN", look=look)


def table(
    title: str, description: str, rows: str, *columns: Column, sort: str, empty: str, large: bool = False
) -> sdk.Panel:
    """A row for each series of `rows`, whether or not the columns have a value for it. `sort="-Title"` descends.

    `large` is for one that may have thousands of rows.
    """
    panel = (
        described(sdk.Panel(), title, description, TEXT, empty)
        .with_target(query(rows, "rows").instant().format(PromQueryFormat.TABLE))
        .cell_height(common.TableCellHeight.SM)
        .align(common.FieldTextAlignment.LEFT)
        .min_width(70)
        .sort_by([TableSortByFieldState().display_name(sort.removeprefix("-")).desc(sort.startswith("-"))])
    )
    titles = {}
    for column in (never_empty(one, rows) if large and one.expr else one for one in columns):
        if column.expr:
            panel.with_target(query(column.expr, column.title).instant().format(PromQueryFormat.TABLE))
        titles[column.label or f"Value #{column.title}"] = column.title
        panel.override_by_name(column.title, column.properties())
    order = {field: position for position, field in enumerate(titles)}
    return panel.transformations(
        [
            DataTransformerConfig("merge", options={}),
            DataTransformerConfig("filterFieldsByName", options={"include": {"names": list(titles)}}),
            DataTransformerConfig("organize", options={"indexByName": order, "renameByName": titles}),
        ]
    )
