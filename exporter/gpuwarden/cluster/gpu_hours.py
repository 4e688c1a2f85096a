"""The one definition of GPU-hours, for the commands and the dashboards."""


def gpus_by_user(kind: str, selector: str = "") -> str:
    """PromQL for the GPUs that each user has `held`, kept `busy` or `wasted`. The shards of a cluster add up."""
    return f"sum by (cluster, user) (user:gpuwarden_{kind}_seconds:rate5m{{{selector}}})"


def hours_by_service(kind: str, window: str, step: str, step_milliseconds: str) -> str:
    """The hours that each service has `held` or kept `busy`."""
    gpus = f"sum by (cluster, unit) (service:gpuwarden_{kind}_seconds:rate5m)"
    return _area(gpus, window, step, step_milliseconds)


def hours_by_user(kind: str, window: str, step: str, step_milliseconds: str, selector: str = "") -> str:
    """The area under gpus_by_user(). A subquery's step is known, unlike the rules' interval, and a gap adds nothing."""
    return _area(gpus_by_user(kind, selector), window, step, step_milliseconds)


def _area(gpus: str, window: str, step: str, step_milliseconds: str) -> str:
    return f"sum_over_time({gpus}[{window}:{step}]) * {step_milliseconds} / 3600000"
