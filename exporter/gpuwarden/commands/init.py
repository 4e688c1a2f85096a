"""`gpuwarden init`: writes a site's folder, for servers that you run yourself."""

import argparse
import codecs
from pathlib import Path

from gpuwarden.commands import site_options
from gpuwarden.files import read_secret
from gpuwarden.stack import channels, trial_notification
from gpuwarden.stack.options import Options
from gpuwarden.stack.site import Site
from gpuwarden.stack.terminal import say

EXAMPLES = """
gpuwarden init site --hosts node1,node2 --slack-webhook-file webhook.txt
gpuwarden init site --test-notification
"""


def configure(parser: argparse.ArgumentParser) -> None:
    site_options.configure(parser)


def main(options: argparse.Namespace) -> int:
    site = site_options.open_site(options)
    site_options.refresh(site, if_edited="Make that change by hand.")
    # Alertmanager reads these files itself. Release 0.25 strips white space from a webhook, but not from a password.
    if (file := options.slack_webhook_file) and Path(file).read_bytes().startswith(codecs.BOM_UTF8):
        say(f"For an Alertmanager of your own, save {file} without a byte order mark.")
    if (file := options.smtp_password_file) and Path(file).read_bytes() != read_secret(file).encode():
        say(f"For an Alertmanager of your own, save {file} without a line end or byte order mark.")
    if site.is_new:
        _list_next_steps(site)
    if options.test_notification:
        trial_notification.send(site, Options())
    return 0


def _list_next_steps(site: Site) -> None:
    options = site.options
    hosts = "" if options.hosts else "list your GPU hosts, and "
    addresses = (
        "" if options.slack_webhook_file or options.smtp_server else "replace the addresses under .invalid, and "
    )
    limits = f"copy {options.policy_file} instead" if options.policy_file else "set your limits, and copy it"
    say(
        "",
        f"Next, run `gpuwarden up` on it. Or, for servers of your own, in {site.folder}:",
        f"  prometheus.yml     {hosts}start Prometheus with it",
        f"  {channels.FILE}   {addresses}start Alertmanager with it",
        "  grafana/           point GF_PATHS_PROVISIONING at grafana/provisioning, or import dashboards/*.json",
        f"  policy.yml         {limits} to /etc/gpuwarden/policy.yml on each GPU host",
    )
