"""A model's inputs: their open extents, and values to run it on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from axisfold.errors import InvalidValueError
from axisfold.frontends.node import Extent, shape_allows
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values

Dims = Mapping[str, int]

#: Integers may be indices or masks, and these two are valid as either.
INDEX_RANGE = (0, 1)


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[Extent, ...] | None
    dtype: np.dtype[Any] | None  # None if it is no tensor of numbers
    default_shape: Shape | None = None

    def shape_with(self, dims: Dims) -> tuple[Extent, ...] | None:
        """Each open extent takes its value from `dims`, or else from the default shape."""
        if self.shape is None:
            return None
        return tuple(
            dims.get(extent, default) if isinstance(extent, str) else extent
            for extent, default in zip(self.shape, self.default_shape or self.shape, strict=True)
        )

    def check(self, values: Values) -> None:
        if self.dtype is not None and values.dtype != self.dtype:
            raise InvalidValueError(f"input {self.name!r} takes {self.dtype}, not {values.dtype}")
        if self.shape is not None and not shape_allows(self.shape, values.shape):
            raise InvalidValueError(
                f"input {self.name!r} takes shape {self.shape}, not {values.shape}"
            )


def extent_name(input_name: str, axis: int) -> str:
    """What `--dim` calls an open extent that the model leaves unnamed."""
    return "batch" if axis == 0 else f"{input_name}:{axis}"


def open_extents(inputs: Sequence[Input], dims: Dims) -> tuple[str, ...]:
    """The names that are left without a value. Raises for a bad entry in `dims`."""
    names = _names([each.shape for each in inputs])
    for name, extent in dims.items():
        if name not in names:
            known = f"it has {', '.join(names)}" if names else "its shapes are all fixed"
            raise InvalidValueError(f"the model has no open extent {name!r}; {known}")
        if not isinstance(extent, int | np.integer) or extent < 0:
            raise InvalidValueError(f"extent {name!r} must be 0 or more, not {extent!r}")
    return _names([each.shape_with(dims) for each in inputs])


def unsized_extents(
    inputs: Sequence[Input], dims: Dims, others: Collection[str]
) -> tuple[str, ...]:
    """As `open_extents`, whatever the file's own sizes are. Raises for unknown `others` too."""
    unsized = [replace(each, default_shape=None) for each in inputs]
    open_extents(unsized, dict.fromkeys(others, 1))
    return open_extents(unsized, dims)


def default_extents(inputs: Sequence[Input]) -> dict[str, int]:
    """The sizes that the file itself has for its open extents."""
    axes = (zip(x.shape or (), x.default_shape or (), strict=False) for x in inputs)
    return {name: size for pairs in axes for name, size in pairs if isinstance(name, str)}


def check_names(given: Collection[str], known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            raise InvalidValueError(
                f"the model has no {what} {name!r}; it has {', '.join(known) or 'none'}"
            )


def completed_feeds(
    inputs: Sequence[Input],
    given: Mapping[str, Values],
    dims: Dims,
    seed: int = 0,
    needed: Collection[str] | None = None,
) -> dict[str, Values]:
    """`given`, and seeded random values for the other inputs, with extents to match.

    `needed` names the only inputs that want a value.
    """
    feeds = {name: np.array(x, x.dtype.newbyteorder("="), order="C") for name, x in given.items()}
    extents = given_extents(inputs, feeds, dims)
    wanted = [each for each in inputs if needed is None or each.name in needed]
    missing = [each for each in wanted if each.name not in feeds]
    if names := _names([each.shape_with(extents) for each in missing]):
        options = " ".join(f"--dim {name}=N" for name in names)
        raise InvalidValueError(f"the model's shapes are open; give {options}, or each --input")
    generator = np.random.default_rng(seed)
    return feeds | {each.name: _random_values(each, extents, generator) for each in missing}


def given_extents(inputs: Sequence[Input], feeds: Mapping[str, Values], dims: Dims) -> Dims:
    """`dims`, and the open extents that `feeds` settle."""
    open_extents(inputs, dims)
    check_names(feeds, [each.name for each in inputs], "input")
    extents = dict(dims)
    for each in inputs:
        if each.name in feeds:
            each.check(feeds[each.name].view(feeds[each.name].dtype.newbyteorder("=")))
            for name, extent in zip(each.shape or (), feeds[each.name].shape, strict=False):
                if isinstance(name, str) and dims.get(name, extent) != extent:
                    raise InvalidValueError(
                        f"{name} is given as {dims[name]}, but is {extent} in input {each.name!r}"
                    )
                if isinstance(name, str):
                    extents.setdefault(name, extent)
    return extents


def _names(shapes: Sequence[tuple[Extent, ...] | None]) -> tuple[str, ...]:
    extents = (extent for shape in shapes for extent in shape or ())
    return tuple(dict.fromkeys(extent for extent in extents if isinstance(extent, str)))


def _random_values(wanted: Input, dims: Dims, generator: np.random.Generator) -> Values:
    extents, dtype = wanted.shape_with(dims), wanted.dtype
    if extents is None or dtype is None:
        raise InvalidValueError(
            f"no values can be made up for input {wanted.name!r}; give it with --input"
        )
    shape = tuple(map(int, extents))
    if dtype.kind not in "iub":
        return np.asarray(generator.random(shape, np.float32)).astype(dtype)
    is_quantized = dtype.kind != "b" and dtype.itemsize <= 2
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_quantized else INDEX_RANGE
    return np.asarray(generator.integers(low, high, shape, endpoint=True)).astype(dtype)
