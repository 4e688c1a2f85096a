"""Files that need care: one that another program is reading, and one that holds a secret."""

import os
from contextlib import suppress

from gpuwarden.errors import ConfigError
from gpuwarden.text import printable

_LONGEST_SECRET = 2**16


def replace(path: str | os.PathLike[str], text: str, mode: int | None = None) -> None:
    """In one step, so that neither a reader nor a full disk meets half of it. A `mode` overrides the umask."""
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.draft")
    with suppress(FileNotFoundError):
        os.unlink(draft)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666), "wb") as file:
        if mode:
            os.fchmod(file.fileno(), mode)
        file.write(encode(text))
    os.replace(draft, path)


def publish(path: str, text: str) -> None:
    """Replace a file that every user of the host must be able to read."""
    if not os.path.isdir(folder := os.path.dirname(path)):
        os.makedirs(folder, exist_ok=True)
        os.chmod(folder, 0o755)
    replace(path, text, mode=0o644)


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")  # a folder's name need not be UTF-8


def read_secret(path: str) -> str:
    """The file's one line. No message repeats it."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_SECRET + 1)
    except OSError as error:
        raise ConfigError(printable(f"{path}: {error.strerror}")) from None
    except UnicodeError:
        raise ConfigError(printable(f"{path}: not UTF-8 text")) from None
    secret = "\n".join(line for line in text.split("\n") if line.strip())
    if not secret or not secret.isprintable() or len(text) > _LONGEST_SECRET:
        raise ConfigError(printable(f"{path}: must hold the secret alone, on one line of at most 64 KiB"))
    return secret
