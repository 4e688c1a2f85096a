"""The rules, dashboards, runbooks and example configuration that come with the package.

In a checkout, `assets` holds links to the repository's own files. Building a wheel follows them.
"""

import json
import os
from pathlib import Path

ASSETS = Path(__file__).with_name("assets")


def site_files(folder: Path, runbook_url: str | None = None) -> dict[str, str]:
    """The text of every file, by relative path, with its references made right for `folder`."""
    folder = folder.resolve()
    paths = [Path(parent, name) for parent, _, names in os.walk(ASSETS, followlinks=True) for name in names]
    files = {str(path.relative_to(ASSETS)): path.read_text("utf-8") for path in sorted(paths)}

    runbooks = (runbook_url or (folder / "runbooks").as_uri()).removesuffix("/")
    dashboards = json.dumps(str(folder / "dashboards").replace("$", "$$"), ensure_ascii=False)  # Grafana expands $NAME
    for name, old, new in (
        ("rules/alerts.yml", "runbook_url: docs/runbooks/", f"runbook_url: {runbooks}/"),
        ("grafana/provisioning/dashboards/gpuwarden.yml", "/var/lib/grafana/dashboards", dashboards),
    ):
        files[name] = files[name].replace(old, new)
    return files
