"""The table of `status`, for the exporter's own page. It is drawn only when someone asks for that."""

from typing import Any

from gpuwarden.model import Snapshot
from gpuwarden.policy.limits import Policy
from gpuwarden.sharing import board
from gpuwarden.sharing.reservations import reservations_in
from gpuwarden.sharing.tickets import tickets_in
from gpuwarden.views.host import HostView, view_host
from gpuwarden.views.host_table import draw_host
from gpuwarden.views.screen import Screen


def draw_table(snapshot: Snapshot, policy: Policy, names: bool) -> str:
    """Scripts and notes stay off the network, as they stay out of the metrics."""
    posts = board.read()
    reservations = [claim._replace(note="") for claim in reservations_in(posts)]
    view = view_host(snapshot, policy, reservations, tickets_in(posts))
    return "\n".join(draw_host(view if names else _anonymous(view), Screen()))


def _anonymous(view: HostView) -> HostView:
    nobody: dict[str, Any] = dict.fromkeys(("user", "command", "job_id", "container_id", "k8s_namespace", "k8s_pod"))
    gpus = [
        gpu._replace(
            processes=gpu.processes and [process._replace(**nobody) for process in gpu.processes],
            reservations=[claim._replace(user=None) for claim in gpu.reservations],
            allocations=[],
        )
        for gpu in view.gpus
    ]
    return view._replace(gpus=gpus, queue=[waiter._replace(user=None) for waiter in view.queue])
