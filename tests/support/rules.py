"""The shipped rules."""

import json
import subprocess

import yaml

from gpuwarden.stack.backfill import values_by_series
from support.tools import ROOT, tool

FILES = [ROOT / "rules/recording.yml", ROOT / "rules/alerts.yml"]
GROUPS = [group for file in FILES for group in yaml.safe_load(file.read_text())["groups"]]
RULES = {rule.get("record") or rule["alert"]: rule for group in GROUPS for rule in group["rules"]}
ALERTS = {name: rule for name, rule in RULES.items() if "alert" in rule}


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def check_history(folder, pages, cases, site_files=()):
    """Run the rules over one host's pages, by minute. A case is a `group` query, a minute, and the labels expected."""
    pages = {minute: page + b"up 1\n" for minute, page in pages.items()}
    inputs = [
        {"series": name, "values": " ".join(str(values.get(minute, "stale")) for minute in range(max(pages) + 1))}
        for name, values in values_by_series(pages).items()
    ]
    tests = [
        {
            "expr": query,
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": _selector(labels), "value": 1} for labels in expected],
        }
        for query, minute, expected in cases
    ]
    suite = {
        "rule_files": list(map(str, [*FILES, *site_files])),
        "group_eval_order": [group["name"] for group in GROUPS],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": tests}],
    }
    (folder / "test.yml").write_text(json.dumps(suite))
    succeeds(tool("promtool"), "test", "rules", folder / "test.yml")


def _selector(labels):
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"
