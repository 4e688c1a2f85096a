"""`gpuwarden-kubelet`, the chart's sidecar: keeps an allocation file of what the kubelet has given to pods."""

import logging
import os
import sys
import time
from argparse import Namespace
from typing import NoReturn

from gpuwarden.commands import arguments
from gpuwarden.errors import ConfigError
from gpuwarden.host import allocation_format
from gpuwarden.host.allocation_format import Job, Unusable
from gpuwarden.host.allocations import folder_to_write
from gpuwarden.host.workloads import pods_by_uid
from gpuwarden.stopping import stop_at_signals

PROGRAM, FILE = "gpuwarden-kubelet", "kubernetes"
_LIFETIME, _RENEWAL = 300, 60  # the file outlasts a restart of the kubelet or of this program, but not their end

log = logging.getLogger("gpuwarden")


def main() -> int:
    stop_at_signals()
    logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s %(message)s")
    try:
        _follow(_options())
    except ModuleNotFoundError as error:
        print(f"{PROGRAM}: {error}; install gpuwarden with its `kubernetes` extra", file=sys.stderr)
    except ConfigError as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
    return ConfigError.exit_status


def _options() -> Namespace:
    parser = arguments.Parser(prog=PROGRAM, description="Record which pods the kubelet has given GPUs to.")
    add = parser.add_argument
    add("--socket", default="/var/lib/kubelet/pod-resources/kubelet.sock", help="default: %(default)s")
    add("--interval", type=arguments.duration, default=5, help="between questions (default: 5s)")
    about = "how long a restarted kubelet is not believed (default: 30s)"
    add("--settle", type=arguments.duration, default=30, help=about)
    options = parser.parse_args()
    if not 0.05 <= options.interval <= _RENEWAL or options.settle > 2 * _RENEWAL:
        raise ConfigError("--interval must be between 50ms and 1m, and --settle at most 2m")
    if os.geteuid():
        raise ConfigError("only root's files are believed, so this must run as root; it needs no capability")
    return options


def _follow(options: Namespace) -> NoReturn:
    folder, written, renewed, said = folder_to_write(), None, 0.0, ""
    while True:
        try:
            jobs = _ask(options.socket)
            # A kubelet that has just started answers before it has found its pods and their devices again.
            settled = abs(time.time() - os.stat(options.socket).st_mtime) > options.settle
            due = jobs != written or abs(time.time() - renewed) > _RENEWAL
            if not os.path.exists(f"{folder}/{FILE}") or (settled and due):
                written, renewed = jobs, time.time()
                allocation_format.write(folder, FILE, (job._replace(expires=int(renewed) + _LIFETIME) for job in jobs))
            level, news = logging.INFO, f"the kubelet answers; writing {folder}/{FILE}"
        except (OSError, Unusable) as error:
            written = None
            level, news = logging.ERROR, f"cannot record the kubelet's allocations: {error}"
        if news != said:
            log.log(level, "%s", said := news)
        time.sleep(options.interval)


def _ask(socket: str) -> list[Job]:
    """Pods without GPUs are listed too, so that one which uses another's can be named."""
    from gpuwarden.host.pod_resources import list_pods

    pods, uids = list_pods(socket), sorted(pods_by_uid().items())
    return [
        Job("/".join(pod), "kubernetes", devices, account=pod[0], aliases=tuple(uid for uid, it in uids if it == pod))
        for pod, devices in sorted(pods.items())
    ]
