"""A .pt2 file: its decomposed module and its inputs. Loading one can run code that is in it."""

import logging
import operator
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sympy
import torch

from axisfold.api.other_libraries import from_torch
from axisfold.errors import InvalidValueError
from axisfold.frontends.bounded_extents import Product
from axisfold.frontends.feeds import Dims, Input, completed_feeds, extent_name
from axisfold.frontends.loading import FilePath, ModelError, first_bytes, reported_as
from axisfold.frontends.node import UNNAMED_EXTENT, Extent
from axisfold.frontends.torch.decomposing import decomposed
from axisfold.frontends.torch.extents import example_extent, root_values
from axisfold.frontends.torch.tensors import dtype_name, to_torch
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.values import Values

ZIP_MAGIC = b"PK"
#: Where an archive keeps its program: now, and up to PyTorch 2.7.
PROGRAM_ENTRIES = ("models/model.json", "serialized_exported_program.json")


class Program:
    def __init__(self, path: FilePath, fused: bool | None) -> None:
        """`fused` says how to decompose it, and None leaves it as it is."""
        _check_archive(path)
        extras = {"": ""}  # PyTorch adds to this only if it is not empty
        failure = f"{path} is corrupt, or from another version of PyTorch"
        with quiet_pytorch(), reported_as(failure), Path(path).open("rb") as file:
            self.exported = exported = torch.export.load(file, extra_files=extras)
        self.extra_files = {name: text for name, text in extras.items() if name}
        with quiet_pytorch(), reported_as(f"PyTorch cannot decompose {path}"):
            self.module = (exported if fused is None else decomposed(exported, fused)).module()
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

    def arguments(self, feeds: Mapping[str, Values], dims: Dims) -> list[Any]:
        """For each placeholder. With no `feeds` and no `dims`, they are the saved example's."""
        arguments = self.traced | self.examples
        if feeds or dims or not self.examples:
            completed = completed_feeds(self.inputs, feeds, dims)
            arguments |= {name: to_torch(values) for name, values in completed.items()}
        return list(arguments.values())

    def constant(self, call: Any) -> Values | None:
        """The value of a weight."""
        if call.op != "get_attr" or dtype_name(call.meta["val"].dtype) not in DTYPES:
            return None
        return from_torch(operator.attrgetter(call.target)(call.graph.owning_module).detach())

    def extent_reader(self, dims: Dims, keep_open: bool) -> Callable[[Any], Extent]:
        """For a size in the graph. An open extent is from `dims`, or else its name or example."""
        given = {extent: dims[name] for extent, name in self._names.items() if name in dims}
        roots = root_values(given)
        for extent, value in given.items():
            if (found := extent.subs(roots)).is_number and not (
                found == value and _are_whole(roots, extent)
            ):
                raise InvalidValueError(
                    f"{self._names[extent]} cannot be {value}: the program has it as {extent}"
                )
        values = roots if keep_open else root_values(self._defaults) | roots
        # An input's `2 * n` has a name, and `n` has one only if it is an input's too.
        named = {extent: sympy.Symbol(name) for extent, name in self._names.items() if keep_open}

        def read(size: Any) -> Extent:
            if isinstance(size, int):
                return size
            settled = size.node.expr.subs(given).subs(values)
            factor, symbols = settled.subs(named).as_coeff_mul()
            if not (factor.is_integer and set(symbols) <= {*named.values()}):
                return UNNAMED_EXTENT
            return Product.of(int(factor), list(map(str, symbols)))

        return read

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


def _are_whole(roots: Mapping[Any, Any], extent: Any) -> bool:
    return all(roots[symbol].is_integer for symbol in extent.free_symbols)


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
def quiet_pytorch() -> Iterator[None]:
    """It logs a traceback before it raises, and warns of its own deprecations."""
    logger = logging.getLogger("torch.export")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
