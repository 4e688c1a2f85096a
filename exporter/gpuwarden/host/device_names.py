"""Finds the GPU or MIG device that an allocation file names. It never guesses."""

from collections.abc import Sequence

from gpuwarden.host.allocation_format import Unusable
from gpuwarden.model import Gpu, MigDevice


def is_number(name: str) -> bool:
    """`N` or `N.GI`, which does not say what it counts."""
    return name.replace(".", "", 1).isdecimal()


class DeviceNames:
    def __init__(self, gpus: Sequence[Gpu]) -> None:
        self._gpus = gpus
        parts = [(gpu, gpu.uuid) for gpu in gpus] + [(gpu, one.uuid) for gpu in gpus for one in gpu.mig_devices or ()]
        self._by_uuid = {uuid.lower(): (gpu, uuid) for gpu, uuid in parts}

    def find(self, name: str, numbered: int | None) -> list[tuple[Gpu, str]]:
        """Each device's GPU and UUID. A GPU instance may have several devices."""
        if found := self._by_uuid.get(name.lower()):
            return [found]
        if is_number(name):
            number, _, instance = name.partition(".")
            gpu, part = self._by_number(number, whole=not instance), instance and f"gi:{instance}"
        else:
            whole, _, part = name.lower().partition("/")
            gpu = self._by_order(*whole.partition(":")[::2], numbered)
        return [(gpu, device.uuid) for device in _mig_devices(gpu, part)] if part else [(gpu, gpu.uuid)]

    def _by_number(self, number: str, whole: bool) -> Gpu:
        gpu = self._by_order("index", number, None)
        if gpu.minor != gpu.index or (whole and any(other.mig_enabled for other in self._gpus)):
            raise Unusable("on this host a number could mean more than one GPU; use UUIDs")
        return gpu

    def _by_order(self, order: str, number: str, numbered: int | None) -> Gpu:
        numbers = [{"index": gpu.index, "minor": gpu.minor}.get(order) for gpu in self._gpus]
        if numbered is not None and (
            numbered != len(numbers)
            or set(numbers) != set(range(numbered))
            or any(gpu.mig_enabled for gpu in self._gpus)
        ):
            raise Unusable(f"the scheduler counts {numbered} whole GPUs, which is not what the driver shows")
        for gpu, its_number in zip(self._gpus, numbers, strict=True):
            if gpu.uuid and str(its_number) == number:
                return gpu
        raise Unusable("no such device is visible")


def _mig_devices(gpu: Gpu, part: str) -> list[MigDevice]:
    """`gi:ID`, `at:START`, or `at:START:PROFILE`."""
    kind, _, rest = part.partition(":")
    number, _, profile = rest.partition(":")
    devices = gpu.mig_devices or ()
    found = [one for one in devices if str({"gi": one.gpu_instance, "at": one.placement}.get(kind)) == number]
    if not found and profile:  # few users may read placements, and the only one of its profile needs none
        found = [one for one in devices if one.placement is None and _letters(one.profile) == _letters(profile)]
        if len(found) > 1:
            raise Unusable(f"GPU {gpu.index} has several such MIG devices, and their placements cannot be read")
    if not found:
        raise Unusable(f"GPU {gpu.index} has no such MIG device")
    return found


def _letters(profile: str) -> str:
    return "".join(filter(str.isalnum, profile.lower()))
