"""How a value is shown: its unit, its scale and its colour. A colour means the same on every dashboard."""

from grafana_foundation_sdk.models.dashboard import (
    DashboardSpecialValueMapOptions,
    FieldColor,
    FieldColorModeId,
    FieldConfig,
    SpecialValueMap,
    SpecialValueMatch,
    Threshold,
    ThresholdsConfig,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)

GOOD = "green"  # free or healthy
WORK = "blue"
MEMORY = "purple"
WARNING = "orange"  # also waste
CRITICAL = "red"
NEUTRAL = "#8e96a8"
QUIET = "#3a4150"
TEAL = "#2a9d9a"
PLAIN = "text"
# For lines that only need telling apart, so none of these looks like a warning.
SERIES = ("#5794f2", "#6ed0e0", "#b877d9", "#f2a7d8", "#7066e0", TEAL, "#c9b99b", NEUTRAL)


def look(
    unit: str,
    color: str = PLAIN,
    *steps: tuple[float, str],
    decimals: int | None = None,
    scale: tuple[float, float | None] | None = None,
) -> FieldConfig:
    """A number in `color`, or in the colour of the last step that it has reached."""
    config = FieldConfig(unit=unit, decimals=decimals, color=FieldColor(FieldColorModeId.FIXED, color))
    if scale:
        config.min_val, config.max_val = scale
    if steps:
        config.color = FieldColor(FieldColorModeId.THRESHOLDS)
        config.thresholds = ThresholdsConfig(
            ThresholdsMode.ABSOLUTE, [Threshold(None, color), *(Threshold(*step) for step in steps)]
        )
    if color in (GOOD, WARNING, CRITICAL):  # a missing value would take this colour, and is neither good nor bad
        missing = DashboardSpecialValueMapOptions(SpecialValueMatch.NULL, ValueMappingResult(color=NEUTRAL))
        config.mappings = [SpecialValueMap(missing)]
    return config


def share(color: str, *steps: tuple[float, str]) -> FieldConfig:
    return look("percentunit", color, *steps, decimals=0, scale=(0, 1))


def amount(color: str, *steps: tuple[float, str], decimals: int = 0) -> FieldConfig:
    return look("locale" if decimals == 0 else "none", color, *steps, decimals=decimals, scale=(0, None))


def states(names: dict[int, tuple[str, str]] | dict[str, tuple[str, str]]) -> FieldConfig:
    """Codes or label values, each shown as a word in a colour. Any other value is shown as it is."""
    config = look("string")
    config.mappings = [ValueMap({str(value): ValueMappingResult(*shown) for value, shown in names.items()})]
    return config


# Without the unit, Grafana would show a job named 007 as 7.
TEXT = look("string")
COUNT = amount(PLAIN)
FREE = amount(NEUTRAL, (1, GOOD))
BYTES = look("bytes", scale=(0, None))
DURATION = look("s", decimals=1)
WATTS = look("watt", scale=(0, None))
UTILIZATION = share(WORK)
OCCUPIED = share(NEUTRAL)
MEMORY_USED = share(MEMORY)
TEMPERATURE = look("celsius", NEUTRAL, (80, WARNING), (88, CRITICAL), decimals=0, scale=(20, 95))
YES_NO = states({0: ("No", PLAIN), 1: ("Yes", PLAIN)})
SEVERITY = states({"critical": ("Critical", CRITICAL), "warning": ("Warning", WARNING), "info": ("Info", NEUTRAL)})
UNFIT = {
    "uncorrectable_ecc": ("Unfit: memory errors", CRITICAL),
    "row_remap_failed": ("Unfit: remap failed", CRITICAL),
    "recovery_action": ("Unfit: needs recovery", CRITICAL),
    "reset_required": ("Unfit: needs a reset", CRITICAL),
    "fatal_xid": ("Unfit: fatal Xid", CRITICAL),
    "fabric_not_ready": ("Unfit: fabric down", CRITICAL),
}
