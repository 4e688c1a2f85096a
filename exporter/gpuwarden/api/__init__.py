"""The Python API, which `gpuwarden` exports.

Durations are seconds, a timedelta or text such as "1h30m", and sizes are bytes or text such as "10GiB". Every failure
is a GpuwardenError.
"""
