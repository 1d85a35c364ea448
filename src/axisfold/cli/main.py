"""The entry point: lists the commands, and turns every failure into one message."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated, Protocol, runtime_checkable

import typer

from axisfold.cli.commands.bench import bench
from axisfold.cli.commands.describe import describe
from axisfold.cli.commands.devices import devices
from axisfold.cli.commands.explain import explain
from axisfold.cli.commands.export import export
from axisfold.cli.commands.inspect import inspect
from axisfold.cli.commands.optimize import optimize
from axisfold.cli.commands.reduce import reduce
from axisfold.cli.commands.tune import tune
from axisfold.cli.commands.verify import verify
from axisfold.cli.option_groups import with_groups_expanded
from axisfold.cli.terminal import complain, say
from axisfold.errors import Error

FAILED = 1
INTERRUPTED = 130
DEBUG_VARIABLE = "AXISFOLD_DEBUG"

COMMANDS = (devices, reduce, describe, explain, bench, tune, export, inspect, verify, optimize)

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command()(with_groups_expanded(command))


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Reduce tensors over any axes on any GPU: Vulkan, WebGPU, OpenCL or OpenGL.

    Try: axisfold reduce mean --random 1x2048x7x7 --axis 2,3 --check
    """
    if version:
        say(f"axisfold {metadata.version('axisfold')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())


@runtime_checkable
class UsageError(Protocol):
    """What the argument parser raises. Its class moves between typer's releases."""

    exit_code: int

    def format_message(self) -> str: ...


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            status = app(arguments, prog_name="axisfold", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        complain(f"error: {_describe(error)}")
        return error.exit_code if isinstance(error, UsageError) else FAILED


def _describe(error: Exception) -> str:
    if isinstance(error, UsageError):
        return f"{error.format_message()} (see --help)"
    if isinstance(error, Error):
        return str(error)
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        return f"{error.filename}: {reason}" if error.filename else reason
    if isinstance(error, MemoryError):
        return f"out of host memory; use a smaller array. {error}".strip()
    return f"unexpected {type(error).__name__}: {error} (set {DEBUG_VARIABLE}=1 for the traceback)"
