"""`axisfold verify`."""

import json
import math
from collections import Counter
from typing import Annotated, Any

import typer

from axisfold.cli.dimensions import parse_dims
from axisfold.cli.models import (
    NODE_HEADINGS,
    DimsOption,
    InputsOption,
    JsonOption,
    ModelArgument,
    node_cells,
    node_json,
    read_inputs,
)
from axisfold.cli.options import DeviceOption, ProfileOption, open_device
from axisfold.cli.terminal import plain, say, show_table, working_on
from axisfold.errors import Error
from axisfold.frontends.models import format_of, observe
from axisfold.frontends.verification import Comparison, compare


def verify(
    model: ModelArgument,
    inputs: InputsOption = None,
    dim: DimsOption = None,
    device: DeviceOption = None,
    profile: ProfileOption = None,
    fused: Annotated[
        bool, typer.Option("--fused", help="Fail if a softmax, a norm or the like differs, too.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a model in its own runtime, give each reduction's input to axisfold, and compare.

    It fails if axisfold is wrong, or if a plain reduction differs.

    Example: axisfold verify model.onnx --input pixels=photo.npy
    """
    runtime, dims, feeds = format_of(model).runtime, parse_dims(dim), read_inputs(inputs)
    target = open_device(device, profile)
    with working_on(f"verifying {model}"):
        observations = observe(model, feeds, dims, fused=True)
        comparisons = [compare(seen, target) for seen in observations]
    counts = Counter(each.status for each in comparisons)
    if as_json:
        report = {"model": str(model), "device": target.name, "runtime": runtime}
        say(json.dumps(report | {"nodes": [_as_json(each) for each in comparisons]}, indent=1))
    elif not comparisons:
        say(f"{plain(model)} has no reductions.")
    else:
        headings = [*NODE_HEADINGS, "difference", "result"]
        show_table(headings, map(_row, comparisons), numeric=["difference"])
        skipped = f" {counts['refused']} could not be compared." if counts["refused"] else ""
        say(
            f"\n{counts['same']} of {len(comparisons)} reductions on {target.name} "
            f"match {runtime}.{skipped}"
        )
        if excused := sum(each.fails(True) and not each.fails(fused) for each in comparisons):
            say(f"In {excused}, only {runtime} is off the reference. --fused makes that a failure.")
    if failures := sum(each.fails(fused) for each in comparisons):
        raise Error(f"{failures} of {len(comparisons)} reductions do not match {runtime}")
    if fused and observations and all(seen.obstacle for seen in observations):
        raise Error(f"{runtime} reached none of the reductions")


def _row(each: Comparison) -> list[str]:
    difference = "-" if each.difference is None else f"{each.difference:.3g}"
    result = f"{each.status}: {each.detail}" if each.detail else each.status
    return [*node_cells(each.node), difference, result]


def _as_json(each: Comparison) -> dict[str, Any]:
    is_finite = each.difference is not None and math.isfinite(each.difference)  # JSON has no inf
    difference = each.difference if is_finite else None
    return node_json(each.node) | {
        "status": each.status,
        "difference": difference,
        "detail": each.detail or None,
    }
