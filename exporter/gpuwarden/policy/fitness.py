"""Whether a GPU that answers may be given new work. Each reason against has one critical alert."""

from collections.abc import Collection, Mapping

from gpuwarden.model import Gpu, Snapshot

_CUDA_SYSTEM_NOT_READY = 802  # any other error may be ours alone, as in a sandbox

ADVICE = {
    "uncorrectable_ecc": "Drain the GPU and reset it, and rerun the job that was on it.",
    "row_remap_failed": "Take the GPU out of service, and ask the vendor for a replacement.",
    "recovery_action": "Drain the GPU, and carry that action out.",
    "reset_required": "Drain the GPU, and reset it or reboot.",
    "fatal_xid": "Drain the host, save the output of nvidia-bug-report.sh, and reset the GPU or reboot.",
    "fabric_not_ready": "Start nvidia-fabricmanager, and check that its version is the driver's.",
}


def reasons(gpu: Gpu, host: Snapshot, fatal_xids: Collection[int]) -> dict[str, str]:
    """What is wrong, by reason. A GPU that does not answer is lost, and not unfit."""
    found: dict[str, str] = {}
    if not gpu.up:
        return found
    if errors := _by_label(gpu, "ecc_errors_total").get("uncorrected"):
        found["uncorrectable_ecc"] = f"uncorrectable memory errors ({errors:.0f} since the driver loaded)"
    if gpu.readings.get("row_remap_failed"):
        found["row_remap_failed"] = "a bad memory row could not be replaced"
    if actions := _by_label(gpu, "recovery_action").keys() - {"none"}:
        found["recovery_action"] = f"the driver asks for the recovery action {actions.pop()}"
    elif gpu.needs_reset:  # the same fault, as drivers before 570 tell it
        found["reset_required"] = "the driver says that it needs a reset"
    if fatal_xids:
        found["fatal_xid"] = f"fatal Xid {', '.join(map(str, sorted(fatal_xids)))} in the last hour"
    if host.cuda_error == _CUDA_SYSTEM_NOT_READY:
        found["fabric_not_ready"] = "CUDA cannot start, because the host's NVLink fabric is not ready"
    return found


def summary(gpu: Gpu) -> str:
    return "; ".join(gpu.unfit.values())


def _by_label(gpu: Gpu, name: str) -> Mapping[str, float]:
    reading = gpu.readings.get(name)
    return reading if isinstance(reading, dict) else {}
