"""Reads and writes the YAML of Prometheus and Alertmanager, with every scalar as the text that was typed.

PyYAML's own guesses would turn the time 17:00 into 1020, and the label `rack: 010` into 8.
"""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from gpuwarden import configfile
from gpuwarden.errors import ConfigError


class _Dumper(yaml.SafeDumper):
    """Leaves text unquoted unless it would read as null. The programs know which settings are numbers or flags."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def ignore_aliases(self, data: object) -> bool:
        return True


def read(file: Path) -> dict[str, Any]:
    return _section(configfile.load(str(file)))


def dump(config: object) -> str:
    return yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _section(setting: configfile.Setting) -> dict[str, Any]:
    return {key: _value(value) for key, value in setting.section().items() if not value.empty}


def _value(setting: configfile.Setting) -> Any:
    if (items := setting.items()) != [setting]:
        return [_value(item) for item in items if not item.empty]
    try:
        return setting.text()
    except ConfigError:
        return _section(setting)
