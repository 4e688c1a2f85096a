"""GPU time by user. No sum over users ever exceeds the time of the GPUs."""

from collections import defaultdict

from gpuwarden.model import Gpu, ProcessKind
from gpuwarden.policy.holders import holding

FORGET_AFTER = 86400  # since a user last held a GPU
MOST_USERS = 1000


class UserUsage:
    def __init__(self) -> None:
        self.held = 0.0
        self.busy: float | None = None  # unknown until the user holds a GPU whose utilization is known
        self.wasted: float | None = None
        self.last_seen = 0.0


class Usage:
    def __init__(self) -> None:
        self.by_user: dict[str, UserUsage] = {}  # least recently seen first

    def charge(self, gpu: Gpu, seconds: float, now: float) -> None:
        """Charge the last `seconds` to those who hold the GPU now."""
        users = dict.fromkeys(process.owner.user for process in holding(gpu.processes or ()))
        shares = _shares_of_work(gpu) if users else None
        for user in filter(None, users):  # the part of an unknown owner goes to nobody
            account = self.by_user.pop(user) if user in self.by_user else UserUsage()
            self.by_user[user] = account
            account.last_seen = now
            account.held += seconds / len(users)
            if shares is not None and gpu.utilization:
                used = gpu.utilization.ratio * shares.get(user, 0)
                observed = gpu.utilization.seconds
                account.busy = (account.busy or 0) + used * observed
                account.wasted = (account.wasted or 0) + max(0, 1 / len(users) - used) * min(observed, seconds)

    def forget_old(self, now: float) -> None:
        while self.by_user:
            user, account = next(iter(self.by_user.items()))
            if len(self.by_user) <= MOST_USERS and now - account.last_seen < FORGET_AFTER:
                return
            del self.by_user[user]


def _shares_of_work(gpu: Gpu) -> dict[str, float] | None:
    """Each user's part of the GPU's busy time, or None if that cannot be known."""
    processes = gpu.processes or ()
    if gpu.utilization is None:
        return None
    users = {process.owner.user for process in processes}
    if any(process.active is None for process in processes):
        return dict.fromkeys(users, 1.0) if len(users) == 1 and not gpu.hidden else None
    clients = [process.owner.user for process in processes if process.kind is ProcessKind.MPS_CLIENT]
    work: dict[str, float] = defaultdict(float)
    for process in processes:
        # An MPS server works for its clients, and the driver does not say for which.
        payers = clients if clients and process.kind is ProcessKind.MPS_SERVER else [process.owner.user]
        for user in payers:
            work[user] += (process.utilization or 0) / len(payers)
    total = max(sum(work.values()), gpu.utilization.ratio if gpu.hidden else 0)
    return {user: amount / total for user, amount in work.items() if amount}
