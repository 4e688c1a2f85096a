"""Remembers each GPU's fatal Xids for as long as they keep it unfit."""

from gpuwarden.model import Gpu, Snapshot
from gpuwarden.policy import xids
from gpuwarden.policy.verdicts import judge


class FatalXids:
    def __init__(self) -> None:
        self.until: dict[tuple[str, int], float] = {}  # on the steady clock, by the GPU's place and the code

    def judged(self, snapshot: Snapshot) -> Snapshot:
        """Take in the snapshot's Xids, and return it with its verdicts."""
        now = snapshot.taken.steady
        for logged in snapshot.logged_xids:
            if xids.is_fatal(logged.code, logged.marked_fatal):
                self.until[logged.pci_bus_id, logged.code] = now - (logged.age or 0) + xids.RECENT
        for gpu in snapshot.gpus:
            self.until |= {(_place(gpu), code): now + xids.RECENT for code in gpu.xids if xids.is_fatal(code)}
        self.until = {key: until for key, until in self.until.items() if until > now}
        return judge(snapshot, lambda gpu: [code for place, code in self.until if place == _place(gpu)])


def _place(gpu: Gpu) -> str:
    return gpu.pci_bus_id or gpu.uuid
