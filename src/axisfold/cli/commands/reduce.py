"""`axisfold reduce`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

import axisfold as af
from axisfold.cli.files.reading import read_array
from axisfold.cli.files.writing import check_writable, replacing
from axisfold.cli.options import DeviceOption, OpArgument, Reduction, open_device, option
from axisfold.cli.parsing import parse_quant, parse_shape
from axisfold.cli.terminal import plain, say, working_on
from axisfold.engine.run.progress import shows_progress
from axisfold.engine.verify.checking import Checker
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.errors import DTypeError, InvalidValueError
from axisfold.tensors.dtypes import BFLOAT16, as_dtype
from axisfold.tensors.layouts import BUFFER

#: The .npy format has no name for bfloat16, so NumPy saves it as two raw bytes.
RAW_BFLOAT16 = np.dtype("V2")
#: A larger result is printed with its middle left out.
MAX_VALUES_SHOWN = 256


def reduce(
    op: OpArgument,
    reduction: Reduction,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A .npy, .npz or .safetensors file."),
    ] = None,
    key: Annotated[
        str | None, option("--key", "NAME", "Which array of a .npz or .safetensors file.")
    ] = None,
    random: Annotated[
        str | None, option("--random", "SHAPE", "Reduce seeded random values instead of a file.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of --random.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.npy", help="Save the result.")
    ] = None,
    device: DeviceOption = None,
    check: Annotated[
        bool, typer.Option("--check", help="Compare with NumPy in float64; fail if it differs.")
    ] = False,
) -> None:
    """Reduce an array from a file, and print or save the result.

    Example: axisfold reduce mean features.npy --axis 2,3 -o pooled.npy --check
    """
    if (file is None) == (random is None):
        raise InvalidValueError("give either an input file or --random SHAPE, such as 1x2048x7x7")
    if key is not None and file is None:
        raise InvalidValueError("--key names an array in a file; it does not go with --random")
    if output is not None:
        check_writable(output)
    chosen = open_device(device, reduction.profile)
    if file is None:
        problem = reduction.problem([op], parse_shape(random or ""), chosen.limits)
        values = random_inputs(problem, seed)[0]
    else:
        values = _as_input(read_array(file, key), reduction.dtype, file)
        problem = reduction.problem([op], values.shape, chosen.limits, values.dtype)

    result = _run(op, values, reduction, chosen)
    verdict = None
    if check:
        with working_on("Checking against float64"):
            verdict = Checker(problem, values).judge(result)
        if not verdict.correct:
            raise af.DeviceError(f"on {chosen.name}, {verdict.message}")

    say(
        f"{op} of {values.dtype.name} {values.shape} over axes {problem.axes} "
        f"on {chosen.name}: {result.dtype.name} {result.shape}"
    )
    if output is None:
        say(np.array2string(result, threshold=MAX_VALUES_SHOWN, separator=", "))
    else:
        with replacing(output) as saved:
            np.save(saved, result, allow_pickle=False)
        say(f"saved {plain(output)}")
    if verdict:
        say(f"check passed: {verdict.message}")


def _as_input(values: NDArray[Any], dtype: str | None, file: Path) -> NDArray[Any]:
    """The file's values in the dtype that was asked for."""
    wanted = None if dtype is None else as_dtype(dtype)
    if values.dtype == RAW_BFLOAT16:
        if wanted is not BFLOAT16:
            raise DTypeError(f"{file} holds raw 2-byte values; try --dtype bfloat16")
        return values.view(BFLOAT16.numpy)
    stored = as_dtype(values.dtype)
    if wanted is None or wanted is stored:
        return values
    if not (wanted.is_float or np.can_cast(stored.numpy, wanted.numpy)):
        raise DTypeError(
            f"{file} holds {stored}, which {wanted} cannot hold; --dtype is the input's dtype, "
            "and --out-dtype the result's"
        )
    return values.astype(wanted.numpy)


def _run(op: str, values: NDArray[Any], reduction: Reduction, device: af.Device) -> NDArray[Any]:
    keywords = reduction.keywords() | {"device": device}
    layout, quant = reduction.layout or BUFFER, parse_quant(reduction.quant)
    # A plain array stays on the host, from where it streams if it is too large to upload.
    is_plain = layout == BUFFER and quant is None and reduction.out_layout is None
    has_bar = is_plain and device.api != "numpy" and shows_progress(values.nbytes)
    with nullcontext() if has_bar else working_on(f"Reducing on {device.name}"):
        source = (
            values if is_plain else af.asarray(values, device=device, layout=layout, quant=quant)
        )
        result = getattr(af, op)(source, **keywords)
        return result.numpy() if isinstance(result, af.Array) else np.asarray(result)
