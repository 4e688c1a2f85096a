import pytest

from support.machines import MACHINES, scenario


@pytest.mark.parametrize("name", MACHINES)
def test_a_healthy_machine_is_fit_and_is_free_exactly_when_idle(rig, name):
    machine = MACHINES[name]
    gpus, driver = (scenario(machine)[key] for key in ("gpus", "driver"))
    scrape = rig(*gpus, driver=driver).minute()
    assert list(scrape.by("device_up", "gpu").values()) == [1] * len(gpus)
    if machine["healthy"]:
        assert not scrape.all("unfit")
        assert any(scrape.by("slots_occupied", "gpu").values()) != machine["idle"]
    if machine["healthy"] and machine["idle"]:
        assert all(scrape.by("slots", "gpu").values())
        assert not scrape.all("user_held_seconds_total")
        assert not any(scrape.by("memory_orphaned_bytes", "gpu").values())


def test_the_table_is_broad():
    assert len(MACHINES) >= 20
    assert all(machine["source"] for machine in MACHINES.values())
