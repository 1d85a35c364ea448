"""`axisfold reduce`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import axisfold as af
from axisfold.api import dispatch
from axisfold.cli.files.writing import check_writable, replacing
from axisfold.cli.inputs import Keys, read_input, read_operand
from axisfold.cli.options import DeviceOption, OpArgument, open_device, option
from axisfold.cli.parsing import parse_shape
from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import plain, say, working_on
from axisfold.engine.memory.capacity import check_host_holds
from axisfold.engine.run.progress import shows_progress
from axisfold.engine.verify.checking import Checker
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import X
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: A larger result is printed with its middle left out.
MAX_VALUES_SHOWN = 256
RESULT_NAMES = {"top_k": ("values", "indices")}


def reduce(
    op: OpArgument,
    reduction: Reduction,
    keys: Keys,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A .npy, .npz or .safetensors file."),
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
    if keys.key is not None and file is None:
        raise InvalidValueError("--key names an array in a file; it does not go with --random")
    if output is not None:
        check_writable(output)
    chosen = open_device(device, reduction.profile)
    problem, inputs = _posed(op, reduction, file, keys, random, seed, chosen.limits)
    values, names = inputs[0], RESULT_NAMES.get(op, (op,))
    if output is not None and len(names) > 1 and output.suffix != ".npz":
        raise InvalidValueError(f"{op} gives {' and '.join(names)}; save them as a .npz file")

    results = _run(problem, inputs, reduction, chosen)
    verdict = None
    if check:
        with working_on("Checking against float64"):
            verdict = Checker(problem, *inputs).judge(results)
        if not verdict.correct:
            raise af.DeviceError(f"on {chosen.name}, {verdict.message}")

    over = f" over axes {problem.settings['axes']}" if "axes" in problem.settings else ""
    gives = ", ".join(f"{each.dtype.name} {each.shape}" for each in results)
    say(f"{op} of {values.dtype.name} {values.shape}{over} on {chosen.name}: {gives}")
    if output is None:
        for each in results:
            say(np.array2string(each, threshold=MAX_VALUES_SHOWN, separator=", "))
    else:
        with replacing(output) as saved:
            if len(results) == 1:
                np.save(saved, results[0], allow_pickle=False)
            else:
                np.savez(saved, allow_pickle=False, **dict(zip(names, results, strict=True)))
        say(f"saved {plain(output)}")
    if verdict:
        say(f"check passed: {verdict.message}")


def _posed(
    op: str,
    reduction: Reduction,
    file: Path | None,
    keys: Keys,
    random: str | None,
    seed: int,
    limits: Limits,
) -> tuple[Task, list[Values]]:
    """The problem, and the values of each of its inputs: a file's, or else random ones."""
    files = {} if file is None else {X: read_input(file, keys.key, reduction.dtype)}
    for operand in reduction.operands:
        if (values := read_operand(operand, keys.of(operand), file)) is not None:
            files[operand.name] = values
    shape = files[X].shape if random is None else parse_shape(random)
    problem = reduction.problem([op], shape, limits, files)
    check_host_holds(problem.results[0], "a result")
    names = [each.name for each in problem.inputs]
    drawn = {} if random is None else dict(zip(names, random_inputs(problem, seed), strict=True))
    return problem, [(drawn | files)[name] for name in names]


def _run(
    problem: Task, inputs: list[Values], reduction: Reduction, device: af.Device
) -> list[Values]:
    op = problem.name
    # Plain arrays stay on the host, from where they stream if they are too large to upload.
    is_plain = reduction.out_layout is None and not any(
        each.tensor.layout or each.tensor.quant for each in problem.inputs
    )
    nbytes = sum(values.nbytes for values in inputs)
    has_bar = is_plain and device.api != "numpy" and shows_progress(nbytes)
    with nullcontext() if has_bar else working_on(f"Reducing on {device.name}"):
        given = {
            each.name: values if is_plain else _uploaded(values, each.tensor, device)
            for each, values in zip(problem.inputs, inputs, strict=True)
        }
        options = reduction.keywords() | {"device": device}
        results = dispatch.reduce((op,), given.pop(X), reduction.axes([op]), options | given)
        return list(map(np.asarray, results))


def _uploaded(values: Values, tensor: Tensor, device: af.Device) -> af.Array:
    return af.asarray(values, device=device, layout=tensor.layout_name, quant=tensor.quant)
