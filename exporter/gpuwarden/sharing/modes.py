"""Is a GPU's compute mode what a program needs?"""

from collections.abc import Sequence

from gpuwarden.errors import GpuwardenError
from gpuwarden.model import ComputeMode, Gpu
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.free import parts
from gpuwarden.policy.limits import Policy
from gpuwarden.sampling.look import look
from gpuwarden.sharing.devices import explain_none_visible, find_devices, visible_devices
from gpuwarden.sharing.holder_names import describe_holders
from gpuwarden.sharing.reservations import list_reservations

_PURPOSES = {ComputeMode.DEFAULT: "sharing it", ComputeMode.EXCLUSIVE_PROCESS: "exclusive use"}


class ComputeModeError(GpuwardenError):
    """A GPU is not in the mode that is needed. The message says who holds it, and how to change the mode."""


def require_mode(needed: ComputeMode, names: Sequence[int | str], policy: Policy) -> None:
    """Check the named GPUs, or else the visible ones."""
    snapshot = look(ReadingPlan())
    devices = [device for name in names for device in find_devices(snapshot, name)] or visible_devices(snapshot)
    if not devices:
        raise ComputeModeError(explain_none_visible())
    wrong = {device.gpu.index: device.gpu for device in devices if device.gpu.compute_mode is not needed}
    if wrong:
        raise ComputeModeError("\n".join(_explain(gpu, needed, policy) for gpu in wrong.values()))


def _explain(gpu: Gpu, needed: ComputeMode, policy: Policy) -> str:
    name = f"GPU {gpu.index} ({gpu.name})" if gpu.name else f"GPU {gpu.index}"
    if gpu.compute_mode is None:
        return f"{name} does not report its compute mode" if gpu.up else f"{name} is down: {gpu.fault}"
    slots = parts(gpu) or ()  # a prohibited GPU has no slots, but can still be held
    claims = [claim for claim in list_reservations() if any(claim.uuid == slot.uuid for slot in slots)]
    lines = [
        f"{name} is in {gpu.compute_mode} mode, but {_PURPOSES[needed]} needs {needed} mode",
        f"  now: {describe_holders(gpu, slots, claims) or 'nobody holds it'}",
        f"  an administrator can change the mode with: sudo nvidia-smi -i {gpu.uuid} -c {needed.name}",
    ]
    if (expected := policy.for_gpu(gpu).compute_mode) not in (None, needed):
        lines.append(f"  {policy.file} expects {expected} mode, and would have to change too")
    return "\n".join(lines)
