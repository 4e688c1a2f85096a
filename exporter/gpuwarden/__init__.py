"""Watch, pick and share NVIDIA GPUs.

Importing this loads nothing else: the API, in `gpuwarden.api`, is imported when one of its names is first used.
"""

__version__ = "0.1.0"

__all__ = [
    "ClusterUtilization",
    "ComputeMode",
    "ComputeModeError",
    "ConfigError",
    "Device",
    "DriverError",
    "GpuwardenError",
    "JobReport",
    "Limit",
    "NoGpuError",
    "PrometheusError",
    "Report",
    "Snapshot",
    "cluster_utilization",
    "compute_mode",
    "device_properties",
    "enforce_time_limit",
    "job_report",
    "release_gpus",
    "require_shared",
    "reserved_gpus",
    "select_coldest_gpu",
    "select_coldest_gpus",
    "snapshot",
    "usage_report",
]

TYPE_CHECKING = False  # type checkers take the name as true, and `typing` is slow to import
if TYPE_CHECKING:
    from gpuwarden.api.cluster import cluster_utilization, job_report, usage_report
    from gpuwarden.api.host import (
        compute_mode,
        device_properties,
        enforce_time_limit,
        release_gpus,
        require_shared,
        reserved_gpus,
        select_coldest_gpu,
        select_coldest_gpus,
        snapshot,
    )
    from gpuwarden.cluster.prometheus import PrometheusError
    from gpuwarden.cluster.utilization import ClusterUtilization
    from gpuwarden.errors import ConfigError, DriverError, GpuwardenError
    from gpuwarden.launch.watchdog import Limit
    from gpuwarden.model import ComputeMode, Snapshot
    from gpuwarden.sharing.choice import NoGpuError
    from gpuwarden.sharing.devices import Device
    from gpuwarden.sharing.modes import ComputeModeError
    from gpuwarden.views.job import JobReport
    from gpuwarden.views.report import Report
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from gpuwarden.api import host

        if hasattr(host, name):
            return getattr(host, name)
        from gpuwarden.api import cluster  # a program that only takes a GPU is spared the HTTP client

        return getattr(cluster, name)

    def __dir__():
        return [*globals(), *__all__]
