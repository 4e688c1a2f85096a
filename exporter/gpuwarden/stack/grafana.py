"""Starts Grafana with the shipped provisioning."""

import secrets
import shutil
from pathlib import Path

import yaml

from gpuwarden.stack import backfill
from gpuwarden.stack.programs import free_addresses
from gpuwarden.stack.servers import Stack

NAME = "grafana"


def start(stack: Stack) -> str:
    """Its address, where it takes some seconds more to answer, or else why there is none."""
    program = shutil.which("grafana") or shutil.which("grafana-server")
    if not program:
        return "not on PATH, so no dashboards"
    # Its own files are above bin/ in the archive, and in share/grafana in packages.
    prefix = Path(program).resolve().parent.parent
    homes = [home for home in (prefix, prefix / "share/grafana") if (home / "conf/defaults.ini").is_file()]
    if not homes:
        return f"not started: no conf/defaults.ini in {prefix} or {prefix / 'share/grafana'}"
    (address,) = free_addresses(1)
    folder = stack.folder / "grafana"

    sources = folder / "provisioning/datasources/gpuwarden.yml"
    config = yaml.safe_load(sources.read_bytes())
    # Grafana makes a rate's window four of these, and it has to span samples of the history.
    config["datasources"][0] |= {"url": stack.prometheus_url, "jsonData": {"timeInterval": f"{backfill.STEP}s"}}
    sources.write_text(yaml.safe_dump(config))

    settings = {
        "server_http_addr": address.partition(":")[0],
        "server_http_port": address.partition(":")[2],
        "paths_data": folder / "data",
        "paths_logs": folder / "logs",
        "paths_plugins": folder / "plugins",
        "paths_provisioning": folder / "provisioning",
        "dashboards_default_home_dashboard_path": stack.folder / "dashboards/cluster.json",
        # Any user of this machine can reach loopback, so they may look, but not log in as admin.
        "auth_anonymous_enabled": "true",
        "security_admin_password": secrets.token_hex(),
        "analytics_reporting_enabled": "false",
        "analytics_check_for_updates": "false",
        "analytics_check_for_plugin_updates": "false",
        "plugins_preinstall_disabled": "true",
        "plugins_public_key_retrieval_disabled": "true",
        "news_news_feed_enabled": "false",
    }
    (folder / "grafana.ini").touch()  # in place of the system's
    verb = ["server"] if Path(program).name == "grafana" else []
    command = [str(Path(program).absolute()), *verb, f"--homepath={homes[0]}", f"--config={folder}/grafana.ini"]
    stack.programs.start(NAME, command, {f"GF_{key.upper()}": str(value) for key, value in settings.items()})
    return f"http://{address}"
