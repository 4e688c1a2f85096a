"""What matters only for choosing among GPUs: a card's compute capability, and what it is near to."""

from typing import Any

import pynvml

from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.plan import ReadingPlan


def read_placement(card: GuardedHandle, plan: ReadingPlan) -> dict[str, Any]:
    """Fields of a Gpu."""
    found: dict[str, Any] = {}
    if plan.capability:
        found["capability"] = card.try_read(
            "capability", lambda: pynvml.nvmlDeviceGetCudaComputeCapability(card.handle)
        )
    if plan.topology:
        nodes = card.try_read("cpu_node", lambda: pynvml.nvmlDeviceGetMemoryAffinity(card.handle, 1, 0)[0])
        found["cpu_node"] = nodes.bit_length() - 1 if nodes else None
        found["nvlink_peers"] = card.try_read("nvlink_peers", lambda: _peers(card.handle)) or ()
    return found


def _peers(handle: Any) -> tuple[str, ...]:
    peers = set()
    for link in range(pynvml.NVML_NVLINK_MAX_LINKS):
        try:
            if pynvml.nvmlDeviceGetNvLinkState(handle, link):
                peers.add(pynvml.nvmlDeviceGetNvLinkRemotePciInfo(handle, link).busId)
        except pynvml.NVMLError:  # it has no more links
            break
    return tuple(sorted(peers))
