"""The remote-write format: three tiny protobuf messages and no real compression, not worth two dependencies."""

import struct
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeAlias

Labels: TypeAlias = dict[str, str]
Series: TypeAlias = tuple[Labels, Mapping[int, float]]  # values by time, in order

HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}

# A NaN that says "this series has ended". Without it, the last value would stand for five more minutes.
_STALE = struct.pack("<Q", 0x7FF0000000000002)
_pack_double = struct.Struct("<d").pack


def encode_series(labels: Labels, values: Mapping[int, float], times: range) -> bytes:
    parts = [_field(1, _field(1, name.encode()) + _field(2, text.encode())) for name, text in sorted(labels.items())]
    last, step = times[-1], times.step
    for time, value in values.items():
        parts += _sample_header(time), _pack_double(value)
        if time < last and time + step not in values:
            parts += _sample_header(time + step), _STALE
    return _field(1, b"".join(parts))


@cache
def _sample_header(time: int) -> bytes:
    """A whole sample, less the eight bytes of its value."""
    return _field(2, b"\x10" + _varint(time * 1000) + b"\x09" + bytes(8))[:-8]


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def request_body(encoded_series: Iterable[bytes]) -> bytes:
    """A Snappy block that holds one literal."""
    content = b"".join(encoded_series)
    return _varint(len(content)) + b"\xfc" + struct.pack("<I", len(content) - 1) + content
