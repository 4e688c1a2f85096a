"""A view as JSON."""

import json


def as_json(view: object) -> str:
    return json.dumps(_plain(view), indent=2)


def _plain(value: object) -> object:
    """`json` would write a named tuple as a list."""
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
