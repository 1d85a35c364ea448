"""Passing over a driver or device that fails as it is examined, so that it hides no other."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from axisfold.errors import Error

_notes: ContextVar[list[str]] = ContextVar("notes")


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


@contextmanager
def skipping(subject: str) -> Iterator[None]:
    """Any failure ends the block and is noted. Odd drivers make bindings raise all kinds."""
    try:
        yield
    except Exception as error:
        _notes.get([]).append(f"{subject} was skipped ({cause_of(error)})")


@contextmanager
def noting_skips() -> Iterator[list[str]]:
    """A list that fills with what is skipped in the block, and why."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
