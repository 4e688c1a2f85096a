"""What NVML's errors mean."""

import pynvml

from gpuwarden.model import Fault

UNSUPPORTED = {
    pynvml.NVML_ERROR_NOT_SUPPORTED,
    pynvml.NVML_ERROR_NO_PERMISSION,
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND,
    pynvml.NVML_ERROR_VGPU_ECC_NOT_SUPPORTED,
    pynvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH,
    pynvml.NVML_ERROR_DEPRECATED,
}
_GPU_GONE = {pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_GPU_NOT_FOUND}
_DRIVER_GONE = {
    pynvml.NVML_ERROR_UNINITIALIZED: "NVML is not initialised",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "the NVIDIA kernel driver is not loaded",
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "libnvidia-ml.so.1 was not found; is the NVIDIA driver installed?",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: "driver/library version mismatch; reload the kernel module or reboot",
}


class GpuGone(Exception):
    """No call to this GPU can succeed."""


class DriverGone(Exception):
    """No call from this process can succeed. The argument is the Fault."""


def code_of(error: Exception) -> int:
    """pynvml raises more than its own errors, such as UnicodeDecodeError for a garbled name."""
    return int(error.value if isinstance(error, pynvml.NVMLError) else pynvml.NVML_ERROR_UNKNOWN)


def fault_of(error: Exception) -> Fault:
    return Fault(code_of(error), _DRIVER_GONE.get(code_of(error)) or str(error) or repr(error))


def raise_if_fatal(error: Exception) -> None:
    if code_of(error) in _DRIVER_GONE:
        raise DriverGone(fault_of(error))
    if code_of(error) in _GPU_GONE:
        raise GpuGone(fault_of(error).message)
