"""`axisfold export MODEL`: a bundle for each node, and their index."""

import functools
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Protocol

from axisfold.cli.reduction import Reduction
from axisfold.cli.terminal import complain
from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.export.bundle import Bundle, Files, json_bytes
from axisfold.export.folders import folder_name
from axisfold.extents.symbolic import is_open
from axisfold.frontends.feeds import Dims
from axisfold.frontends.models import bounded_reductions, find_reductions, own_extents
from axisfold.frontends.node import Node
from axisfold.operations.task import Task
from axisfold.tensors.layouts import BUFFER, as_layout
from axisfold.tensors.values import Values

INDEX_FILE = "index.json"
INDEX_FORMAT = "axisfold-index"
#: The options that a model leaves open. It settles all the others itself.
MODEL_OPTIONS = ("layout", "out_layout", "strategy", "profile")


class Destination(Protocol):
    @property
    def profile(self) -> str: ...

    def bundle(self, problem: Task) -> Bundle: ...


def check_model_options(reduction: Reduction, shape: str | None) -> None:
    given = [f.name for f in fields(reduction) if getattr(reduction, f.name) != f.default]
    if extra := [name for name in given if name not in MODEL_OPTIONS] + ["shape"] * bool(shape):
        flag = extra[0].replace("_", "-")
        raise InvalidValueError(f"--{flag} is not for a model, whose nodes settle that themselves")
    for name in (reduction.layout, reduction.out_layout):
        as_layout(name or BUFFER)  # a misspelling is no fault of a node's


def model_files(
    path: Path,
    dims: Dims,
    inputs: Mapping[str, Values],
    fused: bool,
    reduction: Reduction,
    destination: Destination,
) -> Files:
    files: Files = {}
    index, version, bundle_of = [], 1, functools.cache(destination.bundle)  # Layers are alike.
    layout, out_layout = reduction.layout or BUFFER, reduction.out_layout
    for number, node in enumerate(_nodes(path, dims, inputs, fused)):
        about = {"name": node.name, "kind": node.kind, "afterwards": node.afterwards}
        try:
            plan = node.plan(profile=destination.profile, layout=layout, out_layout=out_layout)
            bundle = bundle_of(plan.problem)
        except UnsupportedError as error:
            complain(f"warning: left out {node.name!r}: {error}")
            index.append({**about, "folder": None, "refusal": str(error)})
            continue
        if node.afterwards:
            complain(f"warning: after the kernel of {node.name!r}, {node.afterwards}")
        folder = folder_name(number, node.name)
        files |= {f"{folder}/{name}": data for name, data in bundle.files(about).items()}
        version = max(version, bundle.manifest["version"])
        index.append({**about, "folder": folder, "refusal": None})
    if not files:
        raise UnsupportedError(f"{path} has no reduction{' that can be exported' * bool(index)}")
    document = {"format": INDEX_FORMAT, "version": version, "nodes": index}
    return files | {INDEX_FILE: json_bytes(document)}


def _nodes(path: Path, dims: Dims, inputs: Mapping[str, Values], fused: bool) -> list[Node]:
    has_bounds = is_open(*dims.values())
    if inputs and has_bounds:
        raise InvalidValueError("--input settles every extent, so --dim takes no bounds beside it")
    frozen = {} if inputs else {n: x for n, x in own_extents(path).items() if n not in dims}
    for name, size in frozen.items():
        complain(
            f"warning: the model leaves {name!r} open, and its bundles serve only {size}; "
            f"give --dim {name}=MIN:MAX for a range, or --dim {name}=N for one size"
        )
    if has_bounds:
        return bounded_reductions(path, {**frozen, **dims}, fused=fused)
    return find_reductions(path, dims, fused=fused, inputs=inputs)
