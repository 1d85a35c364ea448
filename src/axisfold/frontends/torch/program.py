"""A .pt2 file: its decomposed module and its inputs. Loading one can run code that is in it."""

import logging
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from axisfold.frontends.feeds import Dims, Input, extent_name
from axisfold.frontends.loading import FilePath, ModelError, first_bytes, reported_as
from axisfold.frontends.node import UNNAMED_EXTENT, Extent
from axisfold.frontends.torch.decomposing import decomposed
from axisfold.frontends.torch.extents import example_extent
from axisfold.frontends.torch.tensors import dtype_name
from axisfold.tensors.dtypes import DTYPES

ZIP_MAGIC = b"PK"
#: Where an archive keeps its program: now, and up to PyTorch 2.7.
PROGRAM_ENTRIES = ("models/model.json", "serialized_exported_program.json")


class Program:
    def __init__(self, path: FilePath) -> None:
        _check_archive(path)
        failure = f"{path} is corrupt, or from another version of PyTorch"
        with _quiet_pytorch(), reported_as(failure), Path(path).open("rb") as file:
            exported = torch.export.load(file)
        with _quiet_pytorch(), reported_as(f"PyTorch cannot decompose {path}"):
            self.module = decomposed(exported).module()
        self.failure = f"PyTorch cannot run {path}"
        placeholders = self.module.graph.find_nodes(op="placeholder")
        #: A fake tensor, or else the constant that the program was exported with.
        self.traced: dict[str, Any] = {each.name: each.meta.get("val") for each in placeholders}
        #: What it was exported with, if that was saved.
        leaves = torch.utils._pytree.tree_leaves(exported.example_inputs or ())
        self.examples = dict(zip(self.traced, leaves, strict=False))
        self._names: dict[Any, str] = {}
        self._defaults: dict[Any, int] = {}
        self.inputs = [
            self._as_input(name, value)
            for name, value in self.traced.items()
            if isinstance(value, torch.Tensor)
        ]

    def extent(self, size: Any, dims: Dims) -> Extent:
        """A size in the graph, with open extents from `dims` or else from the example."""
        if isinstance(size, int):
            return size
        given = {symbol: dims[name] for symbol, name in self._names.items() if name in dims}
        settled = size.node.expr.subs(given).subs(self._defaults)
        return int(settled) if settled.is_number else UNNAMED_EXTENT

    def _as_input(self, name: str, fake: Any) -> Input:
        example = self.examples.get(name, fake)
        default = tuple(map(example_extent, example.shape))
        shape: list[Extent] = []
        for axis, size in enumerate(fake.shape):
            if isinstance(size, int):
                shape.append(size)
                continue
            # The file does not keep the names that were given to `torch.export.Dim`.
            label = extent_name(name, axis)
            if size.node.expr not in self._names and label in self._names.values():
                label = f"{name}:{axis}"
            shape.append(self._names.setdefault(size.node.expr, label))
            self._defaults[size.node.expr] = default[axis]
        dtype = DTYPES.get(dtype_name(fake.dtype))
        return Input(name, tuple(shape), dtype.numpy if dtype else None, default)


def _check_archive(path: FilePath) -> None:
    if not first_bytes(path).startswith(ZIP_MAGIC):
        raise ModelError(f"{path} is not a .pt2 archive; write one with torch.export.save")
    with reported_as(f"{path} is truncated or corrupt"), zipfile.ZipFile(path) as archive:
        names, damaged = archive.namelist(), archive.testzip()
    if damaged:
        raise ModelError(f"{path} is corrupt: the checksum of {damaged} is wrong")
    if not any(name.endswith(PROGRAM_ENTRIES) for name in names):
        raise ModelError(f"{path} holds no exported program; write one with torch.export.save")


@contextmanager
def _quiet_pytorch() -> Iterator[None]:
    """It logs a traceback before it raises, and warns of its own deprecations."""
    logger = logging.getLogger("torch.export")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
