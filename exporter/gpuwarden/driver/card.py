"""Calls to one GPU, each kept from harming the others."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pynvml

from gpuwarden.model import Fault

T = TypeVar("T")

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


class Card:
    def __init__(self, nvml: Any, handle: Any) -> None:
        self.nvml, self.handle = nvml, handle
        self.failures: dict[str, str] = {}
        self.newly_unsupported: list[str] = []
        self._refused: dict[str, int] = {}  # how many of each reading's ways the card has refused

    def read(self, reading: str, *ways: Callable[[], T]) -> T | None:
        """The answer of the first way that the card supports, or None. A refused way is never tried again."""
        for way in ways[self._refused.get(reading, 0) :]:
            try:
                return way()
            except Exception as error:
                if not self.refused(reading, error, len(ways)):
                    break
        return None

    def supports(self, reading: str) -> bool:
        """Whether the first way of reading it has never been refused."""
        return reading not in self._refused

    def way(self, reading: str, ways: Sequence[T]) -> T | None:
        number = self._refused.get(reading, 0)
        return ways[number] if number < len(ways) else None

    def refused(self, reading: str, error: Exception, ways: int) -> bool:
        """Record an error, and say whether it rules out this way of reading for good."""
        raise_if_fatal(error)
        if code_of(error) not in UNSUPPORTED:
            self.failures[reading] = fault_of(error).message
            return False
        self._refused[reading] = self._refused.get(reading, 0) + 1
        if self._refused[reading] == ways:
            self.newly_unsupported.append(reading)
        return True
