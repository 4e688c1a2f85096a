"""`gpuwarden init`: writes the shipped files into a folder, and on a rerun refreshes those that nobody has edited."""

import argparse
import hashlib
import json
import os
import re
from collections import defaultdict
from pathlib import Path

from gpuwarden import shipped
from gpuwarden.commands.arguments import option_type
from gpuwarden.errors import ConfigError
from gpuwarden.text import printable

RECORD = ".gpuwarden-init.json"

_NEXT_STEPS = """
Next, in {folder}:
  prometheus.yml     list your GPU hosts, and start Prometheus with it
  alertmanager.yml   replace the addresses under .invalid, and start Alertmanager with it
  grafana/           point Grafana's GF_PATHS_PROVISIONING at grafana/provisioning, or import dashboards/*.json
  policy.yml         set your limits, and copy it to /etc/gpuwarden/policy.yml on each GPU host"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=option_type(_parse_folder), help="created if it is missing")
    parser.add_argument(
        "--runbook-url",
        metavar="URL",
        type=option_type(_parse_url),
        help="where you publish DIR/runbooks, for messages to link to (default: as last time, else no link)",
    )


def main(options: argparse.Namespace) -> int:
    folder: Path = options.folder
    try:
        last_url, digests = _read_record(folder / RECORD)
        first_time = not digests
        url = options.runbook_url or last_url
        files = shipped.site_files(folder, url)
        folder.mkdir(parents=True, exist_ok=True)
        outcomes = defaultdict(list)
        try:
            for name in sorted(files.keys() | digests.keys()):
                outcomes[_refresh(folder, name, files.get(name), digests)].append(name)
        finally:
            shipped.write(folder / RECORD, json.dumps({"runbook_url": url, "sha256": digests}, indent=1) + "\n")
    except OSError as error:
        raise ConfigError(printable(f"{error.filename or folder}: {error.strerror}")) from None
    _report(printable(str(folder)), outcomes, first_time)
    return 0


def _refresh(folder: Path, name: str, text: str | None, digests: dict[str, str]) -> str:
    """Bring one file up to date, unless it is edited, and say what became of it. No `text`: it is no longer shipped."""
    path, written = folder / name, digests.get(name)
    found = _digest(path.read_bytes()) if path.is_file() else None
    wanted = None if text is None else _digest(shipped.encode(text))
    if found == wanted:
        outcome = "current" if wanted else "gone"
    elif path.is_symlink() or (path.exists() and (found is None or found != written)):
        return "kept" if wanted == written else "behind"
    elif text is None:
        path.unlink()
        outcome = "removed"
    else:
        shipped.write(path, text)
        outcome = "updated" if found else "written"
    if wanted:
        digests[name] = wanted
    else:
        del digests[name]
    return outcome


def _report(folder: str, outcomes: dict[str, list[str]], first_time: bool) -> None:
    lines = {
        "written": "wrote {}",
        "updated": "updated {}",
        "removed": "removed {}, which is no longer shipped",
        "kept": "kept {}, which you have edited",
        "behind": "kept {}, which is your own and lacks the latest shipped changes",
    }
    for outcome, line in lines.items():
        if not (first_time and outcome == "written"):
            for name in outcomes[outcome]:
                print(line.format(printable(name)))
    written, kept = len(outcomes["written"] + outcomes["updated"]), len(outcomes["kept"] + outcomes["behind"])
    print(f"{folder}: {written} written, {len(outcomes['current'])} up to date, {kept} kept")
    if outcomes["behind"]:
        print("To compare, run `gpuwarden init` on a new folder. To take the shipped file, delete yours and rerun.")
    if first_time:
        print(_NEXT_STEPS.format(folder=folder))


def _read_record(path: Path) -> tuple[str | None, dict[str, str]]:
    """The runbook URL of the last run, and the digest of each file as it was written."""
    if not path.exists():
        return None, {}
    try:
        record = json.loads(path.read_bytes())
        url, digests = record["runbook_url"], dict(record["sha256"])
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in digests):
            raise ValueError("a file outside the folder")
        return url and _parse_url(url), digests
    except (ValueError, KeyError, TypeError):
        advice = "delete it, and every file that differs from the shipped one will count as edited"
        raise ConfigError(printable(f"{path}: damaged; {advice}")) from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parse_folder(text: str) -> Path:
    if not text:
        raise ConfigError("is empty; for the current folder, write `.`")
    if os.path.exists(text) and not os.path.isdir(text):
        raise ConfigError(f"{text!r} is not a folder")
    return Path(text)


def _parse_url(text: str) -> str:
    # It goes into YAML and then into a Go template, so quotes, braces and spaces have to be percent-encoded.
    if not re.fullmatch(r"(https?://(?!/)|file:///)[\w.~:/@%+=,;!$&()\[\]-]+", text, re.IGNORECASE):
        raise ConfigError(f"{text!r} is not an http, https or file URL of a folder, without spaces, `?` or `#`")
    return text
