"""`axisfold optimize`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from axisfold.cli.dimensions import parse_dims
from axisfold.cli.files.models import check_destination, save_model
from axisfold.cli.models import DimsOption, InputsOption, JsonOption, read_inputs
from axisfold.cli.terminal import plain, say, show_table, working_on
from axisfold.frontends import models
from axisfold.frontends.optimizing import MismatchError, Optimized

MODEL_HELP = "An .onnx or .pt2 file. Loading a .pt2 can run code: open only one you trust."


def optimize(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Where to write the new model.")
    ],
    inputs: InputsOption = None,
    dim: DimsOption = None,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Write it without running either model.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Rewrite a model's reductions, in standard operators, for its own GPU runtime.

    It repairs those that the runtime gets wrong or refuses, and splits those that it runs very
    slowly. Both models are run on the CPU first, and a mismatch writes nothing. Open extents stay
    open: --dim and --input give the sizes to check and to plan for.

    Example: axisfold optimize model.onnx -o better.onnx --dim batch=1
    """
    runtime, dims, feeds = models.format_of(model).gpu_runtime, parse_dims(dim), read_inputs(inputs)
    check_destination(model, output)
    with working_on(f"optimizing {model}"):
        try:
            optimized = models.optimize(model, feeds, dims, check=not no_check)
        except MismatchError as error:
            raise MismatchError(f"{error}; nothing was written") from error
        copied = save_model(optimized, model, output)
    if as_json:
        report = {
            "model": str(model),
            "output": str(output),
            "runtime": runtime,
            "changes": [asdict(each) for each in optimized.changes],
            "check": optimized.agreement,
            "data_files": list(optimized.data_files),
        }
        say(json.dumps(report, indent=1))
        return
    _show_changes(optimized, runtime)
    say(optimized.agreement or "The models were not run.")
    say(f"Wrote {plain(output)}.")
    if files := optimized.data_files:
        listed = plain(files[0]) + (f" and {len(files) - 1} more" if files[1:] else "")
        say(f"Its weights are in {listed}, {'copied' if copied else 'already'} beside it.")


def _show_changes(optimized: Optimized, runtime: str) -> None:
    rows = [
        (each.node, each.kind, each.action or "none", each.reason) for each in optimized.changes
    ]
    if rows:
        show_table(["node", "op", "change", "reason"], rows)
        say()
    count = sum(bool(each.action) for each in optimized.changes)
    say(f"{count or 'No'} change{'s' * (count != 1)} for {runtime}.")
