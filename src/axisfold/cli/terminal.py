"""All that the commands print. Text stays text: no markup, and no control characters."""

import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from axisfold.engine.run.progress import progress_line

#: Controls, invisible formatting such as right-to-left marks, surrogates and line separators.
UNPRINTABLE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
#: A table in a pipe or a file keeps each row on one line.
UNLIMITED_WIDTH = 10_000

_reserved: TextIO | None = None


def reserve_stdout() -> None:
    """Standard output now carries a saved file, so text for people goes to standard error."""
    global _reserved
    _reserved = sys.stdout


def plain(text: object) -> str:
    """One line, with escapes in place of whatever a terminal would act on."""
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in UNPRINTABLE_CATEGORIES
        else character
        for character in str(text)
    )


def say(text: object = "") -> None:
    """Print to standard output. Line breaks are kept, so pass users' names through `plain`."""
    _write(_text_stream(), "\n".join(plain(line) for line in str(text).split("\n")))


def complain(text: object) -> None:
    """Print one line to standard error."""
    _write(sys.stderr, plain(text))


def show_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    numeric: Collection[str] = (),
    folds: bool = True,
) -> None:
    """Print aligned columns. Those whose headings are in `numeric` align right.

    With `folds`, cells break into lines where the terminal is too narrow.
    """
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(
            Text(heading), justify="right" if heading in numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    stream = _text_stream()
    console = Console(file=stream, width=None if folds and stream.isatty() else UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    _write(stream, "\n".join(line.rstrip() for line in captured.get().splitlines()))


def working_on(
    subject: str, total: int | None = None
) -> AbstractContextManager[Callable[[int], None]]:
    """Show a progress line meanwhile, on a terminal only."""
    return progress_line(plain(subject), total)


def can_show(text: str) -> bool:
    """Whether the output's encoding has these characters."""
    encoding = _text_stream().encoding or "utf-8"
    return text.encode(encoding, "replace").decode(encoding) == text


def _text_stream() -> TextIO:
    return sys.stderr if sys.stdout is _reserved else sys.stdout


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
