"""Where axisfold keeps files between runs, and how it writes them."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

import platformdirs

CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """`AXISFOLD_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("AXISFOLD_CACHE_DIR") or platformdirs.user_cache_dir("axisfold"))


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file, and make its folder. Readers see the old contents or the new, never a part.

    Raises `OSError`, and then leaves no file behind.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not `tempfile`, whose files ignore the umask and are private to their owner.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class CachedCode:
    """One compiled kernel on disk: its SHA-256, then itself. Drivers crash on damaged code."""

    def __init__(self, folder: str, key: bytes) -> None:
        self._path = cache_folder() / folder / hashlib.sha256(key).hexdigest()

    def load(self) -> bytes | None:
        try:
            stored = self._path.read_bytes()
        except OSError:
            return None
        checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        return code if hashlib.sha256(code).digest() == checksum else None

    def save(self, code: bytes) -> None:
        with contextlib.suppress(OSError):  # the cache only saves time
            write_atomically(self._path, hashlib.sha256(code).digest() + code)
