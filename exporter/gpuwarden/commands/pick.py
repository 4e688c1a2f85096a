"""`gpuwarden pick`, and the options that `run` and `reserve` share with it."""

import os
from argparse import ArgumentParser, Namespace

from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError
from gpuwarden.policy.file import load_policy
from gpuwarden.sharing.choice import Candidate, GpuRequest
from gpuwarden.sharing.devices import ORDER, PCI_ORDER, VISIBLE
from gpuwarden.sharing.notices import FOR_EVER, pick_with_notices
from gpuwarden.sharing.picking import Pick, Terms

EXAMPLES = """
CUDA_VISIBLE_DEVICES=$(gpuwarden pick) python train.py
gpuwarden pick -n 2 --min-free 20GiB --model a100
"""


def configure(parser: ArgumentParser, formats: tuple[str, ...] = ("uuid", "index", "json")) -> None:
    add = parser.add_argument
    add("-n", dest="gpus", type=arguments.count, default=1, metavar="N", help="how many GPUs (default: 1)")
    add("--min-free", type=arguments.size, default=0, metavar="SIZE", help="memory that each must have free, as 10GiB")
    add("--free", action="store_true", help="refuse rather than share a GPU")
    add("--model", default="", metavar="TEXT", help="any part of the model's name, as a100")
    add("--min-capability", type=arguments.capability, metavar="X.Y", help="the lowest compute capability, as 8.0")
    about = "wait in the queue for this long, as 10m, or with no duration for as long as it takes"
    add("--wait", type=arguments.duration, nargs="?", const=FOR_EVER, default=0, metavar="DURATION", help=about)
    add("--format", choices=formats, default="uuid", help="how to name the GPUs (default: uuid)")
    arguments.add_policy_option(parser)


def main(options: Namespace) -> int:
    require_usable_format(options)
    show(pick_as_asked(options, Terms()), options)
    return 0


def require_usable_format(options: Namespace) -> None:
    if options.format == "index" and os.environ.get(ORDER) != PCI_ORDER:
        raise ConfigError(f"indices name the right cards only under {ORDER}={PCI_ORDER}: export that, or use UUIDs")


def show(picked: Pick, options: Namespace) -> None:
    if options.format == "json":
        import json  # the other formats need not wait for it

        gpus = [_document(candidate) for candidate in picked.chosen]
        print(json.dumps({"cuda_visible_devices": picked.environment[VISIBLE], "gpus": gpus}, indent=2))
    else:
        print(picked.environment[VISIBLE])


def pick_as_asked(options: Namespace, terms: Terms) -> Pick:
    booking = terms.booked_for is not None
    request = GpuRequest(
        options.gpus,
        min_free=options.min_free,
        free_only=options.free or booking,
        by_index=options.format == "index",
        model=options.model,
        min_capability=options.min_capability,
        booking=booking,
        capped=terms.take,
    )
    if options.wait:
        from gpuwarden.sharing.tickets import command_given

        terms = terms._replace(wait=options.wait, since=command_given())
    return pick_with_notices(request, load_policy(options.policy_file), terms)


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
