"""The stack of `gpuwarden up`: it watches this host too, if that has GPUs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuwarden.cluster.exporters import read_exporters
from gpuwarden.errors import ConfigError
from gpuwarden.model import LIBRARY_NOT_FOUND
from gpuwarden.nvidia.plan import ReadingPlan
from gpuwarden.policy.file import load_policy
from gpuwarden.sampling.supervisor import Supervisor
from gpuwarden.stack import targets
from gpuwarden.stack.servers import Stack
from gpuwarden.stack.site import Site

_PCI_DEVICES = Path("/sys/bus/pci/devices")


class HostStack(Stack):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.about = {"Exporter": "not started, as --exporter says"}
        self._state, self._watched = self.data / "exporter", False

    def start(self, prometheus: str, alertmanager: str, *prometheus_flags: str) -> None:
        if self.site.options.exporter != "no":
            self._find_or_start_exporter()
        super().start(prometheus, alertmanager, *prometheus_flags)
        for name, address in self.exporters.items():
            self.wait_for(name, address)

    def prometheus_config(self) -> dict[str, Any]:
        config, options = super().prometheus_config(), self.site.options
        if self._watched:
            targets.use_local_exporter(config, self.address("exporter"))
        elif options.exporter != "no" and targets.SHIPPED_TARGET not in options.targets:
            targets.remove(config, targets.SHIPPED_TARGET)
        return config

    def _find_or_start_exporter(self) -> None:
        address = self.address("exporter")
        if self._is_served_already(address):
            self.about["Exporter"] = f"http://{address}, which was running already, with its own policy"
        # A host that had GPUs is watched even if all of them are gone now: that is worth an alert.
        elif self.site.options.exporter == "yes" or self._state.exists() or has_gpus():
            policy = self._policy_file()
            self._state.mkdir(mode=0o700, exist_ok=True)
            env = {name: text for name, text in os.environ.items() if name.startswith("GPUWARDEN_")}
            for name in env.keys() & {"GPUWARDEN_SIMULATE", "GPUWARDEN_ALLOCATIONS"}:  # its working folder differs
                env[name] = env[name] and os.path.abspath(env[name])
            flags = f"--policy.file={policy}", f"--state.directory={self._state}"
            self.start_exporter("exporter", address, flags, env)
            unused = policy != str(self.folder / "policy.yml") and "policy.yml" in self.site.edited
            self.about = {"Exporter": f"http://{address}", "Policy": policy + ", not the folder's own" * unused}
        else:
            self.about["Exporter"] = "not started: this host has no NVIDIA GPU, or no driver"
            return
        self._watched = True

    def _is_served_already(self, address: str) -> bool:
        try:
            self.require_port("exporter")
        except ConfigError as error:
            ((_, answer),) = read_exporters([address], ["gpuwarden_build_info"])
            if isinstance(answer, str):
                raise ConfigError(f"{error}, or --exporter=no") from None
            return True
        return False

    def _policy_file(self) -> str:
        """The host's own comes before the folder's, since `pick`, `run` and `enforce` obey that one."""
        policy = load_policy(self.site.options.policy_file)
        return os.path.abspath(policy.file or load_policy(str(self.folder / "policy.yml")).file or "")


def has_gpus() -> bool:
    """A card whose driver is installed counts even if the driver is broken. The library alone does not."""
    with Supervisor(ReadingPlan(fitness=False)) as driver:  # in a child, so that we never hold the driver open
        snapshot = driver.sample()
    if not snapshot.fault:
        return bool(snapshot.gpus)
    return snapshot.fault.code != LIBRARY_NOT_FOUND and any(map(_is_nvidia_gpu, _PCI_DEVICES.glob("*")))


def _is_nvidia_gpu(device: Path) -> bool:
    with suppress(OSError):
        return (device / "vendor").read_text().strip() == "0x10de" and (device / "class").read_text()[:4] == "0x03"
    return False
