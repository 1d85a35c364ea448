"""`axisfold describe`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import axisfold as af
from axisfold.cli.files.contents import Contents, UnsupportedArrayError
from axisfold.cli.files.reading import FORMATS, open_arrays
from axisfold.cli.inputs import converted
from axisfold.cli.options import DeviceOption, KeyOption, open_device, option
from axisfold.cli.parsing import parse_axis_options
from axisfold.cli.summary import Summary, summarize
from axisfold.cli.summary_views import Summaries, as_json, show_one, show_rows
from axisfold.cli.terminal import plain, say, working_on
from axisfold.errors import AxisError, InvalidValueError, UnsupportedError
from axisfold.tensors.axes import as_axes


def describe(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=f"A {FORMATS}.")],
    key: KeyOption = None,
    axis: Annotated[
        list[str] | None,
        option("--axis", "AXES", "The axes to reduce, such as 0,1 for a row for each channel."),
    ] = None,
    dtype: Annotated[
        str | None, option("--dtype", "DTYPE", "Convert the values to this first.")
    ] = None,
    wants_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
    device: DeviceOption = None,
) -> None:
    """Print the range, moments, percentiles and histogram of each array in a file.

    NaN and infinities are counted, and left out of all the rest.

    Example: axisfold describe model.safetensors
    """
    axes = parse_axis_options(axis) if axis else None
    with ExitStack() as files:
        contents = open_arrays(file, key, files)
        summaries = _summaries(file, contents, axes, dtype, open_device(device))
    found = [each for each in summaries.values() if isinstance(each, Summary)]
    if not found:
        name, reason = next(iter(summaries.items()))
        raise InvalidValueError(f"no array of {file} can be described; {name!r}: {reason}")
    if wants_json:
        say(json.dumps([as_json(*each) for each in summaries.items()]))
        return
    if len(summaries) == 1 and not found[0].nan.shape:
        show_one(found[0])
    else:
        show_rows(summaries)
    for name, reason in summaries.items():
        if isinstance(reason, str):
            say(plain(f"skipped {name}: {reason}"))


def _summaries(
    file: Path,
    contents: Contents,
    axes: tuple[int, ...] | None,
    dtype: str | None,
    device: af.Device,
) -> Summaries:
    summaries: dict[str | None, Summary | str] = {}
    with working_on(
        f"Describing {file.name}", len(contents) if len(contents) > 1 else None
    ) as advance:
        for name, opener in contents.items():
            try:
                x = converted(opener(), dtype, file, "--dtype")
                summaries[name] = summarize(x, tuple(sorted(as_axes(axes, len(x.shape)))), device)
            except (UnsupportedArrayError, UnsupportedError, AxisError) as error:
                if len(contents) == 1:
                    raise
                summaries[name] = str(error)
            advance(1)
    return summaries
