"""Files that are either whole or untouched, and streams, which cannot be."""

import errno
import io
import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from axisfold.cli.terminal import reserve_stdout
from axisfold.errors import InvalidValueError


def check_writable(path: Path, as_folder: bool = False) -> None:
    """Raise now, rather than after long work, if `path` cannot be written.

    If it is standard output, the command's own lines go to standard error from here on.
    """
    if _is_stdout(path):
        reserve_stdout()
        return
    folder = path.resolve().parent
    if path.is_dir() and not as_folder:
        raise InvalidValueError(f"cannot write {path}: it is a folder; name a file")
    if path.is_file() and as_folder:
        raise InvalidValueError(f"cannot write {path}: it is a file; name a folder")
    if not folder.is_dir():
        raise InvalidValueError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise InvalidValueError(f"cannot write {path}: {os.strerror(errno.EACCES)}")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only if the block ends well."""
    is_stdout = _is_stdout(path)
    if is_stdout or (path.exists() and not path.is_file()):
        # A pipe or a device must be written to, never replaced. Standard output is not opened
        # again, which would truncate a file that the shell appends to.
        with open(os.dup(sys.stdout.fileno()) if is_stdout else path, "wb") as stream:
            yield cast(IO[bytes], _Unseekable(stream))
        return
    with _drafting(path) as (target, draft):
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Likewise, a new folder. No system call swaps two, so the old one steps aside first."""
    with _drafting(path) as (target, draft):
        draft.mkdir()
        yield draft
        old = draft.with_suffix(".old")
        try:
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(old, ignore_errors=True)


@contextmanager
def _drafting(path: Path) -> Iterator[tuple[Path, Path]]:
    """The real path, and a free one beside it, where nothing is left afterwards."""
    target = path.resolve()
    draft = target.with_name(f".axisfold-{secrets.token_hex(8)}.tmp")
    try:
        yield target, draft
    except OSError as error:
        raise InvalidValueError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def write_json(path: Path, document: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1).encode() + b"\n")


def _is_stdout(path: Path) -> bool:
    try:
        status = path.stat()
        is_discarded = os.path.samestat(status, os.stat(os.devnull))
        return os.path.samestat(status, os.fstat(sys.stdout.fileno())) and not is_discarded
    except (OSError, ValueError):  # no such file, or a stream with no descriptor
        return False


class _Unseekable(io.RawIOBase):
    """Hides the descriptor. Given one, NumPy asks for its position, which a pipe does not have."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self._stream.write(data)
