"""A simulated host, and the real exporter running on it."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from support.tools import eventually, free_port, tool


class Host:
    def __init__(self, file, gpus, **system):
        self.file = file
        self.scenario = {"gpus": [{"profile": "h100"} | gpu for gpu in gpus]} | system
        ours = "CUDA_", "GPUWARDEN_", "COLUMNS"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env = inherited | {"GPUWARDEN_SIMULATE": str(file)}
        self.set(None)

    def set(self, gpu, **changes):
        """Change one GPU, or with None the whole host. Running programs see it at their next sample."""
        (self.scenario if gpu is None else self.scenario["gpus"][gpu]).update(changes)
        draft = self.file.with_suffix(".draft")
        draft.write_text(json.dumps(self.scenario))
        draft.replace(self.file)

    def run(self, *arguments, env=None, timeout=60, **options):
        command = [tool("gpuwarden"), *map(str, arguments)]
        env = self.env | (env or {})
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout, **options)


class Scrape:
    """Series by name, without the `gpuwarden_` prefix."""

    def __init__(self, body):
        self.text = body.decode()
        self.samples = [sample for family in text_string_to_metric_families(self.text) for sample in family.samples]
        assert len({(sample.name, str(sample.labels)) for sample in self.samples}) == len(self.samples), "duplicates"

    def all(self, metric, /, **labels):
        wanted = {name: str(value) for name, value in labels.items()}.items()
        return [s for s in self.samples if s.name == f"gpuwarden_{metric}" and wanted <= s.labels.items()]

    def get(self, metric, /, **labels):
        """The value of the one matching series, or None."""
        found = self.all(metric, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def by(self, metric, label, /, **labels):
        return {sample.labels[label]: sample.value for sample in self.all(metric, **labels)}


class Exporter:
    def __init__(self, env, folder, *flags, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = folder / f"exporter-{self.port}.log"
        defaults = f"--web.listen-address=127.0.0.1:{self.port}", "--collector.interval=250ms"
        with self._log.open("w") as log:
            command = [tool("gpuwarden"), "serve", *defaults, *flags]
            self.process = subprocess.Popen(command, env=env, stderr=log, **options)

    def log(self):
        return self._log.read_text()

    def children(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for listing in lists for pid in listing.read_text().split()]

    def scrape(self):
        with urllib.request.urlopen(f"{self.url}/metrics", timeout=10) as reply:
            return Scrape(reply.read())

    def when(self, check, seconds=30):
        """The first scrape that satisfies check."""
        return eventually(lambda: check(scrape := self.scrape()) and scrape, seconds)

    def after(self, seconds):
        """A scrape of a good sample, taken at least this long after the latest one."""
        start = self.when(lambda scrape: scrape.get("driver_up")).get("sample_timestamp_seconds")
        return self.when(lambda scrape: scrape.get("sample_timestamp_seconds") > start + seconds, seconds + 30)

    def stop(self):
        self.process.kill()
        self.process.wait()
