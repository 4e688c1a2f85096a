"""The GPUs that this program has selected for itself."""

import ctypes
import os

from gpuwarden.errors import GpuwardenError
from gpuwarden.policy.file import load_policy
from gpuwarden.sharing.choice import GpuRequest
from gpuwarden.sharing.devices import Device
from gpuwarden.sharing.notices import pick_with_notices
from gpuwarden.sharing.picking import Pick, Terms
from gpuwarden.sharing.reservations import Hold


class Selection:
    def __init__(self) -> None:
        self._picked: Pick | None = None
        self._request = GpuRequest()
        self._hold: Hold | None = None
        self._before: dict[str, str | None] = {}

    def select(self, request: GpuRequest, wait: float) -> list[Device]:
        picked, fixed = self._picked, _cuda_is_initialised()
        if picked and (self._hold or fixed) and self._still_suits(picked, request):
            if not self._hold:  # CUDA is on these already, so there is nothing to choose
                self._keep(picked, Hold((one.device.uuid for one in picked.chosen), alone=self._request.free_only))
        elif fixed:
            raise GpuwardenError(
                "CUDA is already initialised, and will not read CUDA_VISIBLE_DEVICES again: "
                "select the GPU before anything uses CUDA, which torch.cuda.is_available() does too"
            )
        else:
            self.release()
            self._picked = None
            picked = pick_with_notices(request, load_policy(), Terms(wait, take=True))
            assert picked.hold
            self._picked, self._request = picked, request
            self._keep(picked, picked.hold)
        return [candidate.device for candidate in picked.chosen]

    def release(self) -> None:
        if self._hold:
            self._hold.release()
            self._hold = None
            for name, value in self._before.items():
                os.environ.pop(name, None)
                if value is not None:
                    os.environ[name] = value

    def _keep(self, picked: Pick, hold: Hold) -> None:
        environment = picked.environment | hold.environment
        self._hold, self._before = hold, {name: os.environ.get(name) for name in environment}
        os.environ.update(environment)

    def _still_suits(self, picked: Pick, request: GpuRequest) -> bool:
        """As they were when they were chosen: since then, our own work has been filling them."""
        had = self._request
        same = (request.gpus, request.by_index) == (had.gpus, had.by_index) and request.free_only <= had.free_only
        return same and not any(candidate.obstacle(request) for candidate in picked.chosen)


def _cuda_is_initialised() -> bool:
    """Asks the CUDA driver, whichever framework loaded it. Before cuInit, it refuses to count devices."""
    with open("/proc/self/maps", "rb") as mapped:
        loaded = b"/libcuda.so" in mapped.read()
    return loaded and ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0
