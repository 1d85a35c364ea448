"""What the commands that read a model share: their options, and how they show a node."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from axisfold.cli.files.reading import read_array
from axisfold.cli.options import option
from axisfold.errors import InvalidValueError
from axisfold.frontends.node import Node
from axisfold.tensors.values import Values

ModelArgument = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL",
        help="A .onnx, .tflite or .pt2 file. Loading a .pt2 can run code: open only one you trust.",
    ),
]
DimsOption = Annotated[
    list[str] | None,
    option("--dim", "NAME=N", "Fix an extent that the model leaves open: batch=1. May repeat."),
]
InputsOption = Annotated[
    list[str] | None,
    option(
        "--input", "NAME=FILE.npy", "Values to run the model on; others are random. May repeat."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

NODE_HEADINGS = ("node", "op", "shape", "axes", "dtype")
UNKNOWN = "?"


def read_inputs(texts: Sequence[str] | None) -> dict[str, Values]:
    feeds = {}
    for text in texts or ():
        name, _, file = text.partition("=")
        if not (name and file):
            raise InvalidValueError(f"--input takes NAME=FILE.npy, not {text!r}")
        feeds[name] = read_array(Path(file).expanduser())
    return feeds


def node_cells(node: Node) -> list[str]:
    """One for each of `NODE_HEADINGS`."""
    shape = UNKNOWN if node.shape is None else "x".join(map(str, node.shape)) or "()"
    axes = _axes(node)
    if axes is None:
        listed = UNKNOWN if node.refusal else "all"
    else:
        listed = ",".join(map(str, axes)) or "none"
    dtype = f"{node.dtype or UNKNOWN}{' quantized' if node.quant else ''}"
    return [node.name, node.kind, shape, listed, dtype]


def node_json(node: Node) -> dict[str, Any]:
    return {
        "name": node.name,
        "op": node.kind,
        "shape": node.shape,
        "axes": _axes(node),
        "keepdims": node.keepdims,
        "dtype": node.dtype,
        "quant": vars(node.quant) if node.quant else None,
        "fused": node.is_fused,
        "parts": [each.name for each in node.parts],
    }


def _axes(node: Node) -> tuple[int, ...] | None:
    if node.reduced_axes is None or (node.refusal and node.axes is None):
        return node.axes
    return node.reduced_axes
