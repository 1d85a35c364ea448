"""One reduction in a model, in axisfold's own terms. Every front end translates into this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.inputs import host_values
from axisfold.api.plan import Plan
from axisfold.api.requests import NamedRequest
from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.errors import AxisError, InvalidValueError, UnsupportedError
from axisfold.operations.definition import X
from axisfold.planning.device.fitting import check_fits
from axisfold.planning.device.profiles import profile_limits
from axisfold.tensors.axes import Shape, as_axes
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor

#: An extent, or the name of one that is chosen at run time.
Extent = int | str
UNNAMED_EXTENT = "?"


@dataclass(frozen=True)
class Node:
    """What a model says about one reduction. Call it on its input to run it."""

    name: str
    kind: str  # the model's own name for the operator, such as "ReduceMean"
    ops: tuple[str, ...]  # axisfold's reduction for each output
    shape: tuple[Extent, ...] | None  # of the input; None if not even the rank is known
    dtype: str | None
    axes: tuple[int, ...] | None = None  # None is all. They may be negative, and may repeat
    keepdims: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)  # as the functions take them
    quant: Quant | None = None
    #: The plan gives a wider dtype, and the node's result is that cast to this one.
    cast_to: str | None = None
    #: Why the front end could not translate it. The planner may find other reasons.
    refusal: str | None = None
    #: The model's extents that have no value yet. Giving them may settle the shape.
    open_extents: tuple[str, ...] = ()
    #: The shape is the model's default, and an input may have other extents.
    is_resizable: bool = False

    @property
    def known_shape(self) -> Shape | None:
        if self.shape is None or any(isinstance(extent, str) for extent in self.shape):
            return None
        return tuple(map(int, self.shape))

    @property
    def reduced_axes(self) -> tuple[int, ...] | None:
        """Ascending, each once. `None` if the rank is unknown or an axis is out of range."""
        try:
            return None if self.shape is None else self._merged_axes(len(self.shape))
        except AxisError:
            return None

    @property
    def count(self) -> int | None:
        """The elements that go into each output, if that is known."""
        shape, axes = self.known_shape, self.reduced_axes
        return None if shape is None or axes is None else math.prod(shape[axis] for axis in axes)

    @property
    def afterwards(self) -> str | None:
        """What is still to be done to the plan's result, for whoever takes its kernel away."""
        return f"cast to {self.cast_to}" if self.cast_to else None

    def plan(self, device: Device | str | None = None, profile: str | None = None) -> Plan:
        """Raises `UnsupportedError` with the reason for a refusal. A profile needs no driver."""
        chosen = None
        if device is not None or profile is None:
            chosen = discovery.device(device).restricted(profile)
            profile = chosen.profile
        limits = chosen.limits if chosen else profile_limits(profile)
        try:
            source = self._source()
            check_fits(source, limits)
            if self.options.get("dtype") == "float64" and not limits.float64:
                raise UnsupportedError("it is computed in float64, which this device lacks")
            axes = self._merged_axes(len(source.shape))
            options = {"keepdims": self.keepdims, **self.options}
            if self.count:
                options.pop("initial", None)  # it only stands in for the extreme of no elements
            request = NamedRequest(self.ops, axes)
            return Plan(request, {X: source}, len(self.ops) > 1, chosen, profile, None, options)
        except (AxisError, InvalidValueError) as error:
            raise UnsupportedError(str(error)) from error

    def refusal_on(self, device: Device | str | None = None) -> str | None:
        """Why it cannot run there, or `None` if it can."""
        try:
            self.plan(device)
        except UnsupportedError as error:
            return str(error)
        return None

    def __call__(self, x: Any, device: Device | str | None = None) -> Any:
        """Its result, or a tuple if it has several. An `Array` in gives an `Array` out."""
        on_device = isinstance(x, Array)
        x = x if on_device else host_values(x)
        plan = self.fitted_to(x).plan(device or (x.device if on_device else None))
        if on_device and self.quant:
            x = asarray(x, quant=self.quant)
        if len(self.ops) > 1:
            return tuple(each if on_device else np.asarray(each) for each in plan(x))
        result = plan(x)
        if self.cast_to:
            result = asarray(result, plan.device).sum(axis=(), dtype=self.cast_to)
        return result if on_device else np.asarray(result)

    def fitted_to(self, x: Any) -> "Node":
        """The same node, with what the model left open taken from a real input."""
        shape, dtype = tuple(x.shape), as_dtype(x.dtype).name
        if self.dtype not in (None, dtype):
            raise InvalidValueError(f"node {self.name!r} takes {self.dtype}, not {dtype}")
        declared = self.shape
        if declared and self.is_resizable:
            declared = (UNNAMED_EXTENT,) * len(declared)
        if declared is not None and not shape_allows(declared, shape):
            raise InvalidValueError(f"node {self.name!r} takes shape {self.shape}, not {shape}")
        return replace(self, shape=shape, dtype=dtype)

    def _source(self) -> Tensor:
        if self.refusal:
            raise UnsupportedError(self.refusal)
        if self.known_shape is None and self.open_extents:
            options = " ".join(f"--dim {name}=N" for name in self.open_extents)
            raise UnsupportedError(f"its shape is open; give {options}")
        if self.known_shape is None or self.dtype is None:
            raise UnsupportedError("the shape or dtype of its input is known only at run time")
        return Tensor.whole(self.known_shape, as_dtype(self.dtype), None, self.quant)

    def _merged_axes(self, rank: int) -> tuple[int, ...]:
        if self.axes is None:
            return tuple(range(rank))
        return tuple(sorted({as_axes(axis, rank)[0] for axis in self.axes}))


def shape_allows(declared: tuple[Extent, ...], actual: Shape) -> bool:
    return len(declared) == len(actual) and all(
        isinstance(extent, str) or extent == found
        for extent, found in zip(declared, actual, strict=True)
    )


def keeping_integers(node: Node, dtype: str) -> Node:
    """ONNX's and TFLite's rule: a result has its input's dtype, and a mean truncates."""
    if node.ops == ("mean",) and as_dtype(dtype).bits < 64:
        # Their runtimes divide the whole sum. In the narrow dtype it would wrap first.
        return replace(node, options={"dtype": "int64"}, cast_to=dtype)
    if node.ops == ("mean",):
        return replace(node, ops=("exact_mean",))
    return replace(node, options={**node.options, "dtype": dtype})


def extreme_of_nothing(op: str, dtype: str) -> float:
    """What ONNX and TFLite give for "min" or "max" of no elements."""
    element = as_dtype(dtype)
    lowest, highest = (-math.inf, math.inf) if element.is_float else element.bounds
    return highest if op == "min" else lowest
