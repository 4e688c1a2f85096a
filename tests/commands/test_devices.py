import random

from gpuwarden.model import Gpu, Moment, Snapshot
from gpuwarden.sharing.devices import visible_devices


def test_an_invalid_entry_hides_itself_and_all_after_it(monkeypatch):
    gpus = tuple(Gpu(index, f"GPU-{index}abc-def") for index in range(6))
    snapshot, chance = Snapshot(Moment(0, 0, 0), gpus=gpus), random.Random(1)
    for _ in range(500):
        wanted = chance.sample(gpus, chance.randrange(7))
        entries = [chance.choice([str(gpu.index), gpu.uuid, gpu.uuid[: chance.randrange(5, 12)]]) for gpu in wanted]
        valid = chance.randrange(len(entries) + 1)
        entries.insert(valid, chance.choice(["", "-1", "6", "GPU-", "GPU-x", "MIG-0", "all", "\x1b"]))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(entries))
        assert [device.gpu for device in visible_devices(snapshot)] == wanted[:valid]
