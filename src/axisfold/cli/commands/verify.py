"""`axisfold verify`."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from axisfold.cli.files.reading import read_array
from axisfold.cli.models import (
    NODE_HEADINGS,
    DimsOption,
    JsonOption,
    ModelArgument,
    node_cells,
    node_json,
    parse_dims,
)
from axisfold.cli.options import DeviceOption, ProfileOption, open_device, option
from axisfold.cli.terminal import plain, say, show_table, working_on
from axisfold.errors import Error, InvalidValueError
from axisfold.frontends.models import format_of, observe
from axisfold.frontends.verification import Comparison, compare
from axisfold.tensors.values import Values


def verify(
    model: ModelArgument,
    inputs: Annotated[
        list[str] | None,
        option("--input", "NAME=FILE.npy", "An input's values. Default: random. May repeat."),
    ] = None,
    dim: DimsOption = None,
    device: DeviceOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a model in its own runtime, give each reduction's input to axisfold, and compare.

    It fails if any result differs.

    Example: axisfold verify model.onnx --input pixels=photo.npy
    """
    runtime, dims, feeds = format_of(model).runtime, parse_dims(dim), _read_inputs(inputs or [])
    target = open_device(device, profile)
    with working_on(f"verifying {model}"):
        comparisons = [compare(seen, target) for seen in observe(model, feeds, dims)]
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
    if failures := counts["differs"] + counts["wrong"]:
        raise Error(f"{failures} of {len(comparisons)} reductions do not match {runtime}")


def _read_inputs(texts: Sequence[str]) -> dict[str, Values]:
    feeds = {}
    for text in texts:
        name, _, file = text.partition("=")
        if not (name and file):
            raise InvalidValueError(f"--input takes NAME=FILE.npy, not {text!r}")
        feeds[name] = read_array(Path(file).expanduser())
    return feeds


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
