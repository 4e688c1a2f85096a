"""`gpuwarden pick`, and the options that `run` shares with it."""

import os
from argparse import ArgumentParser, Namespace

from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError
from gpuwarden.policy.file import load_policy
from gpuwarden.sharing.choice import Candidate, GpuRequest
from gpuwarden.sharing.devices import ORDER, PCI_ORDER, VISIBLE
from gpuwarden.sharing.notices import pick_with_notices
from gpuwarden.sharing.picking import Pick


def configure(parser: ArgumentParser, formats: tuple[str, ...] = ("uuid", "index", "json")) -> None:
    add = parser.add_argument
    add(
        "-n",
        dest="gpus",
        type=arguments.count,
        default=1,
        metavar="N",
        help="how many GPUs (default: 1)",
    )
    add("--min-free", type=arguments.size, default=0, metavar="SIZE", help="memory that each must have free, as 10GiB")
    add("--free", action="store_true", help="refuse rather than share a GPU")
    add("--wait", type=arguments.duration, default=0, metavar="DURATION", help="wait this long before refusing, as 10m")
    add("--format", choices=formats, default="uuid", help="how to name the GPUs (default: uuid)")
    arguments.add_policy_option(parser)


def main(options: Namespace) -> int:
    if options.format == "index" and os.environ.get(ORDER) != PCI_ORDER:
        raise ConfigError(f"indices name the right cards only under {ORDER}={PCI_ORDER}: export that, or use UUIDs")
    picked = pick_as_asked(options)
    if options.format == "json":
        import json  # the other formats need not wait for it

        gpus = [_document(candidate) for candidate in picked.chosen]
        print(json.dumps({"cuda_visible_devices": picked.environment[VISIBLE], "gpus": gpus}, indent=2))
    else:
        print(picked.environment[VISIBLE])
    return 0


def pick_as_asked(options: Namespace, *, take: bool = False) -> Pick:
    request = GpuRequest(
        options.gpus, min_free=options.min_free, free_only=options.free, by_index=options.format == "index"
    )
    return pick_with_notices(request, load_policy(options.policy_file), wait=options.wait, take=take)


def _document(candidate: Candidate) -> dict[str, object]:
    device, slot = candidate.device, candidate.slot
    return {
        "index": device.gpu.index,
        "uuid": device.uuid,
        "name": device.gpu.name,
        "mig_profile": device.mig.profile if device.mig else None,
        "free": candidate.free,
        "temperature_celsius": device.gpu.temperature,
        "memory_free_bytes": slot.memory.free if slot and slot.memory else None,
    }
