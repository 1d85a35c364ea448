"""One reduction in a model, in axisfold's own terms. Every front end translates into this."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from axisfold.api.array import Array
from axisfold.api.creation import asarray
from axisfold.api.inputs import host_values
from axisfold.api.plan import Plan
from axisfold.engine.devices.device import Device
from axisfold.errors import AxisError, InvalidValueError, OptionError, UnsupportedError
from axisfold.frontends.node_plans import plan_of
from axisfold.tensors.axes import Shape, as_axes
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.quant import Quant
from axisfold.tensors.values import Values

#: An extent, or the name of one that is chosen at run time.
Extent = int | str
UNNAMED_EXTENT = "?"


@dataclass(frozen=True)
class Operand:
    """A further input of a node, such as a norm's gain."""

    shape: tuple[Extent, ...] | None
    dtype: str | None
    #: What it holds, if the model fixes that or was run. A call then need not give it.
    values: Values | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def of(values: Values) -> "Operand":
        return Operand(values.shape, values.dtype.name, values)


@dataclass(frozen=True)
class Node:
    """What a model says about one reduction. Call it on its input to run it."""

    name: str
    kind: str  # the model's own name for the operator, such as "ReduceMean"
    ops: tuple[str, ...]  # a reduction for each output, or one other function, such as "softmax"
    shape: tuple[Extent, ...] | None  # of the input; None if not even the rank is known
    dtype: str | None
    axes: tuple[int, ...] | None = None  # None is all. They may be negative, and may repeat
    keepdims: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)  # as the functions take them
    quant: Quant | None = None
    #: The plan gives a wider dtype, and the node's last result is that cast to this one.
    cast_to: str | None = None
    #: Why the front end could not translate it. The planner may find other reasons.
    refusal: str | None = None
    #: The model's extents that have no value yet. Giving them may settle the shape.
    open_extents: tuple[str, ...] = ()
    #: The shape is the model's default, and an input may have other extents.
    is_resizable: bool = False
    #: Only `fused=True` finds it.
    is_fused: bool = False
    #: Its other inputs, by the keywords that its function takes them as: "weight" and "bias".
    further: Mapping[str, Operand] = field(default_factory=dict)
    #: Where no function of axisfold's fits as it is, one to fuse, which `ops` then only describes.
    #: It is called as `function(x, axes, **further, **options)`.
    function: Callable[..., Any] | None = None
    #: The plain reductions that it stands for, if the model wrote it out.
    parts: tuple["Node", ...] = ()

    @property
    def known_shape(self) -> Shape | None:
        if self.shape is None or any(isinstance(extent, str) for extent in self.shape):
            return None
        return tuple(map(int, self.shape))

    @property
    def reduced_axes(self) -> tuple[int, ...] | None:
        """Ascending, each once. `None` if the rank is unknown or an axis is out of range."""
        try:
            return None if self.shape is None else self.merged_axes(len(self.shape))
        except AxisError:
            return None

    @property
    def count(self) -> int | None:
        """The elements that go into each output, if that is known."""
        shape, axes = self.known_shape, self.reduced_axes
        if shape is None or axes is None:
            return None
        return math.prod(shape[axis] for axis in axes) // max(int(self.options.get("groups", 1)), 1)

    @property
    def afterwards(self) -> str | None:
        """What is still to be done to the plan's result, for whoever takes its kernel away."""
        what = "the indices " * (self.ops == ("top_k",))
        return f"cast {what}to {self.cast_to}" if self.cast_to else None

    def plan(
        self,
        device: Device | str | None = None,
        profile: str | None = None,
        *,
        layout: str = BUFFER,
        out_layout: str | None = None,
    ) -> Plan:
        """Raises `UnsupportedError` with the reason for a refusal. A profile needs no driver."""
        return plan_of(self, device, profile, layout, out_layout)

    def refusal_on(self, device: Device | str | None = None) -> str | None:
        """Why it cannot run there, or `None` if it can."""
        try:
            self.plan(device)
        except UnsupportedError as error:
            return str(error)
        return None

    def __call__(self, x: Any, device: Device | str | None = None, **further: Any) -> Any:
        """Its result, or a tuple if it has several. An `Array` in gives an `Array` out."""
        on_device = isinstance(x, Array)
        x, further = _as_array(x), self.further_values(further)
        plan = self.fitted_to(x, **further).plan(device or (x.device if on_device else None))
        if on_device and self.quant:
            x = asarray(x, quant=self.quant)
        returned = plan(x, **further)
        results = list(returned) if isinstance(returned, tuple) else [returned]
        if self.cast_to:
            results[-1] = asarray(results[-1], plan.device).sum(axis=(), dtype=self.cast_to)
        results = [each if on_device else np.asarray(each) for each in results]
        return tuple(results) if isinstance(returned, tuple) else results[0]

    def further_values(self, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """An array for each further input: the one that is given, or else the model's."""
        values = {name: each.values for name, each in self.further.items()} | dict(given or {})
        for name, each in values.items():
            if name not in self.further:
                raise OptionError(f"node {self.name!r} takes no {name}=")
            if each is None:
                raise OptionError(f"node {self.name!r} needs {name}=, which is no constant")
        return {name: _as_array(each) for name, each in values.items()}

    def fitted_to(self, x: Any, **further: Any) -> "Node":
        """The same node, with what the model left open taken from real inputs."""
        fitted = {n: self._fitted(self.further[n], each, f"{n} of ") for n, each in further.items()}
        return replace(self._fitted(self, x, ""), further={**self.further, **fitted})

    def _fitted(self, declared: "_Declared", x: Any, whose: str) -> "_Declared":
        shape, dtype, takes = tuple(x.shape), as_dtype(x.dtype).name, f"node {self.name!r} takes"
        if declared.dtype not in (None, dtype):
            raise InvalidValueError(f"{takes} {whose}{declared.dtype}, not {dtype}")
        allowed = declared.shape
        if allowed and self.is_resizable:
            allowed = (UNNAMED_EXTENT,) * len(allowed)
        if allowed is not None and not shape_allows(allowed, shape):
            raise InvalidValueError(f"{takes} {whose}shape {declared.shape}, not {shape}")
        return replace(declared, shape=shape, dtype=dtype)

    def merged_axes(self, rank: int) -> tuple[int, ...]:
        if self.axes is None:
            return tuple(range(rank))
        return tuple(sorted({as_axes(axis, rank)[0] for axis in self.axes}))


_Declared = TypeVar("_Declared", Node, Operand)


def _as_array(x: Any) -> Any:
    return x if isinstance(x, Array) else host_values(x)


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
