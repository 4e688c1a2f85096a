"""A site's folder: writes the shipped files into it, and on a rerun refreshes those that nobody has edited."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from gpuwarden import files, shipped
from gpuwarden.errors import ConfigError
from gpuwarden.stack import channels, targets
from gpuwarden.stack.options import PARSERS, Options
from gpuwarden.text import printable

RECORD = ".gpuwarden-init.json"
_VERSION = 2  # version 1 had neither `version` nor `options`


class Site:
    """`given` holds the options of this run. An empty one is forgotten, and the rest are as last time."""

    def __init__(self, folder: Path, given: Mapping[str, str]) -> None:
        self.folder, self.given = folder, given
        remembered, self._digests = _read_record(folder / RECORD)
        self.is_new = not self._digests
        self._set = {name: text for name, text in {**remembered, **given}.items() if text}
        self.options = Options(**{name: text for name, text in self._set.items() if name in Options._fields})
        self.options.check()
        self.edited: set[str] = set()

    def refresh(self) -> dict[str, list[str]]:
        """Bring the files up to date, and return their names by what became of them."""
        texts = shipped.site_files(self.folder, self.options.runbook_url)
        for part in targets, channels:
            texts[part.FILE] = part.file_text(texts[part.FILE], self.options)
        outcomes = defaultdict(list)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                for name in sorted(texts.keys() | self._digests.keys()):
                    outcomes[self._refresh(name, texts.get(name))].append(name)
            finally:
                self._write_record()
        except OSError as error:
            raise ConfigError(printable(f"{error.filename or self.folder}: {error.strerror}")) from None
        self.edited = {*outcomes["kept"], *outcomes["behind"]}
        return outcomes

    def additions(self, file: str) -> Options:
        """What to add to a file as it is read. A remembered option adds nothing, since an edit may have removed it."""
        given = any(self.given.get(name) for name in options_in(file))
        return self.options if given else Options()

    def _refresh(self, name: str, text: str | None) -> str:
        """No `text`: the file is no longer shipped."""
        path, written = self.folder / name, self._digests.get(name)
        found = _digest(path.read_bytes()) if path.is_file() else None
        wanted = None if text is None else _digest(files.encode(text))
        if found == wanted:
            outcome = "current" if wanted else "gone"
        elif path.is_symlink() or (path.exists() and (found is None or found != written)):
            return "kept" if wanted == written else "behind"
        elif text is None:
            path.unlink()
            outcome = "removed"
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files.encode(text))  # in place, which keeps its owner and mode
            outcome = "updated" if found else "written"
        if wanted:
            self._digests[name] = wanted
        else:
            del self._digests[name]
        return outcome

    def _write_record(self) -> None:
        options = dict(self._set)
        record = {"version": _VERSION, "runbook_url": options.pop("runbook_url", None), "options": options}
        files.replace(self.folder / RECORD, json.dumps(record | {"sha256": self._digests}, indent=1) + "\n")


def options_in(file: str) -> list[str]:
    """The options that are written into this file."""
    prefixes = {targets.FILE: ("hosts",), channels.FILE: ("slack_", "smtp_", "mail_")}.get(file, ())
    return [name for name in Options._fields if name.startswith(prefixes)]


def _read_record(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The options of the last run, and the digest of each file as it was written."""
    if not path.exists():
        return {}, {}
    try:
        record = json.loads(path.read_bytes())
        if not (newer := record.get("version", 1) > _VERSION):
            digests = dict(record["sha256"])
            if any(Path(name).is_absolute() or ".." in Path(name).parts for name in digests):
                raise ValueError("a file outside the folder")
            options = record.get("options", {}) | {"runbook_url": record["runbook_url"]}
            options = {name: PARSERS.get(name, str)(text) for name, text in options.items() if text}
    except OSError as error:
        raise ConfigError(printable(f"{path}: {error.strerror}")) from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        advice = "delete it and give your options again; every file that differs will then count as edited"
        raise ConfigError(printable(f"{path}: damaged; {advice}")) from None
    if newer:
        raise ConfigError(printable(f"{path}: written by a newer gpuwarden"))
    return options, digests


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
