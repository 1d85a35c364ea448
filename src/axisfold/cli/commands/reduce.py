"""`axisfold reduce`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import axisfold as af
from axisfold.api import dispatch
from axisfold.api.counts import own_length, own_range
from axisfold.cli.files.contents import Stored
from axisfold.cli.files.reading import FORMATS
from axisfold.cli.files.saving import check_holds, check_output, save
from axisfold.cli.inputs import Keys, read_input, read_operand
from axisfold.cli.options import OP_HELP, DeviceOption, open_device, option
from axisfold.cli.parsing import parse_shape
from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import plain, say, working_on
from axisfold.engine.memory.capacity import check_host_holds
from axisfold.engine.verify.checking import Checker
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import WHERE, X
from axisfold.operations.task import Task
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: A larger result is printed with its middle left out.
MAX_VALUES_SHOWN = 256
RESULT_NAMES = {"top_k": ("values", "indices")}


def reduce(
    op: Annotated[str, typer.Argument(metavar="OP", help=f"{OP_HELP} Several, as min,max.")],
    reduction: Reduction,
    keys: Keys,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help=f"A {FORMATS}."),
    ] = None,
    random: Annotated[
        str | None, option("--random", "SHAPE", "Reduce seeded random values instead of a file.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of --random.")] = 0,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="Save as .npy, .npz, .safetensors, .tif, .png, .h5 or .zarr.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an HDF5 file or a Zarr store that exists.")
    ] = False,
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
    if keys.key is not None and file is None:
        raise InvalidValueError("--key names an array in a file; it does not go with --random")
    ops = list(dict.fromkeys(each.strip() for each in op.split(",")))
    names = [name for each in ops for name in RESULT_NAMES.get(each, (each,))]
    if output is not None:
        sources = (file, *(each.text for each in reduction.operands))
        check_output(output, force, map(Path, filter(None, sources)))
    chosen = open_device(device, reduction.profile)
    with ExitStack() as files:
        stored = _opened(file, keys, reduction, files)
        shape = stored[X].shape if random is None else parse_shape(random)
        # Bins that follow the data take a pass to find, so all else is checked with stand-ins.
        checked = reduction if file is None else _with_any_bins(ops, reduction)
        problem = checked.problem(ops, shape, chosen.limits, stored)
        check_host_holds(problem.results[0], "a result")
        if output is not None:
            check_holds(output, dict(zip(names, problem.results, strict=True)))
        if random is not None:
            drawn = zip(problem.inputs, random_inputs(problem, seed), strict=True)
            stored = {each.name: values for each, values in drawn} | stored
        with working_on(f"Reducing on {chosen.name}"):
            found = {} if checked is reduction else _own_bins(ops, stored, chosen)
            problem = checked.problem(ops, shape, chosen.limits, stored, **found)
            inputs = [stored[each.name] for each in problem.inputs]
            options = reduction.keywords() | found | {"device": chosen}
            results = _run(ops, problem, inputs, reduction.axes(ops), options)
        passed = _checked(problem, inputs, results, chosen) if check else None

    over = f" over axes {problem.settings['axes']}" if "axes" in problem.settings else ""
    gives = ", ".join(f"{each.dtype.name} {each.shape}" for each in results)
    say(f"{', '.join(ops)} of {inputs[0].dtype.name} {shape}{over} on {chosen.name}: {gives}")
    if "range" in found:
        say("bins from {!s} to {!s}".format(*found["range"]))
    named = dict(zip(names, results, strict=True))
    if output is None:
        for name, each in named.items():
            label = f"{name}: " * (len(named) > 1)
            say(
                label
                + np.array2string(each, threshold=MAX_VALUES_SHOWN, separator=", ", prefix=label)
            )
    else:
        save(output, named)
        say(f"saved {plain(output)}")
    if passed:
        say(f"check passed: {passed}")


def _opened(
    file: Path | None, keys: Keys, reduction: Reduction, files: ExitStack
) -> dict[str, Stored]:
    """The inputs that come from files, by name."""
    stored = {} if file is None else {X: read_input(file, keys.key, reduction.dtype, files)}
    for operand in reduction.operands:
        if (values := read_operand(operand, keys.of(operand), file, files)) is not None:
            stored[operand.name] = values
    return stored


def _with_any_bins(ops: list[str], reduction: Reduction) -> Reduction:
    if ops == ["histogram"] and reduction.lacks_edges:
        return replace(reduction, range="0, 1")
    if ops == ["bincount"] and reduction.length is None:
        return replace(reduction, length="1")
    return reduction


def _own_bins(ops: list[str], stored: dict[str, Stored], device: af.Device) -> dict[str, Any]:
    options = {"where": stored.get(WHERE), "device": device}
    if ops == ["bincount"]:
        return {"length": own_length(stored[X], **options)}
    return {"range": own_range(stored[X], **options)}


def _run(
    ops: list[str], problem: Task, inputs: list[Stored], axis: Any, options: dict[str, Any]
) -> list[Values]:
    device = options["device"]
    # Plain arrays stay on the host, from where they stream if they are too large to upload.
    is_plain = "out_layout" not in options and not any(
        each.tensor.layout or each.tensor.quant for each in problem.inputs
    )
    given = {
        each.name: values if is_plain else _uploaded(np.asarray(values), each.tensor, device)
        for each, values in zip(problem.inputs, inputs, strict=True)
    }
    results = dispatch.reduce(tuple(ops), given.pop(X), axis, options | given)
    return list(map(np.asarray, results))


def _checked(problem: Task, inputs: list[Stored], results: list[Values], device: af.Device) -> str:
    with working_on("Checking against float64"):
        verdict = Checker(problem, *map(np.asarray, inputs)).judge(results)
    if not verdict.correct:
        raise af.DeviceError(f"on {device.name}, {verdict.message}")
    return verdict.message


def _uploaded(values: Values, tensor: Tensor, device: af.Device) -> af.Array:
    return af.asarray(values, device=device, layout=tensor.layout_name, quant=tensor.quant)
