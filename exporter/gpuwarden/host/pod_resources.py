"""Asks the kubelet's PodResources API which pods have which GPUs. Needs the `kubernetes` extra."""

import re
from collections.abc import Iterator

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from gpuwarden.host.allocation_format import Unusable

# The numbers of the fields that we use, from the API's version 1. So few need no generated code.
_PODS = 1
_NAME, _NAMESPACE, _CONTAINERS = 1, 2, 3
_DEVICES, _DYNAMIC_RESOURCES = 2, 5
_RESOURCE, _DEVICE_IDS = 1, 2
_CLAIMS = 4
_DRIVER, _DEVICE_NAME = 2, 4

_TIMEOUT, _LARGEST_ANSWER = 10, 64 * 2**20

# Each id that a plugin or DRA driver gives, with its name in an allocation file. Suffixes mark a shared GPU's replicas.
_PLUGIN_IDS = {
    r"((?:GPU|MIG)-[0-9a-fA-F-]{36})(?:::\d+)?": r"\1",
    r"nvidia(\d+)(?:/vgpu\d+)?": r"minor:\1",
    r"nvidia(\d+)/gi(\d+)(?:/vgpu\d+)?": r"minor:\1/gi:\2",
}
_DRA_NAMES = {
    r"gpu-(\d+)": r"minor:\1",
    r"gpu-(\d+)-mig-\d+-(\d+)-\d+": r"minor:\1/at:\2",
    r"gpu-(\d+)-mig-([a-z0-9-]+)-\d+-(\d+)": r"minor:\1/at:\3:\2",
}


def list_pods(socket: str) -> dict[tuple[str, str], tuple[str, ...]]:
    """Each pod's devices, by its namespace and name. A new connection each time outlasts the kubelet's restarts."""
    options = [("grpc.max_receive_message_length", _LARGEST_ANSWER), ("grpc.default_authority", "localhost")]
    try:
        with grpc.insecure_channel(f"unix:{socket}", options) as channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/v1.PodResourcesLister/List")
            return read_answer(call(b"", timeout=_TIMEOUT))
    except grpc.RpcError as error:
        raise Unusable(error.details()) from None


def read_answer(answer: bytes) -> dict[tuple[str, str], tuple[str, ...]]:
    try:
        return {
            (_text(pod, _NAMESPACE), _text(pod, _NAME)): tuple(sorted(set(_devices(pod))))
            for pod in _every(answer, _PODS)
        }
    except DecodeError as error:
        raise Unusable(f"its answer is garbled: {error}") from None


def _devices(pod: bytes) -> Iterator[str]:
    for devices in _every(pod, _CONTAINERS, _DEVICES):
        surely_gpus = _text(devices, _RESOURCE).startswith(("nvidia.com/gpu", "nvidia.com/mig-"))
        for device in (raw.decode(errors="replace") for raw in _every(devices, _DEVICE_IDS)):
            # An unknown id is passed on, so that the exporter says why it cannot be used.
            if name := _translate(device, _PLUGIN_IDS) or (surely_gpus and f"unknown:{device}"):
                yield name
    for claim in _every(pod, _CONTAINERS, _DYNAMIC_RESOURCES, _CLAIMS):
        if _text(claim, _DRIVER) == "gpu.nvidia.com":
            device = _text(claim, _DEVICE_NAME)
            yield _translate(device, _DRA_NAMES) or f"unknown:{device}"


def _translate(device: str, forms: dict[str, str]) -> str:
    return next((match.expand(name) for form, name in forms.items() if (match := re.fullmatch(form, device))), "")


def _every(message: bytes, number: int, *deeper: int) -> list[bytes]:
    """The values of a field that holds text or messages, or of a field inside those."""
    unknown = UnknownFieldSet(Empty.FromString(message))
    fields = (unknown[index] for index in range(len(unknown)))
    values = [field.data for field in fields if field.field_number == number and isinstance(field.data, bytes)]
    return [inner for value in values for inner in _every(value, *deeper)] if deeper else values


def _text(message: bytes, number: int) -> str:
    return b"".join(_every(message, number)[-1:]).decode(errors="replace")
