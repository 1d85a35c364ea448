"""The progress bar of a long stream."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from axisfold.planning.device.limits import MIB

GIB = 1024 * MIB
#: Smaller inputs are done before a progress bar could be read.
PROGRESS_BYTES = GIB


def shows_progress(nbytes: int) -> bool:
    return nbytes >= PROGRESS_BYTES and sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def progress_bar(steps: int, nbytes: int) -> Iterator[Callable[[], None]]:
    """A function to call after each step. The bar is on standard error, and leaves no trace."""
    if not shows_progress(nbytes):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(f"Reducing {nbytes / GIB:.1f} GiB", total=steps)
        yield lambda: bar.advance(task)
