"""Whether a process has run away. The alerts GPURunawayProcessOvertime and GPURunawayProcessIdle say the same."""

from gpuwarden.policy.limits import ProcessLimits


def is_overtime(limits: ProcessLimits, held_for: float | None) -> bool:
    return limits.time is not None and held_for is not None and held_for > limits.time


def is_idle(limits: ProcessLimits, idle_for: float | None) -> bool:
    return limits.idle is not None and idle_for is not None and idle_for >= limits.idle
