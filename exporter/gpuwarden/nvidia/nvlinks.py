"""NVLinks that save power by sleeping, which the plain question about their state may call down."""

import pynvml

from gpuwarden.nvidia.guarded_handle import GuardedHandle
from gpuwarden.nvidia.values import unpack_field


def asleep(card: GuardedHandle, links: list[str]) -> list[str]:
    scopes = [(pynvml.NVML_FI_DEV_NVLINK_GET_STATE, int(link)) for link in links]
    states = card.try_read("nvlink_states", lambda: pynvml.nvmlDeviceGetFieldValues(card.handle, scopes))
    return [
        link
        for link, state in zip(links, states or (), strict=False)
        if not state.nvmlReturn and unpack_field(state) == pynvml.NVML_NVLINK_STATE_SLEEP
    ]
