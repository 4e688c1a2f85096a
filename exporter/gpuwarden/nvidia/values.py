"""Reads NVML's union of numbers. Only the member that the type names holds the value; the rest is rubbish."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import pynvml

_FORMATS = {
    pynvml.NVML_VALUE_TYPE_DOUBLE: "d",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_INT: "I4x",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG: "Q",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "Q",
    pynvml.NVML_VALUE_TYPE_SIGNED_LONG_LONG: "q",
    pynvml.NVML_VALUE_TYPE_SIGNED_INT: "i4x",
    pynvml.NVML_VALUE_TYPE_UNSIGNED_SHORT: "H6x",
}


def unpack_field(field: Any) -> float:
    number: float = struct.unpack(_FORMATS[field.valueType], field.value)[0]
    return number


def unpack_samples(samples: Iterable[Any], value_type: int) -> Iterator[tuple[int, float]]:
    """Microseconds and values. All at once, since pynvml runs Python for each attribute that is read."""
    return struct.iter_unpack(f"Q{_FORMATS[value_type]}", b"".join(samples))
