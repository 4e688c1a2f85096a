"""Whether processes account for their GPU's work."""


def explains(of_processes: float, of_gpu: float) -> bool:
    """Both are ratios. The driver measures them apart, so they never quite agree."""
    return of_processes >= 0.75 * of_gpu - 0.02
