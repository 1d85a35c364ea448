"""The progress bars of long work. They are on standard error, and leave no trace."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from axisfold.planning.device.limits import MIB

GIB = 1024 * MIB
#: Smaller inputs are done before a progress bar could be read.
PROGRESS_BYTES = GIB
#: Under a line that is shown anyway, a shorter pass gets a bar too. One window or block does not.
INNER_PROGRESS_BYTES = 128 * MIB

#: A terminal has room for one live display, so inner work adds its lines to that.
_display: ContextVar[Any] = ContextVar("display", default=None)


@contextmanager
def progress_bar(steps: int, nbytes: int) -> Iterator[Callable[[], None]]:
    """For a pass over so many bytes: a function to call after each step."""
    if nbytes < (PROGRESS_BYTES if _display.get() is None else INNER_PROGRESS_BYTES):
        yield lambda: None
        return
    with progress_line(f"Reducing {nbytes / GIB:.1f} GiB", steps) as advance:
        yield lambda: advance(1)


@contextmanager
def progress_line(subject: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A function that takes how much more is done. With no `total`, it only shows activity."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda _: None
        return
    with ExitStack() as stack:
        if (display := _display.get()) is None:
            display = _new_display()
            stack.callback(_display.reset, _display.set(display))
            task = display.add_task(subject, total=total)
            stack.enter_context(display)
        else:
            task = display.add_task(subject, total=total)
            stack.callback(display.remove_task, task)
        yield lambda done: display.advance(task, done)


def _new_display() -> Any:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    subject, rest = TextColumn("{task.description}", markup=False), Progress.get_default_columns()
    return Progress(
        subject, *rest[1:], console=Console(stderr=True), transient=True, redirect_stdout=False
    )
