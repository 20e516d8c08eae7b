"""Writing a file whole or not at all."""

import os
from pathlib import Path

from .errors import InputError


def write_atomically(path: str | Path, content: str | bytes) -> None:
    target = Path(path).resolve()
    data = content.encode() if isinstance(content, str) else content
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        if target.is_char_device() or target.is_fifo():  # Such as /dev/null, which must not be replaced.
            target.write_bytes(data)
            return
        draft.write_bytes(data)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
