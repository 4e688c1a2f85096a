"""Chooses what to read: this machine, or a made-up one. No other module knows that there is a choice."""

import os

from gpuwarden.host.machine import Machine


def open_machine() -> Machine:
    if scenario_file := os.environ.get("GPUWARDEN_SIMULATE"):
        from gpuwarden.simulator.machine import SimulatedMachine

        return SimulatedMachine(scenario_file)
    return Machine()
