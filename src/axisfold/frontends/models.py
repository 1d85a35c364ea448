"""Opening a model of any format, which its suffix tells."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from axisfold.extents.dim import Dim
from axisfold.frontends import trouble
from axisfold.frontends.bounded_extents import with_extents
from axisfold.frontends.feeds import Dims
from axisfold.frontends.loading import FilePath, ModelError, first_bytes
from axisfold.frontends.node import Node
from axisfold.frontends.optimizing import Optimized
from axisfold.frontends.verification import Observation
from axisfold.tensors.values import Values


@dataclass(frozen=True)
class Format:
    package: str  # under `axisfold.frontends`; it has `load` and `observe`
    runtime: str  # what `observe` runs the model in
    gpu_runtime: str  # what `find_trouble` is about
    find_trouble: Callable[[Node], list[trouble.Trouble]]
    can_optimize: bool = False  # for `gpu_runtime`; the package then has `optimize`
    has_own_extents: bool = False  # a size for each open one; the package then has `own_extents`


FORMATS = {
    ".onnx": Format(
        "onnx", "ONNX Runtime", "ONNX Runtime's WebGPU provider", trouble.in_onnx, can_optimize=True
    ),
    ".tflite": Format(
        "tflite", "LiteRT", "LiteRT's GPU delegate", trouble.in_litert, has_own_extents=True
    ),
    ".pt2": Format(
        "torch",
        "PyTorch",
        "ExecuTorch's Vulkan backend",
        trouble.in_executorch,
        can_optimize=True,
        has_own_extents=True,
    ),
}


def format_of(path: FilePath) -> Format:
    if found := FORMATS.get(Path(path).suffix.lower()):
        return found
    raise ModelError(f"{path} is not named as a model; axisfold reads {', '.join(FORMATS)}")


def find_reductions(
    path: FilePath,
    dims: Dims | None = None,
    *,
    fused: bool = False,
    inputs: Mapping[str, Values] | None = None,
) -> list[Node]:
    """The reductions of a .onnx, .tflite or .pt2 file, in order. `dims` fixes open extents.

    `fused` adds softmax, the norms, top-k, scans and whole-map pools, each as one node. With
    `inputs` the model is run, and the shapes are those of that run.

    Loading a .pt2 file can run code that is in it.
    """
    if inputs:
        return list(map(_as_run, observe(path, inputs, dims, fused=fused)))
    return list(_front_end(path).load(path, dims, fused=fused))


def own_extents(path: FilePath) -> dict[str, int]:
    """The size that a .tflite or a .pt2 has for each of its open extents. A .onnx has none."""
    return dict(_front_end(path).own_extents(path)) if format_of(path).has_own_extents else {}


def bounded_reductions(path: FilePath, dims: Dims, *, fused: bool) -> list[Node]:
    """Each of `dims` that is a `Dim` stays one, in the shapes of the nodes that it reaches."""
    bounded = {name: each for name, each in dims.items() if isinstance(each, Dim)}
    fixed = {name: each for name, each in dims.items() if name not in bounded}
    bounds = {name: (each.min, each.max) for name, each in bounded.items()}
    nodes = _front_end(path).load(path, fixed, fused=fused, bounds=bounds)
    return [with_extents(each, bounded) for each in nodes]


def observe(
    path: FilePath,
    feeds: Mapping[str, Values] | None = None,
    dims: Dims | None = None,
    *,
    fused: bool = False,
) -> list[Observation]:
    """Run a model in its own runtime, on random values for the inputs that `feeds` lacks."""
    return list(_front_end(path).observe(path, feeds or {}, dims or {}, fused=fused))


def optimize(
    path: FilePath,
    feeds: Mapping[str, Values] | None = None,
    dims: Dims | None = None,
    *,
    check: bool = True,
) -> Optimized:
    """A model rewritten for its format's GPU runtime. Nothing is written yet.

    With `check`, both are run, as by `observe`, and `MismatchError` is raised if they differ.
    """
    if not format_of(path).can_optimize:
        able = " and ".join(suffix for suffix, each in FORMATS.items() if each.can_optimize)
        raise ModelError(f"{path} cannot be optimized; axisfold rewrites {able} models")
    optimized: Optimized = _front_end(path).optimize(path, feeds or {}, dims or {}, check)
    return optimized


def _as_run(seen: Observation) -> Node:
    """A node that the run did not reach has only a shape that no input can change."""
    node = seen.node
    if seen.obstacle and (node.known_shape is None or node.is_resizable):
        return replace(node, refusal=f"its shape is not known: {seen.obstacle}")
    return node


def _front_end(path: FilePath) -> ModuleType:
    package = format_of(path).package
    first_bytes(path)  # so that a mistyped name does not wait for the import
    return importlib.import_module(f"axisfold.frontends.{package}")
