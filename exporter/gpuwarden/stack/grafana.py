"""Starts Grafana with the folder's provisioning."""

import secrets
import shutil
from pathlib import Path

from gpuwarden import files
from gpuwarden.errors import GpuwardenError
from gpuwarden.stack.servers import Stack

DATA_SOURCE = "grafana/provisioning/datasources/gpuwarden.yml"
_SHIPPED_URL = b"http://127.0.0.1:9090"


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
    try:
        stack.require_port("grafana")
        _start(stack, Path(program).absolute(), homes[0])
    except (GpuwardenError, OSError) as error:
        return f"not started: {error}"
    return f"http://{stack.address('grafana')}"


def _start(stack: Stack, program: Path, home: Path) -> None:
    address, folder = stack.address("grafana"), stack.data / "grafana"
    # A copy, so that the port of Prometheus can change while the folder's files stay as the user left them.
    shutil.rmtree(folder / "provisioning", ignore_errors=True)
    shutil.copytree(stack.folder / "grafana/provisioning", folder / "provisioning")
    source = stack.data / DATA_SOURCE
    source.write_bytes(source.read_bytes().replace(_SHIPPED_URL, stack.prometheus_url.encode()))
    if not (password := folder / "admin-password").exists():
        files.replace(password, secrets.token_hex(16), mode=0o600)
    if not (config := stack.folder / "grafana/grafana.ini").exists():
        config.touch()  # in place of the system's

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
        "security_admin_password": password.read_text().strip(),
        "log_mode": "console",
        "log_level": "error",
        "analytics_reporting_enabled": "false",
        "analytics_check_for_updates": "false",
        "analytics_check_for_plugin_updates": "false",
        "plugins_preinstall_disabled": "true",
        "plugins_public_key_retrieval_disabled": "true",
        "news_news_feed_enabled": "false",
    }
    verb = ["server"] if program.name == "grafana" else []
    command = [str(program), *verb, f"--homepath={home}", f"--config={config}"]
    stack.programs.start("grafana", command, {f"GF_{key.upper()}": str(value) for key, value in settings.items()})
