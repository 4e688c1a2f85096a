"""What a real kubelet needs in order to hand out made-up GPUs: a container runtime that starts nothing, and device
plugins. kubelet.sh starts it. A message is a list of (field, value)."""

import json
import os
import secrets
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

PLUGINS = "/var/lib/kubelet/device-plugins"
DEVICES = json.loads(os.environ.get("DEVICES", "{}"))  # ids, by resource


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def pack(fields):
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            data = value if isinstance(value, bytes) else value.encode() if isinstance(value, str) else pack(value)
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def unpack(data):
    rest = iter(data)

    def integer(byte):
        return byte if byte < 128 else byte & 127 | integer(next(rest)) << 7

    for first in rest:
        key, value = integer(first), integer(next(rest))
        yield key >> 3, bytes(next(rest) for _ in range(value)) if key & 7 else value


def every(data, number):
    return [value for field, value in unpack(data) if field == number]


def get(data, *path):
    for number in path:
        data = next(iter(every(data, number)), b"")
    return data


def moved(data, old, new):
    return [(new, value) for value in every(data, old)]


class Runtime:
    """A container whose command is `true` exits at once. Any other runs until it is stopped."""

    def __init__(self):
        self.pods, self.containers = {}, {}

    def Version(self, _):
        return [(1, "0.1.0"), (2, "fake"), (3, "1.0.0"), (4, "v1")]

    def Status(self, _):
        return [(1, [(1, [(1, name), (2, 1)]) for name in ("RuntimeReady", "NetworkReady")])]

    def ImageStatus(self, _):
        return [(1, [(1, "image"), (4, 1)])]

    def ImageFsInfo(self, _):
        return [(1, [(1, time.time_ns()), (2, [(1, "/var/lib/kubelet")]), (3, [(1, 1)]), (4, [(1, 1)])])]

    def _add(self, table, **item):
        key = secrets.token_hex(32).encode()
        table[key] = dict(item, id=key, state=0, born=time.time_ns())
        return [(1, key)]

    def _set(self, table, request, state):
        table.get(get(request, 1), {})["state"] = state
        return []

    def _matching(self, table, request, labels, selector):
        key, state, wanted = get(request, 1, 1), every(get(request, 1), 2), set(every(get(request, 1), selector))
        return [
            item
            for item in list(table.values())
            if key in (b"", item["id"])
            and wanted <= set(every(item["config"], labels))
            and (not state or (get(state[0], 1) or 0) == item["state"])
        ]

    def _pod(self, pod, labels):
        config = pod["config"]
        return [
            (1, pod["id"]),
            (2, get(config, 1)),
            (3, pod["state"]),
            (4, pod["born"]),
            *moved(config, 6, labels),
            *moved(config, 7, labels + 1),
        ]

    def RunPodSandbox(self, request):
        return self._add(self.pods, config=get(request, 1))

    def StopPodSandbox(self, request):
        return self._set(self.pods, request, 1)

    def RemovePodSandbox(self, request):
        self.pods.pop(get(request, 1), None)
        return []

    def ListPodSandbox(self, request):
        return [(1, self._pod(pod, 5)) for pod in self._matching(self.pods, request, 6, 3)]

    def PodSandboxStatus(self, request):
        pod = self.pods[get(request, 1)]
        namespaces = [(1, [(2, get(pod["config"], 8, 2, 1))])]
        return [(1, [*self._pod(pod, 7), (5, [(1, "192.0.2.2")]), (6, namespaces)])]

    def CreateContainer(self, request):
        return self._add(self.containers, pod=get(request, 1), config=get(request, 2))

    def StartContainer(self, request):
        return self._set(
            self.containers, request, 2 if get(self.containers[get(request, 1)]["config"], 3) == b"true" else 1
        )

    def StopContainer(self, request):
        return self._set(self.containers, request, 2)

    def RemoveContainer(self, request):
        self.containers.pop(get(request, 1), None)
        return []

    def ListContainers(self, request):
        return [
            (
                1,
                [
                    (1, c["id"]),
                    (2, c["pod"]),
                    (3, get(c["config"], 1)),
                    (4, get(c["config"], 2)),
                    (5, "image"),
                    (6, c["state"]),
                    (7, c["born"]),
                    *moved(c["config"], 9, 8),
                    *moved(c["config"], 10, 9),
                ],
            )
            for c in self._matching(self.containers, request, 9, 4)
            if get(request, 1, 3) in (b"", c["pod"])
        ]

    def ContainerStatus(self, request):
        c = self.containers[get(request, 1)]
        return [
            (
                1,
                [
                    (1, c["id"]),
                    (2, get(c["config"], 1)),
                    (3, c["state"]),
                    (4, c["born"]),
                    (5, c["born"]),
                    (6, c["born"] if c["state"] == 2 else 0),
                    (8, get(c["config"], 2)),
                    (9, "image"),
                    *moved(c["config"], 9, 12),
                    *moved(c["config"], 10, 13),
                    (15, "/dev/null"),
                ],
            )
        ]


class Plugin:
    def __init__(self, ids):
        self.ids = ids

    def ListAndWatch(self, _):
        yield pack([(1, [(1, device), (2, "Healthy")]) for device in self.ids])
        threading.Event().wait()

    def Allocate(self, request):
        return [(1, [(1, [(1, "NVIDIA_VISIBLE_DEVICES"), (2, b",".join(every(c, 1)))])]) for c in every(request, 1)]


class Server(grpc.GenericRpcHandler):
    """Calls the method of the same name. Those that the object lacks get an empty answer."""

    def __init__(self, path, target):
        self.target, self.server = target, grpc.server(ThreadPoolExecutor(8), [self])
        self.server.add_insecure_port(f"unix:{path}")
        self.server.start()

    def service(self, call):
        name = call.method.rpartition("/")[2]
        if name == "RuntimeConfig" or name.startswith("Stream"):
            return None
        method = getattr(self.target, name, lambda _: [])
        if name == "ListAndWatch":
            return grpc.unary_stream_rpc_method_handler(lambda request, _: method(request))
        return grpc.unary_unary_rpc_method_handler(lambda request, _: pack(method(request)))


if __name__ == "__main__":
    servers = [Server(sys.argv[1], Runtime())]
    while not os.path.exists(f"{PLUGINS}/kubelet.sock"):  # the kubelet clears this folder of sockets as it starts
        time.sleep(0.1)
    register = grpc.insecure_channel(f"unix:{PLUGINS}/kubelet.sock").unary_unary("/v1beta1.Registration/Register")
    for n, (resource, ids) in enumerate(DEVICES.items()):
        servers.append(Server(f"{PLUGINS}/fake{n}.sock", Plugin(ids)))
        register(pack([(1, "v1beta1"), (2, f"fake{n}.sock"), (3, resource)]), wait_for_ready=True)
    checkpoint = Path(PLUGINS, "kubelet_internal_checkpoint")
    while not (checkpoint.exists() and all(f'"{resource}"' in checkpoint.read_text() for resource in DEVICES)):
        time.sleep(0.1)
    print("ready", flush=True)
    threading.Event().wait()
