"""The one definition of GPU-hours, for the commands and the dashboards."""


def gpus_by_user(kind: str, selector: str = "") -> str:
    """PromQL for the GPUs that each user has `held`, kept `busy` or `wasted`. The shards of a cluster add up."""
    return f"sum by (cluster, user) (user:gpuwarden_{kind}_seconds:rate5m{{{selector}}})"


def hours_by_user(kind: str, window: str, step: str, step_milliseconds: str, selector: str = "") -> str:
    """The area under gpus_by_user(). A subquery's step is known, unlike the rules' interval, and a gap adds nothing."""
    return f"sum_over_time({gpus_by_user(kind, selector)}[{window}:{step}]) * {step_milliseconds} / 3600000"
